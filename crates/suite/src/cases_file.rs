//! Reads and checks the cases file, and each case's key.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use rayon::prelude::*;
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::paths::anchor;
use crate::{Case, CaseLine, CaseRecords, Config, Digest, InputError, Key, Registry, Workspace};

pub(crate) fn read(config: &Config, registry: &Registry) -> Result<Vec<Case>> {
    let records = CaseRecords::read(&config.cases)?;
    let lines = records.cases()?;
    let mut first_lines = HashMap::new();
    for (line, _, case) in &lines {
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
        .filter(|(_, _, written)| !written.draft)
        .map(|(line, record, written)| read_case(config, registry, line, record, written))
        .collect();
    cases.into_iter().collect()
}

/// The cases whose files this machine has, without their key files.
pub(crate) fn read_for_worker(config: &Config) -> Result<Vec<Case>> {
    let mut cases = Vec::new();
    let records = CaseRecords::read(&config.cases)?;
    for (line, record, mut written) in records.cases()? {
        let mut is_here = !written.draft;
        for (field, path) in case_paths(&mut written) {
            anchor(path, config.cases.parent().unwrap_or(Path::new("/")));
            is_here &= field == "reference" || path.exists();
        }
        if is_here {
            let key = with_own_key(Key::default(), &written, record)?;
            cases.push(Case::new(written, line, key, &Registry::default()));
        }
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
        ("hidden", case.hidden.as_mut()),
    ]
    .into_iter()
    .filter_map(|(field, path)| Some((field, path?)))
}

/// `record` is the case's own text.
pub(crate) fn read_case(
    config: &Config,
    registry: &Registry,
    line: usize,
    record: &str,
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

    ensure!(
        written.hidden.is_none() || written.check.is_some(),
        fault(
            format!("case `{id}` has `hidden` tests and no `check`"),
            "add the command that runs them"
        )
    );
    if !written.tests.is_empty()
        && let Err(error) = crate::test_files::TestFiles::of(&written.tests)
    {
        bail!(fault(format!("{error:#}"), "correct the glob"));
    }

    let files = Vec::from_iter(key_files(config, &id));
    let key = match &files[..] {
        [] => Key::default(),
        [path] => Key::read(path, registry)?,
        [one, other, ..] => bail!(fault(
            format!(
                "case `{id}` has two keys, {} and {}",
                one.display(),
                other.display()
            ),
            "delete one"
        )),
    };
    let key = with_own_key(key, &written, record).map_err(|error| {
        match error.downcast::<InputError>() {
            Ok(error) => fault(error.cause, &error.remedy),
            Err(error) => fault(format!("{error:#}"), "correct the case"),
        }
    })?;
    if key.scores_nothing(registry) && written.check.is_none() && written.assertions.is_empty() {
        bail!(match files.first() {
            Some(path) => InputError::new(
                path,
                1,
                "this key scores nothing",
                "give it an `answer`, or another field that `siftloop schema key` lists"
            ),
            None => fault(
                format!("case `{id}` has no key"),
                &format!(
                    "give the case an `answer`, a `rubric` or a `check`, or write {}",
                    config.keys.join(format!("{id}.json")).display()
                )
            ),
        });
    }
    Ok(Case::new(written, line, key, registry))
}

/// Adds the parts of a key that stand in the case's own line.
fn with_own_key(mut key: Key, written: &CaseLine, record: &str) -> Result<Key> {
    #[derive(Deserialize)]
    struct Own<'a> {
        #[serde(borrow)]
        answer: &'a RawValue,
    }
    let twice = [
        ("answer", written.answer.is_some() && key.answer.is_some()),
        (
            "rubric",
            !written.rubric.is_empty() && !key.rubric.is_empty(),
        ),
        (
            "triggers",
            !written.triggers.is_empty() && !key.triggers.is_empty(),
        ),
    ];
    if let Some((field, _)) = twice.iter().find(|(_, is_twice)| *is_twice) {
        bail!("`{field}` stands both here and in the key file");
    }
    if written.answer.is_some() {
        // From the text, in which 3.10 is not yet 3.1.
        let own = format!(
            "{{\"answer\": {}}}",
            serde_json::from_str::<Own>(record)?.answer
        );
        key.answer = Key::parse("case.json".as_ref(), &own, &Registry::default())?.answer;
    }
    key.rubric.extend(written.rubric.clone());
    key.triggers.extend(written.triggers.clone());
    let digest = |hidden: &Path| {
        let file = |(name, path): (String, PathBuf)| Ok((name, Digest::of(fs_err::read(path)?)));
        anyhow::Ok(Digest::of_json(
            &crate::paths::files(hidden)
                .map(file)
                .collect::<Result<Vec<_>>>()?,
        ))
    };
    key.hidden = written.hidden.as_deref().map(digest).transpose()?;
    Ok(key)
}
