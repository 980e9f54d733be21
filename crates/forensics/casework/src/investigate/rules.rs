//! The survey: what rules alone find. It reads the evidence with the same tools as any engine.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::Result;
use evidence::indicators::attack::Catalogue;
use evidence::sigma::{Rule, Rules};
use evidence::{Event, Format};
use jiff::Timestamp;
use pack::Verdict;
use pack::baseline::Meaning;
use serde_json::{Value, json};
use suite::Artifacts;

use crate::findings::{Finding, Matched, Refusal, Witnesses, level_rank};
use crate::investigate::case::Case;
use crate::investigate::engines::Mode;
use crate::investigate::quorum::{Judged, Standing};
use crate::investigate::record::Step;
use crate::investigate::sources;
use crate::mcp::RulePack;
use crate::mcp::report::host_of;

pub const ENGINE: &str = "rules";
/// A rule's finding cites its first few events, and beyond those only events that add an
/// indicator, a host or a file.
const FIRST_EVENTS: usize = 3;
const MAX_EVENTS: usize = 20;
const MAX_HOSTS: usize = 100;

/// Whose rules they are.
#[derive(Clone, Copy, PartialEq)]
enum Origin {
    Instructions,
    Pack,
}

struct Draft {
    finding: Finding,
    /// `Inconclusive` makes a lead.
    verdict: Verdict,
    matched: Option<Matched>,
}

pub fn survey(case: &mut Case) -> Result<Step> {
    let sources = sources::read_everything(case)?;
    let (mut drafts, mut gaps) = (Vec::new(), Vec::new());
    if sources.iter().any(|source| source.records > 0) {
        if let Some(path) = case.state.opening.sigma.clone() {
            drafts.extend(scan(case, &path, Origin::Pack, &mut gaps)?);
        }
        // With models, the skills' rules are theirs to apply.
        if case.state.opening.mode == Mode::Baseline {
            let folder = case.out.join("engines/rules");
            let texts = pack::baseline::sigma_texts(&Artifacts::read(&case.instructions())?);
            for (number, text) in texts.iter().enumerate() {
                suite::atomic::write(&folder.join(format!("{number:04}.yml")), text)?;
            }
            if !Rules::compile(texts.iter().map(|text| ("", text.as_str()))).is_empty() {
                drafts.extend(scan(case, &folder, Origin::Instructions, &mut gaps)?);
            }
        }
    }
    let records = case
        .toolbox
        .observed(drafts.iter().map(|draft| &draft.finding))?;
    let hunted = crate::findings::hunt::findings(&records).into_iter();
    drafts.extend(hunted.map(|finding| Draft {
        finding,
        verdict: Verdict::Malice,
        matched: None,
    }));
    drafts.sort_by_cached_key(|draft| {
        let level = draft.matched.as_ref().and_then(|one| one.level.as_deref());
        let is_lead = draft.verdict == Verdict::Inconclusive;
        (
            draft.finding.benign,
            is_lead,
            Reverse(level_rank(level)),
            draft.finding.title.clone(),
        )
    });

    let witnesses = Witnesses::among(&records);
    let by_id: BTreeMap<_, _> = records.iter().map(|one| (&one.id, one)).collect();
    let mut findings = Vec::new();
    for Draft {
        mut finding,
        verdict,
        matched,
    } in drafts
    {
        if let Some(matched) = &matched {
            let cited = finding
                .records
                .iter()
                .filter_map(|id| by_id.get(id).copied())
                .collect();
            matched.word(&mut finding, cited, &witnesses);
        }
        drop_doubtful_indicators(case, &mut finding)?;
        let (assessed, reasons) = case.hold_to_the_rules(ENGINE, finding)?;
        let reason = match verdict {
            Verdict::Inconclusive => {
                Some("its rule marks a lead, which decides nothing".to_owned())
            }
            _ => (!reasons.is_empty()).then(|| reasons.join("; ")),
        };
        let standing = reason
            .as_ref()
            .map_or(Standing::NotCrossChecked, |_| Standing::Unverifiable);
        Judged::add(
            &mut findings,
            standing,
            vec![ENGINE.to_owned()],
            assessed,
            reason,
        )
        .matched = matched;
    }
    Ok(Step::Survey {
        findings,
        gaps,
        sources,
    })
}

/// An indicator that the rules of evidence refuse costs only itself, and not the match.
fn drop_doubtful_indicators(case: &mut Case, finding: &mut Finding) -> Result<()> {
    if finding.iocs.is_empty() {
        return Ok(());
    }
    let (assessed, refusals) = case.toolbox.examine(finding.clone())?;
    finding.iocs = assessed.finding.iocs;
    finding
        .iocs
        .retain(|ioc| !refusals.contains(&Refusal::UngroundedIndicator(ioc.clone())));
    Ok(())
}

