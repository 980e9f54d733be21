//! Registry hives: every key, the places that start programs, and services.
//!
//! Paths are given as Windows shows them, such as `HKLM\SYSTEM\...` or `HKCU\...`, when the keys
//! at the root tell which hive it is. Transaction logs are not replayed.

use std::collections::HashSet;
use std::fmt::{self, Display};

use jiff::Timestamp;
use serde::{Serialize, Serializer};

use super::hive::{self, Hive, extract};
use super::shimcache;
use crate::problem::records;
use crate::{Event, EvidenceFile, Records};

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Key {
    pub path: String,
    pub last_written: Option<Timestamp>,
    pub values: Vec<Value>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Value {
    /// Empty for the key's default value.
    pub name: String,
    pub data: Data,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(untagged)]
pub enum Data {
    Text(String),
    List(Vec<String>),
    Number(u64),
    Binary(#[serde(serialize_with = "as_hex")] Vec<u8>),
}

fn as_hex<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&hex::encode(bytes))
}

impl Display for Data {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Text(text) => f.write_str(text),
            Self::List(items) => f.write_str(&items.join("\n")),
            Self::Number(number) => write!(f, "{number}"),
            Self::Binary(bytes) => f.write_str(&hex::encode(bytes)),
        }
    }
}

/// A value that makes Windows start a program or load a library.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Autorun {
    /// The ATT&CK technique that abuses this place. Most entries are ordinary.
    pub technique: &'static str,
    pub key: String,
    pub name: String,
    pub command: String,
    /// The time of the key: values have none of their own.
    pub last_written: Option<Timestamp>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Service {
    pub name: String,
    pub key: String,
    pub display_name: Option<String>,
    pub image_path: Option<String>,
    pub service_dll: Option<String>,
    pub account: Option<String>,
    /// `boot`, `system`, `automatic`, `manual` or `disabled`.
    pub start: Option<&'static str>,
    pub driver: bool,
    pub last_written: Option<Timestamp>,
}

/// Every key, parents first.
pub fn keys(file: &EvidenceFile) -> Records<Key> {
    /// Windows allows 512 levels of 255 characters, but no real path comes near this.
    const LONGEST_PATH: usize = 8192;
    records(Hive::open(file).map(|hive| {
        let mut pending = Vec::from_iter(
            hive.root()
                .map(|root| (root.offset, mount_point(root).to_owned())),
        );
        let (mut seen, mut problems) = (HashSet::new(), Vec::new());
        std::iter::from_fn(move || {
            problems.extend(hive.take_problems());
            if let Some(problem) = problems.pop() {
                return Some(Err(problem));
            }
            let (offset, path) = pending.pop()?;
            let Some(key) = hive.key(offset) else {
                return hive.take_problems().pop().map(Err);
            };
            for subkey in key.subkeys().rev() {
                if seen.insert(subkey.offset) && path.len() < LONGEST_PATH {
                    pending.push((subkey.offset, join(&path, &subkey.name())));
                } else {
                    hive.report(subkey.offset, "a key has two parents, or lies too deep");
                }
            }
            Some(Ok(Key {
                path,
                last_written: key.last_written(),
                values: key.values().0,
            }))
        })
    }))
}

