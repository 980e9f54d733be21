//! How a case's evidence comes to lie at `evidence/`, read-only and never copied.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use suite::paths::real;

use super::Sandbox;
use super::view::View;
use crate::isolation::PathRule;

const FOLDER: &str = "evidence";

pub(super) enum Evidence {
    Whole(PathBuf),
    /// One file, or the entries of a folder some of which are links, each with its name.
    Parts(Vec<(PathBuf, PathBuf)>),
}

impl Evidence {
    /// Large images are often linked into a case's folder, and a link would dangle in the sandbox.
    /// But evidence is not trusted, so a link is followed only to where the suite reaches anyway.
    pub fn find(sandbox: &Sandbox, evidence: &Path) -> Result<Self> {
        let part = |path: &Path| {
            (
                real(path),
                PathBuf::from(path.file_name().unwrap_or_default()),
            )
        };
        let source = real(evidence);
        let entries = if source.is_dir() {
            fs_err::read_dir(&source)?
                .map(|entry| Ok(entry?.path()))
                .collect::<Result<Vec<_>>>()?
        } else {
            Vec::new()
        };
        if sandbox.has_namespaces() {
            entries
                .iter()
                .chain([&source])
                .try_for_each(|path| require_readable(path))?;
        }
        if !source.is_dir() {
            return Ok(Self::Parts(vec![part(evidence)]));
        }
        let is_public = |target: &Path| target.exists() && !sandbox.hidden.is_private(target);
        let leads_out = |entry: &PathBuf| {
            entry.read_link().is_ok_and(|link| {
                is_public(&real(entry)) && (link.is_absolute() || !real(entry).starts_with(&source))
            })
        };
        if !sandbox.is_on() || !entries.iter().any(leads_out) {
            return Ok(Self::Whole(source));
        }
        let reach = sandbox
            .shared()
            .paths
            .iter()
            .chain([&sandbox.locator.root, &source]);
        let reach: Vec<_> = reach.map(|path| real(path)).collect();
        let parts: Vec<_> = entries
            .iter()
            .map(|entry| part(entry))
            .filter(|(target, _)| is_public(target))
            .collect();
        for (target, name) in &parts {
            ensure!(
                reach.iter().any(|opened| target.starts_with(opened)),
                "{} is a link to {}, outside the suite; add that path to `sandbox.read` if the agent may see it",
                evidence.join(name).display(),
                target.display()
            );
        }
        Ok(Self::Parts(parts))
    }

    /// Makes its place in a working folder: a mount point, or where nothing can be mounted, links.
    pub fn make_room(&self, sandbox: &Sandbox, work: &Path) -> Result<()> {
        let folder = work.join(FOLDER);
        ensure!(
            folder.symlink_metadata().is_err(),
            "the workspace has its own `{FOLDER}`, where the case's evidence belongs; rename it"
        );
        match self {
            _ if sandbox.has_namespaces() => fs_err::create_dir(folder)?,
            Self::Whole(source) => fs_err::os::unix::fs::symlink(source, folder)?,
            Self::Parts(parts) => {
                fs_err::create_dir(&folder)?;
                for (source, name) in parts {
                    fs_err::os::unix::fs::symlink(source, folder.join(name))?;
                }
            }
        }
        Ok(())
    }

    pub fn show(&self, sandbox: &Sandbox, view: &mut View, work: &Path) {
        let target = work.join(FOLDER);
        match self {
            Self::Whole(source) => view.show_evidence(source, &target),
            Self::Parts(parts) => {
                if sandbox.has_namespaces() {
                    // The parts are mounted in an empty folder, so that none leaves a trace in the run's.
                    view.rules.push(PathRule::Hide {
                        target: target.clone(),
                        is_folder: true,
                    });
                }
                for (source, name) in parts {
                    view.show_evidence(source, &target.join(name));
                }
            }
        }
        view.rules.push(PathRule::Freeze { target });
    }
}

/// Root can hash another user's private file, but has no such power in the sandbox.
fn require_readable(path: &Path) -> Result<()> {
    let is_closed = |file: std::fs::Metadata| {
        let bit = if file.uid() == 0 {
            0o400
        } else if file.gid() == 0 {
            0o040
        } else {
            0o004
        };
        file.mode() & bit == 0
    };
    ensure!(
        !(rustix::process::geteuid().is_root() && path.metadata().is_ok_and(is_closed)),
        "a run could not read {0}, since root has no special rights in the sandbox; run `chmod -R a+rX {0}`, or run siftloop as its owner",
        path.display()
    );
    Ok(())
}
