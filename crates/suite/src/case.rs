//! A case: as the user writes it, and as the stages see it.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};

use crate::config::Limits;
use crate::key::{Answer, ReportFormat};
use crate::{Key, Registry};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Split {
    Train,

    Holdout,
}

impl fmt::Display for Split {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Train => "train",
            Self::Holdout => "holdout",
        })
    }
}

impl std::str::FromStr for Split {
    type Err = String;

    fn from_str(word: &str) -> Result<Self, String> {
        match word.trim().to_ascii_lowercase().as_str() {
            "train" => Ok(Self::Train),
            "holdout" | "hold-out" | "heldout" | "held-out" => Ok(Self::Holdout),
            _ => Err(format!(
                "unknown split `{word}`, expected `train` or `holdout`"
            )),
        }
    }
}

impl<'de> Deserialize<'de> for Split {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?
            .parse()
            .map_err(serde::de::Error::custom)
    }
}

/// What a task that changes files starts from.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = "a workspace is a folder, or {\"repo\": PATH, \"rev\": REVISION}"
)]
pub enum Workspace {
    Folder(PathBuf),
    Repository {
        #[serde(alias = "repository")]
        repo: PathBuf,
        #[serde(alias = "revision")]
        rev: String,
    },
}

/// One line of the cases file. Paths are relative to that file.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CaseLine {
    pub id: String,
    pub prompt: String,
    /// As in a key file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub answer: Option<serde_json::Value>,
    /// Statements that a good answer makes true, each judged by the suite's grader.
    #[serde(
        default,
        deserialize_with = "crate::key::statements",
        skip_serializing_if = "Vec::is_empty"
    )]
    pub rubric: Vec<String>,
    /// Whether each of these skills should load.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub triggers: BTreeMap<String, bool>,
    /// A file or a folder, which the agent finds under `evidence/`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub evidence: Option<PathBuf>,
    /// Left out, a third of the cases is held out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub split: Option<Split>,
    /// Cases of one group stay on one side of the split.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub group: Option<String>,
    /// The case must never get worse.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub guard: bool,
    /// The assertions to score, by name.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub assertions: Vec<String>,
    /// The skills that the case needs, so that blame can tell when one did not load.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub skills: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub limits: Option<Limits>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workspace: Option<Workspace>,
    /// Files or folders that git ignores and that the workspace needs all the same, as globs.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub include: Vec<String>,
    /// A shell command that prepares the workspace, once.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub setup: Option<String>,
    /// A shell command whose exit status 0 passes the case.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub check: Option<String>,
    /// Globs of the files that are restored before the check; by default the usual test files.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tests: Vec<String>,
    /// A patch that solves the task, with which `validate` tries the check.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reference: Option<PathBuf>,
    /// A folder or a patch that only the check gets, laid over the agent's result.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hidden: Option<PathBuf>,
    /// What it was imported from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    /// A model wrote its prompt or its key.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub model_written: bool,
    /// It does not count until `siftloop case accept` has removed this mark.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub draft: bool,
}

impl Workspace {
    /// The folder or the repository.
    pub fn path(&self) -> &std::path::Path {
        match self {
            Self::Folder(path) | Self::Repository { repo: path, .. } => path,
        }
    }
}

impl CaseLine {
    /// The limit on a whole cases file.
    pub const MAX_FILE_BYTES: u64 = 256 * crate::text::MIB;
}

/// A checked case. It dereferences to its line, whose paths are now absolute.
#[derive(Debug, Clone)]
pub struct Case {
    pub written: CaseLine,
    /// Its line number in the cases file.
    pub line: usize,
    pub split: Split,
    /// Empty for a case that only has a check or assertions.
    pub key: Key,
    /// The form of report that the key asks for.
    pub format: Option<&'static ReportFormat>,
}

impl std::ops::Deref for Case {
    type Target = CaseLine;

    fn deref(&self) -> &CaseLine {
        &self.written
    }
}

impl Case {
    pub fn new(written: CaseLine, line: usize, key: Key, registry: &Registry) -> Self {
        let format = crate::key::parts(registry)
            .filter(|part| part.scores(&key))
            .find_map(|part| part.format());
        Self {
            split: written.split.unwrap_or(Split::Train),
            written,
            line,
            key,
            format,
        }
    }

    /// The unit of generalisation: the case's group, or the case alone.
    pub fn unit(&self) -> &str {
        self.group.as_deref().unwrap_or(&self.id)
    }

    /// Whether all that is scored is which skills load, so that a run can end once it has chosen.
    pub fn tests_only_triggers(&self) -> bool {
        let rest = || Key {
            triggers: BTreeMap::new(),
            ..self.key.clone()
        };
        !self.key.triggers.is_empty()
            && self.check.is_none()
            && self.assertions.is_empty()
            && rest() == Key::default()
    }

    /// The text that its key names: the answers, and the arguments of its scorer.
    pub fn literals(&self) -> Vec<String> {
        let mut literals = Vec::from_iter(self.key.answer.iter().flat_map(Answer::literals));
        let arguments = self
            .key
            .command
            .iter()
            .flat_map(|command| command.iter().skip(1));
        literals.extend(
            arguments.filter_map(|argument| match argument.split_once('=') {
                Some((_, value)) if argument.starts_with("--") => Some(value.to_owned()),
                _ => (!argument.starts_with("--")).then(|| argument.clone()),
            }),
        );
        literals
    }

    /// What the agent is told. Every arm gets the report format, so a control can score too.
    pub fn full_prompt(&self) -> String {
        match self.format {
            Some(format) => format!("{}\n\n{}", self.prompt, (format.instructions)()),
            None => self.prompt.clone(),
        }
    }
}
