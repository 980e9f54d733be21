//! The summary as a person reads it. The verdict comes last, where the eye is when the loop ends.

use std::path::Path;

use anyhow::Result;
use gate::Advice;
use orchestrator::journal::Outcome;
use orchestrator::project::Project;
use orchestrator::summary::{Missing, Proposal, Saving, Summary, summarise};
use suite::Suite;

use crate::common::{Common, Exit};

const DIFF_LINES: usize = 24;

pub fn print(mut project: Project, withheld: Option<String>, common: &Common) -> Result<Exit> {
    let mut summary = summarise(&project, withheld)?;
    // The report reads the history for itself, and it can be large.
    project.journal.history = Default::default();
    // The loop's result stands, whether or not it can be shown elsewhere.
    let page = project.store.root().join(report::FILE);
    match report::write(&project.suite, &project.store, &page) {
        Ok(()) => summary.report = Some(page),
        Err(error) => log::warn!("no report was written: {error:#}"),
    }
    crate::commands::export::after_loop(&project.suite, &project.store);
    common.emit(&summary, || describe(&summary, &project.suite))?;
    Ok(Exit::Done)
}

fn describe(summary: &Summary, suite: &Suite) -> String {
    let blocks = [
        changes(summary),
        scores(summary),
        verdict(summary),
        cost(summary),
        next_steps(summary, suite),
    ];
    let blocks: Vec<_> = blocks
        .iter()
        .filter(|lines| !lines.is_empty())
        .map(|lines| lines.join("\n"))
        .collect();
    format!("\n{}", blocks.join("\n\n"))
}

fn points([low, high]: [f64; 2]) -> String {
    format!("{:+.1} to {:+.1}", low * 100.0, high * 100.0)
}

/// A path as short as it can be from here.
fn near(path: &Path) -> String {
    let here = std::env::current_dir().unwrap_or_default();
    path.strip_prefix(here)
        .ok()
        .filter(|rest| !rest.as_os_str().is_empty())
        .unwrap_or(path)
        .display()
        .to_string()
}

fn changes(summary: &Summary) -> Vec<String> {
    if !summary.proposals.is_empty() {
        let describe = |(rank, edit): (usize, &Proposal)| {
            let fate = if edit.kept { "kept" } else { "reverted" };
            format!(
                "{rank}. Lap {}, {fate}: {:+.1} points on train cases ({})\n{}",
                edit.lap,
                edit.gain * 100.0,
                points(edit.interval),
                edit.diff
            )
        };
        return (1..).zip(&summary.proposals).map(describe).collect();
    }
    let mut lines: Vec<_> = summary
        .diff
        .lines()
        .take(DIFF_LINES)
        .map(str::to_owned)
        .collect();
    let hidden = summary.diff.lines().count() - lines.len();
    if hidden > 0 {
        lines.push(format!(
            "… and {hidden} more lines of diff, which the report shows"
        ));
    }
    lines
}

fn scores(summary: &Summary) -> Vec<String> {
    let row =
        |name: &str, [before, after]: [f64; 2]| format!("{name:<28}{before:>7.3}{after:>8.3}");
    let mut lines = Vec::new();
    lines.extend(
        summary
            .train
            .filter(|_| summary.runs + summary.rewrites > 0)
            .map(|train| row("Train score (no proof)", train)),
    );
    if let Some((before, after)) = summary.before.zip(summary.after) {
        lines.push(row("Held-out score", [before, after]));
        lines.extend(
            summary
                .parts
                .iter()
                .map(|(name, part)| row(&format!("  {name}"), *part)),
        );
        for (name, [before, after]) in &summary.faults {
            lines.push(format!(
                "  {:<26}{before:>7}{after:>8}",
                name.replace('_', " ")
            ));
        }
        lines.extend(
            summary
                .best_constant
                .map(|it| row("Best constant answer", [it; 2])),
        );
    }
    if !lines.is_empty() {
        lines.insert(0, format!("{:<28}{:>7}{:>8}", "", "before", "after"));
    }
    lines
}

