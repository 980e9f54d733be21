//! Makes cases from what a user already has: commits, transcripts, other tools' evals and sheets.
//!
//! Each source gives [`Candidate`]s to an [`Intake`], which checks them and adds them to the suite.
//! What cannot be carried over is listed in its [`Outcome`].

pub mod commits;
pub mod draft;
pub mod formats;
mod intake;
mod model;
pub mod transcripts;

pub use intake::{Candidate, Intake, Outcome, Remark};

/// The largest file of evals that is read.
const MAX_BYTES: u64 = 64 * suite::text::MIB;

/// A path as one word of a shell command.
pub fn shell_word(path: &str) -> String {
    let path = if path.starts_with('-') {
        &format!("./{path}")
    } else {
        path
    };
    match path
        .chars()
        .all(|c| c.is_alphanumeric() || "/._-+".contains(c))
    {
        true => path.to_owned(),
        false => format!("'{}'", path.replace('\'', r"'\''")),
    }
}
