//! One version of the agent's instructions: files by the paths at which an agent finds them.

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::component::{self, Component, Loading, Role, Shelved};
use crate::{Digest, markdown, text};

/// Ends the name of an entry that is a link. The entry's bytes are the path that it leads to.
const LINK: &str = " ->";

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ArtifactFile {
    pub bytes: Arc<[u8]>,
    pub executable: bool,
}

impl ArtifactFile {
    /// None if there is no such file.
    pub fn read(path: &Path) -> Result<Option<Self>> {
        let Ok(metadata) = path.metadata() else {
            return Ok(None);
        };
        Ok(Some(Self {
            bytes: fs_err::read(path)?.into(),
            executable: metadata.permissions().mode() & 0o100 != 0,
        }))
    }
}

/// Immutable, and cheap to clone.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(
    from = "BTreeMap<String, ArtifactFile>",
    into = "BTreeMap<String, ArtifactFile>"
)]
pub struct Artifacts {
    digest: Digest,
    files: Arc<BTreeMap<String, ArtifactFile>>,
    components: Arc<OnceLock<Vec<Component>>>,
}

impl PartialEq for Artifacts {
    fn eq(&self, other: &Self) -> bool {
        self.digest == other.digest
    }
}

impl Eq for Artifacts {}

/// Each file's digest, and whether it is executable.
pub(crate) type Manifest = BTreeMap<String, (Digest, bool)>;

pub(crate) fn manifest(files: &BTreeMap<String, ArtifactFile>) -> Manifest {
    files
        .iter()
        .map(|(path, file)| (path.clone(), (Digest::of(&file.bytes), file.executable)))
        .collect()
}

impl From<BTreeMap<String, ArtifactFile>> for Artifacts {
    fn from(files: BTreeMap<String, ArtifactFile>) -> Self {
        Self {
            digest: Digest::of_json(&manifest(&files)),
            files: Arc::new(files),
            components: Arc::default(),
        }
    }
}

impl From<Artifacts> for BTreeMap<String, ArtifactFile> {
    fn from(artifacts: Artifacts) -> Self {
        Arc::unwrap_or_clone(artifacts.files)
    }
}

/// No instructions at all: the control arm.
impl Default for Artifacts {
    fn default() -> Self {
        BTreeMap::new().into()
    }
}

impl Artifacts {
    pub const GLOBAL: &str = "CLAUDE.md";

    /// Reads a folder's `CLAUDE.md` and skills, as personal instructions.
    pub fn read(folder: &Path) -> Result<Self> {
        crate::Layout::personal(folder)?.read(&[])
    }

    /// Where a personal skill lies.
    pub fn skill_path(name: &str) -> String {
        format!("skills/{name}/SKILL.md")
    }

    /// The skill to which a file belongs.
    pub fn skill_of(path: &str) -> Option<&str> {
        Some(Shelved::of(path)?.in_skill()?.0)
    }

    pub(crate) fn link_entry(path: &str) -> String {
        format!("{path}{LINK}")
    }

    /// The path that an entry of [`Self::files`] takes up, and whether it is a link.
    pub fn place_of(entry: &str) -> (&str, bool) {
        entry
            .strip_suffix(LINK)
            .map_or((entry, false), |path| (path, true))
    }

    pub fn digest(&self) -> Digest {
        self.digest
    }

    pub fn files(&self) -> &BTreeMap<String, ArtifactFile> {
        &self.files
    }

    /// Every path at which an agent finds a file, links followed, with the file that it finds there.
    pub fn views(&self) -> BTreeMap<String, &str> {
        let mut views = BTreeMap::new();
        for (entry, link) in self.files.iter() {
            let (path, true) = Self::place_of(entry) else {
                views.insert(entry.clone(), entry.as_str());
                continue;
            };
            let target = String::from_utf8_lossy(&link.bytes);
            for file in self.files.keys().filter(|it| !it.ends_with(LINK)) {
                let inner = file
                    .strip_prefix(&*target)
                    .filter(|it| it.is_empty() || it.starts_with('/'));
                views.extend(inner.map(|inner| (format!("{path}{inner}"), file.as_str())));
            }
        }
        views
    }

    /// Each way in which a file reaches the model.
    pub fn components(&self) -> &[Component] {
        self.components.get_or_init(|| component::all(self))
    }

    /// How a file loads: always, if any of its components does. A skill's scripts go with the skill.
    pub fn loading(&self, file: &str) -> Loading {
        let own = self.components().iter().filter(|it| it.file == file);
        let mut ways = Vec::from_iter(own.map(|it| it.loading.clone()));
        ways.extend(Self::skill_of(file).map(|name| Loading::Invoked(name.to_owned())));
        let is_one = ways.iter().all(|way| *way == ways[0]);
        ways.pop().filter(|_| is_one).unwrap_or(Loading::Always)
    }

