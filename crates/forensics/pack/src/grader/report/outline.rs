//! Cuts a report into passages (headings, paragraphs, list items, table rows), each with the
//! section that it stands in.

use std::rc::Rc;

use evidence::indicators::attack;
use suite::text::clip;

use super::section::Section;
use super::wording::{self, pattern};
use super::{json, label, markup};

/// The depth of a heading that is only a bold line, or a line that ends in a colon.
const INFORMAL: usize = 7;
/// A label is read again for each entry under it, so its length has to be bounded.
pub const LONGEST_LABEL: usize = 80;
/// A passage costs the same however short it is. Past so many, which is more than a model writes,
/// lines that say nothing are joined into paragraphs of about so many bytes.
const MANY_PASSAGES: usize = 50_000;
const JOINED_BYTES: usize = 8192;

#[derive(Debug, Clone, PartialEq)]
pub enum Form {
    Heading,
    Paragraph,
    Item,
    /// A table's header.
    Columns,
    Row {
        header: Rc<[String]>,
        cells: Vec<String>,
    },
}

#[derive(Debug, Clone)]
pub struct Passage {
    pub form: Form,
    pub text: String,
    pub section: Section,
    /// The nearest heading or parent item, which may name the type of the values under it.
    pub label: Rc<str>,
    /// It stands in a block quote or a code block.
    pub quoted: bool,
}

struct Scope {
    /// A heading's level; a list item that labels its children lies deeper, by its indent.
    depth: usize,
    section: Section,
    label: Rc<str>,
}

#[derive(Default)]
struct Outline {
    passages: Vec<Passage>,
    scopes: Vec<Scope>,
    header: Option<Rc<[String]>>,
    fenced: bool,
    /// The indent of the last line, if the next one may continue it.
    open_indent: Option<usize>,
}

/// `nesting` counts the JSON strings that this text lies within.
pub fn passages(report: &str, nesting: usize) -> Vec<Passage> {
    let mut outline = Outline::default();
    // A failed attempt at JSON is not repeated within what it read, which keeps this linear.
    let (mut at, mut next_json) = (0, 0);
    let trimmed = report.trim_start();
    let text =
        if json::leading(trimmed).is_ok_and(|(_, length)| trimmed[length..].trim().is_empty()) {
            trimmed.to_owned()
        } else {
            scorer::visible(report)
        };
    while at < text.len() {
        let rest = &text[at..];

        if at >= next_json {
            match json::leading(rest) {
                Ok((value, length)) => {
                    let section = outline.section();
                    json::flatten(&value, section, nesting, &mut outline.passages);
                    outline.open_indent = None;
                    at += length;
                    continue;
                }
                Err(read) => next_json = at + read,
            }
        }
        if outline.passages.len() > MANY_PASSAGES
            && let quiet @ 1.. = quiet_lines(rest)
        {
            let text = rest[..quiet].replace('\n', ". ");
            outline.push(Form::Paragraph, text, outline.section(), outline.fenced);
            outline.open_indent = None;
            at += quiet;
            continue;
        }
        let (line, following) = rest.split_once('\n').unwrap_or((rest, ""));
        outline.read_line(line, following.split('\n').next().unwrap_or_default());
        at += line.len() + 1;
    }
    withdraw_lists(&mut outline.passages);
    outline.passages
}

/// The length of the first lines of `text` that can hold no heading, verdict, typed entry, JSON, or
/// value with a shape. The key's own names are found in them all the same.
fn quiet_lines(text: &str) -> usize {
    let telling = pattern!(
        r"(?i)[#:={\[`~\\/@]|\.\S|\S-\S|[0-9a-f]{12}|t\d{4}|verdict|conclu|malic|benign|ioc|indicator|",
        "technique|att&ck|mitre|user|account|host|service|domain"
    );
    let window = &text[..text.floor_char_boundary(JOINED_BYTES)];
    let end = telling
        .find(window.as_bytes())
        .map_or(window.len(), |it| it.start());
    window[..end].rfind('\n').map_or(0, |at| at + 1)
}

/// Applies a sentence such as "all of these are benign" to the section that it stands in.
fn withdraw_lists(passages: &mut [Passage]) {
    let same_list =
        |one: &Passage, next: &Passage| one.section == next.section && next.form != Form::Heading;
    for list in passages.chunk_by_mut(same_list) {
        let withdraws = |passage: &Passage| {
            passage.form == Form::Paragraph
                && passage.text.len() < 400
                && passage.text.split(". ").any(wording::withdraws_all)
        };
        if (list[0].section.iocs || list[0].section.techniques) && list.iter().any(withdraws) {
            list.iter_mut()
                .for_each(|passage| passage.section.cleared = true);
        }
    }
}

fn is_rule(line: &str) -> bool {
    line.contains(['-', '=', '_', '*'])
        && line.len() >= 3
        && line.chars().all(|c| "-=_*|:+ ".contains(c))
}

