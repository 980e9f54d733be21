//! The Linux audit log, one event for each of its lines.

use std::sync::LazyLock;

use regex::Regex;

use super::flatten::parse_time;
use crate::{EvidenceFile, Records, lines};

/// Fields that are written in hex, and without quotes, when they hold a space or a special byte.
const TEXTS: [&str; 9] = [
    "acct",
    "cmd",
    "comm",
    "cwd",
    "data",
    "exe",
    "key",
    "name",
    "proctitle",
];

pub(crate) fn is_audit(line: &str) -> bool {
    (line.starts_with("type=") || line.starts_with("node=")) && line.contains(" msg=audit(")
}

pub(crate) fn events(file: &EvidenceFile) -> Records<crate::Event> {
    // A program's own fields stand inside `msg='...'`, and auditd's additions after a separator.
    static FIELD: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"([A-Za-z][A-Za-z0-9_\[\]-]*)=(?:"([^"]*)"|([^ '\x1d]+))"#)
            .expect("a constant pattern")
    });
    lines::parse(file, |file, line| {
        if !is_audit(line.text) {
            return Err(line.problem(file, "not a line of an audit log"));
        }
        let mut event = file.event(line.number);
        for found in FIELD.captures_iter(line.text) {
            let name = &found[1];
            let Some(bare) = found.get(3).map(|value| value.as_str()) else {
                event.push(name, &found[2]);
                continue;
            };
            let stamp = bare
                .strip_prefix("audit(")
                .and_then(|rest| rest.split_once(':'));
            if let Some((time, serial)) = stamp.filter(|_| name == "msg") {
                event.time = parse_time(time);
                event.push("serial", serial.trim_end_matches([')', ':']));
                continue;
            }
            // In any other record `a0` is a number.
            let is_argument =
                event.get("type") == Some("EXECVE") && name != "argc" && !name.ends_with("_len");
            match hex::decode(bare)
                .ok()
                .filter(|_| is_argument || TEXTS.contains(&name))
            {
                Some(bytes) => event.push(name, lines::text(&bytes).replace('\0', " ")),
                None => event.push(name, bare),
            }
        }
        Ok(event)
    })
}
