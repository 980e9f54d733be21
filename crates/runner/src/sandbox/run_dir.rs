//! One run's folders, and the starting of programs in them.

use std::cell::{Cell, OnceCell, RefCell};
use std::ffi::OsString;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use anyhow::{Result, ensure};
use suite::paths::real;
use suite::{Artifacts, Outage};

use super::evidence::Evidence;
use super::folders::Folders;
use super::view::View;
use super::{Program, Sandbox};
use crate::isolation::{Confined, Endpoints, PathRule, Policy, os};
use crate::model::Forwarder;
use crate::network::Routes;
use crate::process::{self, Output, ProcessSpec, Session, Watch};
use crate::{lock, scratch};

pub(crate) const WORK: &str = "work";
pub(crate) const HOME: &str = "home";
const ARTIFACTS: &str = "artifacts";
pub(crate) const TEMPORARY: &str = "tmp";
/// The folder that the kernel needs beside an overlay's changes.
const OVERLAY: &str = "overlay";
/// In a program's arguments and variables, this stands for the address of the model's forwarder.
pub(crate) const MODEL_URL: &str = "{siftloop-model-url}";
/// With namespaces every run has the same paths, so that no arm can be told from another by them.
const INSIDE: &str = "/siftloop";

/// What a `setup` needs in order to reach a package registry from behind a proxy.
const PROXY_VARIABLES: [&str; 6] = [
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "NO_PROXY",
    "http_proxy",
    "https_proxy",
    "no_proxy",
];

pub(crate) enum Network {
    /// No network, and no credential from `sandbox.env`: for checks and scorers.
    Sealed,
    /// `sandbox.endpoints` and `sandbox.env`, and the model if there is one.
    Agent(Option<Arc<Forwarder>>),
    /// The host's own: for `setup`.
    Host,
}

pub(crate) struct Launch<'a> {
    pub program: &'a Program,
    pub env: Vec<(String, OsString)>,
    pub stdin: &'a [u8],
    pub network: Network,
    pub watch: Watch,
}

impl<'a> Launch<'a> {
    pub fn new(program: &'a Program, watch: Watch) -> Self {
        Self {
            program,
            env: Vec::new(),
            stdin: &[],
            network: Network::Sealed,
            watch,
        }
    }
}

pub(crate) struct RunDir<'a> {
    pub sandbox: &'a Sandbox,
    root: PathBuf,
    /// None once the run folder is dropped.
    folders: RefCell<Option<Folders>>,
    /// Whether a program is shown `ARTIFACTS`, which may be left from an earlier run.
    is_staged: Cell<bool>,
    /// What lies under `WORK`, which then holds only the changes to it.
    lower: OnceCell<PathBuf>,
    evidence: Option<Evidence>,
    brought: Program,
    /// More host folders to show, by their names in the run folder.
    lent: Vec<(PathBuf, &'static str)>,
    /// Rules that outrank all others.
    pub(super) last_rules: Vec<PathRule>,
}

impl<'a> RunDir<'a> {
    pub fn new(sandbox: &'a Sandbox) -> Result<Self> {
        sandbox.scratch.require_room()?;
        let spare = lock(&sandbox.spare).pop();
        let mut folders = spare.map_or_else(|| sandbox.scratch.folder().map(Folders::new), Ok)?;
        let nothing = Artifacts::default();
        for part in [WORK, HOME, TEMPORARY] {
            folders.provide(part, &nothing)?;
        }
        Ok(Self {
            sandbox,
            root: folders.root().to_owned(),
            folders: RefCell::new(Some(folders)),
            is_staged: Cell::new(false),
            lower: OnceCell::new(),
            evidence: None,
            brought: Program::default(),
            lent: Vec::new(),
            last_rules: Vec::new(),
        })
    }

    /// Shows the instructions to the programs that run here, and says where they find them.
    pub fn stage(&self, artifacts: &Artifacts) -> Result<PathBuf> {
        if let Some(folders) = self.folders.borrow_mut().as_mut() {
            folders.provide(ARTIFACTS, artifacts)?;
        }
        self.is_staged.set(true);
        Ok(self.inside(ARTIFACTS))
    }

    /// Shows `lower` as the working folder without copying it. Its programs must run one at a time.
    pub fn overlay(&self, lower: &Path) -> Result<()> {
        fs_err::create_dir(self.host(OVERLAY))?;
        self.lower.get_or_init(|| lower.to_owned());
        Ok(())
    }

    pub fn has_evidence(&self) -> bool {
        self.evidence.is_some()
    }

    pub fn is_overlay(&self) -> bool {
        self.lower.get().is_some()
    }

