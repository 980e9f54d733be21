//! What a sandboxed process sees of the host's files, as bubblewrap's arguments.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use suite::paths::real;
use suite::{Suite, Workspace};

use crate::scratch::Scratch;

pub(super) const SYSTEM: [&str; 8] = [
    "/usr", "/opt", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32",
];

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

/// Opening these would open the host's processes, devices and sockets.
const NEVER_OPENED: [&str; 5] = ["/proc", "/dev", "/sys", "/run", "/siftloop"];

/// From this many cases in one folder on, the folder is hidden, which takes one mount.
const MANY_CASES: usize = 16;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Secrecy {
    /// Hidden, though something inside it can be opened by name.
    Covered,
    /// Seen only by its own case.
    Evidence,
    Private,
}

/// What stays out of sight, whatever is opened around it.
pub(super) struct Hidden(BTreeMap<PathBuf, Secrecy>);

impl Hidden {
    pub fn of(suite: &Suite) -> Self {
        let mut hidden = BTreeMap::new();
        let mut hide = |path: &Path, secrecy: Secrecy| {
            let path = real(path);
            // The agent's own program usually lies beside the suite.
            let secrecy = if suite.root.starts_with(&path) {
                Secrecy::Covered
            } else {
                secrecy
            };
            let known = hidden.entry(path).or_insert(secrecy);
            *known = secrecy.max(*known);
        };
        for path in suite.private_paths() {
            // A repository's history holds the keys too.
            path.ancestors()
                .for_each(|folder| hide(&folder.join(".git"), Secrecy::Private));
            if path != suite.root {
                hide(&path, Secrecy::Private);
            }
        }
        ledger::key_path()
            .iter()
            .for_each(|key| hide(key, Secrecy::Private));
        let scratch = Scratch::root(&suite.config);
        Scratch::all(&scratch).for_each(|folder| hide(&folder, Secrecy::Private));
        let homes = std::env::home_dir()
            .into_iter()
            .chain(["/home".into(), "/root".into()]);
        // The working instructions would contaminate every other arm.
        let instructions = suite
            .artifacts
            .editable()
            .map(|path| suite.layout.locate(path));
        for path in homes
            .chain(instructions)
            .chain(suite.config.scratch.clone())
        {
            hide(&path, Secrecy::Covered);
        }
        let mut neighbours: HashMap<&Path, usize> = HashMap::new();
        for case in &suite.cases {
            let workspace = case.workspace.as_ref().map(|workspace| match workspace {
                Workspace::Folder(path) | Workspace::Repository { repo: path, .. } => path,
            });
            for (path, secrecy) in [
                (case.evidence.as_ref(), Secrecy::Evidence),
                (workspace, Secrecy::Covered),
            ] {
                let Some(path) = path else { continue };
                hide(path, secrecy);
                *neighbours.entry(path.parent().unwrap_or(path)).or_default() += 1;
            }
        }
        for (folder, cases) in neighbours {
            if cases >= MANY_CASES && !suite.root.starts_with(folder) {
                hide(folder, Secrecy::Covered);
            }
        }
        hidden.remove(Path::new("/"));
        Self(hidden)
    }

    /// Lets what lies inside a private folder be opened by name.
    pub fn unlock(&mut self) {
        self.0
            .values_mut()
            .for_each(|secrecy| *secrecy = Secrecy::Covered);
    }

    fn forbids(&self, path: &Path, from: Secrecy) -> bool {
        path.ancestors()
            .any(|folder| self.0.get(folder).is_some_and(|secrecy| *secrecy >= from))
    }

    pub fn is_private(&self, path: &Path) -> bool {
        self.forbids(path, Secrecy::Private)
    }

    /// The outermost hidden paths at or under `folder`.
    fn under(&self, folder: &Path, from: Secrecy) -> Vec<&Path> {
        let inside = self
            .0
            .range(folder.to_owned()..)
            .take_while(|(path, _)| path.starts_with(folder));
        let mut outermost: Vec<&Path> = Vec::new();
        for (path, secrecy) in inside {
            if *secrecy >= from
                && !outermost.last().is_some_and(|last| path.starts_with(last))
                && path.exists()
            {
                outermost.push(path);
            }
        }
        outermost
    }
}

