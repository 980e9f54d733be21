//! The survey: what rules alone find. It reads the evidence with the same tools as any engine.

use pack::Verdict;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use crate::findings::{Fact, Finding, Record};
use anyhow::Result;
use evidence::sigma::{Rule, Rules};
use evidence::{Event, Format};
use pack::baseline::Meaning;
use serde_json::{Value, json};
use suite::Artifacts;

use crate::investigate::case::Case;
use crate::investigate::engines::Mode;
use crate::investigate::quorum::{Judged, Standing};
use crate::investigate::record::Step;

const ENGINE: &str = "rules";
/// A rule's finding cites its first few events, and beyond those only events that add an indicator.
const FIRST_EVENTS: usize = 3;
const MAX_EVENTS: usize = 20;
/// Their records are too many to be worth storing unasked, or they need more than a path.
const NOT_SURVEYED: [&str; 3] = ["search_strings", "compute_hashes", "extract_file"];

pub fn survey(case: &mut Case) -> Result<Step> {
    let mut gaps = read_everything(case)?;
    let mut matches = Vec::new();
    // With models, the skills' rules are theirs to apply.
    if case.state.opening.mode == Mode::Baseline {
        let folder = case.out.join("engines/rules");
        let texts = pack::baseline::sigma_texts(&Artifacts::read(&case.instructions())?);
        for (number, text) in texts.iter().enumerate() {
            suite::atomic::write(&folder.join(format!("{number:04}.yml")), text)?;
        }
        let rules = Rules::compile(texts.iter().map(|text| ("", text.as_str())));
        matches.extend(sigma_findings(case, &rules, &folder, |_| true)?);
    }
    if let Some(path) = case.state.opening.sigma.clone() {
        // Public rules below `high` match ordinary administration every day.
        let decides =
            |rule: &Rule| matches!(rule.level.as_deref(), None | Some("high" | "critical"));
        let rules = Rules::read(&path)?;
        gaps.extend(rules.problems.first().map(|first| {
            format!(
                "{} Sigma rule(s) were skipped, such as {first}",
                rules.problems.len()
            )
        }));
        matches.extend(sigma_findings(case, &rules, &path, decides)?);
    }
    let records = case.toolbox.observed(matches.iter().map(|(one, _)| one))?;
    let hunted = crate::findings::hunt::findings(&records).into_iter();
    let drafts: Vec<_> = hunted
        .map(|one| (one, Verdict::Malice))
        .chain(matches)
        .collect();
    let witnesses = crate::findings::Witnesses::among(&records);
    let by_id: BTreeMap<_, _> = records.iter().map(|one| (&one.id, one)).collect();
    let is_cleared = drafts
        .iter()
        .any(|(_, verdict)| *verdict == Verdict::NonMalice);
    let mut findings = Vec::new();
    for (mut finding, verdict) in drafts {
        let mut cited: Vec<&Record> = finding
            .records
            .iter()
            .filter_map(|id| by_id.get(id).copied())
            .collect();
        if finding.claim == Fact::Other {
            let proven = cited.first().and_then(|first| {
                first
                    .class
                    .bearing()
                    .proves
                    .iter()
                    .find(|fact| **fact != Fact::Execution)
            });
            finding.claim = proven.copied().unwrap_or_default();
        }
        if finding.fact() == Fact::Execution {
            let second = cited.iter().find_map(|run| witnesses.corroboration(run));
            finding
                .records
                .extend(second.map(|record| record.id.clone()));
            cited.extend(second);
        }
        finding.caveats = Vec::from_iter(BTreeSet::from_iter(
            cited.iter().filter_map(|record| record.caveat()),
        ));
        let (assessed, reasons) = case.hold_to_the_rules(ENGINE, finding)?;
        // A lead is outweighed by a positive sign of innocence, as it is for the baseline agent.
        let (standing, reason) = match verdict {
            Verdict::Inconclusive if is_cleared => continue,
            Verdict::Inconclusive => (
                Standing::Unverifiable,
                Some("its rule marks a lead, which decides nothing".to_owned()),
            ),
            _ if reasons.is_empty() => (Standing::NotCrossChecked, None),
            _ => (Standing::Unverifiable, Some(reasons.join("; "))),
        };
        Judged::add(
            &mut findings,
            standing,
            vec![ENGINE.to_owned()],
            assessed,
            reason,
        );
    }
    Ok(Step::Survey {
        findings,
        is_cleared,
        gaps,
    })
}