    /// Where siftloop finds a path of the working folder before the run, if it is there.
    pub fn in_work(&self, path: &str) -> Option<PathBuf> {
        let layers = [self.host(WORK)]
            .into_iter()
            .chain(self.lower.get().cloned());
        layers
            .map(|it| it.join(path))
            .find(|it| it.symlink_metadata().is_ok())
    }

    /// Where siftloop finds a part of the run folder.
    pub fn host(&self, part: &str) -> PathBuf {
        self.root.join(part)
    }

    /// Where a program in the run folder finds it.
    pub fn inside(&self, part: &str) -> PathBuf {
        if self.sandbox.has_namespaces() {
            return Path::new(INSIDE).join(part);
        }
        let lent = self.lent.iter().find(|(_, name)| *name == part);
        lent.map_or_else(|| self.host(part), |(folder, _)| folder.clone())
    }

    fn cache(&self, index: usize) -> PathBuf {
        self.host(&format!("cache-{index}"))
    }

    /// Copies the caches, and links what the suite opens under `~` into this home, where tools look.
    pub fn add_caches(&self) -> Result<()> {
        self.add_caches_by(&mut scratch::copy)
    }

    pub fn add_caches_by(&self, copy: scratch::Copier) -> Result<()> {
        for (index, cache) in self.sandbox.config.cache.iter().enumerate() {
            copy(&real(cache), &self.cache(index))?;
        }
        let Some(home) = std::env::home_dir() else {
            return Ok(());
        };
        let config = &self.sandbox.config;
        let copies = config.cache.iter().enumerate().map(|(index, path)| {
            (
                path,
                if self.sandbox.has_namespaces() {
                    path.clone()
                } else {
                    self.cache(index)
                },
            )
        });
        for (path, target) in copies.chain(config.read.iter().map(|path| (path, path.clone()))) {
            // Instructions come from the arm alone.
            let Some(inner) = path
                .strip_prefix(&home)
                .ok()
                .filter(|inner| !inner.starts_with(".claude"))
            else {
                continue;
            };
            let link = self.host(HOME).join(inner);
            if link.ancestors().skip(1).any(Path::is_symlink) {
                continue;
            }
            // A prepared home has the links of the run folder that its setup ran in.
            if link.is_symlink() {
                fs_err::remove_file(&link)?;
            }
            if !link.exists() {
                fs_err::create_dir_all(link.parent().unwrap_or(&link))?;
                fs_err::os::unix::fs::symlink(target, link)?;
            }
        }
        Ok(())
    }

    /// Shows a host folder at `inside(name)`, read-only.
    pub fn lend(&mut self, folder: &Path, name: &'static str) {
        self.lent.push((real(folder), name));
    }

    /// Puts a file or folder at `evidence/`, without copying it.
    pub fn attach_evidence(&mut self, evidence: &Path) -> Result<()> {
        let evidence = Evidence::find(self.sandbox, evidence)?;
        evidence.make_room(self.sandbox, &self.host(WORK))?;
        self.evidence = Some(evidence);
        Ok(())
    }

    /// Makes the user's own copies of the programs in a shell command startable here.
    pub fn bring_programs(&mut self, script: &str) {
        for command in trace::shell::commands(script) {
            self.brought.bring(&command.program, &self.sandbox.locator);
        }
    }

    /// Runs a program in the working folder. What it prints comes back with credentials masked.
    pub fn run(&self, launch: Launch) -> Result<Output> {
        let mut routes = match &launch.network {
            Network::Agent(model) if self.sandbox.is_on() => {
                Routes::new(model.clone(), &self.sandbox.endpoints)
            }
            Network::Agent(model) => Routes::new(model.clone(), &[]),
            Network::Sealed | Network::Host => Routes::default(),
        };
        let on_host = (!self.sandbox.has_namespaces())
            .then(|| routes.listen_on_host())
            .transpose()?;
        let Confined { command, listeners } = self.confine(&launch, &routes)?;
        let _serving = routes.serve(on_host.unwrap_or(listeners))?;

        let mut output = self
            .sandbox
            .supervisor
            .run(self.process(command), &launch.watch)?;
        output.stdout = self.sandbox.secrets.mask(output.stdout);
        output.stderr = self.sandbox.secrets.mask_text(output.stderr);
        let prefix = self.sandbox.isolation.complaint_prefix();
        let never_started = !output.succeeded()
            && output.stdout.is_empty()
            && prefix.is_some_and(|it| output.stderr.starts_with(it));
        ensure!(
            !never_started,
            Outage(format!(
                "the sandbox could not start the program: {}",
                output.complaint()
            ))
        );
        Ok(output)
    }

    /// Starts a program, without a network, that the caller talks to over its input and output.
    pub fn converse(&self, launch: &Launch) -> Result<Session> {
        let command = self.confine(launch, &Routes::default())?.command;
        self.sandbox.supervisor.converse(self.process(command))
    }

