//! Prefetch files, formats 17 (Windows XP) to 31 (Windows 11).

use jiff::Timestamp;
use serde::Serialize;

use crate::bytes::{Bytes, filetime, utf16_list, utf16_until_nul};
use crate::formats::flatten::typed_events;
use crate::problem::records;
use crate::{At, Event, EvidenceFile, Problem, Records};

const LARGEST: usize = 32 << 20;
/// Windows allows 26 drive letters; more volumes than this means damage.
const MOST_VOLUMES: usize = 256;

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Prefetch {
    pub version: u32,
    pub compressed: bool,
    /// The program's name, cut to 29 characters by Windows.
    pub executable: String,
    /// The loaded file that has that name.
    pub path: Option<String>,
    /// The hash of the program's path, as in the name of the prefetch file.
    pub hash: String,
    pub run_count: u32,
    /// Latest first. Formats before 26 keep one, later ones up to eight.
    pub last_runs: Vec<Timestamp>,
    pub volumes: Vec<Volume>,
    /// The files that the program loaded in its first seconds.
    pub filenames: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Volume {
    pub path: String,
    pub serial: String,
    pub created: Option<Timestamp>,
}

pub fn parse(file: &EvidenceFile) -> Result<Prefetch, Problem> {
    let stored = file.bytes(LARGEST as u64)?;
    let compressed = stored.starts_with(b"MAM");
    let bytes = if compressed {
        decompress(file, &stored)?
    } else {
        stored
    };
    if !bytes.has_at(4, b"SCCA") {
        return Err(file.unreadable("not a prefetch file"));
    }
    if bytes.size_at(12).is_none_or(|size| bytes.len() < size) {
        return Err(file.cut(bytes.len() as u64, "it is shorter than its header says"));
    }
    let version = bytes.u32_at(0).unwrap_or(0);
    let layout = Layout::of(version, &bytes)
        .ok_or_else(|| file.unreadable(format_args!("prefetch format {version} is unknown")))?;
    read(&bytes, version, compressed, &layout)
        .ok_or_else(|| file.damaged(At::File, "a section lies outside the file"))
}

pub(crate) fn events(file: &EvidenceFile) -> Records<Event> {
    typed_events(file, records(Ok([parse(file)])), |prefetch| {
        prefetch.last_runs.first().copied()
    })
}

fn decompress(file: &EvidenceFile, stored: &[u8]) -> Result<Vec<u8>, Problem> {
    let cut = || file.cut(stored.len() as u64, "the compressed data ends early");
    let size = stored.size_at(4).ok_or_else(cut)?;
    if size > LARGEST {
        return Err(file.damaged(
            At::Offset(4),
            "the size after decompression is not plausible",
        ));
    }
    // The top bit of the signature's last byte announces a checksum.
    let data = stored
        .get(if stored[3] & 0x80 == 0 { 8 } else { 12 }..)
        .ok_or_else(cut)?;
    // The decoder stops at the last byte, with the bits that it has fetched ahead still unused.
    match xpress_huffman::decompress(&[data, &[0]].concat(), size) {
        Ok(bytes) if bytes.len() >= size => Ok(bytes),
        Ok(_) | Err(xpress_huffman::Error::TruncatedTable) => Err(cut()),
        Err(error) => Err(file.damaged(At::File, format_args!("cannot decompress: {error:?}"))),
    }
}

/// What differs between the formats.
struct Layout {
    runs_at: usize,
    runs: usize,
    count_at: usize,
    volume_size: usize,
}

impl Layout {
    fn of(version: u32, bytes: &[u8]) -> Option<Self> {
        let (runs_at, runs, count_at, volume_size) = match version {
            17 => (120, 1, 144, 40),
            23 => (128, 1, 152, 104),
            26 => (128, 8, 208, 104),
            // Later builds of Windows 10 shortened the header, which the first offset shows.
            30 | 31 if bytes.u32_at(84) == Some(296) => (128, 8, 200, 96),
            30 | 31 => (128, 8, 208, 96),
            _ => return None,
        };
        Some(Self {
            runs_at,
            runs,
            count_at,
            volume_size,
        })
    }
}

fn read(bytes: &[u8], version: u32, compressed: bool, layout: &Layout) -> Option<Prefetch> {
    let executable = utf16_until_nul(bytes.span(16, 60)?);
    let filenames = utf16_list(bytes.span(bytes.size_at(100)?, bytes.size_at(104)?)?);
    let section = bytes.get(bytes.size_at(108)?..)?;
    let volume = |number: usize| {
        let entry = section.span(number * layout.volume_size, layout.volume_size)?;
        Some(Volume {
            path: utf16_until_nul(
                section.span(entry.size_at(0)?, usize::from(entry.u16_at(4)?) * 2)?,
            ),
            serial: format!("{:08X}", entry.u32_at(16)?),
            created: filetime(entry.u64_at(8)?),
        })
    };
    let volumes = bytes.size_at(112).filter(|&count| count <= MOST_VOLUMES)?;
    let runs = bytes
        .span(layout.runs_at, 8 * layout.runs)?
        .as_chunks()
        .0
        .iter();
    let is_program = |path: &&String| {
        path.rsplit('\\')
            .next()
            .is_some_and(|name| name.starts_with(&executable))
    };
    Some(Prefetch {
        version,
        compressed,
        // The shortest, since `APP.EXE.MUI` and `APP.EXE.CONFIG` start alike.
        path: filenames
            .iter()
            .filter(is_program)
            .min_by_key(|path| path.len() - path.rfind('\\').unwrap_or(0))
            .cloned(),
        hash: format!("{:08X}", bytes.u32_at(76)?),
        run_count: bytes.u32_at(layout.count_at)?,
        last_runs: runs
            .filter_map(|&run| filetime(u64::from_le_bytes(run)))
            .collect(),
        volumes: (0..volumes).map(volume).collect::<Option<_>>()?,
        executable,
        filenames,
    })
}
