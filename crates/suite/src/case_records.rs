//! The cases file as text: one JSON object a line, or a JSON list. Whoever adds or removes a case
//! goes through here, so that the other cases stay as they were typed.

use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::value::RawValue;

use crate::{CaseLine, InputError, atomic, text};

/// A cases file that has been split into its cases, none of which is checked yet.
pub struct CaseRecords {
    path: PathBuf,
    text: String,
    /// Each case's first line, and its place in the text.
    places: Vec<(usize, Range<usize>)>,
}

impl CaseRecords {
    pub fn read(path: &Path) -> Result<Self> {
        Self::of(path, text::read_exact(path, CaseLine::MAX_FILE_BYTES)?)
    }

    fn of(path: &Path, text: String) -> Result<Self> {
        let records: Vec<&str> = if is_list(&text) {
            let list: Vec<&RawValue> = text::parse_json(path, 1, &text)?;
            list.into_iter().map(RawValue::get).collect()
        } else {
            let lines = text.lines().map(str::trim);
            lines.filter(|line| !line.is_empty()).collect()
        };
        let (mut line, mut counted) = (1, 0);
        let place = |record: &str| {
            let start = record.as_ptr().addr() - text.as_ptr().addr();
            line += text[counted..start].matches('\n').count();
            counted = start;
            (line, start..start + record.len())
        };
        Ok(Self {
            path: path.to_owned(),
            places: records.into_iter().map(place).collect(),
            text,
        })
    }

    /// Each case with its line number and its text.
    pub fn cases(&self) -> Result<Vec<(usize, &str, CaseLine)>, InputError> {
        let parse = |(line, place): &(usize, Range<usize>)| {
            let record = &self.text[place.clone()];
            let case = text::parse_json(&self.path, *line, record).map_err(|mut error| {
                if !(record.starts_with('{') && record.ends_with('}')) {
                    error.remedy = "put one whole JSON object on each line, with no comma after it and no comments, or make the file one JSON list".to_owned();
                }
                error
            })?;
            Ok((*line, record, case))
        };
        self.places.iter().map(parse).collect()
    }

    /// Adds one or more cases at the end.
    pub fn append(&mut self, cases: &[CaseLine]) -> Result<()> {
        let records: Vec<_> = cases
            .iter()
            .map(serde_json::to_string)
            .collect::<Result<_, _>>()?;
        let record = records.join(if is_list(&self.text) { ",\n  " } else { "\n" });
        let end = self.places.last().map(|(_, place)| place.end);
        let text = match (is_list(&self.text), end) {
            (true, Some(end)) => format!("{},\n  {record}\n]\n", &self.text[..end]),
            (true, None) => format!("[\n  {record}\n]\n"),
            (false, Some(end)) => format!("{}\n{record}\n", &self.text[..end]),
            (false, None) => record + "\n",
        };
        *self = Self::of(&self.path, text)?;
        Ok(())
    }

    /// Puts in place of each case the text that `change` gives for it; None removes the case.
    pub fn revise(
        &mut self,
        mut change: impl FnMut(&CaseLine, &str) -> Result<Option<String>>,
    ) -> Result<()> {
        let mut kept = Vec::new();
        for (_, record, case) in self.cases()? {
            kept.extend(change(&case, record)?);
        }
        let text = match is_list(&self.text) {
            true => format!("[\n  {}\n]\n", kept.join(",\n  ")),
            false => String::from_iter(kept.into_iter().map(|record| record + "\n")),
        };
        *self = Self::of(&self.path, text)?;
        Ok(())
    }

    pub fn save(&self) -> Result<()> {
        atomic::write_durable(&self.path, &self.text)
    }
}

fn is_list(text: &str) -> bool {
    text.trim_start().starts_with('[')
}
