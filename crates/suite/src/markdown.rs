//! The parts of an instruction file: front matter, sections and the protected contract.

use std::ops::Range;

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd, TextMergeStream};
use serde_json::{Map, Value};

/// The lines between which a file holds its report contract. No rewriter may edit there.
pub const BEGIN: &str = "<!-- siftloop:contract:begin -->";
pub const END: &str = "<!-- siftloop:contract:end -->";

/// A heading and the text up to the next heading of any level.
#[derive(Debug, Clone, PartialEq)]
pub struct Section {
    /// Empty for the text before the first heading.
    pub heading: String,
    pub level: usize,
    pub range: Range<usize>,
}

/// The front matter with its two fences, if the file has any.
pub fn front_matter(text: &str) -> Option<&str> {
    let mut lines = text.split_inclusive('\n');
    let mut end = lines.next().filter(|line| line.trim_end() == "---")?.len();
    lines.find_map(|line| {
        end += line.len();
        (line.trim_end() == "---").then(|| &text[..end])
    })
}

/// The fields of the front matter; none if there is no front matter, and an error if Claude
/// Code could not read it either.
pub fn front_matter_fields(text: &str) -> Result<Option<Map<String, Value>>, String> {
    let Some(fenced) = front_matter(text) else {
        return Ok(None);
    };
    let yaml = fenced
        .trim_end()
        .trim_start_matches("---")
        .trim_end_matches("---");
    // Claude Code tries again with the values quoted, as in `argument-hint: [port] [country]`.
    let lenient = |error: serde_saphyr::Error| {
        let lines = yaml.lines().map(|line| match plain_field(line) {
            Some((name, value)) if serde_saphyr::from_str::<Map<_, _>>(line).is_err() => {
                format!("{name}: {}", Value::from(value))
            }
            _ => line.replace('\t', "  "),
        });
        serde_saphyr::from_str(&Vec::from_iter(lines).join("\n"))
            .map_err(|_| error.without_snippet().to_string())
    };
    serde_saphyr::from_str(yaml).or_else(lenient).map(Some)
}

/// The name and the text of a line such as `description: Reads logs`, unless the text is quoted or
/// stands on the lines below.
pub fn plain_field(line: &str) -> Option<(&str, &str)> {
    let (name, value) = line.split_once(": ")?;
    let value = value.trim();
    let is_quoted = |quote| value.len() > 1 && value.starts_with(quote) && value.ends_with(quote);
    let is_block = value.len() <= 3 && value.starts_with(['|', '>']);
    let is_name = name
        .chars()
        .all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
    (is_name && !value.is_empty() && !is_block && !is_quoted('"') && !is_quoted('\''))
        .then_some((name, value))
}

/// The description by which a skill is listed, if its front matter is sound and has one.
pub fn description(text: &str) -> Option<String> {
    let fields = front_matter_fields(text).ok()??;
    let description = fields.get("description")?.as_str()?.trim();
    (!description.is_empty()).then(|| description.to_owned())
}

/// The text outside code, where alone Claude Code follows an import.
pub fn prose(text: &str) -> String {
    let mut prose = String::new();
    let mut in_code = false;
    for event in TextMergeStream::new(Parser::new(text)) {
        match event {
            Event::Start(Tag::CodeBlock(_)) => in_code = true,
            Event::End(TagEnd::CodeBlock) => in_code = false,
            Event::Text(words) | Event::Html(words) if !in_code => prose.extend([&*words, "\n"]),
            _ => {}
        }
    }
    prose
}

/// The paths that follow an `@`. A sentence may go on after one, so closing punctuation is dropped.
pub fn imports(text: &str) -> Vec<String> {
    let prose = prose(text);
    let words = prose
        .split_whitespace()
        .filter_map(|word| word.strip_prefix('@'));
    let names = words.filter_map(|word| word.split('#').next());
    let names = names.map(|name| name.trim_end_matches(['.', ',', ';', ':', ')', '!', '?']));
    names
        .filter(|name| !name.is_empty())
        .map(str::to_owned)
        .collect()
}

