//! Which runs an edit can reach. A skill's body is absent from a run until the skill is read, so a
//! run that never read it is evidence for both arms.

use std::collections::HashMap;

use crate::driver::{Runs, Stage};
use anyhow::Result;
use gate::random::shuffled;
use suite::{Artifacts, Case, Run, Split, Store, markdown};

use crate::source::RunSource;

/// The skill whose body alone differs between the two versions, if that is the whole change.
pub fn only_skill<'a>(before: &'a Artifacts, after: &'a Artifacts) -> Option<&'a str> {
    match before.changed(after)[..] {
        [path] => confined_to(before, after, path),
        _ => None,
    }
}

/// The train cases that the change from `base` to the working instructions can reach. Those that name
/// a changed skill, or were seen to read one, come first.
pub fn train_cases(source: &mut RunSource<'_>, base: &Artifacts) -> Result<Vec<usize>> {
    let (suite, arm) = (source.suite, source.add_arm(base)?);
    let changed = base.changed(&suite.artifacts);
    let skills = Vec::from_iter(changed.iter().filter_map(|path| Artifacts::skill_of(path)));
    let is_confined = changed
        .iter()
        .all(|path| confined_to(base, &suite.artifacts, path).is_some());
    let mut was_read: HashMap<usize, bool> = HashMap::new();
    for run in source.stored(Stage::Search, &arm)? {
        *was_read.entry(run.case).or_default() |=
            skills.iter().any(|it| run.measure.may_have_read(it));
    }
    let names_one = |case: usize| {
        suite.cases[case]
            .skills
            .iter()
            .any(|it| skills.contains(&it.as_str()))
    };
    let is_reachable = |case: &usize| {
        suite.cases[*case].split == Split::Train
            && (!is_confined || names_one(*case) || was_read.get(case) != Some(&false))
    };
    let mut cases = shuffled(
        (0..suite.cases.len()).filter(is_reachable),
        base.digest().seed(),
    );
    cases.sort_by_key(|case| (!names_one(*case), was_read.get(case) != Some(&true)));
    Ok(cases)
}

/// The skill that a run must read in order to meet the change to this file.
fn confined_to<'a>(before: &Artifacts, after: &Artifacts, path: &'a str) -> Option<&'a str> {
    let skill = Artifacts::skill_of(path)?;
    let main = Artifacts::skill_path(skill);
    let (old, new) = (before.text(&main)?, after.text(&main)?);
    // Without a sound description, the body's first line is listed in every run.
    let is_listed_alike = markdown::front_matter(&old) == markdown::front_matter(&new)
        && markdown::description(&old).is_some();
    let is_imported = before.text(Artifacts::GLOBAL).is_some_and(|global| {
        global
            .split_whitespace()
            .any(|word| word.starts_with('@') && word.contains(skill))
    });
    (is_listed_alike && !is_imported).then_some(skill)
}

/// The skills whose bodies a run may have read; none if its trace cannot tell.
pub fn skills_read(
    store: &Store,
    case: &Case,
    artifacts: &Artifacts,
    run: &Run,
) -> Result<Option<Vec<String>>> {
    // A slash command injects a skill's body, and leaves no sign in the trace.
    let Some(loaded) = run
        .skills_loaded
        .as_ref()
        .filter(|_| !case.prompt.trim_start().starts_with('/'))
    else {
        return Ok(None);
    };
    let trace = trace::parse(&store.blob(run.trace)?);
    let calls: Vec<_> = trace
        .tool_calls
        .iter()
        .filter(|call| call.tool != "Skill")
        .map(|call| (call.input.to_string(), &call.output))
        .collect();
    let folders: Vec<_> = artifacts
        .skills()
        .map(|skill| (skill, format!("skills/{skill}")))
        .collect();
    // Such as `cat skills/*/SKILL.md`, or a search of the whole folder.
    let sweeps_them = |input: &str| {
        [
            "/skills",
            "SKILL.md",
            "SIFTLOOP_ARTIFACTS",
            "CLAUDE_CONFIG_DIR",
        ]
        .iter()
        .any(|word| input.contains(word))
            && !folders.iter().any(|(_, folder)| input.contains(folder))
    };
    if calls.iter().any(|(input, _)| sweeps_them(input)) {
        return Ok(None);
    }
    let was_read = |(skill, folder): &&(&str, String)| {
        loaded.iter().any(|name| name == skill)
            || calls
                .iter()
                .any(|(input, output)| input.contains(folder) || output.contains(folder))
    };
    Ok(Some(
        folders
            .iter()
            .filter(was_read)
            .map(|(skill, _)| skill.to_string())
            .collect(),
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    const SKILL: &str = "skills/logs/SKILL.md";

    #[test]
    fn only_a_change_to_a_listed_skills_body_is_confined_to_that_skill() {
        let text = "---\ndescription: Logs.\n---\nRead them.\n";
        let before = Artifacts::default()
            .with_text("CLAUDE.md", "Be brief.\n")
            .with_text(SKILL, text);
        let body = text.replace("Read", "Search");
        assert_eq!(
            only_skill(&before, &before.with_text(SKILL, &body)),
            Some("logs")
        );
        assert_eq!(
            only_skill(
                &before,
                &before.with_text("skills/logs/notes.md", "More.\n")
            ),
            Some("logs")
        );
        assert_eq!(
            only_skill(
                &before,
                &before.with_text(SKILL, &text.replace("Logs.", "All logs."))
            ),
            None
        );
        assert_eq!(
            only_skill(&before, &before.with_text("CLAUDE.md", "Be thorough.\n")),
            None
        );

        let bare = before.with_text(SKILL, "Read them.\n");
        assert_eq!(
            only_skill(&bare, &bare.with_text(SKILL, "Search them.\n")),
            None
        );
        let imported = before.with_text("CLAUDE.md", "See @skills/logs/SKILL.md\n");
        assert_eq!(
            only_skill(&imported, &imported.with_text(SKILL, &body)),
            None
        );
    }
}
