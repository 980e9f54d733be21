//! Puts any set of a file's edits together.
//!
//! Every line that the file has ever had is kept in order, with the lap that added it and the laps that
//! deleted it, as in the weave of SCCS (Rochkind 1975). Edits that append at one place never conflict.

use std::collections::BTreeMap;
use std::ops::Range;

use anyhow::Result;
use similar::{Algorithm, DiffTag, capture_diff_slices};
use suite::{Artifacts, Store};

use crate::journal::{Blamed, Loop};
use crate::project::stored_artifacts;

struct Line {
    text: String,
    added_by: Option<usize>,
    deleted_by: Vec<usize>,
}

impl Line {
    fn is_in(&self, laps: &[usize]) -> bool {
        self.added_by.is_none_or(|lap| laps.contains(&lap))
            && !self.deleted_by.iter().any(|lap| laps.contains(lap))
    }
}

pub struct Weave(Vec<Line>);

/// How an edit stands to the earlier edits of its file.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Overlap {
    /// It changes their lines, or adds between them.
    pub needs: Vec<usize>,
    /// They change a line that it changes too.
    pub excludes: Vec<usize>,
    /// One that adds and deletes the very same lines.
    pub repeats: Option<usize>,
}

impl Weave {
    pub fn new(text: &str) -> Self {
        let line = |text: &str| Line {
            text: text.to_owned(),
            added_by: None,
            deleted_by: Vec::new(),
        };
        Self(text.split('\n').map(line).collect())
    }

    pub fn text(&self, laps: &[usize]) -> String {
        let lines = self.0.iter().filter(|line| line.is_in(laps));
        Vec::from_iter(lines.map(|line| line.text.as_str())).join("\n")
    }

    /// Takes in a lap's edit, which turns the text of the laps `parent` into `new`.
    pub fn add(&mut self, lap: usize, parent: &[usize], new: &str) -> Overlap {
        let places = self.places(parent);
        let new = Vec::from_iter(new.split('\n'));
        let old = Vec::from_iter(places.iter().map(|place| self.0[*place].text.as_str()));
        let changes = capture_diff_slices(Algorithm::Myers, &old, &new);
        let changes = changes
            .iter()
            .map(|it| it.as_tag_tuple())
            .filter(|it| it.0 != DiffTag::Equal);
        let changes = Vec::from_iter(changes.map(|(_, deleted, added)| (deleted, &new[added])));
        let mut overlap = self.change(lap, &places, &changes);
        let own = self.changes(lap);
        overlap.repeats = (1..lap).find(|other| !own.is_empty() && self.changes(*other) == own);
        // A repeat is never tried, so later edits must not come to depend on it.
        if overlap.repeats.is_some() {
            self.0.retain(|line| line.added_by != Some(lap));
            self.0
                .iter_mut()
                .for_each(|line| line.deleted_by.retain(|it| *it != lap));
        }
        overlap
    }

    /// Takes in a lap that deletes these lines of the laps `parent`. Where a file repeats itself, a
    /// comparison of the texts could not tell which copy was meant.
    pub fn delete(&mut self, lap: usize, parent: &[usize], lines: Range<usize>) -> Overlap {
        let places = self.places(parent);
        let lines = lines.start.min(places.len())..lines.end.min(places.len());
        // A last line that has no line end leaves the one before it with its own.
        let end: &[&str] = if lines.end == places.len() {
            &[""]
        } else {
            &[]
        };
        self.change(lap, &places, &[(lines, end)])
    }

    fn places(&self, laps: &[usize]) -> Vec<usize> {
        Vec::from_iter((0..self.0.len()).filter(|place| self.0[*place].is_in(laps)))
    }

    /// Each change is a range of the lines at `places`, and what takes their place.
    fn change(
        &mut self,
        lap: usize,
        places: &[usize],
        changes: &[(Range<usize>, &[&str])],
    ) -> Overlap {
        let author = |at: Option<usize>| self.0[*places.get(at?)?].added_by;
        let mut overlap = Overlap::default();
        for (deleted, _) in changes {
            let (before, after) = (
                author(deleted.start.checked_sub(1)),
                author(Some(deleted.end)),
            );
            overlap.needs.extend(before.filter(|_| before == after));
            for line in deleted
                .clone()
                .map(|at| &self.0[places[at]])
                .filter(|it| !it.text.trim().is_empty())
            {
                overlap.needs.extend(line.added_by);
                overlap.excludes.extend(&line.deleted_by);
            }
        }
        // From the end, so that the places before it stay true.
        for (deleted, added) in changes.iter().rev() {
            deleted
                .clone()
                .for_each(|at| self.0[places[at]].deleted_by.push(lap));
            let at = places.get(deleted.end).copied().unwrap_or(self.0.len());
            let line = |text: &&str| Line {
                text: (*text).to_owned(),
                added_by: Some(lap),
                deleted_by: Vec::new(),
            };
            self.0.splice(at..at, added.iter().map(line));
        }
        for laps in [&mut overlap.needs, &mut overlap.excludes] {
            laps.sort_unstable();
            laps.dedup();
        }
        overlap
    }