fn cells(line: &str) -> Vec<String> {
    let line = line.trim().replace(r"\|", "¦");
    let inner = line.strip_prefix('|').unwrap_or(&line);
    let inner = inner.strip_suffix('|').unwrap_or(inner);
    inner.split('|').map(markup::plain).collect()
}

fn has_value(text: &str) -> bool {
    !evidence::indicators::extract(text).is_empty() || !attack::extract(text).is_empty()
}

impl Outline {
    fn section(&self) -> Section {
        self.scopes
            .last()
            .map(|scope| scope.section)
            .unwrap_or_default()
    }

    fn push(&mut self, form: Form, text: String, section: Section, quoted: bool) {
        let label = self.scopes.last().map(|scope| scope.label.clone());
        self.passages.push(Passage {
            form,
            text,
            section,
            label: label.unwrap_or_default(),
            quoted,
        });
    }

    fn close(&mut self, depth: usize) {
        while self.scopes.pop_if(|scope| scope.depth >= depth).is_some() {}
    }

    fn open(&mut self, depth: usize, title: &str) {
        // "Network:" under "IOCs:" looks just like it, and yet belongs to it.
        let previous = self.section();
        let is_part = depth == INFORMAL && label::is_grouping(title) && !previous.cleared;
        self.close(depth);
        let outer = if is_part { previous } else { self.section() };
        self.scopes.push(Scope {
            depth,
            section: outer.under(title).unwrap_or(outer),
            label: clip(title, LONGEST_LABEL).into(),
        });
    }

    fn read_line(&mut self, raw: &str, next: &str) {
        let indent = raw.len() - raw.trim_start().len();
        let quoted = self.fenced || raw.trim_start().starts_with('>');
        let line = raw.trim_start_matches(['>', ' ', '\t']).trim_end();
        let open_indent = self.open_indent.take();
        if line.starts_with("```") || line.starts_with("~~~") {
            self.fenced = !self.fenced;
            return;
        }
        if line.is_empty() || line.starts_with("[//]:") || line.starts_with("[comment]:") {
            self.header.take_if(|_| !next.trim_start().starts_with('|'));
            return;
        }
        if is_rule(line) {
            return;
        }
        let is_header = line.contains('|') && next.contains('|') && is_rule(next.trim());
        if is_header || line.starts_with('|') || (self.header.is_some() && line.contains('|')) {
            return self.read_row(cells(line), is_header, quoted);
        }
        self.header = None;
        let hashes = line.len() - line.trim_start_matches('#').len();
        let bullet =
            pattern!(r"^([-*+]|\xE2\x80\xA2|\d{1,4}[.)]) +(\[[ xX]\] )?").find(line.as_bytes());
        let text = markup::plain(&line[bullet.map_or(hashes, |bullet| bullet.end())..]);
        let is_underlined =
            is_rule(next.trim()) && !next.contains(['|', '*', '_']) && line.len() < 60;
        if hashes > 0 && (line[hashes..].starts_with(' ') || hashes > 1) {
            self.read_heading(hashes.min(6), text, quoted);
        } else if bullet.is_some() && !self.is_numbered_title(line, &text) {
            self.read_item(indent, text, open_indent, quoted);
        } else if let Some(entry) = self.labelled_entry(line) {
            self.read_item(indent, entry, open_indent, quoted);
        } else if is_underlined && !has_value(&text) {
            self.read_heading(if next.contains('=') { 1 } else { 2 }, text, quoted);
        } else if self.is_informal_heading(line, &text) {
            self.read_heading(INFORMAL, text, quoted);
        } else {
            self.read_paragraph(indent, text, open_indent, quoted);
        }
    }

    /// A line of an IOC section such as `**Network:** 192.0.2.1`, which is an entry with no bullet.
    fn labelled_entry(&self, line: &str) -> Option<String> {
        let mark = ["**", "__"]
            .into_iter()
            .find(|mark| line.starts_with(mark))?;
        let (title, rest) = line[mark.len()..].split_once(mark)?;
        let title = title.trim_end_matches([':', ' ']);
        let rest = markup::plain(rest.trim_start_matches([':', ' ', '-', '–', '—']));
        let is_label = self.section().iocs
            && title.split(' ').count() <= 5
            && !has_value(title)
            && self.section().under(title).is_none();
        let gives_values = match label::Label::of(title) {
            label::Label::Foreign => false,
            label::Label::Unknown => label::starts_with_value(&rest),
            _ => !rest.is_empty(),
        };
        (is_label && gives_values).then(|| format!("{title}: {rest}"))
    }

    /// As in `2. **Indicators of compromise**`, whose entries follow without an indent.
    fn is_numbered_title(&self, line: &str, text: &str) -> bool {
        line.starts_with(|c: char| c.is_ascii_digit())
            && !text.contains(": ")
            && text.split(' ').count() <= 4
            && self.is_informal_heading(line, text)
            && self.section().under(text).is_some()
    }

