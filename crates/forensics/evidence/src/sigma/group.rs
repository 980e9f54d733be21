//! The rules of one log source, compiled when its first event turns up. A public pack covers over a
//! hundred sources, and a case holds a few of them.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use rsigma_eval::{CompiledRule, Engine, evaluate_rule};
use rsigma_ir::IrRule;
use rsigma_parser::{FilterRule, FilterRuleTarget};

use super::fields::Fields;
use crate::Event;

/// So many events are tried against each rule sooner than an index of the rules is built.
const UNINDEXED_EVENTS: usize = 100;

/// Each rule's id is its position in the whole set, since titles and ids may repeat.
#[derive(Default)]
pub(super) struct Group {
    pub rules: Vec<IrRule>,
    compiled: OnceLock<Built<Vec<CompiledRule>>>,
    engine: OnceLock<Built<Engine>>,
    events: AtomicUsize,
}

/// A product, and what had to be left out of it.
type Built<T> = (T, Vec<String>);

impl Group {
    /// The positions of the rules that the event matches.
    pub fn matching(&self, event: &Event, filters: &[FilterRule]) -> impl Iterator<Item = usize> {
        let (rules, _) = self.compiled.get_or_init(|| self.compile());
        let event = Fields(event);
        // Only the engine applies filters.
        let is_early = filters.is_empty()
            && self.engine.get().is_none()
            && self.events.fetch_add(1, Ordering::Relaxed) < UNINDEXED_EVENTS;
        let results = if is_early {
            rules
                .iter()
                .filter_map(|rule| evaluate_rule(rule, &event))
                .collect()
        } else {
            self.engine
                .get_or_init(|| index(rules, filters))
                .0
                .evaluate(&event)
        };
        results
            .into_iter()
            .filter_map(|result| result.header.rule_id?.parse().ok())
    }

    pub fn failures(&self) -> impl Iterator<Item = &String> {
        let failures = [
            self.compiled.get().map(|built| &built.1),
            self.engine.get().map(|built| &built.1),
        ];
        failures.into_iter().flatten().flatten()
    }

    fn compile(&self) -> Built<Vec<CompiledRule>> {
        let (mut compiled, mut failures) = (Vec::new(), Vec::new());
        for rule in &self.rules {
            match rsigma_eval::compile_to_compiled(rule) {
                Ok(rule) => compiled.push(rule),
                Err(error) => failures.push(format!("`{}`: {error}", rule.metadata.title)),
            }
        }
        (compiled, failures)
    }
}

fn index(rules: &[CompiledRule], filters: &[FilterRule]) -> Built<Engine> {
    let (mut engine, mut failures) = (Engine::new(), Vec::new());
    engine.extend_compiled_rules(rules.iter().cloned());
    let is_ours = |id: &String| rules.iter().any(|rule| rule.id.as_ref() == Some(id));
    for filter in filters {
        if !matches!(&filter.rules, FilterRuleTarget::Specific(ids) if !ids.iter().any(is_ours))
            && let Err(error) = engine.apply_filter(filter)
        {
            failures.push(format!("`{}`: {error}", filter.title));
        }
    }
    (engine, failures)
}
