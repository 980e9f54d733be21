//! Picks the best set of edits, and has the guards look at each before it may join.

use crate::guard::{Guard, Stratum};
use crate::{Choice, Pool, SizeLimit};

/// The most changes to the best set after one run.
const CHANGES: usize = 4;

impl Pool {
    /// The score favours the edit.
    pub(crate) fn is_wanted(&self, edit: usize) -> bool {
        let (own, search) = (&self.model.edits[edit], &self.tuning.search);
        let bar = search.keep_chance[usize::from(!own.change.has_cause)].value();
        own.mean() > self.least_gain && own.expect(|value| f64::from(value > 0.0)) >= bar
    }

    /// The set without this edit and those built on it, or else with it and all that it needs.
    pub(crate) fn toggled(&self, set: &[usize], edit: usize) -> Vec<usize> {
        let change = |edit: usize| &self.model.edits[edit].change;
        let mut added = Vec::from_iter((!set.contains(&edit)).then_some(edit));
        let mut next = 0;
        while let Some(edit) = added.get(next) {
            let needs = change(*edit).needs.iter().filter(|it| !added.contains(it));
            added.extend(Vec::from_iter(needs));
            next += 1;
        }
        let clashes = |old: usize| {
            let mut added = added.iter();
            added.any(|new| {
                change(*new).excludes.contains(&old) || change(old).excludes.contains(new)
            })
        };
        let mut all = Vec::from_iter(
            set.iter()
                .copied()
                .filter(|it| *it != edit && !clashes(*it)),
        );
        all.extend(&added);
        all.sort_unstable();
        all.dedup();
        // An edit needs only earlier ones, so one pass drops all that have lost their base.
        let mut closed = Vec::new();
        for edit in all {
            if change(edit).needs.iter().all(|it| closed.contains(it)) {
                closed.push(edit);
            }
        }
        closed
    }

    /// The set with this edit, or without it.
    pub(crate) fn placed(&self, set: Vec<usize>, edit: usize, is_in: bool) -> Vec<usize> {
        match set.contains(&edit) == is_in {
            true => set,
            false => self.toggled(&set, edit),
        }
    }

    /// The edits that lengthen a file which this set makes too long. Each was written for another set.
    pub(crate) fn too_long(&self, set: &[usize]) -> impl Iterator<Item = usize> + use<> {
        let change = |edit: &usize| &self.model.edits[*edit].change;
        let is_over = |limit: SizeLimit| {
            let same_file = set.iter().map(change).filter(|it| it.limit == Some(limit));
            same_file.map(|it| it.growth).sum::<i64>() > limit.growth
        };
        let adds_too_much =
            |edit: &usize| change(edit).growth > 0 && change(edit).limit.is_some_and(is_over);
        Vec::from_iter(set.iter().copied().filter(adds_too_much)).into_iter()
    }

    /// The set without the edits of least worth that make it too long or too harmful.
    fn within_limits(&self, mut set: Vec<usize>, worth: &[f64]) -> Vec<usize> {
        while let Some(least) = self
            .too_long(&set)
            .chain(self.too_harmful(&set))
            .min_by(|a, b| worth[*a].total_cmp(&worth[*b]))
        {
            set = self.toggled(&set, least);
        }
        set
    }

    pub(crate) fn select(&mut self) {
        self.model.value(&self.best);
        let largest = self
            .best
            .iter()
            .map(|edit| self.model.edits[*edit].mean())
            .fold(0.0, f64::max);
        self.least_gain = self.tuning.search.rider_bar.value().min(1.0) * largest * largest;
        self.review_guards();
        for _ in 0..CHANGES {
            let edits = 0..self.model.edits.len();
            let worth = Vec::from_iter(edits.clone().map(
                |edit| match self.model.edits[edit].mean() {
                    _ if self.vetoes[edit].is_some() => -1e3,
                    mean if self.is_wanted(edit) && self.is_checked(edit) => mean,
                    mean => mean.min(-1e-4),
                },
            ));
            let total = |set: &[usize]| set.iter().map(|edit| worth[*edit]).sum::<f64>();
            // New runs can put the best set itself over a limit.
            let standing = self.within_limits(self.best.clone(), &worth);
            let misplaced = edits.filter(|edit| standing.contains(edit) != (worth[*edit] > 0.0));
            let sets =
                misplaced.map(|edit| self.within_limits(self.toggled(&standing, edit), &worth));
            match sets.max_by(|a, b| total(a).total_cmp(&total(b))) {
                Some(set) if total(&set) > total(&standing) => self.best = set,
                _ if standing != self.best => self.best = standing,
                _ => return,
            }
            self.model.value(&self.best);
        }
    }

