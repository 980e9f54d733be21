//! A tool's records on disk, one JSON object a line, beside an index of where each line starts.
//! Pages and citations are read from there, so no file is parsed twice and memory stays flat.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use crate::findings::{Class, RecordId};
use anyhow::Result;
use evidence::{Problem, ProblemKind};
use jiff::Timestamp;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use sha2::{Digest as _, Sha256};
use suite::Digest;
use tempfile::NamedTempFile;

use crate::mcp::page;

const SUMMARY_BYTES: usize = 16_000;
pub const FOLDER: &str = "records";
const LISTED_PROBLEMS: usize = 10;
/// How much of the records is in memory while they are searched.
const BATCH_BYTES: u64 = 2 << 20;

/// One run of a tool over one input. Its id hashes the tool, its version and options, and the
/// input, so the same work has the same id wherever it is done.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Execution {
    pub id: String,
    pub tool: String,
    pub tool_version: String,
    pub path: String,
    /// For several files, the hash of their names and hashes.
    pub input_sha256: Digest,
    pub total: u64,
    /// What the tool says of the input as a whole.
    pub summary: Map<String, Value>,
    /// The records or files that were lost.
    pub damaged: u64,
    /// Whether a file ends before its format says that it should.
    pub cut: bool,
    /// The first few of those problems.
    pub problems: Vec<String>,
    /// The hash of each file that it wrote, by its path under the output folder.
    pub outputs: BTreeMap<String, Digest>,
}

impl Execution {
    pub(crate) fn name(identity: &impl Serialize) -> String {
        format!("R{}", hex::encode(&Digest::of_json(identity).0[..5]))
    }

    pub(crate) fn spool_name(&self) -> String {
        format!("{FOLDER}/{}.jsonl", self.id)
    }
}

/// A record's body, with where and when it is from.
#[derive(Serialize)]
pub struct Located<'a, T> {
    pub source: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time: Option<Timestamp>,
    #[serde(flatten)]
    pub body: T,
}

#[derive(Serialize)]
struct Line<T> {
    id: String,
    artifact: Class,
    #[serde(flatten)]
    body: T,
}

/// Takes a tool's records as it makes them.
pub struct Sink {
    pub execution: Execution,
    lines: BufWriter<NamedTempFile>,
    index: BufWriter<NamedTempFile>,
    hasher: Sha256,
    line: Vec<u8>,
    offset: u64,
    /// The first file that could not be read at all.
    pub unreadable: Option<Problem>,
}

impl Sink {
    pub fn new(folder: &Path, execution: Execution) -> Result<Self> {
        let file = || NamedTempFile::with_prefix_in(suite::atomic::PARTIAL, folder);
        Ok(Self {
            execution,
            lines: BufWriter::with_capacity(256 << 10, file()?),
            index: BufWriter::new(file()?),
            hasher: Sha256::new(),
            line: Vec::new(),
            offset: 0,
            unreadable: None,
        })
    }

    pub fn push(&mut self, artifact: Class, body: impl Serialize) -> Result<()> {
        let (execution, index) = (self.execution.id.as_str(), self.execution.total);
        let id = RecordId { execution, index }.to_string();
        self.line.clear();
        serde_json::to_writer(&mut self.line, &Line { id, artifact, body })?;
        self.line.push(b'\n');
        self.hasher.update(&self.line);
        self.lines.write_all(&self.line)?;
        self.index.write_all(&self.offset.to_le_bytes())?;
        self.offset += self.line.len() as u64;
        self.execution.total += 1;
        Ok(())
    }

    /// Pushes a body that does not itself say where it is from.
    pub fn locate(
        &mut self,
        artifact: Class,
        source: &str,
        time: Option<Timestamp>,
        body: impl Serialize,
    ) -> Result<()> {
        self.push(artifact, Located { source, time, body })
    }

    /// The record, or nothing once its problem is noted.
    pub fn keep<T>(&mut self, record: Result<T, Problem>) -> Option<T> {
        record.map_err(|problem| self.problem(problem)).ok()
    }

    pub fn problem(&mut self, problem: Problem) {
        let is_first_cut = problem.kind == ProblemKind::Cut && !self.execution.cut;
        if is_first_cut || self.execution.problems.len() < LISTED_PROBLEMS {
            let words = suite::text::clip(&problem.to_string(), 300);
            self.execution.problems.push(words);
        }
        match problem.kind {
            ProblemKind::Cut => self.execution.cut = true,
            ProblemKind::Damaged => self.execution.damaged += 1,
            ProblemKind::Unreadable => {
                self.execution.damaged += 1;
                self.unreadable.get_or_insert(problem);
            }
        }
    }

    pub fn summarise(&mut self, name: &str, value: impl Serialize) -> Result<()> {
        let value = serde_json::to_value(value)?;
        self.execution.summary.insert(name.to_owned(), value);
        Ok(())
    }

    pub fn finish(mut self, out: &Path) -> Result<Execution> {
        let name = self.execution.spool_name();
        let path = out.join(&name);
        let flushed =
            |writer: BufWriter<_>| writer.into_inner().map_err(|error| error.into_error());
        flushed(self.index)?.persist(path.with_extension("index"))?;
        flushed(self.lines)?.persist(path)?;
        let digest = Digest(self.hasher.finalize().into());
        self.execution.outputs.insert(name, digest);
        let summary = std::mem::take(&mut self.execution.summary).into();
        self.execution.summary = serde_json::from_value(page::shrink(summary, SUMMARY_BYTES))?;
        Ok(self.execution)
    }
}

/// The stored records of one execution.
pub struct Spool {
    path: PathBuf,
}

impl Spool {
    pub fn of(out: &Path, execution: &Execution) -> Self {
        let path = out.join(execution.spool_name());
        Self { path }
    }

    /// The lines from the record numbered `first` on, which must exist.
    pub fn lines_from(&self, first: u64) -> Result<impl Iterator<Item = Result<String>> + use<>> {
        let mut offset = [0; 8];
        if first > 0 {
            let index = fs_err::File::open(self.path.with_extension("index"))?;
            index.file().read_exact_at(&mut offset, first * 8)?;
        }
        let mut file = fs_err::File::open(&self.path)?;
        file.seek(SeekFrom::Start(u64::from_le_bytes(offset)))?;
        Ok(BufReader::new(file).lines().map(|line| Ok(line?)))
    }

    /// What `pick` makes of each line and its number, in order. It works on all cores.
    pub fn select<T: Send>(
        &self,
        pick: impl Fn(u64, &str) -> Result<Option<T>> + Sync,
        picked: &mut Vec<T>,
    ) -> Result<()> {
        let mut file = BufReader::new(fs_err::File::open(&self.path)?);
        let (mut batch, mut first) = (Vec::new(), 0);
        while file.by_ref().take(BATCH_BYTES).read_to_end(&mut batch)? > 0 {
            file.read_until(b'\n', &mut batch)?;
            let lines = Vec::from_iter((first..).zip(str::from_utf8(&batch)?.lines()));
            let chosen = lines
                .par_iter()
                .filter_map(|(number, line)| pick(*number, line).transpose());
            picked.extend(chosen.collect::<Result<Vec<_>>>()?);
            first += lines.len() as u64;
            batch.clear();
        }
        Ok(())
    }

    pub fn line(&self, index: u64) -> Result<String> {
        let line = self.lines_from(index)?.next();
        line.unwrap_or_else(|| Err(anyhow::anyhow!("{} is cut short", self.path.display())))
    }
}
