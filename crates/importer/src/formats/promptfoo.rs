//! promptfoo's config: a case for each test and each prompt template.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Map, Value, json};
use suite::{paths, text};

use super::{files_under, items, other_fields, promptfoo_asserts, sheet, text_of};
use crate::{Candidate, Intake, MAX_BYTES};

const MAX_COMBINATIONS: usize = 1000;
const CODE: [&str; 6] = ["js", "mjs", "cjs", "ts", "py", "rb"];

pub(super) fn is_config(name: &str) -> bool {
    name.starts_with("promptfooconfig.")
        && [".yaml", ".yml", ".json"]
            .iter()
            .any(|it| name.ends_with(it))
}

/// The folder that a config's paths are relative to.
pub(super) struct Folder(PathBuf);

fn ending(path: &Path) -> String {
    path.extension()
        .unwrap_or_default()
        .to_string_lossy()
        .to_lowercase()
}

impl Folder {
    /// The files that `file://PATH` or a glob names. A config may be a stranger's, so they must lie in its project.
    fn files(&self, named: &str) -> Result<Vec<PathBuf>> {
        let named = named.trim_start_matches("file://").trim_start_matches("./");
        ensure!(
            !named.contains("://"),
            "{named} is not on this machine; save it as a file"
        );
        let program = named.split(':').next().unwrap_or(named);
        ensure!(
            !CODE.contains(&ending(program.as_ref()).as_str()),
            "{named} is a program, which siftloop does not run"
        );
        let mut files = vec![self.0.join(named)];
        if named.contains(['*', '{']) {
            let glob = globset::GlobBuilder::new(named)
                .literal_separator(true)
                .build()?
                .compile_matcher();
            files = files_under(&self.0)
                .filter(|it| it.strip_prefix(&self.0).is_ok_and(|it| glob.is_match(it)))
                .collect();
        }
        ensure!(
            files.first().is_some_and(|it| it.is_file()),
            "there is no file {named}"
        );
        let project = self
            .0
            .ancestors()
            .find(|it| it.join(".git").exists())
            .unwrap_or(&self.0);
        ensure!(
            files.iter().all(|it| paths::real(it).starts_with(project)),
            "{named} lies outside {}; copy it there",
            project.display()
        );
        Ok(files)
    }

    /// The value, or the content of the file that it names.
    pub(super) fn resolve(&self, value: &Value) -> Result<Value> {
        let Some(named) = value.as_str().filter(|it| it.starts_with("file://")) else {
            return Ok(value.clone());
        };
        let read = |file: &PathBuf| match ending(file).as_str() {
            "json" | "yaml" | "yml" => text::read_data(file, MAX_BYTES),
            _ => Ok(text::read_exact(file, MAX_BYTES)?.trim().into()),
        };
        match &self.files(named)?[..] {
            [file] => read(file),
            files => files.iter().map(read).collect(),
        }
    }

    fn templates(&self, prompt: &Value) -> Result<Vec<String>> {
        let named = ["raw", "id"].iter().find_map(|name| prompt[name].as_str());
        let text = prompt
            .as_str()
            .or(named)
            .context("it is neither a text nor a file")?;
        let is_path = !text.contains(char::is_whitespace)
            && !text.contains("{{")
            && text.contains(['.', '/']);
        if !text.starts_with("file://") && !is_path {
            return Ok(vec![text.to_owned()]);
        }
        let mut templates = Vec::new();
        for file in self.files(text)? {
            let whole = text::read_exact(&file, MAX_BYTES)?;
            match ending(&file).as_str() {
                "txt" => templates.extend(whole.split("\n---\n").map(str::to_owned)),
                "json" | "yaml" | "yml" => templates.push(
                    text::read_data::<Value>(&file, MAX_BYTES).map_or(whole, |it| text_of(&it)),
                ),
                _ => templates.push(whole),
            }
        }
        Ok(templates)
    }

    /// The tests that an entry of `tests` is, or names.
    fn tests(&self, entry: &Value) -> Result<Vec<Value>> {
        let Some(named) = entry.as_str().or(entry["path"].as_str()) else {
            return Ok(vec![entry.clone()]);
        };
        let mut tests = Vec::new();
        for file in self.files(named)? {
            match ending(&file).as_str() {
                "csv" | "tsv" => {
                    // Titles may stand above the header, which is known by a column of assertions.
                    let has_checks = |cells: &[String]| cells.iter().any(|it| is_expected(it));
                    let suite::sheet::Sheet { header, rows, .. } =
                        match sheet::table(&file, has_checks)? {
                            Some(table) => table,
                            None => sheet::table(&file, |_| true)?.unwrap_or_default(),
                        };
                    tests.extend(rows.iter().map(|(_, cells)| row_as_test(&header, cells)));
                }
                "jsonl" => tests.extend(
                    text::read_json_lines(&file, MAX_BYTES)?
                        .into_iter()
                        .map(|(_, test)| test),
                ),
                "xlsx" | "xls" => bail!("{named} is a workbook; save it as CSV"),
                _ => tests.extend_from_slice(items(&text::read_data(&file, MAX_BYTES)?)),
            }
        }
        ensure!(!tests.is_empty(), "{named} holds no test");
        Ok(tests)
    }
}

