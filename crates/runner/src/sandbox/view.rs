//! What a sandboxed process sees of the host's files, as the rules of a policy.

use std::collections::{BTreeMap, HashMap};

use std::path::{Path, PathBuf};

use suite::paths::real;
use suite::{Suite, Workspace};

use crate::isolation::{PathRule, SYSTEM, Separation};
use crate::scratch::Scratch;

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
            .chain(["/home", "/root", "/Users"].map(PathBuf::from));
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
            let workspace = case.workspace.as_ref().map(Workspace::path);
            for (path, secrecy) in [
                (case.evidence.as_deref(), Secrecy::Evidence),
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

/// The rules of one policy, as they are put together.
pub(super) struct View<'a> {
    hidden: &'a Hidden,
    /// Whether a file can be shown at another path than its own.
    has_mounts: bool,
    pub rules: Vec<PathRule>,
    /// Each rule so far, and whether it shows the host's files or hides them.
    shown: BTreeMap<PathBuf, bool>,
}

impl<'a> View<'a> {
    pub fn new(hidden: &'a Hidden, separation: Separation) -> Self {
        Self {
            hidden,
            has_mounts: separation == Separation::Namespaces,
            rules: Vec::new(),
            shown: BTreeMap::new(),
        }
    }

    /// Shows a folder in which nothing is secret, read-only.
    pub fn read(&mut self, source: &Path, target: &Path) {
        let (source, target) = (source.to_owned(), self.place(source, target));
        self.rules.push(PathRule::Read { source, target });
    }

    /// Shows a folder of the run's own.
    pub fn write(&mut self, source: &Path, target: &Path) {
        let (source, target) = (source.to_owned(), self.place(source, target));
        self.rules.push(PathRule::Write { source, target });
    }

    fn place(&self, source: &Path, target: &Path) -> PathBuf {
        if self.has_mounts { target } else { source }.to_owned()
    }

    /// Shows host paths where they are, read-only.
    pub fn open(&mut self, mut paths: Vec<PathBuf>) {
        if paths.iter().any(|path| path.parent().is_none()) {
            paths.extend(crate::entries(Path::new("/")).map(|entry| entry.path()));
        }
        if !self.has_mounts {
            paths = paths.iter().map(|path| real(path)).collect();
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
                self.shown.insert(path.clone(), true);
                self.rules.push(PathRule::Link {
                    source,
                    target: path,
                });
            } else if !self.hidden.forbids(&source, Secrecy::Evidence) {
                self.read(&source, &path);
                self.hide_within(&source, &self.place(&source, &path), Secrecy::Covered);
            }
        }
    }

    /// Shows a writable copy of a host folder, in its place if that can be done.
    pub fn replace(&mut self, original: &Path, copy: &Path) {
        let source = real(original);
        if !self.hidden.forbids(&source, Secrecy::Evidence) {
            self.write(copy, original);
            self.hide_within(&source, &self.place(copy, original), Secrecy::Covered);
        }
    }

    pub fn show_evidence(&mut self, source: &Path, target: &Path) {
        self.read(source, target);
        self.hide_within(source, &self.place(source, target), Secrecy::Private);
    }

    /// Notes that `target` shows what `original` holds, and covers what is hidden in it.
    fn hide_within(&mut self, original: &Path, target: &Path, from: Secrecy) {
        self.shown.insert(target.to_owned(), true);
        for secret in self.hidden.under(original, from) {
            let inner = secret.components().skip(original.components().count());
            let target: PathBuf = target.components().chain(inner).collect();
            self.shown.insert(target.clone(), false);
            self.rules.push(PathRule::Hide {
                target,
                is_folder: secret.is_dir(),
            });
        }
    }
}
