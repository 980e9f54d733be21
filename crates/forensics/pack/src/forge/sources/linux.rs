//! auth.log as rsyslog writes it, and a web server's log in the combined format.

use crate::forge::action::{Action, Failure, Logon, Method, http_method};
use crate::forge::story::{Moment, Story};

pub fn auth_log(story: &Story) -> Vec<u8> {
    let mut log = String::new();
    for moment in &story.moments {
        let (program, messages) = match &moment.action {
            Action::Logon(logon) => ("sshd", ssh_messages(moment, logon)),
            Action::Sudo(sudo) => {
                let (user, command) = (&sudo.user, &sudo.command);
                let message = format!(
                    "{user} : TTY=pts/0 ; PWD=/home/{user} ; USER=root ; COMMAND={command}"
                );
                ("sudo", vec![message])
            }
            Action::Syslog(line) => (line.program.as_str(), vec![line.message.clone()]),
            _ => continue,
        };
        let time = moment.time.strftime("%Y-%m-%dT%H:%M:%S%.6f+00:00");
        let pid = 2000 + (moment.time.as_second() - story.boot.as_second());
        for message in messages {
            let message = message.replace('\n', "#012");
            log += &format!("{time} {} {program}[{pid}]: {message}\n", story.host);
        }
    }
    log.into_bytes()
}

fn ssh_messages(moment: &Moment, logon: &Logon) -> Vec<String> {
    let user = &logon.user;
    let origin = format!("from {} port {}", logon.ip, moment.client_port());
    let method = match logon.method {
        Method::Publickey => "publickey",
        _ => "password",
    };
    match logon.failure {
        Failure::None => vec![
            format!("Accepted {method} for {user} {origin} ssh2"),
            format!("pam_unix(sshd:session): session opened for user {user} by (uid=0)"),
        ],
        Failure::WrongPassword => vec![format!("Failed {method} for {user} {origin} ssh2")],
        Failure::UnknownUser => vec![
            format!("Invalid user {user} {origin}"),
            format!("Failed {method} for invalid user {user} {origin} ssh2"),
        ],
        Failure::Expired => vec![
            format!("pam_unix(sshd:account): account {user} has expired (account expired)"),
            format!("Failed {method} for {user} {origin} ssh2"),
        ],
    }
}

pub fn access_log(story: &Story) -> Vec<u8> {
    let quoted = |text: &str| text.replace('"', "\\\"").replace('\n', "\\n");
    let line = |moment: &Moment| match &moment.action {
        Action::Request(request) => Some(format!(
            "{} - - [{}] \"{} {} HTTP/1.1\" {} {} \"-\" \"{}\"\n",
            request.ip,
            moment.time.strftime("%d/%b/%Y:%H:%M:%S +0000"),
            http_method(&request.body),
            quoted(&request.uri),
            request.status,
            request.page().len(),
            quoted(&request.agent),
        )),
        _ => None,
    };
    let log: String = story.moments.iter().filter_map(line).collect();
    log.into_bytes()
}
