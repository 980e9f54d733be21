//! The way from the parsers' records to the terms of the rules of evidence.

use crate::findings::{Class, FileTimes, Process, Record};
use anyhow::{Context, Result};
use evidence::{Event, Format};
use jiff::Timestamp;
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::mcp::stored::Stored;

/// The class of artifact that an event is. A Sigma match has the class of the event that matched,
/// since it is no second source.
pub fn class_of(event: &Event) -> Class {
    if let Some(id) = event_id(event) {
        return windows_class(event, id);
    }
    match event.format {
        Format::Prefetch => Class::Prefetch,
        Format::Mft => Class::Mft,
        Format::Hive if event.get("kind") == Some("shimcache") => Class::Shimcache,
        Format::Hive => Class::Registry,
        Format::Pcap | Format::AccessLog => Class::Network,
        Format::Bodyfile | Format::FatImage => Class::Filesystem,
        Format::PlasoCsv => Class::Timeline,
        Format::Volatility => match event.get("plugin").unwrap_or_default() {
            "netscan" | "netstat" => Class::MemoryNetwork,
            "malfind" => Class::Malfind,
            "svcscan" => Class::MemoryService,
            "filescan" => Class::Filesystem,
            _ => Class::ProcessMemory,
        },
        Format::Binary | Format::Container | Format::Text => Class::Text,
        Format::AuthLog | Format::AuditLog | Format::Evtx | Format::JsonLines | Format::Json => {
            Class::OtherEvent
        }
    }
}

pub fn event_id(event: &Event) -> Option<u32> {
    event.get("EventID")?.parse().ok()
}

/// Small ids mean something else to each provider, so they count only from the right one.
fn windows_class(event: &Event, id: u32) -> Class {
    let is_from = |name: &str| {
        let origins = ["Provider_Name", "Channel"].map(|field| event.get(field));
        origins
            .into_iter()
            .flatten()
            .any(|origin| origin.contains(name))
    };
    match id {
        1 if is_from("Sysmon") => Class::SysmonProcess,
        19..=21 if is_from("Sysmon") => Class::WmiSubscription,
        _ if is_from("Sysmon") => Class::SysmonActivity,
        4688 => Class::ProcessCreation,
        4624 => Class::Logon,
        4625 | 4771 => Class::FailedLogon,
        400 | 800 | 4103 | 4104 if is_from("PowerShell") => Class::Powershell,
        4697 | 7045 => Class::ServiceInstall,
        4698 | 4702 => Class::TaskScheduler,
        106 | 140 if is_from("TaskScheduler") => Class::TaskScheduler,
        5861 => Class::WmiSubscription,
        1102 if is_from("Eventlog") || event.get("Channel") == Some("Security") => {
            Class::LogCleared
        }
        104 if is_from("Eventlog") => Class::LogCleared,
        1116 | 1117 if is_from("Defender") => Class::Antivirus,
        5156 => Class::Network,
        _ => Class::OtherEvent,
    }
}

/// The program of a command line. An unquoted path may hold spaces, so it ends at its extension.
pub fn program_of(command: &str) -> &str {
    let command = command.trim();
    if let Some(quoted) = command.strip_prefix('"') {
        return quoted.split('"').next().unwrap_or(quoted);
    }
    match command.to_ascii_lowercase().find(".exe") {
        Some(end) => &command[..end + 4],
        None => command.split(' ').next().unwrap_or(command),
    }
}

/// The first of these fields that holds a text.
fn text(stored: &Stored<'_>, names: &[&str]) -> Option<String> {
    let mut values = names.iter().filter_map(|name| stored.field(name));
    values.find_map(|value| serde_json::from_value(value).ok())
}

/// Events hold their numbers as text, and the audit log writes ids in hex.
fn number(stored: &Stored<'_>, name: &str) -> Option<u64> {
    let value = stored.field(name)?;
    let written = || match value.as_str()?.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).ok(),
        None => value.as_str()?.parse().ok(),
    };
    value.as_u64().or_else(written)
}

/// The file or program that a record is about.
fn path(stored: &Stored<'_>, class: Class) -> Option<String> {
    const PATHS: [&str; 7] = [
        "Image",
        "SourceImage",
        "path",
        "executable",
        "ImageFileName",
        "Process",
        "Owner",
    ];
    const COMMANDS: [&str; 5] = [
        "ImagePath",
        "image_path",
        "ServiceFileName",
        "command",
        "Binary",
    ];
    match class {
        Class::Powershell => None,
        Class::ProcessCreation => text(stored, &["NewProcessName", "Image"]),
        _ => text(stored, &PATHS)
            .or_else(|| Some(program_of(&text(stored, &COMMANDS)?).to_owned()))
            .or_else(|| (class == Class::ProcessMemory).then(|| text(stored, &["name"]))?),
    }
}

fn process(stored: &Stored<'_>, class: Class) -> Option<Process> {
    match class {
        Class::ProcessMemory => Some(Process {
            pid: number(stored, "pid")?,
            parent_pid: number(stored, "ppid"),
            has_exited: stored.own("has_exited") == Some(true)
                || text(stored, &["ExitTime"]).is_some(),
            is_unlisted: stored.own("is_unlisted") == Some(true),
            ..Process::default()
        }),
        Class::ProcessCreation | Class::SysmonProcess => Some(Process {
            pid: number(stored, "NewProcessId")
                .or_else(|| stored.of_event::<String>("ProcessId")?.parse().ok())
                .unwrap_or_default(),
            parent: text(stored, &["ParentImage", "ParentProcessName"]),
            user: text(stored, &["User"]),
            ..Process::default()
        }),
        _ => None,
    }
}

/// What the rules need of a stored line.
pub fn record(line: &str) -> Result<Record> {
    #[derive(Deserialize)]
    struct Times {
        created: Option<Timestamp>,
    }
    let stored = &Stored::parse(line)?;
    let class = stored.own("artifact").context("a record has no class")?;
    let small = |name| number(stored, name)?.try_into().ok();
    let created = |attribute| stored.own::<Times>(attribute)?.created;
    Ok(Record {
        id: stored.own("id").unwrap_or_default(),
        class,
        source: stored.own("source").unwrap_or_default(),
        host: stored.of_event("Computer"),
        time: stored.own("time"),
        path: path(stored, class),
        sha1: text(stored, &["sha1"]),
        // Matches of a rule are a few events out of many, so they show no gap in a log.
        event_id: small("event_id").filter(|_| stored.own::<IgnoredAny>("rule").is_none()),
        logon_type: small("LogonType"),
        times: (class == Class::Mft).then(|| FileTimes {
            si_created: created("si"),
            fn_created: created("fn"),
        }),
        process: process(stored, class),
        reputation: stored.own("reputation"),
    })
}
