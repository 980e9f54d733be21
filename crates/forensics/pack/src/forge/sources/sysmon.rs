//! The Sysmon log.

use serde_json::{Value, json};
use suite::Digest;

use super::{Event, account_domain, event_log};
use crate::forge::action::{Action, Write};
use crate::forge::story::{Moment, Process, Story};
use crate::forge::values::mix;

pub fn log(story: &Story) -> Vec<u8> {
    let events = story
        .moments
        .iter()
        .flat_map(|moment| events(story, moment));
    event_log(
        story,
        "Microsoft-Windows-Sysmon/Operational",
        "Microsoft-Windows-Sysmon",
        events.collect(),
    )
}

fn events(story: &Story, moment: &Moment) -> Vec<Event> {
    let Moment {
        time,
        actor,
        subject,
        ..
    } = moment;
    let account =
        |process: &Process| format!("{}\\{}", account_domain(story, &process.user), process.user);
    // Most events begin by naming the process.
    let by_subject = |id: u16, data: Value| {
        let mut fields = json!({
            "ProcessId": subject.pid, "Image": subject.image, "User": account(subject),
        });
        if let (Some(fields), Value::Object(data)) = (fields.as_object_mut(), data) {
            fields.extend(data);
        }
        (*time, id, fields)
    };
    let query = |name: &str, answer: String| {
        by_subject(
            22,
            json!({"QueryName": name, "QueryStatus": "0", "QueryResults": answer}),
        )
    };
    let stamp = |time: jiff::Timestamp| time.strftime("%Y-%m-%d %H:%M:%S%.3f").to_string();
    match &moment.action {
        Action::Run(run) => {
            let is_windows = run.image.starts_with(r"C:\Windows\System32\");
            let company = if is_windows {
                "Microsoft Corporation"
            } else {
                "-"
            };
            let data = json!({
                "CommandLine": subject.command,
                "Company": run.company.as_deref().unwrap_or(company),
                "IntegrityLevel": if subject.user == "SYSTEM" { "System" } else if subject.is_elevated { "High" } else { "Medium" },
                "Hashes": format!("SHA256={}", subject.hash.to_string().to_uppercase()),
                "ParentProcessId": actor.pid,
                "ParentImage": actor.image,
                "ParentCommandLine": actor.command,
            });
            vec![by_subject(1, data)]
        }
        Action::Connect(connect) => {
            let data = json!({
                "Protocol": "tcp",
                "Initiated": "true",
                "SourceIp": story.address,
                "SourcePort": moment.client_port(),
                "DestinationIp": connect.ip,
                "DestinationHostname": connect.domain.as_deref().unwrap_or("-"),
                "DestinationPort": connect.port(),
            });
            let lookup = connect.domain.iter();
            let lookup = lookup.map(|name| query(name, format!("::ffff:{};", connect.ip)));
            lookup.chain([by_subject(3, data)]).collect()
        }
        Action::Lookup(lookup) => {
            let answer = match lookup.answer.parse::<std::net::Ipv4Addr>() {
                Ok(address) => format!("::ffff:{address};"),
                Err(_) => format!("type:  16 {};", lookup.answer),
            };
            vec![query(&lookup.name, answer)]
        }
        Action::Write(write) => {
            let data = json!({"TargetFilename": write.path, "CreationUtcTime": stamp(*time)});
            let mut events = vec![by_subject(11, data)];
            if let Some(backdated) = write.backdated_time() {
                let data = json!({
                    "TargetFilename": write.path,
                    "CreationUtcTime": stamp(backdated),
                    "PreviousCreationUtcTime": stamp(*time),
                });
                events.push(by_subject(2, data));
            }
            if write.deleted {
                let (_, id, data) = by_subject(26, json!({"TargetFilename": write.path}));
                events.push((*time + Write::DELETED_AFTER, id, data));
            }
            events
        }
        Action::Registry(registry) => {
            // Sysmon names a user's hive by the account's SID.
            let hive = format!(r"HKU\{}\", sid(story, &subject.user));
            let key = registry.key.replacen(r"HKCU\", &hive, 1);
            let data = json!({
                "EventType": "SetValue", "TargetObject": key, "Details": registry.data,
            });
            vec![by_subject(13, data)]
        }
        Action::Access(access) => {
            let data = json!({
                "SourceProcessId": actor.pid,
                "SourceImage": actor.image,
                "TargetProcessId": subject.pid,
                "TargetImage": subject.image,
                "GrantedAccess": access.rights,
                "CallTrace": format!(r"C:\Windows\SYSTEM32\ntdll.dll+9d234|{}+2c13e", access.module),
                "SourceUser": account(actor),
            });
            vec![(*time, 10, data)]
        }
        Action::Inject(_) if actor.pid != subject.pid => {
            let data = json!({
                "SourceProcessId": actor.pid,
                "SourceImage": actor.image,
                "TargetProcessId": subject.pid,
                "TargetImage": subject.image,
                "StartAddress": format!("0x{:016X}", super::memory::region_start(moment)),
                "StartModule": "-",
                "SourceUser": account(actor),
            });
            vec![(*time, 8, data)]
        }
        _ => Vec::new(),
    }
}

fn sid(story: &Story, user: &str) -> String {
    let domain = Digest::of(&story.site).seed();
    let [one, two, three] = [0, 1, 2].map(|part| mix(domain, part) as u32);
    let account = 1100 + Digest::of(user).seed() % 4000;
    format!("S-1-5-21-{one}-{two}-{three}-{account}")
}
