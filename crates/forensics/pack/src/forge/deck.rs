//! Which cases a dataset holds: a balanced deal of scenarios, verdicts, splits and difficulties.

use crate::Verdict;
use std::collections::HashMap;
use std::path::PathBuf;

use anyhow::{Result, bail};
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;
use serde::{Deserialize, Serialize};
use suite::Split;

use crate::forge::scenario::Scenario;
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
    /// The mean number of background activities in a case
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
            cases: 255,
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
    /// Routine noise only
    Easy,
    /// Also a decoy, with its innocent bystanders
    Medium,
    /// Three decoys, text that instructs the agent, and a hint at the wrong source
    Hard,
    /// A third of each
    #[default]
    Mixed,
}

/// All that decides one case.
#[derive(Debug, Clone, Copy)]
pub struct Card<'a> {
    pub scenario: &'a Scenario,
    pub procedure: usize,
    pub verdict: Verdict,
    pub split: Split,
    pub difficulty: Difficulty,
    pub size: u32,
    pub seed: u64,
}

/// Eight, seven and five in twenty. Twenty is prime to the split's three, so both sides get the
/// same shares.
const VERDICTS: &[u8; 20] = b"MNIMNMINMNIMNMINMNIM";

/// The cases, in an order that says nothing about them.
pub fn deal<'a>(settings: &Settings, scenarios: &'a [Scenario]) -> Result<Vec<Card<'a>>> {
    let names: Vec<_> = scenarios.iter().map(Scenario::name).collect();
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
    let is_wanted = |scenario: &&Scenario| {
        settings.only.is_empty() || settings.only.iter().any(|name| name == scenario.name())
    };
    let mut random = ChaCha8Rng::seed_from_u64(settings.seed);
    let mut decidable: Vec<_> = scenarios.iter().filter(is_wanted).collect();
    decidable.shuffle(&mut random);
    // A user's own come first, so that even a small suite holds them.
    decidable.sort_by_key(|scenario| !scenario.is_own);
    let mut undecidable = decidable.clone();
    undecidable.retain(|scenario| !scenario.inconclusive.is_empty());

    let mut dealt = HashMap::<_, usize>::new();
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
        let turn = *dealt
            .entry((split, verdict))
            .and_modify(|turn| *turn += 1)
            .or_default();
        let (round, place) = (turn / pile.len(), turn % pile.len());
        let scenario = pile[place];
        let held_out = scenario.procedures.len() - 1;
        let levels = [Difficulty::Easy, Difficulty::Medium, Difficulty::Hard];
        cards.push(Card {
            scenario,
            procedure: match split {
                Split::Train => (round + place) % held_out,
                Split::Holdout => held_out,
            },
            verdict,
            split,
            difficulty: match settings.difficulty {
                Difficulty::Mixed => levels[(round + place + verdict as usize) % 3],
                level => level,
            },
            size: settings.size,
            seed: mix(mix(settings.seed, 0), index as u64),
        });
    }
    cards.shuffle(&mut random);
    Ok(cards)
}
