//! What five Volatility 3 plugins print with `-r json` for the host's memory.

use std::collections::BTreeMap;

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::Files;
use crate::forge::action::{Action, State};
use crate::forge::story::{Moment, Process, Story, kernel};
use crate::forge::values::mix;

const PLUGINS: [&str; 5] = ["pslist", "psscan", "cmdline", "netscan", "malfind"];

pub fn listings(story: &Story) -> Result<Files> {
    let mut rows: BTreeMap<&str, Vec<Value>> = PLUGINS.map(|plugin| (plugin, Vec::new())).into();
    let mut add = |plugin, mut row: Value| {
        row["__children"] = json!([]);
        row.sort_all_objects();
        rows.entry(plugin).or_default().push(row);
    };
    let system = process_row(&kernel(), 0, story.boot, story.boot.as_second() as u64);
    add("pslist", system.clone());
    add("psscan", system);
    for moment in &story.moments {
        let Moment { actor, subject, .. } = moment;
        match &moment.action {
            Action::Run(_) => {
                let row = process_row(subject, actor.pid, moment.time, moment.dice);
                if subject.state == State::Running {
                    add("pslist", row.clone());
                    let name = short_name(subject);
                    add(
                        "cmdline",
                        json!({"PID": subject.pid, "Process": name, "Args": subject.command}),
                    );
                }
                add("psscan", row);
            }
            Action::Connect(connect) => add(
                "netscan",
                json!({
                    "Offset": pool_address(moment.dice),
                    "Proto": "TCPv4",
                    "LocalAddr": story.address,
                    "LocalPort": moment.client_port(),
                    "ForeignAddr": connect.ip,
                    "ForeignPort": connect.port(),
                    "State": if actor.state == State::Exited { "CLOSED" } else { "ESTABLISHED" },
                    "PID": actor.pid,
                    "Owner": short_name(actor),
                    "Created": stamp(moment.time),
                }),
            ),
            Action::Inject(inject) if subject.state == State::Running => {
                add("malfind", region_row(moment, inject.program));
            }
            _ => {}
        }
    }
    // A scan finds objects in order of address, not of age.
    for (plugin, address) in [("psscan", "Offset(V)"), ("netscan", "Offset")] {
        let rows = rows.entry(plugin).or_default();
        rows.sort_by_key(|row| row[address].as_u64());
    }
    rows.into_iter()
        .map(|(plugin, rows)| {
            let text = serde_json::to_string_pretty(&rows)? + "\n";
            Ok((format!("memory/windows.{plugin}.json"), text.into_bytes()))
        })
        .collect()
}

fn process_row(process: &Process, parent: u64, created: Timestamp, dice: u64) -> Value {
    let has_exited = process.state == State::Exited;
    let exit = created + SignedDuration::from_secs(200 + (dice % 200) as i64);
    let is_service = process.user.contains("SERVICE") || process.user == "SYSTEM";
    json!({
        "PID": process.pid,
        "PPID": parent,
        "ImageFileName": short_name(process),
        "Offset(V)": pool_address(dice),
        "Threads": if has_exited { 0 } else { 2 + dice % 23 },
        "Handles": null,
        "SessionId": u8::from(!is_service),
        "Wow64": false,
        "CreateTime": stamp(created),
        "ExitTime": has_exited.then(|| stamp(exit)),
        "File output": "Disabled",
    })
}

fn region_row(moment: &Moment, is_program: bool) -> Value {
    let (first_bytes, notes) = match is_program {
        true => (
            "4d 5a 90 00 03 00 00 00 04 00 00 00 ff ff 00 00",
            json!("MZ header"),
        ),
        false => (
            "41 ba 80 00 00 00 48 b8 38 a1 3c 5e fb 7f 00 00",
            Value::Null,
        ),
    };
    let (start, pages) = (region_start(moment), 16 + moment.dice % 48);
    json!({
        "PID": moment.subject.pid,
        "Process": short_name(&moment.subject),
        "Start VPN": start,
        "End VPN": start + pages * 4096 - 1,
        "Tag": "VadS",
        "Protection": "PAGE_EXECUTE_READWRITE",
        "CommitCharge": pages,
        "PrivateMemory": 1,
        "File output": "Disabled",
        "Notes": notes,
        "Hexdump": format!("{first_bytes}{}", " 00".repeat(48)),
        "Disasm": null,
    })
}

pub fn region_start(moment: &Moment) -> u64 {
    0x1c0_0000_0000 + (moment.dice & 0x3f_ffff_0000)
}

fn pool_address(dice: u64) -> u64 {
    0xa08f_0000_0080 + (mix(dice, 0) & 0x0fff_f000)
}

/// The kernel keeps 14 characters of a process's name.
fn short_name(process: &Process) -> String {
    process.name().chars().take(14).collect()
}

fn stamp(time: Timestamp) -> String {
    time.strftime("%Y-%m-%dT%H:%M:%S+00:00").to_string()
}
