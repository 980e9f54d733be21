//! A case's events. A loop reads each case thousands of times, so what is small is kept parsed.

use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use evidence::{Event, EvidenceFile, Problem};

use crate::baseline::{Cache, source};

const CACHE_BYTES: usize = 512 << 20;
/// What follows this much of one case is parsed anew by each run.
const CASE_BYTES: usize = 64 << 20;
/// Likewise for one file, and for the files after so many.
const HEAD_BYTES: usize = 16 << 20;
const KEPT_FILES: usize = 256;

type Record = Result<Event, Problem>;

/// A file's name, device, inode, size and time of last change.
type Identity = (Arc<str>, [u64; 3], [i64; 2]);

pub(super) type Heads = Cache<Identity, Head, CACHE_BYTES>;

/// The first records of a file.
pub(super) struct Head {
    records: Vec<Record>,
    bytes: usize,
    is_whole: bool,
}

impl Head {
    fn of(file: &EvidenceFile, heads: &Heads) -> Result<Arc<Self>> {
        let stat = fs_err::metadata(&file.path)?;
        let identity = (
            file.name.clone(),
            [stat.dev(), stat.ino(), stat.size()],
            [stat.ctime(), stat.ctime_nsec()],
        );
        Ok(heads.get(&identity).unwrap_or_else(|| {
            let head = Self::read(file);
            let bytes = head.bytes;
            heads.insert(identity, head, bytes)
        }))
    }

    fn read(file: &EvidenceFile) -> Self {
        /// About what a problem, or the cache's own entry, takes.
        const OVERHEAD: usize = 256;
        let mut head = Self {
            records: Vec::new(),
            bytes: OVERHEAD,
            is_whole: true,
        };
        for record in file.events() {
            // A copy has none of the room to spare that a parser starts an event with.
            let record = record.as_ref().cloned().map_err(Problem::clone);
            let bytes = head.bytes + record.as_ref().map_or(OVERHEAD, Event::weight);
            if bytes > HEAD_BYTES {
                head.is_whole = false;
                break;
            }
            head.bytes = bytes;
            head.records.push(record);
        }
        head
    }
}

#[derive(Default)]
pub(super) struct Logs {
    files: Vec<EvidenceFile>,
    /// Those of the first files.
    heads: Vec<Arc<Head>>,
}

impl Logs {
    pub(super) fn open(evidence: &Path, kept: &Heads) -> Result<Self> {
        let files = evidence::files(evidence)?;
        let (mut heads, mut bytes) = (Vec::new(), 0);
        for file in files.iter().take(KEPT_FILES) {
            let head = Head::of(file, kept)?;
            bytes += head.bytes;
            heads.push(head);
            if bytes >= CASE_BYTES {
                break;
            }
        }
        Ok(Self { files, heads })
    }

    /// A line for each file.
    pub(super) fn inventory(&self) -> String {
        let line = |file: &EvidenceFile| {
            let format = file.format.name();
            format!("evidence/{}\t{format}\t{} bytes", file.name, file.size)
        };
        Vec::from_iter(self.files.iter().map(line)).join("\n")
    }

    /// The names of each source that a file's first event is from.
    pub(super) fn sources(&self) -> BTreeSet<&'static [&'static str]> {
        let mut sources = BTreeSet::new();
        for (place, file) in self.files.iter().enumerate() {
            let possible = [false, true].map(|has_id| source::names(file.format, has_id));
            if possible.iter().all(|names| sources.contains(names)) {
                continue;
            }
            let names = |event: &Event| possible[usize::from(event.get("EventID").is_some())];
            let kept = self
                .heads
                .get(place)
                .and_then(|head| head.records.iter().flatten().next());
            let read = || file.events().flatten().next().as_ref().map(names);
            sources.extend(kept.map(names).or_else(read));
        }
        sources
    }

    pub(super) fn visit(&self, mut visit: impl FnMut(&Record)) {
        for (place, file) in self.files.iter().enumerate() {
            let head = self.heads.get(place);
            let kept = head.map_or(&[][..], |head| &head.records);
            kept.iter().for_each(&mut visit);
            if head.is_none_or(|head| !head.is_whole) {
                let rest = file.events().skip(kept.len());
                rest.for_each(|record| visit(&record));
            }
        }
    }
}
