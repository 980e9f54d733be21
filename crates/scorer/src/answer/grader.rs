//! A key's `answer` as a grader.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};
use serde_json::json;
use suite::key::{Answer, OneOrMany};
use suite::{Case, Failure, Labels, Registry, Suite};

use super::Reading;
use crate::{
    Assessment, ConstantReport, Diagnostic, Doubts, Facts, Grade, Grader, Level, Scorer, Subject,
    commonest,
};

/// How many of the commonest answers are tried as a constant reply, and how many one reply may list.
const TRIED: usize = 8;
const LISTED: usize = 100;

pub(crate) struct Answers;

impl Grader for Answers {
    fn open(_: &Registry, _: Option<&Suite>) -> Result<Self> {
        Ok(Self)
    }

    fn applies_to(&self, case: &Case) -> bool {
        case.key.answer.is_some()
    }

    fn reads_trace(&self) -> bool {
        false
    }

    fn grade(&self, subject: &Subject, _: &mut Facts) -> Result<Grade> {
        let Some(answer) = &subject.case.key.answer else {
            return Ok(Grade::default());
        };
        ensure!(
            answer.file.is_none() || subject.store.is_some(),
            "a key with `file` needs the run's working folder; score it in a suite"
        );
        let prompt = if subject.is_constant {
            ""
        } else {
            &subject.case.prompt
        };
        Ok(super::grade(answer, prompt, subject.run).into())
    }

    fn constant_reports(&self, cases: &[&Case]) -> Vec<ConstantReport> {
        let answers = || cases.iter().filter_map(|case| case.key.answer.as_ref());
        let mut reports = Vec::new();
        let replies = commonest(answers().filter_map(Answer::reply), TRIED);
        reports.extend(
            replies
                .into_iter()
                .map(|it| ConstantReport::new(it, "always the commonest answer")),
        );
        // A key that only looks for its words is met by a reply that lists everybody's.
        let sought = answers().filter(|answer| answer.contains.is_some() || answer.regex.is_some());
        let listed = commonest(sought.filter_map(Answer::reply), LISTED);
        if listed.len() > 1 {
            reports.push(ConstantReport::new(
                listed.join(";\n"),
                "a list of all the answers",
            ));
        }
        let mut fields: BTreeMap<&String, Vec<String>> = BTreeMap::new();
        for (path, value) in answers().flat_map(|answer| answer.json.iter().flatten()) {
            fields.entry(path).or_default().push(value.to_string());
        }
        let fields = fields.into_iter().map(|(path, values)| {
            format!(
                "{}: {}",
                json!(path),
                commonest(values.into_iter(), 1).concat()
            )
        });
        let object = Vec::from_iter(fields).join(", ");
        if !object.is_empty() {
            reports.push(ConstantReport::new(
                format!("{{{object}}}"),
                "the commonest value of each field",
            ));
        }
        reports
    }

    fn validate(&self, suite: &Suite, _: &Scorer) -> Result<Vec<Diagnostic>> {
        let labels = Labels::of(&suite.cases);
        let warning = |case: &Case| {
            let message = format!(
                "the prompt gives the answer away ({}); reword it",
                answer_in(case, &labels)?
            );
            Some(Diagnostic::new(Level::Warning, Some(&case.id), message))
        };
        Ok(suite.cases.iter().filter_map(warning).collect())
    }

    fn doubts(&self, assessment: &Assessment) -> Doubts {
        let doubt = |failure: &Failure| {
            let (reported, expected) = (failure.reported.as_ref()?, failure.expected.as_ref()?);
            (failure.kind == "wrong_answer").then(|| {
                format!("answer {reported:?} where the key expects {expected:?}; check the key")
            })
        };
        Doubts {
            contradictions: assessment.failures.iter().filter_map(doubt).collect(),
            extras: BTreeSet::new(),
        }
    }
}

/// An expected answer that an agent would meet by repeating its prompt.
fn answer_in(case: &Case, labels: &Labels) -> Option<String> {
    let answer = case.key.answer.as_ref()?;
    let prompt = Reading::of(&case.prompt);
    // A request about travel may well say "travel".
    let is_given = |text: &String| !labels.contains(text) && prompt.holds(text);
    let needed = answer
        .contains
        .as_ref()
        .map(OneOrMany::as_slice)
        .filter(|needed| needed.iter().all(is_given));
    // A short answer is often one of the choices that the question offers.
    let whole = (answer.exact.iter().chain(&answer.last))
        .flat_map(OneOrMany::as_slice)
        .find(|text| text.len() > 3 && is_given(text) && !prompt.holds("or"));
    needed
        .and_then(<[String]>::first)
        .or(whole)
        .map(|text| format!("{text:?}"))
}
