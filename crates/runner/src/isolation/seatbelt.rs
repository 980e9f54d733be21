//! macOS: `sandbox-exec`, with a profile in Seatbelt's language.
//!
//! Apple does not document that language. This file uses only forms that the profiles of Codex and
//! of Anthropic's sandbox-runtime use too, or that other sandboxes have tested, and it relies on two
//! properties: a rule matches a file's real path, and the last rule that matches decides. The probe
//! tests both on the user's machine. It compiles everywhere, so that its tests run everywhere.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, bail};

use super::{Confined, Endpoints, Isolation, PathRule, Policy, SYSTEM, Separation};

/// Never taken from PATH, where anything could stand in for it.
const PROGRAM: &str = "/usr/bin/sandbox-exec";

/// Not all of /System, since /System/Volumes/Data holds the users' files. `git` and `python3` lie
/// with Xcode, in /Applications or /Library/Developer.
const SYSTEM_OF_MACOS: [&str; 24] = [
    "/Applications",
    "/Library/Apple",
    "/Library/Developer",
    "/Library/Frameworks",
    "/Library/Java",
    "/Library/Perl",
    "/Library/Preferences/com.apple.dt.Xcode.plist",
    "/System/Cryptexes",
    "/System/Library",
    "/System/Volumes/Preboot/Cryptexes",
    "/System/iOSSupport",
    "/private/etc/group",
    "/private/etc/hosts",
    "/private/etc/passwd",
    "/private/etc/paths",
    "/private/etc/paths.d",
    "/private/etc/profile",
    "/private/etc/protocols",
    "/private/etc/services",
    "/private/etc/ssl/cert.pem",
    "/private/etc/ssl/openssl.cnf",
    "/private/var/db/dyld",
    "/private/var/db/timezone",
    "/private/var/select",
];

/// What every command may do. It names no service that starts programs or holds passwords.
const BASE: &str = r#"(version 1)
(deny default)
(allow process-fork process-exec file-map-executable ipc-posix-sem pseudo-tty)
(allow signal (target same-sandbox))

; siftloop's environment holds the real credential. The default rule does not keep a process from
; reading another's, and either of these two operations would let it.
(deny process-info*)
(deny process-info-pidinfo)
(allow process-info* process-info-pidinfo (target same-sandbox))
(allow sysctl-read
  (sysctl-name-prefix "hw.") (sysctl-name-prefix "machdep.cpu.") (sysctl-name-prefix "kern.os")
  (sysctl-name-prefix "kern.max") (sysctl-name-prefix "kern.tcsm_") (sysctl-name-prefix "net.routetable.")
  (sysctl-name "kern.argmax") (sysctl-name "kern.bootargs") (sysctl-name "kern.boottime")
  (sysctl-name "kern.hostname") (sysctl-name "kern.ngroups") (sysctl-name "kern.secure_kernel")
  (sysctl-name "kern.usrstack64") (sysctl-name "kern.version") (sysctl-name "vm.loadavg")
  (sysctl-name-prefix "sysctl.proc_"))
; Node and Java ask about the processor in a way that counts as a write.
(allow sysctl-write (sysctl-name "kern.tcsm_enable") (sysctl-name "kern.grade_cputype"))
(allow iokit-open (iokit-registry-entry-class "RootDomainUserClient"))
(allow mach-lookup
  (global-name "com.apple.system.opendirectoryd.libinfo")
  (global-name "com.apple.system.opendirectoryd.membership")
  (global-name "com.apple.system.notification_center")
  (global-name "com.apple.bsd.dirhelper")
  (global-name "com.apple.PowerManagement.control"))
(allow system-socket (socket-domain AF_UNIX))

