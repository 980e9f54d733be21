//! Where a value comes from: the evidence, the prompt, or a tool result that the model saw.

use crate::KeyIoc;
use std::cell::{Cell, OnceCell};
use std::collections::BTreeSet;

use evidence::indicators::{Ioc, IocType, file_name};
use evidence::{At, Needles, Place};
use serde::{Deserialize, Serialize};
use trace::ToolCall;

use crate::grader::Subject;
use crate::grader::facts::{self, Facts};
use crate::grader::sighting;

/// How many paths of one report are pieced together from listings, which is slow.
const MOST_PIECED: usize = 256;

/// Every source that a value has. With none, it is ungrounded.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Grounding {
    /// The first place in the evidence that holds it.
    pub evidence: Option<Place>,
    /// The id of the first tool call whose result showed it.
    pub tool_call: Option<String>,
    /// The skill to which that call belongs.
    pub skill: Option<String>,
    pub prompt: bool,
}

impl Grounding {
    pub fn exists(&self) -> bool {
        self.evidence.is_some() || self.was_seen()
    }

    pub fn was_seen(&self) -> bool {
        self.tool_call.is_some() || self.prompt
    }

    /// Whether it is the name or the hash of an evidence file, as a report cites them.
    pub(crate) fn is_of_evidence_file(&self) -> bool {
        self.evidence
            .as_ref()
            .is_some_and(|place| matches!(place.at, At::Name | At::File))
    }

    pub(crate) fn or(self, other: Self) -> Self {
        let shown = if self.tool_call.is_some() {
            &self
        } else {
            &other
        };
        Self {
            tool_call: shown.tool_call.clone(),
            skill: shown.skill.clone(),
            prompt: self.prompt || other.prompt,
            evidence: self.evidence.or(other.evidence),
        }
    }

    /// The sources of a value that takes both.
    fn and(self, other: &Self) -> Self {
        Self {
            evidence: self.evidence.filter(|_| other.evidence.is_some()),
            tool_call: self.tool_call.filter(|_| other.was_seen()),
            skill: self.skill,
            prompt: self.prompt && other.prompt,
        }
    }
}

impl std::fmt::Display for Grounding {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let place = self
            .evidence
            .iter()
            .map(|place| format!("{}, {}", place.file, place.at));
        let call = self.tool_call.iter().map(|id| format!("call {id}"));
        let sources: Vec<_> = place
            .chain(call)
            .chain(self.prompt.then(|| "the prompt".to_owned()))
            .collect();
        formatter.write_str(&sources.join("; "))
    }
}

/// The two halves of a value that logs often keep in separate fields: a URL's path and host, a
/// registry value's name and key.
fn halves(value: &Ioc) -> Option<[Ioc; 2]> {
    let literal = |text: &str| (text.len() > 1).then(|| Ioc::new(IocType::Service, text));
    match value.kind {
        IocType::Url => {
            let host = value.url_host()?;
            Some([
                literal(value.url_path()).unwrap_or_else(|| host.clone()),
                host,
            ])
        }
        IocType::Registry => {
            let (key, name) = value.value.rsplit_once('\\')?;
            let is_deep = key.matches('\\').count() >= 3;
            Some([
                literal(name).filter(|_| is_deep)?,
                Ioc::new(IocType::Registry, key),
            ])
        }
        _ => None,
    }
}

/// A path as the end of a longer one, as a web path is under its document root.
fn as_ending(value: &Ioc) -> Option<Ioc> {
    let ending = value.value.trim_start_matches('/');
    (value.kind == IocType::Path && ending.contains('/'))
        .then(|| Ioc::new(IocType::Service, ending))
}

fn bare_name(value: &Ioc) -> Option<Ioc> {
    (value.kind == IocType::Path).then(|| Ioc::new(IocType::Path, file_name(&value.value)))
}

/// All that has to be looked for to ground the subject's key and report, sorted.
pub(crate) fn values_of(subject: &Subject) -> Vec<Ioc> {
    let statements = subject.report.statements.iter();
    let readings = statements.flat_map(|statement| statement.readings.iter().cloned());
    let mut values: BTreeSet<_> = sighting::decoded_blobs(subject.trace).collect();
    for value in facts::key_values(subject.key).chain(readings) {
        values.extend(halves(&value).into_iter().flatten());
        values.extend(value.unqualified().filter(|_| value.kind == IocType::Path));
        values.extend(as_ending(&value));
        values.insert(value);
    }
    values.into_iter().collect()
}

pub(crate) struct Sources<'a> {
    facts: &'a Facts,
    calls: &'a [ToolCall],
    values: Vec<Ioc>,
    sightings: Vec<Option<usize>>,
    in_prompt: Vec<Option<usize>>,
    /// Every result, in lower case and with single forward slashes.
    listings: OnceCell<String>,
    pieced: Cell<usize>,
}