    /// The files whose text may change, in order. Scripts, data and settings are frozen.
    pub fn editable(&self) -> impl Iterator<Item = &str> {
        let editable = self.components().iter().filter(|it| it.is_editable());
        std::collections::BTreeSet::from_iter(editable.map(|it| it.file.as_str())).into_iter()
    }

    /// The skills, commands and subagents, each once, by name.
    pub fn listed(&self) -> BTreeMap<&str, &Component> {
        let listed = self
            .components()
            .iter()
            .rev()
            .filter(|it| it.role.is_listed());
        listed
            .filter_map(|it| Some((it.loading.demand()?, it)))
            .collect()
    }

    /// The skills' names, which are their folders' names.
    pub fn skills(&self) -> impl Iterator<Item = &str> {
        let skills = self.components().iter().filter(|it| it.role == Role::Skill);
        std::collections::BTreeSet::from_iter(skills.filter_map(|it| it.loading.demand()))
            .into_iter()
    }

    /// The skill, command or subagent that an agent calls by this name, which may have the plugin's
    /// namespace, or come from the front matter.
    pub fn named(&self, name: &str) -> Option<&str> {
        let (listed, plugin) = (self.listed(), self.plugin());
        let bare = plugin
            .and_then(|it| name.strip_prefix(&format!("{it}:")))
            .unwrap_or(name);
        let by_field = || {
            listed
                .iter()
                .find(|(_, it)| self.field(&it.file, "name").is_some_and(|it| it == bare))
        };
        listed
            .get_key_value(bare)
            .or_else(by_field)
            .map(|(name, _)| *name)
    }

    /// The skill or command that a prompt such as `/review src` invokes.
    pub fn invoked_by(&self, prompt: &str) -> Option<&str> {
        let word = prompt.split_whitespace().next()?.strip_prefix(['/', '$'])?;
        self.named(word)
            .filter(|name| self.listed()[name].role != Role::Subagent)
    }

    /// Whether a tool's input names a file that the memory file or rule at `path` governs.
    pub fn governs(&self, path: &str, input: &str) -> bool {
        let words = input.split(|c: char| c.is_whitespace() || "\"'`,;=:()<>|&".contains(c));
        let mut tails = words.flat_map(|word| {
            let below = word.match_indices('/').map(|(at, _)| &word[at + 1..]);
            below.chain([word])
        });
        let folder = match Shelved::of(path) {
            Some(rule) => rule.above,
            None => path
                .trim_end_matches(component::file_name(path))
                .trim_end_matches(".claude/"),
        };
        let globs = match folder {
            "" => component::globs_of(self, self.views().get(path).unwrap_or(&path)),
            folder => vec![globset::escape(folder)],
        };
        crate::reads::globs(&globs).is_ok_and(|globs| tails.any(|tail| globs.is_match(tail)))
    }

    /// The plugin's name, if these are a plugin's files.
    pub fn plugin(&self) -> Option<String> {
        let manifest: serde_json::Value =
            serde_json::from_str(&self.text(component::PLUGIN_MANIFEST)?).ok()?;
        Some(manifest["name"].as_str()?.to_owned())
    }

    /// A field of a file's front matter.
    pub fn field(&self, file: &str, name: &str) -> Option<serde_json::Value> {
        let mut fields = markdown::front_matter_fields(&self.text(file)?).ok()??;
        fields.remove(name).filter(|it| !it.is_null())
    }

    /// These files for an agent that knows only `CLAUDE.md` and `skills/`: a project's skills and its
    /// `.claude/CLAUDE.md` move there.
    pub fn flat(&self) -> Self {
        let mut files = BTreeMap::new();
        let has_global = self.views().contains_key(Self::GLOBAL);
        for (path, file) in self.views() {
            let path = match Shelved::of(&path).filter(|it| it.role == Role::Skill) {
                Some(skill) => format!("skills/{}", skill.inner),
                None if path == ".claude/CLAUDE.md" && !has_global => Self::GLOBAL.to_owned(),
                None => path,
            };
            files
                .entry(path)
                .or_insert_with(|| self.files[file].clone());
        }
        if files == *self.files {
            self.clone()
        } else {
            files.into()
        }
    }

    /// A file's text, without a byte-order mark and with `\n` line ends.
    pub fn text(&self, path: &str) -> Option<String> {
        self.files.get(path).map(|file| text::decode(&file.bytes))
    }

