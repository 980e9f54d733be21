//! The Sigma rules that Markdown holds, and what a match of each means.

use crate::Verdict;
use std::collections::BTreeMap;
use std::ops::Range;

use evidence::Event;
use evidence::indicators::{Ioc, IocType};
use evidence::sigma::{Rule, Rules};
use pulldown_cmark::{CodeBlockKind, Event as Markdown, Parser, Tag, TagEnd};
use suite::Artifacts;

/// One fenced block of Sigma.
pub(crate) struct Fence {
    pub yaml: String,
    /// Its place in the file, with the fence marks.
    pub range: Range<usize>,
}

pub(crate) fn fences(text: &str) -> Vec<Fence> {
    let mut fences = Vec::new();
    let mut open: Option<(bool, Fence)> = None;
    for (event, range) in Parser::new(text).into_offset_iter() {
        match (event, &mut open) {
            (Markdown::Start(Tag::CodeBlock(CodeBlockKind::Fenced(info))), _) => {
                let language = info
                    .split_whitespace()
                    .next()
                    .unwrap_or_default()
                    .to_lowercase();
                let fence = Fence {
                    yaml: String::new(),
                    range,
                };
                open = matches!(&*language, "sigma" | "yaml" | "yml")
                    .then_some((language == "sigma", fence));
            }
            (Markdown::Text(text), Some((_, fence))) => fence.yaml.push_str(&text),
            (Markdown::End(TagEnd::CodeBlock), _) => {
                let is_sigma = |yaml: &str| {
                    yaml.lines()
                        .any(|line| line.starts_with("detection:") || line.starts_with("filter:"))
                };
                let closed = open
                    .take()
                    .filter(|(is_declared, fence)| *is_declared || is_sigma(&fence.yaml));
                fences.extend(closed.map(|(_, fence)| fence));
            }
            _ => {}
        }
    }
    fences
}

/// A rule's `level`: low or less, medium, and high or more.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Certainty {
    Guess,
    Likely,
    Sure,
}

/// What the baseline reports when a rule matches.
#[derive(Debug, Clone, PartialEq)]
pub struct Meaning {
    pub verdict: Verdict,
    /// How surely a match names its techniques.
    pub(crate) certainty: Certainty,
    /// The fields that hold indicators.
    pub iocs: BTreeMap<String, IocType>,
}

impl Meaning {
    pub fn of(rule: &Rule) -> serde_json::Result<Self> {
        let read = |key: &str| rule.attributes.get(key).cloned();
        let verdict = read("verdict").map_or(Ok(Verdict::Malice), serde_json::from_value)?;
        let certainty = match rule.level.as_deref() {
            Some("high" | "critical") => Certainty::Sure,
            Some("medium") => Certainty::Likely,
            None if verdict == Verdict::Malice => Certainty::Sure,
            _ => Certainty::Guess,
        };
        Ok(Self {
            verdict,
            certainty,
            iocs: read("iocs").map_or(Ok(BTreeMap::new()), serde_json::from_value)?,
        })
    }

    pub fn indicators(&self, event: &Event) -> Vec<Ioc> {
        let in_field = |(field, kind): (&String, &IocType)| -> Vec<Ioc> {
            Rule::values(event, field)
                .into_iter()
                .flat_map(|value| indicators_in(field, *kind, value))
                .collect()
        };
        self.iocs.iter().flat_map(in_field).collect()
    }
}

/// The whole value if it is one indicator of the type, and otherwise those inside it.
fn indicators_in(field: &str, kind: IocType, value: &str) -> Vec<Ioc> {
    // Nearly any text passes for a path or a name, so in free text only what stands out is taken.
    let whole = Ioc::parse(kind, value)
        .filter(|_| !crate::baseline::fields::is_free_text(field) && value != "-");
    let inside = || {
        let mentions = evidence::indicators::extract(value)
            .into_iter()
            .map(|mention| mention.ioc);
        let with_hosts = mentions
            .flat_map(|ioc| [ioc.url_host(), Some(ioc)])
            .flatten();
        with_hosts.filter(|ioc| ioc.kind == kind).collect()
    };
    whole.map_or_else(inside, |ioc| vec![ioc])
}

pub(crate) struct Rulebook {
    pub rules: Rules,
    /// In the order of `rules`; none for a rule whose `verdict` or `iocs` cannot be read.
    meanings: Vec<Option<Meaning>>,
}

impl Rulebook {
    /// Compiles the fences of files, each given as its path and its text.
    pub(crate) fn of<'a>(files: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        let fenced = |(path, text)| {
            fences(text)
                .into_iter()
                .map(move |fence| (path, fence.yaml))
        };
        let texts: Vec<_> = files.into_iter().flat_map(fenced).collect();
        let mut rules = Rules::compile(texts.iter().map(|(path, yaml)| (*path, yaml.as_str())));
        let read = |rule| {
            Meaning::of(rule).map_err(|error| format!("{}: `{}`: {error}", rule.origin, rule.title))
        };
        let meanings: Vec<_> = rules.as_slice().iter().map(read).collect();
        rules
            .problems
            .extend(meanings.iter().filter_map(|meaning| meaning.clone().err()));
        Self {
            rules,
            meanings: meanings.into_iter().map(Result::ok).collect(),
        }
    }

    /// The rules in CLAUDE.md and in the Markdown of these skills.
    pub(crate) fn loaded(artifacts: &Artifacts, skills: &[&str]) -> Self {
        let is_loaded =
            |path: &&str| Artifacts::skill_of(path).is_none_or(|skill| skills.contains(&skill));
        let files: Vec<_> = artifacts
            .editable()
            .filter(is_loaded)
            .filter_map(|path| Some((path, artifacts.text(path)?)))
            .collect();
        Self::of(files.iter().map(|(path, text)| (*path, text.as_str())))
    }

    /// Each rule that the event matches, after its place in the book.
    pub(crate) fn matching(&self, event: &Event) -> Vec<(usize, &Rule, &Meaning)> {
        let entry = |index: usize| {
            Some((
                index,
                &self.rules.as_slice()[index],
                self.meanings[index].as_ref()?,
            ))
        };
        self.rules
            .positions(event)
            .into_iter()
            .filter_map(entry)
            .collect()
    }
}

/// The fenced rules that the baseline would skip, and why.
pub fn problems(artifacts: &Artifacts) -> Vec<String> {
    let skills: Vec<_> = artifacts.skills().collect();
    Rulebook::loaded(artifacts, &skills).rules.problems
}

/// The YAML of every fenced rule and filter.
pub fn sigma_texts(artifacts: &Artifacts) -> Vec<String> {
    let texts = artifacts.editable().filter_map(|path| artifacts.text(path));
    let fenced = texts.flat_map(|text| fences(&text));
    fenced.map(|fence| fence.yaml).collect()
}
