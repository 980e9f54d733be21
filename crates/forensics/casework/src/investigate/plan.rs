//! The plan of a round, its critique, and the words in which the engines are given it.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use evidence::EvidenceFile;
use evidence::indicators::attack::Catalogue;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::investigate::quorum::Judged;

const DRAFTS: u32 = 2;
/// The most model calls that planning one round takes: each draft, and its critique.
pub const MAX_CALLS: u32 = 2 * DRAFTS;
const LISTED_FILES: usize = 60;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    pub hypotheses: Vec<Hypothesis>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Hypothesis {
    pub statement: String,
    #[serde(default)]
    pub innocent: bool,
    pub technique: Option<String>,
    /// The tools that would confirm or refute it.
    #[serde(default)]
    pub tools: Vec<String>,
}

/// What a round is about. Engines are told where to look, and never who said what, so that their
/// agreement is still their own.
pub struct Brief<'a> {
    pub question: &'a str,
    pub files: &'a [EvidenceFile],
    /// What the rules found, or what is contested.
    pub leads: Vec<&'a Judged>,
    pub round: u32,
}

/// The JSON object in a model's reply, which may have words or a fence around it.
fn object_in<T: DeserializeOwned>(reply: &str) -> Result<T, String> {
    serde_json::from_value(scorer::json_in(reply).unwrap_or_default())
        .map_err(|error| format!("the reply is not the JSON that was asked for: {error}"))
}

impl Brief<'_> {
    /// The readers that fit the evidence.
    pub fn readers(&self) -> BTreeSet<&'static str> {
        self.files
            .iter()
            .flat_map(|file| crate::mcp::tools_for(file.format))
            .copied()
            .collect()
    }

    fn facts(&self) -> Value {
        let mut formats: BTreeMap<_, u64> = BTreeMap::new();
        self.files
            .iter()
            .for_each(|file| *formats.entry(file.format.name()).or_default() += 1);
        let files = self.files.iter().take(LISTED_FILES).map(|file| &file.name);
        let leads = self.leads.iter().map(|lead| {
            let cited = lead.assessed.citations.iter();
            let sources = BTreeSet::from_iter(cited.clone().map(|cited| &cited.source));
            let around = cited.filter_map(|cited| cited.time).min();
            let technique = lead.technique();
            json!({"technique": technique, "files": sources, "around": around})
        });
        json!({
            "question": self.question,
            "round": self.round,
            "files_by_format": formats,
            "files": Vec::from_iter(files),
            "tools": self.readers(),
            "unsettled": Vec::from_iter(leads),
        })
    }

    /// The plan that needs no model.
    pub fn plain_plan(&self) -> Plan {
        let hypothesis = |statement: &str, innocent, technique| Hypothesis {
            statement: statement.to_owned(),
            innocent,
            technique,
            tools: self.readers().into_iter().map(str::to_owned).collect(),
        };
        let techniques = BTreeSet::from_iter(
            self.leads
                .iter()
                .filter_map(|lead| lead.technique().map(str::to_owned)),
        );
        let leads = techniques
            .into_iter()
            .map(|id| hypothesis("An intruder used this technique.", false, Some(id)));
        let general = [
            hypothesis("The evidence shows an intrusion.", false, None),
            hypothesis(
                "All of it is ordinary use, administration or software.",
                true,
                None,
            ),
        ];
        Plan {
            hypotheses: leads.chain(general).collect(),
        }
    }

    /// What code can hold against a plan.
    fn faults(&self, plan: &Plan) -> Vec<String> {
        let mut faults = Vec::new();
        for (innocent, kind) in [(true, "an innocent"), (false, "a malicious")] {
            if !plan.hypotheses.iter().any(|one| one.innocent == innocent) {
                faults.push(format!("the plan needs {kind} hypothesis"));
            }
        }
        for Hypothesis {
            statement,
            technique,
            tools,
            ..
        } in &plan.hypotheses
        {
            let unknown = technique
                .iter()
                .filter(|id| Catalogue::bundled().get(id).is_none());
            faults.extend(unknown.map(|id| format!("ATT&CK has no technique {id}")));
            let unknown = tools
                .iter()
                .filter(|name| crate::mcp::TOOLS.iter().all(|tool| tool.name != *name));
            faults.extend(unknown.map(|name| format!("there is no tool {name}")));
            faults.extend(
                tools
                    .is_empty()
                    .then(|| format!("no tool would test \"{statement}\"")),
            );
        }
        faults
    }

    /// Has the planner draft and the critic object, until a draft stands or the drafts run out.
    /// Gives the last sound draft, or else the plain plan, with every objection.
    pub fn plan(
        &self,
        mut ask: impl FnMut(Role, &str) -> Result<String>,
    ) -> Result<(Plan, Vec<String>)> {
        #[derive(Deserialize)]
        struct Critique {
            objections: Vec<String>,
        }
        let (mut plan, mut critique) = (self.plain_plan(), Vec::new());
        for _ in 0..DRAFTS {
            let mut facts = self.facts();
            facts["objections_to_earlier_drafts"] = json!(critique);
            let reply = ask(
                Role::Planner,
                &format!("{}\n{facts}", include_str!("prompts/plan.md")),
            )?;
            let draft = object_in::<Plan>(&reply);
            let mut objections = draft
                .as_ref()
                .map_or_else(|fault| vec![fault.clone()], |draft| self.faults(draft));
            if let Some(draft) = draft.ok().filter(|_| objections.is_empty()) {
                let request = json!({"case": self.facts(), "plan": draft});
                let reply = ask(
                    Role::Critic,
                    &format!("{}\n{request}", include_str!("prompts/critique.md")),
                )?;
                plan = draft;
                match object_in::<Critique>(&reply) {
                    Ok(critique) => objections = critique.objections,
                    Err(fault) => critique.push(format!("the critic gave no critique: {fault}")),
                }
            }
            if objections.is_empty() {
                break;
            }
            critique.extend(
                objections
                    .iter()
                    .take(10)
                    .map(|objection| suite::text::clip(objection, 500)),
            );
        }
        Ok((plan, critique))
    }

    pub fn engine_prompt(&self, plan: &Plan) -> String {
        let request = json!({"case": self.facts(), "plan": plan});
        format!("{}\n{request}", include_str!("prompts/engine.md"))
    }
}

#[derive(Clone, Copy)]
pub enum Role {
    Planner = 0,
    Critic = 1,
}