    /// The size of what a model may read.
    pub fn editable_bytes(&self) -> usize {
        self.editable()
            .map(|path| self.files[path].bytes.len())
            .sum()
    }

    /// These artifacts with one file's text replaced, as [`text::revise`] does it.
    pub fn with_text(&self, path: &str, text: &str) -> Self {
        let old = self.files.get(path);
        let file = ArtifactFile {
            bytes: text::revise(old.map_or(&[], |file| &file.bytes), text).into(),
            executable: old.is_some_and(|file| file.executable),
        };
        let mut files = (*self.files).clone();
        files.insert(path.to_owned(), file);
        files.into()
    }

    /// The same, but an empty text removes the file, as it does in a diff.
    pub fn with_text_or_without(&self, path: &str, text: &str) -> Self {
        match text {
            "" => self.without(|it| it == path),
            _ => self.with_text(path, text),
        }
    }

    /// These artifacts without the files that `remove` picks.
    pub fn without(&self, remove: impl Fn(&str) -> bool) -> Self {
        let mut files = (*self.files).clone();
        files.retain(|path, _| !remove(Self::place_of(path).0));
        let rest = Self::from(files.clone());
        let views = rest.views();
        let leads_somewhere = |link: &str| views.keys().any(|it| Path::new(it).starts_with(link));
        files.retain(|entry, _| entry.strip_suffix(LINK).is_none_or(leads_somewhere));
        files.into()
    }

    /// The files that differ, or that only one side has.
    pub fn changed<'a>(&'a self, other: &'a Self) -> Vec<&'a str> {
        let added = other
            .files
            .keys()
            .filter(|path| !self.files.contains_key(*path));
        let altered = self
            .files
            .keys()
            .filter(|path| self.files.get(*path) != other.files.get(*path));
        altered.chain(added).map(String::as_str).collect()
    }

    /// A unified diff from these artifacts to `other`.
    pub fn diff(&self, other: &Self) -> String {
        let file_diff = |path: &str| {
            let (old, new) = (
                self.text(path).unwrap_or_default(),
                other.text(path).unwrap_or_default(),
            );
            let lines = similar::TextDiff::from_lines(&old, &new);
            lines
                .unified_diff()
                .context_radius(2)
                .header(&format!("a/{path}"), &format!("b/{path}"))
                .to_string()
        };
        self.changed(other).into_iter().map(file_diff).collect()
    }

    /// Writes the files under `folder`, which is made if need be.
    pub fn write_to(&self, folder: &Path) -> Result<()> {
        fs_err::create_dir_all(folder)?;
        self.files
            .keys()
            .try_for_each(|entry| self.write_entry(entry, folder))
    }

    /// Writes one entry of [`Self::files`] to its place under `folder`.
    pub fn write_entry(&self, entry: &str, folder: &Path) -> Result<()> {
        let (file, (path, is_link)) = (&self.files[entry], Self::place_of(entry));
        let target = folder.join(path);
        fs_err::create_dir_all(target.parent().unwrap_or(folder))?;
        if is_link {
            return Ok(fs_err::os::unix::fs::symlink(
                link_text(path, file),
                target,
            )?);
        }
        fs_err::write(&target, &file.bytes)?;
        if file.executable {
            fs_err::set_permissions(&target, std::fs::Permissions::from_mode(0o755))?;
        }
        Ok(())
    }

    /// Whether an entry is under `folder` as it was written. Nothing else is opened.
    pub fn is_entry_in(&self, entry: &str, folder: &Path) -> bool {
        let (file, (path, is_link)) = (&self.files[entry], Self::place_of(entry));
        let target = folder.join(path);
        let is_alike = |it: std::fs::Metadata| it.is_file() && it.len() == file.bytes.len() as u64;
        match is_link {
            true => target
                .read_link()
                .is_ok_and(|it| it == Path::new(&link_text(path, file))),
            false => {
                target.symlink_metadata().is_ok_and(is_alike)
                    && ArtifactFile::read(&target).is_ok_and(|it| it.as_ref() == Some(file))
            }
        }
    }

    /// Whether `folder` holds these files and no others.
    pub fn is_all_of(&self, folder: &Path) -> bool {
        let entries = walkdir::WalkDir::new(folder).into_iter().flatten();
        entries.filter(|it| !it.file_type().is_dir()).count() == self.files.len()
            && self
                .files
                .keys()
                .all(|entry| self.is_entry_in(entry, folder))
    }
}

fn link_text(path: &str, link: &ArtifactFile) -> String {
    "../".repeat(path.matches('/').count()) + &String::from_utf8_lossy(&link.bytes)
}