/// Runs each reader that fits, and gives what could not be read.
fn read_everything(case: &mut Case) -> Result<Vec<String>> {
    let input = case.toolbox.input("")?;
    let mut gaps: Vec<_> = input.left_out.iter().map(ToString::to_string).collect();
    // An image is read alone, and a file of any other format with its fellows.
    let is_image = |format| matches!(format, Format::Container | Format::FatImage);
    let visits: BTreeSet<_> = (input.files.iter())
        .map(|file| {
            (
                if is_image(file.format) {
                    &*file.name
                } else {
                    ""
                },
                crate::mcp::tools_for(file.format),
            )
        })
        .collect();
    for (path, tools) in visits {
        let (mut is_read, mut failure) = (false, None);
        for tool in tools.iter().filter(|tool| !NOT_SURVEYED.contains(tool)) {
            match case.call(tool, json!({"path": path, "limit": 0})) {
                Ok(_) => is_read = true,
                Err(error) => failure = failure.or(Some(error)),
            }
            // An image that holds a file system is not searched for a kernel too.
            if is_read && !path.is_empty() {
                break;
            }
        }
        gaps.extend(
            failure
                .filter(|_| !is_read)
                .map(|error| format!("Not read: {error:#}")),
        );
    }
    Ok(gaps)
}

/// One finding for each rule that matches, and for each of its techniques. The rules lie at `path`,
/// and one that accuses and does not decide makes a lead.
fn sigma_findings(
    case: &mut Case,
    rules: &Rules,
    path: &Path,
    decides: fn(&Rule) -> bool,
) -> Result<Vec<(Finding, Verdict)>> {
    if rules.is_empty() {
        return Ok(Vec::new());
    }
    case.toolbox.use_sigma(path);
    let answer = case.call("sigma_scan", json!({"limit": 0}))?;

    let meanings: BTreeMap<_, _> = (rules.as_slice().iter())
        .filter_map(|rule| Some((rule.title.as_str(), (rule, Meaning::of(rule).ok()?))))
        .collect();
    let mut hits: BTreeMap<&str, (u64, Finding)> = BTreeMap::new();
    case.toolbox
        .each_record(answer["execution"].as_str().unwrap_or_default(), |hit| {
            let Some((title, (_, meaning))) =
                meanings.get_key_value(hit["rule"]["title"].as_str().unwrap_or_default())
            else {
                return Ok(());
            };
            let (count, finding) = hits.entry(title).or_default();
            *count += 1;
            if finding.records.len() < MAX_EVENTS {
                let mut new = meaning.indicators(&event_of(&hit));
                new.retain(|ioc| meaning.verdict == Verdict::Malice && !finding.iocs.contains(ioc));
                if finding.records.len() < FIRST_EVENTS || !new.is_empty() {
                    finding
                        .records
                        .extend(hit["id"].as_str().map(str::to_owned));
                    finding.iocs.extend(new.into_iter().take(8));
                }
            }
            Ok(())
        })?;

    let mut drafts = Vec::new();
    for (title, (count, mut finding)) in hits {
        let (rule, meaning) = &meanings[title];
        finding.title = title.to_owned();
        finding.description = format!("The rule matches {count} event(s).");
        finding.benign = meaning.verdict == Verdict::NonMalice;
        let verdict = match meaning.verdict {
            Verdict::Malice if !decides(rule) => Verdict::Inconclusive,
            verdict => verdict,
        };
        let techniques = rule.techniques.iter().cloned().map(Some);
        for technique in techniques.chain(rule.techniques.is_empty().then_some(None)) {
            drafts.push((
                Finding {
                    technique,
                    ..finding.clone()
                },
                verdict,
            ));
        }
    }
    Ok(drafts)
}

/// The fields of a stored event, as an event again.
fn event_of(record: &Value) -> Event {
    let mut event = Event::new("", Format::JsonLines, 0);
    for (name, value) in record["fields"].as_object().into_iter().flatten() {
        let values = value
            .as_array()
            .map_or(std::slice::from_ref(value), Vec::as_slice);
        values
            .iter()
            .filter_map(Value::as_str)
            .for_each(|text| event.push(name, text));
    }
    event
}
