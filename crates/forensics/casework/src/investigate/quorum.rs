//! When engines agree, and what becomes of a finding when they do not. It is pure.

use pack::Verdict;
use std::collections::BTreeSet;
use std::fmt;

use crate::findings::Matched;
use crate::mcp::Assessed;
use serde::{Deserialize, Serialize};
use suite::Status;

use crate::investigate::engines::{Engine, Mode};
use crate::investigate::record::{Review, Testimony};
use crate::investigate::rules;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Standing {
    /// A quorum of engines made it, each on its own.
    Vetted,
    /// A rule made it, and no quorum has.
    NotCrossChecked,
    Contested,
    /// It was contested, and on a second look no engine made it again.
    Withdrawn,
    Unverifiable,
}

impl fmt::Display for Standing {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Judged {
    pub id: String,
    pub standing: Standing,
    /// Those that made it.
    pub engines: Vec<String>,
    /// Why it is unverifiable.
    pub reason: Option<String>,
    pub review: Option<Review>,
    pub assessed: Assessed,
    /// Set if a Sigma rule made it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub matched: Option<Matched>,
}

impl Judged {
    /// Whether it still awaits a person's decision.
    pub fn is_open(&self) -> bool {
        self.review.is_none() && self.standing != Standing::Withdrawn
    }

    /// Its own technique, or else the first that its rule is tagged with.
    pub fn technique(&self) -> Option<&str> {
        let tag = self.matched.as_ref().and_then(|one| one.techniques.first());
        self.assessed
            .finding
            .technique
            .as_ref()
            .or(tag)
            .map(String::as_str)
    }

    /// Adds a finding under the next id.
    pub fn add(
        all: &mut Vec<Self>,
        standing: Standing,
        engines: Vec<String>,
        assessed: Assessed,
        reason: Option<String>,
    ) -> &mut Self {
        let id = format!("F{}", all.len() + 1);
        all.push_mut(Self {
            id,
            standing,
            engines,
            reason,
            review: None,
            assessed,
            matched: None,
        })
    }
}

/// Whether two findings are about the same thing: one technique, and a record or an indicator in
/// common. A log holds many events, so its name alone would join unrelated findings.
fn overlap(one: &Assessed, other: &Assessed) -> bool {
    let (first, second) = (&one.finding, &other.finding);
    let shares_record = one.citations.iter().any(|cited| {
        other
            .citations
            .iter()
            .any(|too| too.identity == cited.identity)
    });
    let shares_indicator = first
        .iocs
        .iter()
        .any(|ioc| second.iocs.iter().any(|too| too.same(ioc)));
    (first.benign, &first.technique) == (second.benign, &second.technique)
        && (first.technique.is_some() || first.claim == second.claim)
        && (shares_record || shares_indicator)
}

/// Whether they also cite the same artifacts: a Jaccard index of 0.8 over files and classes.
fn agree(one: &Assessed, other: &Assessed) -> bool {
    if !overlap(one, other) {
        return false;
    }
    let [first, second] = [one, other].map(|side| {
        BTreeSet::from_iter(
            side.citations
                .iter()
                .map(|cited| (&cited.source, cited.artifact)),
        )
    });
    5 * first.intersection(&second).count() >= 4 * first.union(&second).count()
}

/// Whether the pairs of engines that agree make the mode's quorum.
fn is_quorum<T>(mode: Mode, voices: &[(&str, T)], agree: impl Fn(&T, &T) -> bool) -> bool {
    let has_pair = |locals: usize| {
        voices.iter().any(|(name, one)| {
            voices.iter().any(|(other_name, other)| {
                let local = [name, other_name]
                    .into_iter()
                    .filter(|name| Engine::is_local(name));
                name != other_name && local.count() == locals && agree(one, other)
            })
        })
    };
    match mode {
        Mode::Baseline => false,
        Mode::Cloud => has_pair(0),
        Mode::Airgap => has_pair(2),
        Mode::Dual => has_pair(2) && has_pair(1),
    }
}

/// Whether a quorum read the evidence and called it innocent, and no engine accuses.
pub fn clears(mode: Mode, round: &[&Testimony]) -> bool {
    let is_clearing = |one: &&&Testimony| one.verdict == Some(Verdict::NonMalice) && one.reads > 0;
    let voices: Vec<_> = round
        .iter()
        .filter(is_clearing)
        .map(|one| (one.engine.as_str(), ()))
        .collect();
    is_quorum(mode, &voices, |(), ()| true)
        && round.iter().all(|one| one.verdict != Some(Verdict::Malice))
}

type Cluster<'a> = Vec<(&'a str, &'a Assessed)>;

/// The findings of a round, joined through whichever agree.
fn clusters<'a>(round: &[&'a Testimony]) -> Vec<Cluster<'a>> {
    let mut clusters: Vec<Cluster<'a>> = Vec::new();
    for testimony in round {
        for assessed in &testimony.findings {
            let joins =
                |cluster: &Cluster<'_>| cluster.iter().any(|(_, other)| agree(assessed, other));
            let (joined, apart): (Vec<_>, Vec<_>) = clusters.into_iter().partition(joins);
            clusters = apart;
            clusters.push([joined.concat(), vec![(testimony.engine.as_str(), assessed)]].concat());
        }
    }
    clusters
}

