//! A cited record as an examiner wants to see it: where, who, when, what, and its own words.

use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;

use crate::mcp::Citation;
use crate::mcp::counts::text;

const HOSTS: &[&str] = &["Computer", "host", "Hostname", "hostname", "node"];
const USERS: &[&str] = &[
    "User",
    "SourceUser",
    "SubjectUserName",
    "TargetUserName",
    "DetectionUser",
    "AccountName",
    "user",
    "acct",
    "cs-username",
    "userIdentity.arn",
    "Security_UserID",
];
const COMMANDS: &[&str] = &[
    "CommandLine",
    "ScriptBlockText",
    "ImagePath",
    "ServiceFileName",
    "command_line",
    "command",
    "Cmd",
    "Args",
    "proctitle",
];
/// What says nothing of the event: our own members, and the bookkeeping of an event log.
const UNQUOTED: &[&str] = &[
    "id",
    "artifact",
    "rule",
    "source",
    "index",
    "time",
    "event_id",
    "fields",
    "Provider_Guid",
    "Version",
    "Level",
    "Task",
    "Opcode",
    "Keywords",
    "Execution_ProcessID",
    "Execution_ThreadID",
    "Correlation_ActivityID",
];
const QUOTED_FIELDS: usize = 50;
const QUOTED_BYTES: usize = 1000;

#[derive(Debug, Clone, Serialize)]
pub struct Shown {
    #[serde(flatten)]
    pub citation: Citation,
    pub host: Option<String>,
    pub user: Option<String>,
    pub command_line: Option<String>,
    /// Its fields, one a line.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub quote: Option<String>,
}

impl Shown {
    /// `record` is null if the stored one is gone.
    pub fn new(citation: Citation, record: &Value, is_quoted: bool) -> Self {
        let members = [record, &record["fields"]]
            .into_iter()
            .filter_map(Value::as_object)
            .flatten();
        let lines = members
            .filter(|(name, value)| {
                !UNQUOTED.contains(&name.as_str()) && !value.is_null() && *value != ""
            })
            .take(QUOTED_FIELDS)
            .map(|(name, value)| {
                format!("{name}: {}", shortened(&text(value.clone()), QUOTED_BYTES))
            });
        Self {
            citation,
            host: host_of(record),
            user: first_of(record, USERS),
            command_line: first_of(record, COMMANDS),
            quote: (is_quoted && record.is_object()).then(|| Vec::from_iter(lines).join("\n")),
        }
    }

    pub fn time(&self) -> Option<Timestamp> {
        self.citation.time
    }
}

/// The machine that logged a record.
pub fn host_of(record: &Value) -> Option<String> {
    first_of(record, HOSTS)
}

fn first_of(record: &Value, names: &[&str]) -> Option<String> {
    let values = names
        .iter()
        .flat_map(|name| [&record["fields"][name], &record[name]]);
    let mut known = values
        .filter_map(Value::as_str)
        .filter(|value| !matches!(value.trim(), "" | "-"));
    known.next().map(|value| shortened(value, QUOTED_BYTES))
}

/// On one line, and cut between words where it can be, since half a hash or path reads as another.
pub fn shortened(text: &str, limit: usize) -> String {
    let text = text.trim().replace("\r\n", " ").replace(['\n', '\t'], " ");
    if text.len() <= limit {
        return text;
    }
    let start = &text[..text.floor_char_boundary(limit)];
    let whole = start
        .rsplit_once([' ', ','])
        .map_or(start, |(whole, _)| whole);
    format!("{whole} …")
}