; Resolving a path looks at each folder above it. That shows names and sizes, and no content.
(allow file-read-metadata)
(allow file-read-data (literal "/") (literal "/dev/random") (literal "/dev/urandom"))
(allow file-read-data file-write-data file-ioctl
  (literal "/dev/null") (literal "/dev/zero") (literal "/dev/dtracehelper") (literal "/dev/ptmx")
  (subpath "/dev/fd")
  (require-all (regex #"^/dev/ttys[0-9]+") (extension "com.apple.sandbox.pty")))
; A hard link would give a file a second path, and these two calls write through a read-only descriptor.
(deny file-link)
(deny system-fcntl (fcntl-command 80 110))
"#;

/// Connections, names and certificates.
const ANY_ENDPOINT: &str = r#"(allow system-socket)
(allow network-outbound (remote ip "*:*") (literal "/private/var/run/mDNSResponder"))
(allow network-bind network-inbound (local ip "*:*"))
(allow file-read-data (literal "/private/var/run/resolv.conf"))
(allow mach-lookup
  (global-name "com.apple.SystemConfiguration.DNSConfiguration")
  (global-name "com.apple.SystemConfiguration.configd")
  (global-name "com.apple.SecurityServer")
  (global-name "com.apple.networkd")
  (global-name "com.apple.ocspd")
  (global-name "com.apple.trustd.agent"))
"#;

// A rule that allows and a rule that denies name the same operations, so that order alone decides.
const READ: &str = "file-read-data file-read-xattr";
const WRITE: &str = "file-write* file-link";

pub(super) struct Seatbelt;

impl Isolation for Seatbelt {
    fn name(&self) -> &'static str {
        "Seatbelt"
    }

    fn separation(&self) -> Separation {
        Separation::Filter
    }

    fn system_paths(&self) -> Vec<PathBuf> {
        SYSTEM
            .iter()
            .chain(&SYSTEM_OF_MACOS)
            .map(PathBuf::from)
            .collect()
    }

    fn apply(&self, policy: &Policy, argv: &[OsString], input: File) -> Result<Confined> {
        let Profile { text, paths } = Profile::of(policy)?;
        let mut command = Command::new(PROGRAM);
        command.arg("-p").arg(text);
        for (index, path) in paths.iter().enumerate() {
            let mut definition = OsString::from(format!("-DP{index}="));
            definition.push(path);
            command.arg(definition);
        }
        command.arg("--").args(argv);
        Ok(Confined::new(command, input))
    }

    fn complaint_prefix(&self) -> Option<&'static str> {
        Some("sandbox-exec: ")
    }

    fn remedy(&self) -> &'static str {
        "Seatbelt cannot start inside another sandbox, such as an agent's own; run siftloop from a terminal or in a Linux virtual machine (docs/sandbox.md), or accept the risk with `sandbox: off`"
    }
}

/// Paths are parameters, named `P0` and so on, so that no file's name can become part of a rule.
struct Profile<'a> {
    text: String,
    paths: Vec<&'a Path>,
}

impl<'a> Profile<'a> {
    fn of(policy: &'a Policy) -> Result<Self> {
        let mut profile = Self {
            text: BASE.to_owned(),
            paths: Vec::new(),
        };
        let (mut writable, mut fixed) = (Vec::<&Path>::new(), BTreeSet::new());
        for rule in &policy.paths {
            let path = match rule {
                PathRule::Read { source, .. } => {
                    profile.add(&format!("allow {READ}"), "subpath", source);
                    source
                }
                PathRule::Write { source, .. } => {
                    let name = profile.add(&format!("allow {READ} {WRITE}"), "subpath", source);
                    for (operation, end) in
                        [("network-bind", "local"), ("network-outbound", "remote")]
                    {
                        profile.text +=
                            &format!("(allow {operation} ({end} unix-socket (subpath {name})))\n");
                    }
                    writable.push(source);
                    fixed.insert(source.as_path());
                    continue;
                }
                PathRule::Hide { target, .. } => {
                    profile.add(&format!("deny {READ}"), "subpath", target);
                    target
                }
                PathRule::Freeze { target } => target,
                PathRule::Link { .. } => continue,
                PathRule::Overlay { .. } => bail!("Seatbelt has no overlays"),
            };
            let is_writable = |it: &&Path| writable.iter().any(|folder| it.starts_with(folder));
            if is_writable(&path.as_path()) {
                profile.add(&format!("deny {WRITE}"), "subpath", path);
                fixed.extend(path.ancestors().take_while(is_writable));
            }
        }
        // Renaming a folder would take it out of its rule, and a link in its place would mislead siftloop.
        for path in fixed {
            profile.add("deny file-write-unlink", "literal", path);
        }
        match &policy.endpoints {
            Endpoints::Any => profile.text += ANY_ENDPOINT,
            Endpoints::Ports(ports) => profile.text.extend(ports.iter().map(|port| {
                format!("(allow network-outbound (remote ip \"localhost:{port}\"))\n")
            })),
        }
        Ok(profile)
    }

