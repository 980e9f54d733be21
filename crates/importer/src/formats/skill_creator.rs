//! skill-creator's `evals/evals.json`, and its sets of trigger queries.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;
use suite::{markdown, text};

use super::{files_under, items, other_fields, text_of};
use crate::{Candidate, Intake, MAX_BYTES};

const PROMPT: [&str; 2] = ["prompt", "query"];
const STATEMENTS: [&str; 3] = ["expectations", "assertions", "expected_behavior"];
const KNOWN: &str = "id name eval_name eval_id prompt query expected_output files expectations assertions \
    expected_behavior should_trigger";

pub(super) fn is_named_as_evals(file: &Path) -> bool {
    let name = file
        .file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .to_lowercase();
    let is_in_evals = file
        .parent()
        .is_some_and(|folder| folder.ends_with("evals"));
    let is_trigger_set = name.contains("trigger") && (is_in_evals || name.contains("eval"));
    name == "evals.json"
        || (name.ends_with(".json")
            && (is_trigger_set || name.replace('-', "_") == "eval_set.json"))
}

/// `path` is one file, or a folder with a skill or with many. `skill` overrides the one that a file is about.
pub fn import(intake: &mut Intake, path: &Path, skill: Option<&str>) -> Result<()> {
    let path = &fs_err::canonicalize(path)?;
    if !path.is_dir() {
        return import_file(intake, path, skill);
    }
    // A trigger set may have any name, so the other files in `evals/` are known by their content.
    let has_triggers = |file: &Path| {
        file.parent()
            .is_some_and(|folder| folder.ends_with("evals"))
            && text::read_data::<Value>(file, MAX_BYTES)
                .is_ok_and(|it| !it[0]["should_trigger"].is_null())
    };
    let files =
        Vec::from_iter(files_under(path).filter(|it| is_named_as_evals(it) || has_triggers(it)));
    ensure!(
        !files.is_empty(),
        "there is no evals/evals.json under {}; name the file itself",
        path.display()
    );
    for file in &files {
        match import_file(intake, file, skill) {
            Err(error) if files.len() > 1 => {
                intake.skip(&file.display().to_string(), format!("{error:#}"))
            }
            result => result?,
        }
    }
    Ok(())
}

fn import_file(intake: &mut Intake, file: &Path, named: Option<&str>) -> Result<()> {
    let whole: Value = text::read_data(file, MAX_BYTES)?;
    let lists = [
        &whole,
        &whole["evals"],
        &whole["queries"],
        &whole["cases"],
        &whole["test_cases"],
    ];
    let Some(evals) = lists.into_iter().find_map(Value::as_array) else {
        bail!(
            "{} has no list `evals`, and is no list of trigger queries",
            file.display()
        );
    };
    let above = file
        .ancestors()
        .skip(1)
        .take(3)
        .find(|it| it.join("SKILL.md").is_file());
    let folder = file.parent().unwrap_or(file);
    let root = above
        .or(folder.parent().filter(|_| folder.ends_with("evals")))
        .unwrap_or(folder);
    let declared = || {
        let fields =
            markdown::front_matter_fields(&text::read(&root.join("SKILL.md"), MAX_BYTES).ok()?);
        Some(text_of(fields.ok()??.get("name")?))
    };
    let own = root
        .file_name()
        .map(|name| name.to_string_lossy().into_owned());
    let names = [
        whole["skill_name"].as_str().map(str::to_owned),
        own,
        declared(),
    ];
    let names = named.map_or(names.into_iter().flatten().collect(), |it| {
        vec![it.to_owned()]
    });
    let skills = Vec::from_iter(intake.suite.artifacts.skills());
    // A loose trigger set names no skill, so it is about the suite's only one.
    let is_loose = above.is_none() && named.is_none() && whole["skill_name"].is_null();
    let only = skills.first().filter(|_| skills.len() == 1 && is_loose);
    let skill = names
        .iter()
        .find_map(|name| intake.skill(name))
        .or(only.map(|it| it.to_string()));
    let stem = skill
        .as_ref()
        .or(names.first())
        .cloned()
        .unwrap_or_default();

    for (number, eval) in (1..).zip(evals) {
        let id = ["id", "eval_id", "name"]
            .iter()
            .find_map(|it| eval.get(it))
            .map_or(number.to_string(), text_of);
        let source = format!("{}, eval {id}", file.display());
        let prompt = PROMPT
            .iter()
            .find_map(|name| eval[name].as_str())
            .unwrap_or_default();
        let kind = if eval.get("prompt").is_none() && eval.get("should_trigger").is_some() {
            "trigger-"
        } else {
            ""
        };
        let mut candidate = Candidate::new(&source, &format!("{stem}-{kind}{id}"), prompt);
        match fill(intake, &mut candidate, eval, skill.as_ref(), [root, folder]) {
            Ok(()) => intake.add(candidate)?,
            Err(error) => intake.skip(&source, error),
        }
    }
    Ok(())
}