/// The best supported of a cluster's findings, with the indicators that two engines named.
fn agreed(cluster: &Cluster<'_>) -> Assessed {
    let best = cluster
        .iter()
        .rev()
        .max_by_key(|(_, one)| one.confidence.percent);
    let (engine, best) = *best.unwrap_or(&cluster[0]);
    let others = || {
        cluster
            .iter()
            .filter(|(name, _)| *name != engine)
            .flat_map(|(_, one)| &one.finding.iocs)
    };
    let mut agreed = best.clone();
    agreed
        .finding
        .iocs
        .retain(|ioc| others().any(|other| other.same(ioc)));
    agreed
}

/// The findings after a round in which the engines looked again at those named in `pivots`.
pub fn judge(
    mode: Mode,
    before: &[Judged],
    round: &[&Testimony],
    pivots: &[String],
) -> Vec<Judged> {
    let mut all = before.to_vec();
    let (vetted, contested): (Vec<_>, Vec<_>) = clusters(round)
        .into_iter()
        .partition(|cluster| is_quorum(mode, cluster, |one, other| agree(one, other)));
    let names = |cluster: &Cluster<'_>| {
        Vec::from_iter(BTreeSet::from_iter(
            cluster.iter().map(|(name, _)| (*name).to_owned()),
        ))
    };
    let concerns = |cluster: &Cluster<'_>, known: &Judged| {
        cluster.iter().any(|(_, one)| overlap(one, &known.assessed))
    };

    for cluster in &vetted {
        match all.iter_mut().find(|known| concerns(cluster, known)) {
            Some(known) if known.standing == Standing::Vetted => {}
            Some(known) => {
                (known.standing, known.reason) = (Standing::Vetted, None);
                (known.engines, known.assessed) = (names(cluster), agreed(cluster));
            }
            None => {
                _ = Judged::add(
                    &mut all,
                    Standing::Vetted,
                    names(cluster),
                    agreed(cluster),
                    None,
                )
            }
        }
    }
    // One engine's innocent explanation accuses nobody, so it is not worth another round.
    for cluster in contested
        .iter()
        .filter(|cluster| !cluster[0].1.finding.benign)
    {
        match all.iter_mut().find(|known| concerns(cluster, known)) {
            Some(known) if known.standing == Standing::Vetted => {}
            Some(known) => {
                known.engines.retain(|engine| engine == rules::ENGINE);
                known.engines.extend(names(cluster));
                known.standing = Standing::Contested;
            }
            None => {
                _ = Judged::add(
                    &mut all,
                    Standing::Contested,
                    names(cluster),
                    cluster[0].1.clone(),
                    None,
                )
            }
        }
    }
    // An engine that crashed has withdrawn nothing.
    if round
        .iter()
        .all(|one| one.status == Status::Completed && one.reads > 0)
    {
        let is_dropped = |known: &&mut Judged| {
            known.standing == Standing::Contested
                && pivots.contains(&known.id)
                && !contested.iter().any(|cluster| concerns(cluster, known))
        };
        for known in all.iter_mut().filter(is_dropped) {
            // What a rule found is not the engines' to withdraw.
            let is_by_rule = known.engines.iter().any(|engine| engine == rules::ENGINE);
            known.standing = match (is_by_rule, &known.reason) {
                (false, _) => Standing::Withdrawn,
                (true, None) => Standing::NotCrossChecked,
                (true, Some(_)) => Standing::Unverifiable,
            };
        }
    }
    all
}

