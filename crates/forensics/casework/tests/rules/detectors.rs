//! The seven detectors, and the plan that follows from them.

use casework::findings::Pattern::*;
use casework::findings::Severity::*;
use casework::findings::{
    Class, Fact, FileTimes, Finding, MAX_STEPS, Pattern, Process, Record, Severity, contradictions,
    follow_up,
};
use jiff::SignedDuration;

use crate::{at, citing, record};

fn fired(records: &[Record], findings: &[Finding]) -> Vec<(Pattern, Severity)> {
    let found = contradictions(records, findings).into_iter();
    found.map(|one| (one.pattern, one.severity)).collect()
}

fn event(class: Class, seconds: i64) -> Record {
    Record {
        time: at(seconds),
        event_id: Some(1),
        ..record(&seconds.to_string(), class, "")
    }
}

fn process(name: &str, is_unlisted: bool) -> Record {
    let process = Some(Process {
        is_unlisted,
        ..Process::default()
    });
    Record {
        process,
        ..record(name, Class::ProcessMemory, name)
    }
}

#[test]
fn a_run_before_the_file_was_created_is_a_paradox() {
    let times = Some(FileTimes {
        fn_created: at(0),
        ..FileTimes::default()
    });
    let entry = Record {
        times,
        ..record("m", Class::Mft, r"\Temp\x.exe")
    };
    let with = |class, path, seconds| {
        fired(
            &[
                entry.clone(),
                Record {
                    time: at(seconds),
                    ..record("r", class, path)
                },
            ],
            &[],
        )
    };
    assert_eq!(
        with(Class::ProcessCreation, r"C:\Temp\x.exe", -6),
        [(TimestampParadox, High)]
    );
    assert_eq!(with(Class::ProcessCreation, r"C:\Temp\x.exe", -5), []);
    assert_eq!(with(Class::ProcessCreation, r"C:\Other\x.exe", -60), []);
    // ShimCache holds the file's modification time, which a copy keeps.
    assert_eq!(with(Class::Shimcache, r"C:\Temp\x.exe", -60), []);
}

#[test]
fn words_that_say_a_program_ran_need_more_than_presence() {
    let cited = [record("s", Class::Shimcache, "x.exe")];
    let saying = |words: &str| {
        fired(
            &cited,
            &[Finding {
                description: words.into(),
                ..citing(Fact::Presence, &cited)
            }],
        )
    };
    assert_eq!(
        saying("The attacker executed it."),
        [(ExecutionOverclaim, Critical)]
    );
    assert_eq!(saying("Nothing shows whether it was run."), []);
}

#[test]
fn a_process_is_a_ghost_only_once_a_disk_was_examined() {
    let disk = record("p", Class::Prefetch, "RUNTIMEBROKER.EXE");
    assert_eq!(
        fired(&[disk.clone(), process("x.exe", false)], &[]),
        [(GhostProcess, High)]
    );
    assert_eq!(
        fired(&[disk.clone(), process("x.exe", true)], &[]),
        [(GhostProcess, Critical)]
    );
    assert_eq!(fired(&[process("x.exe", false)], &[]), []);
    assert_eq!(
        fired(
            &[
                disk,
                process("RuntimeBroker.", false),
                process("System", false)
            ],
            &[]
        ),
        []
    );
}

#[test]
fn over_six_silent_hours_are_a_gap_and_a_cleared_log_makes_it_graver() {
    let (start, hours) = (event(Class::OtherEvent, 0), 6 * 3600);
    let ending = |class, seconds| fired(&[start.clone(), event(class, seconds)], &[]);
    assert_eq!(
        ending(Class::OtherEvent, hours + 1),
        [(TimelineGap, Medium)]
    );
    assert_eq!(ending(Class::OtherEvent, hours), []);
    assert!(ending(Class::LogCleared, hours + 1).contains(&(TimelineGap, High)));
}

#[test]
fn a_file_whose_hash_amcache_does_not_know_is_a_mismatch() {
    let hashed = |class, path, sha1: &str| Record {
        sha1: Some(sha1.into()),
        ..record(path, class, path)
    };
    let entry = hashed(Class::Amcache, r"c:\tools\x.exe", "aa");
    let with = |path, sha1| fired(&[entry.clone(), hashed(Class::FileHash, path, sha1)], &[]);
    assert_eq!(
        with("disk/C/Tools/x.exe", "bb"),
        [(AttributionMismatch, High)]
    );
    assert_eq!(with("x.exe", "bb"), [(AttributionMismatch, High)]);
    assert_eq!(with("disk/C/Tools/x.exe", "AA"), []);
    assert_eq!(with("disk/C/Games/x.exe", "bb"), []);
}

#[test]
fn stomped_times_cleared_logs_and_wipers_are_anti_forensics() {
    let entry = |path, si_created| {
        let times = Some(FileTimes {
            si_created,
            fn_created: at(0),
        });
        fired(
            &[Record {
                times,
                ..record("m", Class::Mft, path)
            }],
            &[],
        )
    };
    let (system, user) = (r"\Windows\x.exe", r"\Users\kim\x.exe");
    assert_eq!(entry(system, at(-3)), [(AntiForensicIndicator, High)]);
    assert_eq!(entry(system, at(-2)), []);
    let exact = at(-900).map(|time| time + SignedDuration::from_micros(7));
    assert_eq!(entry(user, exact), [(AntiForensicIndicator, Medium)]);
    assert_eq!(entry(system, exact), []);
    assert_eq!(
        fired(&[event(Class::LogCleared, 0)], &[]),
        [(AntiForensicIndicator, High)]
    );
    let wiper = |class, name| fired(&[record("w", class, name)], &[]);
    assert_eq!(
        wiper(Class::Prefetch, "SDELETE64.EXE"),
        [(AntiForensicIndicator, Critical)]
    );
    assert_eq!(wiper(Class::Shimcache, "sdelete.exe"), []);
    assert_eq!(wiper(Class::Prefetch, "decipher.exe"), []);
}

#[test]
fn a_finding_on_no_real_record_is_a_phantom() {
    let cited = [record("n", Class::Network, "")];
    let finding = [citing(Fact::Connection, &cited)];
    assert_eq!(fired(&[], &finding), [(PhantomArtifact, Critical)]);
    assert_eq!(
        fired(&[], &[citing(Fact::Connection, &[])]),
        [(PhantomArtifact, High)]
    );
    assert_eq!(fired(&cited, &finding), []);
}

#[test]
fn the_plan_is_ranked_capped_never_repeated_and_ends_after_three_rounds() {
    let mut records: Vec<_> = (0..40)
        .map(|n| process(&format!("p{n}.exe"), n == 33))
        .collect();
    records.push(record("d", Class::Mft, "other.exe"));
    let open = contradictions(&records, &[]);
    let first = follow_up(&open, &[], 1);
    assert_eq!(first.len(), MAX_STEPS);
    assert_eq!(first[0].subject.as_deref(), Some("p33.exe"));
    let third = follow_up(&open, &first, 3);
    assert!(!third.is_empty() && third.iter().all(|step| !first.contains(step)));
    assert_eq!(follow_up(&open, &first, 4), []);
}
