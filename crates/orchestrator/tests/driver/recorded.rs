//! The certificate on recorded runs of real agents.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use gate::random::draw;
use gate::{Case, Outcome};
use orchestrator::driver::{Caps, Claim, Finished, Plan, PlannedRun, Runs, Stage, Stored};

use crate::script::scored;

/// By case, the scores that a run is drawn from.
type Pools = BTreeMap<String, Vec<f64>>;

/// Deals each run from its arm's recorded runs of that case.
struct Dealer<'a> {
    arms: [Vec<&'a [f64]>; 2],
    seed: u64,
    dealt: u64,
    next: Option<PlannedRun>,
}

impl Runs for Dealer<'_> {
    fn stored(&mut self, _: Stage, _: &str) -> Result<Vec<Stored>> {
        Ok(Vec::new())
    }

    fn launch(&mut self, job: &PlannedRun) -> Result<()> {
        self.next = Some(job.clone());
        Ok(())
    }

    fn wait(&mut self) -> Result<(PlannedRun, Finished)> {
        let job = self.next.take().context("no run is in flight")?;
        let scores = self.arms[usize::from(!job.arm.is_empty())][job.case];
        self.dealt += 1;
        let score = scores[draw(self.seed, self.dealt) as usize % scores.len()];
        Ok((job, Finished::Scored(scored(score))))
    }
}

/// The runs of a study's arms, pooled. A row of `cells` is the share of `n` runs that passed.
fn pools(table: &str, study: &str, arms: &[&str]) -> Pools {
    let file = testkit::samples().join(format!("replay/cap-evolve/{table}.csv.xz"));
    let output = std::process::Command::new("xz")
        .arg("-dc")
        .arg(file)
        .output()
        .unwrap();
    let text = String::from_utf8(output.stdout).unwrap();
    let head = Vec::from_iter(text.lines().next().unwrap().split(','));
    let mut pools = Pools::new();
    for line in text.lines() {
        let row = BTreeMap::from_iter(head.iter().copied().zip(line.split(',')));
        if row["study"] == study && arms.contains(&row["arm"]) {
            let number = |name: &str| row.get(name)?.parse::<f64>().ok();
            let scores = pools.entry(row["case"].to_owned()).or_default();
            let (runs, mean) = (number("n").unwrap_or(1.0), number("score"));
            let passes = |mean: f64| {
                (0..runs as usize).map(move |run| f64::from(run as f64 + 0.5 < mean * runs))
            };
            scores.extend(mean.into_iter().flat_map(passes));
        }
    }
    pools.retain(|_, scores| !scores.is_empty());
    pools
}

fn share_proven(before: &Pools, after: &Pools, runs: u32) -> f64 {
    let ids = Vec::from_iter(before.keys().filter(|id| after.contains_key(*id)));
    assert!(ids.len() >= 10);
    let case = |id: &&String| Case {
        id: id.to_string(),
        holdout: true,
        ..Case::default()
    };
    let is_proven = |seed: &u32| {
        let budget = Caps {
            runs: Some(runs),
            ..Caps::default()
        };
        let plan = Plan {
            cases: ids.iter().map(case).collect(),
            budget,
            jobs: 1,
            seed: *seed,
            ..Plan::default()
        };
        let arms = [before, after].map(|pools| ids.iter().map(|id| &pools[*id][..]).collect());
        let mut dealer = Dealer {
            arms,
            seed: u64::from(*seed),
            dealt: 0,
            next: None,
        };
        let claim = Claim {
            candidate: "candidate",
            attempt: 1,
            spent: Default::default(),
            earlier: None,
            planned: 0,
        };
        orchestrator::driver::certify(&mut dealer, &plan, &claim)
            .unwrap()
            .finding
            .outcome
            == Outcome::Proven
    };
    (0..400).filter(is_proven).count() as f64 / 400.0
}

#[test]
#[ignore = "needs SIFTLOOP_SAMPLES"]
fn samples_a_placebo_is_seldom_proven_and_a_large_real_gain_mostly_is() {
    let placebo = pools(
        "runs",
        "tau2-airline-v4",
        &["seed", "c0_null5", "c0_null5b", "c0_null5c"],
    );
    let start = pools("cells", "tau2-airline-full", &["seed"]);
    let mut power = 0.0;
    for runs in [60, 150, 300] {
        let false_proofs = share_proven(&placebo, &placebo, runs);
        assert!(false_proofs <= 0.05, "{runs}: {false_proofs}");
        println!("{runs} runs: placebo {false_proofs:.3}");
        for arm in ["cand_0001", "cand_0003", "cand_0007"] {
            power = share_proven(&start, &pools("cells", "tau2-airline-full", &[arm]), runs);
            println!("{runs} runs: {arm} {power:.3}");
        }
    }
    assert!(power >= 0.8, "{power}");
}
