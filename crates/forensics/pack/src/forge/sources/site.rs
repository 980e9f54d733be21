//! The logs that the site's own services keep, as JSON lines.

use serde_json::{Map, Value};

use super::Source;
use crate::forge::action::Action;
use crate::forge::story::Story;

pub fn log<'a>(stories: impl Iterator<Item = &'a Story>, source: Source) -> Vec<u8> {
    let mut records = Vec::new();
    for moment in stories.flat_map(|story| &story.moments) {
        if let Action::Log(log) = &moment.action
            && log.source == source
        {
            records.push((
                moment.time + jiff::SignedDuration::from_secs(log.after.into()),
                &log.fields,
            ));
        }
    }
    records.sort_by_key(|record| record.0);
    let line = |(time, fields): (jiff::Timestamp, &Map<String, Value>)| {
        let mut record = Map::from_iter([("timestamp".to_owned(), format!("{time:.0}").into())]);
        record.extend(fields.clone());
        format!("{}\n", Value::Object(record))
    };
    String::from_iter(records.into_iter().map(line)).into_bytes()
}