/// Below `SOFTWARE`, or a user's `Software`: the technique, the key (`*` is any subkey), and the
/// values that count (all, if none is named).
const SOFTWARE_AUTORUNS: &[(&str, &str, &[&str])] = &[
    ("T1547.001", r"Microsoft\Windows\CurrentVersion\Run", &[]),
    (
        "T1547.001",
        r"Microsoft\Windows\CurrentVersion\RunOnce",
        &[],
    ),
    (
        "T1547.001",
        r"Microsoft\Windows\CurrentVersion\RunOnceEx\*",
        &[],
    ),
    (
        "T1547.001",
        r"Microsoft\Windows\CurrentVersion\RunServices",
        &[],
    ),
    (
        "T1547.001",
        r"Microsoft\Windows\CurrentVersion\RunServicesOnce",
        &[],
    ),
    (
        "T1547.001",
        r"Microsoft\Windows\CurrentVersion\Policies\Explorer\Run",
        &[],
    ),
    (
        "T1547.001",
        r"Microsoft\Windows\CurrentVersion\Explorer\User Shell Folders",
        &["Startup", "Common Startup"],
    ),
    (
        "T1547.001",
        r"Microsoft\Windows NT\CurrentVersion\Windows",
        &["Load", "Run"],
    ),
    (
        "T1546.010",
        r"Microsoft\Windows NT\CurrentVersion\Windows",
        &["AppInit_DLLs"],
    ),
    (
        "T1547.004",
        r"Microsoft\Windows NT\CurrentVersion\Winlogon",
        &["Shell", "Userinit", "Taskman"],
    ),
    (
        "T1547.004",
        r"Microsoft\Windows NT\CurrentVersion\Winlogon\Notify\*",
        &["DllName"],
    ),
    (
        "T1546.012",
        r"Microsoft\Windows NT\CurrentVersion\Image File Execution Options\*",
        &["Debugger"],
    ),
    (
        "T1546.012",
        r"Microsoft\Windows NT\CurrentVersion\SilentProcessExit\*",
        &["MonitorProcess"],
    ),
    (
        "T1053.005",
        r"Microsoft\Windows NT\CurrentVersion\Schedule\TaskCache\Tasks\*",
        &["Path"],
    ),
    (
        "T1547.014",
        r"Microsoft\Active Setup\Installed Components\*",
        &["StubPath"],
    ),
    ("T1546.007", r"Microsoft\NetSh", &[]),
    ("T1546", r"Microsoft\Command Processor", &["AutoRun"]),
];

/// Below the current control set of `SYSTEM`.
const SYSTEM_AUTORUNS: &[(&str, &str, &[&str])] = &[
    ("T1547.001", r"Control\Session Manager", &["BootExecute"]),
    ("T1546.009", r"Control\Session Manager\AppCertDlls", &[]),
    ("T1547.002", r"Control\Lsa", &["Authentication Packages"]),
    ("T1547.005", r"Control\Lsa", &["Security Packages"]),
    ("T1556.002", r"Control\Lsa", &["Notification Packages"]),
    ("T1547.010", r"Control\Print\Monitors\*", &["Driver"]),
    (
        "T1547.003",
        r"Services\W32Time\TimeProviders\*",
        &["DllName"],
    ),
];

/// At the root of a user's hive.
const USER_AUTORUNS: &[(&str, &str, &[&str])] = &[
    ("T1037.001", "Environment", &["UserInitMprLogonScript"]),
    ("T1546.002", r"Control Panel\Desktop", &["SCRNSAVE.EXE"]),
];

/// The persistence keys of a `SOFTWARE`, `SYSTEM` or `NTUSER.DAT` hive.
pub fn persistence(file: &EvidenceFile) -> Records<Autorun> {
    extract(file, |root| {
        let software = ["", "Wow6432Node", "Software", r"Software\Wow6432Node"];
        let mut bases = Vec::from(software.map(|base| (base.to_owned(), SOFTWARE_AUTORUNS)));
        bases.extend([
            (control_set(root), SYSTEM_AUTORUNS),
            (String::new(), USER_AUTORUNS),
        ]);
        let mut autoruns = Vec::new();
        for (base, places) in bases {
            for &(technique, pattern, names) in places {
                for (path, key) in matching(root, &join(&base, pattern)) {
                    let counts = |value: &Value| {
                        names.is_empty()
                            || names
                                .iter()
                                .any(|name| name.eq_ignore_ascii_case(&value.name))
                    };
                    autoruns.extend(key.values().0.into_iter().filter(counts).map(|value| {
                        Autorun {
                            technique,
                            key: path.clone(),
                            command: value.data.to_string(),
                            name: value.name,
                            last_written: key.last_written(),
                        }
                    }));
                }
            }
        }
        autoruns.retain(|autorun| !autorun.command.is_empty());
        autoruns
    })
}

