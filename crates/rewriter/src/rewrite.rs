//! One call of the rewriter, and what comes of it.

use anyhow::{Context, Result};
use blamer::{Observation, Passage};
use runner::Gateway;
use serde::{Deserialize, Serialize};
use suite::{
    AgentSpec, Artifacts, Case, Digest, InputError, Labels, Request, Split, Store, Suite, Usage,
    text,
};

use crate::proposer::{Drafts, Job, Model, Proposer};
use crate::vet::{oversized, quote_description, vet};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", tag = "outcome")]
pub enum Proposed {
    /// The edited artifacts are in the store.
    Edit {
        edited: Digest,
    },
    NoEdit,
    Refused {
        reason: String,
    },
}

/// One checked edit, and what it cost.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Rewrite {
    #[serde(flatten)]
    pub outcome: Proposed,
    /// With secrets masked, and in a refused edit also the answers that it adds.
    pub diff: String,
    pub usage: Usage,
    /// The other edits that the same call gave.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub spares: Vec<String>,
}

/// Builds requests, calls the suite's proposer, and checks its edits.
pub struct Rewriter<'a> {
    pub(crate) suite: &'a Suite,
    pub(crate) store: &'a Store,
    pub(crate) guard: crate::leaks::Guard,
    pub(crate) labels: Labels,
    spec: &'a AgentSpec,
    gateway: Gateway,
    pub(crate) proposer: &'static dyn Proposer,
}

impl<'a> Rewriter<'a> {
    /// Refuses a suite whose rewriter could not be called, before anything is spent on runs.
    pub fn open(suite: &'a Suite, store: &'a Store, gateway: &Gateway) -> Result<Self> {
        let spec = suite.config.effective_rewriter().ok_or_else(|| {
            InputError::new(&suite.file, 1, "a `command` agent has no default rewriter", "add `rewriter: {kind: command, command: [PROGRAM]}`, or `rewriter: {kind: claude}`")
        })?;
        runner::ready(suite, spec).context("the rewriter cannot start")?;
        // An edit to such a file would also replace every byte that is no text.
        for name in suite.editable()? {
            text::require_text(
                &suite.layout.locate(name),
                &suite.artifacts.files()[name].bytes,
            )?;
        }
        let mut proposers = suite.registry.all::<&dyn Proposer>().copied();
        let rewriter = Self {
            labels: Labels::of(&suite.cases),
            suite,
            store,
            spec,
            proposer: proposers
                .find(|it| it.kind() == spec.kind)
                .unwrap_or(&Model),
            gateway: gateway.clone(),
            guard: crate::leaks::Guard::new(suite)?,
        };
        rewriter.proposer.check(&rewriter)?;
        Ok(rewriter)
    }

    pub fn spec(&self) -> &AgentSpec {
        self.spec
    }

    /// Text that may go to a rewriter.
    pub(crate) fn mask(&self, text: &str) -> String {
        self.guard.mask(&crate::leaks::redact(text))
    }

    /// `observations` are those from which the request was made.
    pub fn rewrite(
        &self,
        artifacts: &Artifacts,
        request: &Request,
        observations: &[Observation],
    ) -> Result<Rewrite> {
        let expected = self.scorers_answers(observations);
        let drafts = self.proposer.propose(&Job {
            request,
            rewriter: self,
            observations,
            expected: &expected,
        })?;
        self.checked(artifacts, request, drafts, &expected)
    }

    /// The deletion of a passage, for which no proposer is asked.
    pub fn delete(
        &self,
        artifacts: &Artifacts,
        artifact: &str,
        passage: &Passage,
    ) -> Result<Rewrite> {
        let text = artifacts.text(artifact).unwrap_or_default();
        let edited = artifacts.with_text(artifact, &passage.deleted_from(&text));
        self.stored(artifacts, &edited)
    }

    fn stored(&self, parent: &Artifacts, edited: &Artifacts) -> Result<Rewrite> {
        self.store.put_artifacts(edited)?;
        Ok(Rewrite {
            outcome: Proposed::Edit {
                edited: edited.digest(),
            },
            diff: crate::leaks::redact(&parent.diff(edited)),
            usage: Usage::default(),
            spares: Vec::new(),
        })
    }

    /// The first of an earlier call's spare edits, at no cost.
    pub fn spare(
        &self,
        artifacts: &Artifacts,
        request: &Request,
        observations: &[Observation],
        spares: &[String],
    ) -> Result<Rewrite> {
        let drafts = Drafts {
            text: spares
                .first()
                .map(|edit| crate::reply::apply(request, edit)),
            spares: spares.iter().skip(1).cloned().collect(),
            usage: Usage::default(),
        };
        self.checked(
            artifacts,
            request,
            drafts,
            &self.scorers_answers(observations),
        )
    }

    fn checked(
        &self,
        artifacts: &Artifacts,
        request: &Request,
        drafts: Drafts,
        expected: &[String],
    ) -> Result<Rewrite> {
        let Drafts {
            text,
            spares,
            usage,
        } = drafts;
        let proposed = text.unwrap_or(Ok(String::new()));
        let refused = |reason: &str, diff| Rewrite {
            outcome: Proposed::Refused {
                reason: self.mask(reason),
            },
            diff,
            usage,
            spares: spares.clone(),
        };
        let new = match proposed {
            Ok(new) if new.trim().is_empty() || new.trim() == request.content.trim() => {
                return Ok(Rewrite {
                    outcome: Proposed::NoEdit,
                    diff: String::new(),
                    usage,
                    spares: spares.clone(),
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
        if let Some(reason) = self.refusal(request, &new, expected)? {
            let masked = self.mask_added(&artifacts.diff(&edited), expected)?;
            return Ok(refused(&reason, text::clip(&masked, 4000)));
        }
        Ok(Rewrite {
            usage,
            spares,
            ..self.stored(artifacts, &edited)?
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
                    return Ok(crate::leaks::redact(&stretch.concat()));
                }
                let added: String = stretch.iter().map(|line| &line[1..]).collect();
                let masked = self
                    .guard
                    .mask_answers(&crate::leaks::redact(&added), expected)?;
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

    pub(crate) fn ask(&self, input: &str) -> Result<runner::Completion> {
        runner::ask(self.suite, &self.gateway, self.spec, input)
    }

    pub(crate) fn refusal(
        &self,
        request: &Request,
        new: &str,
        expected: &[String],
    ) -> Result<Option<String>> {
        let follows_imports = self.suite.config.agent.traits.follows_imports;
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
