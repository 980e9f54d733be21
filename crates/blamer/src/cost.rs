//! Where a run's cost could fall: passages to delete, and a file to tell the agent a shorter way.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use suite::request::Goal;
use suite::{Artifacts, Digest, markdown};

use crate::blame::{one_a_case, reaches};
use crate::{Attempt, Blame, Observation};

/// Smaller passages save too little to be worth a lap.
const SMALLEST: usize = 60;
/// Runs with fewer tool calls have no turn to spare.
const FEWEST_CALLS: usize = 3;
const TRIES_AT_TURNS: usize = 3;

/// Whole lines of a file that can be deleted without breaking the Markdown around them.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Passage {
    /// Counted from 0, in the version that was edited.
    pub lines: Range<usize>,
    pub text: Digest,
}

impl Passage {
    /// The text without this passage.
    pub fn deleted_from(&self, text: &str) -> String {
        let lines = text.split_inclusive('\n').enumerate();
        let kept = lines.filter(|(line, _)| !self.lines.contains(line));
        kept.map(|(_, text)| text).collect()
    }
}

/// Divides the files that runs read into about `count` passages, and gives them largest first.
pub fn passages(
    artifacts: &Artifacts,
    observations: &[Observation],
    count: usize,
) -> Vec<(Blame, Passage)> {
    let is_read = |file: &&str| observations.iter().any(|run| reaches(artifacts, file, run));
    let files = artifacts.editable().filter(is_read);
    let files = Vec::from_iter(files.filter_map(|file| Some((file, artifacts.text(file)?))));
    let size = (files.iter().map(|it| it.1.len()).sum::<usize>() / count.max(1)).max(SMALLEST);
    let mut spans = Vec::new();
    for (file, (_, text)) in files.iter().enumerate() {
        let starts = markdown::block_starts(text);
        for section in markdown::sections(text) {
            let parts = split(&section, &starts, size).into_iter();
            spans.extend(parts.map(|bytes| (file, section.heading.clone(), bytes)));
        }
    }
    while spans.len() > count {
        let joined = |at: &usize| spans[at - 1].2.len() + spans[*at].2.len();
        let touches = |at: &usize| {
            (spans[at - 1].0, spans[at - 1].2.end) == (spans[*at].0, spans[*at].2.start)
        };
        match (1..spans.len()).filter(touches).min_by_key(joined) {
            Some(at) if joined(&at) <= 2 * size => spans[at - 1].2.end = spans.remove(at).2.end,
            _ => break,
        }
    }
    spans.retain(|span| span.2.len() >= SMALLEST / 3);
    spans.sort_by_key(|span| std::cmp::Reverse(span.2.len()));
    spans.truncate(count);
    let describe = |(file, section, bytes): (usize, String, Range<usize>)| {
        let (artifact, text) = &files[file];
        let line = |byte: usize| text[..byte].split_inclusive('\n').count();
        let lines = line(bytes.start)..line(bytes.end);
        let reason = format!(
            "lines {} to {} hold {} bytes, which runs pay to read",
            lines.start + 1,
            lines.end,
            bytes.len()
        );
        let text = Digest::of(&text[bytes]);
        (
            Blame::for_cost(Goal::Delete, artifact, section, reason, Vec::new()),
            Passage { lines, text },
        )
    };
    spans.into_iter().map(describe).collect()
}

/// A section in parts of about `size` bytes. If there are several, the heading is in none.
fn split(section: &markdown::Section, starts: &[usize], size: usize) -> Vec<Range<usize>> {
    let is_inside = |start: &usize| section.range.contains(start);
    let mut starts = starts.iter().copied().filter(is_inside);
    let is_long = section.range.len() > size * 3 / 2;
    let first = starts.next();
    let body = starts
        .clone()
        .next()
        .filter(|_| is_long && section.level > 0);
    let Some(mut from) = body.or(first) else {
        return Vec::new();
    };
    let mut parts = Vec::new();
    for start in starts.filter(|_| is_long) {
        if start >= from + size && section.range.end >= start + size / 2 {
            parts.push(from..start);
            from = start;
        }
    }
    parts.push(from..section.range.end);
    parts
}

