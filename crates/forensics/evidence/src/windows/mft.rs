//! The NTFS master file table, with the times of `$STANDARD_INFORMATION` against `$FILE_NAME`.

use std::fs::File;
use std::io::BufReader;

use jiff::{SignedDuration, Timestamp};
use mft::attribute::{MftAttributeContent, MftAttributeType};
use mft::{MftEntry, MftParser};
use serde::Serialize;

use crate::bytes::Bytes;
use crate::formats::flatten::typed_events;
use crate::problem::{describe, records};
use crate::{At, Event, EvidenceFile, Format, Problem, Records};

const ROOT: u64 = 5;
/// The two attributes are written moments apart, and FAT sources round to two seconds.
const TOLERANCE: SignedDuration = SignedDuration::from_secs(2);

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Entry {
    pub entry: u64,
    pub sequence: u16,
    /// False for a deleted file.
    pub allocated: bool,
    pub directory: bool,
    /// From the volume's root, with backslashes. Empty when the entry has no name.
    pub path: String,
    pub size: u64,
    /// The names of alternate data streams.
    pub streams: Vec<String>,
    /// The times that any program can set.
    pub si: Times,
    /// The times that only the kernel sets.
    #[serde(rename = "fn")]
    pub file_name: Times,
    pub timestomp_signs: Vec<Sign>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
pub struct Times {
    pub created: Option<Timestamp>,
    pub modified: Option<Timestamp>,
    pub changed: Option<Timestamp>,
    pub accessed: Option<Timestamp>,
}

/// Signs of forged times. Installers and archive tools cause them too, so they prove nothing.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Sign {
    /// `$SI` says that the file was created over two seconds before `$FN` does.
    SiBeforeFn,
    /// The creation time of `$SI` has no fraction of a second, while that of `$FN` has.
    WholeSeconds,
}

/// One record a file. Unused entries are left out, and extension entries join their base entry.
pub fn entries(file: &EvidenceFile) -> Records<Entry> {
    records(open(file).map(|(mut parser, cut)| {
        let file = file.clone();
        (0..parser.get_entry_count())
            .filter_map(move |number| {
                let entry = read(&mut parser, number).transpose()?;
                Some(entry.map_err(|message| file.damaged(At::Record(number), message)))
            })
            .chain(cut.map(Err))
    }))
}

pub(crate) fn events(file: &EvidenceFile) -> Records<Event> {
    typed_events(file, entries(file), |entry| entry.si.modified)
}

type Parser = MftParser<BufReader<File>>;

/// The parser, and the problem if the table is cut.
fn open(file: &EvidenceFile) -> Result<(Parser, Option<Problem>), Problem> {
    let table = file.seekable()?;
    let size = table
        .metadata()
        .map_err(|error| file.failed(At::File, &error))?
        .len();
    let cut = || file.cut(size, "the table is shorter than its first entry says");
    if file.format == Format::Mft && size < 1024 {
        return Err(cut());
    }
    let mut parser =
        MftParser::from_read_seek(BufReader::with_capacity(8 << 10, table), Some(size))
            .map_err(|_| file.unreadable("not an NTFS master file table"))?;
    // The first entry describes the table itself.
    let is_cut = parser
        .get_entry(0)
        .is_ok_and(|first| size % first.data.len() as u64 != 0)
        || read(&mut parser, 0).is_ok_and(|first| {
            first.is_some_and(|first| first.path == "\\$MFT" && size < first.size)
        });
    Ok((parser, is_cut.then(cut)))
}

fn read(parser: &mut Parser, number: u64) -> Result<Option<Entry>, String> {
    let base = parser.get_entry(number).map_err(|error| describe(&error))?;
    if base.data.has_at(0, b"BAAD") || base.valid_fixup == Some(false) {
        return Err("the entry was only partly written".to_owned());
    }
    if !base.header.is_valid() || !base.header.is_base_record() {
        return Ok(None);
    }
    let extensions = parser.get_extension_entries(&base);
    let mut entry = Entry {
        entry: number,
        sequence: base.header.sequence,
        allocated: base.is_allocated(),
        directory: base.is_dir(),
        path: String::new(),
        size: 0,
        streams: Vec::new(),
        si: Times::default(),
        file_name: Times::default(),
        timestomp_signs: Vec::new(),
    };
    for record in std::iter::once(&base).chain(&extensions) {
        entry
            .add_attributes(record)
            .map_err(|error| describe(&error))?;
    }
    if let Some(name) = mft::entry::find_best_name_attribute_in(&base, &extensions) {
        entry.file_name = Times::new([
            name.created,
            name.modified,
            name.mft_modified,
            name.accessed,
        ]);
        entry.path.push('\\');
        if number != ROOT {
            let path = parser.get_full_path_for_name(&base, &name);
            entry
                .path
                .push_str(&path.to_string_lossy().replace('/', "\\"));
        }
    } else if !entry.allocated && entry.si == Times::default() {
        return Ok(None);
    }
    entry.timestomp_signs = signs(&entry.si, &entry.file_name);
    Ok(Some(entry))
}

impl Entry {
    fn add_attributes(&mut self, record: &MftEntry) -> mft::err::Result<()> {
        let wanted = vec![
            MftAttributeType::StandardInformation,
            MftAttributeType::DATA,
        ];
        for attribute in record.iter_attribute_records_matching(Some(wanted)) {
            let (header, bytes) = attribute?;
            if header.type_code == MftAttributeType::StandardInformation {
                if let Some(si) =
                    MftAttributeContent::from_record(bytes, &header)?.as_standard_info()
                {
                    self.si = Times::new([si.created, si.modified, si.mft_modified, si.accessed]);
                }
            } else if !header.is_continuation() {
                match header.name_size {
                    0 => self.size = header.value_size(),
                    _ => self.streams.push(header.name.to_utf8_string()),
                }
            }
        }
        Ok(())
    }
}

impl Times {
    fn new(times: [Timestamp; 4]) -> Self {
        const UNSET: Timestamp = Timestamp::constant(-11_644_473_600, 0);
        let [created, modified, changed, accessed] =
            times.map(|time| (time != UNSET).then_some(time));
        Self {
            created,
            modified,
            changed,
            accessed,
        }
    }
}

fn signs(si: &Times, file_name: &Times) -> Vec<Sign> {
    let Some((si, file_name)) = si.created.zip(file_name.created) else {
        return Vec::new();
    };
    let whole = si.subsec_nanosecond() == 0 && file_name.subsec_nanosecond() != 0;
    [
        (Sign::SiBeforeFn, si.duration_until(file_name) > TOLERANCE),
        (Sign::WholeSeconds, whole),
    ]
    .into_iter()
    .filter_map(|(sign, holds)| holds.then_some(sign))
    .collect()
}