/// What is still contested when no replan is left is not guessed.
pub fn give_up(findings: &mut [Judged], reason: &str) {
    for finding in findings
        .iter_mut()
        .filter(|one| one.standing == Standing::Contested)
    {
        (finding.standing, finding.reason) = (Standing::Unverifiable, Some(reason.to_owned()));
    }
}

#[cfg(test)]
mod tests {
    use crate::findings::{Class, Finding, confidence};
    use crate::mcp::Citation;
    use evidence::indicators::{Ioc, IocType};

    use super::*;

    /// An engine with one finding, which cites each `FILE#RECORD` and names each address.
    fn says(engine: &str, technique: &str, cites: &[&str], addresses: &[&str]) -> Testimony {
        let citation = |cited: &&str| Citation {
            id: String::new(),
            artifact: Class::Network,
            source: cited.split('#').next().unwrap().to_owned(),
            time: None,
            identity: (*cited).to_owned(),
        };
        let finding = Finding {
            technique: Some(technique.to_owned()),
            iocs: addresses
                .iter()
                .map(|address| Ioc::new(IocType::Ip, *address))
                .collect(),
            ..Finding::default()
        };
        let (confidence, citations) = (
            confidence(&finding, &[]),
            cites.iter().map(citation).collect(),
        );
        Testimony {
            round: 1,
            engine: engine.to_owned(),
            run: Default::default(),
            status: Status::Completed,
            verdict: None,
            reads: 1,
            findings: vec![Assessed {
                finding,
                confidence,
                citations,
            }],
            usage: Default::default(),
        }
    }

    fn is_vetted(mode: Mode, round: &[Testimony]) -> bool {
        let judged = judge(mode, &[], &Vec::from_iter(round), &[]);
        judged.iter().any(|one| one.standing == Standing::Vetted)
    }

    #[test]
    fn agreement_needs_the_technique_the_artifacts_and_a_common_record() {
        let with = |technique, cites: &[&str]| {
            let first = says("cloud-1", "T1071", &["a#1", "b#1", "c#1", "d#1"], &[]);
            is_vetted(
                Mode::Cloud,
                &[first, says("cloud-2", technique, cites, &[])],
            )
        };
        assert!(with("T1071", &["a#1", "b#2", "c#2", "d#2", "e#2"]));
        assert!(!with("T1071", &["a#1", "b#1", "c#1"]));
        assert!(!with("T1571", &["a#1", "b#1", "c#1", "d#1"]));
        assert!(!with("T1071", &["a#2", "b#2", "c#2", "d#2"]));
    }

    #[test]
    fn each_mode_has_its_own_quorum_and_no_engine_agrees_with_itself() {
        let among = |mode, names: &[&str]| {
            is_vetted(
                mode,
                &Vec::from_iter(names.iter().map(|name| says(name, "T1071", &["a#1"], &[]))),
            )
        };
        assert!(!among(Mode::Cloud, &["cloud-1", "cloud-1"]));
        assert!(among(Mode::Airgap, &["local-1", "local-2"]));
        assert!(!among(Mode::Dual, &["local-1", "local-2"]));
        assert!(!among(Mode::Dual, &["cloud-1", "local-2"]));
        assert!(among(Mode::Dual, &["cloud-1", "local-1", "local-2"]));
    }

    #[test]
    fn an_indicator_that_one_engine_alone_names_is_not_asserted() {
        let first = says("cloud-1", "T1071", &["a#1"], &["192.0.2.1", "192.0.2.2"]);
        let second = says("cloud-2", "T1071", &["a#1"], &["192.0.2.1"]);
        let judged = judge(Mode::Cloud, &[], &[&first, &second], &[]);
        assert_eq!(
            judged[0].assessed.finding.iocs,
            [Ioc::new(IocType::Ip, "192.0.2.1")]
        );
    }

    #[test]
    fn a_contested_finding_is_withdrawn_only_by_engines_that_finished() {
        let lone = says("cloud-1", "T1071", &["a#1"], &[]);
        let before = judge(Mode::Cloud, &[], &[&lone], &[]);
        let after = |status| {
            let silent = Testimony {
                status,
                findings: Vec::new(),
                ..lone.clone()
            };
            judge(Mode::Cloud, &before, &[&silent], &["F1".to_owned()])[0].standing
        };
        assert_eq!(after(Status::Completed), Standing::Withdrawn);
        assert_eq!(after(Status::Incomplete), Standing::Contested);
    }
}
