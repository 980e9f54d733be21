//! Linux: bubblewrap, which gives a command namespaces of its own.

mod entry;

use std::ffi::OsString;
use std::fs::File;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

pub(super) use entry::enter_if_asked;

use super::{Confined, Endpoints, Isolation, PathRule, Policy, SYSTEM, Separation};
use crate::on_path;

const FLAGS: &str = "--unshare-all --die-with-parent --new-session --cap-drop ALL --hostname localhost --proc /proc --dev /dev";
/// Where siftloop's own binary is shown when it has to open ports inside.
const ENTRY: &str = "/siftloop/entry";
const RESOLVER: &str = "/etc/resolv.conf";

/// The entries of /etc that tools need, by how their names begin. The rest may hold secrets.
const ETC: [&str; 20] = [
    "alternatives",
    "ca-certificates",
    "fonts",
    "group",
    "hosts",
    "ImageMagick",
    "java",
    "ld.so.cache",
    "localtime",
    "magic",
    "maven",
    "mime.types",
    "mono",
    "nsswitch.conf",
    "os-release",
    "passwd",
    "perl",
    "protocols",
    "services",
    "wireshark",
];
const CERTIFICATES: [&str; 5] = [
    "/etc/ssl/certs",
    "/etc/ssl/openssl.cnf",
    "/etc/pki/ca-trust",
    "/etc/pki/tls/certs",
    "/etc/crypto-policies",
];

pub(super) struct Bubblewrap;

impl Isolation for Bubblewrap {
    fn name(&self) -> &'static str {
        "bubblewrap"
    }

    fn separation(&self) -> Separation {
        Separation::Namespaces
    }

    fn system_paths(&self) -> Vec<PathBuf> {
        let is_needed = |path: &PathBuf| {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            ETC.iter().any(|start| name.starts_with(start)) && !name.ends_with('-')
        };
        let etc = crate::entries(Path::new("/etc"))
            .map(|it| it.path())
            .filter(is_needed);
        let named = SYSTEM.iter().chain(&CERTIFICATES).map(PathBuf::from);
        named.chain(etc).collect()
    }

    fn apply(&self, policy: &Policy, argv: &[OsString], input: File) -> Result<Confined> {
        let mut command = Command::new(on_path("bwrap").context(
            "the sandbox needs bubblewrap; install it with `sudo apt-get install bubblewrap`, or accept the risk with `sandbox: off`",
        )?);
        command.args(FLAGS.split(' '));
        let ports = match &policy.endpoints {
            Endpoints::Ports(ports) => &ports[..],
            Endpoints::Any => {
                command.args(["--share-net", "--ro-bind-try", RESOLVER, RESOLVER]);
                &[]
            }
        };
        for rule in &policy.paths {
            mount(&mut command, rule);
        }
        if !ports.is_empty() {
            command.arg("--ro-bind").arg(own_binary()?).arg(ENTRY);
        }
        command
            .arg("--chdir")
            .arg(&policy.work)
            .args(["--remount-ro", "/", "--"]);
        if ports.is_empty() {
            command.args(argv);
            return Ok(Confined::new(command, input));
        }
        let ports = Vec::from_iter(ports.iter().map(u16::to_string)).join(",");
        let (ours, theirs) = UnixStream::pair()?;
        entry::send(&ours, input)?;
        command
            .args([ENTRY, entry::FLAG, &ports])
            .args(argv)
            .stdin(OwnedFd::from(theirs));
        let listeners = std::iter::repeat_with(move || Ok(entry::receive(&ours)?.into()));
        Ok(Confined {
            command,
            listeners: Box::new(listeners),
        })
    }

    fn complaint_prefix(&self) -> Option<&'static str> {
        Some(entry::COMPLAINT)
    }

    fn remedy(&self) -> &'static str {
        let restriction =
            std::fs::read_to_string("/proc/sys/kernel/apparmor_restrict_unprivileged_userns");
        remedy(restriction.ok().as_deref())
    }
}

fn mount(command: &mut Command, rule: &PathRule) {
    match rule {
        PathRule::Read { source, target } => command.arg("--ro-bind").args([source, target]),
        PathRule::Write { source, target } => command.arg("--bind").args([source, target]),
        PathRule::Link { source, target } => command.arg("--symlink").args([source, target]),
        PathRule::Hide {
            target,
            is_folder: true,
        } => command.arg("--tmpfs").arg(target),
        // Devices do not open on such a mount, so reading it fails.
        PathRule::Hide { target, .. } => command.args(["--ro-bind", "/dev/null"]).arg(target),
        PathRule::Freeze { target } => command.arg("--remount-ro").arg(target),
        PathRule::Overlay {
            lower,
            upper,
            spare,
            target,
        } => command
            .arg("--overlay-src")
            .arg(lower)
            .arg("--overlay")
            .args([upper, spare, target]),
    };
}

/// This binary, or the one that an upgrade has put in its place while a long loop ran.
fn own_binary() -> Result<PathBuf> {
    let path = std::env::current_exe()?;
    Ok(path
        .to_str()
        .and_then(|path| path.strip_suffix(" (deleted)"))
        .map_or(path.clone(), Into::into))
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
