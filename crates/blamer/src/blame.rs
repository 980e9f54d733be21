//! Picks the place where an edit may gain most, given where edits have already failed.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use suite::request::Goal;
use suite::{Artifacts, Digest, Failure, markdown};

use crate::cluster::weights;
use crate::suspects::{Lineup, Tie};
use crate::words::{affinities, stems};
use crate::{Cluster, ClusterKey, Observation, clusters};

/// The section that stands for a skill's front matter.
pub const DESCRIPTION: &str = "description";

/// What is left of a place's promise after each failed edit: for the same cluster there, and for
/// any cluster there.
const AFTER_SAME_CLUSTER: f64 = 0.4;
const AFTER_SAME_PLACE: f64 = 0.75;
/// The same for a cause that the runs' words single out. Under half of the edits mend anything, so one
/// that fails says little about the next.
const AFTER_SAME_CAUSE: f64 = 0.7;

/// An earlier lap.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Attempt {
    pub goal: Goal,
    pub artifact: String,
    pub section: String,
    pub cluster: Option<ClusterKey>,
    pub kept: bool,
    /// The failing cases that the rewriter was shown. They mark a cause, whose name may change.
    #[serde(default)]
    pub shown: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Blame {
    pub goal: Goal,
    pub artifact: String,
    /// A heading, or `description`. Empty for the text before the first heading.
    pub section: String,
    /// The failures to mend; none when the goal is to shorten.
    pub cluster: Option<ClusterKey>,
    pub reasons: Vec<String>,
    /// Every cluster, costliest first.
    pub clusters: Vec<Cluster>,
    /// The runs with a failure of that cluster that points here, one a case, worst first.
    pub failing: Vec<Digest>,
    /// Other runs that this artifact reaches, one a case, best first.
    pub others: Vec<Digest>,
}

impl Blame {
    /// For an edit that mends no failure.
    pub(crate) fn for_cost(
        goal: Goal,
        artifact: &str,
        section: String,
        reason: String,
        others: Vec<Digest>,
    ) -> Self {
        Self {
            goal,
            artifact: artifact.to_owned(),
            section,
            cluster: None,
            reasons: vec![reason],
            clusters: Vec::new(),
            failing: Vec::new(),
            others,
        }
    }

    /// How many failures to show a rewriter, so that most are left to try its edit on.
    pub fn to_show(&self) -> usize {
        self.failing.len().div_ceil(3)
    }
}

/// A file's body, or its description.
type Place = (String, bool);

#[derive(Default)]
struct Charge {
    lost: f64,
    ties: BTreeSet<Tie>,
    runs: Vec<usize>,
}

