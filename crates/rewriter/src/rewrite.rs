//! One call of the rewriter, and what comes of it.

use std::collections::HashMap;

use anyhow::{Context, Result, ensure};
use blamer::Observation;
use runner::Gateway;
use serde::{Deserialize, Serialize};
use suite::{
    AgentKind, AgentSpec, Artifacts, Case, Digest, InputError, Labels, Request, Split, Store,
    Suite, Usage, reasoning, text,
};

use crate::examples::{self, Labelled};
use crate::reply;
use crate::vet::{oversized, quote_description, vet};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", tag = "outcome")]
pub enum Outcome {
    /// The edited artifacts are in the store.
    Edit {
        edited: Digest,
    },
    NoEdit,
    Refused {
        reason: String,
    },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Rewrite {
    #[serde(flatten)]
    pub outcome: Outcome,
    /// With secrets masked, and in a refused edit also the answers that it adds.
    pub diff: String,
    pub usage: Usage,
}

pub struct Rewriter<'a> {
    pub(crate) suite: &'a Suite,
    pub(crate) store: &'a Store,
    pub(crate) guard: leaks::Guard,
    pub(crate) labels: Labels,
    spec: &'a AgentSpec,
    gateway: Gateway,
}

impl<'a> Rewriter<'a> {
    /// Refuses a suite whose rewriter could not be called, before anything is spent on runs.
    pub fn open(suite: &'a Suite, store: &'a Store, gateway: &Gateway) -> Result<Self> {
        let spec = suite.config.effective_rewriter().ok_or_else(|| {
            InputError::new(&suite.file, 1, "a `command` agent has no default rewriter", "add `rewriter: {kind: command, command: [PROGRAM]}`, or `rewriter: {kind: claude}`")
        })?;
        runner::ready(suite, spec).context("the rewriter cannot start")?;
        // An edit to such a file would also replace every byte that is no text.
        for name in suite.artifacts.editable() {
            text::require_text(
                &suite.layout.locate(name),
                &suite.artifacts.files()[name].bytes,
            )?;
        }
        let labels = Labels::of(&suite.cases);
        ensure!(
            spec.kind != AgentKind::Examples || labelled_cases(suite, &labels).next().is_some(),
            "the `examples` rewriter needs labels, which are answers that {} groups of cases share, and no train case has one; add such cases, or name a model as `rewriter`",
            Labels::GROUPS
        );
        Ok(Self {
            labels,
            suite,
            store,
            spec,
            gateway: gateway.clone(),
            guard: leaks::Guard::new(suite)?,
        })
    }

    pub fn spec(&self) -> &AgentSpec {
        self.spec
    }

    /// Text that may go to a rewriter.
    pub(crate) fn mask(&self, text: &str) -> String {
        self.guard.mask(&leaks::redact(text))
    }

    /// `observations` are those from which the request was made.
    pub fn rewrite(
        &self,
        artifacts: &Artifacts,
        request: &Request,
        observations: &[Observation],
    ) -> Result<Rewrite> {
        let expected = self.scorers_answers(observations);
        let (proposed, usage) = self.call(request, observations, &expected)?;
        let refused = |reason: &str, diff| Rewrite {
            outcome: Outcome::Refused {
                reason: self.mask(reason),
            },
            diff,
            usage,
        };
        let new = match proposed {
            Ok(new) if new.trim().is_empty() || new.trim() == request.content.trim() => {
                return Ok(Rewrite {
                    outcome: Outcome::NoEdit,
                    diff: String::new(),
                    usage,
                });
            }
            // Comparing a runaway reply line by line could take longer than the run that it saves.
            Ok(new) if new.len() > 2 * request.max_bytes => {
                return Ok(refused(&oversized(request, &new), String::new()));
            }
            Ok(new) => quote_description(&request.content, &new),
            Err(reason) => return Ok(refused(&reason, String::new())),
        };
        let edited = artifacts.with_text(&request.artifact, &new);
        let diff = artifacts.diff(&edited);
        if let Some(reason) = self.refusal(request, &new, &expected)? {
            let masked = self.mask_added(&diff, &expected)?;
            return Ok(refused(&reason, text::clip(&masked, 4000)));
        }
        self.store.put_artifacts(&edited)?;
        Ok(Rewrite {
            outcome: Outcome::Edit {
                edited: edited.digest(),
            },
            diff: leaks::redact(&diff),
            usage,
        })
    }

