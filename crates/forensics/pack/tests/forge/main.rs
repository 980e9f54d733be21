//! The forge, judged from outside: by its files, by the real forensic tools, and by the scorer.

mod dataset;
mod depth;
mod giveaways;
mod scenarios;
mod scores;
mod skills;
mod tools;

use pack::Verdict;
use std::path::{Path, PathBuf};

use pack::forge::Settings;
use suite::{Case, Suite};
use tempfile::TempDir;

/// A forged suite in a folder that goes when it does.
struct Forged {
    suite: Suite,
    folder: TempDir,
}

fn forged(settings: Settings) -> Forged {
    let folder = TempDir::new().unwrap();
    let suite = pack::forge::forge(folder.path(), &settings, &siftloop::registry()).unwrap();
    Forged { suite, folder }
}

/// Few cases with little noise.
fn small(cases: u32, seed: u64) -> Settings {
    Settings {
        cases,
        seed,
        size: 4,
        ..Settings::default()
    }
}

/// A malicious case of each of these scenarios.
fn attacks(scenarios: &[&str]) -> Forged {
    let only = scenarios.iter().map(|&name| name.to_owned()).collect();
    let made = forged(Settings {
        only,
        ..small(4 * scenarios.len() as u32, 1)
    });
    for name in scenarios {
        assert!(
            malicious(&made.suite).any(|case| scenario(case) == *name),
            "{name}"
        );
    }
    made
}

/// The repository's own suite.
fn shipped() -> Suite {
    let file = testkit::repository().join("siftloop.yaml");
    pack::forge::ensure_evidence(&file, &siftloop::registry()).unwrap();
    Suite::load(&file, &siftloop::registry()).unwrap()
}

fn scenario(case: &Case) -> &str {
    case.unit().split('/').next().unwrap()
}

fn evidence(case: &Case) -> &Path {
    case.evidence.as_deref().unwrap()
}

fn malicious(suite: &Suite) -> impl Iterator<Item = &Case> {
    suite
        .cases
        .iter()
        .filter(|case| pack::ReportKey::of(&case.key).verdict == Some(Verdict::Malice))
}

/// Every file under a folder, by its path from there.
fn tree(folder: &Path) -> std::collections::BTreeMap<PathBuf, Vec<u8>> {
    let entries = walkdir::WalkDir::new(folder)
        .into_iter()
        .map(Result::unwrap);
    entries
        .filter(|entry| entry.file_type().is_file())
        .map(|entry| {
            let name = entry.path().strip_prefix(folder).unwrap().to_owned();
            (name, std::fs::read(entry.path()).unwrap())
        })
        .collect()
}

/// What a script prints. It must succeed, in every part of a pipe.
fn bash(folder: &Path, script: &str) -> String {
    let mut shell = testkit::command("bash", folder);
    let output = shell
        .args(["-eu", "-o", "pipefail", "-c", script])
        .output()
        .unwrap();
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{script}\n{errors}");
    String::from_utf8_lossy(&output.stdout).into_owned()
}
