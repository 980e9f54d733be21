//! Findings that rules alone can make: processes that depart from the Windows baseline of the SANS
//! "Hunt Evil" poster, and processes that were unlinked from the kernel's list.

use std::collections::BTreeMap;

use evidence::indicators::{Ioc, IocType};

use crate::findings::record::file_name;
use crate::findings::{Class, Fact, Finding, Process, Record};

struct Norm {
    name: &'static str,
    parents: &'static [&'static str],
    folders: &'static [&'static str],
    /// Empty where the account varies.
    accounts: &'static [&'static str],
}

const SYSTEM32: &[&str] = &[r"\windows\system32"];
const SYSTEM: &[&str] = &["system", "s-1-5-18"];

const fn core(name: &'static str, parents: &'static [&'static str]) -> Norm {
    Norm {
        name,
        parents,
        folders: SYSTEM32,
        accounts: SYSTEM,
    }
}

const BASELINE: [Norm; 8] = [
    // The first smss.exe starts a copy of itself for each session.
    core("smss.exe", &["system", "smss.exe"]),
    core("csrss.exe", &["smss.exe"]),
    core("wininit.exe", &["smss.exe"]),
    core("winlogon.exe", &["smss.exe"]),
    core("services.exe", &["wininit.exe"]),
    core("lsass.exe", &["wininit.exe"]),
    // Since Windows 10, per-user services run svchost.exe as the user, and Defender starts its own.
    Norm {
        name: "svchost.exe",
        parents: &["services.exe", "msmpeng.exe"],
        folders: &[r"\windows\system32", r"\windows\syswow64"],
        accounts: &[],
    },
    // Winlogon restarts the shell, and folder windows can be processes of their own.
    Norm {
        name: "explorer.exe",
        parents: &[
            "userinit.exe",
            "winlogon.exe",
            "explorer.exe",
            "svchost.exe",
        ],
        folders: &[r"\windows", r"\windows\syswow64"],
        accounts: &[],
    },
];

/// Whether a process is still running and yet missing from the kernel's list. A process that has
/// exited leaves the list too, and its pool allocation lingers: that one is not hidden.
pub fn is_hidden(record: &Record) -> bool {
    let process = record.process.as_ref();
    process.is_some_and(|process| process.is_unlisted && !process.has_exited)
}

/// What the rules find among the processes of these records.
pub fn findings(records: &[Record]) -> Vec<Finding> {
    let mut by_pid: BTreeMap<(&str, u64), Vec<&Record>> = BTreeMap::new();
    let processes = || {
        let with_process = records.iter();
        with_process.filter_map(|record| Some((record, record.process.as_ref()?)))
    };
    for (record, process) in processes().filter(|(one, _)| one.class == Class::ProcessMemory) {
        let key = (record.source.as_str(), process.pid);
        by_pid.entry(key).or_default().push(record);
    }
    let mut found = BTreeMap::new();
    for (record, process) in processes() {
        let hidden = is_hidden(record).then(|| hidden(record, process));
        let parent = parent_name(record, process, &by_pid);
        for finding in hidden
            .into_iter()
            .chain(masquerade(record, process, parent))
        {
            found.entry(finding.title.clone()).or_insert(finding);
        }
    }
    found.into_values().collect()
}

/// Ids are reused, so a process that started after the child is not its parent.
fn parent_name(
    child: &Record,
    process: &Process,
    by_pid: &BTreeMap<(&str, u64), Vec<&Record>>,
) -> Option<String> {
    if child.class != Class::ProcessMemory {
        return process.parent.as_deref().map(file_name);
    }
    let holders = by_pid.get(&(child.source.as_str(), process.parent_pid?))?;
    // Times are whole seconds, and the helpers that start these are gone within one.
    let has_brief_parent = ["csrss.exe", "wininit.exe", "winlogon.exe", "explorer.exe"]
        .contains(&child.name()?.as_str());
    let earlier = holders
        .iter()
        .filter(|one| one.time < child.time || (one.time == child.time && !has_brief_parent));
    earlier.max_by_key(|one| one.time)?.name()
}

fn about(record: &Record, technique: &str, title: String, description: String) -> Finding {
    let path = record.volume_path().and(record.path.as_ref());
    Finding {
        title,
        description,
        claim: Fact::Concealment,
        technique: Some(technique.to_owned()),
        records: vec![record.id.clone()],
        caveats: record.caveat().into_iter().collect(),
        iocs: Vec::from_iter(path.map(|path| Ioc::new(IocType::Path, path))),
        benign: false,
    }
}

fn hidden(record: &Record, process: &Process) -> Finding {
    let name = record.name().unwrap_or_default();
    about(
        record,
        "T1014",
        format!("Hidden process {name} (PID {})", process.pid),
        "The pool scan finds it with no exit time, and the kernel's process list does not hold it."
            .to_owned(),
    )
}

fn masquerade(record: &Record, process: &Process, parent: Option<String>) -> Option<Finding> {
    let name = record.name()?;
    let norm = BASELINE.iter().find(|norm| norm.name == name)?;
    let path = record.volume_path();
    let folder = path.as_deref().and_then(|path| path.rsplit_once('\\'));
    let is_misplaced = folder.is_some_and(|(folder, _)| !norm.folders.contains(&folder));
    let mut departures = Vec::new();
    if is_misplaced {
        departures.push("its folder is not the one that Windows uses".to_owned());
    }
    // Sysmon and the audit log write "-" for what they do not know.
    let is_known = |value: &String| !matches!(value.as_str(), "" | "-" | "?");
    if let Some(parent) = parent.filter(is_known)
        && !norm.parents.contains(&parent.as_str())
        // Any program may open a folder window.
        && (name != "explorer.exe" || record.class == Class::ProcessMemory)
    {
        departures.push(format!("its parent is {parent}"));
    }
    // The authority's name is translated, and so is the account's under a translated authority.
    let user = process.user.as_deref().map(str::to_lowercase);
    if let Some(user) = user.filter(is_known)
        && !norm.accounts.is_empty()
        && !norm.accounts.contains(&file_name(&user).as_str())
        && !(user.starts_with("nt") || user.contains(" nt\\") || user.ends_with('$'))
    {
        departures.push(format!("its account is {}", file_name(&user)));
    }
    if departures.is_empty() {
        return None;
    }
    let mut finding = about(
        record,
        "T1036.005",
        format!("Masquerading {name} (PID {})", process.pid),
        format!(
            "It departs from the Windows baseline: {}.",
            departures.join("; ")
        ),
    );
    // The genuine file is no indicator, whoever started it.
    finding.iocs.retain(|_| is_misplaced);
    Some(finding)
}
