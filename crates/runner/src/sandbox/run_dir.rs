//! One run's folders, and the starting of programs in them.

use std::cell::{Cell, OnceCell, RefCell};
use std::ffi::OsString;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, PoisonError};

use anyhow::{Result, ensure};
use suite::paths::real;
use suite::{Artifacts, Outage};

use super::evidence::Evidence;
use super::folders::Folders;
use super::view::View;
use super::{Program, Sandbox, entry};
use crate::model::Forwarder;
use crate::network::Listeners;
use crate::process::{self, Output, Process, Session, Watch};
use crate::scratch;

pub(crate) const WORK: &str = "work";
pub(crate) const HOME: &str = "home";
const ARTIFACTS: &str = "artifacts";
const TEMPORARY: &str = "tmp";
/// The folder that the kernel needs beside an overlay's changes.
const OVERLAY: &str = "overlay";
/// In a program's arguments and variables, this stands for the address of the model's forwarder.
pub(crate) const MODEL_URL: &str = "{siftloop-model-url}";
/// Every run has the same paths, so that no arm can be told from another by them.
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
}

impl<'a> RunDir<'a> {
    pub fn new(sandbox: &'a Sandbox) -> Result<Self> {
        sandbox.scratch.require_room()?;
        let spare = sandbox
            .spare
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .pop();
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
        if self.sandbox.is_on() {
            Path::new(INSIDE).join(part)
        } else {
            self.host(part)
        }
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
                if self.sandbox.is_on() {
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
    pub fn lend(&mut self, folder: &Path, name: &'static str) -> Result<()> {
        if self.sandbox.is_on() {
            self.lent.push((folder.to_owned(), name));
        } else {
            fs_err::os::unix::fs::symlink(folder, self.host(name))?;
        }
        Ok(())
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
        let mut listeners = match &launch.network {
            Network::Agent(model) if self.sandbox.is_on() => {
                Listeners::new(model.clone(), &self.sandbox.endpoints)
            }
            Network::Agent(model) => Listeners::new(model.clone(), &[]),
            Network::Sealed | Network::Host => Listeners::new(None, &[]),
        };
        let input = process::input(launch.stdin)?;
        let on_host = (!listeners.is_empty() && !self.sandbox.is_on())
            .then(|| listeners.listen_on_host())
            .transpose()?;
        let mut command = self.command(&launch, &listeners)?;
        let _serving = if let Some(listener) = on_host {
            command.stdin(input);
            Some(listeners.serve(move || Ok(listener.try_clone()?))?)
        } else if !listeners.is_empty() {
            let (ours, theirs) = UnixStream::pair()?;
            entry::send(&ours, input)?;
            command.stdin(OwnedFd::from(theirs));
            Some(listeners.serve(move || Ok(entry::receive(&ours)?.into()))?)
        } else {
            command.stdin(input);
            None
        };

        let mut output = self
            .sandbox
            .supervisor
            .run(self.process(command), &launch.watch)?;
        output.stdout = self.sandbox.secrets.mask(output.stdout);
        output.stderr = self.sandbox.secrets.mask_text(output.stderr);
        let never_started = output.code == Some(1)
            && output.stdout.is_empty()
            && output.stderr.starts_with(entry::COMPLAINT);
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
        let command = self.command(launch, &Listeners::new(None, &[]))?;
        self.sandbox.supervisor.converse(self.process(command))
    }

    fn process(&self, command: Command) -> Process {
        Process {
            command,
            is_sandboxed: self.sandbox.is_on(),
            stdout: None,
        }
    }

    fn command(&self, launch: &Launch, listeners: &Listeners) -> Result<Command> {
        let mut argv = Vec::new();
        if let Some(bubblewrap) = &self.sandbox.bubblewrap {
            argv.push(bubblewrap.into());
            argv.extend(self.bubblewrap_arguments(launch, listeners)?);
        }
        let found = listeners.env();
        let address = found.iter().find(|(name, _)| name == "SIFTLOOP_BASE_URL");
        let filled = |text: &OsString| match text.to_str().zip(address) {
            Some((text, (_, address))) => text.replace(MODEL_URL, address).into(),
            None => text.clone(),
        };
        argv.extend(launch.program.argv.iter().map(filled));
        let mut command = Command::new(&argv[0]);
        command
            .args(&argv[1..])
            .current_dir(self.host(WORK))
            .env_clear();
        self.set_environment(&mut command, launch)?;
        command.envs(found.iter().cloned());
        command.envs(launch.env.iter().map(|(name, value)| (name, filled(value))));
        Ok(command)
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
            .env("LANG", "C.UTF-8")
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

    fn bubblewrap_arguments(
        &self,
        launch: &Launch,
        listeners: &Listeners,
    ) -> Result<Vec<OsString>> {
        let isolation = "--unshare-all --die-with-parent --new-session --cap-drop ALL --hostname localhost --proc /proc --dev /dev";
        let mut arguments: Vec<OsString> = isolation.split(' ').map(Into::into).collect();
        let mut opened = [
            &self.sandbox.shared().paths[..],
            &self.brought.paths,
            &launch.program.paths,
        ]
        .concat();
        if matches!(launch.network, Network::Host) {
            arguments.push("--share-net".into());
            opened.push("/etc/resolv.conf".into());
        }

        let mut view = View::new(&self.sandbox.hidden);
        view.add("--bind", &[&self.host(TEMPORARY), Path::new("/tmp")]);
        view.open(opened);
        for (index, cache) in self.sandbox.config.cache.iter().enumerate() {
            if self.cache(index).exists() {
                view.replace(cache, &self.cache(index));
            }
        }
        // Each is a mount of its own, so that a program cannot put a link in its place.
        match self.lower.get() {
            Some(lower) => {
                view.add("--overlay-src", &[lower]);
                view.add(
                    "--overlay",
                    &[&self.host(WORK), &self.host(OVERLAY), &self.inside(WORK)],
                );
            }
            None => view.add("--bind", &[&self.host(WORK), &self.inside(WORK)]),
        }
        for part in [HOME, TEMPORARY] {
            view.add("--bind", &[&self.host(part), &self.inside(part)]);
        }
        if self.is_staged.get() {
            view.add(
                "--ro-bind",
                &[&self.host(ARTIFACTS), &self.inside(ARTIFACTS)],
            );
        }
        for (folder, name) in &self.lent {
            view.add("--ro-bind", &[folder, &self.inside(name)]);
        }
        if let Some(evidence) = &self.evidence {
            evidence.show(&mut view, &self.inside(WORK));
        }
        view.add("--chdir", &[&self.inside(WORK)]);
        let entry = self.inside("entry");
        if !listeners.is_empty() {
            view.add("--ro-bind", &[&own_binary()?, &entry]);
        }
        arguments.extend(view.into_arguments());
        arguments.push("--".into());
        if !listeners.is_empty() {
            arguments.extend([entry.into(), entry::FLAG.into(), listeners.ports().into()]);
        }
        Ok(arguments)
    }
}

impl Drop for RunDir<'_> {
    fn drop(&mut self) {
        // Folders that cannot be tidied are removed whole.
        let tidied = self.folders.take().and_then(|folders| folders.tidy().ok());
        let spare = self.sandbox.spare.lock();
        spare.unwrap_or_else(PoisonError::into_inner).extend(tidied);
    }
}

/// This binary, or the one that an upgrade has put in its place while a long loop ran.
fn own_binary() -> Result<PathBuf> {
    let path = std::env::current_exe()?;
    Ok(path
        .to_str()
        .and_then(|path| path.strip_suffix(" (deleted)"))
        .map_or(path.clone(), Into::into))
}
