//! What the driver hands back. Records hold no fraction: scores are in millionths.

use gate::{Micro, Observation};
use serde::{Deserialize, Serialize};

use crate::driver::{Edit, Goal, Plan, Spent};

/// One finished lap. With the plan and the laps before it, it is enough to decide the lap again.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Lap {
    /// Counts from 1.
    pub number: usize,
    pub goal: Goal,
    /// None if the rewriter gave nothing to try.
    pub edit: Option<Edit>,
    /// Set if it only makes more runs of earlier edits, with no call to the rewriter: the latest of them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retries: Option<usize>,
    /// Its edit is in the best set when the lap ends. A later lap may change that.
    pub kept: bool,
    pub reason: String,
    /// The edit's estimated effect on the mean train score, and its 95% interval.
    pub gain: Micro,
    pub interval: [Micro; 2],
    /// The incumbent after this lap, and the mean of its train runs.
    pub incumbent: String,
    pub score: Micro,
    /// Earlier laps whose edits have left the best set, and those whose edits have joined it.
    pub undone: Vec<usize>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub restored: Vec<usize>,
    /// The further arms that it made. Arm 0 is the start; each lap adds its edit's arm and then these.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub mixes: Vec<Mix>,
    /// The runs that came in before the proposal, and after it.
    pub survey: Vec<Observation>,
    pub trial: Vec<Observation>,
    /// The train cases that were left out, because their runs kept going missing.
    pub lost: Vec<usize>,
    /// The budget allowed the trial no further run.
    pub cut_short: bool,
    /// By the whole search so far.
    pub spent: Spent,
}

/// An arm that holds the edits of several laps.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Mix {
    pub arm: String,
    pub laps: Vec<usize>,
}

impl Lap {
    /// The names of the arms that it adds, in their order.
    pub fn arms(&self) -> impl Iterator<Item = &str> {
        let own = self.edit.iter().map(|edit| edit.arm.as_str());
        own.chain(self.mixes.iter().map(|mix| mix.arm.as_str()))
    }
}

/// Where an edit stands after all the runs of a search.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Verdict {
    pub lap: usize,
    pub reason: String,
    pub gain: Micro,
    pub interval: [Micro; 2],
}

/// Why a search ended.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", tag = "kind", content = "cause")]
pub enum Stop {
    /// Only the certificate's reserve is left.
    Budget,
    Plateau,
    /// No train failure is left to blame.
    NothingToFix,
    NothingToShorten,
    /// The cheaper model scores as well as the dearer one on the train cases.
    Matched,
    /// The scores cannot guide a search, for this cause.
    BrokenSignal(String),
    /// The same, after some edits were kept.
    Stalled(String),
}

impl std::fmt::Display for Stop {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(match self {
            Self::Budget => "the search has used its share of the budget",
            Self::Plateau => "edits have stopped helping",
            Self::NothingToFix => "no failure is left to fix on the train cases",
            Self::NothingToShorten => "every passage that runs read has been tried",
            Self::Matched => "the cheaper model has matched the dearer one on the train cases",
            Self::BrokenSignal(cause) | Self::Stalled(cause) => cause,
        })
    }
}

/// How a search ended.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Search {
    pub stop: Stop,
    /// The best arm; the plan's start if no edit was kept.
    pub candidate: String,
    /// The laps whose edits the candidate holds.
    pub kept: Vec<usize>,
    /// The mean train scores of start and candidate, on the same cases. They prove nothing.
    pub before: Micro,
    pub after: Micro,
    /// The candidate's estimated gain on unseen cases, and that estimate's standard deviation.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expected: Option<[Micro; 2]>,
    /// Empty without noise, where each lap's word is the last.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub verdicts: Vec<Verdict>,
    pub spent: Spent,
}

/// What to certify.
#[derive(Debug, Clone)]
pub struct Claim<'a> {
    pub candidate: &'a str,
    /// This is the k-th different candidate on these held-out cases, so it is tested at 0.05/k.
    pub attempt: u32,
    /// What has already been spent of the plan's budget.
    pub spent: Spent,
    /// The unproven certificate of this candidate, whose test goes on.
    pub earlier: Option<&'a Certificate>,
    /// For a test of cost: the pairs that it expected to afford, before any was run.
    pub planned: usize,
}

/// A finished certificate. With the plan, it is enough to judge it again.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Certificate {
    pub candidate: String,
    pub attempt: u32,
    pub finding: gate::TestResult,
    /// How many cases its opening was to cover.
    pub opening: usize,
    /// The pairs that it rests on, in launch order.
    pub sample: gate::Sample,
    /// The claim's `spent`, and the certificate's own.
    pub spent: Spent,
}

/// What to believe of a candidate, from its search and its certificate, where it had them.
/// For cost, a candidate is better if it is cheaper and loses less than the margin.
pub fn outlook(
    plan: &Plan,
    search: Option<&Search>,
    certificate: Option<&Certificate>,
) -> gate::Outlook {
    let finding = certificate.map(|it| &it.finding);
    // A search on a cheaper model says nothing of how it compares with the dearer one.
    let search = search.filter(|_| plan.reference() == plan.start);
    let ratio = certificate.and_then(|it| plan.paired(&it.sample).ok()?.cost_ratio());
    gate::Outlook::of(
        search.and_then(|it| Some(it.expected?.map(Micro::value))),
        finding.and_then(|it| Some((it.estimate.as_ref()?, it.cases))),
        finding.map_or(gate::Outcome::Unproven, |it| it.outcome),
        match plan.cost {
            Some(cost) if ratio.is_none_or(|it| it < 1.0) => -cost.margin.value(),
            Some(_) => f64::INFINITY,
            None => 0.0,
        },
        &plan.tuning,
    )
}
