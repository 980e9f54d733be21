//! The cases of `claude plugin eval`: folders with `prompt.md` or `case.yaml`, and their graders.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use regex::Regex;
use serde_json::{Value, json};
use suite::config::Limits;
use suite::{markdown, text};

use super::{files_under, items, other_fields, pattern, text_of};
use crate::{Candidate, Intake, MAX_BYTES};

const KNOWN: &str = "schema_version name description tags plugins runs expected_outcome prompt max_turns \
    timeout_seconds execution context graders";

/// `folder` is a plugin, its folder of evals, or one case. `scaffold` allows the cases' own scripts.
pub fn import(intake: &mut Intake, folder: &Path, scaffold: bool) -> Result<()> {
    let folder = &fs_err::canonicalize(folder)?;
    let manifest = text::read_data::<Value>(&folder.join(".claude-plugin/plugin.json"), MAX_BYTES);
    let named = manifest
        .ok()
        .and_then(|it| Some(folder.join(it["experimental"]["evals"].as_str()?)));
    let root = named
        .into_iter()
        .chain([folder.join("evals")])
        .find(|it| it.is_dir());
    let is_case = |file: &Path| file.ends_with("prompt.md") || file.ends_with("case.yaml");
    let files = files_under(root.as_ref().unwrap_or(folder)).filter(|it| is_case(it));
    let cases = BTreeSet::from_iter(files.map(|file| file.with_file_name("")));
    ensure!(
        !cases.is_empty(),
        "there is no prompt.md or case.yaml under {}",
        folder.display()
    );
    for case in cases {
        match read_case(intake, &case, folder, scaffold) {
            Ok(candidate) => intake.add(candidate)?,
            Err(error) => intake.skip(&case.display().to_string(), format!("{error:#}")),
        }
    }
    Ok(())
}

/// The front matter's fields, with the body as the field `body_field` unless that is given.
fn read_markdown(file: &Path, body_field: &str) -> Result<Value> {
    let text = text::read_exact(file, MAX_BYTES)?;
    let front = markdown::front_matter(&text).unwrap_or_default();
    let fields = match front.lines().count() {
        ..=2 => None,
        _ => markdown::front_matter_fields(&text)
            .map_err(|cause| anyhow!("{}: {cause}", file.display()))?,
    };
    let (mut fields, body) = (fields.unwrap_or_default(), text[front.len()..].trim());
    if !body.is_empty() {
        fields.entry(body_field).or_insert(body.into());
    }
    Ok(fields.into())
}

