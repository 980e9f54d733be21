//! Which runs an edit can reach. A component that loads on demand is absent from a run until it is
//! read, so a run that never read it is evidence for both arms.

use std::collections::HashMap;

use crate::driver::{Runs, Stage};
use anyhow::Result;
use gate::random::shuffled;
use suite::{Artifacts, Case, Component, Loading, Run, Split, Store, markdown};

use crate::source::RunSource;

/// Signs of a call such as `cat skills/*/SKILL.md`, which may have read any component.
const SWEEPS: [&str; 8] = [
    "/skills",
    "SKILL.md",
    "*.md",
    ".claude",
    ".agents",
    "SIFTLOOP_ARTIFACTS",
    "CLAUDE_CONFIG_DIR",
    "CLAUDE_PLUGIN_ROOT",
];

/// The on-demand component whose body alone differs between the two versions, if that is the whole change.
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
    let skills = Vec::from_iter(
        changed
            .iter()
            .filter_map(|path| demand(&suite.artifacts, path).or(demand(base, path))),
    );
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

/// The name of the on-demand component to which a file belongs.
fn demand<'a>(artifacts: &'a Artifacts, file: &str) -> Option<&'a str> {
    let loading = artifacts.loading(file);
    let owner = artifacts
        .components()
        .iter()
        .find(|it| it.loading == loading)?;
    owner.loading.demand()
}

/// The component that a run must read in order to meet the change to this file.
fn confined_to<'a>(before: &'a Artifacts, after: &'a Artifacts, file: &str) -> Option<&'a str> {
    let has = |side: &&Artifacts| side.files().contains_key(file);
    let mut names = [before, after]
        .into_iter()
        .filter(has)
        .map(|side| demand(side, file));
    let name = names
        .next()?
        .filter(|first| names.all(|it| it == Some(first)))?;
    // What decides whether it loads is before the model in every run. Without a sound description,
    // that is the body's first line.
    let heads = |side: &Artifacts| {
        let is_head = |it: &&Component| {
            it.loading.demand() == Some(name) && (it.role.is_listed() || it.path == name)
        };
        let head = |it: &Component| {
            let text = side.text(&it.file)?;
            let is_sound = !it.role.is_listed() || markdown::description(&text).is_some();
            is_sound.then(|| markdown::front_matter(&text).map(str::to_owned))
        };
        side.components()
            .iter()
            .filter(is_head)
            .map(head)
            .collect::<Option<Vec<_>>>()
    };
    (heads(before)? == heads(after)?).then_some(name)
}

/// The on-demand components that a run may have read; none if its trace cannot tell.
pub fn skills_read(
    store: &Store,
    case: &Case,
    artifacts: &Artifacts,
    run: &Run,
) -> Result<Option<Vec<String>>> {
    // A command's own text may pull in other files, and leaves no sign in the trace.
    if run.skills_loaded.is_none() || artifacts.invoked_by(&case.prompt).is_some() {
        return Ok(None);
    }
    let trace = trace::parse(&store.blob(run.trace)?);
    let calls = trace.tool_calls.iter().filter(|call| call.tool != "Skill");
    let calls = Vec::from_iter(calls.map(|call| (call.input.to_string(), &call.output)));
    // How a call would name each component's files.
    let mark = |it: &Component| match Artifacts::skill_of(&it.path) {
        Some(skill) => format!("skills/{skill}"),
        None => it.path.clone(),
    };
    let on_demand = artifacts
        .components()
        .iter()
        .filter(|it| it.loading != Loading::Always);
    let marks = Vec::from_iter(on_demand.map(|it| (&it.loading, mark(it))));
    let sweeps = |input: &str| {
        SWEEPS.iter().any(|word| input.contains(word))
            && !marks.iter().any(|(_, mark)| input.contains(mark))
    };
    if calls.iter().any(|(input, _)| sweeps(input)) {
        return Ok(None);
    }
    let invoked = trace.invoked(artifacts, &case.prompt);
    let was_read = |(loading, mark): &&(&Loading, String)| {
        let is_loaded = match loading {
            Loading::Invoked(name) => {
                invoked.contains(name) || case.prompt.contains(&format!("${name}"))
            }
            // Programs differ in what counts as touching a file, so any call may have.
            _ => !calls.is_empty() || case.prompt.contains('@'),
        };
        is_loaded
            || calls
                .iter()
                .any(|(input, output)| input.contains(mark) || output.contains(mark))
    };
    let names = marks
        .iter()
        .filter(was_read)
        .filter_map(|(loading, _)| loading.demand());
    Ok(Some(Vec::from_iter(std::collections::BTreeSet::from_iter(
        names.map(str::to_owned),
    ))))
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

        let nested = before
            .with_text("pkg/CLAUDE.md", "@notes.md\n")
            .with_text("pkg/notes.md", "Old.\n");
        assert_eq!(
            only_skill(&nested, &nested.with_text("pkg/notes.md", "New.\n")),
            Some("pkg/CLAUDE.md")
        );
        let command = before.with_text(".claude/commands/ship.md", text);
        assert_eq!(
            only_skill(
                &command,
                &command.with_text(".claude/commands/ship.md", &body)
            ),
            Some("ship")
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
