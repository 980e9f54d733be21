//! What a step of a scenario can do. Each source records its own view of these actions.

use serde::Deserialize;
use serde_json::{Map, Value};

#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Run(Run),
    Connect(Connect),
    Lookup(Lookup),
    Write(Write),
    Registry(Registry),
    Service(Service),
    Task(Task),
    Logon(Logon),
    Access(Access),
    Inject(Inject),
    Request(Request),
    Sudo(Sudo),
    Audit(Audit),
    Syslog(Syslog),
    Clear(Clear),
    Log(Log),
}

impl Action {
    /// The image of the process that acts, where the step names one.
    pub fn actor(&self) -> Option<&str> {
        match self {
            Self::Run(Run { parent: by, .. })
            | Self::Connect(Connect { by, .. })
            | Self::Lookup(Lookup { by, .. })
            | Self::Write(Write { by, .. })
            | Self::Registry(Registry { by, .. })
            | Self::Access(Access { by, .. })
            | Self::Inject(Inject { by, .. }) => by.as_deref(),
            _ => None,
        }
    }
}

/// A process starts.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Run {
    pub image: String,
    #[serde(default)]
    pub args: String,
    pub parent: Option<String>,
    /// By default the parent's.
    pub user: Option<String>,
    /// The company in the version resource; by default Microsoft, under `C:\Windows\System32`.
    pub company: Option<String>,
    #[serde(default)]
    pub state: State,
    /// It runs with an administrator's token, as its children then do.
    #[serde(default)]
    pub elevated: bool,
    /// The script block that PowerShell logs.
    pub script: Option<String>,
}

/// What became of a process by the time that memory was captured.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    #[default]
    Running,
    Exited,
    /// Running, but unlinked from the kernel's list.
    Hidden,
}

/// An outbound TCP connection: HTTP when it has a `uri`, TLS on port 443, and otherwise raw.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Connect {
    pub by: Option<String>,
    pub ip: std::net::Ipv4Addr,
    port: Option<u16>,
    /// Looked up first.
    pub domain: Option<String>,
    pub uri: Option<String>,
    #[serde(default)]
    pub agent: String,
    /// Sent; in HTTP it makes the request a POST.
    #[serde(default)]
    pub body: String,
    #[serde(default)]
    pub reply: String,
}

impl Connect {
    pub fn port(&self) -> u16 {
        self.port
            .unwrap_or(if self.uri.is_some() { 80 } else { 443 })
    }

    /// The peer as a client names it.
    pub fn peer(&self) -> String {
        self.domain.clone().unwrap_or_else(|| self.ip.to_string())
    }

    pub fn url(&self) -> Option<String> {
        let port = match self.port() {
            80 => String::new(),
            port => format!(":{port}"),
        };
        Some(format!(
            "http://{}{port}{}",
            self.peer(),
            self.uri.as_ref()?
        ))
    }
}

/// A DNS query. An `answer` that is no address is a TXT record.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Lookup {
    pub by: Option<String>,
    pub name: String,
    pub answer: String,
}

/// A file is written.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Write {
    pub by: Option<String>,
    pub path: String,
    #[serde(default)]
    pub text: String,
    /// It is deleted two minutes later.
    #[serde(default)]
    pub deleted: bool,
    /// Its times are then set back to midnight of this day.
    pub backdated: Option<jiff::civil::Date>,
}

impl Write {
    pub const DELETED_AFTER: jiff::SignedDuration = jiff::SignedDuration::from_secs(120);

    /// The text. In a program it follows a DOS header and nothing else, so it cannot be run.
    pub fn bytes(&self) -> Vec<u8> {
        let lower = self.path.to_ascii_lowercase();
        match [".exe", ".dll", ".sys", ".scr"]
            .iter()
            .any(|end| lower.ends_with(end))
        {
            true => program(&self.text),
            false => self.text.trim_end().bytes().chain([b'\n']).collect(),
        }
    }

    pub fn backdated_time(&self) -> Option<jiff::Timestamp> {
        jiff::tz::Offset::UTC
            .to_timestamp(self.backdated?.into())
            .ok()
    }
}

