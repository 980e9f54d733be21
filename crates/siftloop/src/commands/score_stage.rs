//! `siftloop-score`, and the forms of `siftloop score` that start no run.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use crate::common::{Common, Exit};
use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use suite::{Case, CaseLine, Digest, Key, Outage, Status, text};

use scorer::{Assessment, MAX_REPORT_BYTES, Record, Scorer};

/// Score one report against a key, or stored runs against their suite
#[derive(Debug, Clone, Default, clap::Args)]
#[group(id = "scorer")]
#[command(after_help = "Examples:\n  \
    siftloop-score --key key.json --evidence logs/ --report report.md --json\n  \
    siftloop-run --split train --json | siftloop-score --runs - --json")]
pub struct Args {
    /// Score one report against this key; no suite is needed
    #[arg(long, value_name = "FILE")]
    pub key: Option<PathBuf>,
    /// The evidence that the report is about, a file or a folder
    #[arg(long, value_name = "PATH", requires = "key")]
    pub evidence: Option<PathBuf>,
    /// The report, as Markdown, JSON or HTML; by default the trace's final answer
    #[arg(long, value_name = "FILE", requires = "key")]
    pub report: Option<PathBuf>,
    /// The agent's stream-json output, which shows what it saw
    #[arg(long, value_name = "FILE", requires = "key")]
    pub trace: Option<PathBuf>,
    /// The task that the agent was given; the values in it count as grounded
    #[arg(long, value_name = "TEXT", requires = "key")]
    pub prompt: Option<String>,
    /// Also score these assertions, by name
    #[arg(long, value_name = "NAME", value_delimiter = ',', requires = "key")]
    pub assertions: Vec<String>,
    /// Score the runs that these JSON lines from `siftloop run` name; `-` is standard input
    #[arg(long, value_name = "FILE", conflicts_with = "key")]
    pub runs: Option<PathBuf>,
}

impl Args {
    /// Whether the options name something to score.
    pub fn is_given(&self) -> bool {
        self.key.is_some() || self.runs.is_some()
    }
}

pub fn run(args: Args, common: &Common) -> Result<Exit> {
    match (&args.key, &args.runs) {
        (Some(key), _) => score_file(key, &args, common),
        (_, Some(runs)) => score_runs(runs, common),
        _ => bail!("name what to score: --key with --report, or --runs"),
    }
}

fn score_file(key_path: &Path, args: &Args, common: &Common) -> Result<Exit> {
    let key = Key::read(key_path, &common.registry)?;
    ensure!(
        !key.scores_nothing(&common.registry) || !args.assertions.is_empty(),
        "{} scores nothing; give it an `answer`, or another field that `siftloop schema key` lists",
        key_path.display()
    );
    let trace = args.trace.as_deref().map(trace::read).transpose()?;
    let trace = trace.map(|trace| trace.attributed(&common.registry));
    let report = match (&args.report, &trace) {
        (Some(path), _) => text::read(path, MAX_REPORT_BYTES)?,
        (None, Some(trace)) => match trace.status {
            Status::Completed => trace.report.clone(),
            Status::Incomplete => String::new(),
            Status::Failed => {
                let reason = trace
                    .reason
                    .as_deref()
                    .unwrap_or("an infrastructure failure");
                bail!(Outage(format!(
                    "the run has no score, because it ended in {reason}"
                )))
            }
        },
        (None, None) => {
            bail!("name the report with --report, or a trace that ends in one with --trace")
        }
    };
    ensure!(
        !report.contains('\0'),
        "the report is not text; save it as UTF-8 Markdown or JSON"
    );
    if let Some(path) = &args.evidence {
        ensure!(
            path.exists(),
            "the evidence {} does not exist; correct --evidence",
            path.display()
        );
    }
    #[cfg(feature = "forensics")]
    ensure!(
        args.evidence.is_some()
            || trace.is_some()
            || pack::ReportKey::of(&key).values().next().is_none(),
        "the key has IOCs, which cannot be checked without the evidence; name it with --evidence"
    );
    let line = CaseLine {
        prompt: args.prompt.clone().unwrap_or_default(),
        evidence: args.evidence.clone(),
        assertions: args.assertions.clone(),
        ..CaseLine::default()
    };
    let case = Case::new(line, 1, key, &common.registry);
    let assessment = Scorer::alone(&common.registry)?.assess(&case, &report, trace.as_ref())?;
    common.emit(&assessment, || describe(&assessment))?;
    Ok(Exit::Done)
}

fn score_runs(lines: &Path, common: &Common) -> Result<Exit> {
    #[derive(Deserialize)]
    struct RunLine {
        id: Digest,
        status: Option<Status>,
    }

    let suite = common.load()?;
    let store = suite.store()?;
    let scorer = Scorer::open(&suite, &store)?;
    let mut failed = 0;
    for (number, line) in text::read_json_lines::<RunLine>(lines, 1024 * text::MIB)? {
        if line.status == Some(Status::Failed) {
            failed += 1;
            continue;
        }
        let unknown = |what: &str| {
            format!(
                "line {number} names {what} that this suite lacks; pass the output of its own `siftloop run --json`"
            )
        };
        let run = store.run(line.id)?.with_context(|| unknown("a run"))?;
        let case = suite.case(&run.case).with_context(|| unknown("a case"))?;
        let score = scorer.score(case, &run)?;
        let record = Record {
            score: &score,
            detail: &Assessment::stored(&store, &score)?,
            facts: None,
        };
        common.emit(&record, || format!("{:.3}  {}", score.score, score.case))?;
    }
    ensure!(
        failed == 0,
        Outage(format!(
            "{failed} of the runs were infrastructure failures, and have no score; run them again"
        ))
    );
    Ok(Exit::Done)
}

fn describe(assessment: &Assessment) -> String {
    let mut text = format!("Score {:.3}", assessment.score);
    if assessment
        .failures
        .iter()
        .any(|it| it.kind == "fabrication")
    {
        text += ", because the report asserts a value that has no source";
    }
    // Writing to a string cannot fail.
    for (name, value) in &assessment.parts {
        let _ = write!(text, "\n  {name:<11} {value:.2}");
        #[cfg(feature = "forensics")]
        text.extend(crate::forensics::score::part(name, assessment));
    }
    #[cfg(feature = "forensics")]
    text.push_str(&crate::forensics::score::claims(assessment));
    text += if assessment.failures.is_empty() {
        ""
    } else {
        "\n\nLost"
    };
    for failure in &assessment.failures {
        let expected = failure
            .expected
            .iter()
            .map(|expected| format!("expected {expected}"));
        let reported = failure
            .reported
            .iter()
            .map(|reported| format!("reported {reported}"));
        let both = expected.chain(reported).collect::<Vec<_>>().join("; ");
        let _ = write!(
            text,
            "\n  {:.3}  {}: {both}",
            failure.lost,
            failure.kind.replace('_', " ")
        );
    }
    text
}