/// The host's programs and libraries.
pub(super) fn system_paths() -> Vec<PathBuf> {
    let is_needed =
        |name: &str| ETC.iter().any(|start| name.starts_with(start)) && !name.ends_with('-');
    let etc = std::fs::read_dir("/etc").into_iter().flatten().flatten();
    let etc = etc
        .filter(|entry| entry.file_name().to_str().is_some_and(is_needed))
        .map(|entry| entry.path());
    let named = SYSTEM.iter().chain(&CERTIFICATES).map(PathBuf::from);
    named.chain(etc).filter(|path| path.exists()).collect()
}

pub(super) struct View<'a> {
    hidden: &'a Hidden,
    arguments: Vec<OsString>,
    /// Each mount so far, and whether it shows the host's files or hides them.
    shown: BTreeMap<PathBuf, bool>,
}

impl<'a> View<'a> {
    pub fn new(hidden: &'a Hidden) -> Self {
        Self {
            hidden,
            arguments: Vec::new(),
            shown: BTreeMap::new(),
        }
    }

    pub fn add(&mut self, option: &str, paths: &[&Path]) {
        self.arguments.push(option.into());
        self.arguments.extend(paths.iter().map(Into::into));
    }

    /// Shows host paths where they are, read-only.
    pub fn open(&mut self, mut paths: Vec<PathBuf>) {
        if paths.iter().any(|path| path.parent().is_none()) {
            paths.extend(
                std::fs::read_dir("/")
                    .into_iter()
                    .flatten()
                    .flatten()
                    .map(|entry| entry.path()),
            );
        }
        // A folder comes before what lies in it.
        paths.sort();
        for path in paths {
            let is_shown =
                path.ancestors().find_map(|folder| self.shown.get(folder)) == Some(&true);
            if is_shown
                || path.parent().is_none()
                || NEVER_OPENED.iter().any(|never| path == Path::new(never))
            {
                continue;
            }
            let Ok(source) = path.canonicalize() else {
                continue;
            };
            if SYSTEM.iter().any(|system| path == Path::new(system))
                && source.starts_with("/usr")
                && source != path
            {
                self.add("--symlink", &[&source, &path]);
                self.shown.insert(path, true);
            } else if !self.hidden.forbids(&source, Secrecy::Evidence) {
                self.mount("--ro-bind", &source, &source, &path, Secrecy::Covered);
            }
        }
    }

    /// Shows a writable copy of a host folder in its place.
    pub fn replace(&mut self, original: &Path, copy: &Path) {
        let source = real(original);
        if !self.hidden.forbids(&source, Secrecy::Evidence) {
            self.mount("--bind", copy, &source, original, Secrecy::Covered);
        }
    }

    pub fn show_evidence(&mut self, source: &Path, target: &Path) {
        self.mount("--ro-bind", source, source, target, Secrecy::Private);
    }

    /// Mounts `source`, which holds what `original` holds, and covers what is hidden in it.
    fn mount(
        &mut self,
        option: &str,
        source: &Path,
        original: &Path,
        target: &Path,
        from: Secrecy,
    ) {
        self.add(option, &[source, target]);
        self.shown.insert(target.to_owned(), true);
        for secret in self.hidden.under(original, from) {
            let inner = secret.components().skip(original.components().count());
            let cover: PathBuf = target.components().chain(inner).collect();
            if secret.is_dir() {
                self.add("--tmpfs", &[&cover]);
            } else {
                // Devices do not open on such a mount, so reading it fails.
                self.add("--ro-bind", &[Path::new("/dev/null"), &cover]);
            }
            self.shown.insert(cover, false);
        }
    }

    pub fn into_arguments(mut self) -> Vec<OsString> {
        self.add("--remount-ro", &[Path::new("/")]);
        self.arguments
    }
}
