//! Reads and checks the cases file, and each case's key.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use rayon::prelude::*;

use crate::paths::anchor;
use crate::{Case, CaseLine, Config, InputError, Key, Registry, Workspace, text};

pub(crate) fn read(config: &Config, registry: &Registry) -> Result<Vec<Case>> {
    let lines: Vec<(usize, CaseLine)> =
        text::read_json_lines(&config.cases, CaseLine::MAX_FILE_BYTES)?;
    let mut first_lines = HashMap::new();
    for (line, case) in &lines {
        // Ids name files, and some file systems ignore letter case.
        if let Some(first) = first_lines.insert(case.id.to_lowercase(), line) {
            let cause = format!("duplicate id `{}`: line {first} has it too", case.id);
            bail!(InputError::new(
                &config.cases,
                *line,
                cause,
                "give each case its own id"
            ));
        }
    }
    // Collected twice so that the error is always the first line's, whichever thread ends first.
    let cases: Vec<_> = lines
        .into_par_iter()
        .map(|(line, written)| read_case(config, registry, line, written))
        .collect();
    cases.into_iter().collect()
}

/// The cases whose files this machine has, without their keys.
pub(crate) fn read_for_worker(config: &Config) -> Result<Vec<Case>> {
    let mut cases = Vec::new();
    for (line, mut written) in
        text::read_json_lines::<CaseLine>(&config.cases, CaseLine::MAX_FILE_BYTES)?
    {
        let mut is_here = true;
        for (field, path) in case_paths(&mut written) {
            anchor(path, config.cases.parent().unwrap_or(Path::new("/")));
            is_here &= field == "reference" || path.exists();
        }
        cases.extend(
            is_here.then(|| Case::new(written, line, Key::default(), &Registry::default())),
        );
    }
    Ok(cases)
}

pub(crate) fn key_files<'a>(config: &'a Config, id: &'a str) -> impl Iterator<Item = PathBuf> + 'a {
    ["json", "yaml", "yml"]
        .into_iter()
        .map(move |extension| config.keys.join(format!("{id}.{extension}")))
        .filter(|path| path.is_file())
}

/// The paths that a case names, each with its field.
fn case_paths(case: &mut CaseLine) -> impl Iterator<Item = (&'static str, &mut PathBuf)> {
    let workspace = case.workspace.as_mut().map(|workspace| match workspace {
        Workspace::Folder(path) | Workspace::Repository { repo: path, .. } => path,
    });
    [
        ("evidence", case.evidence.as_mut()),
        ("workspace", workspace),
        ("reference", case.reference.as_mut()),
    ]
    .into_iter()
    .filter_map(|(field, path)| Some((field, path?)))
}

fn read_case(
    config: &Config,
    registry: &Registry,
    line: usize,
    mut written: CaseLine,
) -> Result<Case> {
    let fault = |cause: String, remedy: &str| InputError::new(&config.cases, line, cause, remedy);
    let id = written.id.clone();
    let is_file_name = (1..=200).contains(&id.len())
        && !id.starts_with('.')
        && id.trim() == id
        && !id.contains(|c: char| c == '/' || c == '\\' || c.is_control());
    ensure!(
        is_file_name,
        fault(
            format!("the id {id:?} cannot name a key file"),
            "use up to 200 bytes, with no slash, no leading dot and no space at either end"
        )
    );
    ensure!(
        !written.prompt.trim().is_empty(),
        fault(
            format!("case `{id}` has an empty prompt"),
            "write the task that the agent is given"
        )
    );
    if let Some(limit) = written.limits.and_then(|limits| limits.impossible()) {
        bail!(fault(
            format!("the limit `{limit}` is out of range"),
            "give a number above 0, up to a million"
        ));
    }

    for (field, path) in case_paths(&mut written) {
        ensure!(
            !path.as_os_str().is_empty(),
            fault(
                format!("the {field} of case `{id}` is empty"),
                "name a path, or leave the field out"
            )
        );
        anchor(path, config.cases.parent().unwrap_or(Path::new("/")));
        ensure!(
            path.exists(),
            fault(
                format!("the {field} of case `{id}` is missing: {}", path.display()),
                "put it there, or correct the path, which is relative to the cases file"
            )
        );
    }

    let key = match &key_files(config, &id).collect::<Vec<_>>()[..] {
        [] if written.check.is_some() || !written.assertions.is_empty() => Key::default(),
        [] => bail!(fault(
            format!("case `{id}` has no key"),
            &format!(
                "write {}, or give the case a `check`",
                config.keys.join(format!("{id}.json")).display()
            )
        )),
        [path] => {
            let key = Key::read(path, registry)?;
            let is_scored = !key.scores_nothing(registry)
                || written.check.is_some()
                || !written.assertions.is_empty();
            ensure!(
                is_scored,
                InputError::new(
                    path,
                    1,
                    "this key scores nothing",
                    "give it an `answer`, or another field that `siftloop schema key` lists"
                )
            );
            key
        }
        [one, other, ..] => bail!(fault(
            format!(
                "case `{id}` has two keys, {} and {}",
                one.display(),
                other.display()
            ),
            "delete one"
        )),
    };
    Ok(Case::new(written, line, key, registry))
}
