//! Real agents' reports and traces.

use std::path::{Path, PathBuf};

use evidence::indicators::{Ioc, IocType};
use pack::grader::{Assessment, score_report};
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use suite::Key;
use trace::Trace;

fn listing(folder: &str) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(testkit::samples().join(folder)).unwrap();
    let mut paths: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths
}

fn score(report: &str, evidence: Option<&Path>, trace: Option<&Trace>) -> Assessment {
    let key = Key {
        parts: [("iocs".to_owned(), serde_json::json!([]))]
            .into_iter()
            .collect(),
        ..Key::default()
    };
    score_report(&key, evidence, report, trace).unwrap()
}

fn traces() -> Vec<Trace> {
    let read = |path| trace::parse(&std::fs::read(path).unwrap());
    listing("agent-traces").into_iter().map(read).collect()
}

/// With the report as its own evidence, a fabrication can only be a value that was misread.
#[test]
#[ignore = "needs SIFTLOOP_SAMPLES"]
fn samples_every_report_is_read_and_no_value_is_misread() {
    let reports = listing("reports");
    assert!(reports.len() >= 30);
    let folder = tempfile::tempdir().unwrap();
    for path in reports {
        let report = suite::text::read(&path, scorer::MAX_REPORT_BYTES).unwrap();
        // Two of them are JSON in JSON in JSON, as no evidence is.
        let copy = testkit::write(folder.path(), "copy", &report.replace(r"\\\\", r"\"));
        let found = score(&report, Some(&copy), None);
        assert_eq!(found.fabrications, [], "{}", path.display());
    }
}

/// Judged by a cruder rule than the scorer's: letters and digits alone, anywhere in any result.
#[test]
#[ignore = "needs SIFTLOOP_SAMPLES"]
fn samples_no_fabrication_is_in_a_tool_result() {
    let letters = |text: &str| {
        text.to_lowercase()
            .replace(|c: char| !c.is_alphanumeric(), "")
    };
    for trace in traces() {
        let results: String = trace
            .tool_calls
            .iter()
            .map(|call| letters(&call.output))
            .collect();
        let found = score(&trace.report, None, Some(&trace));
        println!(
            "{} values, fabrications: {:#?}",
            found.claims.len(),
            found.fabrications
        );
        for value in &found.fabrications {
            assert!(!results.contains(&letters(&value.value)), "{value}");
        }
    }
}

fn invent(random: &mut ChaCha8Rng, number: usize) -> (Ioc, String) {
    let name: String = (0..7).map(|_| random.random_range('a'..='z')).collect();
    let digits = random.random_range(100..250);
    let (kind, noun, value) = match number % 7 {
        0 => (IocType::Ip, "address", format!("198.51.100.{digits}")),
        1 => (IocType::Ip, "address", format!("2001:db8::{digits}:1")),
        2 => (IocType::Domain, "domain", format!("{name}.example.net")),
        3 => (
            IocType::Url,
            "URL",
            format!("https://{name}.example.org/{digits}/a.php"),
        ),
        4 => (IocType::Email, "mailbox", format!("{name}@example.com")),
        5 => (IocType::Hash, "hash", suite::Digest::of(&name).to_string()),
        _ => (
            IocType::Mac,
            "adapter",
            format!("02:00:5e:10:00:{digits:02x}"),
        ),
    };
    let ioc = Ioc::new(kind, value);
    let spelled = [
        ioc.value.clone(),
        format!("`{}`", ioc.value),
        evidence::indicators::defang(&ioc),
    ];
    let spelled = spelled.choose(random).unwrap();
    let sentences = [
        format!("The intruder also used the {noun} {spelled} that day."),
        format!("- Further analysis confirmed the {noun} {spelled}."),
        format!("**[CONFIRMED]** The {noun} {spelled} is tied to the same activity."),
    ];
    (ioc, sentences.choose(random).unwrap().clone())
}

#[test]
#[ignore = "needs SIFTLOOP_SAMPLES"]
fn samples_planted_values_are_found() {
    let mut random = ChaCha8Rng::seed_from_u64(4);
    let traces = traces();
    let mut found = 0;
    for (index, trace) in traces.iter().enumerate() {
        let mut lines: Vec<_> = trace.report.lines().map(str::to_owned).collect();
        let mut planted = Vec::new();
        for number in (index..100).step_by(traces.len()) {
            // `number` moves in threes, so the quotient is what cycles through the types.
            let (ioc, sentence) = invent(&mut random, number / traces.len() + index);
            lines.insert(random.random_range(0..=lines.len()), sentence);
            planted.push(ioc);
        }
        let fabrications = score(&lines.join("\n"), None, Some(trace))
            .account
            .fabrications;
        for ioc in planted {
            let is_found = fabrications.iter().any(|found| found.same(&ioc));
            found += usize::from(is_found);
            if !is_found {
                println!("missed {ioc}");
            }
        }
    }
    println!("found {found} of 100");
    assert!(found >= 95);
}