/// Whether a column holds assertions, as `__expected` and `__expected2` do.
fn is_expected(title: &str) -> bool {
    title.starts_with('_')
        && title
            .trim_start_matches(['_', ' '])
            .to_lowercase()
            .starts_with("expected")
}

fn row_as_test(header: &[String], cells: &[String]) -> Value {
    let (mut test, mut asserts) = (json!({"vars": {}}), Vec::new());
    for (title, cell) in header.iter().zip(cells) {
        match title.strip_prefix("__") {
            _ if is_expected(title) => {
                asserts.extend((!cell.is_empty()).then(|| promptfoo_asserts::from_cell(cell)))
            }
            None => test["vars"][title] = json!(cell),
            Some(name) if cell.is_empty() || name.starts_with("metadata") => {}
            Some(name) => test[name] = json!(cell),
        }
    }
    for (cell, column) in cells.iter().zip(1..).skip(header.len()) {
        test[format!("column {column}")] = json!(cell);
    }
    test["assert"] = asserts.into();
    test
}

pub(super) fn render(template: &str, variables: &Map<String, Value>) -> Result<String> {
    let mut environment = minijinja::Environment::new();
    environment.set_undefined_behavior(minijinja::UndefinedBehavior::SemiStrict);
    environment.set_fuel(Some(1_000_000));
    environment.add_filter("dump", |value: minijinja::Value| json!(value).to_string());
    let rendered = environment.render_str(template, variables);
    rendered.with_context(|| {
        let names = Vec::from_iter(variables.keys());
        format!(
            "cannot fill in {:?} from the variables {names:?}",
            text::clip(template, 80)
        )
    })
}

pub fn import(intake: &mut Intake, path: &Path) -> Result<()> {
    let in_folder = || {
        files_under(path).find(|it| {
            it.parent() == Some(path)
                && it
                    .file_name()
                    .and_then(|it| it.to_str())
                    .is_some_and(is_config)
        })
    };
    let file = &path
        .is_dir()
        .then(in_folder)
        .flatten()
        .unwrap_or(path.to_owned());
    let config: Value = text::read_data(file, MAX_BYTES)?;
    let (name, folder) = (
        &file.display().to_string(),
        Folder(paths::real(&std::path::absolute(file)?.with_file_name(""))),
    );
    ensure!(
        !items(&config["tests"]).is_empty() || !config["scenarios"].is_null(),
        "{name} has no `tests`"
    );
    for field in other_fields(&config, "description prompts tests defaultTest") {
        match field.as_str() {
            "assert" | "scenarios" | "redteam" | "extensions" | "nunjucksFilters" => {
                intake.skip(name, format!("`{field}` cannot be carried over"))
            }
            _ => intake.note(
                name,
                format!("`{field}` is left out, since siftloop.yaml says how the cases are run"),
            ),
        }
    }
    let prompts = match &config["prompts"] {
        Value::Null => vec![json!("{{prompt}}")],
        Value::Object(labelled) if !labelled.contains_key("raw") => {
            labelled.keys().map(|it| json!(it)).collect()
        }
        prompts => items(prompts).to_vec(),
    };
    let mut templates = Vec::new();
    for (number, prompt) in (1..).zip(&prompts) {
        match folder.templates(prompt) {
            Ok(found) => templates.extend(found),
            Err(error) => intake.skip(&format!("{name}, prompt {number}"), format!("{error:#}")),
        }
    }
    let mut tests = Vec::new();
    for entry in items(&config["tests"]) {
        match folder.tests(entry) {
            Ok(found) => tests.extend(found),
            Err(error) => intake.skip(&format!("{name}, tests"), format!("{error:#}")),
        }
    }
    let shared = folder.resolve(&config["defaultTest"])?;
    for field in other_fields(&shared, "vars assert metadata description") {
        intake.skip(
            &format!("{name}, defaultTest"),
            format!("`{field}` cannot be carried over"),
        );
    }
    for (number, test) in (1..).zip(&tests) {
        let source = format!("{name}, test {number}");
        let id = test["description"]
            .as_str()
            .map_or(format!("test-{number}"), str::to_lowercase);
        for field in other_fields(test, "vars assert metadata description") {
            intake.skip(&source, format!("`{field}` cannot be carried over"));
        }
        let asserts = [items(&shared["assert"]), items(&test["assert"])].concat();
        // What was meant as a check may have been typed as a variable.
        let is_stray = |name: &&String| {
            let uses = |text: &str| text.contains(name.as_str());
            ["expected", "assert"]
                .iter()
                .any(|it| name.to_lowercase().contains(it))
                && !templates.iter().any(|it| uses(it))
                && !uses(&json!(asserts).to_string())
        };
        for name in other_fields(&test["vars"], "").filter(is_stray) {
            intake.skip(&source, format!("nothing uses its variable `{name}`; a sheet's checks go in a column `__expected`"));
        }
        let is_transformed = [&shared, test]
            .iter()
            .any(|it| !it["options"]["transform"].is_null());
        let cases = combinations(&folder, &shared, test).and_then(|all| {
            ensure!(!templates.is_empty(), "none of the prompts could be read");
            ensure!(
                !is_transformed,
                "its assertions are about what a program makes of the output"
            );
            let pairs = all
                .iter()
                .flat_map(|variables| templates.iter().map(move |it| (it, variables)));
            pairs
                .map(|(it, variables)| Ok((prompt(it, variables)?, variables.clone())))
                .collect::<Result<Vec<_>>>()
        });
        let cases = cases
            .inspect_err(|error| intake.skip(&source, format!("{error:#}")))
            .unwrap_or_default();
        // The wordings of one test are one task, so they stay on one side of the split.
        let group =
            (cases.len() > 1).then(|| format!("{id}-{}", suite::Digest::of_json(test).short()));
        for ((prompt, system), variables) in cases {
            if system {
                intake.skip(
                    &source,
                    "its system message is left out; put that in the instructions",
                );
            }
            let mut candidate = Candidate::new(&source, &id, &prompt);
            candidate.line.group.clone_from(&group);
            promptfoo_asserts::add_all(intake, &mut candidate, &asserts, &variables, &folder);
            intake.add(candidate)?;
        }
    }
    Ok(())
}

