//! The sources of evidence. Each writes what it would have recorded of a story.

mod disk;
mod linux;
mod memory;
mod pcap;
mod powershell;
mod security;
mod site;
mod sysmon;
mod timeline;

use std::collections::BTreeMap;
use std::fmt;

use anyhow::Result;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::forge::action::{Action, path_parts};
use crate::forge::scenario::Platform;
use crate::forge::story::Story;

/// Evidence files, by their paths in a case's folder.
pub type Files = BTreeMap<String, Vec<u8>>;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Source {
    Security,
    Sysmon,
    Auth,
    Web,
    Pcap,
    Disk,
    Timeline,
    Memory,
    Files,
    Powershell,
    Fleet,
    Vpn,
    Helpdesk,
    Mail,
    Changes,
    Directory,
    Software,
    Suppliers,
}

impl fmt::Display for Source {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

impl Source {
    pub const EVENT_LOGS: [Self; 3] = [Self::Security, Self::Sysmon, Self::Powershell];
    /// The site's logs of who reached a host.
    pub const ACCESS_LOGS: [Self; 4] = [Self::Fleet, Self::Vpn, Self::Helpdesk, Self::Mail];
    /// The site's records of what is permitted.
    pub const REGISTERS: [Self; 4] = [
        Self::Changes,
        Self::Directory,
        Self::Software,
        Self::Suppliers,
    ];

    pub fn is_of_site(self) -> bool {
        Self::ACCESS_LOGS.contains(&self) || Self::REGISTERS.contains(&self)
    }

    /// The skill of Protocol SIFT that reads it.
    pub fn skill(self) -> &'static str {
        match self {
            Self::Security | Self::Sysmon | Self::Powershell => "windows-artifacts",

            Self::Disk => "sleuthkit",
            Self::Memory => "memory-analysis",
            Self::Files => "yara-hunting",
            _ => "plaso-timeline",
        }
    }

    /// What a person calls it.
    pub fn words(self) -> &'static str {
        match self {
            Self::Security => "the Security log",
            Self::Sysmon => "the Sysmon log",
            Self::Auth => "the auth log",
            Self::Web => "the web log",
            Self::Pcap => "the packet capture",
            Self::Disk => "the disk image",
            Self::Timeline => "the timeline",
            Self::Memory => "the memory listings",
            Self::Files => "the collected files",
            Self::Powershell => "the PowerShell log",
            _ => "the site's records",
        }
    }

    /// What a log of the site recorded of all these stories.
    pub fn site_log<'a>(self, stories: impl Iterator<Item = &'a Story>) -> Files {
        Files::from([(format!("site/{self}.jsonl"), site::log(stories, self))])
    }

    pub fn record(self, story: &Story) -> Result<Files> {
        let (name, bytes) = match self {
            Self::Security => ("Security.jsonl", security::log(story)),
            Self::Sysmon => ("Sysmon.jsonl", sysmon::log(story)),
            Self::Auth => ("auth.log", linux::auth_log(story)),
            Self::Web => ("access.log", linux::access_log(story)),
            Self::Pcap => ("capture.pcap", pcap::capture(story)?),
            Self::Disk => ("disk.img", disk::image(story)?),
            Self::Timeline => ("timeline.csv", timeline::csv(story)?),
            Self::Powershell => ("PowerShell.jsonl", powershell::log(story)),
            Self::Memory => return memory::listings(story),
            Self::Files => return Ok(collected_files(story)),
            _ => return Ok(self.site_log([story].into_iter())),
        };
        Ok(Files::from([(name.to_owned(), bytes)]))
    }
}

/// Where a triage collection puts a file of the host.
pub fn collected_path(platform: Platform, path: &str) -> String {
    let root = match platform {
        Platform::Windows => format!("files/{}", path.get(..1).unwrap_or("C")),
        Platform::Linux => "files".to_owned(),
    };
    path_parts(path).fold(root, |so_far, part| format!("{so_far}/{part}"))
}

fn collected_files(story: &Story) -> Files {
    let kept = story
        .moments
        .iter()
        .filter_map(|moment| match &moment.action {
            Action::Write(write) if !write.deleted => {
                Some((collected_path(story.platform, &write.path), write.bytes()))
            }
            _ => None,
        });
    kept.collect()
}

/// A Windows event: its time, its id and its data.
type Event = (Timestamp, u16, Value);

/// Windows events as flat JSON lines, numbered in order of time.
fn event_log(story: &Story, channel: &str, provider: &str, mut events: Vec<Event>) -> Vec<u8> {
    events.sort_by_key(|event| event.0);
    let computer = format!("{}.{}", story.host, story.site);
    let first_record = story.boot.as_second() % 90_000 + 10_000;
    let mut log = String::new();
    for (record, (time, id, data)) in (first_record..).zip(events) {
        let mut event = json!({
            "TimeCreated": format!("{time:.6}"),
            "EventID": id,
            "Channel": channel,
            "Provider_Name": provider,
            "Computer": computer,
            "EventRecordID": record,
        });
        if let (Some(event), Value::Object(data)) = (event.as_object_mut(), data) {
            event.extend(data);
        }
        log += &event.to_string();
        log.push('\n');
    }
    log.into_bytes()
}

/// The Windows domain of an account.
fn account_domain(story: &Story, user: &str) -> String {
    match user {
        "SYSTEM" | "LOCAL SERVICE" | "NETWORK SERVICE" => "NT AUTHORITY".to_owned(),
        _ => story
            .site
            .split('.')
            .next()
            .unwrap_or_default()
            .to_uppercase(),
    }
}
