//! `siftloop ablate`: what each part of the instructions is worth.

use crate::common::{Common, Exit};
use anyhow::{Result, ensure};
use gate::Contrast;
use serde::Serialize;
use serde_json::json;
use suite::{Artifacts, markdown};

use crate::comparison::{Options, Results, Variant};
use crate::tables::points;
use orchestrator::comparison::Comparison;
use orchestrator::reach;

/// A part does nothing once its worth is known to be within this much of zero.
const NEGLIGIBLE: f64 = 0.05;
const BYTES_PER_TOKEN: usize = 4;

/// Remove one artifact or section at a time, and say which earn their tokens
#[derive(Debug, clap::Args)]
#[command(
    after_help = "Examples:\n  siftloop ablate\n  siftloop ablate --sections --only CLAUDE.md"
)]
pub struct Args {
    /// Remove each section, and not each whole artifact. It is the default for a lone file
    #[arg(long)]
    sections: bool,
    /// Remove only this file, or its sections, such as skills/NAME/SKILL.md
    #[arg(long, value_name = "PATH")]
    only: Option<String>,
    #[command(flatten)]
    options: Options,
}

struct Cut {
    artifact: String,
    section: Option<String>,
    rest: Artifacts,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Verdict {
    Earns,
    Harms,
    Nothing,
    Unclear,
}

#[derive(Serialize)]
struct Part<'a> {
    artifact: &'a str,
    section: Option<&'a str>,
    verdict: Verdict,
    /// The score that is lost without it, with its 95% interval.
    worth: f64,
    interval: [f64; 2],
    /// Adjusted for the number of parts.
    p: f64,
    /// A rough count, from its size.
    tokens: usize,
    /// How many cases may have read it.
    cases: usize,
}

pub fn run(args: Args, common: &Common) -> Result<Exit> {
    let suite = args.options.spending.load(common)?;
    let whole = &suite.artifacts;
    let cuts = cuts(whole, Vec::from_iter(suite.editable()?), &args)?;
    let noise_free = suite.config.agent.is_noise_free();
    let store = suite.store()?;
    let _hold = store.hold("ablate")?;
    let progress = crate::progress::Progress::new(&args.options.spending);
    let mut comparison = Comparison::open([&suite], &store, &progress)?;
    let versions = std::iter::once(whole).chain(cuts.iter().map(|cut| &cut.rest));
    let arms: Vec<_> = versions
        .map(|artifacts| Variant {
            source: 0,
            artifacts,
            skill: reach::only_skill(whole, artifacts),
        })
        .collect();
    let measured = Results::measure(&mut comparison, &arms, &args.options)?;
    drop(comparison);

    let Results { plan, tally, .. } = &measured;
    let contrast = |arm: usize| Contrast::new(&tally.matches(plan, arm), noise_free);
    let contrasts: Vec<Contrast> = (1..arms.len()).map(contrast).collect();
    let adjusted = gate::holm(&contrasts.iter().map(|it| it.p).collect::<Vec<_>>());
    let mut parts = Vec::new();
    for (index, cut) in cuts.iter().enumerate() {
        let Contrast {
            gain,
            interval: [low, high],
            ..
        } = contrasts[index];
        let runs: usize = tally.runs[index + 1].iter().map(Vec::len).sum();
        // With few runs, scores that happen to agree would give a narrow interval.
        let has_looked = !tally.cut_short && (noise_free || runs == 0 || runs >= 20);
        let verdict = match adjusted[index] <= gate::ALPHA {
            true if gain < 0.0 => Verdict::Earns,
            true => Verdict::Harms,
            false if has_looked && low.abs().max(high.abs()) <= NEGLIGIBLE => Verdict::Nothing,
            false => Verdict::Unclear,
        };
        parts.push(Part {
            artifact: &cut.artifact,
            section: cut.section.as_deref(),
            verdict,
            worth: 0.0 - gain,
            interval: [0.0 - high, 0.0 - low],
            p: adjusted[index],
            tokens: whole
                .editable_bytes()
                .saturating_sub(cut.rest.editable_bytes())
                .div_ceil(BYTES_PER_TOKEN),
            cases: tally.runs[index + 1]
                .iter()
                .filter(|runs| !runs.is_empty())
                .count(),
        });
    }
    parts.sort_by(|a, b| b.worth.total_cmp(&a.worth));
    let legend = "A part's worth is the points lost without it.";
    measured.emit(common, json!({"parts": parts}), legend, &rows(&parts))?;
    Ok(Exit::Done)
}

fn cuts(whole: &Artifacts, files: Vec<&str>, args: &Args) -> Result<Vec<Cut>> {
    let is_chosen = |path: &&str| args.only.as_deref().is_none_or(|only| only == *path);

    let mut cuts: Vec<Cut> = Vec::new();
    for path in files.iter().copied().filter(is_chosen) {
        let cut = |section, rest| Cut {
            artifact: path.to_owned(),
            section,
            rest,
        };
        let text = whole.text(path).unwrap_or_default();
        let sections = markdown::sections(&text);
        if args.sections || (files.len() == 1 && sections.len() > 1) {
            for section in sections {
                let rest = [&text[..section.range.start], &text[section.range.end..]].concat();
                let rest = whole.with_text(path, &rest);
                // Removing either of two equal sections in a row leaves the same text.
                if cuts.iter().all(|earlier| earlier.rest != rest) {
                    cuts.push(cut(Some(section.heading), rest));
                }
            }
        } else {
            // A skill goes with its references and scripts.
            let is_skill = |it: &suite::Component| it.file == path && it.role == suite::Role::Skill;
            let folder = path
                .strip_suffix("SKILL.md")
                .filter(|_| whole.components().iter().any(is_skill));
            let goes =
                |file: &str| file == path || folder.is_some_and(|folder| file.starts_with(folder));
            cuts.push(cut(None, whole.without(goes)));
        }
    }
    ensure!(
        !cuts.is_empty(),
        "there is nothing to remove; the instructions' files are: {}",
        files.join(", ")
    );
    Ok(cuts)
}

fn rows(parts: &[Part<'_>]) -> Vec<Vec<String>> {
    let row = |part: &Part<'_>| {
        let name = match part.section {
            None => part.artifact.to_owned(),
            Some("") => format!("{} (before any heading)", part.artifact),
            Some(heading) => format!("{} > {heading}", part.artifact),
        };
        let verdict = match part.verdict {
            Verdict::Earns => "earns its tokens",
            Verdict::Harms => "harms",
            Verdict::Nothing if part.cases == 0 => "is never read",
            Verdict::Nothing => "does nothing",
            Verdict::Unclear => "unclear; needs more runs",
        };
        vec![
            name,
            verdict.to_owned(),
            points(part.worth, part.interval),
            part.tokens.to_string(),
            part.cases.to_string(),
        ]
    };
    let head = [
        "Part",
        "Verdict",
        "Worth (95% interval)",
        "Tokens",
        "Cases run",
    ]
    .map(str::to_owned);
    std::iter::once(head.to_vec())
        .chain(parts.iter().map(row))
        .collect()
}
