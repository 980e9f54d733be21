//! `siftloop regress`: the held-out gate for CI.

use std::path::PathBuf;

use crate::common::{Common, Exit, Spending, printable};
use anyhow::Result;
use askama::Template;
use gate::{Micro, Regression, Sample, Standing};
use orchestrator::driver::Spent;
use report::markdown::text;
use serde_json::json;
use suite::{Suite, atomic, versions};

use crate::tables::{cost, points};
use suite::markdown::table;

/// How many cases a summary lists.
const LISTED: usize = 10;

/// Test whether the working instructions are worse than another version; exit 1 if they are
#[derive(Debug, clap::Args)]
#[command(
    after_help = "Examples:\n  siftloop regress --against origin/main\n  siftloop regress --against ../old-skills --junit regress.xml --markdown regress.md"
)]
pub struct Args {
    /// The version to compare with: a folder, or a git revision
    #[arg(long, value_name = "DIR_OR_GIT_REV")]
    against: String,
    /// Write the result as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Write the result as Markdown, for a pull request
    #[arg(long, value_name = "FILE")]
    markdown: Option<PathBuf>,
    /// Exit 1 when undecided too
    #[arg(long)]
    strict: bool,
    #[command(flatten)]
    spending: Spending,
}

#[derive(Template)]
#[template(
    ext = "xml",
    source = r#"<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
  <testsuite name="siftloop regress" tests="1" failures="{{ u8::from(*failed) }}" errors="0" skipped="{{ u8::from(*skipped) }}">
    <testcase classname="siftloop.regress" name="no worse than {{ against }}">
      {%- if failed %}
      <failure message="{{ reason }}"/>
      {%- else if skipped %}
      <skipped message="{{ reason }}"/>
      {%- endif %}
      <system-out>{{ summary }}</system-out>
    </testcase>
  </testsuite>
</testsuites>
"#
)]
struct Junit {
    against: String,
    reason: String,
    summary: String,
    failed: bool,
    skipped: bool,
}

pub fn run(args: Args, common: &Common) -> Result<Exit> {
    let suite = args.spending.load(common)?;
    let base = versions::read(&suite, &args.against)?;
    orchestrator::live::require_in_step(&suite, Some(&base))?;
    let (regression, sample, spent) = if base == suite.artifacts {
        let unchanged = Regression {
            outcome: Standing::NoWorse,
            reason: "the instructions are unchanged, so nothing was run".to_owned(),
            pairs: 0,
            estimate: None,
            complaints: Vec::new(),
            detectable: None,
        };
        (unchanged, Sample::default(), Spent::default())
    } else {
        orchestrator::regress::test(
            &suite,
            &base,
            args.spending.max_runs,
            &crate::progress::Progress::new(&args.spending),
        )?
    };
    let is_undecided = regression.outcome == Standing::Undecided;
    let failed = regression.outcome == Standing::Worse || (args.strict && is_undecided);
    let summary = |escape: fn(&str) -> String| {
        summary(&suite, &args.against, &regression, &sample, spent, escape)
    };
    if let Some(path) = &args.markdown {
        atomic::write(
            path,
            format!("## siftloop regress\n\n{}", summary(text)).as_bytes(),
        )?;
    }
    if let Some(path) = &args.junit {
        let junit = Junit {
            against: printable(&args.against),
            reason: printable(&regression.reason),
            summary: printable(&summary(str::to_owned)),
            failed,
            skipped: is_undecided && !failed,
        };
        atomic::write(path, junit.render()?.as_bytes())?;
    }
    let estimate = regression.estimate;
    let answer = json!({
        "outcome": regression.outcome,
        "reason": regression.reason,
        "gain": estimate.map(|it| it.gain.value()),
        "interval": estimate.map(|it| it.interval.map(Micro::value)),
        "before": estimate.map(|it| it.before.value()),
        "after": estimate.map(|it| it.after.value()),
        "detectable_drop": regression.detectable.map(Micro::value),
        "complaints": regression.complaints,
        "pairs": regression.pairs,
        "train_pairs": sample.train_pairs.len(),
        "missing": {"start": sample.missing()[0], "candidate": sample.missing()[1]},
        "runs": spent.runs,
        "usd": spent.micro_usd as f64 / 1e6,
    });
    common.emit(&answer, || summary(str::to_owned))?;
    Ok(Exit::unless(failed))
}

fn summary(
    suite: &Suite,
    against: &str,
    regression: &Regression,
    sample: &Sample,
    spent: Spent,
    escape: fn(&str) -> String,
) -> String {
    let standing = match regression.outcome {
        Standing::Worse => "WORSE than",
        Standing::NoWorse => "NO WORSE than",
        Standing::Undecided => "UNDECIDED against",
    };
    let mut words = format!(
        "{standing} {}: {}.\n",
        escape(against),
        escape(&regression.reason)
    );
    if let Some(estimate) = regression.estimate {
        let change = points(estimate.gain.value(), estimate.interval.map(Micro::value));
        words += &format!(
            "\nScore {:.3} before, {:.3} now: {change} points.\n",
            estimate.before.value(),
            estimate.after.value()
        );
        words += &match regression.detectable {
            Some(Micro(0)) => {
                "The agent has no noise, so any drop on these cases shows.\n".to_owned()
            }
            Some(drop) => format!(
                "This many runs would catch a drop of {:.0} points four times in five.\n",
                drop.points()
            ),
            None => "These runs are too few to catch a drop of any size reliably.\n".to_owned(),
        };
    }
    if regression.outcome == Standing::Worse {
        words += &format!("\n{}", table(&largest_drops(suite, sample, escape)));
    }
    format!(
        "{words}\n{}\n",
        cost(spent, regression.outcome == Standing::Undecided)
    )
}

fn largest_drops(suite: &Suite, sample: &Sample, escape: fn(&str) -> String) -> Vec<Vec<String>> {
    let mut pairs: Vec<_> = sample
        .pairs
        .iter()
        .chain(&sample.guard_pairs)
        .chain(&sample.train_pairs)
        .collect();
    pairs.sort_by_key(|pair| pair.case);
    let mut cases = Vec::new();
    for pairs in pairs.chunk_by(|a, b| a.case == b.case) {
        let count = pairs.len() as f64;
        let before = pairs.iter().map(|it| it.before.score.value()).sum::<f64>() / count;
        let after = pairs.iter().map(|it| it.after.score.value()).sum::<f64>() / count;
        cases.extend((after < before).then_some((pairs[0].case, before, after, count)));
    }
    cases.sort_by(|a, b| (a.2 - a.1).total_cmp(&(b.2 - b.1)));
    let rows = cases
        .iter()
        .take(LISTED)
        .map(|(case, before, after, count)| {
            vec![
                escape(&suite.cases[*case].id),
                format!("{before:.2}"),
                format!("{after:.2}"),
                count.to_string(),
            ]
        });
    let head = ["Largest drops", "Before", "Now", "Pairs"].map(str::to_owned);
    std::iter::once(head.to_vec()).chain(rows).collect()
}
