//! A program that a suite names, and the host paths without which it cannot start.

use std::collections::HashMap;
use std::ffi::OsString;
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, ensure};
use suite::Suite;
use suite::paths::real;

use crate::isolation::SYSTEM;

/// More links and interpreters in a row than this are a cycle.
const MAX_HOPS: usize = 16;

/// What each shim of a version manager starts, since asking takes a tenth of a second.
#[derive(Clone, Default)]
pub(crate) struct Shims(Arc<Mutex<HashMap<PathBuf, Option<PathBuf>>>>);

/// Where programs are looked for.
pub(crate) struct Locator {
    /// The suite's folder.
    pub root: PathBuf,
    shims: Shims,
}

impl Locator {
    pub fn of(suite: &Suite) -> Self {
        Self {
            root: suite.root.clone(),
            shims: suite.registry.get().cloned().unwrap_or_default(),
        }
    }
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Program {
    pub argv: Vec<OsString>,
    /// What must be opened for it.
    pub paths: Vec<PathBuf>,
    /// The folders in which its interpreters were found.
    pub search: Vec<PathBuf>,
    /// The program, each link on the way, and its interpreters.
    pub executables: Vec<PathBuf>,
}

impl Program {
    /// A command line from a suite.
    pub fn resolve(command: &[String], suite: &Suite) -> Result<Self> {
        let locator = &Locator::of(suite);
        let name = command
            .first()
            .context("the command is empty; name a program")?;
        let mut program = Self {
            argv: command.iter().map(Into::into).collect(),
            ..Self::default()
        };
        for (index, file) in named_files(command, &locator.root) {
            program.argv[index] = file.clone().into();
            program.paths.push(file);
        }
        let start = if Path::new(&program.argv[0]).is_absolute() {
            Some(PathBuf::from(&program.argv[0])).filter(|path| path.is_file())
        } else {
            program.find(name, locator)
        };
        let start = start.with_context(|| {
            format!("the program `{name}` is neither on PATH nor beside the suite; install it, or correct `command`")
        })?;
        ensure!(
            is_executable(&start),
            "{0} is not executable; run `chmod +x {0}`",
            start.display()
        );
        ensure!(
            !first_line(&start).is_some_and(|line| line.ends_with('\r')),
            "{} has Windows line ends, so its `#!` line names no program; save it with LF line ends",
            start.display()
        );
        program.open_installation(&start, locator, MAX_HOPS);
        program.argv[0] = start.into();
        Ok(program)
    }

    /// A line for the system's shell.
    pub fn shell(script: &str) -> Self {
        Self {
            argv: ["/bin/bash", "-c", script].map(Into::into).into(),
            ..Self::default()
        }
    }

    /// Makes a program on the user's PATH startable by name, if there is one.
    pub fn bring(&mut self, name: &str, locator: &Locator) {
        if let Some(path) = self.find(name, locator) {
            self.open_installation(&path, locator, MAX_HOPS);
        }
    }

    pub fn with_arguments<T: Into<OsString>>(
        &self,
        arguments: impl IntoIterator<Item = T>,
    ) -> Self {
        let mut program = self.clone();
        program.argv.extend(arguments.into_iter().map(Into::into));
        program
    }

    fn find(&mut self, name: &str, locator: &Locator) -> Option<PathBuf> {
        let found = on_path(name)?;
        let Some(behind) = behind_shim(&found, locator) else {
            return Some(found);
        };
        self.search.extend(
            behind
                .parent()
                .filter(|folder| !is_system(folder))
                .map(Path::to_owned),
        );
        Some(behind)
    }

