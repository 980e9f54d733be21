//! One evidence file, and the way from it to its parser.

use std::fmt::Display;
use std::io::{self, Read, Seek};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use fs_err::File;

use crate::bytes::read_up_to;
use crate::formats::{audit, fat, json, logs, pcap, plain, timeline};
use crate::gzip::{self, Unpacker};
use crate::windows::{evtx, mft, prefetch, registry};
use crate::{At, Event, Format, Problem, ProblemKind, Records, format};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct EvidenceFile {
    pub path: PathBuf,
    /// The path relative to the evidence folder, or the file name when the evidence is one file.
    pub name: Arc<str>,
    /// The size on disk.
    pub size: u64,
    /// The format of the content, after gzip is undone.
    pub format: Format,
    pub gzip: bool,
}

impl EvidenceFile {
    /// Detects the format of one file.
    pub fn open(path: &Path) -> io::Result<Self> {
        Self::named(
            path,
            &path.file_name().unwrap_or_default().to_string_lossy(),
        )
    }

    /// As `open`, with the name that events and problems will carry.
    pub fn named(path: &Path, name: &str) -> io::Result<Self> {
        let metadata = fs_err::metadata(path)?;
        if !metadata.is_file() {
            let message = format!("{} is not a regular file", path.display());
            return Err(io::Error::new(io::ErrorKind::InvalidInput, message));
        }
        let mut head = Vec::with_capacity(format::HEAD);
        read_up_to(File::open(path)?, format::HEAD, &mut head)?;
        let mut file = Self {
            path: path.to_owned(),
            name: name.into(),
            size: metadata.len(),
            format: Format::Binary,
            gzip: head.starts_with(gzip::MAGIC),
        };
        if file.gzip {
            head.clear();
            // A broken gzip stream is reported by whoever reads the file.
            let _ = read_up_to(file.content()?, format::HEAD, &mut head);
        }
        file.format = Format::detect(name, file.size, &head);
        Ok(file)
    }

    /// The file's records as events. Memory does not grow with the size of a log.
    pub fn events(&self) -> Records<Event> {
        match self.format {
            Format::Evtx => evtx::events(self),
            Format::JsonLines => json::line_events(self),
            Format::Json => json::document_events(self),
            Format::Volatility => json::volatility_events(self),
            Format::AuthLog => logs::syslog_events(self),
            Format::AuditLog => audit::events(self),
            Format::AccessLog => logs::access_events(self),
            Format::PlasoCsv => timeline::plaso_events(self),
            Format::Bodyfile => timeline::body_events(self),
            Format::Pcap => pcap::events(self),
            Format::Prefetch => prefetch::events(self),
            Format::Mft => mft::events(self),
            Format::Hive => registry::events(self),
            Format::FatImage => fat::events(self),
            Format::Text => plain::text_events(self),
            Format::Container | Format::Binary => plain::file_events(self),
        }
    }

    /// The file's content, with gzip undone. Reading fails where that unpacks like a bomb.
    pub fn content(&self) -> io::Result<Box<dyn Read + Send>> {
        let file = File::open(&self.path)?;
        Ok(match (self.gzip, self.format) {
            (false, _) => Box::new(file),
            // A genuine image can start with gigabytes of zeros.
            (true, Format::Container) => Box::new(Unpacker::new(file, format::CONTAINER_LIMIT)),
            (true, _) => Box::new(Unpacker::new(file, gzip::ALLOWANCE)),
        })
    }

    /// As `content`, for a parser.
    pub(crate) fn reader(&self) -> Result<Box<dyn Read + Send>, Problem> {
        self.content()
            .map_err(|error| self.failed(At::File, &error))
    }

    /// The content for a parser that seeks. A gzip file is unpacked into a nameless temporary one.
    pub(crate) fn seekable(&self) -> Result<std::fs::File, Problem> {
        let open = || {
            if !self.gzip {
                return Ok(File::open(&self.path)?.into_file());
            }
            let mut unpacked = tempfile::tempfile()?;
            io::copy(&mut self.content()?, &mut unpacked)?;
            unpacked.rewind().map(|()| unpacked)
        };
        open().map_err(|error| self.failed(At::File, &error))
    }

    /// The whole content, for formats that point back and forth and are small by nature.
    pub(crate) fn bytes(&self, limit: u64) -> Result<Vec<u8>, Problem> {
        let mut bytes = Vec::new();
        if self.size <= limit {
            bytes.reserve(self.size as usize);
            read_up_to(self.reader()?, limit as usize + 1, &mut bytes)
                .map_err(|error| self.failed(At::File, &error))?;
        }
        if self.size.max(bytes.len() as u64) > limit {
            let limit = limit >> 20;
            return Err(self.unreadable(format_args!("this format is read up to {limit} MiB")));
        }
        Ok(bytes)
    }

    pub(crate) fn event(&self, index: u64) -> Event {
        Event::new(self.name.clone(), self.format, index)
    }

    pub(crate) fn problem(&self, kind: ProblemKind, at: At, message: impl Display) -> Problem {
        Problem {
            source: self.name.clone(),
            at,
            kind,
            message: message.to_string(),
        }
    }

    pub(crate) fn damaged(&self, at: At, message: impl Display) -> Problem {
        self.problem(ProblemKind::Damaged, at, message)
    }

    pub(crate) fn cut(&self, length: u64, message: impl Display) -> Problem {
        self.problem(ProblemKind::Cut, At::Offset(length), message)
    }

    pub(crate) fn unreadable(&self, message: impl Display) -> Problem {
        self.problem(ProblemKind::Unreadable, At::File, message)
    }

    pub(crate) fn failed(&self, at: At, error: &io::Error) -> Problem {
        self.problem(ProblemKind::of(error), at, error)
    }
}
