//! The Windows baseline, and the pool scan against the process list.

use casework::findings::{Class, Process, Record, hunt};

use crate::{at, record};

fn process(pid: u64, parent: u64, path: &str, started: i64) -> Record {
    let process = Some(Process {
        pid,
        parent_pid: Some(parent),
        ..Process::default()
    });
    Record {
        process,
        time: at(started),
        ..record(&pid.to_string(), Class::ProcessMemory, path)
    }
}

fn techniques(records: &[Record]) -> Vec<String> {
    let found = hunt::findings(records).into_iter();
    found.filter_map(|finding| finding.technique).collect()
}

#[test]
fn an_unlisted_process_is_hidden_unless_it_has_exited() {
    let unlisted = |has_exited| {
        let process = Some(Process {
            is_unlisted: true,
            has_exited,
            ..Process::default()
        });
        techniques(&[Record {
            process,
            ..record("p", Class::ProcessMemory, "x.exe")
        }])
    };
    assert_eq!(unlisted(false), ["T1014"]);
    assert!(unlisted(true).is_empty());
}

#[test]
fn svchost_must_come_from_services_and_from_system32() {
    let svchost = |parent, path| {
        let parents = [
            process(600, 1, "services.exe", 0),
            process(900, 1, "winword.exe", 0),
        ];
        techniques(&[&parents[..], &[process(1000, parent, path, 10)]].concat())
    };
    assert!(svchost(600, r"\Device\HarddiskVolume3\Windows\System32\svchost.exe").is_empty());
    assert!(svchost(600, r"%SystemRoot%\SysWOW64\svchost.exe").is_empty());
    assert_eq!(svchost(600, r"C:\Users\Public\svchost.exe"), ["T1036.005"]);
    assert_eq!(svchost(900, "svchost.exe"), ["T1036.005"]);
}

#[test]
fn a_reused_process_id_is_not_taken_for_the_parent() {
    let csrss = process(500, 400, "csrss.exe", 0);
    assert!(techniques(&[csrss.clone(), process(400, 1, "chrome.exe", 0)]).is_empty());
    assert_eq!(
        techniques(&[csrss, process(400, 1, "chrome.exe", -60)]),
        ["T1036.005"]
    );
}

#[test]
fn lsass_must_run_as_the_system_in_any_language() {
    let lsass = |user: &str| {
        let process = Some(Process {
            user: Some(user.into()),
            ..Process::default()
        });
        let path = r"C:\Windows\System32\lsass.exe";
        techniques(&[Record {
            process,
            ..record("e", Class::SysmonProcess, path)
        }])
    };
    assert_eq!(lsass(r"CORP\kim"), ["T1036.005"]);
    assert!(lsass(r"NT AUTHORITY\SYSTEM").is_empty());
    assert!(lsass(r"AUTORITE NT\Système").is_empty());
}
