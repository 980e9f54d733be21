//! Event logs as other programs export them: the JSON of EvtxECmd and Winlogbeat, and the XML that
//! Sysmon for Linux writes to syslog. Each gets the field names of the log that it came from.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

use super::flatten::parse_time;
use crate::Event;

/// `ProcessId` and `ThreadId` are the logger's there, and would hide those of the event.
const EVTXECMD: [(&str, &str); 5] = [
    ("EventId", "EventID"),
    ("Provider", "Provider_Name"),
    ("EventRecordId", "EventRecordID"),
    ("ProcessId", "Execution_ProcessID"),
    ("ThreadId", "Execution_ThreadID"),
];

const WINLOG: [(&str, &str); 5] = [
    ("event_id", "EventID"),
    ("channel", "Channel"),
    ("provider_name", "Provider_Name"),
    ("computer_name", "Computer"),
    ("record_id", "EventRecordID"),
];

/// What Winlogbeat's modules move to the Elastic Common Schema: its name there, its own name, and
/// the events for which that holds, or none for all. The first that fits counts.
const MOVED: &[(&str, &str, &[u16])] = &[
    ("process.executable", "SourceImage", &[8, 10]),
    ("process.executable", "NewProcessName", &[4688]),
    (
        "process.executable",
        "ProcessName",
        &[4624, 4625, 4648, 4656, 4663, 4673, 4674, 4689],
    ),
    ("process.executable", "Image", &[]),
    ("process.command_line", "CommandLine", &[]),
    ("process.working_directory", "CurrentDirectory", &[]),
    ("process.pid", "ProcessId", &[]),
    ("process.entity_id", "ProcessGuid", &[]),
    ("process.parent.executable", "ParentProcessName", &[4688]),
    ("process.parent.executable", "ParentImage", &[]),
    ("process.parent.command_line", "ParentCommandLine", &[]),
    ("process.pe.original_file_name", "OriginalFileName", &[]),
    ("process.pe.company", "Company", &[]),
    ("process.pe.description", "Description", &[]),
    ("process.pe.product", "Product", &[]),
    ("file.pe.original_file_name", "OriginalFileName", &[]),
    ("file.path", "ImageLoaded", &[6, 7]),
    ("file.path", "Path", &[4104]),
    ("file.path", "TargetFilename", &[]),
    ("file.name", "PipeName", &[17, 18]),
    ("registry.path", "TargetObject", &[]),
    ("registry.data.strings", "Details", &[]),
    ("dns.question.name", "QueryName", &[]),
    ("network.transport", "Protocol", &[3]),
    ("source.ip", "SourceIp", &[3]),
    ("source.ip", "IpAddress", &[]),
    ("source.port", "SourcePort", &[3]),
    ("source.domain", "WorkstationName", &[4624, 4625]),
    ("destination.ip", "DestinationIp", &[]),
    ("destination.port", "DestinationPort", &[]),
    ("destination.domain", "DestinationHostname", &[]),
    ("powershell.file.script_block_text", "ScriptBlockText", &[]),
];

/// The event under its log's own names, if it is an export that we know; otherwise as it is.
pub(crate) fn restore(event: Event) -> Event {
    if let Some(prefix) = ["", "_source."]
        .into_iter()
        .zip(["winlog.channel", "_source.winlog.channel"])
        .find_map(|(prefix, sign)| event.get(sign).map(|_| prefix))
    {
        from_winlogbeat(&event, prefix)
    } else if event.get("EventId").is_some() && event.get("Payload").is_some() {
        from_evtxecmd(&event)
    } else {
        event
    }
}