    /// A refused diff for the ledger. The lines that it does not add are the user's own text.
    fn mask_added(&self, diff: &str, expected: &[String]) -> Result<String> {
        let lines: Vec<_> = diff.split_inclusive('\n').collect();
        let is_added = |line: &str| line.starts_with('+') && !line.starts_with("+++ b/");
        let stretches = lines.chunk_by(|one, next| is_added(one) == is_added(next));
        stretches
            .map(|stretch| {
                if !is_added(stretch[0]) {
                    return Ok(leaks::redact(&stretch.concat()));
                }
                let added: String = stretch.iter().map(|line| &line[1..]).collect();
                let masked = self.guard.mask_answers(&leaks::redact(&added), expected)?;
                Ok(masked.lines().map(|line| format!("+{line}\n")).collect())
            })
            .collect()
    }

    /// The answers that `command` scorers said they expected, unless they are labels.
    fn scorers_answers(&self, observations: &[Observation]) -> Vec<String> {
        let mut answers = Vec::new();
        for run in observations {
            if let Some(case) = self
                .suite
                .case(&run.case)
                .filter(|it| it.key.command.is_some())
            {
                let expected = run.failures.iter().filter_map(|it| it.expected.clone());
                answers.extend(expected.map(|answer| (case.unit(), answer)));
            }
        }
        let labels = Labels::among(answers.iter().cloned());
        let answers = answers.into_iter().map(|(_, answer)| answer);
        answers
            .filter(|it| !labels.contains(it) && !self.labels.contains(it))
            .collect()
    }

    /// The file's new text, or why the reply gives none.
    fn call(
        &self,
        request: &Request,
        observations: &[Observation],
        expected: &[String],
    ) -> Result<(Result<String, String>, Usage)> {
        let free = |text: Option<String>| (Ok(text.unwrap_or_default()), Usage::default());
        Ok(match self.spec.kind {
            AgentKind::Baseline => free(baseline::rewrite(request)),
            AgentKind::Examples => {
                let may_add = |lines: &str| {
                    let new = format!("{}\n{lines}", request.content);
                    let uncapped = Request {
                        max_bytes: usize::MAX,
                        ..request.clone()
                    };
                    self.refusal(&uncapped, &new, expected)
                        .is_ok_and(|reason| reason.is_none())
                };
                free(examples::propose(
                    request,
                    &self.labelled(observations)?,
                    &may_add,
                ))
            }
            AgentKind::Command => {
                let answer = runner::ask(
                    self.suite,
                    &self.gateway,
                    self.spec,
                    &serde_json::to_string(request)?,
                )?;
                (Ok(text::decode(answer.text.as_bytes())), answer.usage)
            }
            AgentKind::Claude | AgentKind::OpenAi => {
                let answer = runner::ask(
                    self.suite,
                    &self.gateway,
                    self.spec,
                    &reply::prompt(request)?,
                )?;
                (reply::apply(request, &answer.text), answer.usage)
            }
        })
    }

    /// The train cases whose answer is a label, each with its worst run if it has one.
    fn labelled(&self, observations: &[Observation]) -> Result<Vec<Labelled>> {
        let mut worst: HashMap<&str, &Observation> = HashMap::new();
        for run in observations {
            let known = worst.entry(&run.case).or_insert(run);
            *known = if run.score < known.score { run } else { known };
        }
        let describe = |(case, label): (&Case, String)| {
            let run = worst.get(case.id.as_str());
            let stored = run
                .map(|run| self.store.run(run.run))
                .transpose()?
                .flatten();
            Ok(Labelled {
                prompt: case.prompt.clone(),
                label,
                reply: stored.map(|run| reasoning::strip(&run.report).trim().to_owned()),
                is_wrong: run.is_some_and(|run| run.score < 1.0),
            })
        };
        labelled_cases(self.suite, &self.labels)
            .map(describe)
            .collect()
    }

    fn refusal(&self, request: &Request, new: &str, expected: &[String]) -> Result<Option<String>> {
        // An `openai` agent is sent its instructions as they are.
        let follows_imports = self.suite.config.agent.kind != AgentKind::OpenAi;
        let change = match vet(request, new, follows_imports) {
            Ok(change) => change,
            Err(reason) => return Ok(Some(reason)),
        };
        let leaks = self.guard.check(&change.added, expected)?;
        Ok(leaks
            .first()
            .map(|leak| format!("it holds what no instruction may: {leak}")))
    }
}

/// The train cases whose answer is a label, each with that label.
pub(crate) fn labelled_cases<'a>(
    suite: &'a Suite,
    labels: &'a Labels,
) -> impl Iterator<Item = (&'a Case, String)> {
    let answered = suite
        .split(Split::Train)
        .filter_map(|case| Some((case, case.key.answer.as_ref()?.value()?)));
    answered.filter(|(_, answer)| labels.contains(answer))
}
