//! What a rule with a given sign may report, and what that would gain on the cases shown.

use crate::Verdict;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use evidence::indicators::IocType;
use evidence::indicators::attack::Catalogue;
use evidence::sigma::{Condition, Draft};

use super::candidate::{Sign, is_echo};
use super::prior;
use super::study::{Case, Sighting, Study, cases_of};
use crate::baseline::Mark;
use crate::baseline::rulebook::Certainty;

/// What a wrong technique costs, where a right one earns 1.
const WRONG_TECHNIQUE: f64 = 0.6;
/// How many cases must show a sign that has no rare word: one with a code, and one without.
const SUPPORT_FOR_CODES: usize = 2;
const SUPPORT_FOR_COMMON_WORDS: usize = 5;
/// And how many, for a command to accuse although no innocent case shows its kind.
const SUPPORT_WITHOUT_CONTRAST: usize = 4;

pub(super) struct Claim {
    verdict: Verdict,
    certainty: Certainty,
    techniques: Vec<String>,
    iocs: BTreeMap<String, IocType>,
    pub gain: f64,
}

impl Claim {
    /// None if the sign could be chance, or would gain nothing. `peers` are the events of its kind.
    pub(super) fn of(
        study: &Study,
        seed: &Sighting,
        sign: &Sign,
        peers: &[&Sighting],
    ) -> Option<Self> {
        let own = &study.cases[seed.case];
        // That a word stands only in innocent cases is no reason to clear the next host that has it.
        if own.verdict == Some(Verdict::NonMalice) || !prior::is_behaviour(sign.kind, &sign.terms) {
            return None;
        }
        let covered: Vec<_> = cases_of(&sign.matched)
            .into_iter()
            .map(|case| &study.cases[case])
            .collect();
        let agreeing = || covered.iter().filter(|case| case.verdict == own.verdict);
        let support = agreeing().count();
        let is_rare = |term: &Condition| prior::holders(term, &seed.excerpt).is_some();
        let needed = match &sign.terms {
            terms
                if terms.is_empty()
                    || terms.iter().any(|term| is_rare(term) || is_echo(term, own)) =>
            {
                1
            }
            terms if terms.iter().any(prior::is_code) => SUPPORT_FOR_CODES,
            _ => SUPPORT_FOR_COMMON_WORDS,
        };
        if support < needed {
            return None;
        }
        let is_unopposed = support == covered.len();
        let mended = agreeing()
            .filter(|case| case.has_fault("wrong_verdict"))
            .count() as f64;
        let mut claim = Self {
            verdict: Verdict::Inconclusive,
            certainty: Certainty::Guess,
            techniques: Vec::new(),
            iocs: BTreeMap::new(),
            gain: 0.0,
        };
        if 3 * support < 2 * covered.len() {
            return None;
        }
        let accuses = own.verdict != Some(Verdict::Inconclusive)
            && is_unopposed
            && is_damning(study, seed, sign, peers);
        let kin = covered
            .iter()
            .filter(|case| {
                own.techniques()
                    .iter()
                    .any(|technique| case.accepts(technique))
            })
            .count();
        // A kind alone also matches in cases that are not shown. Those are counted at half weight.
        let unshown = if sign.terms.is_empty() {
            seed.excerpt.spread.saturating_sub(covered.len())
        } else {
            0
        };
        let reach = covered.len() as f64 + 0.5 * unshown as f64;
        claim.certainty = match kin as f64 / reach {
            share if share >= 0.66 && accuses && !sign.terms.is_empty() => Certainty::Sure,
            share if share >= 0.5 => Certainty::Likely,
            _ => Certainty::Guess,
        };
        if accuses {
            claim.verdict = Verdict::Malice;
            claim.gain = mended + claim.name_iocs(study, sign);
        }
        if claim.certainty != Certainty::Guess {
            claim.gain += claim.name_techniques(own, &covered);
        } else if kin >= 2 && kin as f64 >= 0.25 * reach {
            claim.gain += claim.guess_technique(&covered);
        }
        // Indicators alone, from one case, are that case learnt by heart.
        let is_general = mended > 0.0 || support > 1 || !claim.techniques.is_empty();
        (claim.gain > 0.0 && is_general).then_some(claim)
    }

