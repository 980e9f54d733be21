//! The one way in which git is run on the user's repository.

use std::path::Path;

use anyhow::{Context, Result, ensure};

/// git in `dir`, for a caller that sets its input or environment before [`run`].
pub fn command(dir: &Path, args: &[&str]) -> duct::Expression {
    duct::cmd("git", args).dir(dir)
}

/// What the command prints. If it fails, the error is git's own complaint.
pub fn run(command: duct::Expression) -> Result<Vec<u8>> {
    let output = command
        .stdin_null()
        .unchecked()
        .stdout_capture()
        .stderr_capture()
        .run();
    let output = output.context("cannot run git")?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{}", complaint.trim());
    Ok(output.stdout)
}

pub fn output(dir: &Path, args: &[&str]) -> Result<Vec<u8>> {
    run(command(dir, args))
}

/// The same as text, without the closing line end.
pub fn text(dir: &Path, args: &[&str]) -> Result<String> {
    Ok(String::from_utf8_lossy(&output(dir, args)?)
        .trim_end()
        .to_owned())
}

/// A file under `dir` as a commit holds it, or as a stage of the index such as `:2` does.
pub fn file(dir: &Path, source: &str, name: &str) -> Result<Vec<u8>> {
    output(dir, &["cat-file", "blob", &format!("{source}:./{name}")])
}

/// Whether git has left the marks of a conflict in this text.
pub fn has_conflict(text: &str) -> bool {
    text.lines().any(|line| line.starts_with("<<<<<<< "))
}