    fn open_installation(&mut self, program: &Path, locator: &Locator, hops: usize) {
        if hops == 0 {
            return;
        }
        self.executables.push(program.to_owned());
        if !is_system(program) {
            self.paths
                .push(installation(program, &locator.root).to_owned());
        }
        let next = match program.read_link() {
            Ok(target) => Some(tidy(&program.with_file_name(target))),
            Err(_) => interpreter(program).and_then(|name| {
                if name.starts_with('/') {
                    Some(name.into())
                } else {
                    self.find(&name, locator)
                }
            }),
        };
        if let Some(next) = next {
            self.open_installation(&next, locator, hops - 1);
        }
    }
}

/// The arguments that name files: those beside the suite, and the program and its script anywhere.
pub(crate) fn named_files(command: &[String], root: &Path) -> Vec<(usize, PathBuf)> {
    let script = command
        .iter()
        .skip(1)
        .position(|argument| !argument.starts_with('-'))
        .map(|index| index + 1);
    let named = |(index, argument): (usize, &String)| {
        let path = root.join(argument);
        let is_code = (index == 0 || Some(index) == script) && !is_system(&path);
        (path.is_file() && (is_code || path.starts_with(root))).then(|| (index, tidy(&path)))
    };
    command.iter().enumerate().filter_map(named).collect()
}

pub fn on_path(name: &str) -> Option<PathBuf> {
    let folders = std::env::var_os("PATH").filter(|_| !name.contains('/'))?;
    let mut candidates = std::env::split_paths(&folders).map(|folder| folder.join(name));
    candidates.find(|path| path.is_absolute() && is_executable(path))
}

fn is_executable(path: &Path) -> bool {
    path.metadata()
        .is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
}

fn is_system(path: &Path) -> bool {
    path.starts_with("/etc/alternatives") || SYSTEM.iter().any(|system| path.starts_with(system))
}

/// Resolves the folder and keeps the name: a virtual environment's `python` must stay a link.
fn tidy(path: &Path) -> PathBuf {
    match (path.parent(), path.file_name()) {
        (Some(folder), Some(name)) => real(folder).join(name),
        _ => path.to_owned(),
    }
}

/// What a shim of pyenv, rbenv, nodenv or asdf would start in the suite's folder. Inside a run it
/// could not tell, and it would cost a tenth of a second each time.
fn behind_shim(shim: &Path, locator: &Locator) -> Option<PathBuf> {
    let home = shim
        .parent()
        .filter(|folder| folder.ends_with("shims"))?
        .parent()?;
    let name = home.file_name()?.to_str()?.trim_start_matches('.');
    let ask = || {
        let manager = on_path(name).unwrap_or_else(|| home.join("bin").join(name));
        let which = duct::cmd!(manager, "which", shim.file_name()?).dir(&locator.root);
        let which = which.env(format!("{}_ROOT", name.to_uppercase()), home);
        which
            .stdin_null()
            .stderr_null()
            .read()
            .ok()
            .map(PathBuf::from)
    };
    crate::lock(&locator.shims.0)
        .entry(shim.to_owned())
        .or_insert_with(ask)
        .clone()
}

/// The folder that a program was installed into, or the program alone if that holds other things.
fn installation<'a>(program: &'a Path, root: &Path) -> &'a Path {
    let packages = program
        .ancestors()
        .filter(|folder| folder.ends_with("node_modules"))
        .last();
    let prefix = program
        .parent()
        .filter(|folder| folder.ends_with("bin"))
        .and_then(Path::parent);
    let prefix = prefix.filter(|prefix| prefix.join("lib").is_dir() && !prefix.ends_with(".local"));
    let is_personal = |folder: &Path| {
        root.starts_with(folder)
            || std::env::home_dir().is_some_and(|home| home.starts_with(folder))
    };
    packages
        .or(prefix)
        .filter(|folder| !is_personal(folder))
        .unwrap_or(program)
}

/// A script's `#!` line, without those two characters.
fn first_line(script: &Path) -> Option<String> {
    let mut start = Vec::new();
    std::fs::File::open(script)
        .ok()?
        .take(256)
        .read_to_end(&mut start)
        .ok()?;
    let line = start
        .strip_prefix(b"#!")?
        .split(|byte| *byte == b'\n')
        .next()?;
    Some(String::from_utf8_lossy(line).into_owned())
}

fn interpreter(script: &Path) -> Option<String> {
    let line = first_line(script)?;
    let mut words = line.split_whitespace();
    words
        .find(|word| !word.ends_with("/env") && !word.starts_with('-'))
        .map(str::to_owned)
}
