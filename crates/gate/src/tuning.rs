//! The tuned numbers of the search and the guards. A loop's first ledger row records them, so a replay
//! decides with the numbers of its day. docs/statistics.md explains each.

use serde::{Deserialize, Serialize};

use crate::guard::Guard;
use crate::hypotheses::LEVELS;
use crate::{Change, Micro};

/// Fractions are in millionths, because the ledger holds only integers.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Tuning {
    /// A guard's alarm at which a certificate ends `regressed`.
    pub worse: Bar,
    /// The alarm at which it only withholds proof.
    pub doubtful: Bar,
    /// The alarm at which a regression test fails.
    pub regressed: Bar,
    /// The alarm, in standard errors, that is worth more runs.
    pub suspect: Micro,
    /// The most pairs for which a suspect guard keeps a settled test running.
    pub suspect_pairs: usize,
    /// The most pairs on one guard case.
    pub guard_case_pairs: usize,
    /// Without noise, any rise in a counted fault is a worse guard, except for these.
    pub tolerated_faults: Vec<String>,
    /// Their rise must reach this p-value over groups, which three more groups do.
    pub tolerated_p: Micro,
    pub priors: Priors,
    pub search: Searching,
    pub pacing: Pacing,
    pub advice: Advising,
}

pub(crate) const HELPS: usize = 6;
pub(crate) const HARMS: usize = 5;

/// What edits are believed to do, before any has been run.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Priors {
    /// Doing nothing, memorising, mending the cause, mending it in part, and helping all cases a little
    /// or a lot.
    pub helps: [Help; HELPS],
    /// Doing no harm, breaking a few cases or many, weakening all a little, and breaking all.
    pub harms: [Harm; HARMS],
    /// The shares in those tables count for this many edits against the loop's own.
    pub edits: Micro,
    /// The largest share of the failing cases that one cause is believed to have.
    pub widest_cause: Micro,
    /// What a shown case counts for in a cause's size. It was picked for having failed.
    pub shown_worth: Micro,
    /// The share of a gain on a cause's cases that is expected on unseen ones. It was picked for its size.
    pub transfer: Micro,
    /// What an edit must earn for being there, and for every 1,000 bytes that it adds.
    pub edit_price: Micro,
    pub length_price: Micro,
    /// How the cases' levels may be spread, each with its prior. Most cases of recorded agents nearly always
    /// pass or nearly always fail, but on some suites every case is a matter of luck.
    pub spreads: [(Micro, [Micro; LEVELS]); 5],
    /// The likeliest spreads count for this many cases against the suite's own.
    pub spread_cases: Micro,
    /// The standard deviation of the logarithm of a run's cost within one case, on recorded agents.
    pub cost_noise: Micro,
    /// Instructions are taken to cause this share of a run's cost, until the runs say otherwise.
    pub instructions_share: Micro,
    /// The mean and the standard deviation of what an edit saves that was written to save turns.
    pub turns_saved: [Micro; 2],
}

/// A way of helping: the share of edits that have it, and its chances of a gain on a case.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Help {
    /// Among edits for a cause that the runs single out, and among the rest.
    pub shares: [Micro; 2],
    /// Of a large gain on a shown case, and on another with the same cause.
    pub shown: Micro,
    pub alike: Micro,
    /// Of a full, a medium and a small gain on any case.
    pub sizes: [Micro; 3],
}

/// A way of harming: the share of edits that have it, and its chances of a loss on a case.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Harm {
    pub shares: [Micro; 2],
    pub sizes: [Micro; 3],
}

impl Harm {
    fn of(row: [f64; 5]) -> Self {
        let [aimed, vague, sizes @ ..] = row.map(Micro::of);
        Self {
            shares: [aimed, vague],
            sizes,
        }
    }
}

impl Priors {
    /// Negative for an edit that was made to shorten, and does.
    pub(crate) fn price_of(&self, change: &Change) -> f64 {
        let length = self.length_price.value() * change.growth as f64 / 1000.0;
        if change.shorten {
            length
        } else {
            self.edit_price.value() + length.max(0.0)
        }
    }
}

