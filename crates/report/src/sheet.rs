//! CSV that is safe to open in a spreadsheet.

use anyhow::Result;
use suite::Digest;

use crate::story::{Listed, Stage, Stored, Story};

/// Excel's limit is 32,767 characters.
pub const MAX_CELL: usize = 32_000;

/// Text that a spreadsheet will not run as a formula.
fn cell(text: &str) -> String {
    let is_formula = text
        .trim_start()
        .starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
    let guard = if is_formula || text.starts_with(['\t', '\r']) {
        "'"
    } else {
        ""
    };
    format!("{guard}{}", suite::text::clip(text, MAX_CELL))
}

/// With a prefix, or a spreadsheet could take the digits for a number and round them.
pub fn run_name(id: Digest) -> String {
    format!("run-{id}")
}

/// Every cell is quoted, so that none splits where the list separator is a semicolon.
pub fn table<const N: usize>(
    header: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> Result<String> {
    let mut builder = csv::WriterBuilder::new();
    let mut writer = builder
        .quote_style(csv::QuoteStyle::NonNumeric)
        .from_writer(Vec::new());
    writer.write_record(header)?;
    for row in rows {
        writer.write_record(row.map(|text| cell(&text)))?;
    }
    Ok(String::from_utf8(writer.into_inner()?)?)
}

/// A row for each run.
pub fn render(story: &Story) -> Result<String> {
    let header = [
        "case",
        "split",
        "stage",
        "instructions",
        "score",
        "status",
        "failures",
        "fabrications",
        "false_accusations",
        "tokens",
        "usd",
        "seconds",
        "run",
    ];
    let row = |listed: &Listed| {
        let stored =
            |show: fn(&Stored) -> String| listed.stored.as_ref().map(show).unwrap_or_default();
        [
            listed.case.id.clone(),
            listed.case.split.to_string(),
            match listed.stage {
                Stage::Alone => "run".to_owned(),
                Stage::Lap(number) => format!("lap {number}"),
                Stage::Certificate(_) => "certificate".to_owned(),
            },
            story.arm_name(listed.arm),
            format!("{:.6}", listed.score),
            stored(|run| run.status.to_string()),
            listed.faults().join(", "),
            stored(|run| run.faults.count("fabrications").to_string()),
            stored(|run| run.faults.count("false_accusations").to_string()),
            stored(|run| run.usage.tokens().to_string()),
            stored(|run| format!("{:.6}", run.usage.usd())),
            stored(|run| format!("{:.3}", run.usage.wall_ms as f64 / 1e3)),
            run_name(listed.id),
        ]
    };
    table(header, story.runs.iter().map(row))
}
