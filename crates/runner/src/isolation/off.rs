//! `sandbox: off`: the command runs as the user would run it.

use std::ffi::OsString;
use std::fs::File;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};

use super::{Confined, Isolation, Policy, Separation};

pub(super) struct Off;

impl Isolation for Off {
    fn name(&self) -> &'static str {
        "off"
    }

    fn separation(&self) -> Separation {
        Separation::Off
    }

    fn system_paths(&self) -> Vec<PathBuf> {
        Vec::new()
    }

    fn apply(&self, _: &Policy, argv: &[OsString], input: File) -> Result<Confined> {
        let (program, arguments) = argv.split_first().context("no program to start")?;
        let mut command = Command::new(program);
        command.args(arguments);
        Ok(Confined::new(command, input))
    }
}
