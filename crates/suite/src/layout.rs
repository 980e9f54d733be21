//! Where the instructions lie in the user's own folder.

mod gather;

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::Serialize;

use crate::Artifacts;
use crate::component::{MEMORY_NAMES, OWN_SHELVES, PLUGIN_MANIFEST, PROJECT_SHELVES, Role};
pub use gather::{Found, LeftOut};

/// The folders in which agents keep a person's own instructions.
const HOMES: [&str; 5] = [".claude", ".codex", ".gemini", ".copilot", ".agents"];
const PROJECT_SIGNS: [&str; 8] = [
    ".claude",
    ".agents",
    ".codex",
    ".gemini",
    ".opencode",
    ".github/copilot-instructions.md",
    "AGENTS.md",
    "GEMINI.md",
];
/// Where `CLAUDE.md` may lie among personal instructions.
const GLOBAL_PLACES: [&str; 3] = ["CLAUDE.md", "global/CLAUDE.md", ".claude/CLAUDE.md"];

/// What the instructions are as a whole, which decides where a run finds them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Scope {
    /// A person's own, as in `~/.claude`. A run has them in its home.
    Personal,
    /// One skill's folder, which a run also has in its home.
    Skill,
    /// A run has them in its working folder, where the project has them.
    Project,
    Plugin,
    /// One file, which is added to the system prompt.
    Prompt,
}

/// The user's folder of instructions.
#[derive(Debug, Clone)]
pub struct Layout {
    root: PathBuf,
    scope: Scope,
    /// The name of the lone skill, or of the prompt's file.
    name: String,
}

fn name_of(path: &Path) -> String {
    let name = path.file_name().unwrap_or_default();
    name.to_string_lossy().into_owned()
}

impl Layout {
    /// `path` is a folder, a prompt file, or the main file of a skill or a project.
    pub fn of(path: &Path) -> Result<Self> {
        let mut root = fs_err::canonicalize(path)?;
        if root.is_file() {
            let name = name_of(path);
            root = fs_err::canonicalize(std::path::absolute(path)?.with_file_name(""))?;
            if name != "SKILL.md" && !MEMORY_NAMES.contains(&name.as_str()) {
                let scope = Scope::Prompt;
                return Ok(Self { root, scope, name });
            }
        }
        let (name, has) = (name_of(&root), |part: &str| root.join(part).exists());
        let is_shelf = |(shelf, _): &(&str, Role)| root.join(shelf).is_dir();
        let has_only_memory = || root.read_dir().is_ok_and(|it| it.count() <= 1);
        let scope = if has("SKILL.md") {
            Scope::Skill
        } else if has(PLUGIN_MANIFEST) {
            Scope::Plugin
        } else if HOMES.contains(&name.as_str()) || has(GLOBAL_PLACES[1]) {
            Scope::Personal
        } else if PROJECT_SIGNS.into_iter().any(has) || (has(".git") && has(Artifacts::GLOBAL)) {
            Scope::Project
        } else if OWN_SHELVES.iter().any(is_shelf) || (has(Artifacts::GLOBAL) && has_only_memory())
        {
            Scope::Personal
        } else {
            Scope::Project
        };
        Ok(Self { root, scope, name })
    }

    /// A folder's `CLAUDE.md` and skills, whatever else it holds.
    pub fn personal(folder: &Path) -> Result<Self> {
        let mut layout = Self::of(folder)?;
        if layout.scope != Scope::Skill {
            layout.scope = Scope::Personal;
        }
        Ok(layout)
    }

    /// Another version of the same instructions, which lies at `path`.
    pub fn copy_at(&self, path: &Path) -> Result<Self> {
        let found = Self::of(path)?;
        let scope = match (self.scope, found.scope) {
            // The store keeps a lone skill under `skills/`.
            (Scope::Skill, scope) if scope != Scope::Skill => Scope::Personal,
            (own, _) => own,
        };
        let name = match found.scope {
            Scope::Skill | Scope::Prompt if scope != found.scope => return Ok(found),
            Scope::Prompt => found.name,
            _ => self.name.clone(),
        };
        let root = found.root;
        Ok(Self { root, scope, name })
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn scope(&self) -> Scope {
        self.scope
    }

    /// The user's file that an artifact's path stands for.
    pub fn locate(&self, path: &str) -> PathBuf {
        let plain = self.root.join(path);
        let in_skills = path.strip_prefix("skills/");
        if let Some((_, inner)) = in_skills.and_then(|it| it.split_once('/'))
            && self.scope == Scope::Skill
        {
            return self.root.join(inner);
        }
        // Personal instructions, and the copy that `live` goes with, have one name for several places.
        let elsewhere = match in_skills {
            Some(inner) => {
                let skill = inner.split('/').next().unwrap_or(inner);
                let shelves = [OWN_SHELVES[0]].into_iter().chain(PROJECT_SHELVES);
                (shelves.filter(|(_, role)| *role == Role::Skill))
                    .map(|(shelf, _)| self.root.join(shelf))
                    .find(|shelf| shelf.join(skill).join("SKILL.md").is_file())
                    .map(|shelf| shelf.join(inner))
            }
            None if path == Artifacts::GLOBAL => self.global(),
            None if self.scope == Scope::Personal && !plain.exists() => (self.global())
                .map(|global| global.with_file_name(path))
                .filter(|import| import.is_file()),
            None => None,
        };
        elsewhere.unwrap_or(plain)
    }

    fn global(&self) -> Option<PathBuf> {
        let mut places = GLOBAL_PLACES.iter().map(|path| self.root.join(path));
        places.find(|path| path.is_file())
    }

    /// Reads the instructions. Nothing at or under a `private` path is taken, even through a link,
    /// so keys that are kept inside a skill's folder never reach the agent. The links in `private`
    /// must be resolved.
    pub fn read(&self, private: &[PathBuf]) -> Result<Artifacts> {
        Ok(self.find(private, &[])?.artifacts)
    }

    /// As [`Self::read`], and with what was left out. The `foreign` folders are not searched.
    pub fn find(&self, private: &[PathBuf], foreign: &[PathBuf]) -> Result<Found> {
        gather::gather(self, private, foreign)
    }
}
