//! Collects the files that make up the instructions, and notes each one that is passed over.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::Serialize;
use walkdir::WalkDir;

use super::{Layout, Scope, name_of};
use crate::component::{
    self, MEMORY_NAMES, OPENCODE_SETTINGS, OWN_SHELVES, PROJECT_SHELVES, Role, Shelved,
    TUCKED_MEMORY, is_markdown,
};
use crate::{ArtifactFile, Artifacts, atomic, paths, text};

const MAX_BYTES: u64 = 64 * text::MIB;

/// Never part of the instructions: version control, caches and local secrets.
const CLUTTER: [&str; 7] = [
    ".git",
    crate::Store::FOLDER,
    "__pycache__",
    "node_modules",
    ".venv",
    ".DS_Store",
    ".credentials.json",
];
/// A project's settings, hooks and MCP servers, which load and are never edited.
const SETTINGS: [&str; 8] = [
    ".claude/settings.json",
    ".mcp.json",
    ".codex/config.toml",
    ".codex/hooks.json",
    ".gemini/settings.json",
    ".github/mcp.json",
    OPENCODE_SETTINGS,
    "opencode.jsonc",
];
const SUPPORT: [&str; 3] = [".claude/hooks", ".claude/output-styles", ".github/hooks"];
/// What lies beside a person's instructions and is theirs alone.
const PERSONAL: [&str; 6] = [
    ".credentials.json",
    "auth.json",
    "history.jsonl",
    "projects",
    "settings.json",
    "settings.local.json",
];

/// The instructions in a folder.
#[derive(Debug, Clone, Default)]
pub struct Found {
    pub artifacts: Artifacts,
    pub left_out: Vec<LeftOut>,
    /// The answers that skills keep for their own tests, which no workspace may hold either.
    pub answers: Vec<PathBuf>,
}

/// Something that looks like part of the instructions, and that no run gets.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct LeftOut {
    pub path: String,
    pub reason: String,
}

struct Gatherer<'a> {
    layout: &'a Layout,
    private: HashSet<PathBuf>,
    files: BTreeMap<String, ArtifactFile>,
    /// The path under which each real file or skill was taken. Another way to it becomes a link.
    taken: HashMap<PathBuf, String>,
    bytes: u64,
    found: Found,
}

pub(super) fn gather(layout: &Layout, private: &[PathBuf], foreign: &[PathBuf]) -> Result<Found> {
    let mut gatherer = Gatherer {
        layout,
        private: private.iter().cloned().collect(),
        files: BTreeMap::new(),
        taken: HashMap::new(),
        bytes: 0,
        found: Found::default(),
    };
    let (root, name) = (&layout.root, &layout.name);
    match layout.scope {
        Scope::Prompt => gatherer.place(name, &root.join(name))?,
        Scope::Skill => gatherer.tree(&format!("skills/{name}"), root)?,
        Scope::Plugin => gatherer.plugin()?,
        Scope::Personal => gatherer.personal()?,
        Scope::Project => gatherer.project(foreign)?,
    }
    Ok(Found {
        artifacts: gatherer.files.into(),
        ..gatherer.found
    })
}

/// The skills' folders, or else the files, of a shelf, each with its path.
fn shelved(folder: &Path, shelf: &str, role: Role) -> Vec<(String, PathBuf)> {
    let depth = if role == Role::Skill { 1 } else { 8 };
    let walk = WalkDir::new(folder).follow_links(true).max_depth(depth);
    let entries = walk.min_depth(1).sort_by_file_name().into_iter().flatten();
    let is_wanted = |path: &PathBuf| match role {
        Role::Skill => path.join("SKILL.md").is_file(),
        _ => {
            path.is_file()
                && path
                    .extension()
                    .is_some_and(|it| it == "md" || it == "toml")
        }
    };
    let named = |path: PathBuf| {
        let inner = path.strip_prefix(folder).ok()?.to_str()?;
        Some((format!("{shelf}/{inner}"), path))
    };
    let paths = entries.map(walkdir::DirEntry::into_path);
    paths.filter(is_wanted).filter_map(named).collect()
}

