//! The report for a pull request. It names no case, and quotes no run.

use anyhow::Result;

use crate::story::Story;
use crate::words::{self, Headline};

/// GitHub refuses a comment of over 65,536 characters.
const MAX_DIFF: usize = 40_000;
const MAX_LAPS: usize = 60;

/// Text that stays text in a line or a table cell: no markup, link, mention or line break.
pub fn text(plain: &str) -> String {
    let mut safe = String::with_capacity(plain.len());
    for letter in plain.chars() {
        match letter {
            '\\' | '`' | '*' | '_' | '[' | ']' | '<' | '>' | '|' | '&' | '~' | '$' => {
                safe.extend(['\\', letter])
            }
            // An escape does not stop GitHub from linking these, but a word joiner does.
            '@' | '#' => safe.extend([letter, '\u{2060}']),
            '/' if safe.ends_with(':') => safe.extend(['\u{2060}', letter]),
            letter if letter.is_control() => safe.push(' '),
            letter => safe.push(letter),
        }
    }
    safe
}

pub fn render(story: &Story) -> Result<String> {
    let headline = Headline::of(story)?;
    let mut lines = vec![
        format!("## siftloop: {}\n", headline.outcome),
        format!(
            "{} **{}** {}\n",
            headline.sentence,
            headline.files.0,
            text(&headline.files.1)
        ),
        format!("**Next:** {}\n", headline.next.replace('$', "\\$")),
        "| Measure | Value | Note |\n|---|---|---|".to_owned(),
    ];
    for figure in &headline.figures {
        lines.push(format!(
            "| {} | **{}** | {} |",
            figure.name,
            text(&figure.value),
            figure.note
        ));
    }
    lines.push(format!("\n{}", text(&headline.reason)));
    lines.extend(
        headline
            .cautions
            .iter()
            .map(|caution| format!("\n> {caution}")),
    );

    let diff = suite::text::clip(&words::whole_diff(story)?, MAX_DIFF);
    if !diff.is_empty() {
        let longest = diff.split(|letter| letter != '`').map(str::len).max();
        let fence = "`".repeat(longest.unwrap_or(0).max(2) + 1);
        lines.push(format!(
            "\n### The change\n\n{fence}diff\n{}\n{fence}",
            diff.trim_end()
        ));
    }
    let Some(looped) = &story.looped else {
        return Ok(lines.join("\n") + "\n");
    };
    if !looped.laps.is_empty() {
        let laps = words::count(looped.laps.len(), "lap");
        lines.push(format!("\n<details><summary>{laps}</summary>\n"));
        lines.push("| Lap | Decision | File | Aim | Why |\n|---|---|---|---|---|".to_owned());
        for row in looped.laps.iter().take(MAX_LAPS) {
            let cells = [&row.blame.artifact, &words::aim(row), &row.lap.reason];
            let cells = cells.map(|cell| text(cell)).join(" | ");
            lines.push(format!(
                "| {} | {} | {cells} |",
                row.lap.number, row.decision
            ));
        }
        if looped.laps.len() > MAX_LAPS {
            lines.push("\nThe later laps are in the HTML report.".to_owned());
        }
        lines.push("\n</details>".to_owned());
    }
    let started = &looped.started;
    lines.push(format!(
        "\nThe loop begins at row {} of the ledger, `{}`.\n",
        started.row,
        started.hash.short()
    ));
    Ok(lines.join("\n"))
}