/// Names the file that the longest runs read, so that a rewriter can show them a shorter way.
pub fn longest_runs(
    artifacts: &Artifacts,
    observations: &[Observation],
    attempts: &[Attempt],
) -> Option<Blame> {
    let tries = attempts.iter().filter(|it| it.goal == Goal::SaveTurns);
    let readers = |file: &str| {
        let is_long =
            |run: &&Observation| run.calls >= FEWEST_CALLS && reaches(artifacts, file, run);
        Vec::from_iter(observations.iter().filter(is_long))
    };
    let calls = |file: &str| readers(file).iter().map(|run| run.calls).sum::<usize>();
    let promise =
        |file: &&str| calls(file) >> tries.clone().filter(|it| it.artifact == *file).count();
    let artifact = artifacts.editable().max_by_key(promise)?;
    let runs = readers(artifact);
    if runs.is_empty() || tries.clone().count() >= TRIES_AT_TURNS {
        return None;
    }
    let last = markdown::sections(&artifacts.text(artifact)?).pop();
    Some(Blame::for_cost(
        Goal::SaveTurns,
        artifact,
        last.map(|it| it.heading).unwrap_or_default(),
        format!(
            "the runs that read it make {} tool calls on average",
            calls(artifact) / runs.len()
        ),
        one_a_case(runs, |run| -(run.calls as f64)),
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn left_after_each(text: &str, count: usize) -> Vec<String> {
        let artifacts = Artifacts::default().with_text("CLAUDE.md", text);
        let found = passages(&artifacts, &[Observation::default()], count);
        found.iter().map(|it| it.1.deleted_from(text)).collect()
    }

    #[test]
    fn a_passage_never_takes_front_matter_the_contract_or_half_of_a_code_block_or_table() {
        let contract = format!(
            "{}\nEnd with a verdict.\n{}\n",
            markdown::BEGIN,
            markdown::END
        );
        let code = format!("```sh\n{}```\n", "# a comment\necho hello\n\n".repeat(20));
        let table = format!("| a | b |\n|---|---|\n{}", "| one | two |\n".repeat(20));
        let prose = "A line of prose that says little.\n".repeat(40);
        let text = format!(
            "---\nname: x\n---\n# Title\n\n{prose}\n{code}\n{table}\n{contract}\n## End\n\n{prose}Last line"
        );
        let left = left_after_each(&text, 16);
        assert!((8..=16).contains(&left.len()), "{}", left.len());
        for left in left {
            assert!(left.len() < text.len() && left.starts_with("---\nname: x\n---\n# Title\n"));
            assert!(left.contains(&contract));
            assert!(left.contains(&code) || !left.contains("echo"), "{left}");
            assert!(left.contains(&table) || !left.contains("| one"), "{left}");
        }
    }

    #[test]
    fn an_example_is_deleted_whole_or_not_at_all() {
        let example =
            |it| format!("Input: what is the balance of account {it}\nTopic: bank {it}\n\n");
        for left in left_after_each(&String::from_iter((0..9).map(example)), 12) {
            let count = |word| left.matches(word).count();
            assert!(
                count("Input") < 9 && count("Input") == count("Topic"),
                "{left}"
            );
            assert!(
                left.starts_with("Input") && !left.contains("\n\nTopic"),
                "{left}"
            );
        }
    }

    #[test]
    fn short_sections_are_passages_and_too_many_are_joined() {
        let section =
            |it| format!("## Part {it}\n\nSome advice that takes up a line of the file.\n\n");
        assert_eq!(
            left_after_each(&String::from_iter((0..10).map(section)), 24).len(),
            10
        );
        assert_eq!(
            left_after_each(&String::from_iter((0..200).map(section)), 24).len(),
            24
        );
    }
}