impl Gatherer<'_> {
    fn personal(&mut self) -> Result<()> {
        let root = &self.layout.root;
        for home in [root.clone(), root.join(".claude")] {
            self.private
                .extend(PERSONAL.map(|name| paths::real(&home.join(name))));
        }
        let mut places =
            Vec::from_iter(MEMORY_NAMES.map(|it| (it.to_owned(), self.layout.locate(it))));
        for (shelf, role) in OWN_SHELVES {
            places.extend(shelved(&root.join(shelf), shelf, role));
        }
        for (path, skill) in shelved(&root.join(".claude/skills"), "skills", Role::Skill) {
            match places.iter().find(|(known, _)| *known == path) {
                Some((_, twin)) if paths::real(twin) != paths::real(&skill) => bail!(
                    "{} and {} are two skills of one name; rename or remove one",
                    twin.display(),
                    skill.display()
                ),
                Some(_) => {}
                None => places.push((path, skill)),
            }
        }
        // No agent looks there by itself, so the folder goes along only if CLAUDE.md points to it.
        let memory = fs_err::read(self.layout.locate(Artifacts::GLOBAL)).unwrap_or_default();
        if text::decode(&memory).contains("`playbooks/`") {
            places.push(("playbooks".to_owned(), root.join("playbooks")));
        }
        if root.join("settings.json").is_file() {
            self.leave_out(
                "settings.json",
                "personal settings stay at home; name those that matter in `agent.settings`",
            );
        }
        self.places(places)
    }

    fn project(&mut self, foreign: &[PathBuf]) -> Result<()> {
        let root = &self.layout.root;
        let at = |path: String| (path.clone(), root.join(path));
        let mut places = Vec::from_iter(TUCKED_MEMORY.map(|path| at(path.to_owned())));
        for folder in self.instructed_folders(foreign) {
            places.extend(MEMORY_NAMES.map(|name| at(format!("{folder}{name}"))));
            for (shelf, role) in PROJECT_SHELVES {
                let shelf = format!("{folder}{shelf}");
                places.extend(shelved(&root.join(&shelf), &shelf, role));
            }
        }
        // A repository of skills has them in `skills/`, for its users to install.
        let shipped = shelved(&root.join("skills"), "skills", Role::Skill);
        let has_own = places.iter().any(|(_, place)| place.is_dir());
        if !has_own {
            places.extend(shipped.iter().cloned());
        }
        places.extend(SETTINGS.map(|path| at(path.to_owned())));
        self.places(places)?;
        for (path, skill) in shipped {
            if !self.taken.contains_key(&paths::real(&skill)) {
                self.leave_out(&path, "no agent looks there, and the project has skills of its own; name the folder in `artifacts` to test it");
            }
        }
        for folder in SUPPORT.iter().filter(|it| root.join(it).is_dir()) {
            self.tree(folder, &root.join(folder))?;
        }
        if root.join(".claude/settings.local.json").exists() {
            self.leave_out(".claude/settings.local.json", "personal settings may hold credentials; name those that matter in `agent.settings`");
        }
        self.scripts_of_settings()
    }

    /// The project's folder and each subfolder that has instructions, with a closing slash.
    fn instructed_folders(&self, foreign: &[PathBuf]) -> BTreeSet<String> {
        let root = &self.layout.root;
        let skipped: HashSet<PathBuf> = self.private.iter().chain(foreign).cloned().collect();
        let mut walk = ignore::WalkBuilder::new(root);
        walk.hidden(false).ignore(false).parents(false);
        walk.require_git(false).git_global(false);
        walk.filter_entry(move |entry| {
            let is_other = |folder: &Path| {
                CLUTTER.iter().any(|name| entry.file_name() == *name)
                    || skipped.contains(folder)
                    // What an agent keeps in a folder of its own is found through the shelves.
                    || folder.parent().is_some_and(|it| entry.depth() > 1 && name_of(it).starts_with('.'))
                    || [".git", "SKILL.md", "siftloop.yaml"].iter().any(|it| folder.join(it).exists())
            };
            !entry.file_type().is_some_and(|it| it.is_dir()) || !is_other(entry.path())
        });
        let folder_of = |entry: ignore::DirEntry| {
            let name = entry.file_name().to_str()?;
            let is_sign = MEMORY_NAMES.contains(&name) || name == ".claude" || name == ".agents";
            let folder = entry.path().parent().filter(|_| is_sign)?;
            let folder = folder.strip_prefix(root).ok()?.to_str()?;
            let is_plain = !folder.is_empty() && Shelved::of(&format!("{folder}/{name}")).is_none();
            (is_plain && folder != ".claude").then(|| format!("{folder}/"))
        };
        let nested = walk.build().flatten().filter_map(folder_of);
        nested.chain([String::new()]).collect()
    }

    /// The project's files that hooks and MCP servers start, so that they work without a workspace.
    fn scripts_of_settings(&mut self) -> Result<()> {
        let settings = SETTINGS.iter().filter_map(|path| self.files.get(*path));
        let all = Vec::from_iter(settings.map(|file| text::decode(&file.bytes))).join("\n");
        let is_command = |line: &&str| !line.contains("Read(") && !line.contains("Edit(");
        let words = (all.lines().filter(is_command))
            .flat_map(|line| line.split(|c: char| c.is_whitespace() || "\"'\\,[]();".contains(c)));
        for word in words {
            let name = word.rsplit("_DIR").next().unwrap_or(word);
            let name = component::resolve("", name.trim_start_matches(['}', '/']));
            let scripts = ["sh", "py", "js", "mjs", "cjs", "ts", "rb"];
            let is_script = |it: &String| scripts.contains(&it.rsplit('.').next().unwrap_or(it));
            if let Some(path) = name.filter(is_script) {
                self.inside(&path)?;
            }
        }
        Ok(())
    }

    fn plugin(&mut self) -> Result<()> {
        let root = &self.layout.root;
        let mut walk = ignore::WalkBuilder::new(root);
        walk.hidden(false).ignore(false).parents(false);
        walk.require_git(false).git_global(false).max_depth(Some(1));
        for entry in walk.sort_by_file_name(Ord::cmp).build().flatten().skip(1) {
            let (name, path) = (name_of(entry.path()), entry.path());
            let is_developers = MEMORY_NAMES.contains(&name.as_str()) || name == ".claude";
            if is_developers {
                self.leave_out(
                    &name,
                    "it is for work on the plugin, and is not installed with it",
                );
            } else if component::holds_answers(&name) {
                self.leave_out_answers(&name, path);
            } else if name.starts_with('.')
                && ![".claude-plugin", ".mcp.json", ".lsp.json"].contains(&&*name)
            {
                continue;
            } else if path.is_dir() && !path.join("siftloop.yaml").exists() {
                self.tree(&name, path)?;
            } else if path.is_file() && self.admits(&name, path) {
                self.file(&name, path)?;
            }
        }
        Ok(())
    }

    /// Takes these places, the real ones before the links, and then all that they import.
    fn places(&mut self, mut places: Vec<(String, PathBuf)>) -> Result<()> {
        places.retain(|(_, source)| source.exists());
        places.sort_by_cached_key(|(_, source)| paths::real(source) != *source);
        let mut pending = Vec::new();
        for (path, source) in places {
            self.place(&path, &source)?;
            let is_rule = Shelved::of(&path).map(|it| it.role == Role::Rule);
            if is_rule.unwrap_or(is_markdown(&path) || path == OPENCODE_SETTINGS) {
                pending.push((path, source));
            }
        }
        let mut seen = HashSet::new();
        while let Some((from, source)) = pending.pop() {
            let taken = self.taken.get(&paths::real(&source));
            let Some(file) = taken.and_then(|path| self.files.get(path)) else {
                continue;
            };
            for name in component::imports(&from, &text::decode(&file.bytes)) {
                let is_away = name.starts_with('~') && self.layout.scope == Scope::Project;
                match component::resolve(&from, &name).filter(|_| !is_away) {
                    Some(path) if path.matches('/').count() < 32 && seen.insert(path.clone()) => {
                        let source = self.inside(&path)?.filter(|_| is_markdown(&path));
                        pending.extend(source.map(|source| (path, source)));
                    }
                    Some(_) => {}
                    None => self.leave_out(
                        &name,
                        &format!("{from} imports it from outside the folder; move it inside"),
                    ),
                }
            }
        }
        Ok(())
    }

    /// Takes a file that another one names, if it exists and lies in the folder. Gives its place.
    fn inside(&mut self, path: &str) -> Result<Option<PathBuf>> {
        let source = self.layout.locate(path);
        if !source.is_file() {
            return Ok(None);
        }
        if !paths::real(&source).starts_with(&self.layout.root) {
            self.leave_out(path, "it is a link that leads out of the folder");
            return Ok(None);
        }
        self.place(path, &source)?;
        Ok(Some(source))
    }

    /// Takes a file or a skill's folder, or a link to it if it has been taken by another path.
    fn place(&mut self, path: &str, source: &Path) -> Result<()> {
        let is_linked = |above: &Path| {
            self.files
                .contains_key(&Artifacts::link_entry(&above.to_string_lossy()))
        };
        if Path::new(path).ancestors().any(is_linked) || !self.admits(path, source) {
            return Ok(());
        }
        let real = paths::real(source);
        match self.taken.get(&real) {
            Some(first) if first == path => {}
            Some(first) => {
                let (bytes, executable) = (first.as_bytes().into(), false);
                let link = ArtifactFile { bytes, executable };
                self.files.insert(Artifacts::link_entry(path), link);
            }
            None => {
                self.taken.insert(real, path.to_owned());
                match source.is_dir() {
                    true => self.tree(path, source)?,
                    false => self.file(path, source)?,
                }
            }
        }
        Ok(())
    }

    fn tree(&mut self, path: &str, folder: &Path) -> Result<()> {
        let walk = WalkDir::new(folder).follow_links(true).min_depth(1);
        let mut entries = walk.sort_by_file_name().into_iter();
        while let Some(entry) = entries.next() {
            let entry = match entry {
                Err(error) if error.path().is_some_and(Path::is_symlink) => continue,
                entry => entry.with_context(|| format!("cannot read {path}"))?,
            };
            let inner = format!("{path}/{}", entry.path().strip_prefix(folder)?.display());
            if !self.admits(&inner, entry.path()) {
                if entry.file_type().is_dir() {
                    entries.skip_current_dir();
                }
            } else if entry.file_type().is_file() {
                self.taken
                    .entry(paths::real(entry.path()))
                    .or_insert(inner.clone());
                self.file(&inner, entry.path())?;
            }
        }
        Ok(())
    }

    fn admits(&mut self, path: &str, source: &Path) -> bool {
        let name = name_of(source);
        let real = paths::real(source);
        let mut above = real.ancestors().take_while(|it| *it != self.layout.root);
        let is_sample = [".example", ".sample", ".template"]
            .iter()
            .any(|it| name.ends_with(it));
        if CLUTTER.contains(&&*name) || name.starts_with(atomic::PARTIAL) {
            return false;
        } else if above.any(|it| self.private.contains(it)) {
            self.leave_out(path, "it is private, or named in `leave_out`");
        } else if name.starts_with(".env") && !is_sample {
            self.leave_out(path, "it may hold credentials");
        } else if component::is_answer(path) {
            self.leave_out_answers(path, source);
        } else {
            return true;
        }
        false
    }

    fn file(&mut self, path: &str, source: &Path) -> Result<()> {
        self.bytes += fs_err::metadata(source)?.len();
        ensure!(
            self.bytes <= MAX_BYTES,
            "the instructions pass {} MiB at {}; move data out of the skills, and open it with `sandbox.read`",
            MAX_BYTES / text::MIB,
            source.display()
        );
        self.files
            .extend(ArtifactFile::read(source)?.map(|file| (path.to_owned(), file)));
        Ok(())
    }

    fn leave_out_answers(&mut self, path: &str, source: &Path) {
        self.found.answers.push(paths::real(source));
        self.leave_out(path, "it holds the answers to tests");
    }

    fn leave_out(&mut self, path: &str, reason: &str) {
        let (path, reason) = (path.to_owned(), reason.to_owned());
        self.found.left_out.push(LeftOut { path, reason });
    }
}