    fn process(&self, command: Command) -> ProcessSpec {
        ProcessSpec {
            command,
            ends_with_parent: self.sandbox.has_namespaces(),
            stdout: None,
        }
    }

    fn confine(&self, launch: &Launch, routes: &Routes) -> Result<Confined> {
        let found = routes.env();
        let address = found.iter().find(|(name, _)| name == "SIFTLOOP_BASE_URL");
        let filled = |text: &OsString| match text.to_str().zip(address) {
            Some((text, (_, address))) => text.replace(MODEL_URL, address).into(),
            None => text.clone(),
        };
        let argv = Vec::from_iter(launch.program.argv.iter().map(filled));
        let (policy, input) = (self.policy(launch, routes), process::input(launch.stdin)?);
        let mut confined = self.sandbox.isolation.apply(&policy, &argv, input)?;
        let command = confined.command.current_dir(self.host(WORK)).env_clear();
        self.set_environment(command, launch)?;
        command.envs(found.iter().cloned());
        command.envs(launch.env.iter().map(|(name, value)| (name, filled(value))));
        Ok(confined)
    }

    fn set_environment(&self, command: &mut Command, launch: &Launch) -> Result<()> {
        let inherited =
            std::env::var_os("PATH").unwrap_or_else(|| "/usr/local/bin:/usr/bin:/bin".into());
        let found = launch
            .program
            .search
            .iter()
            .chain(&self.brought.search)
            .chain(&self.sandbox.shared().search)
            .cloned();
        command
            .env(
                "PATH",
                std::env::join_paths(found.chain(std::env::split_paths(&inherited)))?,
            )
            .env("HOME", self.inside(HOME))
            .env("TMPDIR", self.inside(TEMPORARY))
            .env("SHELL", "/bin/bash")
            .env("LANG", os::LOCALE)
            .env("TZ", "UTC");
        // Without an identity `git commit` fails.
        for role in ["AUTHOR", "COMMITTER"] {
            command.env(format!("GIT_{role}_NAME"), "siftloop");
            command.env(format!("GIT_{role}_EMAIL"), "siftloop@localhost");
        }
        let mut passed: Vec<&str> = self.sandbox.config.env.iter().map(String::as_str).collect();
        match launch.network {
            Network::Sealed => passed.retain(|name| !self.sandbox.secrets.is_held_by(name)),
            Network::Host => passed.extend(PROXY_VARIABLES),
            Network::Agent(_) => {}
        }
        command.envs(
            passed
                .into_iter()
                .filter_map(|name| Some((name, std::env::var_os(name)?))),
        );

        Ok(())
    }

    fn policy(&self, launch: &Launch, routes: &Routes) -> Policy {
        let (sandbox, work) = (self.sandbox, self.inside(WORK));
        let mut view = View::new(&sandbox.hidden, sandbox.isolation.separation());
        if sandbox.has_namespaces() {
            view.write(&self.host(TEMPORARY), Path::new("/tmp"));
        }
        view.open(
            [
                &sandbox.shared().paths[..],
                &self.brought.paths,
                &launch.program.paths,
            ]
            .concat(),
        );
        for (index, cache) in sandbox.config.cache.iter().enumerate() {
            if self.cache(index).exists() {
                view.replace(cache, &self.cache(index));
            }
        }
        // Each has a rule of its own, so that a program cannot put a link in its place.
        match self.lower.get() {
            Some(lower) => view.rules.push(PathRule::Overlay {
                lower: lower.clone(),
                upper: self.host(WORK),
                spare: self.host(OVERLAY),
                target: work.clone(),
            }),
            None => view.write(&self.host(WORK), &work),
        }
        for part in [HOME, TEMPORARY] {
            view.write(&self.host(part), &self.inside(part));
        }
        if self.is_staged.get() {
            view.read(&self.host(ARTIFACTS), &self.inside(ARTIFACTS));
        }
        for (folder, name) in &self.lent {
            view.read(folder, &self.inside(name));
        }
        if let Some(evidence) = &self.evidence {
            evidence.show(sandbox, &mut view, &work);
        }
        view.rules.extend_from_slice(&self.last_rules);
        Policy {
            paths: view.rules,
            work,
            endpoints: match launch.network {
                Network::Host => Endpoints::Any,
                _ => Endpoints::Ports(routes.ports()),
            },
        }
    }
}

impl Drop for RunDir<'_> {
    fn drop(&mut self) {
        // Folders are removed whole if they cannot be tidied, or if a process may still write to them.
        let folders = self.folders.take().filter(|_| os::ENDS_ORPHANS);
        let tidied = folders.and_then(|folders| folders.tidy().ok());
        lock(&self.sandbox.spare).extend(tidied);
    }
}
