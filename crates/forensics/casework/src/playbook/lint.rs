//! What makes a playbook sound: its structure, its variables, its pivots and its ATT&CK ids.

use std::collections::BTreeSet;
use std::fmt;
use std::path::PathBuf;
use std::sync::LazyLock;

use evidence::indicators::attack::{self, Catalogue};
use regex::Regex;
use serde::Serialize;

use crate::playbook::{Library, Playbook, Step, pattern, shell};

const FORMAT: u32 = 1;
const SECTIONS: [&str; 2] = ["Quick path", "What this cannot prove"];
const NOTES: [&str; 4] = ["Expect", "Refuted if", "Innocent", "Next"];
/// The limit of the Agent Skills specification.
const MAX_DESCRIPTION: usize = 1024;

pub static NAME: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^[a-z0-9]{1,32}(-[a-z0-9]{1,15}){0,2}$"));
static STEP_NUMBERS: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)\bsteps? (\d+)(?:(?:,| and| or| to) (\d+))?"));
static PLACEHOLDER: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?m)…|(?:^|[ /])\.\.\.(?:$|[ /])|<[A-Za-z][\w -]*>|\bTODO\b"));
static ON_LOAD: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?m)(?:^|\s)!`|(?:```|~~~)!|(?:^|\s)@[./~]"));

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Fault {
    pub file: PathBuf,
    pub line: usize,
    pub message: String,
}

impl fmt::Display for Fault {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            formatter,
            "{}:{}: {}",
            self.file.display(),
            self.line,
            self.message
        )
    }
}

/// A fault's offset in the text, and its cause and remedy.
type Faults = Vec<(usize, String)>;

/// The playbook need not be in the library yet.
pub fn lint(library: &Library, playbook: &Playbook) -> Vec<Fault> {
    let mut faults = [
        front_matter(playbook),
        structure(playbook),
        references(library, playbook),
        commands(library, playbook),
        repeats(library, playbook),
    ]
    .concat();
    faults.sort();
    let line_ends: Vec<_> = playbook
        .text
        .match_indices('\n')
        .map(|(offset, _)| offset)
        .collect();
    let locate = |(offset, message)| Fault {
        file: library.path_of(&playbook.name),
        line: 1 + line_ends.partition_point(|&end| end < offset),
        message,
    };
    faults.into_iter().map(locate).collect()
}

fn front_matter(playbook: &Playbook) -> Faults {
    let front = match &playbook.front {
        Ok(front) => front,
        Err(cause) => {
            return vec![(
                0,
                format!(
                    "bad front matter: {cause}; it takes version, name, description, techniques and variables"
                ),
            )];
        }
    };
    let checks = [
        (front.version == FORMAT, format!("this siftloop reads playbooks of version {FORMAT}")),
        (front.name == playbook.name, format!("the name must be the file's, `{}`", playbook.name)),
        (NAME.is_match(&playbook.name), "name the file with up to three lower-case words and hyphens between, as a skill is named".to_owned()),
        ((1..=MAX_DESCRIPTION).contains(&front.description.trim().len()), format!("say when to use the playbook, in a description of at most {MAX_DESCRIPTION} characters")),
        (!front.techniques.is_empty() && front.techniques.iter().all(|id| attack::parse_id(id).is_some()), "list `techniques` as ATT&CK ids, such as T1059.001".to_owned()),
    ];
    checks
        .into_iter()
        .filter(|(holds, _)| !holds)
        .map(|(_, message)| (0, message))
        .collect()
}

