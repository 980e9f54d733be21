//! promptfoo's assertions, as the checks of a key.

use anyhow::{Context, Result, bail, ensure};
use regex::escape;
use serde_json::{Map, Value, json};

use unicode_normalization::UnicodeNormalization;

use super::promptfoo::{Folder, render};
use super::{items, other_fields, pattern, text_of};
use crate::{Candidate, Intake};

/// The types that a sheet's cell can begin with. Any other cell is the whole expected output.
const TYPES: &str = "equals contains icontains contains-any contains-all icontains-any icontains-all regex \
    starts-with is-json contains-json is-sql is-xml is-refusal llm-rubric grade g-eval factuality javascript fn eval \
    python similar cost latency levenshtein rouge-n bleu perplexity webhook classifier moderation answer-relevance \
    model-graded-closedqa model-graded-factuality context-recall context-relevance context-faithfulness skill-used \
    contains-html contains-sql contains-xml is-html is-valid-function-call is-valid-openai-function-call \
    is-valid-openai-tools-call finish-reason word-count ruby gleu meteor perplexity-score select-best guardrails \
    conversation-relevance search-rubric";

/// The fields that are carried over, or that change no grade.
const FIELDS: &str = "type $ref value assert weight threshold transform metric description";

/// A type as promptfoo spells it, however it was typed: `Contains.`, `containsAny`, `not_equals`.
fn spelt(typed: &str) -> String {
    let letters = |text: &str| {
        String::from_iter(text.nfkc().filter(|it| it.is_alphanumeric())).to_lowercase()
    };
    let typed_letters = letters(typed);
    let kinds = TYPES.split_whitespace().chain(["assert-set"]);
    let mut kinds = kinds.flat_map(|kind| [kind.to_owned(), format!("not-{kind}")]);
    kinds
        .find(|kind| kind.replace('-', "") == typed_letters)
        .unwrap_or(typed.to_owned())
}

/// From a cell such as `contains: Paris` or `similar(0.8): Hello`.
pub(super) fn from_cell(cell: &str) -> Value {
    let (head, value) = cell.split_once(':').unwrap_or((cell, ""));
    let kind = head.split('(').next().unwrap_or(head);
    // A cell such as `Python` is an answer.
    let kind = if cell.contains(':') {
        spelt(kind)
    } else {
        kind.to_owned()
    };
    match TYPES
        .split_whitespace()
        .any(|it| it == kind.trim_start_matches("not-"))
    {
        true => json!({"type": kind, "value": value.trim()}),
        false if cell.starts_with("file://") => json!({"type": "javascript"}),
        false => json!({"type": "equals", "value": cell}),
    }
}

pub(super) fn add_all(
    intake: &mut Intake,
    candidate: &mut Candidate,
    asserts: &[Value],
    variables: &Map<String, Value>,
    folder: &Folder,
) {
    for assert in asserts {
        let kind = spelt(
            assert["type"]
                .as_str()
                .or(assert["$ref"].as_str())
                .unwrap_or_default(),
        );
        let source = format!("{}, assertion `{kind}`", candidate.source);
        for field in other_fields(assert, FIELDS) {
            intake.skip(&source, format!("its `{field}` cannot be carried over"));
        }
        if assert["weight"] == 0 {
            intake.note(&source, "it has no weight, so it is left out");
        } else if kind == "assert-set" && assert["threshold"].is_null() {
            add_all(
                intake,
                candidate,
                items(&assert["assert"]),
                variables,
                folder,
            );
        } else if let Err(error) = add(intake, candidate, assert, variables, folder) {
            intake.skip(&source, format!("{error:#}"));
        } else if assert["weight"].as_f64().is_some_and(|it| it != 1.0)
            || !assert["threshold"].is_null()
        {
            intake.skip(&source, "its weight or threshold is left out, since each check is met or not, and weighs the same");
        }
    }
}

fn add(
    intake: &Intake,
    candidate: &mut Candidate,
    assert: &Value,
    variables: &Map<String, Value>,
    folder: &Folder,
) -> Result<()> {
    let written = &*spelt(assert["type"].as_str().context("it has no `type`")?);
    let (kind, holds) = written
        .strip_prefix("not-")
        .map_or((written, true), |kind| (kind, false));
    ensure!(
        assert["transform"].is_null(),
        "it is about what a program makes of the output"
    );
    let values = || {
        let value = folder.resolve(&assert["value"])?;
        let texts: Vec<_> = items(&value)
            .iter()
            .map(|it| render(&text_of(it), variables))
            .collect::<Result<_>>()?;
        ensure!(
            texts.iter().any(|it| !it.trim().is_empty()),
            "it has no value"
        );
        Ok(texts)
    };
    let listed = || {
        let split = |text: &String| Vec::from_iter(text.split(',').map(|it| it.trim().to_owned()));
        values().map(|texts| {
            if assert["value"].is_array() {
                texts
            } else {
                texts.iter().flat_map(split).collect()
            }
        })
    };
    let flags = if kind.starts_with("icontains") {
        "i"
    } else {
        ""
    };
    match (kind.replace("icontains", "contains").as_str(), holds) {
        ("equals", true) if assert["value"].is_object() => {
            let known = candidate.answer("json");
            ensure!(
                known.is_null() || *known == assert["value"],
                "the answer has to equal another object as well"
            );
            *known = assert["value"].clone();
        }
        ("equals", true)
            if candidate
                .line
                .answer
                .as_ref()
                .is_none_or(|it| it["exact"].is_null()) =>
        {
            *candidate.answer("exact") = values()?.concat().into();
        }
        ("equals", _) => candidate.expect_pattern(
            format!(r"(?-i)\A\s*{}\s*\z", escape(&values()?.concat())),
            holds,
        ),
        // A key's own `contains` looks for whole words, and promptfoo's for any part of the text.
        ("contains", _) | ("contains-all", true) | ("contains-any", false) => {
            let texts = if kind.ends_with("contains") {
                values()?
            } else {
                listed()?
            };
            for text in texts {
                candidate.expect_pattern(pattern(&escape(&text), flags)?, holds);
            }
        }
        ("contains-any", true) => {
            let choices = Vec::from_iter(listed()?.iter().map(|it| escape(it))).join("|");
            candidate.expect_pattern(pattern(&choices, flags)?, true);
        }
        ("regex", _) => candidate.expect_pattern(pattern(&values()?.concat(), "")?, holds),
        ("starts-with", _) => {
            candidate.expect_pattern(format!(r"(?-i)\A{}", escape(&values()?.concat())), holds)
        }
        ("llm-rubric" | "grade" | "g-eval" | "model-graded-closedqa", _) => {
            let opening = if holds {
                ""
            } else {
                "This is not true of the answer: "
            };
            candidate
                .line
                .rubric
                .extend(values()?.iter().map(|it| format!("{opening}{}", it.trim())));
        }
        ("factuality" | "model-graded-factuality", true) => {
            candidate.line.rubric.push(format!(
                "The answer agrees in its facts with this: {}",
                values()?.concat().trim()
            ));
        }
        ("skill-used", _) => {
            for name in values()? {
                let skill = intake
                    .skill(&name)
                    .with_context(|| format!("the suite has no skill `{name}`"))?;
                candidate.line.triggers.insert(skill, holds);
            }
        }
        ("javascript" | "python" | "ruby" | "fn" | "eval", _) => {
            bail!("it is a program; a key's `command` can run one")
        }
        _ => bail!("siftloop has no check like it"),
    }
    Ok(())
}