    /// Adds a rule about one path, and gives the expression that stands for the path.
    fn add(&mut self, rule: &str, filter: &str, path: &'a Path) -> String {
        let name = format!("(param \"P{}\")", self.paths.len());
        self.paths.push(path);
        self.text += &format!("({rule} ({filter} {name}))\n");
        name
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn policy(endpoints: Endpoints) -> Policy {
        let read = |path: &str| PathRule::Read {
            source: path.into(),
            target: path.into(),
        };
        let write = |path: &str| PathRule::Write {
            source: path.into(),
            target: path.into(),
        };
        let hide = |path: &str| PathRule::Hide {
            target: path.into(),
            is_folder: true,
        };
        Policy {
            paths: vec![
                read("/suite"),
                hide("/suite/keys"),
                write("/run/work"),
                hide("/run/work/a/secret"),
                PathRule::Freeze {
                    target: "/run/work/evidence".into(),
                },
                read("/odd\")) (allow default) (\\"),
            ],
            work: "/run/work".into(),
            endpoints,
        }
    }

    /// The last rule that names the operation and matches the path decides, as in Seatbelt.
    fn allows(profile: &Profile, operation: &str, path: &str) -> bool {
        let rule = regex::Regex::new(
            r#"(?m)^\((allow|deny) ([^(]+) \((subpath|literal) \(param "P(\d+)"\)\)\)$"#,
        )
        .unwrap();
        let matching = rule.captures_iter(&profile.text).filter(|rule| {
            let named = profile.paths[rule[4].parse::<usize>().unwrap()];
            let covers = |it: &str| {
                it.strip_suffix('*')
                    .map_or(it == operation, |it| operation.starts_with(it))
            };
            rule[2].split(' ').any(covers)
                && (Path::new(path) == named
                    || (&rule[3] == "subpath" && Path::new(path).starts_with(named)))
        });
        matching.last().is_some_and(|rule| &rule[1] == "allow")
    }

    #[test]
    fn the_profile_allows_what_the_policy_does_and_no_more() {
        let policy = policy(Endpoints::Ports(Vec::new()));
        let profile = Profile::of(&policy).unwrap();
        for (path, reads, writes, renames) in [
            ("/suite/agent.sh", true, false, false),
            ("/suite/keys/one.json", false, false, false),
            ("/Users/a/diary", false, false, false),
            ("/run/other/file", false, false, false),
            ("/run/work/file", true, true, true),
            ("/run/work", true, true, false),
            ("/run/work/a", true, true, false),
            ("/run/work/a/secret/file", false, false, false),
            ("/run/work/evidence/new", true, false, false),
        ] {
            let allowed = [
                "file-read-data",
                "file-write-data",
                "file-link",
                "file-write-unlink",
            ]
            .map(|it| allows(&profile, it, path));
            assert_eq!(allowed, [reads, writes, writes, renames], "{path}");
        }
    }

    #[test]
    fn only_the_named_ports_are_open_and_no_path_enters_the_text() {
        let arguments = |endpoints| {
            let input = tempfile::tempfile().unwrap();
            let confined = Seatbelt
                .apply(&policy(endpoints), &["-x".into()], input)
                .unwrap();
            Vec::from_iter(
                confined
                    .command
                    .get_args()
                    .map(|it| it.to_str().unwrap().to_owned()),
            )
        };
        let (sealed, open) = (
            arguments(Endpoints::Ports(vec![4711])),
            arguments(Endpoints::Any),
        );
        let addresses = Vec::from_iter(sealed[1].lines().filter(|line| line.contains(" ip ")));
        assert_eq!(
            addresses,
            [r#"(allow network-outbound (remote ip "localhost:4711"))"#]
        );
        assert!(open[1].contains(r#"(remote ip "*:*")"#));
        for arguments in [sealed, open] {
            let text = &arguments[1];
            assert!(!text.contains("allow default") && !text.contains("/suite"));
            assert_eq!(text.matches('(').count(), text.matches(')').count());
            assert_eq!(arguments[2], "-DP0=/suite");
            assert_eq!(arguments[arguments.len() - 2..], ["--", "-x"]);
        }
    }
}
