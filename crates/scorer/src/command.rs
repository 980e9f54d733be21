//! A key's `command`: the user's own program scores the run.

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use suite::{Case, Digest, Failure, Faults, Outage, Registry, Status, Suite, excerpt, text};

use crate::{Facts, Grade, Grader, Part, Subject, failure};

pub(crate) struct Program {
    suite: Option<Suite>,
    sandbox: runner::ScorerSandbox,
}

impl Grader for Program {
    fn open(_: &Registry, suite: Option<&Suite>) -> Result<Self> {
        let suite = suite.filter(|suite| suite.cases.iter().any(|case| case.key.command.is_some()));
        Ok(Self {
            suite: suite.cloned(),
            sandbox: Default::default(),
        })
    }

    fn applies_to(&self, case: &Case) -> bool {
        case.key.command.is_some()
    }

    fn standard(&self, case: &Case) -> Result<Value> {
        let arguments = case.key.command.iter().flatten();
        let files = arguments
            .filter_map(|it| Some(self.suite.as_ref()?.root.join(it)))
            .filter(|path| path.is_file());
        files
            .map(|path| Ok(json!(Digest::of(fs_err::read(path)?))))
            .collect()
    }

    fn grade(&self, subject: &Subject, facts: &mut Facts) -> Result<Grade> {
        let observe = || match CommandScore::observe(self, subject) {
            // A scorer that cannot make sense of a constant reply gives it nothing.
            Err(_) if subject.is_constant => Ok(CommandScore::default()),
            result => result,
        };
        let scored =
            (subject.run.status == Status::Completed).then(|| facts.observe("command", observe));
        Ok(scored.transpose()?.unwrap_or_default().into_grade())
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
struct CommandScore {
    score: f64,
    #[serde(default)]
    faults: std::collections::BTreeMap<String, u32>,
    failures: Vec<Failure>,
    /// The scorer's own words on the run, for the rewriter.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    feedback: Option<String>,
}

impl CommandScore {
    fn observe(program: &Program, subject: &Subject) -> Result<Self> {
        let Subject { case, trace, .. } = *subject;
        // A constant reply comes with no file.
        let run = &suite::Run {
            produced: Default::default(),
            ..subject.run.clone()
        };
        let run = if subject.is_constant {
            run
        } else {
            subject.run
        };
        let (suite, store) =
            program.suite.as_ref().zip(subject.store).context(
                "a key with `command` needs the run's working folder; score it in a suite",
            )?;
        let argv = case.key.command.as_deref().unwrap_or_default();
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
        let output = program.sandbox.run_scorer(
            suite,
            store,
            case,
            run,
            argv,
            record.to_string().as_bytes(),
        )?;
        let scorer = format!("the scorer `{}` of case {}", argv.join(" "), case.id);
        let complaint = text::clip(output.stderr.trim(), 2000);
        match output.code {
            Some(0) => Self::parse(&text::decode(&output.stdout), &output.stderr).with_context(|| {
                format!(r#"{scorer} must print a number from 0 to 1, or {{"score": N, "failures": [...]}}"#)
            }),
            Some(Outage::EXIT_STATUS) => bail!(Outage(format!("{scorer} could not work: {complaint}"))),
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
        let faults = printed
            .get("faults")
            .map(Deserialize::deserialize)
            .transpose()
            .context("its `faults` are no counts by name")?;
        Ok(Self {
            score,
            faults: faults.unwrap_or_default(),
            failures,
            feedback: feedback.map(|it| excerpt::output(it, 4000)),
        })
    }

    fn into_grade(mut self) -> Grade {
        if self.score < 1.0 && self.failures.is_empty() {
            self.failures.push(failure("low_score"));
        }
        if let Some(first) = self.failures.first_mut() {
            let both = [self.feedback, first.feedback.take()].into_iter().flatten();
            first.feedback = both.reduce(|all, more| all + "\n" + &more);
        }
        let part = Part {
            name: "command",
            value: Some(self.score),
            failures: self.failures,
        };
        Grade {
            faults: Faults(self.faults),
            ..part.into()
        }
    }
}