    fn guard_cases(&self, edit: usize) -> impl Iterator<Item = usize> {
        self.reached(edit).filter(|case| self.cases[*case].guard)
    }

    /// How many runs of a case lack the edit, and how many have it.
    fn sides(&self, edit: usize, case: usize) -> [usize; 2] {
        let runs = &self.by_case[case];
        let with = runs
            .iter()
            .filter(|run| self.arms[self.observations[**run].arm].contains(&edit))
            .count();
        [runs.len() - with, with]
    }

    /// Lost cases stay in, because a lap does not record when it lost them.
    fn reached(&self, edit: usize) -> impl Iterator<Item = usize> {
        self.model
            .known
            .iter()
            .copied()
            .filter(move |case| self.model.edits[edit].reaches[*case])
    }

    /// The run that evens out the runs with an edit and without it, on the case that has fewest.
    pub(crate) fn plain_run(&self, edit: usize, is_free: impl Fn(usize) -> bool) -> Option<Choice> {
        let cases = self
            .reached(edit)
            .filter(|case| is_free(*case) && self.train.contains(case));
        let sides = cases
            .flat_map(|case| [0, 1].map(|side| (self.sides(edit, case)[side], case, side == 1)));
        let (_, case, is_in) = sides.min()?;
        let edits = self.placed(self.best.clone(), edit, is_in);
        Some(Choice { case, edits })
    }

    /// Its runs that the guards still lack. Rare faults take more runs to see.
    fn runs_owed(&self, edit: usize) -> usize {
        let search = &self.tuning.search;
        let least = if self.has_faults {
            search.runs_to_trust
        } else {
            search.runs_to_keep
        };
        least
            .min(2 * self.reached(edit).count())
            .saturating_sub(self.runs_of[edit])
    }

    pub(crate) fn is_checked(&self, edit: usize) -> bool {
        self.runs_of[edit] > 0
            && self
                .guard_cases(edit)
                .all(|case| self.sides(edit, case)[1] > 0)
    }

    fn chance_of_loss(&self, edit: usize, case: usize) -> f64 {
        self.model.acts(edit, case)[3..].iter().sum()
    }

    /// The runs that the guards ask for. Each carries every edit that the score favours.
    pub(crate) fn checks(&self) -> Vec<Choice> {
        let search = &self.tuning.search;
        let is_wanted = |edit: &usize| {
            self.is_wanted(*edit) && self.vetoes[*edit].is_none() && self.runs_of[*edit] > 0
        };
        let wanted = Vec::from_iter((0..self.model.edits.len()).filter(is_wanted));
        let all = wanted
            .iter()
            .fold(self.best.clone(), |set, edit| self.placed(set, *edit, true));
        let mut checks = Vec::new();
        for &edit in &wanted {
            let mut ask = |case, is_in| {
                checks.push(Choice {
                    case,
                    edits: self.placed(all.clone(), edit, is_in),
                })
            };
            for case in self.guard_cases(edit) {
                let [without, with] = self.sides(edit, case);
                let is_suspect = self.chance_of_loss(edit, case) > search.suspect_chance.value();
                if with.min(without) == 0
                    || (is_suspect && with.min(without) < search.guard_case_runs)
                {
                    ask(case, with <= without);
                }
            }
            // Cases are taken in turn. To choose those where faults were seen would slant the test.
            let is_suspect = self.suspects.contains(&edit);
            if is_suspect || self.runs_owed(edit) > 0 {
                let sides = Vec::from_iter(
                    self.reached(edit)
                        .filter(|case| self.train.contains(case))
                        .map(|case| (self.sides(edit, case), case)),
                );
                let count = |side: usize| sides.iter().map(|it| it.0[side]).sum::<usize>();
                let side = usize::from(!is_suspect || count(1) <= count(0));
                let next = sides.iter().min_by_key(|it| it.0[side]);
                next.inspect(|(_, case)| ask(*case, side == 1));
            }
        }
        checks
    }

