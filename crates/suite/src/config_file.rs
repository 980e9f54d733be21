//! Reads and checks `siftloop.yaml`.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};

use crate::paths::anchor;
use crate::{Config, InputError, Layout, Registry, text};

const MAX_BYTES: u64 = text::MIB;
const NAME_INSTRUCTIONS: &str =
    "name a project with AGENTS.md or CLAUDE.md, a plugin, a skill's folder, or one prompt file";

/// The config, with its file's absolute path. `file` may also name its folder.
pub(crate) fn read(file: &Path, registry: &Registry) -> Result<(PathBuf, Config)> {
    let file = if file.is_dir() {
        file.join("siftloop.yaml")
    } else {
        file.to_owned()
    };
    ensure!(
        file.is_file(),
        "there is no suite at {}; run `siftloop init` to make one, or name yours with --suite",
        file.display()
    );
    let folder = std::path::absolute(&file)?
        .parent()
        .map_or(Ok("/".into()), fs_err::canonicalize)?;
    let file = folder.join(file.file_name().unwrap_or_default());
    let source = text::read_exact(&file, MAX_BYTES)?;
    let mut config: Config = text::parse_yaml(&file, &source)?;
    anchor_paths(&mut config, &folder);
    let unknown = config
        .resolve(registry)
        .err()
        .map(|(role, cause)| (role, cause, "correct the `kind`"));
    if let Some((field, cause, remedy)) = unknown.or_else(|| config_fault(&config)) {
        bail!(InputError::new(
            &file,
            line_of(&source, field),
            cause,
            remedy
        ));
    }
    Ok((file, config))
}

pub(crate) fn anchor_paths(config: &mut Config, base: &Path) {
    let named = [
        &mut config.artifacts,
        &mut config.cases,
        &mut config.keys,
        &mut config.scorers,
        &mut config.ledger,
    ];
    let more = config
        .scratch
        .iter_mut()
        .chain(&mut config.live)
        .chain(&mut config.leave_out)
        .chain(&mut config.sandbox.read)
        .chain(&mut config.sandbox.cache);
    named
        .into_iter()
        .chain(more)
        .for_each(|path| anchor(path, base));
}

/// The field at fault, the cause and the remedy.
fn config_fault(config: &Config) -> Option<(&'static str, String, &'static str)> {
    if config.version != Config::FORMAT {
        return Some((
            "version",
            format!("this siftloop reads suite format {}", Config::FORMAT),
            "upgrade siftloop",
        ));
    }
    for (field, spec) in config.roles() {
        if !spec.traits.is_agent && field != "rewriter" {
            let cause = format!("`{}` is a rewriter, and cannot be the {field}", spec.kind);
            return Some((field, cause, "name it as the `rewriter`"));
        }
        if spec.traits.is_program && spec.command.is_empty() {
            return Some((
                field,
                format!("the {field} is of kind `command` and names no program"),
                "add `command: [PROGRAM, ARGUMENT]`",
            ));
        }
    }
    if !(0.001..=0.5).contains(&config.margin) {
        return Some((
            "margin",
            format!("`margin` is {}", config.margin),
            "give a share of the score from 0.001 to 0.5, such as 0.05 for five points",
        ));
    }
    if config.search_model.is_some() && config.agent.traits.is_built_in {
        return Some((
            "search_model",
            format!("the `{}` agent has no model", config.agent.kind),
            "delete `search_model`",
        ));
    }
    if !(1..=1024).contains(&config.jobs) {
        return Some((
            "jobs",
            format!("`jobs` is {}", config.jobs),
            "give a number from 1 to 1024",
        ));
    }
    if [config.budget.usd, config.budget.hours]
        .into_iter()
        .flatten()
        .any(|cap| !(0.0..=1e9).contains(&cap))
    {
        return Some((
            "budget",
            "a budget is negative or not a usable number".into(),
            "give a number from 0 up, or leave it out",
        ));
    }
    if let Some((model, _)) = config.prices.0.iter().find(|(_, price)| !price.is_usable()) {
        let cause = format!("a price of `{model}` is negative or not a usable number");
        return Some(("prices", cause, "give dollars for a million tokens"));
    }
    if let Some(limit) = config.limits.impossible() {
        return Some((
            "limits",
            format!("the limit `{limit}` is out of range"),
            "give a number above 0, up to a million",
        ));
    }
    if !config.cases.is_file() {
        return Some((
            "cases",
            format!("the cases file {} does not exist", config.cases.display()),
            "correct the path, which is relative to this file",
        ));
    }
    if let Some(Err(error)) = config.edit.as_deref().map(crate::reads::globs) {
        return Some(("edit:", format!("{error:#}"), "correct the pattern"));
    }
    let cause = format!("{:#}", Layout::of(&config.artifacts).err()?);
    Some(("artifacts", cause, NAME_INSTRUCTIONS))
}

/// The error for a suite whose `artifacts` hold nothing that an agent loads.
pub(crate) fn no_instructions(file: &Path, config: &Config) -> InputError {
    let source = text::read_exact(file, MAX_BYTES).unwrap_or_default();
    let cause = format!("{} holds no instructions", config.artifacts.display());
    InputError::new(
        file,
        line_of(&source, "artifacts"),
        cause,
        NAME_INSTRUCTIONS,
    )
}

fn line_of(source: &str, field: &str) -> usize {
    let mut lines = source.lines();
    lines
        .position(|line| line.trim_start().starts_with(field))
        .unwrap_or(0)
        + 1
}
