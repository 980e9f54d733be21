//! A playbook's parts. Parsing never fails: what is missing or wrong is for the linter to say.

use std::collections::BTreeMap;
use std::ops::Range;

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag, TagEnd};
use serde::Deserialize;
use suite::markdown::{self, Section};

pub const NOT_TRIED: &str = "# Not tried:";
/// A sentence of so many words is not repeated by chance.
const LONG_SENTENCE: usize = 9;

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Front {
    pub version: u32,
    pub name: String,
    pub description: String,
    pub techniques: Vec<String>,
    /// Those that the shared file lacks, each with what it holds.
    #[serde(default)]
    pub variables: BTreeMap<String, String>,
}

#[derive(Debug, Clone)]
pub struct Step {
    pub number: usize,
    /// Its shell commands.
    pub script: String,
    /// The items of its list, by their bold label.
    pub notes: BTreeMap<String, String>,
    pub range: Range<usize>,
}

impl Step {
    /// Whether the commands are meant to have been run on evidence.
    pub fn is_tried(&self) -> bool {
        !self.script.starts_with(NOT_TRIED)
    }

    /// The variables that the commands read, and do not set.
    pub fn variables(&self) -> Vec<String> {
        crate::playbook::shell::free_variables(&self.script)
    }
}

#[derive(Debug, Clone)]
pub struct Playbook {
    /// The file's name without `.md`.
    pub name: String,
    pub steps: Vec<Step>,
    pub text: String,
    pub front: Result<Front, String>,
    pub sections: Vec<Section>,
    /// The target and place of each link that is no web address.
    pub pivots: Vec<(String, Range<usize>)>,
    /// Each paragraph and list item as plain text, after its offset.
    pub prose: Vec<(usize, String)>,
}

impl Playbook {
    pub fn parse(name: &str, text: String) -> Self {
        let front = markdown::front_matter_fields(&text).and_then(|fields| {
            let fields = fields.ok_or("it is missing")?;
            serde_json::from_value(fields.into()).map_err(|error| error.to_string())
        });
        let sections = markdown::sections(&text);
        let step = |section: &Section| {
            let number = section.heading.split_once(". ")?.0.parse().ok()?;
            Some(Step {
                number,
                script: String::new(),
                notes: BTreeMap::new(),
                range: section.range.clone(),
            })
        };
        let steps = sections.iter().filter_map(step).collect();
        let mut playbook = Self {
            name: name.to_owned(),
            steps,
            text,
            front,
            sections,
            pivots: Vec::new(),
            prose: Vec::new(),
        };
        playbook.read_body();
        playbook
    }

    pub fn body_start(&self) -> usize {
        markdown::front_matter(&self.text).map_or(0, str::len)
    }

    /// Each with the offset of its paragraph.
    pub fn long_sentences(&self) -> impl Iterator<Item = (&str, usize)> {
        let sentences = self.prose.iter().flat_map(|(offset, text)| {
            text.split(". ")
                .map(|sentence| (sentence.trim_end_matches('.'), *offset))
        });
        sentences.filter(|(sentence, _)| sentence.split(' ').count() >= LONG_SENTENCE)
    }

    fn read_body(&mut self) {
        let start = self.body_start();
        // Inside a block of code, whether it is shell.
        let mut code = None;
        let mut words = String::new();
        for (event, range) in Parser::new(&self.text[start..]).into_offset_iter() {
            let range = start + range.start..start + range.end;
            let place = self
                .steps
                .partition_point(|step| step.range.end <= range.start);
            let step = self
                .steps
                .get_mut(place)
                .filter(|step| step.range.contains(&range.start));
            match (event, step) {
                (Event::Start(Tag::CodeBlock(kind)), _) => {
                    code = Some(
                        matches!(kind, CodeBlockKind::Fenced(language) if matches!(&*language, "sh" | "bash")),
                    )
                }
                (Event::End(TagEnd::CodeBlock), _) => code = None,
                (Event::Text(text), Some(step)) if code == Some(true) => {
                    step.script.push_str(&text)
                }
                (Event::Text(text) | Event::Code(text), _) if code.is_none() => {
                    words.push_str(&text)
                }
                (Event::SoftBreak, _) => words.push(' '),
                (Event::Start(Tag::Link { dest_url, .. }), _) if !dest_url.contains("://") => {
                    self.pivots.push((dest_url.into_string(), range))
                }
                (Event::End(TagEnd::Heading(_)), _) => words.clear(),
                (Event::End(TagEnd::Item | TagEnd::Paragraph), step) if !words.is_empty() => {
                    let mut block = std::mem::take(&mut words);
                    if let (Some(step), Some((label, note))) = (step, block.split_once(':')) {
                        step.notes
                            .entry(label.to_owned())
                            .or_insert_with(|| note.trim().to_owned());
                        block = note.trim().to_owned();
                    }
                    self.prose.push((range.start, block));
                }
                _ => {}
            }
        }
    }
}
