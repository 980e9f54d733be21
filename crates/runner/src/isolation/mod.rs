//! The seam between the runner and the operating system: a [`Policy`] of reads, writes and
//! endpoints, which an [`Isolation`] applies to a command.
//!
//! A new backend is one file here, and one line in [`register`]. It need not be trusted: no run
//! starts until the probe in `sandbox/probe.rs` has failed to get out of it. Code that compiles on
//! Linux alone belongs in this folder and nowhere else.

#[cfg(target_os = "linux")]
mod bubblewrap;
mod off;
#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(not(target_os = "linux"), path = "unix.rs")]
pub(crate) mod os;
mod seatbelt;

use std::ffi::OsString;
use std::fs::File;
use std::net::TcpListener;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};
use suite::{Registry, Suite};

/// The folders in which every system keeps its programs and libraries.
pub(crate) const SYSTEM: [&str; 8] = [
    "/usr", "/opt", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32",
];

/// Adds this system's backend. Of several, the last one is used.
pub(crate) fn register(registry: &mut Registry) {
    #[cfg(target_os = "linux")]
    registry.add::<&dyn Isolation>(&bubblewrap::Bubblewrap);
    if cfg!(target_os = "macos") {
        registry.add::<&dyn Isolation>(&seatbelt::Seatbelt);
    }
}

/// The backend that runs a suite's programs.
pub(crate) fn of(suite: &Suite) -> Result<&'static dyn Isolation> {
    if suite.config.sandbox.off {
        return Ok(&off::Off);
    }
    suite.registry.get().copied().context(
        "siftloop has no sandbox for this system; use Linux or macOS, or accept the risk with `sandbox: off`",
    )
}

/// Every `main` that can start a run calls this first. It returns nothing unless a backend started
/// this process as its helper, and that has failed; the caller then prints the message and exits 1.
pub fn enter_sandbox_if_asked() -> Option<String> {
    #[cfg(target_os = "linux")]
    return bubblewrap::enter_if_asked();
    #[cfg(not(target_os = "linux"))]
    None
}

/// One way to hold a command to a [`Policy`].
pub trait Isolation: Send + Sync {
    /// What users call it.
    fn name(&self) -> &'static str;

    /// How far it sets a command apart from the host.
    fn separation(&self) -> Separation;

    /// The host's programs, libraries and settings, which every command may read.
    fn system_paths(&self) -> Vec<PathBuf>;

    /// A command that runs `argv` under the policy, with `input` as its standard input. The caller
    /// sets its environment and its output.
    fn apply(&self, policy: &Policy, argv: &[OsString], input: File) -> Result<Confined>;

    /// How its own message begins when it could not start a command.
    fn complaint_prefix(&self) -> Option<&'static str> {
        None
    }

    /// What to do on a machine where it cannot start any command.
    fn remedy(&self) -> &'static str {
        "accept the risk with `sandbox: off`"
    }
}

/// How far a backend sets a command apart from the host.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Separation {
    /// The policy is not enforced.
    Off,
    /// The command uses the host's paths and ports, and is refused those that the policy does not
    /// name. Each rule's target is its source, and no rule is an overlay.
    Filter,
    /// The command has its own tree of files, its own loopback and its own processes, which all end
    /// with it or with siftloop.
    Namespaces,
}

/// All that a command may do. What it does not name is forbidden.
#[derive(Debug, Clone, PartialEq)]
pub struct Policy {
    /// Of two rules for a path, the later one holds.
    pub paths: Vec<PathRule>,
    /// The working folder, as the command sees it.
    pub work: PathBuf,
    pub endpoints: Endpoints,
}

/// What a command may do with a file, or with a folder and all that it holds.
///
/// A `source` is a path of the host without links in it, and a `target` is where the command sees it.
#[derive(Debug, Clone, PartialEq)]
pub enum PathRule {
    Read {
        source: PathBuf,
        target: PathBuf,
    },
    Write {
        source: PathBuf,
        target: PathBuf,
    },
    /// `target` is a link to `source`, which another rule shows.
    Link {
        source: PathBuf,
        target: PathBuf,
    },
    /// Takes back part of what an earlier rule shows.
    Hide {
        target: PathBuf,
        is_folder: bool,
    },
    /// Nothing is added to this folder, and it stays where it is.
    Freeze {
        target: PathBuf,
    },
    /// `lower` is shown as writable, and the changes go to `upper`. `spare` is an empty folder
    /// beside that, for the kernel's own use.
    Overlay {
        lower: PathBuf,
        upper: PathBuf,
        spare: PathBuf,
        target: PathBuf,
    },
}

/// Where a command may connect to.
#[derive(Debug, Clone, PartialEq)]
pub enum Endpoints {
    /// These ports of 127.0.0.1, and nothing else.
    Ports(Vec<u16>),
    /// Wherever the host can.
    Any,
}

/// A command that is ready to start under a policy.
pub struct Confined {
    pub command: Command,
    /// With [`Separation::Namespaces`], a listener inside the sandbox for each of the policy's ports, in
    /// their order. They come once the command has started.
    pub listeners: ListenerSource,
}

/// Listeners, each of which may have to be waited for.
pub type ListenerSource = Box<dyn Iterator<Item = Result<TcpListener>> + Send>;

impl Confined {
    /// For a command that gets its input directly, and has no listeners of its own.
    pub fn new(mut command: Command, input: File) -> Self {
        command.stdin(input);
        Self {
            command,
            listeners: Box::new(std::iter::empty()),
        }
    }
}
