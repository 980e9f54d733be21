//! A case's `check`, which the runner has already run on the agent's files.

use anyhow::Result;
use serde_json::json;
use suite::{Case, Failure, Registry, Suite, text};

use crate::{Assessment, Doubts, Facts, Grade, Grader, Part, Subject, failure};

pub(crate) struct Check;

impl Grader for Check {
    fn open(_: &Registry, _: Option<&Suite>) -> Result<Self> {
        Ok(Self)
    }

    fn applies_to(&self, case: &Case) -> bool {
        case.check.is_some()
    }

    fn reads_trace(&self) -> bool {
        false
    }

    fn grade(&self, subject: &Subject, _: &mut Facts) -> Result<Grade> {
        let check = subject.run.check.clone().unwrap_or_default();
        let notes = check.notes();
        let failed = (!check.passed).then(|| Failure {
            feedback: (!notes.is_empty()).then(|| text::clip(&notes.join(" "), 2000)),
            reported: Some(check.output),
            ..failure(Failure::CHECK_FAILED)
        });
        let part = Part {
            name: "check",
            value: Some(check.credit.unwrap_or(f64::from(check.passed))),
            failures: Vec::from_iter(failed),
        };
        let flaky = check.flaky.then(|| ("flaky".to_owned(), json!(true)));
        Ok(Grade {
            detail: flaky.into_iter().collect(),
            ..part.into()
        })
    }

    fn doubts(&self, assessment: &Assessment) -> Doubts {
        let doubt = "were judged by a flaky check, which has given two results for one patch; mend the check";
        let flaky = assessment.detail.get("flaky").map(|_| doubt.to_owned());
        Doubts {
            extras: flaky.into_iter().collect(),
            ..Doubts::default()
        }
    }
}