/// A registry value is set. `key` ends with the value's name.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Registry {
    pub by: Option<String>,
    pub key: String,
    pub data: String,
}

/// A Windows service is installed.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Service {
    pub name: String,
    pub command: String,
    pub user: String,
}

/// A scheduled task is registered.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Task {
    pub name: String,
    pub command: String,
    pub user: String,
}

/// Somebody logs on from another machine, or tries to.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Logon {
    pub user: String,
    pub ip: std::net::Ipv4Addr,
    /// `network` or `rdp` on Windows; `password` or `publickey` over SSH.
    pub method: Method,
    #[serde(default)]
    pub failure: Failure,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Method {
    Network,
    Rdp,
    Password,
    Publickey,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Failure {
    #[default]
    None,
    WrongPassword,
    UnknownUser,
    Expired,
}

/// One process opens another.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Access {
    pub by: Option<String>,
    pub target: String,
    pub rights: String,
    /// The module that made the call.
    pub module: String,
}

/// Executable private memory appears in `target`; from another process, by a remote thread.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Inject {
    pub by: Option<String>,
    pub target: String,
    /// It starts with a program's header, and otherwise looks like a compiler's jump table.
    pub program: bool,
}

/// The host's web server answers a request.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Request {
    pub ip: std::net::Ipv4Addr,
    pub uri: String,
    pub agent: String,
    /// It makes the request a POST.
    #[serde(default)]
    pub body: String,
    pub status: u16,
    #[serde(default)]
    pub reply: String,
}

impl Request {
    /// The reply, in a page whose length differs with its address.
    pub fn page(&self) -> String {
        let padding = suite::Digest::of(&self.uri).seed() % 600;
        format!("{}\n{}", self.reply, " ".repeat(padding as usize))
    }
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Sudo {
    pub user: String,
    pub command: String,
}

/// Any other event of the Security log.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Audit {
    pub id: u16,
    pub fields: Map<String, Value>,
}

/// Any other line of auth.log.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Syslog {
    pub program: String,
    pub message: String,
}

/// The Security log is cleared of all that came before.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Clear {
    pub user: String,
}

/// A record in one of the site's logs.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Log {
    pub source: crate::forge::sources::Source,
    /// Seconds from the step to the record, which may be earlier.
    #[serde(default)]
    pub after: i32,
    pub fields: Map<String, Value>,
}

impl Log {
    /// Stretches the record's distance from its step by `pace`, and turns each field `{at: SECONDS}`
    /// into a time such as people plan with.
    pub fn place(&mut self, step: jiff::Timestamp, pace: f64) -> anyhow::Result<()> {
        self.after = (f64::from(self.after) * pace) as i32;
        for field in self.fields.values_mut() {
            if let Some(seconds) = field.get("at").and_then(Value::as_f64) {
                let time = step.as_second().saturating_add((seconds * pace) as i64);
                *field = jiff::Timestamp::from_second(time - time % 300)?
                    .to_string()
                    .into();
            }
        }
        Ok(())
    }
}

/// The folders and name of a path, without its drive. No part can lead out of a folder.
pub fn path_parts(path: &str) -> impl Iterator<Item = &str> {
    path.split(['\\', '/'])
        .filter(|part| !matches!(*part, "" | "." | "..") && !part.ends_with(':'))
}

pub fn http_method(body: &str) -> &'static str {
    if body.is_empty() { "GET" } else { "POST" }
}

/// The bytes of a program that holds this text.
pub fn program(text: &str) -> Vec<u8> {
    let mut bytes = b"MZ\x90\0\x03\0\0\0\x04\0\0\0\xff\xff".to_vec();
    bytes.resize(0x4e, 0);
    bytes.extend(b"This program cannot be run in DOS mode.\r\r\n$");
    bytes.resize(0x200, 0);
    bytes.extend(text.replace('\n', "\0").bytes());
    bytes.resize(bytes.len().next_multiple_of(0x200), 0);
    bytes
}