/// The services and drivers of a `SYSTEM` hive's current control set.
pub fn services(file: &EvidenceFile) -> Records<Service> {
    const STARTS: [&str; 5] = ["boot", "system", "automatic", "manual", "disabled"];
    let service = |(path, key): (String, hive::Key<'_>)| {
        let values = key.values();
        let parameters = key.open("Parameters").map(hive::Key::values);
        Service {
            name: key.name(),
            key: path,
            display_name: values.text("DisplayName"),
            image_path: values.text("ImagePath"),
            service_dll: parameters
                .iter()
                .chain([&values])
                .find_map(|values| values.text("ServiceDll")),
            account: values.text("ObjectName"),
            start: values
                .number("Start")
                .and_then(|start| STARTS.get(start as usize).copied()),
            driver: values.number("Type").is_some_and(|kind| kind & 0x0b != 0),
            last_written: key.last_written(),
        }
    };
    extract(file, |root| {
        let keys = matching(root, &join(&control_set(root), r"Services\*"));
        keys.into_iter().map(service).collect()
    })
}

/// One event a value, or a key without values, named as in Sigma's registry rules.
/// The entries of ShimCache, which are packed into one value, follow it.
pub(crate) fn events(file: &EvidenceFile) -> Records<Event> {
    let blank = file.event(0);
    let events = keys(file).flat_map(move |key| match key {
        Ok(key) => key_events(&blank, &key).into_iter().map(Ok).collect(),
        Err(problem) => vec![Err(problem)],
    });
    Box::new(events.zip(1..).map(|(event, index)| {
        event.map(|mut event| {
            event.index = index;
            event
        })
    }))
}

fn key_events(blank: &Event, key: &Key) -> Vec<Event> {
    let mut blank = blank.clone().with("key", &key.path);
    blank.time = key.last_written;
    let mut events = Vec::new();
    for Value { name, data } in &key.values {
        let target = join(&key.path, if name.is_empty() { "(Default)" } else { name });
        events.push(
            blank
                .clone()
                .with("TargetObject", target)
                .with("Details", data),
        );
        if let (shimcache::VALUE, Data::Binary(cache)) = (name.as_str(), data) {
            let entries = shimcache::decode(cache).into_iter().flatten();
            events.extend(entries.map(|entry| {
                blank
                    .clone()
                    .with("kind", "shimcache")
                    .with("path", entry.path)
            }));
        }
    }
    if events.is_empty() {
        events.push(blank.with("TargetObject", &key.path));
    }
    events
}

/// The control set that Windows last started with.
pub(super) fn control_set(root: hive::Key<'_>) -> String {
    let current = root
        .open("Select")
        .and_then(|select| select.values().number("Current"));
    format!("ControlSet{:03}", current.unwrap_or(1))
}

fn mount_point(root: hive::Key<'_>) -> &'static str {
    let by_subkey = [
        ("Select", r"HKLM\SYSTEM"),
        ("Software", "HKCU"),
        ("Microsoft", r"HKLM\SOFTWARE"),
        ("SAM", r"HKLM\SAM"),
        ("Policy", r"HKLM\SECURITY"),
        ("Local Settings", r"HKCU\Software\Classes"),
    ];
    let found = by_subkey
        .into_iter()
        .find(|(subkey, _)| root.open(subkey).is_some());
    found.map_or("", |(_, mount_point)| mount_point)
}

fn join(parent: &str, name: &str) -> String {
    if parent.is_empty() {
        name.to_owned()
    } else {
        format!("{parent}\\{name}")
    }
}

/// The key at `pattern`, or its subkeys if that ends in `\*`, with their full paths.
fn matching<'a>(root: hive::Key<'a>, pattern: &str) -> Vec<(String, hive::Key<'a>)> {
    let parent = pattern.strip_suffix(r"\*");
    let Some(key) = root.open(parent.unwrap_or(pattern)) else {
        return Vec::new();
    };
    let path = join(mount_point(root), parent.unwrap_or(pattern));
    match parent {
        Some(_) => key
            .subkeys()
            .map(|subkey| (join(&path, &subkey.name()), subkey))
            .collect(),
        None => vec![(path, key)],
    }
}