fn renamed<'a>(name: &'a str, names: &[(&str, &'a str)]) -> Option<&'a str> {
    let pair = names.iter().find(|(theirs, _)| *theirs == name);
    pair.map(|(_, ours)| *ours)
}

fn blank(like: &Event) -> Event {
    let mut event = Event::new(like.source.clone(), like.format, like.index);
    event.time = like.time;
    event
}

fn from_evtxecmd(export: &Event) -> Event {
    let mut event = blank(export);
    for (name, value) in export.fields() {
        match (name == "Payload").then(|| serde_json::from_str(value)) {
            Some(Ok(payload @ Value::Object(_))) => push_payload(&mut event, "Data", &payload),
            _ => event.push(renamed(name, &EVTXECMD).unwrap_or(name), value),
        }
    }
    event
}

/// The payload is XML turned into JSON, where `{"@Name": N, "#text": V}` is the field N.
fn push_payload(event: &mut Event, name: &str, value: &Value) {
    match value {
        Value::Object(members) => match members.get("@Name").and_then(Value::as_str) {
            Some(own) if name == "Data" => {
                let text = members.get("#text").and_then(Value::as_str);
                event.push(&own.replace(' ', ""), text.unwrap_or_default());
            }
            _ => {
                for (key, member) in members.iter().filter(|(key, _)| !key.starts_with('@')) {
                    let name = if key == "#text" { name } else { key };
                    push_payload(event, &name[..name.floor_char_boundary(64)], member);
                }
            }
        },
        Value::Array(items) => items
            .iter()
            .for_each(|item| push_payload(event, name, item)),
        Value::String(text) => event.push(name, text),
        Value::Null => {}
        other => event.push(name, other),
    }
}

fn from_winlogbeat(export: &Event, prefix: &str) -> Event {
    let mut event = blank(export);
    for (name, value) in export.fields() {
        let name = name.strip_prefix(prefix).unwrap_or(name);
        let own = name.strip_prefix("winlog.").and_then(|inner| {
            let data = ["event_data.", "user_data."].into_iter();
            renamed(inner, &WINLOG).or(data.filter_map(|part| inner.strip_prefix(part)).next())
        });
        match own {
            Some(own) => event.push(&own.replace(' ', ""), value),
            None => event.push(name, value),
        }
        // Winlogbeat numbers the values that Windows leaves unnamed.
        if own.is_some_and(|own| own.starts_with("param")) {
            event.push("Data", value);
        }
    }
    event.time = event.get("@timestamp").and_then(parse_time).or(event.time);
    let id = event.get("EventID").and_then(|id| id.parse().ok());
    let mut restored: Vec<(&str, String)> = Vec::new();
    for choices in MOVED.chunk_by(|one, next| one.0 == next.0) {
        let fits = |ids: &[u16]| ids.is_empty() || id.is_some_and(|id| ids.contains(&id));
        if let Some((moved, own, _)) = choices.iter().find(|(.., ids)| fits(ids)) {
            restored.extend(event.get(moved).map(|value| (*own, value.to_owned())));
        }
    }
    if event
        .get("Channel")
        .is_some_and(|channel| channel.contains("Sysmon"))
    {
        let account = event.get("user.domain").zip(event.get("user.name"));
        restored.extend(account.map(|(domain, name)| ("User", format!("{domain}\\{name}"))));
        let hashes = event.fields().filter_map(|(name, value)| {
            let (owner, kind) = name.rsplit_once('.')?;
            let is_hash = kind == "imphash" || matches!(owner, "process.hash" | "file.hash");
            is_hash.then(|| format!("{kind}={value}").to_uppercase())
        });
        let hashes = Vec::from_iter(hashes).join(",");
        restored.extend((!hashes.is_empty()).then_some(("Hashes", hashes)));
    }
    for (name, value) in restored {
        if event.get(name).is_none() {
            event.push(name, value);
        }
    }
    event
}

/// Adds the fields of a Sysmon event, which is one line of XML with no nesting among its data.
pub(crate) fn push_sysmon(event: &mut Event, xml: &str) {
    static FIELD: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(
            r#"<(?:Data Name="([^"]+)"|(EventID|EventRecordID|Channel|Computer))(?:/>|>([^<]*))|<(?:(Provider) Name|(TimeCreated) SystemTime)="([^"]*)""#,
        )
        .expect("a constant pattern")
    });
    for found in FIELD.captures_iter(xml) {
        let text = |group| found.get(group).map(|part| part.as_str());
        let name = text(1).or(text(2)).or(text(4).map(|_| "Provider_Name"));
        let value = unescaped(text(3).or(text(6)).unwrap_or_default());
        if name.is_none() {
            event.time = parse_time(&value).or(event.time);
        }
        event.push(name.unwrap_or("TimeCreated_SystemTime"), value);
    }
}

fn unescaped(text: &str) -> String {
    static ENTITY: LazyLock<Regex> =
        LazyLock::new(|| Regex::new("&(#?[0-9a-zA-Z]{1,7});").expect("a constant pattern"));
    let character = |name: &str| match name {
        "amp" => Some('&'),
        "lt" => Some('<'),
        "gt" => Some('>'),
        "quot" => Some('"'),
        "apos" => Some('\''),
        _ => char::from_u32(match name.strip_prefix("#x") {
            Some(digits) => u32::from_str_radix(digits, 16).ok()?,
            None => name.strip_prefix('#')?.parse().ok()?,
        }),
    };
    let replace = |found: &Captures| character(&found[1]).map_or(found[0].to_owned(), String::from);
    ENTITY.replace_all(text, replace).into_owned()
}
