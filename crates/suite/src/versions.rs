//! Other versions of the instructions: a folder's, or a git revision's.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::{Artifacts, Scope, Suite, git, paths};

/// The instructions in a folder if there is one of that name, and otherwise at that revision.
pub fn read(suite: &Suite, name: &str) -> Result<Artifacts> {
    let folder = Path::new(name);
    let is_prompt = folder.is_file() && suite.layout.scope() == Scope::Prompt;
    if !folder.is_dir() && !is_prompt {
        return at_revision(suite, name);
    }
    let artifacts = in_folder(suite, folder)?;
    ensure!(
        !artifacts.files().is_empty(),
        "{name} holds no instructions; name a folder that is laid out like {}",
        suite.layout.root().display()
    );
    Ok(artifacts)
}

/// What a folder holds in place of the suite's instructions, which may be nothing.
pub fn in_folder(suite: &Suite, folder: &Path) -> Result<Artifacts> {
    read_copy(suite, folder, suite.layout.root(), folder)
}

fn at_revision(suite: &Suite, revision: &str) -> Result<Artifacts> {
    let root = suite.layout.root();
    let line = |args: &[&str]| git::text(root, args);
    let top = line(&["rev-parse", "--show-toplevel"]).with_context(|| {
        format!(
            "`{revision}` is no folder, and {} is in no git repository",
            root.display()
        )
    })?;
    let tree = line(&["rev-parse", "--verify", "--end-of-options", &format!("{revision}^{{tree}}")]).with_context(|| {
        format!("`{revision}` is neither a folder nor a git revision; in a shallow clone, fetch it first")
    })?;

    // The whole tree is written out, because the instructions may be links to elsewhere in it. An
    // index of its own leaves the user's alone.
    let scratch = tempfile::tempdir()?;
    let copy = scratch.path().join("tree");
    let prefix = format!("--prefix={}/", copy.display());
    for args in [
        &["read-tree", &tree][..],
        &["checkout-index", "--all", &prefix],
    ] {
        let command =
            git::command(top.as_ref(), args).env("GIT_INDEX_FILE", scratch.path().join("index"));
        git::run(command.env("GIT_LFS_SKIP_SMUDGE", "1"))
            .with_context(|| format!("cannot read revision `{revision}`"))?;
    }
    let top = fs_err::canonicalize(top)?;
    let folder = copy.join(root.strip_prefix(&top)?);
    if !folder.is_dir() {
        return Ok(Artifacts::default());
    }
    read_copy(suite, &folder, &top, &copy)
}

/// Reads `folder`, leaving out whatever is private both under `original` and in its `copy`.
fn read_copy(suite: &Suite, folder: &Path, original: &Path, copy: &Path) -> Result<Artifacts> {
    let twin = |path: &PathBuf| Some(paths::real(&copy.join(path.strip_prefix(original).ok()?)));
    let with_twins =
        |own: &[PathBuf]| Vec::from_iter(own.iter().filter_map(twin).chain(own.to_vec()));
    let (private, foreign) = (
        with_twins(suite.unshared_paths()),
        with_twins(&suite.workspaces()),
    );
    let artifacts = suite
        .layout
        .copy_at(folder)?
        .find(&private, &foreign)?
        .artifacts;

    // A prompt is named after its file, and the copy's may have any name.
    let (Scope::Prompt, Some(name)) = (suite.layout.scope(), suite.artifacts.files().keys().next())
    else {
        return Ok(artifacts);
    };
    let renamed = artifacts
        .files()
        .values()
        .map(|file| (name.clone(), file.clone()));
    Ok(std::collections::BTreeMap::from_iter(renamed).into())
}
