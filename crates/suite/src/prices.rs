//! What models charge, and what one call comes to.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{AgentSpec, Usage};

const US_PREMIUM: f64 = 1.1;
const MICRO_USD_A_SEARCH: f64 = 10_000.0;

/// One model's prices, in dollars for a million tokens.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Price {
    pub input: f64,
    pub output: f64,
    /// By default the same as `input`.
    pub cache_read: Option<f64>,
    /// To the five-minute cache; by default 1.25 times `input`.
    pub cache_write: Option<f64>,
    /// To the one-hour cache; by default twice `input`.
    pub cache_write_1h: Option<f64>,
    /// The factor on every price in fast mode.
    pub fast: Option<f64>,
    pub long_context: Option<LongContext>,
}

/// A factor on every price of a call whose input is `above` so many tokens.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LongContext {
    pub above: u64,
    pub factor: f64,
}

/// What one call is billed for.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Billable {
    /// Those that no cache held or took.
    pub input: u64,
    pub output: u64,
    pub cache_read: u64,
    /// To either cache.
    pub cache_write: u64,
    /// The part of `cache_write` that is kept for an hour.
    pub cache_write_1h: u64,
    pub searches: u64,
    pub is_fast: bool,
    pub is_us_only: bool,
}

impl Price {
    /// Stands in for a price that is unknown: that of the dearest model in the table.
    pub const UNKNOWN: Self = Self::flat(15.0, 75.0);

    pub const fn flat(input: f64, output: f64) -> Self {
        Self {
            input,
            output,
            cache_read: None,
            cache_write: None,
            cache_write_1h: None,
            fast: None,
            long_context: None,
        }
    }

    pub fn of(&self, call: Billable) -> Usage {
        let for_an_hour = call.cache_write_1h.min(call.cache_write);
        let items = [
            (call.input, self.input),
            (call.output, self.output),
            (call.cache_read, self.cache_read.unwrap_or(self.input)),
            (
                call.cache_write - for_an_hour,
                self.cache_write.unwrap_or(1.25 * self.input),
            ),
            (for_an_hour, self.cache_write_1h.unwrap_or(2.0 * self.input)),
        ];
        let context = call
            .input
            .saturating_add(call.cache_read)
            .saturating_add(call.cache_write);
        let factors = [
            self.fast.filter(|_| call.is_fast),
            call.is_us_only.then_some(US_PREMIUM),
            self.long_context
                .filter(|long| context > long.above)
                .map(|long| long.factor),
        ];
        let tokens: f64 = items
            .iter()
            .map(|(count, price)| *count as f64 * price)
            .sum();
        let micro_usd = tokens * factors.iter().flatten().product::<f64>()
            + call.searches as f64 * MICRO_USD_A_SEARCH;
        Usage {
            input_tokens: call.input,
            output_tokens: call.output,
            cache_read_tokens: call.cache_read,
            cache_write_tokens: call.cache_write,
            // Upwards, but not for the last bit of a float.
            micro_usd: (micro_usd - 1e-6).ceil() as u64,
            wall_ms: 0,
        }
    }

    pub(crate) fn is_usable(&self) -> bool {
        let factor = self.long_context.map(|long| long.factor);
        let optional = [
            self.cache_read,
            self.cache_write,
            self.cache_write_1h,
            self.fast,
            factor,
        ];
        let mut all = optional
            .into_iter()
            .flatten()
            .chain([self.input, self.output]);
        all.all(|price| (0.0..=1e6).contains(&price))
    }
}

/// Prices by model: a suite's own, and behind them the bundled ones.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Prices(pub BTreeMap<String, Price>);

impl Prices {
    pub fn bundled() -> &'static Self {
        static BUNDLED: LazyLock<Prices> = LazyLock::new(|| {
            serde_saphyr::from_str(include_str!("../data/prices.yaml")).expect("the table is valid")
        });
        &BUNDLED
    }

    /// The price of an agent's call that names these models, the likeliest first. The error is why
    /// it is unknown, with the remedy. An unpaid agent's is then zero.
    pub fn for_agent(&self, spec: &AgentSpec, models: &[&str]) -> Result<Price, String> {
        let own = spec.settings.get("usd_per_million_tokens");
        if let Some(Ok([input, output])) = own.map(<[f64; 2]>::deserialize) {
            return Ok(Price::flat(input, output));
        }
        let configured = spec.model.as_deref().filter(|_| models.is_empty());
        let mut models = models.iter().copied().chain(configured).peekable();
        let name = models.peek().copied().unwrap_or("MODEL");
        let unpaid = (!spec.is_paid()).then(Price::default);
        models.find_map(|model| self.get(model)).or(unpaid).ok_or_else(|| {
            format!("the price of {name} is unknown; add `prices: {{{name}: {{input: USD, output: USD}}}}` for a million tokens to the suite, set `paid: false` if the server is your own")
        })
    }

    pub fn get(&self, model: &str) -> Option<Price> {
        let wanted = family(model);
        let is_of_family = |(name, _): &(&String, &Price)| family(name) == wanted;
        (self.0.get(model))
            .or_else(|| Some(self.0.iter().find(is_of_family)?.1))
            .or_else(|| Self::bundled().0.get(&wanted))
            .or_else(|| Self::bundled().0.get(&format!("{wanted}-0")))
            .copied()
    }
}

/// A model's name without what gateways and snapshots add to it: `us.anthropic.claude-haiku-4-5-20251001-v1:0`
/// and `anthropic/claude-haiku-4.5` are both `claude-haiku-4-5`.
pub fn family(model: &str) -> String {
    static ADDED: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(
            r"^.*(?:/|anthropic\.)|(?:[-@]20\d\d-?\d\d-?\d\d|-latest)?(?:-v\d+:\d+|\[\w+\])?$",
        )
        .expect("the pattern is valid")
    });
    ADDED
        .replace_all(&model.to_ascii_lowercase(), "")
        .replace('.', "-")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_model_is_priced_under_each_of_its_names_and_its_successor_is_not() {
        let input = |prices: &Prices, model| prices.get(model).map(|price| price.input);
        let bundled = Prices::default();
        for name in [
            "claude-haiku-4-5-20251001",
            "claude-haiku-4-5@20251001",
            "anthropic/claude-haiku-4.5",
            "us.anthropic.claude-haiku-4-5-20251001-v1:0",
            "claude-haiku-4-5[1m]",
        ] {
            assert_eq!(input(&bundled, name), Some(1.0), "{name}");
        }
        assert_eq!(input(&bundled, "claude-sonnet-4-20250514"), Some(3.0));
        assert_eq!(input(&bundled, "claude-opus-5-9"), None);

        let own = [("gpt-5.1", 2.0), ("claude-haiku-4-5", 0.5)];
        let own = Prices(
            own.map(|(name, it)| (name.to_owned(), Price::flat(it, it)))
                .into(),
        );
        assert_eq!(input(&own, "gpt-5.1-2025-11-13"), Some(2.0));
        assert_eq!(input(&own, "gpt-5.1-mini"), None);
        assert_eq!(input(&own, "claude-haiku-4-5-20251001"), Some(0.5));
    }
}