/// Where the contract stands, markers included.
pub fn protected(text: &str) -> Option<Range<usize>> {
    let start = text.find(BEGIN)?;
    let length = text[start..].find(END)? + END.len();
    Some(start..start + length)
}

/// The editable sections, in order: all but the front matter and the contract.
pub fn sections(text: &str) -> Vec<Section> {
    let start = front_matter(text).map_or(0, str::len);
    match protected(text).filter(|contract| contract.start >= start) {
        Some(contract) => [
            sections_in(text, start..contract.start),
            sections_in(text, contract.end..text.len()),
        ]
        .concat(),
        None => sections_in(text, start..text.len()),
    }
}

fn sections_in(text: &str, span: Range<usize>) -> Vec<Section> {
    let mut sections = vec![Section {
        heading: String::new(),
        level: 0,
        range: span.clone(),
    }];
    let mut in_heading = false;
    for (event, range) in Parser::new(&text[span.clone()]).into_offset_iter() {
        let last = sections.len() - 1;
        match event {
            Event::Start(Tag::Heading { level, .. }) => {
                let start = span.start + range.start;
                sections[last].range.end = start;
                sections.push(Section {
                    heading: String::new(),
                    level: level as usize,
                    range: start..span.end,
                });
                in_heading = true;
            }
            Event::End(TagEnd::Heading(_)) => in_heading = false,
            Event::Text(words) | Event::Code(words) if in_heading => {
                sections[last].heading.push_str(&words)
            }
            _ => {}
        }
    }
    sections.retain(|section| !text[section.range.clone()].trim().is_empty());
    sections
}

/// The starts of the lines at which the text can be divided: before a block, a list item or a line of a
/// long paragraph, and never inside code, a table or a list item.
pub fn block_starts(text: &str) -> Vec<usize> {
    // The lines of a shorter paragraph belong together, as an example's question and answer do.
    const LONG: usize = 300;
    let (mut starts, mut open, mut is_long) = (Vec::new(), Vec::new(), false);
    for (event, range) in Parser::new_ext(text, Options::ENABLE_TABLES).into_offset_iter() {
        let line = text[..range.start].rfind('\n').map_or(0, |it| it + 1);
        match event {
            Event::Start(tag) => {
                starts.extend(matches!(open[..], [] | [Tag::List(_)]).then_some(line));
                is_long = if open.is_empty() {
                    range.len() >= LONG
                } else {
                    is_long
                };
                open.push(tag);
            }
            Event::End(_) => drop(open.pop()),
            // Prose that is wrapped by hand is divided only between sentences.
            Event::SoftBreak | Event::HardBreak
                if is_long && matches!(open[..], [Tag::Paragraph]) =>
            {
                let next = text[range.end..].trim_start();
                starts.extend((!next.starts_with(char::is_lowercase)).then_some(range.end));
            }
            _ => {}
        }
    }
    starts.retain(|start| *start == 0 || text[..*start].ends_with('\n'));
    starts.dedup();
    starts
}

/// Rows in columns, as Markdown that also reads well in a terminal.
pub fn table(rows: &[Vec<String>]) -> String {
    // A longer cell sticks out, and widens no column.
    const WIDEST: usize = 60;
    let columns = rows.first().map_or(0, Vec::len);
    let width = |column: usize| {
        rows.iter()
            .map(|row| row[column].chars().count())
            .filter(|width| *width <= WIDEST)
            .fold(3, usize::max)
    };
    let widths: Vec<usize> = (0..columns).map(width).collect();
    let line = |row: &Vec<String>| {
        let cells = row
            .iter()
            .zip(&widths)
            .map(|(cell, width)| format!(" {cell:width$} |"));
        format!("|{}\n", cells.collect::<String>())
    };
    let rule = widths.iter().map(|width| "-".repeat(*width)).collect();
    let (head, body) = rows.split_at(rows.len().min(1));
    head.iter().chain([&rule]).chain(body).map(line).collect()
}
