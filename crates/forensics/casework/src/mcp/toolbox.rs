//! The tools over one piece of evidence: each call is run within the bounds and signed into the
//! ledger.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use evidence::EvidenceFile;
use jiff::Timestamp;
use ledger::Ledger;
use serde_json::{Map, Value, json};
use suite::Digest;

use crate::mcp::Settings;
use crate::mcp::bounds::{Bounds, Input, sha256};
use crate::mcp::casebook::{Call, Casebook, Entry};
use crate::mcp::intel::Intel;
use crate::mcp::page::{self, Page, Selection};
use crate::mcp::program::{Package, Workbench};
use crate::mcp::spool::{self, Execution, Sink, Spool};
use crate::mcp::tools::{Arguments, Job, Reader, TOOLS};

/// The ledger's folder, under the output folder.
pub const LEDGER: &str = "ledger";
pub(crate) const OWN_VERSION: &str = concat!("siftloop ", env!("CARGO_PKG_VERSION"));
/// Raised when the same input gives other records, so that stored ones are not used again.
const RECORD_FORMAT: u32 = 2;
const MAX_ARGUMENT_BYTES: usize = 1 << 20;

pub struct Toolbox {
    pub(crate) bounds: Bounds,
    pub(crate) casebook: Casebook,
    pub(crate) intel: Intel,
    settings: Settings,
    ledger: Ledger,
    /// Tells this evidence's rows from those of other evidence that was given the same output.
    case: String,
    /// Fields that every row carries.
    pub context: Map<String, Value>,
    versions: BTreeMap<&'static str, String>,
    selection: Selection,
    /// The execution of the call in progress.
    current: Option<Execution>,
}

impl Toolbox {
    pub fn open(evidence: &Path, out: &Path, settings: Settings) -> Result<Self> {
        let intel = Intel::new(&settings)?;
        let bounds = Bounds::new(evidence, out, Duration::from_secs(settings.timeout))?;
        let ledger = Ledger::open(bounds.folder(LEDGER)?)?;
        ledger.check_signer()?;
        let case = Digest::of(bounds.evidence().as_os_str().as_encoded_bytes()).short();
        Ok(Self {
            casebook: Casebook::of(&ledger.rows()?, &case)?,
            bounds,
            intel,
            settings,
            ledger,
            case,
            context: Map::new(),
            versions: BTreeMap::new(),
            selection: Selection::default(),
            current: None,
        })
    }

    /// Sets the rules that `sigma_scan` uses when it is given none.
    pub fn use_sigma(&mut self, path: &Path) {
        self.settings.sigma = Some(path.to_owned());
    }

    pub fn ledger(&self) -> &Ledger {
        &self.ledger
    }

    /// The files under a path, with those inside its containers.
    pub fn input(&self, path: &str) -> Result<Input> {
        let mut input = self.bounds.input(path)?;
        self.bounds.open_containers(&mut input)?;
        Ok(input)
    }

    /// Whether an outside program is installed.
    pub(crate) fn has(&mut self, package: &Package) -> bool {
        self.version(Some(package)).is_ok()
    }

    /// Each evidence file's SHA-256 by its name, from a new reading of every byte.
    pub fn rehash(&mut self) -> Result<BTreeMap<String, Digest>> {
        let files = self.bounds.input("")?.files;
        let paths = Vec::from_iter(files.iter().map(|file| &file.path));
        paths.iter().for_each(|path| self.bounds.forget(path));
        let names = files.iter().map(|file| file.name.to_string());
        Ok(names.zip(self.bounds.hashes(&paths)?).collect())
    }

    pub fn executions(&self) -> &[Execution] {
        &self.casebook.executions
    }

    /// Calls a tool. No answer is given unless its row is in the ledger.
    pub fn call(&mut self, name: &str, arguments: Arguments) -> Result<Value> {
        let started = Timestamp::now();
        let written = serde_json::to_string(&arguments)?;
        let answer = match TOOLS.iter().find(|tool| tool.name == name) {
            _ if written.len() > MAX_ARGUMENT_BYTES => Err(anyhow::anyhow!(
                "the arguments are over 1 MiB; give large rules by their path"
            )),
            Some(tool) => (tool.call)(self, arguments),
            None => Err(anyhow::anyhow!("there is no tool `{name}`")),
        };
        let call = Call {
            tool: suite::text::clip(name, 100),
            arguments: suite::text::clip(&written, MAX_ARGUMENT_BYTES),
            started,
            execution: self.current.take(),
            error: answer
                .as_ref()
                .err()
                .map(|error| suite::text::clip(&format!("{error:#}"), 2000)),
        };
        self.note(Entry::ToolCall(call))?;
        answer.map(page::bounded)
    }

    pub(crate) fn note(&mut self, entry: Entry) -> Result<()> {
        let mut body = json!(entry);
        body["case"] = json!(self.case);
        let kind = body["event"].as_str().unwrap_or_default().to_owned();
        self.sign(&kind, body, &entry.summary())?;
        self.casebook.apply(entry);
        Ok(())
    }

    /// Adds a row to the ledger, with the context and a summary for people. Gives its hash.
    pub fn sign(&self, kind: &str, mut body: Value, summary: &str) -> Result<Digest> {
        for (name, value) in &self.context {
            if body.get(name).is_none() {
                body[name] = value.clone();
            }
        }
        body["summary"] = suite::text::clip(summary, 200).into();
        Ok(self.ledger.append(kind, &body)?.hash)
    }