impl Default for Priors {
    fn default() -> Self {
        let help = |row: [f64; 7]| {
            let [aimed, vague, shown, alike, sizes @ ..] = row.map(Micro::of);
            Help {
                shares: [aimed, vague],
                shown,
                alike,
                sizes,
            }
        };
        Self {
            helps: [
                [0.42, 0.53, 0.01, 0.0, 0.001, 0.001, 0.005],
                [0.18, 0.08, 0.9, 0.0, 0.001, 0.001, 0.005],
                [0.3, 0.1, 0.85, 0.7, 0.02, 0.015, 0.005],
                [0.06, 0.04, 0.6, 0.3, 0.01, 0.01, 0.1],
                [0.03, 0.21, 0.0, 0.0, 0.005, 0.12, 0.4],
                [0.01, 0.04, 0.0, 0.0, 0.15, 0.4, 0.4],
            ]
            .map(help),
            harms: [
                [0.63, 0.53, 0.001, 0.001, 0.005],
                [0.25, 0.14, 0.033, 0.027, 0.005],
                [0.07, 0.04, 0.1, 0.08, 0.02],
                [0.03, 0.28, 0.002, 0.03, 0.28],
                [0.02, 0.01, 0.6, 0.3, 0.05],
            ]
            .map(Harm::of),
            edits: Micro::of(8.0),
            widest_cause: Micro::of(0.35),
            shown_worth: Micro::of(0.8),
            transfer: Micro::of(0.6),
            edit_price: Micro::of(0.001),
            length_price: Micro::of(0.005),
            spreads: [
                (0.72, [0.16, 0.13, 0.1, 0.09, 0.09, 0.11, 0.15, 0.17]),
                (0.16, [0.02, 0.07, 0.17, 0.24, 0.24, 0.17, 0.07, 0.02]),
                (0.04, [0.005, 0.03, 0.45, 0.45, 0.05, 0.005, 0.005, 0.005]),
                (0.04, [0.005, 0.005, 0.04, 0.45, 0.45, 0.04, 0.005, 0.005]),
                (0.04, [0.005, 0.005, 0.005, 0.05, 0.45, 0.45, 0.03, 0.005]),
            ]
            .map(|(prior, levels)| (Micro::of(prior), levels.map(Micro::of))),
            spread_cases: Micro::of(15.0),
            cost_noise: Micro::of(0.35),
            instructions_share: Micro::of(0.7),
            turns_saved: [0.04, 0.15].map(Micro::of),
        }
    }
}

/// How a search of a noisy agent spends its runs, and what it keeps.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Searching {
    /// The share of the budget that first runs the start, and the calls after which one more case is.
    pub survey: Micro,
    pub calls_per_new_case: usize,
    /// The share of the search's budget, at its end, that goes to the open edits and to no new one.
    pub closing: Micro,
    /// A run is made if it is worth this share of what a new edit promises, and at least `least_worth`.
    pub run_price: Micro,
    pub least_worth: Micro,
    /// An edit is open while the decision on it is expected to lose this much.
    pub least_regret: Micro,
    /// The last runs have no other use, so they reopen edits with this share of that regret.
    pub closing_regret: Micro,
    /// With this regret left at the end, an edit gets plain runs, though no single one promises much.
    pub unsettled_regret: Micro,
    pub most_open: usize,
    /// The chance that some open edit has moved a case, from which the edits are bisected on it.
    pub bisect_chance: Micro,
    /// A case's first run carries the open edits that have this chance of being worth keeping.
    pub harmless_chance: Micro,
    /// A run stands for the best set if no edit by which the two differ is this likely to act on its case.
    pub acts_chance: Micro,
    /// The runs of an edit that loses this much say nothing about the guards of the edits beside it.
    pub harmful_loss: Micro,
    /// An edit's plain lead counts from this size on, where it is no longer luck or the choice of cases.
    pub plain_lead: Micro,
    /// The chance that a run which looks for damage carries an open edit.
    pub carried: Micro,
    /// A kept edit has a positive mean, and at least this chance of a gain: with a cause, and without.
    pub keep_chance: [Micro; 2],
    /// It must also gain this much times the square of the best edit's gain, so that doubtful edits do not
    /// ride along with a large one.
    pub rider_bar: Micro,
    /// In a search for cost: what saving a whole run's cost is worth, as a share of the margin.
    pub saving_worth: Micro,
    /// The share of the margin that the kept edits together may be expected to lose.
    pub most_loss: Micro,
    /// The runs that a kept edit is given for the guards' sake, and the same once a fault has been seen.
    pub runs_to_keep: usize,
    pub runs_to_trust: usize,
    /// The chance of having broken a guard case that earns more runs of it, up to this many a side.
    pub suspect_chance: Micro,
    pub guard_case_runs: usize,
    /// The alarm of a counted fault that earns more runs, up to this many a side.
    pub suspect: Micro,
    pub suspect_runs: usize,
    /// The alarm that bars an edit, and the one that does so after all those runs.
    pub veto: Bar,
    pub last_veto: Bar,
}

impl Default for Searching {
    fn default() -> Self {
        Self {
            survey: Micro::of(0.22),
            calls_per_new_case: 10,
            closing: Micro::of(0.13),
            run_price: Micro::of(0.04),
            least_worth: Micro::of(0.000005),
            least_regret: Micro::of(0.0003),
            closing_regret: Micro::of(0.1),
            unsettled_regret: Micro::of(0.002),
            most_open: 32,
            bisect_chance: Micro::of(0.2),
            harmless_chance: Micro::of(0.85),
            acts_chance: Micro::of(0.4),
            harmful_loss: Micro::of(0.03),
            plain_lead: Micro::of(0.18),
            carried: Micro::of(0.7),
            keep_chance: [0.55, 0.62].map(Micro::of),
            rider_bar: Micro::of(0.6),
            saving_worth: Micro::of(3.0),
            most_loss: Micro::of(0.25),
            runs_to_keep: 4,
            runs_to_trust: 14,
            suspect_chance: Micro::of(0.2),
            guard_case_runs: 4,
            suspect: Micro::of(1.0),
            suspect_runs: 30,
            veto: Bar::new(2.0, 2.8),
            last_veto: Bar::new(1.4, 2.8),
        }
    }
}