fn read_case(intake: &mut Intake, folder: &Path, root: &Path, scaffold: bool) -> Result<Candidate> {
    let (yaml, prompt) = (folder.join("case.yaml"), folder.join("prompt.md"));
    let mut case: Value = if yaml.exists() {
        text::read_data(&yaml, MAX_BYTES)?
    } else {
        json!({})
    };
    ensure!(case.is_object(), "its case.yaml is no map");
    let written = prompt
        .exists()
        .then(|| read_markdown(&prompt, "prompt"))
        .transpose()?;
    for fields in [case["execution"].clone(), written.unwrap_or_default()] {
        for (name, value) in fields.as_object().into_iter().flatten() {
            case[name] = value.clone();
        }
    }
    let source = &folder.display().to_string();
    let own = folder.file_name().unwrap_or_default().to_string_lossy();
    let mut candidate = Candidate::new(
        source,
        case["name"].as_str().unwrap_or(&own),
        &text_of(&case["prompt"]),
    );

    let context = &case["context"];
    ensure!(
        context["history_file"].is_null(),
        "it goes on from an earlier conversation, which a case cannot do"
    );
    for added in items(&context["add_dirs"]).iter().map(text_of) {
        candidate.add_input(added.as_ref(), &folder.join(&added), root)?;
    }
    if let Some(script) = context["scaffold_script"].as_str() {
        ensure!(
            scaffold,
            "it has a script that prepares its files; read that, and pass --scaffold to make it the `setup`"
        );
        add_scaffold(&mut candidate, folder, script, root)?;
    }

    let mut graders = items(&case["graders"]).to_vec();
    for file in files_under(&folder.join("graders"))
        .filter(|it| it.extension().is_some_and(|it| it == "md"))
    {
        let mut grader = read_markdown(&file, "body")?;
        grader["name"] = json!(file.file_stem().unwrap_or_default().to_string_lossy());
        graders.push(grader);
    }
    for grader in &graders {
        let source = format!("{source}, grader {}", text_of(&grader["name"]));
        if let Err(error) = add_grader(intake, &mut candidate, grader) {
            intake.skip(&source, error);
        } else if grader["weight"]
            .as_f64()
            .is_some_and(|weight| weight != 1.0)
        {
            intake.skip(
                &source,
                "its weight is left out, since the parts of a key weigh the same",
            );
        }
    }
    let number = |field: &str| {
        let text = Some(text_of(&case[field])).filter(|it| !it.is_empty());
        let parse = |text: String| {
            text.trim()
                .parse::<f64>()
                .with_context(|| format!("its `{field}` is no number"))
        };
        text.map(parse).transpose()
    };
    let line = &mut candidate.line;
    let limits = Limits {
        turns: number("max_turns")?.map(|it| it as u32),
        minutes: number("timeout_seconds")?.map(|seconds| seconds / 60.0),
        ..Limits::default()
    };
    if line.answer.is_none() && line.rubric.is_empty() && candidate.assertions.is_empty() {
        if !line.triggers.is_empty() {
            intake.note(
                source,
                "it tests only which skill loads, so its run ends after the first reply",
            );
        }
    } else if limits != Limits::default() {
        line.limits = Some(limits);
    }
    for field in other_fields(&case, KNOWN).chain(other_fields(context, "add_dirs scaffold_script"))
    {
        intake.skip(source, format!("`{field}` is left out, since the suite's `agent` has the same settings for every case"));
    }
    Ok(candidate)
}

/// A script often copies the files beside it, so it runs from a copy of its case's folder, which the
/// agent never sees.
fn add_scaffold(candidate: &mut Candidate, folder: &Path, script: &str, root: &Path) -> Result<()> {
    const BESIDE: &str = "siftloop-scaffold";
    ensure!(
        folder.join(script).is_file(),
        "its script {script} does not exist"
    );
    ensure!(
        !script.contains("..") && !text::read(&folder.join(script), MAX_BYTES)?.contains("/.."),
        "its script reads files outside the case's folder; give the case a `workspace` that holds them"
    );
    for entry in fs_err::read_dir(folder)? {
        let entry = entry?;
        if ["graders", "case.yaml", "prompt.md"]
            .iter()
            .all(|it| entry.file_name() != *it)
        {
            candidate.add_input(
                &Path::new(BESIDE).join(entry.file_name()),
                &entry.path(),
                root,
            )?;
        }
    }
    let script = crate::shell_word(script);
    candidate.line.setup = Some(format!(
        r#"mv {BESIDE} "$TMPDIR" && bash "$TMPDIR"/{BESIDE}/{script}"#
    ));
    Ok(())
}

