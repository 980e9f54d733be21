//! A key's `triggers`: whether each skill loaded when it should, and only then.

use anyhow::Result;
use suite::{Case, Failure, Registry, Suite};

use crate::{Diagnostic, Facts, Grade, Grader, Level, Part, Scorer, Subject, failure};

pub(crate) struct Triggers;

/// A plugin's skill is loaded as `plugin:skill`, and a case may name it either way.
fn bare(skill: &str) -> &str {
    skill.rsplit(':').next().unwrap_or(skill)
}

impl Grader for Triggers {
    fn open(_: &Registry, _: Option<&Suite>) -> Result<Self> {
        Ok(Self)
    }

    fn applies_to(&self, case: &Case) -> bool {
        !case.key.triggers.is_empty()
    }

    fn grade(&self, subject: &Subject, _: &mut Facts) -> Result<Grade> {
        let (wanted, trace) = (&subject.case.key.triggers, subject.trace);
        let check = |(skill, should_load): (&String, &bool)| {
            let loaded = trace.skills_loaded.iter().any(|it| bare(it) == bare(skill));
            let (kind, expected) = match should_load {
                true => (Failure::MISSED_LOAD, "loads"),
                false => (Failure::WRONG_LOAD, "does not load"),
            };
            let reported = match loaded {
                _ if !trace.is_stream && !subject.is_constant => {
                    "the agent gave no trace, so its loads are unknown"
                }
                _ if loaded == *should_load => return None,
                true => "it loaded",
                false => "it did not load",
            };
            Some(Failure {
                subject: Some(bare(skill).to_owned()),
                skill: Some(bare(skill).to_owned()),
                expected: Some(format!("the skill `{skill}` {expected} for this prompt")),
                reported: Some(reported.to_owned()),
                ..failure(kind)
            })
        };
        let failures = wanted.iter().filter_map(check).collect();
        Ok(Part::of_checks("triggers", wanted.len(), failures).into())
    }

    fn validate(&self, suite: &Suite, _: &Scorer) -> Result<Vec<Diagnostic>> {
        let known = Vec::from_iter(suite.artifacts.skills());
        let mut found = Vec::new();
        for case in &suite.cases {
            let named = case.key.triggers.keys();
            for skill in named.filter(|it| !known.iter().any(|name| bare(name) == bare(it))) {
                let message = format!(
                    "`triggers` names the skill `{skill}`, and the instructions have only these: {}",
                    known.join(", ")
                );
                found.push(Diagnostic::new(Level::Error, Some(&case.id), message));
            }
        }
        Ok(found)
    }
}