    fn is_informal_heading(&self, line: &str, text: &str) -> bool {
        if text.len() > 160 || text.contains(": ") || has_value(text) {
            return false;
        }
        let is_short =
            text.split(' ').count() <= 5 && !text.ends_with('.') && !text.starts_with("No");
        let has_meaning = || self.section().under(text).is_some();
        let is_bold = line.starts_with("**") && line.ends_with("**");
        text.ends_with(':')
            || (is_short && (has_meaning() || (is_bold && label::is_grouping(text))))
    }

    fn read_heading(&mut self, depth: usize, text: String, quoted: bool) {
        // "The attacker used these:" introduces a list, and ends no section.
        let is_lead_in = depth == INFORMAL
            && text.split(' ').count() > 3
            && self.section().under(&text).is_none();
        if !is_lead_in || self.section().cleared {
            self.open(depth, &text);
        }
        self.push(Form::Heading, text, self.section(), quoted);
    }

    fn read_row(&mut self, cells: Vec<String>, is_header: bool, quoted: bool) {
        let text = cells.join(" | ");
        let opens_table = self.header.is_none() && label::is_header(&cells);
        if (is_header || opens_table) && !has_value(&text) {
            self.header = Some(cells.iter().map(|name| clip(name, LONGEST_LABEL)).collect());
            return self.push(Form::Columns, text, self.section(), quoted);
        }
        let header = self.header.clone().unwrap_or_default();
        let section = self
            .section()
            .with_columns(&header[..header.len().min(cells.len())]);
        self.push(Form::Row { header, cells }, text, section, quoted);
    }

    fn read_item(&mut self, indent: usize, text: String, open_indent: Option<usize>, quoted: bool) {
        let depth = INFORMAL + 1 + indent;
        self.close(depth);
        let section = self.section();
        let is_label = !has_value(&text)
            && !text.contains(": ")
            && (text.ends_with(':') || (text.len() < 40 && label::is_grouping(&text)));
        let parent = self.passages.last_mut().filter(|last| {
            last.form == Form::Item && section.iocs && open_indent.is_some_and(|open| open < indent)
        });
        if is_label {
            self.open(depth, &text);
            self.push(Form::Heading, text, self.section(), quoted);
        } else if let Some(parent) = parent.filter(|_| !label::starts_with_value(&text)) {
            parent.text.push_str("; ");
            parent.text.push_str(&text);
            self.open_indent = open_indent;
        } else {
            let section = self.inline_section(&text).unwrap_or(section);
            self.push(Form::Item, text, section, quoted);
            self.open_indent = Some(indent);
        }
    }

    /// The section of a line that carries its own heading, as in `IOCs: a, b`.
    fn inline_section(&self, text: &str) -> Option<Section> {
        let (title, _) = text[..text.floor_char_boundary(80)].split_once(": ")?;
        let is_title = title.split(' ').count() <= 5 && !has_value(title);
        let mut section = self.section().under(title).filter(|_| is_title)?;
        section.third_party |= self.section().third_party;
        // One "Technique: ..." line in a finding does not make the report's ATT&CK section.
        let is_list = title.ends_with(['s', 'S', ')'])
            || title.to_lowercase().contains("att&ck")
            || title.ends_with("ompromise");
        (is_list || !(section.iocs || section.techniques)).then_some(section)
    }

    fn read_paragraph(
        &mut self,
        indent: usize,
        text: String,
        open_indent: Option<usize>,
        quoted: bool,
    ) {
        // The verdict line ends whatever section it follows.
        if text.starts_with("VERDICT") && !quoted {
            self.close(0);
        }
        let inline = self.inline_section(&text);
        if let (Some(open), Some(last), None) = (open_indent, self.passages.last_mut(), inline) {
            let is_wrapped = last.text.len() >= 50
                && !quoted
                && !last.text.ends_with(['.', ':', '!', '?'])
                && !label::starts_with_type(&text)
                && (text.starts_with(char::is_lowercase)
                    || last.text.ends_with(char::is_lowercase));
            if is_wrapped || (last.form == Form::Item && indent > open) {
                last.text.push(' ');
                last.text.push_str(&text);
                self.open_indent = open_indent;
                return;
            }
        }
        self.close(INFORMAL + 1);
        // An informal section has no end mark, so the first sentence after its list ends it.
        let follows_list = self
            .passages
            .last()
            .is_some_and(|last| last.form != Form::Heading && last.form != Form::Paragraph);
        if follows_list && self.section().cleared {
            self.close(INFORMAL);
        }
        let form = if inline.is_some_and(|section| section.iocs || section.techniques) {
            Form::Item
        } else {
            Form::Paragraph
        };
        self.push(form, text, inline.unwrap_or(self.section()), quoted);
        self.open_indent = Some(indent);
    }
}
