//! Tells a rewriter what happened in one run, within a number of bytes.

use std::collections::BTreeMap;

use anyhow::Result;
use blamer::Observation;
use blamer::observe::stored_run;
use suite::request::{Example, PassingRun};
use suite::{Digest, Failure, Run, excerpt, reasoning, text};
use trace::{ToolCall, Trace};

use crate::Rewriter;

/// The closing steps, which are always shown.
const LAST_STEPS: usize = 4;
const EDITING_TOOLS: [&str; 4] = ["Edit", "MultiEdit", "Write", "NotebookEdit"];
const MAX_REFERENCE_BYTES: u64 = 64 * text::MIB;

impl Rewriter<'_> {
    /// Fills in the account of a run. `passed` is a run of the same case that did pass.
    pub(crate) fn narrate(
        &self,
        example: &mut Example,
        observed: &Observation,
        failure: Option<&Failure>,
        passed: Option<Digest>,
        bytes: usize,
    ) -> Result<()> {
        let (run, trace) = stored_run(self.store, observed.run)?;
        let telling = failure.and_then(|failure| failure.tool_call.as_deref());
        example.trace = self.steps(&run, &trace, telling, bytes * 3 / 10);
        if failure.is_none() {
            return Ok(());
        }
        example.diff = self.diff(&run, bytes / 5)?;
        let check = run.check.as_ref().filter(|check| !check.passed);
        example.check = check.map(|check| excerpt::output(&self.mask(&check.output), bytes / 5));
        if let Some(path) = self
            .suite
            .case(&run.case)
            .and_then(|it| it.reference.as_ref())
        {
            example.reference =
                Some(self.patch(&text::read(path, MAX_REFERENCE_BYTES)?, bytes / 8));
        }
        let feedback: Vec<_> = observed
            .failures
            .iter()
            .filter_map(|it| it.feedback.as_ref())
            .take(8)
            .collect();
        let each = bytes / 8 / feedback.len().max(1);
        example.feedback = feedback.iter().map(|it| self.excerpt(it, each)).collect();
        // A run under an edit of long ago may have been collected since.
        if let Some((run, trace)) = passed.and_then(|id| stored_run(self.store, id).ok()) {
            example.passing_run = Some(PassingRun {
                trace: self.steps(&run, &trace, None, bytes / 8),
                diff: self.diff(&run, bytes / 12)?,
            });
        }
        Ok(())
    }

    /// The steps that tell most, in their order, and then how the run ended.
    fn steps(&self, run: &Run, trace: &Trace, telling: Option<&str>, bytes: usize) -> Vec<String> {
        let calls = &trace.tool_calls;
        let latest = |is_such: &dyn Fn(&ToolCall) -> bool| -> Vec<usize> {
            (0..calls.len())
                .rev()
                .filter(|at| is_such(&calls[*at]))
                .collect()
        };
        let around = |at: &usize| [*at, at.saturating_sub(1), at + 1];
        let (all, errors) = (latest(&|_| true), latest(&|call| call.is_error));
        let edits = latest(&|call| EDITING_TOOLS.contains(&call.tool.as_str()));
        let told = latest(&|call| Some(call.id.as_str()) == telling);
        let by_worth = (told.iter().flat_map(around))
            .chain(all.iter().take(LAST_STEPS).copied())
            .chain(errors.iter().take(1).chain(errors.last()).flat_map(around))
            .chain(edits.iter().take(4).copied())
            .chain(errors.iter().chain(&edits).chain(&all).copied());

        let report = self.excerpt(&reasoning::strip(&run.report), (bytes / 4).max(300));
        let mut room = bytes.saturating_sub(report.len());
        let each = (room / calls.len().clamp(1, 14)).clamp(160, 1200);
        let mut shown = BTreeMap::new();
        for at in by_worth.filter(|at| *at < calls.len()) {
            if room < each / 2 {
                break;
            }
            shown.entry(at).or_insert_with(|| {
                let step = self.step(at + 1, &calls[at], each);
                room = room.saturating_sub(step.len());
                step
            });
        }
        let ending = run
            .reason
            .as_ref()
            .map(|it| format!("ended: {}", self.excerpt(it, 300)));
        shown
            .into_values()
            .chain(ending)
            .chain([format!("report: {report}")])
            .collect()
    }

    fn step(&self, number: usize, call: &ToolCall, bytes: usize) -> String {
        let said = match call.said.trim() {
            "" => String::new(),
            said => format!("\"{}\" ", self.excerpt(said, bytes / 3)),
        };
        let input = self.excerpt(&call.summary(), bytes / 2);
        let output = excerpt::output(
            &self.mask(&excerpt::output(&call.output, 4 * bytes + 8192)),
            bytes / 2,
        );
        let failed = if call.is_error { "(failed) " } else { "" };
        format!(
            "step {number}: {said}{} {input} -> {failed}{output}",
            call.tool
        )
    }

    fn diff(&self, run: &Run, bytes: usize) -> Result<Option<String>> {
        let patch = run.diff.map(|blob| self.store.blob(blob)).transpose()?;
        Ok(patch.map(|patch| match patch.is_empty() {
            true => "no file was changed".to_owned(),
            false => self.patch(&text::decode(&patch), bytes),
        }))
    }

    /// Small changes stay whole, and the large ones, such as a lock file's, share what is left.
    fn patch(&self, patch: &str, bytes: usize) -> String {
        let starts = patch.match_indices("\ndiff --git ").map(|(at, _)| at + 1);
        let bounds: Vec<usize> = [0].into_iter().chain(starts).chain([patch.len()]).collect();
        let mut files: Vec<&str> = bounds.windows(2).map(|it| &patch[it[0]..it[1]]).collect();
        for file in &mut files {
            *file = file
                .split_inclusive("GIT binary patch\n")
                .next()
                .unwrap_or(file);
        }
        files.sort_by_key(|file| file.len());
        let count = files.len().min(1 + bytes / 300);
        let mut shown = String::new();
        for (done, file) in files[..count].iter().enumerate() {
            shown += &self.excerpt(file, bytes.saturating_sub(shown.len()) / (count - done));
        }
        if count < files.len() {
            shown += &format!("\n[… and {} larger files]", files.len() - count);
        }
        shown
    }

    /// Masks before it cuts, since half a value would no longer be recognised.
    pub(crate) fn excerpt(&self, words: &str, limit: usize) -> String {
        excerpt::ends(&self.mask(&excerpt::ends(words, 4 * limit + 8192)), limit)
    }
}
