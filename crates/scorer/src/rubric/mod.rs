//! A key's `rubric`: statements that a good answer makes true, each judged by a model or a program.

mod judge;
mod material;

use std::collections::{BTreeSet, HashMap, HashSet};

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};
use suite::{Case, Failure, Labels, Registry, Status, Suite, text};

use crate::{Diagnostic, Facts, Grade, Grader, Level, Part, Scorer, Subject, failure};
pub use judge::{Judge, Ungraded, Verdict};
pub use material::Material;

const NO_GRADER: &str = "a rubric needs a grader, and the suite has no model to take for one; add one, such as `grader: {kind: claude}`";

/// What a user agrees to before a paid grader judges `runs`.
pub fn estimate(grader: &suite::AgentSpec, runs: &str) -> String {
    format!(
        "The grader is called once for {runs}, and the budget covers that too. {}",
        runner::payer(grader)
    )
}

pub(crate) struct Rubrics {
    judge: Option<Judge>,
    /// The statements that several groups of cases have. Their failures are clusters of their own.
    shared: HashSet<String>,
}

impl Grader for Rubrics {
    fn open(_: &Registry, suite: Option<&Suite>) -> Result<Self> {
        let suite = suite.filter(|suite| suite.has_rubrics());
        let mut groups: HashMap<&String, BTreeSet<&str>> = HashMap::new();
        for case in suite.iter().flat_map(|suite| &suite.cases) {
            for statement in &case.key.rubric {
                groups.entry(statement).or_default().insert(case.unit());
            }
        }
        groups.retain(|_, groups| groups.len() >= Labels::GROUPS);
        let open =
            |suite: &Suite| Judge::new(suite, suite.config.effective_grader().context(NO_GRADER)?);
        Ok(Self {
            judge: suite.map(open).transpose()?,
            shared: groups.into_keys().cloned().collect(),
        })
    }

    fn applies_to(&self, case: &Case) -> bool {
        !case.key.rubric.is_empty()
    }

    fn standard(&self, _: &Case) -> Result<Value> {
        Ok(json!(self.judge.as_ref().map(Judge::id)))
    }

    fn reads_trace(&self) -> bool {
        false
    }

    fn grade(&self, subject: &Subject, facts: &mut Facts) -> Result<Grade> {
        let statements = &subject.case.key.rubric;
        // Nothing is paid to learn what no answer, or the same answer to every case, is worth.
        if subject.is_constant || subject.run.status != Status::Completed {
            let failures = vec![failure(Failure::UNMET_STATEMENT)];
            return Ok(Part::of_checks("rubric", 1, failures).into());
        }
        let verdicts: Vec<Verdict> = facts.observe("rubric", || {
            let Some((judge, store)) = self.judge.as_ref().zip(subject.store) else {
                bail!("a key with `rubric` needs a grader; score it in a suite");
            };
            let material = Material::of(subject.case, subject.run, store)?;
            Ok(judge.verdicts(&material, subject.gateway)?.0)
        })?;
        let judged = || statements.iter().zip(&verdicts);
        let unmet = |(statement, verdict): (&String, &Verdict)| Failure {
            subject: self.shared.get(statement).map(|it| text::clip(it, 100)),
            expected: Some(statement.clone()),
            reported: Some(verdict.reason.clone()),
            feedback: Some(format!("{statement:?} is not met: {}", verdict.reason)),
            ..failure(Failure::UNMET_STATEMENT)
        };
        let failures = judged().filter(|(_, it)| !it.met).map(unmet).collect();
        let account = judged().map(
            |(statement, it)| json!({"statement": statement, "met": it.met, "reason": it.reason}),
        );
        Ok(Grade {
            detail: [("rubric".to_owned(), account.collect())]
                .into_iter()
                .collect(),
            ..Part::of_checks("rubric", statements.len(), failures).into()
        })
    }

    fn validate(&self, suite: &Suite, _: &Scorer) -> Result<Vec<Diagnostic>> {
        let is_given = |case: &&Case| {
            let mut statements = case.key.rubric.iter();
            statements.any(|it| it.len() > 40 && case.prompt.contains(it.as_str()))
        };
        let message = "its prompt holds a statement of its rubric, so the instructions are not what is tested";
        let warn = |case: &Case| Diagnostic::new(Level::Warning, Some(&case.id), message);
        Ok(suite.cases.iter().filter(is_given).map(warn).collect())
    }
}
