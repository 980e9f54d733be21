//! The baseline agent: it loads the skills that fit the evidence, and runs their rules over it.

mod log;
mod report;
mod scan;

use std::path::Path;

use anyhow::Result;
use serde_json::json;
use suite::{Artifacts, Digest, markdown};
use trace::{Ending, Init, Writer};

use crate::baseline::rulebook::Rulebook;
use crate::baseline::{Cache, source};
use log::{Heads, Logs};
use scan::Scan;

/// The agent. It keeps what it has parsed, since a loop runs it on the same cases many times.
#[derive(Default)]
pub struct Examiner {
    heads: Heads,
    /// Each skill's name and description.
    listings: Cache<Digest, Vec<(String, String)>, 16>,
    /// The books of the sets of skills that runs have loaded.
    rulebooks: Cache<(Digest, Vec<String>), Rulebook, 64>,
}

impl Examiner {
    /// One run, as a stream-json trace. Of the prompt it reads only the times of the alerts.
    pub fn investigate(
        &self,
        artifacts: &Artifacts,
        prompt: &str,
        evidence: Option<&Path>,
    ) -> Result<String> {
        let logs = evidence.map(|path| Logs::open(path, &self.heads));
        let logs = logs.transpose()?.unwrap_or_default();
        let listing = self.listings.get(&artifacts.digest()).unwrap_or_else(|| {
            self.listings
                .insert(artifacts.digest(), listing(artifacts), 1)
        });
        let sources = logs.sources();
        let is_fit =
            |description: &str| sources.iter().any(|names| source::fits(description, names));
        let skills: Vec<_> = listing
            .iter()
            .filter(|(_, description)| is_fit(description))
            .map(|(name, _)| name.as_str())
            .collect();
        let key = (
            artifacts.digest(),
            skills.iter().map(|&name| name.to_owned()).collect(),
        );
        let book = self.rulebooks.get(&key).unwrap_or_else(|| {
            self.rulebooks
                .insert(key, Rulebook::loaded(artifacts, &skills), 1)
        });
        let scan = Scan::of(&book, &logs, prompt);

        let mut trace = Writer::new(&Init {
            model: "baseline".to_owned(),
            tools: ["Skill", "list_evidence", "sigma_scan"]
                .map(str::to_owned)
                .into(),
            skills: listing.iter().map(|(name, _)| name.clone()).collect(),
            ..Init::default()
        });
        trace.call(
            "list_evidence",
            &json!({"path": "evidence"}),
            &logs.inventory(),
            false,
        );
        for skill in [None].into_iter().chain(skills.iter().copied().map(Some)) {
            if let Some(name) = skill {
                trace.skill(name, "Its fenced Sigma rules are loaded.");
            }
            let input = json!({"path": "evidence", "rules": skill.unwrap_or("global")});
            trace.call("sigma_scan", &input, &scan.output(skill), false);
        }
        Ok(String::from_utf8(
            trace.finish(Ending::Answer(report::write(&scan))),
        )?)
    }
}

fn listing(artifacts: &Artifacts) -> Vec<(String, String)> {
    let entry = |name: &str| {
        Some((
            name.to_owned(),
            markdown::description(&artifacts.text(&Artifacts::skill_path(name))?)?,
        ))
    };
    artifacts.skills().filter_map(entry).collect()
}