fn verdict(summary: &Summary) -> Vec<String> {
    let outcome = summary.outcome.to_string().to_uppercase();
    let tested = match (summary.cases_tested, summary.held_out_cases) {
        (tested, all) if tested < all => format!("{tested} of {all}"),
        (tested, _) => tested.to_string(),
    };
    let mut lines = vec![
        match (summary.gain.zip(summary.interval), summary.outcome) {
            (Some((gain, interval)), _) => format!(
                "{outcome}: {}{:+.1} points on {} held-out cases (95% interval {}): {}.",
                summary
                    .saving
                    .map(|it| format!("{:+.1}% in cost and ", -it.percent))
                    .unwrap_or_default(),
                gain * 100.0,
                tested,
                points(interval),
                summary.reason
            ),
            (None, Outcome::Unchanged) => {
                format!("{outcome}: no edit was kept; {}.", summary.reason)
            }
            (None, _) => format!("{outcome}: no held-out pair was run; {}.", summary.reason),
        },
    ];
    lines.extend(summary.saving.and_then(saving));
    if let Missing { start, candidate } = summary.missing
        && start + candidate > 0
    {
        lines.push(format!(
            "Runs that went missing: {start} of the start's, and {candidate} of the candidate's."
        ));
    }
    if summary.group_interval == Some([-1.0, 1.0]) {
        lines.push(
            "It takes six tested groups of cases to say whether this carries over to other cases."
                .to_owned(),
        );
    } else if let Some(interval) = summary.group_interval {
        let reading = if interval[0] > -summary.margin.unwrap_or(0.0) {
            if summary.margin.is_some() {
                "so the score should hold there too"
            } else {
                "so the gain should carry over"
            }
        } else {
            "so it is not shown to carry over"
        };
        lines.push(format!(
            "On other cases like these the interval is {}, {reading}.",
            points(interval)
        ));
    }
    if let (Outcome::Unproven, Some(gain), Some(chance)) = (
        summary.outcome,
        summary.expected_gain,
        summary.chance_better,
    ) {
        let advice = match (summary.advice, &summary.price_of_proof) {
            (Some(Advice::Adopt), _) => "adopt it, as likely but unproven".to_owned(),
            (Some(Advice::TestFurther), Some(price)) => {
                format!("test it further, which may take {price}")
            }
            (Some(Advice::TestFurther), None) => {
                "test it further on more held-out cases".to_owned()
            }
            _ => "discard it".to_owned(),
        };
        let claim = summary
            .margin
            .map_or("better", |_| "cheaper and within the margin");
        lines.push(format!(
"From all the runs, expect {:+.1} points; the chance that it is {claim} is about {:.0}%. Advice: {advice}.",
gain * 100.0,
(chance * 100.0).clamp(1.0, 99.0)
        ));
    }
    lines.extend(
        summary
            .cost_ratio
            .filter(|it| (it - 1.0).abs() >= 0.05 && summary.saving.is_none())
            .map(|it| format!("A run with the edits costs {it:.2} times as much.")),
    );
    let model = summary.model.as_deref().unwrap_or("the agent's own model");
    match (&summary.model_to_match, &summary.search_model) {
        (Some(dearer), _) => lines.push(format!(
            "The result was run on {model}, and your instructions as they were on {dearer}."
        )),
        (_, Some(cheap)) => lines.push(format!(
            "The train score is that of {cheap}, and the held-out score that of {model}."
        )),
        _ => {}
    }
    if summary.saving.is_some() && summary.model_to_match.is_none() {
        lines.push(
            "A rule that no case needs looks like filler, so read what was deleted.".to_owned(),
        );
    }
    if summary
        .best_constant
        .zip(summary.after)
        .is_some_and(|(constant, after)| after <= constant)
    {
        lines.push(
            "An answer that never changes scores as well as this agent on these cases.".to_owned(),
        );
    }
    if summary.held_out_uses > 0 {
        lines.push(format!(
            "These held-out cases have been used for {} test(s), at an error rate of {:.1}% in all.",
            summary.held_out_uses,
            summary.error_rate_spent * 100.0
        ));
    }
    lines.extend(summary.rests_on_grader.then(|| {
        "This rests on a grader's judgement of rubrics; `siftloop judge --help` shows how to compare that with your own.".to_owned()
    }));
    lines.extend(summary.note.map(str::to_owned));
    lines.extend(
        (!summary.sandboxed)
            .then(|| "The sandbox was off: the agent could have read the keys.".to_owned()),
    );
    lines
}

