//! The files that a scan reads: on disk, staged, or added by a range of commits.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::io::{BufRead, BufReader, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rayon::prelude::*;
use suite::git;

use crate::leaks::Leak;
use crate::leaks::scan::{MAX_BYTES, Scanner};

/// Each file that was read, with what it leaks.
pub type Scanned = Vec<(PathBuf, Vec<Leak>)>;

const RAW: [&str; 5] = [
    "--raw",
    "-z",
    "--no-abbrev",
    "--no-renames",
    "--diff-filter=d",
];

/// Folders are searched without what git would ignore.
pub fn paths(scanner: &Scanner, paths: &[PathBuf]) -> Result<Scanned> {
    let mut files = BTreeSet::new();
    for path in paths {
        let mut walk = ignore::WalkBuilder::new(fs_err::canonicalize(path)?);
        walk.hidden(false).ignore(false).require_git(false);
        walk.filter_entry(|entry| entry.file_name() != ".git" && entry.file_name() != ".siftloop");
        for entry in walk.build() {
            let entry = entry?;
            if entry.file_type().is_some_and(|kind| kind.is_file()) && !scanner.skips(entry.path())
            {
                files.insert(entry.into_path());
            }
        }
    }
    let scan = |path: PathBuf| {
        let fits = fs_err::metadata(&path)?.len() <= MAX_BYTES;
        let content = fits.then(|| fs_err::read(&path)).transpose()?;
        let leaks = scanner.scan(&path, content.as_deref());
        Ok((path, leaks))
    };
    Vec::from_iter(files).into_par_iter().map(scan).collect()
}

/// As they are in the index, which is what a commit would hold.
pub fn staged(scanner: &Scanner, dir: &Path) -> Result<Scanned> {
    let top = top(dir)?;
    let listing = git::output(&top, &[&["diff", "--cached"], &RAW[..]].concat())?;
    blobs(scanner, &top, &listing)
}

/// Every version of every file, since what a later commit removes stays in the history.
pub fn range(scanner: &Scanner, dir: &Path, range: &str) -> Result<Scanned> {
    let top = top(dir)?;
    let log = [
        "log",
        "--format=",
        "--root",
        "--diff-merges=first-parent",
        "--no-show-signature",
    ];
    let listing = git::output(
        &top,
        &[&log[..], &RAW, &["--end-of-options", range, "--"]].concat(),
    )
    .with_context(|| {
        format!("`{range}` is no range of commits; an example is origin/main..HEAD")
    })?;
    blobs(scanner, &top, &listing)
}

fn top(dir: &Path) -> Result<PathBuf> {
    let top = git::output(dir, &["rev-parse", "--show-toplevel"])
        .context("there is no git repository here; name the files or folders to scan")?;
    Ok(OsStr::from_bytes(top.trim_ascii_end()).into())
}

/// Scans the blobs of a raw diff, whose entries are `:MODE MODE OLD NEW STATUS`, and then a path.
fn blobs(scanner: &Scanner, top: &Path, listing: &[u8]) -> Result<Scanned> {
    let fields: Vec<&[u8]> = listing.split(|&byte| byte == 0).collect();
    let mut wanted = BTreeSet::new();
    for entry in fields.chunks_exact(2) {
        let change = String::from_utf8_lossy(entry[0]);
        let path = top.join(OsStr::from_bytes(entry[1]));
        if let [_, mode, _, blob, _] = change.split_whitespace().collect::<Vec<_>>()[..]
            && mode.starts_with("100")
            && !scanner.skips(&path)
        {
            wanted.insert((path, format!("{blob}\n")));
        }
    }
    let requests: String = wanted.iter().map(|(_, blob)| blob.as_str()).collect();
    let batch = git::command(top, &["cat-file", "--batch"]).stdin_bytes(requests);
    let mut replies = BufReader::new(batch.reader()?);
    let scan = |(path, _): (PathBuf, String)| {
        let content = next_blob(&mut replies)
            .with_context(|| format!("git cannot give {}", path.display()))?;
        let leaks = scanner.scan(&path, content.as_deref());
        Ok((path, leaks))
    };
    wanted.into_iter().map(scan).collect()
}

fn next_blob(replies: &mut impl BufRead) -> Result<Option<Vec<u8>>> {
    let mut header = String::new();
    replies.read_line(&mut header)?;
    let size: u64 = header
        .split_whitespace()
        .last()
        .unwrap_or_default()
        .parse()?;
    let mut blob = replies.take(size + 1);
    if size > MAX_BYTES {
        std::io::copy(&mut blob, &mut std::io::sink())?;
        return Ok(None);
    }
    let mut content = Vec::new();
    blob.read_to_end(&mut content)?;
    content.pop();
    Ok(Some(content))
}