fn fill(
    intake: &mut Intake,
    candidate: &mut Candidate,
    eval: &Value,
    skill: Option<&String>,
    bases: [&Path; 2],
) -> Result<()> {
    let source = &candidate.source.clone();
    ensure!(
        !candidate.line.prompt.is_empty(),
        "it has no `prompt` or `query`"
    );
    let should_load = eval
        .get("should_trigger")
        .map(|it| super::sheet::flag(&text_of(it)))
        .transpose()?;
    if let Some(should_load) = should_load {
        let skill = skill.context(
            "the suite has no skill that it is known to be about; name one with --skill",
        )?;
        candidate.line.triggers.insert(skill.clone(), should_load);
    }
    for statement in STATEMENTS.iter().flat_map(|name| items(&eval[name])) {
        let fields = [
            "text",
            "description",
            "assertion",
            "check",
            "criterion",
            "statement",
        ];
        let words = statement
            .as_str()
            .or_else(|| fields.iter().find_map(|it| statement[it].as_str()));
        match words.map(str::trim).filter(|it| !it.is_empty()) {
            Some(words) => candidate.line.rubric.push(words.to_owned()),
            None => intake.skip(
                source,
                format!(
                    "the expectation {} is no statement",
                    text::clip(&statement.to_string(), 120)
                ),
            ),
        }
        let others = Vec::from_iter(
            other_fields(
                statement,
                "text description assertion check criterion statement id name",
            )
            .cloned(),
        );
        if words.is_some() && !others.is_empty() {
            intake.note(
                source,
                format!(
                    "an expectation is judged by its words alone, without: {}",
                    others.join(", ")
                ),
            );
        }
    }
    match text_of(&eval["expected_output"]).trim() {
        "" => {}
        expected if candidate.line.rubric.is_empty() => {
            candidate
                .line
                .rubric
                .push(format!("The result fits this description: {expected}"));
        }
        _ => intake.note(
            source,
            "`expected_output` is left out, since the expectations are what is graded",
        ),
    }
    let mut unnamed = Vec::new();
    for file in items(&eval["files"]) {
        let name = file
            .as_str()
            .or(file["path"].as_str())
            .context("one of its `files` is no path")?;
        let path = bases
            .iter()
            .map(|base| base.join(name))
            .find(|path| path.exists());
        candidate.add_input(
            name.as_ref(),
            &path.unwrap_or(bases[0].join(name)),
            bases[0],
        )?;
        unnamed.extend((!candidate.line.prompt.contains(name)).then_some(name));
    }
    if !unnamed.is_empty() {
        candidate.line.prompt += &format!("\n\nInput files: {}", unnamed.join(", "));
    }
    for field in other_fields(eval, KNOWN) {
        intake.skip(
            source,
            format!("the field `{field}` is not skill-creator's, and is left out"),
        );
    }
    candidate
        .line
        .skills
        .extend(skill.filter(|_| should_load.is_none()).cloned());
    Ok(())
}
