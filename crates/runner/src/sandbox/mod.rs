//! Where outside programs run: a fresh home and working folder, and the policy that
//! keeps them there.

mod evidence;
mod folders;
mod probe;
mod program;
mod run_dir;
mod view;

use std::path::Component;
use std::sync::{Mutex, OnceLock};
use std::time::Duration;

use anyhow::{Result, ensure};
use suite::paths::real;
use suite::{Suite, config};

pub(crate) use probe::Probed;
pub use program::on_path;
pub(crate) use program::{Locator, Program, Shims, named_files};
pub(crate) use run_dir::{HOME, Launch, MODEL_URL, Network, RunDir, TEMPORARY, WORK};

use crate::isolation::{self, Isolation, Separation};
use crate::model::Secrets;
use crate::network::Endpoint;
use crate::process::{Cancel, Supervisor, Watch};
use crate::scratch::Scratch;
use folders::Folders;
use view::Hidden;

/// Skills' scripts start these by name, and the user's own copy has the packages that they need.
const INTERPRETERS: [&str; 3] = ["python3", "python", "node"];

const EXPOSED: &str = "The sandbox is off. A run gets a fresh home and working folder, but it can read and change all that you can, including the keys, the ledger and the evidence, and it can reach the network.";

/// What all the runs of one suite share.
pub(crate) struct Sandbox {
    pub isolation: &'static dyn Isolation,
    config: config::Sandbox,
    locator: Locator,
    supervisor: Supervisor,
    hidden: Hidden,
    /// The paths and search folders that every run gets.
    shared: OnceLock<Program>,
    has_overlays: OnceLock<bool>,
    endpoints: Vec<Endpoint>,
    /// The folders of run folders that are done with.
    spare: Mutex<Vec<Folders>>,
    pub scratch: Scratch,
    pub secrets: Secrets,
}

impl Sandbox {
    /// Refuses unless the isolation works on this machine.
    pub fn open(suite: &Suite) -> Result<Self> {
        let mut config = suite.config.sandbox.clone();
        for path in config.read.iter_mut().chain(&mut config.cache) {
            // Mounts are ordered and compared by their paths.
            if path.components().any(|part| part == Component::ParentDir) {
                *path = real(path);
            }
            ensure!(
                path.exists(),
                "`sandbox` opens {}, which does not exist; make it, or correct the path",
                path.display()
            );
        }
        let sandbox = Self {
            isolation: isolation::of(suite)?,
            locator: Locator::of(suite),
            supervisor: suite.registry.get().cloned().unwrap_or_default(),
            // Before `hidden`, which hides it.
            scratch: Scratch::open(&suite.config)?,
            hidden: Hidden::of(suite),
            shared: OnceLock::new(),
            has_overlays: OnceLock::new(),
            spare: Mutex::default(),
            endpoints: config
                .endpoints
                .iter()
                .map(|endpoint| endpoint.parse())
                .collect::<Result<_>>()?,
            secrets: Secrets::of(suite),
            config,
        };
        match sandbox.is_on() {
            true => probe::require_confinement(&sandbox, suite)?,
            false => log::warn!("{EXPOSED}"),
        }
        Ok(sandbox)
    }

    /// A scorer's own script usually lies among the keys or scorers, so those it may name.
    pub fn for_scorer(mut self) -> Self {
        self.hidden.unlock();
        self
    }

    pub fn is_on(&self) -> bool {
        self.isolation.separation() != Separation::Off
    }

    pub fn has_namespaces(&self) -> bool {
        self.isolation.separation() == Separation::Namespaces
    }

    /// Whether a folder can be shown with its changes kept apart, which takes bubblewrap 0.11, Linux
    /// 5.11 and a scratch folder that is no overlay itself.
    pub fn has_overlays(&self) -> bool {
        let trial = || -> Result<bool> {
            let (dir, lower) = (RunDir::new(self)?, self.scratch.folder()?);
            fs_err::create_dir_all(lower.path().join("a/b"))?;
            dir.overlay(lower.path())?;
            let watch = Watch::new(Duration::from_secs(60), &Cancel::default());
            Ok(dir
                .run(Launch::new(&Program::shell("rm -r a && mkdir a"), watch))?
                .succeeded())
        };
        self.has_namespaces() && *self.has_overlays.get_or_init(|| trial().unwrap_or(false))
    }

    fn shared(&self) -> &Program {
        self.shared.get_or_init(|| {
            let mut shared = Program::default();
            if self.is_on() {
                shared.paths = self.isolation.system_paths();
                shared.paths.extend(self.config.read.iter().cloned());
                INTERPRETERS
                    .iter()
                    .for_each(|name| shared.bring(name, &self.locator));
            }
            shared
        })
    }
}
