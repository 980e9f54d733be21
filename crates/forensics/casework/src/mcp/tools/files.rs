//! The tools that take any file: the inventory, hashes and strings.

use crate::findings::Class;
use anyhow::{Context, Result};
use evidence::{EvidenceFile, Format};
use rayon::prelude::*;
use regex::RegexBuilder;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Job, Reader, artifacts, disk, memory};
use crate::mcp::page::Page;
use crate::mcp::spool::Sink;

/// The tools that read a format, the one to start with first.
pub fn tools_for(format: Format) -> &'static [&'static str] {
    match format {
        Format::Prefetch => &[artifacts::Prefetch::NAME],
        Format::Mft => &[artifacts::Mft::NAME],
        Format::Hive => &[artifacts::Registry::NAME, artifacts::Amcache::NAME],
        Format::Pcap => &[artifacts::Pcap::NAME],
        Format::Volatility => &[
            memory::Processes::NAME,
            memory::Connections::NAME,
            memory::InjectedCode::NAME,
            memory::Services::NAME,
        ],
        Format::FatImage => &[disk::ListFiles::NAME, disk::ExtractFile::NAME],
        Format::Container => &[
            disk::ListFiles::NAME,
            disk::ExtractFile::NAME,
            memory::Processes::NAME,
        ],
        Format::Text | Format::Binary => &[Strings::NAME, Hashes::NAME],
        _ => &[artifacts::EventLogs::NAME],
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListEvidence {}

impl Reader for ListEvidence {
    const NAME: &str = "list_evidence";
    const DESCRIPTION: &str = "The evidence files, those inside archives and disk images too, each with its format and the tools that read it. Start here.";
    const READS_CONTENT: bool = false;

    fn opens_containers(&self) -> bool {
        true
    }

    fn read(&self, job: &mut Job<'_>) -> Result<()> {
        job.input.files.iter().try_for_each(|file| {
            let (size, format) = (file.size, file.format);
            let body = json!({"size": size, "format": format, "tools": tools_for(format)});
            job.sink.locate(Class::Text, &file.name, None, body)
        })
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Hashes {}

impl Hashes {
    /// A file's record, in which it is called `path`.
    pub fn of(file: &EvidenceFile, path: &str) -> Result<Value> {
        let mut body = serde_json::to_value(evidence::hashes(file)?)?;
        body["path"] = json!(path);
        body["size"] = json!(file.size);
        Ok(body)
    }
}

impl Reader for Hashes {
    const NAME: &str = "compute_hashes";
    const DESCRIPTION: &str = "MD5, SHA-1 and SHA-256 of each file.";

    fn read(&self, job: &mut Job<'_>) -> Result<()> {
        for files in job.input.files.chunks(1024) {
            let bodies = files.par_iter().map(|file| Self::of(file, &file.name));
            for (file, body) in files.iter().zip(bodies.collect::<Result<Vec<_>>>()?) {
                job.sink.locate(Class::FileHash, &file.name, None, body)?;
            }
        }
        Ok(())
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Strings {
    /// A regular expression, in any case. Without one, every string is given.
    pub pattern: Option<String>,
    /// The fewest characters of a string; 6 by default.
    pub min_length: Option<usize>,
}

impl Strings {
    pub fn push(&self, files: &[EvidenceFile], sink: &mut Sink) -> Result<()> {
        let compile = |pattern: &str| RegexBuilder::new(pattern).case_insensitive(true).build();
        let pattern = (self.pattern.as_deref().map(compile).transpose())
            .context("`pattern` is no regular expression; `contains` takes plain text")?;
        let is_wanted = |text: &str| pattern.as_ref().is_none_or(|it| it.is_match(text));
        for file in files {
            for found in evidence::strings(file, self.min_length.unwrap_or(6)) {
                if let Some(found) = sink.keep(found).filter(|found| is_wanted(&found.text)) {
                    sink.locate(Class::Text, &file.name, None, found)?;
                }
            }
        }
        Ok(())
    }
}

impl Reader for Strings {
    const NAME: &str = "search_strings";
    const DESCRIPTION: &str = "ASCII and UTF-16 strings of any file, with their offsets. In a text file a string is a line.";

    /// All the strings of an image would fill a disk, so a search stores only its hits.
    fn narrow(&mut self, page: &mut Page) {
        self.pattern = self
            .pattern
            .take()
            .or(page.contains.as_deref().map(regex::escape));
    }

    fn read(&self, job: &mut Job<'_>) -> Result<()> {
        self.push(&job.input.files, job.sink)
    }
}
