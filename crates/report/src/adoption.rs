//! Whether a loop's edits are in the user's files, and what the reader should do next.

use anyhow::Result;
use gate::Advice;
use orchestrator::driver::{CASES_TO_APPLY, outlook};
use orchestrator::journal::{History, Loop, Outcome, Target};
use suite::{Store, Suite};

use crate::story::Story;
use crate::words;

/// Where the edits are when the report is written.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Adoption {
    /// There is no edit to adopt.
    #[default]
    Nothing,
    Waiting,
    /// They were never applied, and the files that they change have been edited since.
    Outdated,
    Applied,
    /// They are in the suite's copy of the instructions, and not in the live folder.
    InCopy,
    Partly,
    /// They were applied, and those files have changed again.
    Superseded,
    Reverted,
}

impl Adoption {
    /// The files decide, since they may have been changed by hand or by git. The ledger explains
    /// files that are neither the start's nor the candidate's.
    pub fn of(looped: &Loop, history: &History, suite: &Suite, store: &Store) -> Result<Self> {
        let (start, candidate) = (looped.start()?, looped.candidate()?);
        if start == candidate {
            return Ok(Self::Nothing);
        }
        let now = &suite.artifacts;
        let (is_start, is_candidate) =
            match store.artifacts(start)?.zip(store.artifacts(candidate)?) {
                Some((start, candidate)) => {
                    let changed = start.changed(&candidate);
                    let agrees = |side: &suite::Artifacts| {
                        changed.iter().all(|it| side.text(it) == now.text(it))
                    };
                    (agrees(&start), agrees(&candidate))
                }
                None => (now.digest() == start, now.digest() == candidate),
            };
        let in_force = |target| history.in_force(target).into_iter();
        let is_whole = |target| in_force(target).any(|it| it.to == candidate);
        let mut loops = history.loops.iter().map(|it| it.started.row);
        let own_rows = looped.started.row
            ..loops
                .find(|row| *row > looped.started.row)
                .unwrap_or(u64::MAX);
        Ok(if is_candidate {
            let is_live =
                in_force(Target::Live).any(|it| it.to == candidate || it.row > own_rows.start);
            match suite.config.live.is_some() && !is_live {
                true => Self::InCopy,
                false => Self::Applied,
            }
        } else if is_start {
            match history
                .applied
                .iter()
                .any(|it| it.revert && it.from == candidate)
            {
                true => Self::Reverted,
                false => Self::Waiting,
            }
        } else if is_whole(Target::Suite) {
            Self::Superseded
        } else if in_force(Target::Suite).any(|it| it.from == start && own_rows.contains(&it.row)) {
            Self::Partly
        } else {
            Self::Outdated
        })
    }

    /// In a few words, and then in a sentence. `files` names those that the edits change.
    pub fn words(self, files: &str) -> (&'static str, String) {
        match self {
            Self::Nothing => (
                "Your files are unchanged.",
                "There is no edit to apply.".into(),
            ),
            Self::Waiting => (
                "The edits are not in your files.",
                format!("They would change {files}."),
            ),
            Self::Outdated => (
                "The edits are not in your files.",
                format!(
                    "They would change {files}, whose text is no longer the one that was tested."
                ),
            ),
            Self::Applied => (
                "The edits are in your files.",
                format!("They changed {files}."),
            ),
            Self::InCopy => (
                "The edits are not in your live files yet.",
                format!("They are in the suite’s own copy of {files}."),
            ),
            Self::Partly => (
                "Some of the edits are in your files.",
                "The figures on this page are for all of them together, so that part is unproven."
                    .into(),
            ),
            Self::Superseded => (
                "The edits were applied, and your files have changed since.",
                format!("This page does not describe today’s {files}."),
            ),
            Self::Reverted => (
                "The edits are not in your files.",
                format!("They were applied to {files}, and then reverted."),
            ),
        }
    }
}

/// What to do next, in sentences whose commands stand in backticks.
pub fn next_step(story: &Story) -> String {
    let Some(looped) = &story.looped else {
        return "Run `siftloop loop` to look for edits that mend the failures below.".into();
    };
    let apply = match story.numbers {
        [_, 1] => "`siftloop apply`".to_owned(),
        [number, _] => format!("`siftloop apply --loop {number}`"),
    };
    let is_latest = story.numbers[0] == story.numbers[1];
    let search = looped.searched.as_ref().map(|it| &it.search);
    let price = orchestrator::summary::price_of_proof(looped);
    let test = match (&price, looped.certificate()) {
        _ if !is_latest => "A later loop has run, so this test cannot be continued.".into(),
        (Some(price), _) => {
            format!("To continue the test, run `siftloop certify`; proof may take {price}.")
        }
        (None, Some(it)) if it.finding.pairs > 0 => {
            "More runs of these cases are unlikely to settle it, so add held-out cases.".into()
        }
        (None, _) => "To test them on the held-out cases, run `siftloop certify`.".into(),
    };
    let is_in_files = matches!(story.adoption, Adoption::Applied | Adoption::Partly);
    match (story.adoption, looped.outcome()) {
        _ if !story.is_over() && is_latest => "Run the same `siftloop loop` command again. It resumes, and pays for no finished run twice.".into(),
        _ if !story.is_over() => "A later loop replaced this one; `siftloop report` shows it.".into(),
        (Adoption::Nothing, Outcome::Proven) => "No edit is needed, so give your agent the cheaper model.".into(),
        (Adoption::Nothing, _) => "Look at the failures below. If some remain, add cases like them or raise the budget, and run `siftloop loop` again.".into(),
        (_, Outcome::Regressed) if is_in_files => "Undo the edits, with `siftloop revert` if siftloop applied them.".into(),
        (_, Outcome::Regressed) => "Do not adopt the edits. Add more varied train cases before you run `siftloop loop` again.".into(),
        (Adoption::Outdated | Adoption::Superseded, _) => "Run `siftloop loop` again to work from the files as they are now.".into(),
        (Adoption::InCopy, _) => format!("Read the change, and run {apply} to copy it to the live folder."),
        (Adoption::Applied, Outcome::Proven) => "Read the change and commit it. To undo it, run `siftloop revert`.".into(),
        (Adoption::Applied, _) => format!("The edits are unproven, and `siftloop revert` undoes them. {test}"),
        (Adoption::Partly, _) => "Read the change in your files and commit it. `siftloop revert` undoes it.".into(),
        (_, Outcome::Proven) => {
            let cases = looped.certificate().map_or(0, |it| it.finding.cases);
            let few = format!(" With only {} tested, siftloop leaves that to you.", words::count(cases, "held-out case"));
            format!("Read the change, and run {apply} to adopt it.{}", if cases < CASES_TO_APPLY { &few } else { "" })
        }
        _ => match outlook(&looped.started.plan, search, looped.certificate()).advice {
            Advice::Adopt => format!("Adopt the edits, as likely but unproven: run {apply}. {test}"),
            Advice::TestFurther => format!("Test the edits further before you adopt them. {test}"),
            Advice::Discard => "Discard the edits, since they are unlikely to help. You need not run anything.".into(),
        },
    }
}