/// Names the place to edit, or nothing if no run lost any score.
pub fn blame(
    artifacts: &Artifacts,
    observations: &[Observation],
    attempts: &[Attempt],
) -> Option<Blame> {
    let lineup = Lineup::of(artifacts, &observations.first()?.frozen);
    let mut charges: BTreeMap<(Place, ClusterKey), Charge> = BTreeMap::new();
    for (index, (run, weight)) in observations.iter().zip(weights(observations)).enumerate() {
        for failure in run.failures.iter().filter(|failure| failure.lost > 0.0) {
            for suspect in lineup.suspects(run, failure) {
                let place = (suspect.artifact, suspect.tie.blames_description());
                let charge = charges
                    .entry((place, ClusterKey::of(run, failure)))
                    .or_default();
                charge.lost += weight * failure.lost * suspect.share;
                charge.ties.insert(suspect.tie);
                charge.runs.push(index);
            }
        }
    }
    let promise = |(place, key): &(Place, ClusterKey), charge: &Charge| {
        if key.cause.is_some() {
            let has_case = |case: &String| {
                charge
                    .runs
                    .iter()
                    .any(|run| observations[*run].case == *case)
            };
            let tries = attempts
                .iter()
                .filter(|it| it.artifact == place.0 && it.shown.iter().any(has_case));
            return charge.lost * AFTER_SAME_CAUSE.powi(tries.count() as i32);
        }
        let same_cluster = failed_at(attempts, place, |attempt| {
            attempt.cluster.as_ref() == Some(key)
        })
        .count();
        let same_place = failed_at(attempts, place, |_| true).count();
        charge.lost
            * AFTER_SAME_CLUSTER.powi(same_cluster as i32)
            * AFTER_SAME_PLACE.powi(same_place as i32)
    };
    let ranked = charges
        .iter()
        .map(|(target, charge)| (promise(target, charge), target, charge));
    let (_, (place, key), charge) = ranked.min_by(|a, b| b.0.total_cmp(&a.0))?;

    let clusters = clusters(observations);
    let rank = clusters.iter().position(|cluster| cluster.key == *key)?;
    let cluster = &clusters[rank];
    let mut reasons = vec![format!(
        "{key} loses {:.1} points over {} train case(s), and ranks {} of {} clusters",
        cluster.lost * 100.0,
        cluster.cases.len(),
        rank + 1,
        clusters.len()
    )];
    reasons.extend(charge.ties.first().map(|tie| tie.explain().to_owned()));
    let (artifact, is_description) = place;
    let failing: Vec<&Observation> = charge
        .runs
        .iter()
        .map(|&index| &observations[index])
        .collect();
    reasons.extend(graders_reasons(&failing, key));
    let section = if *is_description {
        DESCRIPTION.to_owned()
    } else {
        let tried: Vec<_> = failed_at(attempts, place, |_| true).collect();
        let (section, reason) = nearest_section(&artifacts.text(artifact)?, key, &failing, &tried);
        reasons.push(reason.to_owned());
        section
    };
    let first_choice = charges
        .iter()
        .min_by(|a, b| b.1.lost.total_cmp(&a.1.lost))
        .map(|(target, _)| target);
    if let Some(((first, _), first_key)) =
        first_choice.filter(|(first, first_key)| first != place || first_key != key)
    {
        reasons.push(format!(
            "moved on from {first_key} in {first}, where edits have failed"
        ));
    }

    let blamed: BTreeSet<&str> = failing.iter().map(|run| run.case.as_str()).collect();
    let others = observations.iter().filter(|run| {
        !blamed.contains(run.case.as_str())
            && (*is_description || reaches(artifacts, artifact, run))
    });
    Some(Blame {
        goal: Goal::Fix,
        artifact: artifact.clone(),
        section,
        cluster: Some(key.clone()),
        reasons,
        failing: one_a_case(failing, |run| run.score),
        others: one_a_case(others.collect(), |run| -run.score),
        clusters,
    })
}

/// What a rubric's grader or a test runner said of the first few of these failures.
fn graders_reasons(failing: &[&Observation], key: &ClusterKey) -> Vec<String> {
    let is_told = [Failure::UNMET_STATEMENT, Failure::CHECK_FAILED].contains(&key.kind.as_str());
    let failures = failing
        .iter()
        .flat_map(|run| run.failures.iter().map(move |it| (run, it)));
    let words = failures
        .filter(|(run, it)| is_told && ClusterKey::of(run, it) == *key)
        .filter_map(|(_, it)| it.feedback.as_ref());
    let mut seen = BTreeSet::new();
    words
        .filter(|it| seen.insert(*it))
        .take(3)
        .map(|it| suite::text::clip(it, 400))
        .collect()
}

/// Names the largest section that runs read and that no lap has yet tried to shorten.
pub fn trim(
    artifacts: &Artifacts,
    observations: &[Observation],
    attempts: &[Attempt],
) -> Option<Blame> {
    let mut largest: Option<(&str, markdown::Section)> = None;
    // A file that no run reads costs no tokens, and no trial could show that cutting it is safe.
    for artifact in artifacts.editable().filter(|artifact| {
        observations
            .iter()
            .any(|run| reaches(artifacts, artifact, run))
    }) {
        for section in markdown::sections(&artifacts.text(artifact)?) {
            let is_tried = |attempt: &Attempt| {
                attempt.goal == Goal::Shorten
                    && attempt.artifact == artifact
                    && attempt.section == section.heading
            };
            if !attempts.iter().any(is_tried)
                && largest
                    .as_ref()
                    .is_none_or(|(_, best)| section.range.len() > best.range.len())
            {
                largest = Some((artifact, section));
            }
        }
    }
    let (artifact, section) = largest?;
    let reason = format!(
        "at {} bytes, this is the largest section that no lap has tried to shorten",
        section.range.len()
    );
    let readers = observations
        .iter()
        .filter(|run| reaches(artifacts, artifact, run));
    let others = one_a_case(readers.collect(), |run| -run.score);
    Some(Blame {
        clusters: clusters(observations),
        ..Blame::for_cost(Goal::Shorten, artifact, section.heading, reason, others)
    })
}

