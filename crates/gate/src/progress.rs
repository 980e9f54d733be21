//! How far a search has come: plain means for people, and the model's estimates for the budget.

use crate::Pool;
use crate::model::Relation;
use crate::pool::mean;

impl Pool {
    /// The mean train scores of the start and of the best set, on the cases that the start was run on.
    pub fn before_and_after(&self) -> [f64; 2] {
        let start = |case| {
            self.runs(case)
                .filter(|it| it.0 == 0)
                .map(|it| it.1.score.value())
        };
        let cases = || self.known().filter(|case| start(*case).next().is_some());
        [
            mean(cases().map(|case| mean(start(case)))),
            mean(cases().map(|case| self.latest_score(case))),
        ]
    }

    /// The mean of the runs that stand for the best set, or else of those that share most with it.
    fn latest_score(&self, case: usize) -> f64 {
        let current = Vec::from_iter(self.current(case).map(|run| run.score.value()));
        if !current.is_empty() {
            return mean(current);
        }
        let likeness = |arm: usize| -> isize {
            self.arms[arm]
                .iter()
                .map(|edit| if self.best.contains(edit) { 1 } else { -1 })
                .sum()
        };
        let nearest = self.runs(case).map(|it| likeness(it.0)).max();
        mean(
            self.runs(case)
                .filter(|it| Some(likeness(it.0)) == nearest)
                .map(|it| it.1.score.value()),
        )
    }

    /// What the best set is thought to gain on unseen cases, and that estimate's standard deviation.
    pub fn gain(&self) -> [f64; 2] {
        if self.noise_free {
            return [self.exact_gain, self.exact_gain / 2.0];
        }
        let kept = || self.best.iter().map(|edit| &self.model.edits[*edit]);
        let modelled: f64 = kept().map(|edit| edit.mean() + edit.price.min(0.0)).sum();
        // No type of edit mends everything, so the model underrates one that does.
        let largest = self.best.iter().max_by(|a, b| {
            self.model.edits[**a]
                .mean()
                .total_cmp(&self.model.edits[**b].mean())
        });
        let seen = largest
            .map(|edit| self.lead(*edit))
            .filter(|lead| *lead >= self.tuning.search.plain_lead.value());
        let gain = seen.map_or(modelled, |lead| modelled.max(lead));
        // Beside the doubt about each edit's type, the train cases are only a sample.
        let sampling = gain.abs() / self.known().count().max(1) as f64 / 2.0;
        [
            gain,
            (kept().map(|edit| edit.variance()).sum::<f64>() + sampling).sqrt(),
        ]
    }

    /// By how much the runs with an edit beat those without it. Runs go mostly to the cases that it aims at,
    /// so each sort of case stands only for its own share of the cases.
    fn lead(&self, edit: usize) -> f64 {
        let own = &self.model.edits[edit];
        let difference = |case: usize| {
            let [without, with] = [false, true].map(|is_with| {
                let runs = self
                    .runs(case)
                    .filter(|it| self.arms[it.0].contains(&edit) == is_with);
                Vec::from_iter(runs.map(|it| it.1.score.value()))
            });
            (!with.is_empty() && !without.is_empty()).then(|| mean(with) - mean(without))
        };
        let of_sort = |sort: Relation| {
            let cases = Vec::from_iter(
                self.known()
                    .filter(|case| own.reaches[*case] && own.relations[*case] == sort),
            );
            // One more case without a difference keeps one or two from standing for many.
            cases.len() as f64 * mean(cases.into_iter().filter_map(difference).chain([0.0]))
        };
        let fair = self
            .known()
            .filter(|case| !matches!(own.relations[*case], Relation::Shown | Relation::Quoted));
        let total: f64 = [Relation::Alike, Relation::Unknown, Relation::Unlike]
            .map(of_sort)
            .iter()
            .sum();
        total / (fair.count() + 1) as f64
    }

    /// The variance of one run of a case.
    pub fn run_variance(&self) -> f64 {
        let cases = self.known().map(|case| &self.model.cases[case]);
        let fitted = cases.filter(|case| !case.hypotheses.is_empty());
        // The guess counts for two cases.
        mean(
            fitted
                .map(|case| self.model.dispersion * case.noise())
                .chain([0.15; 2]),
        )
    }
}
