//! Runs every step that is not marked as untried, with the real tools.

use pack::Verdict;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use casework::playbook::{Library, Step};
use evidence::Needles;
use suite::Case;

type Variables = BTreeMap<&'static str, PathBuf>;

/// The scenarios on whose malicious case a playbook's output must show every value of the key.
const SOLVED: &[(&str, &[&str])] = &[
    ("active-directory", &["kerberoasting", "rogue-account"]),
    ("attack-lifecycle", &["remote-service", "lsass-dump"]),
    (
        "browser-email-documents",
        &["phishing-link", "office-macro"],
    ),
    ("carving", &["deleted-script"]),
    ("disk", &["timestomped-dll"]),
    ("event-logs", &["password-spray", "rogue-account"]),
    ("insider-theft", &["usb-theft"]),
    (
        "linux",
        &["ssh-guessing", "sudo-abuse", "cron-implant", "ssh-key"],
    ),
    ("malware-triage", &["browser-stealer", "implant-config"]),
    (
        "memory",
        &[
            "hidden-process",
            "masquerading-svchost",
            "process-injection",
        ],
    ),
    ("network", &["dns-tunnel"]),
    ("ransomware", &["ransom-note", "shadow-copies"]),
    ("registry-persistence", &["run-key"]),
    (
        "targeted-intrusion",
        &["reverse-tunnel", "defence-tampering"],
    ),
    ("web-server", &["web-shell", "sql-injection"]),
    ("windows-execution", &["office-macro"]),
];

/// Scenarios that only give the remaining steps something to show.
const EXERCISED: &[(&str, &[&str])] = &[
    ("acquisition-custody", &["coin-miner"]),
    ("attack-lifecycle", &["encoded-command"]),
    ("ioc-sweep", &["coin-miner", "keylogger", "run-key"]),
    ("network", &["masquerading-svchost"]),
    ("registry-persistence", &["logon-script"]),
    ("steganography", &["coin-miner"]),
];

/// The steps for which the forge makes no evidence.
const ON_SAMPLES: &[(&str, &[usize])] = &[
    ("acquisition-custody", &[2, 3]),
    ("disk", &[1]),
    ("event-logs", &[1]),
    ("insider-theft", &[3, 4]),
    ("registry-persistence", &[2, 3]),
    ("steganography", &[2]),
    ("windows-execution", &[2, 3, 4]),
];

fn is_on_samples(playbook: &str, step: &Step) -> bool {
    ON_SAMPLES
        .iter()
        .any(|(name, numbers)| *name == playbook && numbers.contains(&step.number))
}

/// What the step printed, or nothing if it lacks a variable. A tool's complaint fails the test.
fn run(step: &Step, variables: &Variables, home: &Path) -> String {
    if !step
        .variables()
        .iter()
        .all(|name| variables.contains_key(name.as_str()))
    {
        return String::new();
    }
    let output = testkit::command("bash", home)
        .args(["-uc", &step.script])
        .envs(variables)
        .current_dir(home)
        .output()
        .unwrap();
    let complaints = String::from_utf8_lossy(&output.stderr);
    let is_greeting = |line: &str| {
        ["Launching ", "Running as user", "Old package separator"]
            .iter()
            .any(|start| line.starts_with(start))
    };
    assert!(
        complaints.lines().all(is_greeting),
        "{}\n{complaints}",
        step.script
    );
    String::from_utf8_lossy(&output.stdout).into_owned()
}

fn variables_of(case: &Case, home: &Path) -> Variables {
    let evidence = case.evidence.as_ref().unwrap();
    let sources = [
        ("IMAGE", "disk.img"),
        ("ROOT", "files"),
        ("TIMELINE", "timeline.csv"),
        ("PCAP", "capture.pcap"),
        ("SECURITY", "Security.jsonl"),
        ("SYSMON", "Sysmon.jsonl"),
        ("LISTINGS", "memory"),
        ("AUTH_LOG", "auth.log"),
        ("ACCESS_LOG", "access.log"),
    ];
    let present = sources
        .map(|(name, file)| (name, evidence.join(file)))
        .into_iter()
        .filter(|(_, path)| path.exists());
    let mut variables: Variables = present
        .chain([("OUT", home.to_owned()), ("OFFSET", "0".into())])
        .collect();

    // What an examiner would pick or be given: the user's program, and an advisory's values.
    let files = evidence::files(evidence).unwrap();
    if let Some(program) = files
        .iter()
        .find(|file| file.name.contains("/Users/") && file.name.ends_with(".exe"))
    {
        variables.insert("SAMPLE", program.path.clone());
        variables.insert(
            "HASHES",
            testkit::write(home, "hashes", &evidence::hashes(program).unwrap().sha256),
        );
    }
    let key = pack::ReportKey::of(&case.key);
    let values: Vec<_> = key
        .iocs
        .iter()
        .flatten()
        .map(|ioc| ioc.value.as_str())
        .collect();
    variables.insert(
        "INDICATORS",
        testkit::write(home, "indicators", &values.join("\n")),
    );
    variables
}

