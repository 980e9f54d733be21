//! From a path as a user writes it to the place that it means.

use std::path::{Path, PathBuf};

/// Makes a path absolute: `~` is the home folder, and anything else is relative to `base`.
pub(crate) fn anchor(path: &mut PathBuf, base: &Path) {
    let at_home = path
        .strip_prefix("~")
        .ok()
        .and_then(|rest| Some(std::env::home_dir()?.join(rest)));
    *path = at_home
        .unwrap_or_else(|| base.join(&*path))
        .components()
        .collect();
}

/// A path with its links resolved, as far as it exists yet.
pub fn real(path: &Path) -> PathBuf {
    path.canonicalize()
        .unwrap_or_else(|_| match (path.parent(), path.file_name()) {
            (Some(parent), Some(name)) => real(parent).join(name),
            _ => path.to_owned(),
        })
}

/// The regular files of a file or folder, each with its name within it, in order. Links to files are
/// followed, and what cannot be read is left out.
pub fn files(root: &Path) -> impl Iterator<Item = (String, PathBuf)> {
    let base = if root.is_dir() {
        root
    } else {
        root.parent().unwrap_or(root)
    };
    let entries = walkdir::WalkDir::new(root)
        .sort_by_file_name()
        .into_iter()
        .flatten();
    entries
        .filter(|entry| entry.path().is_file())
        .map(move |entry| {
            let name = entry.path().strip_prefix(base).unwrap_or(entry.path());
            (name.to_string_lossy().into_owned(), entry.into_path())
        })
}

/// The way from `base` to `path`, both of which are absolute and free of links.
pub fn relative(path: &Path, base: &Path) -> PathBuf {
    let shared = path
        .components()
        .zip(base.components())
        .take_while(|(a, b)| a == b)
        .count();
    let up = base
        .components()
        .skip(shared)
        .map(|_| std::path::Component::ParentDir);
    let way = PathBuf::from_iter(up.chain(path.components().skip(shared)));
    if way.as_os_str().is_empty() {
        ".".into()
    } else {
        way
    }
}
