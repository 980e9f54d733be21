//! The shipped playbooks lint, and their commands work on evidence.

mod commands;
mod lint;
