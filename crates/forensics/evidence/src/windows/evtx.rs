//! Windows event logs. Chunks are independent, so a few at a time are decoded on all cores.

use std::io::Read;
use std::sync::Arc;

use evtx::{EvtxChunkData, ParserSettings};
use rayon::prelude::*;

use crate::bytes::{Bytes, read_up_to};
use crate::formats::flatten::flatten;
use crate::problem::{describe, records};
use crate::{At, Event, EvidenceFile, Problem, Records};

const HEADER: usize = 4096;
const CHUNK: usize = 65536;
const CHUNKS_AT_ONCE: usize = 16;

pub(crate) fn events(file: &EvidenceFile) -> Records<Event> {
    records(Log::open(file).map(|log| {
        log.flatten().zip(1..).map(|(record, index)| match record {
            Ok(mut event) => {
                event.index = index;
                Ok(event)
            }
            Err(problem) if problem.at == At::Record(0) => Err(Problem {
                at: At::Record(index),
                ..problem
            }),
            Err(problem) => Err(problem),
        })
    }))
}

/// Yields batches of records, which are not yet numbered.
struct Log {
    file: EvidenceFile,
    /// `None` once the file has ended.
    reader: Option<Box<dyn Read + Send>>,
    offset: usize,
    /// The length that the header promises. A log that was in use when copied is longer.
    promised: usize,
}

impl Log {
    fn open(file: &EvidenceFile) -> Result<Self, Problem> {
        let (mut reader, mut header) = (file.reader()?, Vec::new());
        read_up_to(&mut reader, HEADER, &mut header)
            .map_err(|error| file.failed(At::File, &error))?;
        if !header.starts_with(b"ElfFile\0") {
            return Err(file.unreadable("not a Windows event log"));
        }
        if header.len() < HEADER {
            return Err(file.cut(header.len() as u64, "the header is incomplete"));
        }
        Ok(Self {
            file: file.clone(),
            reader: Some(reader),
            offset: HEADER,
            promised: HEADER + usize::from(header.u16_at(42).unwrap_or(0)) * CHUNK,
        })
    }
}

impl Iterator for Log {
    type Item = Vec<Result<Event, Problem>>;

    fn next(&mut self) -> Option<Self::Item> {
        let mut bytes = Vec::with_capacity(CHUNKS_AT_ONCE * CHUNK);
        let read = read_up_to(self.reader.as_mut()?, CHUNKS_AT_ONCE * CHUNK, &mut bytes);
        let (file, start) = (&self.file, self.offset);
        let mut batch: Vec<_> = bytes
            .par_chunks(CHUNK)
            .enumerate()
            .flat_map_iter(|(number, chunk)| decode(file, chunk, start + number * CHUNK))
            .collect();
        self.offset += bytes.len();
        if bytes.len() < CHUNKS_AT_ONCE * CHUNK {
            self.reader = None;
            let length = self.offset as u64;
            let ends_in_chunk = bytes.has_at(bytes.len() / CHUNK * CHUNK, b"ElfChnk");
            if let Err(error) = read {
                batch.push(Err(file.failed(At::Offset(length), &error)));
            } else if self.offset < self.promised || ends_in_chunk {
                batch.push(Err(
                    file.cut(length, "the log ends before its last chunk does")
                ));
            }
        }
        Some(batch)
    }
}

fn decode(file: &EvidenceFile, bytes: &[u8], offset: usize) -> Vec<Result<Event, Problem>> {
    // Windows allocates chunks before it needs them.
    if bytes.iter().all(|&byte| byte == 0) {
        return Vec::new();
    }
    let mut padded = bytes.to_vec();
    padded.resize(CHUNK, 0);
    let decoded = EvtxChunkData::new(padded, false).and_then(|mut data| {
        let mut chunk = data.parse(Arc::new(ParserSettings::new().indent(false)))?;
        let whole = chunk.iter().filter(|record| match record {
            Ok(record) => {
                record.binxml_offset + u64::from(record.binxml_size) <= bytes.len() as u64
            }
            Err(_) => true,
        });
        let events = whole.map(|record| {
            let damaged =
                |error: &dyn std::error::Error| file.damaged(At::Record(0), describe(error));
            let json = record
                .and_then(|record| record.into_json())
                .map_err(|error| damaged(&error))?;
            let mut event = flatten(&json.data, file.event(0)).map_err(|error| damaged(&error))?;
            event.time = event.time.or(Some(json.timestamp));
            Ok(event)
        });
        Ok(events.collect::<Vec<_>>())
    });
    let mut events = decoded.unwrap_or_else(|error| {
        vec![Err(
            file.damaged(At::Offset(offset as u64), describe(&error))
        )]
    });
    // What is missing from an incomplete chunk is reported once, as the cut.
    if bytes.len() < CHUNK {
        events.retain(Result::is_ok);
    }
    events
}
