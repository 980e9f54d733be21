//! The laps of a search for cost that delete a passage. They ask no rewriter.

use anyhow::Result;
use blamer::{Blame, Observation, Passage};
use suite::{Artifacts, Usage};

use super::{Draft, Laps};
use crate::driver::Ask;
use crate::journal::Blamed;

impl Laps<'_, '_> {
    /// The largest passage that no lap has tried to delete.
    pub(super) fn deletion(
        &self,
        ask: &Ask<'_>,
        parent: &Artifacts,
        observations: &[Observation],
    ) -> Result<Option<Draft>> {
        let (laps, digest) = (&self.journal.history.latest()?.laps, parent.digest());
        let is_new = |(blame, passage): &(Blame, Passage)| {
            let mut here = laps
                .iter()
                .filter(|row| row.blame.artifact == blame.artifact);
            !here.any(|row| match &row.blame.passage {
                Some(tried) if row.parent == digest => tried == passage,
                Some(tried) => tried.text == passage.text && !ask.kept.contains(&row.lap.number),
                None => false,
            })
        };
        let mut new = blamer::passages(parent, observations, ask.passages)
            .into_iter()
            .filter(is_new);
        let Some((blame, passage)) = new.next() else {
            return Ok(None);
        };
        Ok(Some(Draft {
            parent: digest,
            rewrite: self.rewriter.delete(parent, &blame.artifact, &passage)?,
            waits: new.next().is_some(),
            blame: Blamed {
                artifact: blame.artifact,
                section: blame.section,
                cluster: None,
                reasons: blame.reasons,
                passage: Some(passage),
            },
            shown: Vec::new(),
            alike: Vec::new(),
            calls: 0,
            labelling: Usage::default(),
        }))
    }
}
