//! Which files of a workspace git would keep.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use ignore::WalkBuilder;
use ignore::gitignore::GitignoreBuilder;
use walkdir::WalkDir;

/// The files and folders under `folder` that git tracks or does not ignore, and those that the
/// globs of `include` name.
pub(crate) fn wanted(folder: &Path, include: &[String]) -> Result<HashSet<PathBuf>> {
    let tracked = suite::git::output(folder, &["ls-files", "-z"]).ok();
    // The rules of a repository that ignores the whole folder say nothing of what is inside it.
    let is_in_repository =
        tracked.is_some() && suite::git::output(folder, &["check-ignore", "-q", "."]).is_err();
    let mut walk = WalkBuilder::new(folder);
    walk.hidden(false)
        .ignore(false)
        .parents(is_in_repository)
        .require_git(is_in_repository);
    walk.filter_entry(|entry| entry.file_name() != ".git");
    let mut kept = Vec::from_iter(walk.build().flatten().map(ignore::DirEntry::into_path));

    let tracked = tracked.unwrap_or_default();
    kept.extend(
        tracked
            .split(|byte| *byte == 0)
            .map(|name| folder.join(OsStr::from_bytes(name))),
    );
    if !include.is_empty() {
        let mut globs = GitignoreBuilder::new(folder);
        for glob in include {
            globs
                .add_line(None, glob.trim_start_matches("./"))
                .with_context(|| format!("`{glob}` in `include` is no glob"))?;
        }
        let globs = globs.build()?;
        let is_named = |it: &walkdir::DirEntry| {
            globs
                .matched_path_or_any_parents(it.path(), it.file_type().is_dir())
                .is_ignore()
        };
        kept.extend(
            WalkDir::new(folder)
                .min_depth(1)
                .into_iter()
                .flatten()
                .filter(is_named)
                .map(walkdir::DirEntry::into_path),
        );
    }
    let mut wanted = HashSet::new();
    for path in &kept {
        let _ = path
            .ancestors()
            .take_while(|above| wanted.insert(above.to_path_buf()))
            .count();
    }
    Ok(wanted)
}
