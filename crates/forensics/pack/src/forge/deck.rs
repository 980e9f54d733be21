//! Which cases a dataset holds: a balanced deal of incidents, verdicts, splits and difficulties.

use std::collections::HashMap;
use std::path::PathBuf;

use anyhow::{Result, bail};
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;
use serde::{Deserialize, Serialize};
use suite::Split;

use crate::Verdict;
use crate::forge::compose::{Composer, Part, Plot};
use crate::forge::scenario::{Scenario, Stage};
use crate::forge::values::mix;

pub const LARGEST_SIZE: u32 = 5000;

/// What to forge. The defaults give the shipped dataset.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    /// How many cases; a third is held out
    pub cases: u32,
    /// The same seed and settings give the same bytes
    pub seed: u64,
    /// How much there is to mislead the agent
    pub difficulty: Difficulty,
    /// The mean number of background activities on a host
    pub size: u32,
    /// A folder of your own scenarios, used beside the shipped ones
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scenarios: Option<PathBuf>,
    /// Use only the scenarios with these names
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub only: Vec<String>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            cases: 180,
            seed: 1,
            difficulty: Difficulty::default(),
            size: 30,
            scenarios: None,
            only: Vec::new(),
        }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Difficulty {
    /// One scenario on one host, in routine noise
    Easy,
    /// A day of upkeep on three hosts, with its paperwork, and clocks that may be wrong
    Medium,
    /// Four hosts and more sessions, a planted note, and a hint at the wrong source
    Hard,
    /// A fifth easy, and two fifths each of the others
    #[default]
    Mixed,
}

/// All that decides one case.
#[derive(Debug, Clone)]
pub struct Card<'a> {
    pub plot: Plot<'a>,
    pub verdict: Verdict,
    pub split: Split,
    pub difficulty: Difficulty,
    pub size: u32,
    pub seed: u64,
}

/// Nine, six and five in twenty. Twenty is prime to the split's three, so both sides get the same
/// shares.
const VERDICTS: &[u8; 20] = b"MNIMNMIMMNIMNMINMNIM";
const MIXED: [Difficulty; 5] = {
    use Difficulty::{Easy, Hard, Medium};
    [Easy, Medium, Hard, Medium, Hard]
};

/// The cases, in an order that says nothing about them.
pub fn deal<'a>(settings: &Settings, scenarios: &'a [Scenario]) -> Result<Vec<Card<'a>>> {
    let mut random = ChaCha8Rng::seed_from_u64(settings.seed);
    let mut decidable = wanted(settings, scenarios)?;
    decidable.shuffle(&mut random);
    // A user's own come first, so that even a small suite holds them.
    decidable.sort_by_key(|scenario| !scenario.is_own);
    let mut undecidable = decidable.clone();
    undecidable.retain(|scenario| !scenario.inconclusive.is_empty());

    let (mut dealt, mut singles) = (HashMap::new(), HashMap::new());
    let mut cards = Vec::new();
    for index in 0..settings.cases as usize {
        let split = if index % 3 == 2 {
            Split::Holdout
        } else {
            Split::Train
        };
        let (verdict, pile) = match VERDICTS[index % VERDICTS.len()] {
            b'M' => (Verdict::Malice, &decidable),
            b'I' if !undecidable.is_empty() => (Verdict::Inconclusive, &undecidable),
            _ => (Verdict::NonMalice, &decidable),
        };
        let take_turn = |turns: &mut HashMap<_, usize>| {
            *turns
                .entry((split, verdict))
                .and_modify(|turn| *turn += 1)
                .or_default()
        };
        let turn = take_turn(&mut dealt);
        let difficulty = match settings.difficulty {
            Difficulty::Mixed => MIXED[turn % MIXED.len()],
            level => level,
        };
        let seed = mix(mix(settings.seed, 0), index as u64);
        let is_single = difficulty == Difficulty::Easy
            || !settings.only.is_empty()
            || pile.get(turn).is_some_and(|scenario| scenario.is_own);
        let plot = if is_single {
            let turn = take_turn(&mut singles);
            let (round, place) = (turn / pile.len(), turn % pile.len());
            // The few easy cases of the two splits then cover more scenarios between them.
            let is_turned = split == Split::Holdout && !pile[0].is_own;
            let turned = (place + usize::from(is_turned) * pile.len() / 2) % pile.len();
            Plot::Single(Part::new(pile[turned], split, round + place))
        } else {
            Plot::Composed(Composer::new(scenarios, split, seed).compose(verdict, difficulty)?)
        };
        cards.push(Card {
            plot,
            verdict,
            split,
            difficulty,
            size: settings.size,
            seed,
        });
    }
    cards.shuffle(&mut random);
    Ok(cards)
}

/// The scenarios that make a case alone, as far as `only` lets them.
fn wanted<'a>(settings: &Settings, scenarios: &'a [Scenario]) -> Result<Vec<&'a Scenario>> {
    let mut whole = Vec::from_iter(scenarios.iter().filter(|one| one.stage == Stage::Whole));
    let names: Vec<_> = whole.iter().map(|scenario| scenario.name()).collect();
    if let Some(name) = settings
        .only
        .iter()
        .find(|name| !names.contains(&name.as_str()))
    {
        bail!(
            "there is no scenario `{name}`; choose from {}",
            names.join(", ")
        );
    }
    whole.retain(|scenario| {
        settings.only.is_empty() || settings.only.iter().any(|name| name == scenario.name())
    });
    Ok(whole)
}
