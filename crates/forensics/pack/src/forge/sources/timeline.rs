//! A plaso timeline, in the columns of `psort -o dynamic`.

use anyhow::Result;
use evidence::indicators::file_name;
use jiff::Timestamp;

use crate::forge::action::{Action, Write};
use crate::forge::scenario::Platform;
use crate::forge::story::{Moment, Story};

/// A parser's `timestamp_desc`, `source`, `source_long` and own name.
struct Parser(&'static str, &'static str, &'static str, &'static str);

const PREFETCH: Parser = Parser("Last Time Executed", "LOG", "WinPrefetch", "prefetch");
const MFT: Parser = Parser("Creation Time", "FILE", "NTFS file stat", "mft");
const USN: Parser = Parser(
    "Metadata Modification Time",
    "FILE",
    "NTFS USN change",
    "usnjrnl",
);
const REGISTRY: Parser = Parser(
    "Content Modification Time",
    "REG",
    "Registry Key",
    "winreg/winreg_default",
);
const HISTORY: Parser = Parser(
    "Last Visited Time",
    "WEBHIST",
    "Chrome History",
    "sqlite/chrome_27_history",
);
const BASH: Parser = Parser(
    "Content Modification Time",
    "LOG",
    "Bash History",
    "text/bash_history",
);
const MODIFIED: Parser = Parser("Content Modification Time", "FILE", "File stat", "filestat");
const CHANGED: Parser = Parser(
    "Metadata Modification Time",
    "FILE",
    "File stat",
    "filestat",
);

struct Row {
    time: Timestamp,
    parser: Parser,
    message: String,
    /// The file that the row was parsed from.
    origin: String,
}

fn row(time: Timestamp, parser: Parser, message: String, origin: impl Into<String>) -> Row {
    let origin = origin.into();
    Row {
        time,
        parser,
        message,
        origin,
    }
}

pub fn csv(story: &Story) -> Result<Vec<u8>> {
    let rows_of = match story.platform {
        Platform::Windows => windows_rows,
        Platform::Linux => linux_rows,
    };
    let mut rows: Vec<_> = story.moments.iter().flat_map(rows_of).collect();
    rows.sort_by_key(|row| row.time);
    let mut table = csv::Writer::from_writer(Vec::new());
    table.write_record(
        "datetime,timestamp_desc,source,source_long,message,parser,display_name,tag".split(','),
    )?;
    for Row {
        time,
        parser,
        message,
        origin,
    } in rows
    {
        let time = time.strftime("%Y-%m-%dT%H:%M:%S%.6f+00:00").to_string();
        // plaso keeps a row on one line and its fields free of the delimiter.
        let message = message.replace([',', '\n'], " ");
        table.write_record([
            &time, parser.0, parser.1, parser.2, &message, parser.3, &origin, "-",
        ])?;
    }
    Ok(table.into_inner()?)
}

fn windows_rows(moment: &Moment) -> Vec<Row> {
    let (time, process) = (moment.time, &moment.subject);
    let profile = format!(r"NTFS:\Users\{}", process.user);
    match &moment.action {
        Action::Run(run) => {
            let name = process.name().to_uppercase();
            let hash = suite::Digest::of(&run.image).seed() >> 32;
            let message = format!(
                "Prefetch [{name}] was executed - run count {} path hints: {} hash: 0x{hash:08X}",
                1 + hash % 9,
                on_volume(&run.image).to_uppercase(),
            );
            let origin = format!(r"NTFS:\Windows\Prefetch\{name}-{hash:08X}.pf");
            vec![row(time, PREFETCH, message, origin)]
        }
        Action::Write(write) => ntfs_rows(moment, write),
        Action::Registry(registry) => {
            let (key, name) = registry
                .key
                .rsplit_once('\\')
                .unwrap_or((&registry.key, ""));
            let origin = match key.split('\\').collect::<Vec<_>>()[..] {
                ["HKLM", hive, ..] => format!(r"NTFS:\Windows\System32\config\{hive}"),
                _ => format!(r"{profile}\NTUSER.DAT"),
            };
            let key = key.replacen("HKLM", "HKEY_LOCAL_MACHINE", 1).replacen(
                "HKCU",
                "HKEY_CURRENT_USER",
                1,
            );
            let message = format!("[{key}] {name}: [REG_SZ] {}", registry.data);
            vec![row(time, REGISTRY, message, origin)]
        }
        Action::Connect(connect) if process.name() == "chrome.exe" => {
            let url = connect
                .url()
                .unwrap_or_else(|| format!("https://{}/", connect.peer()));
            let message = format!("{url} [count: 1] Type: [LINK - User clicked a link]");
            let origin =
                format!(r"{profile}\AppData\Local\Google\Chrome\User Data\Default\History");
            vec![row(time, HISTORY, message, origin)]
        }
        _ => Vec::new(),
    }
}

/// Backdating moves the time in `$STANDARD_INFORMATION`, but not `$FILE_NAME` or the journal.
fn ntfs_rows(moment: &Moment, write: &Write) -> Vec<Row> {
    let reference = format!("File reference: {}-1", 90_000 + moment.dice % 60_000);
    let stat = |time, attribute: &str| {
        let path = on_volume(&write.path);
        let message =
            format!(r"NTFS:\$MFT {reference} Attribute name: {attribute} Path hints: {path}");
        row(time, MFT, message, r"NTFS:\$MFT")
    };
    let journal = |time, reason: &str| {
        let name = file_name(&write.path);
        let message = format!("{name} {reference} Update reason: USN_REASON_{reason}");
        row(time, USN, message, r"NTFS:\$Extend\$UsnJrnl:$J")
    };
    let backdated = write.backdated_time();
    let mut rows = vec![
        stat(backdated.unwrap_or(moment.time), "$STANDARD_INFORMATION"),
        stat(moment.time, "$FILE_NAME"),
    ];
    rows.extend(backdated.map(|_| journal(moment.time, "BASIC_INFO_CHANGE")));
    if write.deleted {
        rows.push(journal(moment.time + Write::DELETED_AFTER, "FILE_DELETE"));
    }
    rows
}

fn linux_rows(moment: &Moment) -> Vec<Row> {
    let (time, process) = (moment.time, &moment.subject);
    let typed = |user: &str, command: String| {
        let home = if user == "root" { "" } else { "/home" };
        let origin = format!("EXT:{home}/{user}/.bash_history");
        vec![row(
            time,
            BASH,
            format!("Command executed: {command}"),
            origin,
        )]
    };
    match &moment.action {
        Action::Run(run) if moment.actor.name() == "bash" => {
            let command = format!("{} {}", process.name(), run.args);
            typed(&process.user, command.trim_end().to_owned())
        }
        Action::Sudo(sudo) => typed(&sudo.user, format!("sudo {}", sudo.command)),
        Action::Write(write) if !write.deleted => {
            let origin = format!("EXT:{}", write.path);
            let stat = |time, parser| row(time, parser, format!("{origin} Type: file"), &origin);
            vec![
                stat(write.backdated_time().unwrap_or(time), MODIFIED),
                stat(time, CHANGED),
            ]
        }
        _ => Vec::new(),
    }
}

/// A path without its drive letter.
fn on_volume(path: &str) -> &str {
    path.split_once(':').map_or(path, |(_, rest)| rest)
}