    pub(crate) fn read<T: Reader>(
        &mut self,
        mut reader: T,
        path: &str,
        page: &Page,
    ) -> Result<Value> {
        let mut input = self.bounds.input(path)?;
        if reader.opens_containers() {
            self.bounds.open_containers(&mut input)?;
        }
        if input.is_folder && !T::FORMATS.is_empty() {
            input.files.retain(|file| T::FORMATS.contains(&file.format));
            ensure!(
                !input.files.is_empty(),
                "`{path}` holds no file that {} reads; `list_evidence` names the tools for each file",
                T::NAME
            );
        }
        reader.prepare(&mut input, &self.bounds, &self.settings)?;
        let tool_version = self.version(T::package(&input))?;
        let files = input.files.iter();
        let contents = if T::READS_CONTENT {
            let paths = Vec::from_iter(files.clone().map(|file| &file.path));
            self.bounds.hashes(&paths)?
        } else {
            let outline = |file: &EvidenceFile| Digest::of_json(&(file.size, file.format));
            files.clone().map(outline).collect()
        };
        let files = Vec::from_iter(files.map(|file| &file.name).zip(contents));
        let id = Execution::name(&(T::NAME, RECORD_FORMAT, &tool_version, &reader, &files));
        let execution = match self.intact(&id) {
            Some(execution) => execution.clone(),
            None => {
                let (path, input_sha256) = match files[..] {
                    [(name, content)] if T::READS_CONTENT => (name.to_string(), content),
                    _ if path.is_empty() => (".".to_owned(), Digest::of_json(&files)),
                    _ => (path.to_owned(), Digest::of_json(&files)),
                };
                let tool = T::NAME.to_owned();
                let blank = Execution {
                    id,
                    tool,
                    tool_version,
                    path,
                    input_sha256,
                    ..Execution::default()
                };
                self.execute(&reader, &input, blank)?
            }
        };
        self.answer(execution, page)
    }

    fn execute(&self, reader: &impl Reader, input: &Input, blank: Execution) -> Result<Execution> {
        let mut sink = self.sink(blank)?;
        reader.read(&mut Job {
            input,
            bounds: &self.bounds,
            settings: &self.settings,
            workbench: &mut self.workbench()?,
            sink: &mut sink,
        })?;
        if let Some(problem) = sink.unreadable.take().filter(|_| sink.execution.total == 0) {
            bail!(problem);
        }
        input.problems().for_each(|problem| sink.problem(problem));
        sink.finish(self.bounds.out())
    }

    pub(crate) fn sink(&self, blank: Execution) -> Result<Sink> {
        Sink::new(&self.bounds.folder(spool::FOLDER)?, blank)
    }

    pub(crate) fn answer(&mut self, execution: Execution, page: &Page) -> Result<Value> {
        let spool = Spool::of(self.bounds.out(), &execution);
        // What was just written need not be read again to be trusted.
        if self.casebook.execution(&execution.id).is_none() {
            for (name, digest) in &execution.outputs {
                self.bounds.vouch(&self.bounds.out().join(name), *digest)?;
            }
        }
        let answer = page.answer(&execution, &spool, &mut self.selection);
        self.current = Some(execution);
        answer
    }

    fn workbench(&self) -> Result<Workbench> {
        Workbench::new(
            self.bounds.out(),
            Duration::from_secs(self.settings.timeout),
        )
    }

    fn version(&mut self, package: Option<&Package>) -> Result<String> {
        let Some(package) = package else {
            return Ok(OWN_VERSION.to_owned());
        };
        if !self.versions.contains_key(package.name) {
            let version = self.workbench()?.version(package)?;
            self.versions
                .insert(package.name, format!("{OWN_VERSION}, {version}"));
        }
        Ok(self.versions[package.name].clone())
    }

    /// An earlier execution, if its outputs still have the hashes that the ledger signed.
    pub(crate) fn intact(&mut self, id: &str) -> Option<&Execution> {
        let execution = self.casebook.execution(id)?;
        let names = execution.outputs.keys();
        let paths = Vec::from_iter(names.map(|name| self.bounds.out().join(name)));
        let now = self.bounds.hashes(&paths).ok()?;
        execution.outputs.values().eq(&now).then_some(execution)
    }

    /// Writes reports into the output folder, and gives their hashes. A file there whose hash the
    /// ledger does not know is somebody's own work, and is set aside.
    pub fn publish(&self, files: Vec<(&str, String)>) -> Result<BTreeMap<String, Digest>> {
        let rows = self.ledger.rows()?;
        let mut digests = BTreeMap::new();
        for (name, text) in files {
            let (path, digest) = (self.bounds.out().join(name), Digest::of(&text));
            let is_signed = |old: &Digest| {
                let old = json!(old);
                rows.iter().any(|row| row.body["reports"][name] == old)
            };
            let old = path.is_file().then(|| sha256(&path)).transpose()?;
            if let Some(old) = old.filter(|old| *old != digest && !is_signed(old)) {
                let aside = path.with_file_name(format!("edited-{}-{name}", old.short()));
                fs_err::rename(&path, &aside)?;
                log::warn!(
                    "{name} was not written by siftloop; it is kept as {}",
                    aside.display()
                );
            }
            suite::atomic::write_durable(&path, text)?;
            digests.insert(name.to_owned(), digest);
        }
        Ok(digests)
    }
}
