//! Scans by Sigma rules, in this process.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Result, ensure};
use evidence::sigma::{Rule, Rules};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, json};
use suite::Digest;

use super::scan::{Texts, rule_texts, texts_at};
use super::{EventRecord, Job, Reader};
use crate::findings::level_rank;
use crate::mcp::bounds::{Bounds, Input};
use crate::mcp::{Settings, observe};

const EXTENSIONS: &[&str] = &[".yml", ".yaml"];
/// How many of the rules that matched the summary names.
const LISTED_RULES: usize = 10;

/// Sigma rules, with the hash of their texts.
#[derive(Clone)]
pub struct RulePack {
    pub rules: Arc<Rules>,
    digest: Digest,
}

impl RulePack {
    /// The rules of a file or a folder. It fails if none is usable.
    pub fn read(path: &Path) -> Result<Self> {
        Self::of(&texts_at(path, EXTENSIONS)?)
    }

    fn of(texts: &Texts) -> Result<Self> {
        // A public pack takes far longer to load than a log takes to scan, so the last one is kept.
        static LAST: Mutex<Option<RulePack>> = Mutex::new(None);
        let digests = texts.iter().flat_map(|(origin, text)| [origin, text]);
        let digest = Digest::of(Vec::from_iter(digests.map(|text| Digest::of(text).0)).concat());
        let mut last = LAST.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(pack) = last.as_ref().filter(|pack| pack.digest == digest) {
            return Ok(pack.clone());
        }
        let rules = Rules::compile(texts.iter().map(|(origin, text)| (&**origin, &**text)));
        let cause = rules
            .problems
            .first()
            .map_or("a rule needs a `title` and a `detection`", String::as_str);
        ensure!(!rules.is_empty(), "no usable Sigma rule: {cause}");
        let rules = Arc::new(rules);
        Ok(last.insert(Self { rules, digest }).clone())
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Sigma {
    /// Sigma rules as YAML text, or their path in the evidence; by default the server's rules.
    rules: Option<String>,
    #[serde(skip)]
    pack: Option<RulePack>,
}

#[derive(Serialize)]
struct Numbered<'a> {
    #[serde(flatten)]
    rule: &'a Rule,
    /// Its place among the rules, since titles and ids may repeat.
    number: usize,
}

#[derive(Serialize)]
struct Hit<'a> {
    rule: Numbered<'a>,
    #[serde(flatten)]
    event: EventRecord<'a>,
}

impl Reader for Sigma {
    const NAME: &str = "sigma_scan";
    const DESCRIPTION: &str = "The events that match Sigma rules, with totals by level and rule. A hit has the fields `rule` and `level`: `where: {level: [high, critical]}, group_by: [rule]` lists the grave rules that fired.";

    fn opens_containers(&self) -> bool {
        true
    }

    fn prepare(&mut self, _: &mut Input, bounds: &Bounds, settings: &Settings) -> Result<()> {
        let texts = rule_texts(
            self.rules.as_deref(),
            settings.sigma.as_deref(),
            EXTENSIONS,
            bounds,
        )?;
        let pack = self.pack.insert(RulePack::of(&texts)?);
        // The rules themselves name the execution, however they were given.
        self.rules = Some(pack.digest.to_string());
        Ok(())
    }

    fn read(&self, job: &mut Job<'_>) -> Result<()> {
        let Some(RulePack { rules, .. }) = &self.pack else {
            return Ok(());
        };
        let (mut events, mut hits) = (0_u64, BTreeMap::<usize, u64>::new());
        for event in job.input.files.iter().flat_map(|file| file.events()) {
            let Some(event) = job.sink.keep(event) else {
                continue;
            };
            events += 1;
            for number in rules.positions(&event) {
                *hits.entry(number).or_default() += 1;
                let rule = Numbered {
                    rule: &rules.as_slice()[number],
                    number,
                };
                let event_record = EventRecord::of(&event);
                job.sink.push(
                    observe::class_of(&event),
                    Hit {
                        rule,
                        event: event_record,
                    },
                )?;
            }
        }
        // One unreadable file among others is a problem to list, even if nothing matched.
        job.sink.unreadable.take_if(|_| events > 0);

        let mut fired = Vec::from_iter(
            hits.into_iter()
                .map(|(number, count)| (&rules.as_slice()[number], count)),
        );
        fired.sort_by_key(|(rule, count)| {
            std::cmp::Reverse((
                level_rank(rule.level.as_deref()),
                rule.level.is_some(),
                *count,
            ))
        });
        let mut by_level = Map::new();
        for alike in fired.chunk_by(|one, next| one.0.level == next.0.level) {
            let hits: u64 = alike.iter().map(|(_, count)| count).sum();
            let level = alike[0].0.level.clone().unwrap_or("none".to_owned());
            by_level.insert(level, json!({"rules": alike.len(), "hits": hits}));
        }
        let gravest = fired.iter().take(LISTED_RULES);
        let by_rule =
            Vec::from_iter(gravest.map(|(rule, count)| json!([count, rule.level, rule.title])));
        let skipped = Vec::from_iter(rules.problems.iter().chain(rules.failures()));
        job.sink.summarise("events", events)?;
        job.sink.summarise("by_level", by_level)?;
        job.sink.summarise("by_rule", by_rule)?;
        job.sink.summarise("rules_fired", fired.len())?;
        job.sink.summarise("rules", rules.len())?;
        job.sink.summarise("rules_skipped", skipped.len())?;
        job.sink
            .summarise("why_skipped", &skipped[..skipped.len().min(3)])
    }
}
