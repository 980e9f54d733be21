//! A sheet with a case in each row. Its columns are named as a case's fields.

use std::path::Path;
use std::sync::LazyLock;

use anyhow::{Context, Result, bail, ensure};
use regex::Regex;
use serde_json::{Map, Value, json};
use suite::sheet::Sheet;
use suite::{CaseLine, InputError, text};

use crate::{Candidate, Intake, MAX_BYTES};

/// The titles that the column of prompts may have. The first that a sheet has is used.
const PROMPTS: [&str; 4] = ["prompt", "question", "query", "input"];
const TEXTS: [&str; 6] = ["id", "prompt", "split", "group", "setup", "check"];
const PATHS: [&str; 4] = ["evidence", "workspace", "reference", "hidden"];
const LISTS: [&str; 5] = ["rubric", "skills", "assertions", "tests", "include"];
const ANSWERS: [&str; 7] = [
    "answer",
    "exact",
    "final",
    "number",
    "contains",
    "not_contains",
    "regex",
];

const SUMS: [&str; 4] = ["total", "totals", "grand_total", "sum"];

pub(super) fn table(path: &Path, is_header: impl Fn(&[String]) -> bool) -> Result<Option<Sheet>> {
    let text = text::read_exact(path, MAX_BYTES)?;
    Ok(Sheet::parse(path, &text, is_header)?)
}

pub(super) fn flag(word: &str) -> Result<bool> {
    match word.trim().to_lowercase().as_str() {
        "true" | "yes" | "y" | "x" | "1" => Ok(true),
        "false" | "no" | "n" | "0" => Ok(false),
        _ => bail!("`{word}` is neither true nor false"),
    }
}

/// A column's field. `Rubric 2` is one more column of `rubric`.
fn field(title: &str) -> String {
    let words = title.to_lowercase();
    let words = words
        .trim_end_matches(|c: char| !c.is_alphabetic())
        .split([' ', '-', '_', '\u{a0}']);
    Vec::from_iter(words.filter(|word| !word.is_empty())).join("_")
}

pub fn import(intake: &mut Intake, path: &Path) -> Result<()> {
    let prompt_of = |cells: &[String]| {
        PROMPTS
            .iter()
            .find_map(|name| cells.iter().position(|it| field(it) == *name))
    };
    let Some(Sheet {
        header,
        rows,
        separator,
    }) = table(path, |cells| prompt_of(cells).is_some())?
    else {
        let remedy = "name the columns as a case's fields, such as `prompt` and `answer`, and save the sheet as CSV";
        bail!(InputError::new(
            path,
            1,
            "there is no column `prompt`",
            remedy
        ));
    };
    let mut fields = Vec::from_iter(header.iter().map(|title| field(title)));
    fields[prompt_of(&header).unwrap_or_default()] = "prompt".to_owned();
    let is_known = |name: &str| {
        [&TEXTS[..], &PATHS, &LISTS, &ANSWERS, &["guard", "triggers"]]
            .concat()
            .contains(&name)
    };
    for (column, name) in fields.iter().enumerate() {
        let is_used = || {
            rows.iter()
                .any(|(_, cells)| cells.get(column).is_some_and(|it| !it.is_empty()))
        };
        if !is_known(name) && is_used() {
            let source = format!(
                "{}, column {} `{}`",
                path.display(),
                column + 1,
                header[column]
            );
            intake.skip(
                &source,
                "a case has no such field; `siftloop schema case` lists them",
            );
        } else if is_known(name)
            && !LISTS.contains(&name.as_str())
            && fields[..column].contains(name)
        {
            bail!(InputError::new(
                path,
                1,
                format!("two columns are named `{name}`"),
                "keep one of the two"
            ));
        }
    }
    let folder = std::path::absolute(path)?.with_file_name("");
    for (number, (line, cells)) in (1..).zip(&rows) {
        let source = format!("{}:{line}", path.display());
        let filled = fields
            .iter()
            .zip(cells)
            .filter(|(name, cell)| is_known(name) && !cell.is_empty());
        let row = match cells.iter().skip(header.len()).any(|cell| !cell.is_empty()) {
            true => Err(anyhow::anyhow!(
                "it has more cells than there are columns; quote a cell that holds the separator"
            )),
            false => read_row(filled, number, &folder, separator),
        };
        match row {
            Ok(line) if number == rows.len() && SUMS.contains(&&*field(&line.prompt)) => {
                intake.skip(&source, "it is the sheet's row of totals")
            }
            Ok(line) => intake.add(Candidate {
                source,
                line,
                ..Candidate::default()
            })?,
            Err(error) => intake.skip(&source, format!("{error:#}")),
        }
    }
    Ok(())
}

/// Spreadsheets write semicolons where the decimal mark is a comma, and `70.000` is then 70000.
fn require_one_reading(cell: &str) -> Result<()> {
    static GROUPED: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"^-?[1-9]\d{0,2}[.,]\d{3}$").expect("it is valid"));
    ensure!(
        !GROUPED.is_match(cell),
        "in a sheet with semicolons, `{cell}` can be read in two ways; write {} or {}0",
        cell.replace(['.', ','], ""),
        cell.replace(',', ".")
    );
    Ok(())
}

fn read_row<'a>(
    cells: impl Iterator<Item = (&'a String, &'a String)>,
    number: usize,
    folder: &Path,
    separator: u8,
) -> Result<CaseLine> {
    let mut case = json!({"id": format!("row-{number}"), "prompt": ""});
    for (name, cell) in cells {
        let lines = || {
            cell.lines()
                .map(|it| it.trim().trim_start_matches("- "))
                .filter(|it| !it.is_empty())
        };
        let as_json = serde_json::from_str::<Value>(cell).unwrap_or_default();
        let list = || {
            as_json
                .as_array()
                .cloned()
                .unwrap_or_else(|| lines().map(Value::from).collect())
        };
        if separator == b';' && matches!(name.as_str(), "answer" | "final" | "number") {
            require_one_reading(cell)?;
        }
        match name.as_str() {
            // As with `case add --answer`, a reply may explain what it settles on.
            "answer" => case["answer"]["final"] = json!(cell),
            "contains" | "not_contains" => case["answer"][name] = list().into(),
            "guard" => case[name] = flag(cell)?.into(),
            "triggers" if as_json.is_object() => case[name] = as_json,
            "triggers" => {
                let trigger = |line: &str| {
                    let (skill, word) = line
                        .rsplit_once([':', '='])
                        .context("write each trigger as `SKILL: true` or `SKILL: false`")?;
                    anyhow::Ok((skill.trim().to_owned(), Value::from(flag(word)?)))
                };
                case[name] = lines().map(trigger).collect::<Result<Map<_, _>>>()?.into();
            }
            it if ANSWERS.contains(&it) => case["answer"][name] = json!(cell),
            it if PATHS.contains(&it) => case[name] = json!(folder.join(cell)),
            it if LISTS.contains(&it) => {
                case[name] = [super::items(&case[name]), &list()].concat().into()
            }
            _ => case[name] = json!(cell),
        }
    }
    Ok(serde_json::from_value(case)?)
}
