//! From bytes to a trace, a block of whole lines at a time, so that no copy of a large one is held.

use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use encoding_rs::UTF_8;
use encoding_rs_io::DecodeReaderBytesBuilder;
use serde_json::value::RawValue;
use suite::Status;

use crate::reader::Reader;
use crate::{MAX_BYTES, Trace, ending};

const BLOCK_BYTES: u64 = 1 << 20;

/// Reads all that an agent printed, in time linear in its size.
pub fn parse(bytes: &[u8]) -> Trace {
    from_source(bytes, Reader::default()).expect("reading from memory cannot fail")
}

/// As [`parse`], from a file of at most [`MAX_BYTES`]; `-` is standard input.
pub fn read(path: &Path) -> anyhow::Result<Trace> {
    read_with(path, Reader::default())
}

/// As [`read`], without the tools' outputs, which are most of a large trace.
pub fn read_without_outputs(path: &Path) -> anyhow::Result<Trace> {
    read_with(path, Reader::without_outputs())
}

fn read_with(path: &Path, reader: Reader) -> anyhow::Result<Trace> {
    Ok(from_source(suite::text::open(path, MAX_BYTES)?, reader)?)
}

fn from_source(source: impl Read, mut reader: Reader) -> io::Result<Trace> {
    // PowerShell saves UTF-16.
    let mut decoder = DecodeReaderBytesBuilder::new();
    let mut source = BufReader::new(decoder.utf8_passthru(true).strip_bom(true).build(source));
    let (mut block, mut report) = (Vec::new(), String::new());
    while source.by_ref().take(BLOCK_BYTES).read_to_end(&mut block)? > 0 {
        source.read_until(b'\n', &mut block)?;
        let text = UTF_8.decode_without_bom_handling(&block).0;
        reader.lines(text.lines());
        if !reader.opens_as_stream {
            report.push_str(&text.replace("\r\n", "\n"));
        }
        block.clear();
    }
    if reader.is_stream() {
        return Ok(reader.finish());
    }
    if let Some(mut transcript) = crate::Transcript::parse(&report) {
        let (problems, usage) = (std::mem::take(&mut transcript.problems), transcript.usage);
        return Ok(Trace {
            problems,
            usage,
            ..parse(&transcript.into_stream())
        });
    }
    if let Some(trace) = from_json(&report) {
        return Ok(trace);
    }
    let mut trace = Trace {
        status: Status::Completed,
        ended: true,
        report,
        ..Trace::default()
    };
    ending::require_answer(&mut trace);
    Ok(trace)
}

/// Events in one list, as `claude --output-format json --verbose` prints them, or indented by `jq`.
fn from_json(text: &str) -> Option<Trace> {
    let one_by_one = |_| {
        serde_json::Deserializer::from_str(text)
            .into_iter()
            .collect()
    };
    let events: Vec<&RawValue> = serde_json::from_str(text).or_else(one_by_one).ok()?;
    let mut reader = Reader::default();
    reader.lines(events.into_iter().map(RawValue::get));
    reader.is_stream().then(|| reader.finish())
}