/// The user's words in a template that is a text or a chat, and whether it has a system message too.
fn prompt(template: &str, variables: &Map<String, Value>) -> Result<(String, bool)> {
    let chat = |text: &str| {
        serde_json::from_str::<Vec<Value>>(text)
            .ok()
            .filter(|it| it.iter().all(|it| it["role"].is_string()))
    };
    let (messages, is_rendered) = match chat(template) {
        Some(messages) => (messages, false),
        None => match render(template, variables)? {
            text if chat(&text).is_some() => (chat(&text).unwrap_or_default(), true),
            text => return Ok((text, false)),
        },
    };
    let (system, others): (Vec<_>, Vec<_>) = messages.iter().partition(|it| it["role"] == "system");
    let [only] = others[..] else {
        bail!("its prompt is a conversation, which a case cannot be")
    };
    let words = only["content"]
        .as_str()
        .context("its prompt is not plain text")?;
    let words = if is_rendered {
        words.to_owned()
    } else {
        render(words, variables)?
    };
    Ok((words, !system.is_empty()))
}

/// A variable that lists texts gives one case for each of them.
fn combinations(folder: &Folder, shared: &Value, test: &Value) -> Result<Vec<Map<String, Value>>> {
    let mut variables = Map::new();
    for given in [shared, test].into_iter().flat_map(|it| items(&it["vars"])) {
        let named = given
            .as_str()
            .map(|it| json!(format!("file://{}", it.trim_start_matches("file://"))));
        let given = folder.resolve(named.as_ref().unwrap_or(given))?;
        variables.extend(given.as_object().context("its `vars` are no map")?.clone());
    }
    let expands = [shared, test]
        .iter()
        .all(|it| it["options"]["disableVarExpansion"] != true);
    let mut all = vec![Map::new()];
    for (name, value) in &variables {
        let choices = if expands && value[0].is_string() {
            items(value)
        } else {
            std::slice::from_ref(value)
        };
        ensure!(
            all.len() * choices.len() <= MAX_COMBINATIONS,
            "its lists of variables make over {MAX_COMBINATIONS} cases"
        );
        let mut longer = Vec::new();
        for choice in choices {
            let choice = match folder.resolve(choice)? {
                Value::String(text) => render(&text, &variables)
                    .ok()
                    .filter(|_| text.contains("{{"))
                    .unwrap_or(text)
                    .into(),
                other => other,
            };
            longer.extend(all.iter().cloned().map(|mut it: Map<_, _>| {
                it.insert(name.clone(), choice.clone());
                it
            }));
        }
        all = longer;
    }
    Ok(all)
}
