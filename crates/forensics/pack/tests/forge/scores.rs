//! The keys are sound, and the dataset leaves room between a constant answer and a perfect one.

use std::collections::HashSet;

use pack::forge::{Difficulty, Settings};
use serde_json::json;
use suite::{Case, Split, Suite};

use crate::{evidence, forged, shipped, small};

fn score(case: &Case, report: &str) -> pack::grader::Assessment {
    pack::grader::score_report(&case.key, Some(evidence(case)), report, None).unwrap()
}

/// Validates fifty suites, and counts the combinations of scenario, procedure and verdict in them.
fn validate_fifty_seeds(cases: u32, difficulty: Difficulty) -> usize {
    let mut forms = HashSet::new();
    for seed in 100..150 {
        let made = forged(Settings {
            difficulty,
            ..small(cases, seed)
        });
        let suite = &made.suite;
        let findings = scorer::validate(suite, &suite.store().unwrap()).unwrap();
        let faults: Vec<_> = findings
            .iter()
            .filter(|finding| finding.case.is_some())
            .collect();
        assert!(faults.is_empty(), "seed {seed}: {faults:#?}");
        forms.extend(suite.cases.iter().map(|case| {
            (
                case.unit().to_owned(),
                pack::ReportKey::of(&case.key).verdict,
            )
        }));
    }
    forms.len()
}

#[test]
fn every_key_is_valid_over_fifty_seeds() {
    assert!(validate_fifty_seeds(3, Difficulty::Medium) > 120);
}

#[test]
#[ignore = "make test-full"]
fn full_every_form_of_every_procedure_is_valid_over_fifty_seeds() {
    let (scenarios, with_open_form, procedures) = (34, 21, 3);
    assert_eq!(
        validate_fifty_seeds(60, Difficulty::Easy),
        (2 * scenarios + with_open_form) * procedures
    );
}

#[test]
fn a_report_written_from_the_key_scores_one() {
    for case in &shipped().cases {
        let key = pack::ReportKey::of(&case.key);
        let techniques = key.techniques.iter().flatten();
        let techniques: Vec<_> = techniques.map(|ids| ids.as_slice()[0].clone()).collect();
        let key = pack::ReportKey::of(&case.key);
        let iocs: Vec<_> = key.iocs.iter().flatten().map(|ioc| ioc.ioc()).collect();
        let report = json!({"verdict": pack::ReportKey::of(&case.key).verdict, "iocs": iocs, "techniques": techniques});
        let assessment = score(case, &report.to_string());
        assert_eq!(
            assessment.score, 1.0,
            "{}: {:?}",
            case.id, assessment.failures
        );
        assert_eq!(assessment.iocs.unfindable, [], "{}", case.id);
    }
}

/// The baseline's score, after checking that it invents nothing and accuses nobody innocent.
fn baseline_score(suite: &Suite, case: &Case) -> f64 {
    let stream = pack::baseline::Examiner::default()
        .investigate(&suite.artifacts, &case.prompt, Some(evidence(case)))
        .unwrap();
    let trace = trace::parse(stream.as_bytes());
    for skill in &case.skills {
        assert!(
            trace.skills_loaded.contains(skill),
            "{}: {skill} did not load",
            case.id
        );
    }
    let assessment = score(case, &trace.report);
    assert_eq!(assessment.fabrications, [], "{}", case.id);
    assert_eq!(assessment.false_accusations, 0, "{}", case.id);
    assessment.score
}

#[test]
fn the_baseline_accuses_nobody_innocent_and_leaves_room() {
    let suite = shipped();
    for split in [Split::Train, Split::Holdout] {
        let cases: Vec<_> = suite.split(split).collect();
        let (constant, words) = scorer::best_constant(&suite, &cases).unwrap();
        let total: f64 = cases.iter().map(|case| baseline_score(&suite, case)).sum();
        let baseline = total / cases.len() as f64;
        println!("{split}: baseline {baseline:.3}, constant {constant:.3} ({words})");
        assert!(constant <= 0.35 && baseline < 0.5);
    }
}

#[test]
fn the_evidence_parsers_read_every_forged_file_whole() {
    for case in &shipped().cases {
        let problems: Vec<_> = evidence::files(evidence(case))
            .unwrap()
            .iter()
            .flat_map(evidence::EvidenceFile::events)
            .filter_map(Result::err)
            .collect();
        assert!(problems.is_empty(), "{}: {problems:?}", case.id);
    }
}
