//! A key's `command`: the user's own program scores the run.

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use suite::{Case, Failure, Outage, Run, Store, Suite, excerpt, text};
use trace::Trace;

use crate::assessment::{Part, failure};

/// The exit status by which a program says that it failed for now, through no fault of the run.
const TEMPORARY_FAILURE: i32 = 75;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct CommandScore {
    score: f64,
    failures: Vec<Failure>,
    /// The scorer's own words on the run, for the rewriter.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    feedback: Option<String>,
}

impl CommandScore {
    pub fn observe(
        examiner: &runner::Examiner,
        suite: &Suite,
        store: &Store,
        case: &Case,
        run: &Run,
        trace: &Trace,
        argv: &[String],
    ) -> Result<Self> {
        let record = json!({
            "version": 1,
            "case": case.id,
            "prompt": case.prompt,
            "report": run.report,
            "files": run.produced.keys().collect::<Vec<_>>(),
            "skills_loaded": trace.skills_loaded,
            "tool_calls": trace.tool_calls,
            "run": run,
        });
        let output =
            examiner.examine(suite, store, case, run, argv, record.to_string().as_bytes())?;
        let scorer = format!("the scorer `{}` of case {}", argv.join(" "), case.id);
        let complaint = text::clip(output.stderr.trim(), 2000);
        match output.code {
            Some(0) => Self::parse(&text::decode(&output.stdout), &output.stderr).with_context(|| {
                format!(r#"{scorer} must print a number from 0 to 1, or {{"score": N, "failures": [...]}}"#)
            }),
            Some(TEMPORARY_FAILURE) => bail!(Outage(format!("{scorer} could not work: {complaint}"))),
            _ => bail!("{scorer} failed; mend it and score again, for the run is kept: {complaint}"),
        }
    }

    fn parse(stdout: &str, stderr: &str) -> Result<Self> {
        let printed: Value = serde_json::from_str(stdout)?;
        let score = printed
            .get("score")
            .unwrap_or(&printed)
            .as_f64()
            .context("it printed no score")?;
        ensure!((0.0..=1.0).contains(&score), "it printed the score {score}");
        let read_failure = |named: &Value| match named {
            Value::String(kind) => Ok(failure(kind)),
            _ => serde_json::from_value::<Failure>(named.clone()),
        };
        let named = printed
            .get("failures")
            .and_then(Value::as_array)
            .into_iter()
            .flatten();
        let failures = named.map(read_failure).collect::<Result<Vec<_>, _>>()?;
        for failure in &failures {
            ensure!(
                !failure.kind.is_empty(),
                "one of its failures has no `kind`"
            );
        }
        let words = ["feedback", "reason"].map(|name| printed.get(name)?.as_str());
        let feedback = words.into_iter().flatten().next();
        let feedback = feedback.or(Some(stderr.trim()).filter(|it| !it.is_empty()));
        Ok(Self {
            score,
            failures,
            feedback: feedback.map(|it| excerpt::output(it, 4000)),
        })
    }

    pub fn into_part(mut self) -> Part {
        if self.score < 1.0 && self.failures.is_empty() {
            self.failures.push(failure("low_score"));
        }
        if let Some(first) = self.failures.first_mut() {
            let both = [self.feedback, first.feedback.take()].into_iter().flatten();
            first.feedback = both.reduce(|all, more| all + "\n" + &more);
        }
        Part {
            name: "command",
            value: Some(self.score),
            failures: self.failures,
        }
    }
}
