//! An open case: its folder, its toolbox and its ledger, held by one process at a time.

use std::path::{Path, PathBuf};

use crate::findings::Finding;
use crate::mcp::{Assessed, Toolbox};
use anyhow::{Context, Result, ensure};
use ledger::{Ledger, Row};
use serde_json::{Map, Value, json};
use suite::{Artifacts, Digest, Hold, Store};

use crate::investigate::engines::{Mode, Setup};
use crate::investigate::record::{FORMAT, Opening, State, Step};

const INSTRUCTIONS: &str = "engines/instructions";

pub struct Case {
    pub out: PathBuf,
    pub toolbox: Toolbox,
    pub state: State,
    pub setup: Setup,
    _hold: Hold,
}

/// What a new case is opened with.
pub struct Intake {
    pub evidence: PathBuf,
    pub mode: Mode,
    pub question: String,
    pub setup: Setup,
    pub instructions: Artifacts,
    pub sigma: Option<PathBuf>,
    pub reverifies: Option<Digest>,
}

/// The rows of the case in `out`; none if there is no case.
pub fn rows_in(out: &Path) -> Result<Vec<Row>> {
    Ledger::open(out.join(crate::mcp::LEDGER))?.rows()
}

fn no_case(out: &Path) -> String {
    format!(
        "{} holds no case; open one with `siftloop investigate --evidence DIR --out DIR`",
        out.display()
    )
}

pub fn require_state(out: &Path, rows: &[Row]) -> Result<State> {
    State::of(rows)?.with_context(|| no_case(out))
}

fn hold(out: &Path) -> Result<Hold> {
    Store::open(&out.join("engines/.siftloop"))?.hold("investigate")
}

/// What every row says of the conditions under which it was made.
fn conditions(mode: Mode, setup: &Setup) -> Map<String, Value> {
    let is_off = setup
        .sandbox
        .as_ref()
        .is_some_and(|sandbox| *sandbox == "off" || *sandbox == false);
    let sandbox = match mode {
        Mode::Baseline => "none: no model runs".to_owned(),
        _ if is_off => "off".to_owned(),
        _ if cfg!(target_os = "macos") => "Seatbelt".to_owned(),
        _ => duct::cmd!("bwrap", "--version")
            .read()
            .unwrap_or_else(|_| "missing".to_owned()),
    };
    let versions = json!({
        "siftloop": env!("CARGO_PKG_VERSION"),
        "sandbox": sandbox,
        "kernel": rustix::system::uname().release().to_string_lossy(),
    });
    Map::from_iter([
        ("mode".to_owned(), json!(mode)),
        ("versions".to_owned(), versions),
    ])
}

impl Case {
    pub fn open(out: &Path, intake: Intake) -> Result<Self> {
        intake
            .sigma
            .as_deref()
            .map(crate::mcp::RulePack::read)
            .transpose()?;
        let mut toolbox = Toolbox::open(&intake.evidence, out, Default::default())?;
        let hold = hold(out)?;
        ensure!(
            toolbox.ledger().rows()?.is_empty(),
            "{} already holds a ledger; name a new folder with --out",
            out.display()
        );
        let hashes = toolbox.rehash()?;
        ensure!(
            !hashes.is_empty(),
            "{} holds no file to examine",
            intake.evidence.display()
        );
        // A copy, so that the case goes on under the instructions with which it opened.
        let folder = out.join(INSTRUCTIONS);
        if folder.exists() {
            fs_err::remove_dir_all(&folder)?;
        }
        intake.instructions.write_to(&folder)?;
        let opening = Opening {
            format: FORMAT,
            evidence: fs_err::canonicalize(&intake.evidence)?,
            hashes,
            mode: intake.mode,
            question: intake.question,
            setup: serde_json::to_string(&intake.setup)?,
            instructions: intake.instructions.digest(),
            sigma: intake.sigma.map(fs_err::canonicalize).transpose()?,
            reverifies: intake.reverifies,
        };
        let mut case = Self::assemble(out, toolbox, State::new(opening.clone()), hold)?;
        case.note(Step::CaseInit(opening))?;
        Ok(case)
    }

    pub fn load(out: &Path) -> Result<Self> {
        ensure!(out.join(crate::mcp::LEDGER).exists(), no_case(out));
        let hold = hold(out)?;
        let state = require_state(out, &rows_in(out)?)?;
        let toolbox = Toolbox::open(&state.opening.evidence, out, Default::default())?;
        let case = Self::assemble(out, toolbox, state, hold)?;
        ensure!(
            Artifacts::read(&case.instructions())?.digest() == case.state.opening.instructions,
            "{} has changed since the case opened; restore it, or open a new case",
            case.instructions().display()
        );
        Ok(case)
    }

    fn assemble(out: &Path, mut toolbox: Toolbox, state: State, hold: Hold) -> Result<Self> {
        let setup = serde_json::from_str(&state.opening.setup)?;
        toolbox.context = conditions(state.opening.mode, &setup);
        Ok(Self {
            out: fs_err::canonicalize(out)?,
            toolbox,
            state,
            setup,
            _hold: hold,
        })
    }

    pub fn instructions(&self) -> PathBuf {
        self.out.join(INSTRUCTIONS)
    }

    /// Signs a step into the ledger, and then lets it change the state. Gives the row's hash.
    pub fn note(&mut self, step: Step) -> Result<Digest> {
        let body = json!(step);
        // A person's decision is filed as what it was.
        let kind = match &step {
            Step::Review(review) if review.approved => "approval".to_owned(),
            Step::Review(_) => "rejection".to_owned(),
            _ => body["step"].as_str().unwrap_or_default().to_owned(),
        };
        let summary = suite::text::clip(&step.summary(), 200);
        log::info!("{kind}: {summary}");
        let row = self.toolbox.sign(&kind, body, &summary)?;
        self.state.apply(step);
        Ok(row)
    }

    pub fn call(&mut self, tool: &str, arguments: Value) -> Result<Value> {
        self.toolbox.call(tool, serde_json::from_value(arguments)?)
    }

    /// Records a finding or its rejection, and gives the reasons for the latter.
    pub fn hold_to_the_rules(
        &mut self,
        engine: &str,
        finding: Finding,
    ) -> Result<(Assessed, Vec<String>)> {
        let (assessed, refusals) = self.toolbox.examine(finding.clone())?;
        let reasons: Vec<_> = refusals.iter().map(ToString::to_string).collect();
        let engine = engine.to_owned();
        self.note(match reasons.is_empty() {
            true => Step::Finding {
                engine,
                assessed: assessed.clone(),
            },
            false => Step::Rejection {
                engine,
                finding,
                reasons: reasons.clone(),
            },
        })?;
        Ok((assessed, reasons))
    }

    /// Reads every byte of the evidence again, and says whether it is as it was.
    pub fn is_evidence_intact(&mut self) -> Result<bool> {
        let (then, now) = (
            &self.state.opening.hashes,
            self.toolbox.rehash().unwrap_or_default(),
        );
        let altered = then
            .iter()
            .filter(|(name, hash)| now.get(*name) != Some(hash));
        let added = now.iter().filter(|(name, _)| !then.contains_key(*name));
        let changed = altered.chain(added).map(|(name, _)| name.clone()).collect();
        self.note(Step::EvidenceHashRecheck { changed })?;
        Ok(self.state.changed.is_empty())
    }
}
