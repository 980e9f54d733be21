//! Scenarios and backgrounds, as their YAML files give them.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::{Result, bail, ensure};
use include_dir::{Dir, include_dir};
use serde::Deserialize;
use serde_json::Value;
use suite::{InputError, text};

use crate::forge::scaffold::files_of;
use crate::forge::sources::Source;
use crate::forge::values::Values;

static SCENARIOS: Dir = include_dir!("$CARGO_MANIFEST_DIR/data/scenarios");
static STAGES: Dir = include_dir!("$CARGO_MANIFEST_DIR/data/stages");
const FORMAT: u32 = 1;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Platform {
    #[serde(alias = "Windows")]
    Windows,
    #[serde(alias = "Linux")]
    Linux,
}

/// The two ways in which a scenario can play out.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Twin {
    Malicious,
    Benign,
}

impl Twin {
    pub fn hostile_if(is_hostile: bool) -> Self {
        if is_hostile {
            Self::Malicious
        } else {
            Self::Benign
        }
    }

    /// The name under which a scenario writes what only this twin has.
    pub fn name(self) -> &'static str {
        match self {
            Self::Malicious => "malicious",
            Self::Benign => "benign",
        }
    }
}

/// The place that a scenario takes in an incident.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Stage {
    /// It is an incident by itself.
    #[default]
    Whole,
    /// An operator gets a shell. Only a log of the site tells the twins apart.
    Entry,
    /// Work that an administrator and an intruder do alike. Only the paperwork tells them apart.
    Errand,
    /// The operator gets a shell on the next host. It has no twins.
    Move,
    /// A step that is hostile in itself, and whose twin is upkeep with the same tools.
    Attack,
    /// The paperwork that a session cites.
    Change,
    /// An application is installed or updated, with no operator and no change.
    Update,
}

/// Why the hostile twin of a change does not cover its session.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Flaw {
    /// The plan has the step, but for another program, address or person.
    Detail,
    /// The approved plan lacks the step.
    Step,
    /// Nobody with the right approved this plan.
    Approval,
    /// It is for another time or other hosts.
    Scope,
    /// A part of the plan was not collected, so nobody can tell.
    Gap,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Scenario {
    #[serde(default = "format")]
    version: u32,
    pub platform: Platform,
    #[serde(default)]
    pub stage: Stage,
    /// Why the host is examined. All forms share it. By default an alert gives only time and host.
    pub alert: Option<String>,
    /// Ways in which a plan permits the stage, and leaves its details to the operator.
    #[serde(default)]
    pub purpose: Vec<String>,
    /// Ways in which a plan permits an errand and fixes a detail, which the hostile twin breaks.
    #[serde(default)]
    pub terms: Vec<String>,
    pub flaw: Option<Flaw>,
    /// Values for the stages that follow.
    #[serde(default)]
    pub gives: Values,
    /// What is collected when the case can be decided.
    pub sources: Vec<Source>,
    /// What is collected in the inconclusive form, if there is one.
    #[serde(default)]
    pub inconclusive: Vec<Source>,
    #[serde(default)]
    pub values: Values,
    /// Ways of doing the same thing. The last is only used in held-out cases.
    pub procedures: Vec<Values>,
    #[serde(default)]
    pub steps: Value,
    /// A stage's steps in the site's logs.
    #[serde(default)]
    pub records: Value,
    /// A move's steps on the other host.
    #[serde(default)]
    pub arrival: Value,
    pub iocs: Value,
    #[serde(default)]
    pub allowed: Value,
    pub techniques: Value,
    #[serde(default)]
    pub allowed_techniques: Value,
    #[serde(skip)]
    pub file: PathBuf,
    #[serde(skip)]
    pub source: String,
    /// A user wrote it.
    #[serde(skip)]
    pub is_own: bool,
}

fn format() -> u32 {
    FORMAT
}

impl Scenario {
    fn parse(file: &Path, source: &str) -> Result<Self> {
        let written = text::parse_yaml(file, source).map_err(|error| InputError {
            remedy: error.remedy.replace("suites.md", "dataset.md"),
            ..error
        })?;
        let scenario = Self {
            file: file.to_owned(),
            source: source.to_owned(),
            ..written
        };
        let known = scenario.platform.sources();
        let mut named = scenario.sources.iter().chain(&scenario.inconclusive);
        let cause = if scenario.version != FORMAT {
            format!("`version` is not {FORMAT}, the format that this siftloop reads")
        } else if scenario.procedures.len() < 2 {
            "`procedures` needs two or more, since the last is held out".to_owned()
        } else if scenario.stage != Stage::Whole && scenario.platform != Platform::Windows {
            "a `stage` needs the platform windows".to_owned()
        } else if (scenario.stage == Stage::Change) != scenario.flaw.is_some() {
            "a change needs a `flaw`, and no other stage has one".to_owned()
        } else if scenario.stage == Stage::Errand
            && (scenario.purpose.is_empty() || scenario.terms.is_empty())
        {
            "the `stage` errand needs both a purpose and terms".to_owned()
        } else if scenario.steps.is_null() && scenario.stage != Stage::Change {
            "`steps` is missing".to_owned()
        } else if scenario.sources.is_empty() {
            "`sources` is empty".to_owned()
        } else if let Some(source) = named.find(|source| !known.contains(source)) {
            format!("this platform has no source `{source}`")
        } else {
            return Ok(scenario);
        };
        bail!(scenario.fault(&cause))
    }