    /// Edits share runs, so the one with the loudest alarm is barred first, and its runs are set aside.
    fn review_guards(&mut self) {
        let edits = 0..self.model.edits.len();
        let mut wanted = Vec::from_iter(
            edits
                .clone()
                .filter(|it| self.is_wanted(*it) || self.best.contains(it)),
        );
        for &edit in &wanted {
            let is_broken = |case: &usize| {
                self.sides(edit, *case)[1] > 1 && self.chance_of_loss(edit, *case) > 0.5
            };
            let broken = self.guard_cases(edit).find(is_broken);
            self.vetoes[edit] = broken.map(|case| Guard::Case(case).complaint(&self.cases));
        }
        self.suspects.clear();
        let harmful = -self.tuning.search.harmful_loss.value();
        let mut aside = Vec::from_iter(edits.filter(|it| self.model.edits[*it].mean() < harmful));
        while self.has_faults || self.has_parts {
            let alarms =
                Vec::from_iter(wanted.iter().map(|edit| (*edit, self.alarm(*edit, &aside))));
            let loudest = alarms
                .iter()
                .max_by(|a, b| a.1.excess.total_cmp(&b.1.excess));
            let Some((edit, alarm)) = loudest.filter(|it| it.1.excess >= 0.0) else {
                self.suspects
                    .extend(alarms.iter().filter(|it| it.1.is_suspect).map(|it| it.0));
                return;
            };
            self.vetoes[*edit] = Some(alarm.complaint.clone());
            aside.push(*edit);
            wanted.retain(|it| it != edit);
        }
    }

    fn alarm(&self, edit: usize, aside: &[usize]) -> Review {
        let stratum = |case: usize| {
            let mut sides = [Vec::new(), Vec::new()];
            for run in self.by_case[case].iter().map(|it| &self.observations[*it]) {
                let arm = &self.arms[run.arm];
                if arm.iter().all(|it| *it == edit || !aside.contains(it)) {
                    sides[usize::from(arm.contains(&edit))].push(&run.measure);
                }
            }
            let [before, after] = sides;
            Stratum {
                case,
                before,
                after,
            }
        };
        let strata = Vec::from_iter(self.reached(edit).map(stratum));
        let (search, count) = (&self.tuning.search, |side: fn(&Stratum) -> usize| {
            strata.iter().map(side).sum::<usize>()
        });
        let is_over =
            count(|it| it.before.len()).min(count(|it| it.after.len())) >= search.suspect_runs;
        let mut review = Review {
            excess: f64::NEG_INFINITY,
            is_suspect: false,
            complaint: String::new(),
        };
        for guard in Guard::all(&self.cases, &strata)
            .into_iter()
            .filter(|it| !matches!(it, Guard::Case(_)))
        {
            let alarm = guard.alarm(&strata);
            let bar = if is_over {
                search.last_veto
            } else {
                search.veto
            };
            review.is_suspect |= guard.is_count() && !is_over && alarm.z >= search.suspect.value();
            if alarm.firm_z - bar.of(guard) > review.excess {
                (review.excess, review.complaint) =
                    (alarm.firm_z - bar.of(guard), guard.complaint(&self.cases));
            }
        }
        review
    }
}

/// What the counted faults and the parts of the score say of one edit.
struct Review {
    /// By how many standard errors the loudest alarm passes its bar.
    excess: f64,
    is_suspect: bool,
    complaint: String,
}
