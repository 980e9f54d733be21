//! The outside programs, which run with no shell, a bare environment and a time limit, and
//! never outlive the server.

use runner::Cancel;
use runner::process::{ProcessSpec, Supervisor, Watch};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, bail};

pub struct Package {
    pub name: &'static str,
    pub install: &'static str,
    /// The program and the option that print its version.
    version: [&'static str; 2],
}

pub const SLEUTHKIT: Package = Package {
    name: "sleuthkit",
    install: "apt install sleuthkit",
    version: ["fls", "-V"],
};
pub const YARA: Package = Package {
    name: "yara",
    install: "apt install yara",
    version: ["yara", "--version"],
};
pub const PLASO: Package = Package {
    name: "plaso",
    install: "pipx install plaso",
    version: ["log2timeline", "--version"],
};
pub const VOLATILITY: Package = Package {
    name: "volatility3",
    install: "pipx install volatility3",
    version: ["vol", "--help"],
};

/// Builds a list of arguments from texts and paths alike.
macro_rules! arguments {
    ($($argument:expr),* $(,)?) => { vec![$(std::ffi::OsString::from($argument)),*] };
}
pub(crate) use arguments;

/// Where programs run and write. The folder goes when this does.
pub struct Workbench {
    folder: tempfile::TempDir,
    timeout: Duration,
    runs: u32,
}

/// A program that ended by itself.
pub struct Finished {
    pub stdout: PathBuf,
    /// The end of its standard error, if it failed.
    pub failure: Option<String>,
}

impl Finished {
    pub fn succeeded(self) -> Result<PathBuf> {
        match self.failure {
            None => Ok(self.stdout),
            Some(failure) => bail!(failure),
        }
    }
}

impl Workbench {
    pub fn new(parent: &Path, timeout: Duration) -> Result<Self> {
        Ok(Self {
            folder: tempfile::TempDir::with_prefix_in(suite::atomic::PARTIAL, parent)?,
            timeout,
            runs: 0,
        })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    pub fn version(&mut self, package: &Package) -> Result<String> {
        let [program, option] = package.version;
        let printed = self.text(package, program, &[option.into()])?;
        let is_number = |word: &&str| word.starts_with(|first: char| first.is_ascii_digit());
        let number = printed.split_whitespace().find(is_number);
        Ok(format!("{} {}", package.name, number.unwrap_or("unknown")))
    }

    /// The short output of a program that must succeed.
    pub fn text(&mut self, package: &Package, program: &str, list: &[OsString]) -> Result<String> {
        let stdout = self.run(package, program, list)?.succeeded()?;
        suite::text::read(&stdout, 16 * suite::text::MIB)
    }

    pub fn run(&mut self, package: &Package, program: &str, list: &[OsString]) -> Result<Finished> {
        self.runs += 1;
        let stdout = self.path().join(format!("{}.stdout", self.runs));

        // The keys of the intelligence services stay with us.
        let kept = ["PATH", "HOME"].map(|name| (name, std::env::var_os(name).unwrap_or_default()));
        let fixed = [
            ("TZ", "UTC".into()),
            ("LC_ALL", "C.UTF-8".into()),
            ("TMPDIR", self.path().into()),
        ];
        let mut command = Command::new(program);
        command
            .args(list)
            .current_dir(self.path())
            .stdin(Stdio::null());
        command.env_clear().envs(kept.into_iter().chain(fixed));
        let process = ProcessSpec {
            command,
            ends_with_parent: false,
            stdout: Some(fs_err::File::create(&stdout)?.into_file()),
        };
        let install = package.install;
        let output = Supervisor::default()
            .run(process, &Watch::new(self.timeout, &Cancel::default()))
            .ok()
            .with_context(|| format!("cannot start `{program}`; install it with `{install}`"))?;
        if output.cut.is_some() {
            bail!(
                "`{program}` was stopped after {} s; narrow the request, or start the server with a larger --timeout",
                self.timeout.as_secs()
            );
        }
        let status = output
            .code
            .map_or("a signal".to_owned(), |code| format!("exit status: {code}"));
        let failure = (!output.succeeded())
            .then(|| format!("`{program}` failed ({status}): {}", output.complaint()));
        Ok(Finished { stdout, failure })
    }
}