fn structure(playbook: &Playbook) -> Faults {
    let mut faults = Faults::new();
    for heading in SECTIONS {
        let section = playbook
            .sections
            .iter()
            .find(|section| section.heading == heading);
        if !section.is_some_and(|section| {
            playbook
                .prose
                .iter()
                .any(|(offset, _)| section.range.contains(offset))
        }) {
            faults.push((
                section.map_or(0, |section| section.range.start),
                format!("add a section `## {heading}`, with text"),
            ));
        }
    }
    if playbook.steps.len() < 2 {
        faults.push((
            0,
            "a playbook needs two steps or more, headed like `## 1. Find the drives`".to_owned(),
        ));
    }
    for (number, step) in (1..).zip(&playbook.steps) {
        let mut fault = |message: String| faults.push((step.range.start, message));
        if step.number != number {
            fault(format!("this step should have the number {number}"));
        }
        if shell::programs(&step.script).is_empty() {
            fault("the step runs no tool; give its command in a fence marked `sh`".to_owned());
        }
        for label in NOTES
            .iter()
            .filter(|label| step.notes.get(**label).is_none_or(String::is_empty))
        {
            fault(format!("the step lacks the item `- **{label}:** ...`"));
        }
        if step
            .notes
            .get("Next")
            .is_some_and(|next| !next.is_empty() && !leads_somewhere(playbook, step, next))
        {
            fault("`Next` must name a step, link a playbook, or say to report".to_owned());
        }
    }
    let on_load = ON_LOAD.find_iter(&playbook.text);
    faults.extend(on_load.map(|found| {
        (
            found.end(),
            "as a skill, this would run a command or import a file on load; remove it".to_owned(),
        )
    }));
    faults
}

fn leads_somewhere(playbook: &Playbook, step: &Step, next: &str) -> bool {
    STEP_NUMBERS.is_match(next)
        || next.to_lowercase().contains("report")
        || playbook
            .pivots
            .iter()
            .any(|(_, place)| step.range.contains(&place.start))
}

fn references(library: &Library, playbook: &Playbook) -> Faults {
    let mut faults = Faults::new();
    for (target, place) in &playbook.pivots {
        if !target
            .strip_suffix(".md")
            .is_some_and(|name| name == playbook.name || library.names.contains(name))
        {
            faults.push((
                place.start,
                format!(
                    "the pivot `{target}` is no playbook here; link one as [memory](memory.md)"
                ),
            ));
        }
    }
    for (offset, text) in &playbook.prose {
        let numbers = STEP_NUMBERS
            .captures_iter(text)
            .flat_map(|found| [found.get(1), found.get(2)])
            .flatten();
        let absent = numbers.map(|number| number.as_str()).filter(|number| {
            !number
                .parse()
                .is_ok_and(|number| (1..=playbook.steps.len()).contains(&number))
        });
        faults.extend(absent.map(|number| (*offset, format!("there is no step {number}"))));
    }
    let catalogue = Catalogue::bundled();
    for (id, place) in attack::extract(&playbook.text) {
        match catalogue.get(&id) {
            None => faults.push((
                place.start,
                format!(
                    "{id} is no technique of ATT&CK {}; correct it",
                    catalogue.version()
                ),
            )),
            Some(old) if old.revoked_by.is_some() => faults.push((
                place.start,
                format!("{id} was revoked; write {}", catalogue.resolve(&id)),
            )),
            Some(_) => {}
        }
    }
    faults
}

fn commands(library: &Library, playbook: &Playbook) -> Faults {
    let mut faults = Faults::new();
    let declared = library.variables(playbook);
    let mut used = BTreeSet::new();
    for step in &playbook.steps {
        let at = |text: &str| {
            step.range.start + playbook.text[step.range.clone()].find(text).unwrap_or(0)
        };
        for path in shell::literal_paths(&step.script) {
            faults.push((
                at(&path),
                format!("`{path}` is a literal path; use a variable"),
            ));
        }
        for gap in PLACEHOLDER.find_iter(&step.script) {
            faults.push((
                at(gap.as_str()),
                format!(
                    "`{}` is a placeholder; write the whole command, with variables",
                    gap.as_str().trim()
                ),
            ));
        }
        for name in step.variables() {
            if playbook.front.is_ok() && !declared.contains_key(name.as_str()) {
                faults.push((
                    at(&name),
                    format!("${name} is not declared; add it under `variables`"),
                ));
            }
            used.insert(name);
        }
    }
    let own = playbook
        .front
        .iter()
        .flat_map(|front| front.variables.keys());
    faults.extend(
        own.filter(|name| !used.contains(*name))
            .map(|name| (0, format!("no command uses ${name}; remove it"))),
    );
    faults
}

fn repeats(library: &Library, playbook: &Playbook) -> Faults {
    let repeated = |(sentence, offset)| {
        let mut holders = library.holders_of(sentence);
        let other = holders.find(|name| *name != playbook.name)?;
        let remedy = "what playbooks share belongs in shared/common.md";
        Some((offset, format!("`{other}` has the same sentence; {remedy}")))
    };
    playbook.long_sentences().filter_map(repeated).collect()
}
