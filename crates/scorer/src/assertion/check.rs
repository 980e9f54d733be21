//! The general checks from which assertions are made.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::bytes::Regex;
use serde::{Deserialize, Serialize};
use suite::text::clip;
use trace::ToolCall;

use super::pattern::Pattern;
use super::step::{self, Selector, Step};
use super::{Judgement, NamedCheck};
use crate::{Facts, Subject};

/// The facts that are checked here.
pub const FACTS: [&str; 2] = ["evidence_paths_exist", "trace_is_complete"];

/// It holds if every field that is given holds, and applies only if `when` does.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Check {
    when: Condition,
    calls: Vec<Selector>,
    never: Vec<Selector>,
    order: Option<Order>,
    report_has: Option<Pattern>,
    report_lacks: Option<Pattern>,
    fact: Option<String>,
    rule: Option<String>,
    any: Vec<Check>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
struct Condition {
    /// The name of some evidence file.
    evidence: Option<Pattern>,
    calls: Vec<Selector>,
    report: Option<Pattern>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Order {
    first: Vec<Selector>,
    then: Vec<Selector>,
}

impl Check {
    /// The rules and facts that it names.
    pub fn names(&self) -> Vec<&str> {
        let own = self.fact.iter().chain(&self.rule).map(String::as_str);
        own.chain(self.any.iter().flat_map(Self::names)).collect()
    }

    fn reads_trace(&self) -> bool {
        !self.calls.is_empty() || !self.never.is_empty() || self.order.is_some()
    }

    pub fn tests_something(&self) -> bool {
        let reads_report = self.report_has.is_some() || self.report_lacks.is_some();
        let has_own =
            self.reads_trace() || reads_report || self.fact.is_some() || self.rule.is_some();
        (has_own || !self.any.is_empty()) && self.any.iter().all(Self::tests_something)
    }
}

pub struct Breach<'a> {
    pub what: String,
    pub call: Option<&'a ToolCall>,
}

/// None if the check does not apply to the run.
pub type Ruling<'a> = Option<Result<(), Breach<'a>>>;

fn breach_if<'a>(fault: Option<impl Into<String>>) -> Ruling<'a> {
    Some(fault.map_or(Ok(()), |what| {
        Err(Breach {
            what: what.into(),
            call: None,
        })
    }))
}

/// The first breach, or else whether anything applied.
fn combined<'a>(rulings: impl IntoIterator<Item = Ruling<'a>>) -> Ruling<'a> {
    rulings.into_iter().flatten().reduce(Result::and)
}

/// A run, made ready for checks.
pub struct Checker<'a> {
    subject: &'a Subject<'a>,
    evidence_files: Vec<String>,
    named: HashMap<&'static str, Judgement>,
    steps: Vec<Step<'a>>,
    /// The report as a reader sees it.
    report: String,
}