impl<'a> Sources<'a> {
    pub fn new(subject: &Subject<'a>, facts: &'a Facts) -> Self {
        let mut values = values_of(subject);
        values.extend(values.iter().filter_map(bare_name).collect::<Vec<_>>());
        values.sort();
        values.dedup();
        Self {
            facts,
            calls: &subject.trace.tool_calls,
            sightings: sighting::first_sightings(subject.trace, subject.prompt, facts, &values),
            in_prompt: match subject.prompt {
                "" => vec![None; values.len()],
                prompt => Needles::new(&values).find(prompt.as_bytes()),
            },
            values,
            listings: OnceCell::new(),
            pieced: 0.into(),
        }
    }

    /// The sources that hold the value in one piece.
    fn of_whole(&self, value: &Ioc) -> Grounding {
        let index = self.values.binary_search(value).ok();
        let call = index
            .and_then(|index| self.sightings[index])
            .map(|number| &self.calls[number]);
        Grounding {
            evidence: self.facts.place(value).cloned(),
            tool_call: call.map(|call| call.id.clone()),
            skill: call.and_then(|call| call.skill.clone()),
            prompt: index.is_some_and(|index| self.in_prompt[index].is_some()),
        }
    }

    pub fn of(&self, value: &Ioc) -> Grounding {
        let mut grounding = self.of_whole(value);
        if let Some([one, other]) = halves(value) {
            grounding = grounding.or(self.of_whole(&one).and(&self.of_whole(&other)));
        }
        if let Some(rest) = value.unqualified().filter(|_| value.kind == IocType::Path) {
            grounding = grounding.or(self.of_whole(&rest));
        }
        if let Some(name) = bare_name(value).filter(|_| !grounding.was_seen()) {
            let shown = Grounding {
                evidence: None,
                prompt: false,
                ..self.of_whole(&name)
            };
            if shown.was_seen() && self.is_listed(value) {
                grounding = grounding.or(shown);
            }
        }
        grounding
    }

    /// The sources of a longer value that ends in this one, which is then not made up.
    pub fn of_ending(&self, value: &Ioc) -> Grounding {
        as_ending(value)
            .map(|ending| self.of_whole(&ending))
            .unwrap_or_default()
    }

    pub fn of_key(&self, entry: &KeyIoc) -> Grounding {
        let derived = facts::source_of(entry)
            .map(|source| self.of_whole(&source))
            .unwrap_or_default();
        // A model can decode a blob that it saw, but cannot hash a file from its name.
        let derived = match entry.kind {
            IocType::Hash => Grounding {
                evidence: derived.evidence,
                ..Grounding::default()
            },
            _ => derived,
        };
        self.of(&entry.ioc()).or(derived)
    }

    /// Whether a path is one that the agent worked with: a tool, a file of its own, or an evidence
    /// file, wherever that was mounted.
    pub fn is_working_file(&self, value: &Ioc) -> bool {
        let is_it = |path: &str| path.trim_end_matches('/').ends_with(&value.value);
        let handles = |command: &trace::Command| {
            let prints = matches!(&*command.program, "echo" | "printf");
            let mut operands = command
                .args
                .iter()
                .filter(|_| value.value.contains('/') && !prints);
            is_it(&command.path)
                || command.writes.iter().any(|path| is_it(path))
                || operands.any(|path| is_it(path))
        };
        let uses = |call: &ToolCall| {
            call.input["file_path"].as_str().is_some_and(is_it) || call.commands.iter().any(handles)
        };
        let is_evidence = |name: &String| {
            file_name(name) == file_name(&value.value) && !evidence::indicators::is_program(name)
        };
        value.kind == IocType::Path
            && (self.calls.iter().any(uses) || self.facts.evidence_files.iter().any(is_evidence))
    }

    /// Whether results give the path in pieces, as `fls` and MFT parsers do: its end stands on its
    /// own, with no other folder before it, and each folder above is named somewhere.
    fn is_listed(&self, path: &Ioc) -> bool {
        if self.pieced.replace(self.pieced.get() + 1) >= MOST_PIECED {
            return false;
        }
        let listings = self.listings.get_or_init(|| {
            let outputs = self.calls.iter().map(|call| call.output.to_lowercase());
            let text = outputs.collect::<Vec<_>>().join("\n").replace(r"\t", " ");
            let slashed = self
                .calls
                .iter()
                .map(|call| call.output.to_lowercase().replace('\\', "/"));
            format!(
                "{text}\n{}",
                slashed.collect::<Vec<_>>().join("\n").replace("//", "/")
            )
        });
        let normal = path.normal().value;
        let segments: Vec<_> = normal
            .split('/')
            .filter(|part| !part.is_empty() && !part.ends_with(':'))
            .collect();
        let stands_alone = |end: &str| {
            let mut places = listings.match_indices(end);
            places.any(|(at, _)| {
                listings[..at].ends_with(|c: char| c.is_whitespace() || "\",|=".contains(c))
                    || at == 0
            })
        };
        let named = segments
            .iter()
            .take_while(|folder| listings.contains(**folder))
            .count();
        (1..segments.len().min(named + 1))
            .rev()
            .take(4)
            .any(|split| stands_alone(&segments[split..].join("/")))
    }
}