/// Those of the attempts at a place that `counts`, back to the last one that was kept.
fn failed_at<'a>(
    attempts: &'a [Attempt],
    (artifact, is_description): &'a Place,
    counts: impl Fn(&Attempt) -> bool + 'a,
) -> impl Iterator<Item = &'a Attempt> {
    let is_here = move |attempt: &&Attempt| {
        attempt.goal == Goal::Fix
            && attempt.artifact == *artifact
            && (attempt.section == DESCRIPTION) == *is_description
            && counts(attempt)
    };
    attempts
        .iter()
        .rev()
        .filter(is_here)
        .take_while(|attempt| !attempt.kept)
}

pub(crate) fn reaches(artifacts: &Artifacts, file: &str, run: &Observation) -> bool {
    let is_main = |it: &suite::Component| it.file == file && it.role.is_listed();
    match (artifacts.loading(file), &run.loaded) {
        _ if run.frozen.contains(file) => false,
        (suite::Loading::Always, _) | (_, None) => true,
        (suite::Loading::Invoked(name), Some(loaded))
            if artifacts.components().iter().any(is_main) =>
        {
            loaded.contains(&name)
        }
        _ => run.read.iter().any(|path| path == file),
    }
}

fn nearest_section(
    text: &str,
    key: &ClusterKey,
    failing: &[&Observation],
    tried: &[&Attempt],
) -> (String, &'static str) {
    let sections = markdown::sections(text);
    let about = stems(&key.to_string());
    let context = failing
        .iter()
        .flat_map(|run| run.programs.iter().chain([&run.prompt]))
        .flat_map(|text| stems(text))
        .collect();
    let headings: Vec<_> = sections
        .iter()
        .map(|section| stems(&section.heading))
        .collect();
    let bodies: Vec<_> = sections
        .iter()
        .map(|section| stems(&text[section.range.clone()]))
        .collect();
    let (by_heading, by_body, by_context) = (
        affinities(&about, &headings),
        affinities(&about, &bodies),
        affinities(&context, &bodies),
    );
    let fit =
        |index: usize| 3.0 * by_heading[index] + by_body[index] + 0.2 * by_context[index].sqrt();
    let promise = |index: usize| {
        let failures = tried
            .iter()
            .filter(|attempt| attempt.section == sections[index].heading)
            .count();
        (0.5 + fit(index)) * AFTER_SAME_CLUSTER.powi(failures as i32)
    };
    // Among equals the last wins, since new guidance is usually added at the end.
    match (0..sections.len()).max_by(|&a, &b| promise(a).total_cmp(&promise(b))) {
        Some(best) if fit(best) > 0.0 => (
            sections[best].heading.clone(),
            "this section's words are the nearest to the failure",
        ),
        Some(best) => (
            sections[best].heading.clone(),
            "no section speaks of this failure more than another does",
        ),
        None => (String::new(), "the file has no section yet"),
    }
}

pub(crate) fn one_a_case(
    mut runs: Vec<&Observation>,
    order: impl Fn(&Observation) -> f64,
) -> Vec<Digest> {
    runs.sort_by(|a, b| {
        order(a)
            .total_cmp(&order(b))
            .then_with(|| a.case.cmp(&b.case))
    });
    let mut seen = BTreeSet::new();
    runs.into_iter()
        .filter(|run| seen.insert(&run.case))
        .map(|run| run.run)
        .collect()
}
