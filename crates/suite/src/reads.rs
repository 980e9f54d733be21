//! Which components one agent program loads, and so which files are worth editing for it.

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail, ensure};
use globset::{GlobBuilder, GlobSet, GlobSetBuilder};

use crate::component::{Component, Loading, OPENCODE_SETTINGS, Role, Shelved, file_name};
use crate::{Artifacts, Scope, Suite};

/// Where an agent program looks for instructions in a project.
#[derive(Debug, PartialEq)]
pub struct Reads {
    /// The memory files that it loads.
    pub memory: &'static [&'static str],
    /// Those that it loads only where it finds none of the first.
    pub fallback: &'static [&'static str],
    /// It loads a subfolder's memory files when it works there.
    pub nested: bool,
    /// The memory files whose `@` imports it does not follow, although it follows others.
    pub without_imports: &'static [&'static str],
    /// The folders of skills, rules, commands and subagents, by how their paths begin.
    pub shelves: &'static [&'static str],
    /// The project's settings file, which may name further memory files.
    pub settings: &'static str,
    /// It takes a plugin's or a person's commands, subagents and rules, and not only their skills.
    pub takes_plugins: bool,
    /// It passes over a skill whose front matter has no description.
    pub needs_description: bool,
}

impl Suite {
    /// Why the suite's agent never loads this component of the working instructions, if it does not.
    pub fn why_unloaded(&self, component: &Component) -> Option<String> {
        let (agent, artifacts) = (&self.config.agent, &self.artifacts);
        let (reads, kind) = (agent.traits.reads?, &agent.kind);
        let main = |role| {
            let is_main = |it: &&Component| it.role == role && it.loading == component.loading;
            let shelf = |it: &Component| Shelved::of(&it.path).map(|it| it.shelf.to_owned());
            (artifacts.components().iter().filter(is_main)).find(|it| shelf(it) == shelf(component))
        };
        match (component.role, &component.importer) {
            (Role::Prompt, _) => None,
            (_, Some(importer)) if importer == OPENCODE_SETTINGS => {
                (reads.settings != importer).then(|| format!("`{kind}` does not read {importer}"))
            }
            (_, Some(importer))
                if !agent.traits.follows_imports
                    || reads.without_imports.contains(&file_name(importer)) =>
            {
                Some(format!("`{kind}` follows no @ import in {importer}"))
            }
            (_, Some(importer)) => {
                let mut all = artifacts.components().iter();
                let importer = all.find(|it| it.path == *importer && it.importer.is_none())?;
                self.why_unloaded(importer)
                    .map(|_| format!("`{kind}` does not load {}", importer.path))
            }
            (Role::Memory, _) if self.layout.scope() != Scope::Project => None,
            (Role::Memory, _) => unread_memory(reads, artifacts, &component.path)
                .map(|reason| format!("`{kind}` {reason}")),
            (Role::Reference, _) => self.why_unloaded(main(Role::Skill)?),
            _ => match Shelved::of(&component.path).filter(|it| !it.is_own()) {
                Some(it) if !reads.shelves.iter().any(|ours| it.shelf.starts_with(ours)) => {
                    Some(format!("`{kind}` does not look in {}", it.shelf))
                }
                None if component.role != Role::Skill && !reads.takes_plugins => {
                    Some(format!("`{kind}` takes no {} from here", component.role))
                }
                _ => self.why_never_invoked(reads, component),
            },
        }
    }

    fn why_never_invoked(&self, reads: &Reads, component: &Component) -> Option<String> {
        let Loading::Invoked(name) = &component.loading else {
            return None;
        };
        let (agent, artifacts) = (&self.config.agent, &self.artifacts);
        let field = |name| artifacts.field(&component.file, name);
        let tool = match component.role {
            Role::Subagent => "Agent",
            _ => "Skill",
        };
        let lacks_tool = |tools: &Vec<String>| !tools.iter().any(|it| it.starts_with(tool));
        let is_manual =
            field("disable-model-invocation").is_some_and(|it| it == true || it == "true");
        let reason = if reads.needs_description && component.role == Role::Skill {
            let reason = format!("`{}` passes over a skill without a description", agent.kind);
            return field("description").is_none().then_some(reason);
        } else if is_manual {
            "it has `disable-model-invocation`".to_owned()
        } else if agent.tools.as_ref().is_some_and(lacks_tool) {
            format!("the agent's `tools` lack {tool}")
        } else {
            return None;
        };
        let invokes = |case: &crate::Case| artifacts.invoked_by(&case.prompt) == Some(name);
        (!self.cases.iter().any(invokes))
            .then(|| format!("{reason}, and no case's prompt begins with /{name}"))
    }