/// One draft for each rule at `path` that matches.
fn scan(
    case: &mut Case,
    path: &Path,
    origin: Origin,
    gaps: &mut Vec<String>,
) -> Result<Vec<Draft>> {
    let rules = RulePack::read(path)?.rules;
    case.toolbox.use_sigma(path);
    let answer = case.call("sigma_scan", json!({"limit": 0}))?;
    let summary = &answer["summary"];
    if let Some(first) = summary["why_skipped"][0].as_str() {
        let count = &summary["rules_skipped"];
        gaps.push(format!(
            "{count} Sigma rule(s) were skipped, such as {first}"
        ));
    }
    let mut tallies = BTreeMap::new();
    case.toolbox
        .each_record(answer["execution"].as_str().unwrap_or_default(), |hit| {
            let number = hit["rule"]["number"].as_u64().unwrap_or(u64::MAX) as usize;
            if let Some(rule) = rules.as_slice().get(number) {
                tallies
                    .entry(number)
                    .or_insert_with(|| Tally::new(rule))
                    .add(&hit);
            }
            Ok(())
        })?;
    Ok(tallies
        .into_values()
        .map(|tally| tally.draft(origin))
        .collect())
}

/// One rule's matches so far.
struct Tally<'a> {
    rule: &'a Rule,
    /// None if the rule's own keys cannot be read, in which case its level alone decides.
    meaning: Option<Meaning>,
    finding: Finding,
    matched: Matched,
    cited_files: BTreeSet<String>,
}

impl<'a> Tally<'a> {
    fn new(rule: &'a Rule) -> Self {
        Self {
            rule,
            meaning: Meaning::of(rule).ok(),
            finding: Finding::default(),
            matched: Matched::default(),
            cited_files: BTreeSet::new(),
        }
    }

    fn add(&mut self, hit: &Value) {
        let (matched, finding) = (&mut self.matched, &mut self.finding);
        matched.events += 1;
        if let Some(time) = hit["time"]
            .as_str()
            .and_then(|time| time.parse::<Timestamp>().ok())
        {
            matched.first = Some(matched.first.map_or(time, |first| first.min(time)));
            matched.last = matched.last.max(Some(time));
        }
        let host = host_of(hit).filter(|_| matched.hosts.len() < MAX_HOSTS);
        let is_new_host = host.is_some_and(|host| matched.hosts.insert(host));
        if finding.records.len() == MAX_EVENTS {
            return;
        }
        let is_new_file = self.cited_files.insert(hit["source"].to_string());
        let accusing = self
            .meaning
            .as_ref()
            .filter(|meaning| meaning.verdict == Verdict::Malice);
        let mut new = accusing.map_or(Vec::new(), |meaning| meaning.indicators(&event_of(hit)));
        new.retain(|ioc| !finding.iocs.contains(ioc));
        if finding.records.len() < FIRST_EVENTS || is_new_host || is_new_file || !new.is_empty() {
            finding
                .records
                .extend(hit["id"].as_str().map(str::to_owned));
            finding.iocs.extend(new.into_iter().take(8));
        }
    }

    fn draft(self, origin: Origin) -> Draft {
        let (rule, catalogue) = (self.rule, Catalogue::bundled());
        // Public rules below `high` match ordinary administration every day.
        let is_minor =
            origin == Origin::Pack && level_rank(rule.level.as_deref()) < level_rank(Some("high"));
        let verdict = match self
            .meaning
            .map_or(Verdict::Malice, |meaning| meaning.verdict)
        {
            Verdict::Malice if is_minor => Verdict::Inconclusive,
            verdict => verdict,
        };
        let mut matched = Matched {
            rule_id: rule.id.clone(),
            level: rule.level.clone(),
            ..self.matched
        };
        for id in rule.techniques.iter().map(|id| catalogue.resolve(id)) {
            if catalogue.get(&id).is_some() && !matched.techniques.contains(&id) {
                matched.techniques.push(id);
            }
        }
        // A rule of the instructions is explained by the text around it.
        if origin == Origin::Pack {
            matched.detects = rule
                .description
                .as_ref()
                .map(|text| suite::text::clip(text.trim(), 600));
            let is_telling =
                |cause: &&String| !["unknown", "unlikely"].contains(&&*cause.to_lowercase());
            matched.false_positives = rule
                .false_positives
                .iter()
                .filter(is_telling)
                .take(5)
                .cloned()
                .collect();
        }
        let title = Some(rule.title.trim()).filter(|title| !title.is_empty());
        let finding = Finding {
            title: title.unwrap_or("A rule without a title").to_owned(),
            benign: verdict == Verdict::NonMalice,
            ..self.finding
        };
        Draft {
            finding,
            verdict,
            matched: Some(matched),
        }
    }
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