    /// A mark accuses if no innocent train case has it, and is otherwise a lead.
    pub(super) fn of_mark(study: &Study, mark: &Mark, sign: &Sign) -> Self {
        let accuses =
            mark.innocent == 0 && !(sign.terms.is_empty() && prior::is_everyday(sign.kind));
        let mut claim = Self {
            verdict: if accuses {
                Verdict::Malice
            } else {
                Verdict::Inconclusive
            },
            certainty: Certainty::Sure,
            techniques: vec![mark.technique.clone()],
            iocs: BTreeMap::new(),
            gain: mark.cases as f64,
        };
        if accuses {
            claim.name_iocs(study, sign);
            claim.gain *= 10.0;
        }
        claim
    }

    /// Whether this claim's sign could stand in the rule of the other.
    pub(super) fn supports(&self, other: &Self) -> bool {
        self.verdict == other.verdict
            && (self.certainty != Certainty::Guess || other.certainty == Certainty::Guess)
            && other
                .techniques
                .iter()
                .all(|id| self.techniques.contains(id))
            && other
                .iocs
                .iter()
                .all(|(field, kind)| self.iocs.get(field) == Some(kind))
    }

    /// Names each field that held a missed indicator in most of the matched cases that miss any.
    fn name_iocs(&mut self, study: &Study, sign: &Sign) -> f64 {
        let mut holders: BTreeMap<(&str, IocType), BTreeSet<usize>> = BTreeMap::new();
        for sighting in &sign.matched {
            for (field, kind) in &sighting.excerpt.missed {
                holders
                    .entry((sighting.excerpt.rule_name(field), *kind))
                    .or_default()
                    .insert(sighting.case);
            }
        }
        let lacking = cases_of(&sign.matched)
            .into_iter()
            .filter(|&case| study.cases[case].has_fault("missed_ioc"))
            .count();
        let mut holders: Vec<_> = holders
            .into_iter()
            .filter(|(_, cases)| 3 * cases.len() >= 2 * lacking)
            .collect();
        // A field of its own gives a value more surely than free text does, and one a type is enough.
        holders.sort_by_key(|((field, _), _)| crate::baseline::fields::is_free_text(field));
        let mut gain = 0.0;
        for ((field, kind), cases) in holders {
            if !self.iocs.contains_key(field) && self.iocs.values().all(|named| *named != kind) {
                gain += 0.4 * cases.len() as f64;
                self.iocs.insert(field.to_owned(), kind);
            }
        }
        gain
    }

    /// Names each technique of the seed's case that would earn more than it costs.
    fn name_techniques(&mut self, own: &Case, covered: &[&Case]) -> f64 {
        let mut gain = 0.0;
        for technique in own
            .techniques()
            .iter()
            .filter(|technique| Catalogue::bundled().get(technique).is_some())
        {
            let worth = |case: &&Case| {
                let share = 1.0 / (case.techniques().len().max(1) as f64).sqrt();
                match (case.misses(technique), case.accepts(technique)) {
                    (true, _) => (share, 0.0),
                    (_, true) => (0.0, share),
                    _ => (-WRONG_TECHNIQUE * share, 0.0),
                }
            };
            let (net, confirmed) = covered
                .iter()
                .map(worth)
                .fold((0.0, 0.0), |sum, each| (sum.0 + each.0, sum.1 + each.1));
            if net > 0.0 || net == 0.0 && confirmed > 0.0 {
                self.techniques.push(technique.clone());
                gain += net;
            }
        }
        gain
    }