    /// Whether two laps delete the same line, and put different text in its place.
    fn replace_differently(&self, laps: [usize; 2]) -> bool {
        let is_changed = |line: &Line| line.added_by.is_some() || !line.deleted_by.is_empty();
        self.0
            .chunk_by(|a, b| is_changed(a) && is_changed(b))
            .any(|hunk| {
                let [one, other] = laps.map(|lap| {
                    let added = hunk.iter().filter(|it| it.added_by == Some(lap));
                    Vec::from_iter(added.map(|it| it.text.trim()).filter(|it| !it.is_empty()))
                });
                one != other
                    && hunk
                        .iter()
                        .any(|line| laps.iter().all(|lap| line.deleted_by.contains(lap)))
            })
    }

    /// The lines with text that a lap adds (true) or deletes (false).
    fn changes(&self, lap: usize) -> Vec<(bool, &str)> {
        let lines = self
            .0
            .iter()
            .filter(|it| it.added_by == Some(lap) || it.deleted_by.contains(&lap));
        lines
            .map(|it| (it.added_by == Some(lap), it.text.trim()))
            .filter(|it| !it.1.is_empty())
            .collect()
    }
}

/// The `working` files with the change from `base` to `changed` too, or else the file in which the two clash.
pub(crate) fn three_way(
    base: &Artifacts,
    working: &Artifacts,
    changed: &Artifacts,
) -> Result<Artifacts, String> {
    let mut merged = working.clone();
    for file in base.changed(changed) {
        let [base, working, changed] =
            [base, working, changed].map(|it| it.text(file).unwrap_or_default());
        let mut weave = Weave::new(&base);
        weave.add(1, &[], &working);
        let overlap = weave.add(2, &[], &changed);
        let (made, mut wanted) = (weave.changes(1), weave.changes(2));
        wanted.retain(|(_, line)| line.contains(char::is_alphanumeric));
        let already = wanted.iter().filter(|it| made.contains(it)).count();
        if overlap.repeats.is_some()
            || (already > 0 && already == wanted.len() && !weave.replace_differently([1, 2]))
        {
            continue;
        } else if already > 0 || !overlap.excludes.is_empty() || changed.contains('\u{fffd}') {
            return Err(file.to_owned());
        }
        merged = merged.with_text_or_without(file, &weave.text(&[1, 2]));
    }
    Ok(merged)
}

/// All the edits of a loop, in all its files.
pub(crate) struct Edits {
    start: Artifacts,
    files: BTreeMap<String, Weave>,
    pub overlaps: BTreeMap<usize, Overlap>,
}

impl Edits {
    pub fn new(start: Artifacts) -> Self {
        Self {
            start,
            files: BTreeMap::new(),
            overlaps: BTreeMap::new(),
        }
    }

    /// Those of the recorded laps for which `counts` holds.
    pub fn of(store: &Store, past: &Loop, counts: impl Fn(usize) -> bool) -> Result<Self> {
        let mut edits = Self::new(stored_artifacts(store, past.start()?)?);
        for (row, parent) in past.laps.iter().zip(past.kept_by_lap()) {
            if let Some(edit) = row.lap.edit.as_ref().filter(|_| counts(row.lap.number)) {
                edits.add(
                    row.lap.number,
                    &parent,
                    &row.blame,
                    &stored_artifacts(store, edit.arm.parse()?)?,
                );
            }
        }
        Ok(edits)
    }

    pub fn add(
        &mut self,
        lap: usize,
        parent: &[usize],
        blame: &Blamed,
        edited: &Artifacts,
    ) -> &Overlap {
        let artifact = &blame.artifact;
        let text = |artifacts: &Artifacts| artifacts.text(artifact).unwrap_or_default();
        let weave = self
            .files
            .entry(artifact.to_owned())
            .or_insert_with(|| Weave::new(&text(&self.start)));
        let overlap = match &blame.passage {
            Some(passage) => weave.delete(lap, parent, passage.lines.clone()),
            None => weave.add(lap, parent, &text(edited)),
        };
        self.overlaps.entry(lap).or_insert(overlap)
    }

    /// The start with the edits of these laps.
    pub fn mix(&self, laps: &[usize]) -> Artifacts {
        let texts = self
            .files
            .iter()
            .map(|(artifact, weave)| (artifact, weave.text(laps)));
        let changed =
            texts.filter(|(artifact, text)| self.start.text(artifact).unwrap_or_default() != *text);
        changed.fold(self.start.clone(), |mixed, (artifact, text)| {
            mixed.with_text(artifact, &text)
        })
    }
}
