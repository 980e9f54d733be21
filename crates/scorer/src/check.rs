//! A case's `check`, which the runner has already run on the agent's files.

use anyhow::Result;
use suite::{Case, Failure, Registry, Suite};

use crate::{Facts, Grade, Grader, Part, Subject, failure};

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
        let failed = (!check.passed).then(|| Failure {
            reported: Some(check.output),
            ..failure("check_failed")
        });
        Ok(Part::of_checks("check", 1, Vec::from_iter(failed)).into())
    }
}
