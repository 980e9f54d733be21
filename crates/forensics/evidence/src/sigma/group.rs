//! The rules of one log source, compiled when its first event turns up. A public pack covers over a
//! hundred sources, and a case holds a few of them.

use std::sync::OnceLock;

use rsigma_eval::Engine;
use rsigma_ir::IrRule;
use rsigma_parser::{FilterRule, FilterRuleTarget};

use super::fields::Fields;
use crate::Event;

/// Each rule's id is its position in the whole set, since titles and ids may repeat.
#[derive(Default)]
pub(super) struct Group {
    pub rules: Vec<IrRule>,
    compiled: OnceLock<Compiled>,
}

struct Compiled {
    engine: Engine,
    failures: Vec<String>,
}

impl Group {
    /// The positions of the rules that the event matches.
    pub fn matching(&self, event: &Event, filters: &[FilterRule]) -> impl Iterator<Item = usize> {
        let compiled = self.compiled.get_or_init(|| self.compile(filters));
        let results = compiled.engine.evaluate(&Fields(event)).into_iter();
        results.filter_map(|result| result.header.rule_id?.parse().ok())
    }

    pub fn failures(&self) -> &[String] {
        self.compiled.get().map_or(&[], |done| &done.failures)
    }

    fn compile(&self, filters: &[FilterRule]) -> Compiled {
        let (mut engine, mut failures) = (Engine::new(), Vec::new());
        engine.extend_compiled_rules(self.rules.iter().filter_map(|rule| {
            let compiled = rsigma_eval::compile_to_compiled(rule);
            let failure = |error| failures.push(format!("`{}`: {error}", rule.metadata.title));
            compiled.map_err(failure).ok()
        }));
        let is_ours = |id: &String| {
            self.rules
                .iter()
                .any(|rule| rule.metadata.id.as_ref() == Some(id))
        };
        for filter in filters {
            if !matches!(&filter.rules, FilterRuleTarget::Specific(ids) if !ids.iter().any(is_ours))
                && let Err(error) = engine.apply_filter(filter)
            {
                failures.push(format!("`{}`: {error}", filter.title));
            }
        }
        Compiled { engine, failures }
    }
}
