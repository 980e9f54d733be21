//! The Security log, under an audit policy that records processes but not their command lines.

use serde_json::{Value, json};

use super::{Event, account_domain, event_log};
use crate::forge::action::{Action, Failure, Logon, Method};
use crate::forge::story::{Moment, Story};

pub fn log(story: &Story) -> Vec<u8> {
    let is_clearing = |moment: &Moment| matches!(moment.action, Action::Clear(_));
    let kept = story.moments.iter().rposition(is_clearing).unwrap_or(0);
    let events = story.moments[kept..]
        .iter()
        .filter_map(|moment| event(story, moment));
    event_log(
        story,
        "Security",
        "Microsoft-Windows-Security-Auditing",
        events.collect(),
    )
}

fn event(story: &Story, moment: &Moment) -> Option<Event> {
    let Moment { actor, subject, .. } = moment;
    let (id, data) = match &moment.action {
        Action::Run(_) if story.audits_processes => (
            4688,
            json!({
                "SubjectUserName": subject.user,
                "SubjectDomainName": account_domain(story, &subject.user),
                "NewProcessId": format!("{:#x}", subject.pid),
                "NewProcessName": subject.image,
                "ProcessId": format!("{:#x}", actor.pid),
                "CommandLine": "",
                "ParentProcessName": actor.image,
            }),
        ),
        Action::Logon(logon) => logon_event(story, moment, logon),
        Action::Service(service) => (
            4697,
            json!({
                "SubjectUserName": service.user,
                "SubjectDomainName": account_domain(story, &service.user),
                "ServiceName": service.name,
                "ServiceFileName": service.command,
                "ServiceType": "0x10",
                "ServiceStartType": "2",
                "ServiceAccount": "LocalSystem",
            }),
        ),
        Action::Task(task) => {
            let command = task.command.replace('&', "&amp;").replace('<', "&lt;");
            let content = format!(
                "<Task version=\"1.2\"><Actions Context=\"Author\"><Exec><Command>{command}\
                 </Command></Exec></Actions></Task>"
            );
            (
                4698,
                json!({
                    "SubjectUserName": task.user,
                    "SubjectDomainName": account_domain(story, &task.user),
                    "TaskName": task.name,
                    "TaskContent": content,
                }),
            )
        }
        Action::Clear(clear) => (
            1102,
            json!({"SubjectUserName": clear.user, "SubjectDomainName": account_domain(story, &clear.user)}),
        ),
        Action::Audit(audit) => (audit.id, Value::Object(audit.fields.clone())),
        _ => return None,
    };
    Some((moment.time, id, data))
}

fn logon_event(story: &Story, moment: &Moment, logon: &Logon) -> (u16, Value) {
    let (logon_type, package) = match logon.method {
        Method::Rdp => (10, "Negotiate"),
        _ => (3, "NTLM"),
    };
    let mut data = json!({
        "TargetUserName": logon.user,
        "TargetDomainName": account_domain(story, &logon.user),
        "LogonType": logon_type,
        "AuthenticationPackageName": package,
        "IpAddress": logon.ip,
        "IpPort": moment.client_port(),
    });
    let sub_status = match logon.failure {
        Failure::None => {
            data["TargetLogonId"] = format!("{:#x}", moment.dice >> 40).into();
            return (4624, data);
        }
        Failure::WrongPassword => "0xc000006a",
        Failure::UnknownUser => "0xc0000064",
        Failure::Expired => "0xc0000071",
    };
    data["Status"] = "0xc000006d".into();
    data["SubStatus"] = sub_status.into();
    (4625, data)
}