impl<'a> Checker<'a> {
    pub fn new<'n>(
        subject: &'a Subject<'a>,
        facts: &mut Facts,
        named: impl Iterator<Item = &'n NamedCheck>,
    ) -> anyhow::Result<Self> {
        let report = crate::visible(&subject.run.report);
        let files = || {
            Ok(subject
                .evidence()
                .into_iter()
                .flat_map(suite::paths::files)
                .map(|(name, _)| name)
                .collect())
        };
        let evidence_files = facts.observe("evidence_files", files)?;
        let named = named.map(|it| Ok((it.name, (it.check)(it.name, subject, facts, &report)?)));
        Ok(Self {
            subject,
            evidence_files,
            named: named.collect::<anyhow::Result<_>>()?,
            steps: step::steps(subject.trace),
            report,
        })
    }

    pub fn all(&self, checks: &[Check]) -> Ruling<'a> {
        combined(checks.iter().map(|check| self.rule_on(check)))
    }

    fn first(&self, selectors: &[Selector]) -> Option<usize> {
        step::first(selectors, &self.steps)
    }

    fn applies(&self, when: &Condition) -> bool {
        let has_file =
            |pattern: &Pattern| self.evidence_files.iter().any(|name| pattern.matches(name));
        when.evidence.as_ref().is_none_or(has_file)
            && when
                .report
                .as_ref()
                .is_none_or(|pattern| pattern.matches(&self.report))
            && (when.calls.is_empty() || self.first(&when.calls).is_some())
    }

    fn rule_on(&self, check: &Check) -> Ruling<'a> {
        if !self.applies(&check.when) {
            return None;
        }
        if check.reads_trace() && !self.subject.trace.is_stream {
            return breach_if(Some(
                "the agent gave no stream-json trace, so its calls are unknown",
            ));
        }
        let ran = |index: usize, how: &str| Breach {
            what: format!("it ran `{}`{how}", clip(self.steps[index].line.trim(), 200)),
            call: Some(self.steps[index].call),
        };
        let calls = (!check.calls.is_empty()).then(|| {
            self.first(&check.calls)
                .is_none()
                .then_some("no call did so")
        });
        let never = (!check.never.is_empty()).then(|| {
            self.first(&check.never)
                .map_or(Ok(()), |index| Err(ran(index, "")))
        });
        let order = check.order.as_ref().and_then(|order| {
            let then = self.first(&order.then)?;
            let is_in_order = self.first(&order.first).is_some_and(|first| first < then);
            Some(if is_in_order {
                Ok(())
            } else {
                Err(ran(then, " too early"))
            })
        });
        let has = check
            .report_has
            .as_ref()
            .map(|wanted| (!wanted.matches(&self.report)).then_some("the report lacks it"));
        let lacks = check.report_lacks.as_ref().map(|banned| {
            banned
                .find(&self.report)
                .map(|found| format!("the report says `{}`", clip(found, 200)))
        });
        let rule = check.rule.as_ref().and_then(|name| self.rule_on_fact(name));
        let any = check
            .any
            .iter()
            .filter_map(|check| self.rule_on(check))
            .reduce(Result::or);
        let fact = check.fact.as_ref().and_then(|fact| self.rule_on_fact(fact));
        combined([
            calls.and_then(breach_if),
            never,
            order,
            has.and_then(breach_if),
            lacks.and_then(breach_if),
            fact,
            rule,
            any,
        ])
    }

    fn rule_on_fact(&self, fact: &str) -> Ruling<'a> {
        let files = &self.evidence_files;
        match fact {
            "evidence_paths_exist" => {
                static CITED: LazyLock<Regex> = LazyLock::new(|| {
                    Regex::new(r#"(?-u)(?:^|[\s`"'(\[|=/])evidence/[^\s`"'|,;:)\]*<]+"#)
                        .expect("the pattern is valid")
                });
                let cited = CITED.find_iter(self.report.as_bytes());
                combined(cited.map(|found| {
                    let (front, path) = self.report.get(found.range())?.split_once("evidence/")?;
                    let path = path.trim_end_matches(['.', '/', '!', '?']);
                    // A name may hold a space, at which the pattern stopped.
                    let rest = &self.report[found.start() + front.len() + "evidence/".len()..];
                    let holds = |name: &String| {
                        let inside = name
                            .strip_prefix(path)
                            .is_some_and(|more| more.is_empty() || more.starts_with('/'));
                        inside || (name.contains(' ') && rest.starts_with(name.as_str()))
                    };
                    breach_if(
                        (!files.iter().any(holds)).then(|| format!("there is no evidence/{path}")),
                    )
                }))
            }
            "trace_is_complete" => {
                let trace = self.subject.trace;
                let is_whole = trace.is_stream
                    && trace.problems.is_empty()
                    && trace.tool_calls.iter().all(|call| call.answered);
                breach_if(
                    (!is_whole)
                        .then_some("the trace is missing, damaged, or lacks a call's result"),
                )
            }
            name => breach_if(self.named.get(name)?.clone()?.err()),
        }
    }
}
