//! Reads the records of one evidence file that reports point at. What cannot be read is left out.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::Path;

use evidence::indicators::Ioc;
use evidence::{At, Event, EvidenceFile, Format};
use suite::excerpt::REACH;
use suite::text::MIB;

use crate::grader::report::wording::pattern;

/// Records and lines are reached by reading up to them, so later ones are only named.
const MAX_RECORDS: usize = 200_000;
const MAX_BYTES: u64 = 256 * MIB;
/// A busy second has many records.
const MAX_AT_A_TIME: usize = 50;

#[derive(Default)]
pub struct Wanted {
    /// Of lines or records, or the ids that Windows gives its events.
    pub numbers: BTreeSet<u64>,
    pub times: BTreeSet<String>,
    /// The values whose first record is wanted, and where that is, if it is known.
    pub values: BTreeSet<Ioc>,
    pub places: BTreeMap<Ioc, At>,
}

#[derive(Clone)]
pub struct Record {
    pub at: At,
    pub text: String,
}

#[derive(Default)]
pub struct Records {
    by_number: HashMap<u64, Vec<Record>>,
    by_time: HashMap<String, Vec<Record>>,
    by_value: BTreeMap<Ioc, Record>,
}

impl Records {
    pub fn read(path: &Path, mut wanted: Wanted) -> Option<Self> {
        let file = EvidenceFile::open(path).ok()?;
        let unplaced = wanted
            .values
            .iter()
            .filter(|it| !wanted.places.contains_key(it));
        let unplaced = Vec::from_iter(unplaced.cloned());
        if !unplaced.is_empty() && file.size <= MAX_BYTES {
            let found = evidence::search(path, &unplaced, None).ok()?.places;
            let placed = unplaced.into_iter().zip(found);
            wanted
                .places
                .extend(placed.filter_map(|(ioc, place)| Some((ioc, place?.at))));
        }
        let mut records = Self::default();
        if has_lines(file.format) || matches!(file.format, Format::Json | Format::Volatility) {
            records.read_lines(&file, &wanted);
        }
        records.read_events(&file, &wanted);
        for (ioc, at) in wanted.places {
            if let (At::Offset(offset), false) =
                (at, file.gzip || records.by_value.contains_key(&ioc))
            {
                let text = read_window(path, offset).unwrap_or_default();
                records.by_value.insert(ioc, Record { at, text });
            }
        }
        Some(records)
    }

    pub fn numbered(&self, number: u64) -> &[Record] {
        self.by_number.get(&number).map_or(&[], Vec::as_slice)
    }

    pub fn timed(&self, time: &str) -> &[Record] {
        self.by_time.get(time).map_or(&[], Vec::as_slice)
    }

    pub fn first(&self, value: &Ioc) -> Option<&Record> {
        self.by_value.get(value)
    }

    fn note_time(&mut self, time: Option<&str>, wanted: &Wanted, record: impl Fn() -> Record) {
        if let Some(time) = time.filter(|it| wanted.times.contains(*it)) {
            let known = self.by_time.entry(time.to_owned()).or_default();
            known.extend((known.len() < MAX_AT_A_TIME).then(record));
        }
    }

    fn read_lines(&mut self, file: &EvidenceFile, wanted: &Wanted) {
        let Ok(content) = file.content() else { return };
        let lines = BufReader::new(content.take(MAX_BYTES)).split(b'\n');
        let mut open = Vec::from_iter(&wanted.places);
        let mut end = 0;
        for (number, line) in (1..).zip(lines.map_while(Result::ok)) {
            end += line.len() as u64 + 1;
            let record = || Record {
                at: At::Line(number),
                text: suite::text::decode(&line)
                    .replace('\0', "")
                    .trim_end()
                    .to_owned(),
            };
            let is_here = |(_, at): &mut (&Ioc, &At)| match **at {
                At::Offset(offset) => offset < end,
                at => at == At::Line(number),
            };
            for (ioc, _) in open.extract_if(.., is_here) {
                self.by_value.insert(ioc.clone(), record());
            }
            if wanted.numbers.contains(&number) {
                self.by_number.entry(number).or_default().push(record());
            }
            // Syslog gives no year, so its events have no time.
            let time = pattern!(r"\d\d:\d\d:\d\d")
                .find(&line)
                .and_then(|it| str::from_utf8(it.as_bytes()).ok());
            self.note_time(time, wanted, record);
            if open.is_empty()
                && wanted.times.is_empty()
                && wanted.numbers.last().is_none_or(|last| *last <= number)
            {
                break;
            }
        }
    }

    fn read_events(&mut self, file: &EvidenceFile, wanted: &Wanted) {
        let by_record = wanted
            .places
            .iter()
            .filter(|(_, at)| matches!(at, At::Record(_)));
        let by_record = Vec::from_iter(by_record);
        let is_opaque = matches!(file.format, Format::Container | Format::Binary);
        if is_opaque
            || (wanted.numbers.is_empty() && wanted.times.is_empty() && by_record.is_empty())
        {
            return;
        }
        for event in file.events().take(MAX_RECORDS).flatten() {
            let record = || describe(&event);
            let id = event.get("EventRecordID").and_then(|id| id.parse().ok());
            for number in id
                .into_iter()
                .chain([event.index])
                .filter(|it| wanted.numbers.contains(it))
            {
                self.by_number.entry(number).or_default().push(record());
            }
            let time = event
                .time
                .filter(|_| !wanted.times.is_empty())
                .map(|it| it.strftime("%T").to_string());
            self.note_time(time.as_deref(), wanted, record);
            for (ioc, _) in by_record
                .iter()
                .filter(|(_, at)| **at == At::Record(event.index))
            {
                self.by_value.insert((*ioc).clone(), record());
            }
        }
    }
}

/// Whether the index of an event is the number of its line.
fn has_lines(format: Format) -> bool {
    use Format::{AccessLog, AuditLog, AuthLog, Bodyfile, JsonLines, PlasoCsv, Text};
    matches!(
        format,
        AccessLog | AuditLog | AuthLog | Bodyfile | JsonLines | PlasoCsv | Text
    )
}

fn describe(event: &Event) -> Record {
    let fields = event
        .fields()
        .map(|(name, value)| format!("{name}={value}  "));
    Record {
        at: if has_lines(event.format) {
            At::Line(event.index)
        } else {
            At::Record(event.index)
        },
        text: String::from_iter(fields),
    }
}

fn read_window(path: &Path, offset: u64) -> Option<String> {
    let mut file = std::fs::File::open(path).ok()?;
    let reach = 4 * REACH as u64;
    file.seek(SeekFrom::Start(offset.saturating_sub(reach)))
        .ok()?;
    let mut bytes = Vec::new();
    file.take(3 * reach).read_to_end(&mut bytes).ok()?;
    // This makes UTF-16 legible, and binary structure a row of dots.
    bytes.retain(|&byte| byte != 0);
    let is_noise =
        |letter: char| letter == '\u{fffd}' || (letter.is_control() && !letter.is_whitespace());
    Some(String::from_utf8_lossy(&bytes).replace(is_noise, "·"))
}