    /// The files that a loop may edit: the Markdown that the agent loads and that `edit` admits.
    pub fn editable(&self) -> Result<BTreeSet<&str>> {
        let globs = self.config.edit.as_deref().map(globs).transpose()?;
        let is_named = |it: &Component| {
            (globs.as_ref())
                .is_none_or(|globs| globs.is_match(&it.path) || globs.is_match(&it.file))
        };
        let components = self.artifacts.components().iter();
        Ok(components
            .filter(|it| it.is_editable() && is_named(it) && self.why_unloaded(it).is_none())
            .map(|it| it.file.as_str())
            .collect())
    }

    /// Refuses a suite in which a loop would pay for edits that no run could meet.
    pub fn require_loadable(&self) -> Result<()> {
        let components = self.artifacts.components();
        let never = |wanted: &dyn Fn(&Component) -> bool| {
            let reasons = components.iter().filter(|it| wanted(it)).map(|it| {
                let reason = self.why_unloaded(it)?;
                Some(format!("{} can never load: {reason}", it.path))
            });
            reasons.collect::<Option<Vec<_>>>()?.into_iter().next()
        };
        for name in BTreeSet::from_iter(self.cases.iter().flat_map(|case| &case.skills)) {
            if let Some(cause) =
                never(&|it| it.role.is_listed() && it.loading.demand() == Some(name))
            {
                bail!("{cause}\n  remedy: mend that, or take `{name}` out of the cases' `skills`");
            }
        }
        for pattern in self.config.edit.iter().flatten() {
            let glob = globs(std::slice::from_ref(pattern))?;
            let is_named = |it: &Component| {
                it.is_editable() && (glob.is_match(&it.path) || glob.is_match(&it.file))
            };
            ensure!(
                components.iter().any(is_named),
                "`{pattern}` in `edit` names no instruction file\n  remedy: give a path as `siftloop doctor` lists it"
            );
            if let Some(cause) = never(&is_named) {
                bail!("{cause}\n  remedy: mend that, or take `{pattern}` out of `edit`");
            }
        }
        if self.editable()?.is_empty() {
            let cause = never(&|it| it.role != Role::Reference);
            bail!(
                "the agent loads nothing that may be edited{}\n  remedy: mend that, or choose another agent; `siftloop doctor` lists every file",
                cause.map_or(String::new(), |cause| format!("; {cause}"))
            );
        }
        Ok(())
    }
}

/// As in a shell, and a folder stands for all that is in it.
pub(crate) fn globs(patterns: &[String]) -> Result<GlobSet> {
    let mut set = GlobSetBuilder::new();
    for pattern in patterns {
        let bare = pattern.trim_start_matches("./").trim_end_matches('/');
        for text in [bare, &format!("{bare}/**")] {
            let glob = GlobBuilder::new(text).literal_separator(true).build();
            set.add(glob.with_context(|| format!("`{pattern}` in `edit` is no glob"))?);
        }
    }
    Ok(set.build()?)
}

fn unread_memory(reads: &Reads, artifacts: &Artifacts, path: &str) -> Option<String> {
    let is_in = |names: &[&str]| names.contains(&path) || names.contains(&file_name(path));
    let folder = &path[..path.len() - file_name(path).len()];
    let is_configured = (artifacts.text(reads.settings))
        .is_some_and(|text| text.contains(&format!("\"{}\"", file_name(path))));
    let is_nested = |it: &Component| it.path == path && it.loading != Loading::Always;
    if !reads.nested && artifacts.components().iter().any(is_nested) {
        return Some("reads no subfolder's instructions".to_owned());
    }
    if is_configured
        || reads.memory.contains(&path)
        || (is_in(reads.memory) && folder != ".claude/")
    {
        return None;
    }
    if !is_in(reads.fallback) || folder == ".claude/" {
        return Some(format!("does not read {path}"));
    }
    let views = artifacts.views();
    let rivals = reads.memory.iter().map(|name| format!("{folder}{name}"));
    let rival = { rivals }.find(|rival| views.contains_key(rival))?;
    Some(format!("reads {rival} in its place"))
}
