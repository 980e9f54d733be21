//! Facts about an agent that no suite states: which model answers, and what its interpreter has
//! installed. A fact enters the fingerprint only once it differs from how it was first seen, because
//! the answering model is not known before the first run.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use suite::paths::real;
use suite::{Digest, Store};

use crate::sandbox::Program;

const SHELF: &str = "observed";

/// The record of one agent's facts, each as it was first and last seen.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Observed(Digest);

impl Observed {
    pub fn of(agent: Digest) -> Self {
        Self(agent)
    }

    /// Records what is seen now, and gives all the facts that differ from their first value.
    pub fn note(
        &self,
        store: &Store,
        seen: BTreeMap<String, String>,
    ) -> Result<BTreeMap<String, String>> {
        let read = || {
            Ok::<BTreeMap<String, [String; 2]>, anyhow::Error>(
                store.get(SHELF, self.0)?.unwrap_or_default(),
            )
        };
        let mut known = read()?;
        if seen
            .iter()
            .any(|(name, value)| known.get(name).is_none_or(|[_, last]| last != value))
        {
            let _turn = store.lock(self.0)?;
            known = read()?;
            for (name, value) in seen {
                known.entry(name).or_insert([value.clone(), String::new()])[1] = value.clone();
            }
            store.put(SHELF, self.0, &known)?;
        }
        let changed = known.into_iter().filter(|(_, [first, last])| first != last);
        Ok(changed.map(|(name, [_, last])| (name, last)).collect())
    }
}

/// A fact that changes when a command's interpreter, or a package that it can import, does.
pub(crate) fn installation(command: &[String], suite: &suite::Suite) -> Option<(String, String)> {
    let program = Program::resolve(command, suite).ok()?;
    let mut stamps = Vec::new();
    for executable in &program.executables {
        // A script is in the fingerprint already, by its content.
        if Some(executable.as_os_str()) != program.argv.first().map(AsRef::as_ref)
            || !executable.starts_with(&suite.root)
        {
            stamps.push((real(executable), executable.metadata().ok()?.len()));
        }
        let prefix = executable.ancestors().nth(2)?;
        if executable
            .file_name()?
            .as_encoded_bytes()
            .starts_with(b"python")
        {
            let versions = [prefix.join("lib"), prefix.join("local/lib")]
                .into_iter()
                .flat_map(|lib| entries(&lib));
            let folders =
                versions.flat_map(|it| [it.join("site-packages"), it.join("dist-packages")]);
            // Each is named for its package and version.
            let is_record = |it: &PathBuf| {
                it.extension()
                    .is_some_and(|it| it == "dist-info" || it == "egg-info")
            };
            stamps.extend(
                folders
                    .flat_map(|it| entries(&it))
                    .filter(is_record)
                    .map(|it| (it, 0)),
            );
        }
    }
    let modules = program
        .paths
        .iter()
        .filter(|path| path.ends_with("node_modules"));
    for manifest in modules
        .flat_map(|it| entries(it))
        .flat_map(|it| [entries(&it), vec![it]].concat())
    {
        let text = std::fs::read(manifest.join("package.json"));
        stamps.extend(text.ok().map(|text| (manifest, Digest::of(text).seed())));
    }
    // Without their folders, so that the suite can be moved.
    let mut stamps = Vec::from_iter(
        stamps
            .iter()
            .filter_map(|(path, stamp)| Some((path.file_name()?.to_string_lossy(), stamp))),
    );
    stamps.sort();
    let name = format!("the interpreter of `{}`, or its packages", command.first()?);
    Some((name, Digest::of_json(&stamps).short()))
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    crate::entries(folder).map(|entry| entry.path()).collect()
}
