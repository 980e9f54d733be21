//! Linux syslog files such as `auth.log`, and web access logs in the common or combined format.

use std::sync::LazyLock;

use jiff::Timestamp;
use regex::{Captures, Regex};

use super::exports::push_sysmon;
use super::flatten::parse_time;
use crate::{Event, EvidenceFile, Records, lines};

/// How a message of Sysmon for Linux starts. An export of the journal may hold nothing else.
const SYSMON: &str = r#"<Event><System><Provider Name="Linux-Sysmon""#;

fn pattern(pattern: &str) -> Regex {
    Regex::new(pattern).expect("a constant pattern")
}

static SYSLOG: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?x)^(?:<[0-9]{1,3}>)?(?<timestamp>[A-Z][a-z]{2}\x20[\x200-9]?[0-9]\x20[0-9:]{8} | [0-9-]{10}T[0-9:.+Z-]{8,})
        \x20(?<host>[^\x20]+)
        \x20(?<program>[^\x20\[:]+)(?:\[(?<pid>[0-9]+)\])?:\x20*(?<message>.*)",
    )
});

/// What sshd, sudo, PAM and the shadow tools say in a message. The first of each name counts.
static DETAILS: LazyLock<[Regex; 7]> = LazyLock::new(|| {
    [
        // Anchored at the end, since the client chooses the user name and can put "from" in it.
        r"^(?<outcome>Accepted|Failed) (?<method>[^ ]+) for (?:invalid user )?(?<user>.*) from (?<src_ip>[^ ]+) port (?<src_port>[0-9]+)(?: ssh2.*)?$",
        r"^Invalid user (?<user>.*) from (?<src_ip>[^ ]+)(?: port (?<src_port>[0-9]+))?$",
        r"^(?<user>[^ ]+) : .*?PWD=(?<cwd>.*?) ; USER=(?<target_user>[^ ]+) ; .*?COMMAND=(?<command>.*)",
        r"^\((?<user>[^)]+)\) CMD \((?<command>.*)\)$",
        r"(?:for user |new user: name=|password changed for | user=|^add ')(?<user>[^ ,(']+)",
        r"(?:from |rhost=)(?<src_ip>[0-9]+(?:\.[0-9]+){3}|[0-9a-f]*:[0-9a-f:]+)",
        r"to (?:shadow )?group '(?<group>[^']+)'",
    ]
    .map(pattern)
});

static ACCESS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(?x)^([^\x20]+)\x20[^\x20]+\x20(.+?)\x20\[([^\]]+)\]
        \x20"((?:[^"\\]|\\.)*)"\x20([0-9]{3})\x20([0-9]+|-)
        (?:\x20"((?:[^"\\]|\\.)*)"\x20"((?:[^"\\]|\\.)*)")?"#,
    )
});

// Detection runs for every file of every scoring, so cheap tests spare it compiling the patterns.

pub(crate) fn is_syslog(line: &str) -> bool {
    let has_time = line
        .as_bytes()
        .get(9..19)
        .is_some_and(|time| time.contains(&b':'));
    (has_time && SYSLOG.is_match(line)) || line.starts_with(SYSMON)
}

pub(crate) fn is_access(line: &str) -> bool {
    line.contains("] \"") && ACCESS.is_match(line)
}

/// A line that is no syslog line, such as the rest of a long message, keeps its `message`.
pub(crate) fn syslog_events(file: &EvidenceFile) -> Records<Event> {
    lines::parse(file, |file, line| {
        let mut event = file.event(line.number);
        let Some(parts) = SYSLOG.captures(line.text) else {
            if line.text.starts_with(SYSMON) {
                push_sysmon(&mut event, line.text);
            }
            return Ok(event.with("message", line.text));
        };
        // The traditional timestamp has no year, and a guessed one would be invented evidence.
        event.time = parse_time(&parts["timestamp"]);
        push_named(&mut event, &SYSLOG, &parts);
        if parts["message"].starts_with(SYSMON) {
            push_sysmon(&mut event, &parts["message"]);
            return Ok(event);
        }
        for detail in DETAILS.iter() {
            if let Some(found) = detail.captures(&parts["message"]) {
                push_named(&mut event, detail, &found);
            }
        }
        Ok(event)
    })
}

fn push_named(event: &mut Event, pattern: &Regex, captures: &Captures<'_>) {
    for name in pattern.capture_names().flatten() {
        if let Some(value) = captures.name(name).filter(|_| event.get(name).is_none()) {
            event.push(name, value.as_str());
        }
    }
}

pub(crate) fn access_events(file: &EvidenceFile) -> Records<Event> {
    lines::parse(file, |file, line| {
        let parts = ACCESS
            .captures(line.text)
            .ok_or_else(|| line.problem(file, "not in the common or combined log format"))?;
        let mut event = file.event(line.number);
        event.time = Timestamp::strptime("%d/%b/%Y:%H:%M:%S %z", &parts[3]).ok();
        let columns = [
            (1, "c-ip"),
            (2, "cs-username"),
            (5, "sc-status"),
            (6, "sc-bytes"),
            (7, "cs-referer"),
            (8, "cs-user-agent"),
        ];
        for (group, name) in columns {
            if let Some(value) = parts.get(group).filter(|value| value.as_str() != "-") {
                event.push(name, value.as_str());
            }
        }
        let (method, target) = parts[4].split_once(' ').unwrap_or(("", &parts[4]));
        let uri = target.rsplit_once(" HTTP/").map_or(target, |(uri, _)| uri);
        let (stem, query) = uri.split_once('?').unwrap_or((uri, ""));
        let request = [
            ("cs-method", method),
            ("cs-uri", uri),
            ("cs-uri-stem", stem),
            ("cs-uri-query", query),
        ];
        for (name, value) in request.into_iter().filter(|(_, value)| !value.is_empty()) {
            event.push(name, value);
        }
        Ok(event)
    })
}