    /// Names the techniques that most of the cases have. They count only where no surer rule names one.
    fn guess_technique(&mut self, covered: &[&Case]) -> f64 {
        let known = covered
            .iter()
            .flat_map(|case| case.techniques())
            .filter(|technique| Catalogue::bundled().get(technique).is_some());
        let holders = |technique: &str| {
            covered
                .iter()
                .filter(|case| case.accepts(technique))
                .count()
        };
        let Some(first) = known
            .clone()
            .min_by_key(|technique| Reverse(holders(technique)))
        else {
            return 0.0;
        };
        let usual: BTreeSet<_> = known
            .filter(|technique| *technique == first || 3 * holders(technique) >= 2 * covered.len())
            .collect();
        self.techniques = usual.into_iter().cloned().collect();
        let is_silent = |case: &&&Case| {
            !case.has_fault("false_technique")
                && case
                    .techniques()
                    .iter()
                    .all(|technique| case.misses(technique))
        };
        let worth = |case: &&Case| match case.techniques() {
            [] => -WRONG_TECHNIQUE,
            _ => f64::from(
                self.techniques
                    .iter()
                    .any(|technique| case.misses(technique)),
            ),
        };
        covered.iter().filter(is_silent).map(worth).sum()
    }

    /// The rule's YAML. Its title says what the first sign tests.
    pub(super) fn rule(&self, signs: &[&Sign]) -> String {
        let name = self
            .techniques
            .first()
            .and_then(|id| Catalogue::bundled().get(id))
            .map(|technique| technique.name.as_str());
        let about = match self.verdict {
            Verdict::Malice => name.unwrap_or("Hostile").to_owned(),
            _ => format!("Possible {}", name.unwrap_or("lead")),
        };
        let mut draft = Draft {
            title: format!(
                "{about} - {}{}",
                signs[0],
                if signs.len() > 1 {
                    ", or a related sign"
                } else {
                    ""
                }
            ),
            techniques: self.techniques.clone(),
            attributes: Vec::new(),
            selections: signs.iter().flat_map(|sign| sign.selections()).collect(),
        };
        if self.verdict != Verdict::Malice {
            draft.attributes.push(("verdict", self.verdict.to_string()));
        }
        match self.certainty {
            Certainty::Guess if !self.techniques.is_empty() => {
                draft.attributes.push(("level", "low".to_owned()))
            }
            Certainty::Sure if self.verdict != Verdict::Malice => {
                draft.attributes.push(("level", "high".to_owned()))
            }
            Certainty::Likely => draft.attributes.push(("level", "medium".to_owned())),
            _ => {}
        }
        if !self.iocs.is_empty() {
            let fields: Vec<_> = self
                .iocs
                .iter()
                .map(|(field, kind)| format!("{}: {kind}", Draft::key(field)))
                .collect();
            draft
                .attributes
                .push(("iocs", format!("{{{}}}", fields.join(", "))));
        }
        draft.rule()
    }
}

/// Whether a sign that only guilty cases show may accuse. If not, it is at most a lead.
fn is_damning(study: &Study, seed: &Sighting, sign: &Sign, peers: &[&Sighting]) -> bool {
    let own = &study.cases[seed.case];
    let covered = cases_of(&sign.matched);
    let has_rare_word =
        |term: &Condition| prior::is_telling(term) && prior::holders(term, &seed.excerpt).is_some();
    let similar = covered
        .iter()
        .filter(|&&case| own.resembles(&study.cases[case]))
        .count();
    let innocent_peers = cases_of(peers)
        .into_iter()
        .filter(|&case| study.cases[case].verdict != own.verdict)
        .count();
    let is_set_apart = similar >= 2 && 3 * similar >= 2 * covered.len() && innocent_peers >= 2;
    let is_guilty_habit = covered.len() >= SUPPORT_WITHOUT_CONTRAST
        && sign.kind.is_command()
        && sign.terms.iter().all(prior::names_a_command);
    !prior::is_everyday(sign.kind)
        || sign.terms.iter().any(has_rare_word)
        || is_set_apart
        || is_guilty_habit
}
