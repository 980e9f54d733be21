//! Reads a table as spreadsheets save it: with the separator of the user's country, and any title rows.

use std::path::Path;

use crate::InputError;

/// How far down the header may stand.
const MOST_TITLE_ROWS: usize = 20;

/// A table with its cells trimmed, and without empty rows or repeats of the header.
#[derive(Debug, Default)]
pub struct Sheet {
    pub header: Vec<String>,
    /// Each row below the header, with its line.
    pub rows: Vec<(usize, Vec<String>)>,
    pub separator: u8,
}

/// The place of the column with this title, in any letter case.
pub fn column(header: &[String], title: &str) -> Option<usize> {
    header.iter().position(|it| it.eq_ignore_ascii_case(title))
}

impl Sheet {
    /// Reads the rows below the first that `is_header`, with whichever separator gives it most columns.
    pub fn parse(
        path: &Path,
        text: &str,
        is_header: impl Fn(&[String]) -> bool,
    ) -> Result<Option<Self>, InputError> {
        let best = [b'|', b'\t', b';', b',']
            .into_iter()
            .filter_map(|separator| Self::split(text, separator, &is_header))
            .max_by_key(|it| it.header.len());
        // The reader takes all that follows an open quote for one cell.
        if let Some((line, cells)) = best.as_ref().and_then(|it| it.rows.last()) {
            let rest = text.lines().skip(line - 1);
            let quotes: usize = rest.map(|it| it.matches('"').count()).sum();
            if quotes % 2 == 1 && cells.iter().any(|cell| cell.contains('\n')) {
                let cause = "a quote in this row is never closed";
                let remedy = "close the quote, and write a quote inside a cell twice";
                return Err(InputError::new(path, *line, cause, remedy));
            }
        }
        Ok(best)
    }

    fn split(text: &str, separator: u8, is_header: impl Fn(&[String]) -> bool) -> Option<Self> {
        let reader = csv::ReaderBuilder::new()
            .delimiter(separator)
            .has_headers(false)
            .flexible(true)
            .from_reader(text.as_bytes());
        let row = |record: csv::StringRecord| {
            // A record's position lies before the empty lines that the reader passed over.
            let line = record.position().map_or(1, |it| {
                let rest = text.as_bytes()[it.byte() as usize..].iter();
                it.line() as usize + rest.take_while(|byte| **byte == b'\n').count()
            });
            let cells = record.iter().map(|cell| cell.trim().to_owned());
            (line, Vec::from_iter(cells))
        };
        let rows = reader.into_records().flatten().map(row);
        let mut rows = rows.filter(|(_, cells)| {
            cells.iter().any(|it| !it.is_empty()) && !cells[0].starts_with("sep=")
        });
        let mut first = rows.by_ref().take(MOST_TITLE_ROWS);
        let (_, header) = first.find(|(_, cells)| is_header(cells))?;
        let rows = Vec::from_iter(rows.filter(|(_, cells)| *cells != header));
        Some(Self {
            header,
            rows,
            separator,
        })
    }
}
