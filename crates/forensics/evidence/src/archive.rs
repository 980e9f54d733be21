//! The entries of zip and tar archives, as streams. Nothing here writes a file.

use std::io::{self, Read, Seek};

use crate::bytes::{Bytes, read_up_to};
use crate::{At, EvidenceFile, Format, Problem};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Archive {
    Zip,
    /// Plain or gzipped.
    Tar,
}

/// One entry that is not a folder.
pub struct Entry<'a> {
    /// As the archive has it, so it may be absolute or hold `..`.
    pub name: String,
    /// The size that the archive states.
    pub size: u64,
    pub content: Content<'a>,
}

pub enum Content<'a> {
    File(&'a mut dyn Read),
    /// A link or a device, which holds no data.
    None,
    /// Why it cannot be read, such as a password.
    Closed(String),
}

impl Archive {
    /// The kind of archive that a file is, if it is one that we read.
    pub fn of(file: &EvidenceFile) -> Option<Self> {
        let mut head = Vec::new();
        if file.format == Format::Container {
            read_up_to(file.content().ok()?, 512, &mut head).ok()?;
        }
        let zip = head.starts_with(b"PK\x03\x04").then_some(Self::Zip);
        zip.or(head.has_at(257, b"ustar").then_some(Self::Tar))
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Zip => "zip",
            Self::Tar => "tar",
        }
    }

    /// Hands over the entries in order, for as long as `visit` returns true.
    pub fn visit(
        self,
        file: &EvidenceFile,
        visit: &mut dyn FnMut(Entry) -> bool,
    ) -> Result<(), Problem> {
        let read = match self {
            Self::Zip => visit_zip(file.seekable()?, visit),
            Self::Tar => visit_tar(file.reader()?, visit),
        };
        read.map_err(|error| file.failed(At::File, &error))
    }
}

fn visit_zip(file: std::fs::File, visit: &mut dyn FnMut(Entry) -> bool) -> io::Result<()> {
    let mut archive = zip::ZipArchive::new(io::BufReader::new(file))?;
    for index in 0..archive.len() {
        let name = archive.name_for_index(index);
        let name = name.map_or_else(|| format!("entry-{index}"), Into::into);
        let mut opened = archive.by_index(index);
        let (size, content) = match &mut opened {
            _ if name.ends_with(['/', '\\']) => continue,
            Ok(entry) if entry.is_symlink() => (0, Content::None),
            Ok(entry) => (entry.size(), Content::File(entry)),
            Err(error) => (0, Content::Closed(error.to_string())),
        };
        if !visit(Entry {
            name,
            size,
            content,
        }) {
            break;
        }
    }
    let (start, distinct) = (archive.central_directory_start(), archive.len());
    match listed(archive.into_inner(), start)?.saturating_sub(distinct) {
        0 => Ok(()),
        hidden => Err(io::Error::other(format!(
            "{hidden} entries are hidden by later ones of the same name"
        ))),
    }
}

/// How many entries a zip's directory lists. The library keeps only the last of each name.
fn listed(mut reader: io::BufReader<std::fs::File>, start: u64) -> io::Result<usize> {
    reader.seek(io::SeekFrom::Start(start))?;
    let (mut header, mut count) = ([0; 46], 0);
    while reader.read_exact(&mut header).is_ok() && header.starts_with(b"PK\x01\x02") {
        let lengths = [28, 30, 32].map(|at| i64::from(header.u16_at(at).unwrap_or(0)));
        reader.seek_relative(lengths.iter().sum())?;
        count += 1;
    }
    Ok(count)
}

fn visit_tar(reader: impl Read, visit: &mut dyn FnMut(Entry) -> bool) -> io::Result<()> {
    for entry in tar::Archive::new(io::BufReader::new(reader)).entries()? {
        let mut entry = entry?;
        let name = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
        let (kind, size) = (entry.header().entry_type(), entry.size());
        let content = match kind {
            _ if kind.is_dir() || kind.is_pax_global_extensions() => continue,
            _ if kind.is_file() || kind.is_gnu_sparse() || kind.is_contiguous() => {
                Content::File(&mut entry)
            }
            _ => Content::None,
        };
        if !visit(Entry {
            name,
            size,
            content,
        }) {
            break;
        }
    }
    Ok(())
}
