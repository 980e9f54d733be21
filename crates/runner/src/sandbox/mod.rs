//! Where outside programs run: a fresh home and working folder, inside bubblewrap unless it is off.

mod entry;
mod evidence;
mod folders;
mod program;
mod run_dir;
mod view;

use std::path::{Component, PathBuf};
use std::sync::{Mutex, OnceLock};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use suite::paths::real;
use suite::{Outage, Suite, config};

pub use entry::enter_sandbox_if_asked;
pub use program::on_path;
pub(crate) use program::{Locator, Program, Shims, named_files};
pub(crate) use run_dir::{HOME, Launch, MODEL_URL, Network, RunDir, WORK};

use crate::model::Secrets;
use crate::network::Endpoint;
use crate::process::{Cancel, Supervisor, Watch};
use crate::scratch::Scratch;
use folders::Folders;
use view::Hidden;

/// Skills' scripts start these by name, and the user's own copy has the packages that they need.
const INTERPRETERS: [&str; 3] = ["python3", "python", "node"];

const EXPOSED: &str = "The sandbox is off. A run gets a fresh home and working folder, but it can read and change all that you can, including the keys, the ledger and the evidence, and it can reach the network.";

pub(crate) struct Sandbox {
    /// None if the sandbox is off.
    bubblewrap: Option<PathBuf>,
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
    pub fn open(suite: &Suite) -> Result<Self> {
        let mut config = suite.config.sandbox.clone();
        let bubblewrap = if config.off {
            log::warn!("{EXPOSED}");
            None
        } else {
            Some(on_path("bwrap").context(
                "the sandbox needs bubblewrap; install it with `sudo apt-get install bubblewrap`, or accept the risk with `sandbox: off`",
            )?)
        };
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
        Ok(Self {
            bubblewrap,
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
        })
    }

    /// A scorer's own script usually lies among the keys or scorers, so those it may name.
    pub fn for_scorer(mut self) -> Self {
        self.hidden.unlock();
        self
    }

    pub fn is_on(&self) -> bool {
        self.bubblewrap.is_some()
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
        self.is_on() && *self.has_overlays.get_or_init(|| trial().unwrap_or(false))
    }

    fn shared(&self) -> &Program {
        self.shared.get_or_init(|| {
            let mut shared = Program::default();
            if self.is_on() {
                shared.paths = view::system_paths();
                shared.paths.extend(self.config.read.iter().cloned());
                INTERPRETERS
                    .iter()
                    .for_each(|name| shared.bring(name, &self.locator));
            }
            shared
        })
    }

    /// Starts a process that does nothing, to learn whether this machine lets bubblewrap work.
    pub fn probe(&self) -> Result<()> {
        let watch = Watch::new(Duration::from_secs(60), &Cancel::default());
        let dir = RunDir::new(self)?;
        if self.is_on()
            && let Err(error) = dir.run(Launch::new(&Program::shell(":"), watch))
        {
            let restricted =
                std::fs::read_to_string("/proc/sys/kernel/apparmor_restrict_unprivileged_userns");
            bail!(Outage(format!(
                "{error:#}\n  remedy: {}",
                remedy(restricted.ok().as_deref())
            )));
        }
        Ok(())
    }
}

fn remedy(apparmor_restriction: Option<&str>) -> &'static str {
    if apparmor_restriction.is_some_and(|setting| setting.trim() == "1") {
        "Ubuntu restricts user namespaces here; give bwrap the AppArmor profile in docs/sandbox.md, or run `sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0`"
    } else {
        "bubblewrap needs user namespaces, which containers often forbid; allow them (docs/sandbox.md), or accept the risk with `sandbox: off`"
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn ubuntus_restriction_is_named_only_when_it_is_on() {
        assert!(super::remedy(Some("1\n")).contains("AppArmor"));
        assert!(!super::remedy(Some("0\n")).contains("AppArmor"));
        assert!(!super::remedy(None).contains("AppArmor"));
    }
}