/// When a search stops, and what it asks the rewriter for.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Pacing {
    /// The laps in a row that may keep nothing: with noise, without it, and with a large gain in hand.
    pub patience: usize,
    pub exact_patience: usize,
    pub patience_with_gain: usize,
    /// The laps in a row that may have no edit.
    pub patience_without_edits: usize,
    /// From this gain on, its proof is worth more than further edits.
    pub large_gain: Micro,
    /// The share of the search's gain that the certificate's runs are planned for.
    pub planned_share: Micro,
    /// Every so many laps one tries to shorten, once kept edits have added this many bytes.
    pub shorten_every: usize,
    pub shorten_after_bytes: i64,
    /// A search for cost deletes passages again after this many edits by the rewriter.
    pub rewrites_a_round: usize,
    /// The runs that it takes to judge one passage, and the most passages that are tried together.
    pub runs_a_passage: usize,
    pub most_passages: usize,
}

impl Default for Pacing {
    fn default() -> Self {
        Self {
            patience: 60,
            exact_patience: 25,
            patience_with_gain: 8,
            patience_without_edits: 12,
            large_gain: Micro::of(0.24),
            planned_share: Micro::of(0.8),
            shorten_every: 20,
            shorten_after_bytes: 2000,
            rewrites_a_round: 4,
            runs_a_passage: 5,
            most_passages: 24,
        }
    }
}

/// What to believe of a candidate that is not proven. `make bench-search` checks the calibration.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Advising {
    /// The factors on the search's gain and on its doubt. It chose the edits by the runs that it judges them on.
    pub trusted: Micro,
    pub widened: Micro,
    /// The doubt about a change that no search has judged.
    pub unjudged: Micro,
    /// The chances of being better from which to adopt, and below which to discard.
    pub adopt_from: Micro,
    pub discard_below: Micro,
}

impl Default for Advising {
    fn default() -> Self {
        Self {
            trusted: Micro::of(1.0),
            widened: Micro::of(1.2),
            unjudged: Micro::of(0.08),
            adopt_from: Micro::of(0.8),
            discard_below: Micro::of(0.5),
        }
    }
}

/// A threshold on a guard's alarm, in standard errors.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Bar {
    /// For a counted fault or a guard case.
    pub usual: Micro,
    /// For a part of the score. It is higher, because parts are many and often move together.
    pub part: Micro,
}

impl Bar {
    fn new(usual: f64, part: f64) -> Self {
        Self {
            usual: Micro::of(usual),
            part: Micro::of(part),
        }
    }

    pub(crate) fn of(self, guard: Guard<'_>) -> f64 {
        match guard {
            Guard::Part(_) => self.part.value(),
            _ => self.usual.value(),
        }
    }
}

impl Tuning {
    /// For a search that deletes and condenses. Few such edits help. Most do nothing, and the rest take
    /// away a rule that some share of the cases needs.
    pub fn for_cost(mut self) -> Self {
        let (priors, search) = (&mut self.priors, &mut self.search);
        for (help, share) in priors
            .helps
            .iter_mut()
            .zip([0.99, 0.001, 0.001, 0.001, 0.005, 0.002])
        {
            (help.shares, help.shown, help.alike) = ([Micro::of(share); 2], Micro(0), Micro(0));
        }
        priors.helps[0].sizes = [0.0002; 3].map(Micro::of);
        priors.harms = [
            Harm::of([0.73, 0.73, 0.0002, 0.0002, 0.0002]),
            Harm::of([0.07, 0.07, 0.04, 0.04, 0.005]),
            Harm::of([0.16, 0.16, 0.09, 0.1, 0.005]),
            Harm::of([0.03, 0.03, 0.25, 0.2, 0.02]),
            Harm::of([0.01, 0.01, 0.6, 0.3, 0.05]),
        ];
        priors.edits = Micro::of(30.0);
        search.survey = Micro::of(0.01);
        search.calls_per_new_case = 3;
        search.closing = Micro::of(0.03);
        search.least_regret = Micro::of(0.00005);
        search.least_worth = Micro::of(0.000002);
        search.carried = Micro::of(0.85);
        search.most_open = 48;
        search.bisect_chance = Micro::of(0.45);
        self
    }
}

impl Default for Tuning {
    fn default() -> Self {
        Self {
            worse: Bar::new(2.3, 2.6),
            doubtful: Bar::new(1.4, 2.0),
            regressed: Bar::new(2.8, 3.2),
            suspect: Micro::of(1.3),
            suspect_pairs: 80,
            guard_case_pairs: 8,
            tolerated_faults: Vec::new(),
            tolerated_p: Micro::of(0.13),
            priors: Priors::default(),
            search: Searching::default(),
            pacing: Pacing::default(),
            advice: Advising::default(),
        }
    }
}