fn add_grader(intake: &Intake, candidate: &mut Candidate, grader: &Value) -> Result<()> {
    let text = |name: &str| text_of(&grader[name]);
    let or_body = |name: &str| {
        Some(text(name))
            .filter(|it| !it.is_empty())
            .unwrap_or(text("body"))
    };
    let looks_at = grader
        .get("target")
        .or(grader.get("focus"))
        .unwrap_or(&Value::Null);
    let is_reply = looks_at.is_null() || looks_at == "last_message";
    match text("type").as_str() {
        "regex" if is_reply => {
            ensure!(!or_body("pattern").is_empty(), "it has no pattern");
            let pattern = pattern(&or_body("pattern"), &text("flags"))?;
            match text("match").as_str() {
                "" | "contains" => candidate.expect_pattern(pattern, true),
                "not_contains" | "count:0" => candidate.expect_pattern(pattern, false),
                other => bail!("siftloop does not count matches, as `{other}` asks"),
            }
        }
        "llm" if is_reply || looks_at == "files" || looks_at["source"] == "file" => {
            ensure!(!or_body("criteria").is_empty(), "it has no criteria");
            let about = looks_at["path"]
                .as_str()
                .map(|path| format!("Of the file {path}: "));
            candidate
                .line
                .rubric
                .push(about.unwrap_or_default() + or_body("criteria").trim());
        }
        kind @ ("regex" | "llm") => {
            bail!("a grader of type `{kind}` cannot be turned on {looks_at} here")
        }
        "file_exists" => {
            ensure!(
                grader["exists"] != false,
                "a key cannot ask that a file be absent"
            );
            ensure!(
                !text("path").contains(['*', '?', '[', '{']),
                "a key names a file in full, and not by a glob"
            );
            candidate.expect("file", &text("path"));
        }
        "tool_used" => {
            let (least, most) = (grader["min"].as_u64(), grader["max"].as_u64());
            let is_wanted = match (least, most) {
                (_, Some(0)) => false,
                (None | Some(1), None) => true,
                _ => bail!(
                    "siftloop asks only whether a tool was used, and does not count its calls"
                ),
            };
            let (skills, picks) = (skills_named(intake, grader)?, selector(grader)?);
            if skills.len() == 1 || (!is_wanted && !skills.is_empty()) {
                candidate
                    .line
                    .triggers
                    .extend(skills.into_iter().map(|it| (it, is_wanted)));
            } else {
                let (verb, check) = if is_wanted {
                    ("calls", "calls")
                } else {
                    ("never calls", "never")
                };
                candidate.assertions.push((
                    format!("The agent {verb} {}.", describe(grader)),
                    json!({check: [picks]}),
                ));
            }
        }
        "tool_order" => {
            let (before, after) = (&grader["before"], &grader["after"]);
            let (first, then) = (selector(before)?, selector(after)?);
            let says = format!(
                "The agent calls {} and then {}.",
                describe(before),
                describe(after)
            );
            candidate.assertions.push((
                says,
                json!({"calls": [then], "order": {"first": [first], "then": [then]}}),
            ));
        }
        "" => bail!("it has no `type`"),
        other => bail!("siftloop has no grader like `{other}`"),
    }
    Ok(())
}

/// A tool is its name, or `{tool, input_match}`.
fn tool_name(tool: &Value) -> Result<&str> {
    tool.as_str()
        .or(tool["tool"].as_str())
        .context("it names no tool")
}

fn selector(tool: &Value) -> Result<Value> {
    let mut selector = json!({"tool": format!("^{}$", regex::escape(tool_name(tool)?))});
    if let Some(input) = tool["input_match"].as_str() {
        selector["json"] = pattern(input, "")?.into();
    }
    Ok(selector)
}

fn describe(tool: &Value) -> String {
    let input = tool["input_match"]
        .as_str()
        .map(|it| format!(" on input that matches `{it}`"));
    format!(
        "{}{}",
        tool_name(tool).unwrap_or_default(),
        input.unwrap_or_default()
    )
}

/// The suite's skills whose loading a `tool_used` grader would count.
fn skills_named(intake: &Intake, grader: &Value) -> Result<Vec<String>> {
    if grader["tool"] != "Skill" {
        return Ok(Vec::new());
    }
    let written = text_of(&grader["input_match"]);
    let wanted = Regex::new(&pattern(&written, "")?)?;
    let namespaces = Regex::new(r"[\w-]+:")?;
    let is_named = |skill: &&str| {
        let mut prefixes = namespaces
            .find_iter(&written)
            .map(|it| it.as_str())
            .chain(["", "plugin:"]);
        prefixes.any(|prefix| {
            wanted.is_match(&json!({"skill": format!("{prefix}{skill}")}).to_string())
        })
    };
    Ok(intake
        .suite
        .artifacts
        .skills()
        .filter(is_named)
        .map(str::to_owned)
        .collect())
}