#[test]
fn the_steps_run_on_forged_cases_and_show_the_keys_values() {
    let library = Library::shipped();
    let folder = tempfile::tempdir().unwrap();
    let mut cases = BTreeMap::new();
    let (mut silent, mut unseen) = (Vec::new(), Vec::new());
    for playbook in &library.playbooks {
        let steps: Vec<_> = playbook
            .steps
            .iter()
            .filter(|step| step.is_tried() && !is_on_samples(&playbook.name, step))
            .collect();
        let scenarios = |table: &'static [(&str, &[&str])]| {
            table
                .iter()
                .filter(|(name, _)| *name == playbook.name)
                .flat_map(|(_, scenarios)| *scenarios)
        };
        let mut spoke = BTreeSet::new();
        for scenario in scenarios(SOLVED).chain(scenarios(EXERCISED)) {
            let case = cases
                .entry(scenario)
                .or_insert_with(|| malicious_case(scenario, folder.path()));
            let home = tempfile::tempdir().unwrap();
            let variables = variables_of(case, home.path());
            let outputs: Vec<_> = steps
                .iter()
                .map(|step| (step.number, run(step, &variables, home.path())))
                .collect();
            spoke.extend(
                outputs
                    .iter()
                    .filter(|(_, output)| !output.trim().is_empty())
                    .map(|(number, _)| *number),
            );
            if scenarios(SOLVED).any(|solved| solved == scenario) {
                let shown: String = outputs.into_iter().map(|(_, output)| output).collect();
                let key = pack::ReportKey::of(&case.key);
                let missing = key.iocs.iter().flatten().filter(|ioc| !shows(&shown, ioc));
                unseen.extend(
                    missing.map(|ioc| format!("{} on {scenario}: {}", playbook.name, ioc.value)),
                );
            }
        }
        silent.extend(
            steps
                .iter()
                .filter(|step| !spoke.contains(&step.number))
                .map(|step| format!("{} {}", playbook.name, step.number)),
        );
    }
    assert!(
        silent.is_empty() && unseen.is_empty(),
        "steps that printed nothing: {silent:#?}\nvalues not shown: {unseen:#?}"
    );
}

fn malicious_case(scenario: &str, folder: &Path) -> Case {
    let settings = pack::forge::Settings {
        cases: 3,
        size: 8,
        only: vec![scenario.to_owned()],
        ..Default::default()
    };
    let suite =
        pack::forge::forge(&folder.join(scenario), &settings, &siftloop::registry()).unwrap();
    let case = suite
        .cases
        .iter()
        .find(|case| pack::ReportKey::of(&case.key).verdict == Some(Verdict::Malice))
        .unwrap();
    assert!(
        pack::ReportKey::of(&case.key)
            .iocs
            .as_ref()
            .is_some_and(|iocs| !iocs.is_empty()),
        "{scenario}"
    );
    case.clone()
}

/// A tool shows a Windows path as the image or the collection holds it, without the drive's colon.
fn shows(output: &str, ioc: &pack::KeyIoc) -> bool {
    let within_drive = ioc
        .value
        .strip_prefix("C:\\")
        .map(|path| path.replace('\\', "/"));
    // plaso writes a registry value as `[KEY] NAME`.
    let joined = output.replace("] ", "\\");
    Needles::new(&[ioc.ioc()]).find(format!("{output}\n{joined}").as_bytes())[0].is_some()
        || within_drive.is_some_and(|path| output.contains(&path))
}

#[test]
#[ignore = "needs SIFTLOOP_SAMPLES"]
fn samples_feed_the_steps_that_the_forge_cannot() {
    let home = tempfile::tempdir().unwrap();
    let artifacts = testkit::samples().join("artifacts");
    let unpacked = |name: &str| {
        let packed = artifacts.join(format!("registry/{name}.xz"));
        let bytes = testkit::command("xz", home.path())
            .arg("-dc")
            .arg(packed)
            .output()
            .unwrap()
            .stdout;
        std::fs::write(home.path().join(name), bytes).unwrap();
        home.path().join(name)
    };
    let mut variables = Variables::from([
        ("SYSTEM_HIVE", unpacked("SYSTEM")),
        ("USER_HIVE", unpacked("NTUSER.DAT")),
        (
            "AMCACHE",
            artifacts.join("registry/Amcache-both-layouts.hve"),
        ),
        ("PREFETCH", artifacts.join("prefetch/Win10")),
        ("EVTX", artifacts.join("evtx/new-user-security.evtx")),
        ("E01", artifacts.join("disk/ntfs-vss.E01")),
        ("OFFSET", "0".into()),
    ]);
    let mut outputs = String::new();
    for playbook in Library::shipped().playbooks {
        let image = if playbook.name == "disk" {
            "disk/tsk_volume_system.raw"
        } else {
            "disk/ntfs-vss.E01"
        };
        variables.insert("IMAGE", artifacts.join(image));
        for step in playbook
            .steps
            .iter()
            .filter(|step| is_on_samples(&playbook.name, step))
        {
            let output = run(step, &variables, home.path());
            assert!(
                !output.trim().is_empty(),
                "{} {}",
                playbook.name,
                step.number
            );
            outputs += &output;
        }
    }
    for fact in [
        "ewfverify: SUCCESS",
        "DOS Partition Table",
        "Written time",
        "Sidebar.exe",
        "CHROME.EXE",
        "MountPoints2",
        "$BadClus:$Bad",
    ] {
        assert!(outputs.contains(fact), "{fact}");
    }
}

#[test]
fn every_step_is_valid_shell() {
    let home = tempfile::tempdir().unwrap();
    for step in Library::shipped()
        .playbooks
        .iter()
        .flat_map(|playbook| &playbook.steps)
    {
        let status = testkit::command("bash", home.path())
            .args(["-nc", &step.script])
            .status()
            .unwrap();
        assert!(status.success(), "{}", step.script);
    }
}