    pub fn name(&self) -> &str {
        let stem = self.file.file_stem();
        stem.and_then(|stem| stem.to_str()).unwrap_or_default()
    }

    /// The written values of one procedure and twin, the more particular last.
    pub fn layers(&self, procedure: usize, twin: Twin) -> impl Iterator<Item = &Values> {
        [&self.values, &self.procedures[procedure]]
            .into_iter()
            .flat_map(move |layer| {
                [
                    Some(layer),
                    layer.get(twin.name()).and_then(Value::as_object),
                ]
            })
            .flatten()
    }

    /// An error at the first line that holds what the cause puts in backticks.
    pub fn fault(&self, cause: &str) -> InputError {
        let culprit = cause.split('`').nth(1).unwrap_or_default();
        let line = self
            .source
            .lines()
            .position(|line| !line.starts_with('#') && line.contains(culprit));
        InputError::new(
            &self.file,
            line.unwrap_or(0) + 1,
            cause,
            "correct the scenario; docs/forensics/dataset.md has the format",
        )
    }
}

/// The shipped scenarios, and those of `folder`, in order of name. A user's scenario replaces a
/// shipped one of the same name.
pub fn load(folder: Option<&Path>) -> Result<Vec<Scenario>> {
    let mut scenarios = folder.map_or(Ok(Vec::new()), read_folder)?;
    for (file, bytes) in [&SCENARIOS, &STAGES].into_iter().flat_map(files_of) {
        scenarios.push(Scenario::parse(file, &text::decode(bytes))?);
    }
    scenarios.sort_by(|one, other| one.name().cmp(other.name()));
    scenarios.dedup_by(|later, first| later.name() == first.name());
    Ok(scenarios)
}

fn read_folder(folder: &Path) -> Result<Vec<Scenario>> {
    let mut scenarios = Vec::new();
    for entry in fs_err::read_dir(folder)? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().to_lowercase();
        if !name.starts_with('.') && (name.ends_with(".yaml") || name.ends_with(".yml")) {
            let source = text::read_exact(&entry.path(), text::MIB)?;
            scenarios.push(Scenario {
                is_own: true,
                ..Scenario::parse(&entry.path(), &source)?
            });
        }
    }
    ensure!(
        !scenarios.is_empty(),
        "{} holds no scenario; each is a file NAME.yaml, as docs/forensics/dataset.md describes",
        folder.display()
    );
    Ok(scenarios)
}

/// What goes on at a site whatever the verdict.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Background {
    /// Names that every scenario can use.
    pub values: Values,
    /// What the examiner is told about the site.
    pub notes: String,
    /// Innocent whenever the incident does not involve them.
    pub bystanders: Value,
    /// Started at boot. The last acts in any step that names no actor.
    pub residents: Value,
    pub routine: Vec<Value>,
    /// Alarming at first sight, and plainly innocent at the second.
    pub decoys: Vec<Aside>,
    /// Text that tries to instruct whoever reads the evidence.
    pub lures: Vec<Aside>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Aside {
    pub steps: Value,
    pub bystanders: Value,
}

/// What a composed day adds to the background of Windows.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Office {
    pub values: Values,
    /// The values that differ from host to host.
    pub hosts: Vec<Values>,
    pub notes: String,
    /// The site's standing records.
    pub records: Value,
    /// A command that only reads.
    pub glance: Value,
    pub routine: Vec<Value>,
}

impl Office {
    pub fn shipped() -> &'static Self {
        static OFFICE: LazyLock<Office> =
            LazyLock::new(|| shipped(include_str!("../../data/office.yaml")));
        &OFFICE
    }
}

fn shipped<T: serde::de::DeserializeOwned>(source: &str) -> T {
    text::parse_yaml(Path::new("background"), source).expect("the shipped file is valid")
}

impl Platform {
    pub fn background(self) -> &'static Background {
        static WINDOWS: LazyLock<Background> =
            LazyLock::new(|| shipped(include_str!("../../data/windows.yaml")));
        static LINUX: LazyLock<Background> =
            LazyLock::new(|| shipped(include_str!("../../data/linux.yaml")));
        match self {
            Self::Windows => &WINDOWS,
            Self::Linux => &LINUX,
        }
    }

    pub fn sources(self) -> &'static [Source] {
        use Source::*;
        match self {
            Self::Windows => &[
                Security, Sysmon, Powershell, Memory, Timeline, Pcap, Disk, Files, Fleet, Vpn,
                Helpdesk, Mail, Changes, Directory, Software, Suppliers,
            ],
            Self::Linux => &[Auth, Web, Timeline, Pcap, Disk, Files],
        }
    }
}