fn saving(saving: Saving) -> Option<String> {
    let paid_off = saving
        .break_even_runs
        .map(|runs| format!(", and pays for this loop after {runs} runs"));
    let paid_off = paid_off.unwrap_or_default();
    Some(match saving.usd_per_1000_runs {
        _ if saving.percent <= 0.0 => return None,
        Some(usd) => format!("That saves ${usd:.2} a thousand runs{paid_off}."),
        None if saving.unit == "tokens" => format!("The runs have no price, so the saving is in tokens{paid_off}."),
        None => "The agent reports no usage, so cost is the size of its instructions, prompt and answer.".to_owned(),
    })
}

fn cost(summary: &Summary) -> Vec<String> {
    let notional = if summary.notional {
        " (notional: a subscription paid)"
    } else {
        ""
    };
    let time = jiff::SignedDuration::from_secs(summary.seconds as i64);
    vec![
        format!(
            "Edits: {} kept, {} reverted, {} refused.",
            summary.kept, summary.reverted, summary.refused
        ),
        format!(
            "Cost:  {} runs, {} rewriter calls, {} tokens, ${:.2}{notional}, {time:#}.",
            summary.runs, summary.rewrites, summary.tokens, summary.cost_usd
        ),
    ]
}

fn next_steps(summary: &Summary, suite: &Suite) -> Vec<String> {
    let (files, saved) = (near(&suite.config.artifacts), near(&summary.candidate));
    let model = summary.model.as_deref().unwrap_or_default();
    let mut steps = match (summary.outcome, &summary.withheld) {
        (Outcome::Proven, None) if summary.diff.is_empty() => vec![format!("No edit is needed: give your agent the model {model}.")],
        (Outcome::Regressed, _) if summary.diff.is_empty() => vec!["Your files are as they were. Keep your model.".to_owned()],
        (Outcome::Unproven, _) if summary.diff.is_empty() => vec![format!("No edit was kept, so the advice is about the model {model} alone. `siftloop certify --model {model}` goes on with the test.")],
        (Outcome::Proven, None) => vec![format!("The edits are applied to {files}. `siftloop revert` undoes them.")],
        (Outcome::Proven, Some(reason)) => vec![format!("Not applied, because {reason}. The result is in {saved}; `siftloop apply` adopts it.")],
        (Outcome::Regressed, _) => vec!["The edits were dropped, and your files are as they were. More varied train cases may help.".to_owned()],
        (Outcome::Unchanged, _) if summary.margin.is_some() => vec!["Your files are as they were.".to_owned()],
        (Outcome::Unchanged, _) => vec!["Your files are as they were. `siftloop blame` shows what fails.".to_owned()],
        (Outcome::Unproven, _) => {
            let proof = match (&summary.price_of_proof, summary.pairs) {
                (Some(price), _) => format!("`siftloop certify` goes on with the test; proof may take {price}."),
                (None, 0) => "`siftloop certify` tests it on the held-out cases.".to_owned(),
                (None, _) => "More runs on these cases are unlikely to prove it; more held-out cases might.".to_owned(),
            };
            vec![format!("The result is saved in {saved}; `{}` adopts it, marked as unproven.", summary.apply_command), proof]
        }
    };
    if summary.apply_command.contains("--loop") {
        steps.push(
            "An earlier loop's proven result is still waiting; `siftloop apply` adopts that."
                .to_owned(),
        );
    }
    if let Some(live) = suite.config.live.as_ref().filter(|_| summary.applied) {
        steps.push(format!(
            "`siftloop apply` copies them to {}.",
            live.display()
        ));
    }
    steps.extend(
        summary
            .report
            .as_ref()
            .map(|report| format!("Open {} to see every lap and run.", near(report))),
    );
    steps.push("`siftloop ledger verify --replay` checks the whole record.".to_owned());
    steps
        .iter()
        .enumerate()
        .map(|(index, step)| format!("{:<7}{step}", if index == 0 { "Next:" } else { "" }))
        .collect()
}
