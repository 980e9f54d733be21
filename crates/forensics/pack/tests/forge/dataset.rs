//! The shipped dataset, reproducibility, and evidence that is made on first use.

use pack::Verdict;
use std::collections::{BTreeSet, HashSet};
use std::fs;

use pack::forge::Settings;

use suite::Split;

use crate::{bash, evidence, forged, shipped, small, tree};

#[test]
fn the_starter_is_the_repositorys_dataset() {
    let starter = forged(Settings::default());
    let [made, committed] =
        [starter.folder.path(), &shipped().root].map(|root| tree(&root.join("dataset")));
    let names = made.keys().chain(committed.keys());
    let stale: BTreeSet<_> = names
        .filter(|name| made.get(*name) != committed.get(*name))
        .collect();
    assert!(stale.is_empty(), "run `make dataset`: {stale:?}");
}

#[test]
fn the_shipped_dataset_is_large_balanced_and_varied() {
    let suite = shipped();
    let count = suite.cases.len();
    assert!(count >= 120);
    assert_eq!(suite.split(Split::Holdout).count(), count / 3);
    for verdict in Verdict::ALL {
        let share = suite
            .cases
            .iter()
            .filter(|case| pack::ReportKey::of(&case.key).verdict == Some(verdict));
        assert!(share.count() * 100 <= count * 45, "{verdict}");
    }
    // Of a list of alternatives only the first is counted.
    let techniques = suite.cases.iter().flat_map(|case| {
        pack::ReportKey::of(&case.key)
            .techniques
            .into_iter()
            .flatten()
    });
    let techniques: HashSet<_> = techniques.map(|ids| ids.as_slice()[0].clone()).collect();
    assert!(techniques.len() >= 40, "{}", techniques.len());

    let taught: HashSet<_> = suite.split(Split::Train).map(|case| case.unit()).collect();
    assert!(
        suite
            .split(Split::Holdout)
            .all(|case| !taught.contains(case.unit()))
    );
}

#[test]
fn every_skill_has_cases() {
    let suite = shipped();
    assert_eq!(suite.artifacts.skills().count(), 5);
    for skill in suite.artifacts.skills() {
        let needs = |case: &&suite::Case| case.skills.iter().any(|needed| needed == skill);
        assert!(suite.cases.iter().filter(needs).count() >= 4, "{skill}");
    }
}

#[test]
fn a_seed_fixes_every_byte() {
    let [one, again, other] = [5, 5, 6].map(|seed| tree(forged(small(9, seed)).folder.path()));
    assert!(one == again);
    assert!(one != other);
}

#[test]
fn size_sets_the_amount_of_noise() {
    let bytes = |size| -> usize {
        let made = forged(Settings {
            size,
            only: vec!["kerberoasting".into()],
            ..small(2, 1)
        });
        let logs = made
            .suite
            .cases
            .iter()
            .map(|case| evidence(case).join("Security.jsonl"));
        logs.map(|log| fs::read(log).unwrap().len()).sum()
    };
    assert!(bytes(400) > 5 * bytes(10));
}

#[test]
fn the_manifests_hash_can_be_checked_with_sha256sum() {
    let made = forged(small(1, 1));
    let printed = bash(
        evidence(&made.suite.cases[0]),
        "find * -type f -print0 | LC_ALL=C sort -z | xargs -0 sha256sum | sha256sum",
    );
    let manifest = fs::read_to_string(made.suite.root.join("dataset/manifest.json")).unwrap();
    assert!(manifest.contains(&printed[..64]));
}

#[test]
fn missing_evidence_is_made_again_even_by_several_at_once() {
    let made = forged(small(9, 2));
    let shelf = made.suite.root.join("dataset/evidence");
    let before = tree(&shelf);
    fs::remove_dir_all(&shelf).unwrap();
    std::thread::scope(|threads| {
        for _ in 0..3 {
            threads.spawn(|| {
                pack::forge::ensure_evidence(&made.suite.file, &siftloop::registry()).unwrap()
            });
        }
    });
    assert!(tree(&shelf) == before);
    fs::remove_dir_all(shelf.join("case-0004")).unwrap();
    pack::forge::ensure_evidence(&made.suite.file, &siftloop::registry()).unwrap();
    assert!(tree(&shelf) == before);
}

#[test]
fn evidence_that_would_not_fit_its_key_is_refused() {
    let made = forged(small(3, 2));
    let dataset = made.suite.root.join("dataset");
    let manifest = fs::read_to_string(dataset.join("manifest.json")).unwrap();
    fs::write(
        dataset.join("manifest.json"),
        manifest.replace("\"seed\": 2", "\"seed\": 3"),
    )
    .unwrap();
    fs::remove_dir_all(dataset.join("evidence/case-0002")).unwrap();
    let error = pack::forge::ensure_evidence(&made.suite.file, &siftloop::registry()).unwrap_err();
    assert!(format!("{error:#}").contains("forges case-0002 differently"));
    assert!(!dataset.join("evidence/case-0002").exists());
}

#[test]
fn evidence_that_somebody_changed_is_never_replaced() {
    let made = forged(small(3, 2));
    let shelf = made.suite.root.join("dataset/evidence");
    let own = testkit::write(&shelf, "case-0001/notes.txt", "mine");
    fs::remove_file(shelf.join(".forged")).unwrap();
    let error = pack::forge::ensure_evidence(&made.suite.file, &siftloop::registry()).unwrap_err();
    assert!(format!("{error:#}").contains("differs from the manifest"));
    assert!(own.exists());
}

#[test]
fn another_tools_manifest_is_left_alone() {
    let made = forged(small(1, 2));
    let dataset = made.suite.root.join("dataset");
    fs::write(dataset.join("manifest.json"), "[\"a.dd\"]").unwrap();
    fs::remove_dir_all(dataset.join("evidence")).unwrap();
    pack::forge::ensure_evidence(&made.suite.file, &siftloop::registry()).unwrap();
    assert!(!dataset.join("evidence").exists());
}

#[test]
fn a_suite_is_never_forged_over_another() {
    let made = forged(small(1, 1));
    let before = tree(made.folder.path());
    let error =
        pack::forge::forge(made.folder.path(), &small(2, 2), &siftloop::registry()).unwrap_err();
    assert!(error.to_string().contains("already exists"));
    assert!(tree(made.folder.path()) == before);
}

#[test]
#[ignore = "needs SIFTLOOP_SAMPLES"]
fn samples_a_suite_of_the_last_release_keeps_its_evidence_and_is_scored_on_it() {
    let folder = tempfile::tempdir().unwrap();
    let archive = testkit::samples().join("released/113c2ba.tar.xz");
    bash(
        folder.path(),
        &format!(
            "tar xf '{}' && rm -f released/forensic/dataset/evidence/.forged",
            archive.display()
        ),
    );
    let file = folder.path().join("released/forensic/siftloop.yaml");
    pack::forge::ensure_evidence(&file, &siftloop::registry()).unwrap();
    let suite = suite::Suite::load(&file, &siftloop::registry()).unwrap();
    assert!(crate::malicious(&suite).count() > 0);
    for case in crate::malicious(&suite) {
        let found =
            pack::grader::score_report(&case.key, Some(evidence(case)), "VERDICT: MALICE", None)
                .unwrap();
        assert!(
            found.iocs.unfindable.is_empty() && !found.iocs.missed.is_empty(),
            "{}",
            case.id
        );
    }
}
