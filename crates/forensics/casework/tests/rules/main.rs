//! The rules of evidence, each with a case that fires and a near miss that does not.

mod admission;
mod detectors;
mod hunting;
mod reports;

use casework::findings::{Class, Fact, Finding, Record};
use jiff::Timestamp;

/// So many seconds after noon on an ordinary day.
fn at(seconds: i64) -> Option<Timestamp> {
    Timestamp::new(1_700_049_600 + seconds, 0).ok()
}

fn record(id: &str, class: Class, path: &str) -> Record {
    Record {
        id: id.to_owned(),
        class,
        path: Some(path.to_owned()).filter(|path| !path.is_empty()),
        ..Record::default()
    }
}

/// A finding that cites these records, with the caveats that they need.
fn citing(claim: Fact, records: &[Record]) -> Finding {
    Finding {
        title: "A tool on the host".to_owned(),
        claim,
        records: records.iter().map(|record| record.id.clone()).collect(),
        caveats: records.iter().filter_map(Record::caveat).collect(),
        ..Finding::default()
    }
}
