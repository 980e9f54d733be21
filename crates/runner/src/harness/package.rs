//! An agent program that is installed from npm: how it is found, and which version it is.

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use suite::{AgentSpec, Suite};

use crate::sandbox::{Program, on_path};

#[derive(Clone, Copy)]
pub(super) struct Package {
    /// The program's name, which is also its kind in a suite.
    pub program: &'static str,
    pub title: &'static str,
    /// Its name on npm.
    pub name: &'static str,
    /// The harnesses use undocumented switches, so the tests hold each program to one version.
    pub tested: &'static str,
}

impl Package {
    /// The suite's own `command`, or else the program on PATH.
    pub fn find(&self, spec: &AgentSpec, suite: &Suite) -> Result<Program> {
        if !spec.command.is_empty() {
            return Program::resolve(&spec.command, suite);
        }
        let Self {
            program,
            title,
            name,
            tested,
        } = *self;
        ensure!(
            on_path(program).is_some(),
            "{title} is not on PATH; `npm install -g {name}@{tested}` installs it"
        );
        Program::resolve(&[program.to_owned()], suite)
    }

    /// From npm's record where there is one, since some of these programs take seconds to start.
    pub fn version(&self, program: &Program) -> Result<String> {
        let mut folders = program.executables.iter().flat_map(|it| it.ancestors());
        let recorded = folders.find_map(|folder| {
            let record: Value =
                serde_json::from_slice(&std::fs::read(folder.join("package.json")).ok()?).ok()?;
            Some(
                record["version"]
                    .as_str()
                    .filter(|_| record["name"] == self.name)?
                    .to_owned(),
            )
        });
        recorded.map_or_else(|| self.stated_version(program), Ok)
    }

    /// What the program itself says.
    pub fn stated_version(&self, program: &Program) -> Result<String> {
        let home = tempfile::tempdir()?;
        let env = [
            ("HOME", home.path().as_os_str().to_owned()),
            ("PATH", std::env::var_os("PATH").unwrap_or_default()),
        ];
        let asked = program.with_arguments(["--version"]);
        let answer = duct::cmd(&asked.argv[0], &asked.argv[1..])
            .full_env(env)
            .stdin_null()
            .read();
        let answer = answer.with_context(|| {
            format!("{} does not tell its version; install it again", self.title)
        })?;
        let mut words = answer.split_whitespace();
        let number = words.find(|word| word.starts_with(|first: char| first.is_ascii_digit()));
        Ok(number.unwrap_or_default().to_owned())
    }

    /// What `doctor` calls an installation of it.
    pub fn describe(&self, version: &str) -> String {
        match version == self.tested {
            true => format!("{} {version}", self.title),
            false => format!(
                "{} {version}; siftloop is tested with {}",
                self.title, self.tested
            ),
        }
    }
}
