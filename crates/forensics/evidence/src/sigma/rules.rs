//! A compiled set of rules and filters.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::LazyLock;

use crate::Event;
use anyhow::{Result, bail, ensure};

use regex::Regex;
use rsigma_parser::{FilterRule, FilterRuleTarget, SigmaCollection, SigmaRule};
use serde::Serialize;
use serde_json::Value;
use walkdir::WalkDir;

use crate::sigma::group::Group;
use crate::sigma::logsource::{Origin, Source};
use crate::sigma::{fields, values};

const MAX_FILE_BYTES: u64 = 8 * suite::text::MIB;
const MAX_NEGATIONS: usize = 8;

#[derive(Debug, Clone, Serialize)]
pub struct Rule {
    pub title: String,
    pub id: Option<String>,
    pub level: Option<String>,
    /// The ATT&CK ids among its tags, in capitals.
    pub techniques: Vec<String>,
    #[serde(skip)]
    pub description: Option<String>,
    /// The innocent causes of a match that its author knows.
    #[serde(skip)]
    pub false_positives: Vec<String>,
    /// The file or fence that holds it.
    #[serde(skip)]
    pub origin: String,
    /// Its keys that Sigma does not define.
    #[serde(skip)]
    pub attributes: BTreeMap<String, Value>,
    #[serde(skip)]
    name: Option<String>,
}

impl Rule {
    /// The values that a rule means by a field's name, which may be Sigma's name for it.
    pub fn values<'a>(event: &'a Event, field: &str) -> Vec<&'a str> {
        fields::values(event, field)
    }

    fn is_called(&self, reference: &str) -> bool {
        let names = [Some(&self.title), self.id.as_ref(), self.name.as_ref()];
        names.into_iter().flatten().any(|name| name == reference)
    }
}

pub struct Rules {
    groups: BTreeMap<Source, Group>,
    /// They name rules by their positions.
    filters: Vec<FilterRule>,
    rules: Vec<Rule>,
    /// What was skipped, and why.
    pub problems: Vec<String>,
}

impl Rules {
    /// Compiles YAML text, which may hold several documents. It fails if no rule is usable.
    pub fn parse(yaml: &str) -> Result<Self> {
        Self::compile([("the rule text", yaml)]).or_fail()
    }

    /// Compiles a file, or every `.yml` and `.yaml` file under a folder.
    pub fn read(path: &Path) -> Result<Self> {
        let (mut texts, mut unread) = (Vec::new(), Vec::new());
        for entry in WalkDir::new(path).sort_by_file_name() {
            let entry = entry?;
            let extension = entry
                .path()
                .extension()
                .unwrap_or_default()
                .to_ascii_lowercase();
            if entry.path().is_file()
                && (entry.depth() == 0 || extension == "yml" || extension == "yaml")
            {
                let inside = entry.path().strip_prefix(path.parent().unwrap_or(path))?;
                match suite::text::read(entry.path(), MAX_FILE_BYTES) {
                    Ok(text) => texts.push((inside.display().to_string(), text)),
                    Err(error) => unread.push(format!("{error:#}")),
                }
            }
        }
        ensure!(
            texts.len() + unread.len() > 0,
            "{} holds no .yml or .yaml file",
            path.display()
        );
        let mut rules = Self::compile(
            texts
                .iter()
                .map(|(origin, text)| (origin.as_str(), text.as_str())),
        );
        rules.problems.extend(unread);
        rules.or_fail()
    }

    /// Compiles texts, each after the name of its origin. A filter reaches the rules of them all.
    pub fn compile<'a>(texts: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        let mut set = Self {
            groups: BTreeMap::new(),
            filters: Vec::new(),
            rules: Vec::new(),
            problems: Vec::new(),
        };
        let mut filters = Vec::new();
        for (origin, text) in texts {
            let mut problems = Vec::new();
            match parse(text) {
                Err(error) => problems.push(error.to_string()),
                Ok(collection) => {
                    problems.extend(collection.errors);
                    problems.extend(
                        collection
                            .correlations
                            .iter()
                            .map(|rule| format!("`{}`: correlation rules are not run", rule.title)),
                    );
                    filters.extend(
                        collection
                            .filters
                            .into_iter()
                            .map(|filter| (origin, filter)),
                    );
                    for rule in collection.rules {
                        let title = rule.title.clone();
                        if let Err(cause) = set.admit(origin, rule) {
                            problems.push(format!("`{title}`: {cause}"));
                        }
                    }
                }
            }
            set.problems.extend(
                problems
                    .iter()
                    .map(|problem| format!("{origin}: {problem}")),
            );
        }

        for (origin, filter) in filters {
            let title = filter.title.clone();
            if let Err(cause) = set.apply(filter) {
                set.problems.push(format!("{origin}: `{title}`: {cause}"));
            }
        }
        set
    }

    pub fn len(&self) -> usize {
        self.rules.len()
    }

    pub fn is_empty(&self) -> bool {
        self.rules.is_empty()
    }

    pub fn as_slice(&self) -> &[Rule] {
        &self.rules
    }

    /// The rules that an event matches, in the order in which they were given.
    pub fn matching(&self, event: &Event) -> impl Iterator<Item = &Rule> + use<'_> {
        self.positions(event)
            .into_iter()
            .map(|index| &self.rules[index])
    }

    /// The places of those rules in `as_slice`.
    pub fn positions(&self, event: &Event) -> Vec<usize> {
        let origin = Origin::of(event);
        let groups = self
            .groups
            .iter()
            .filter(|(source, _)| source.admits(&origin));
        let mut positions: Vec<_> = groups
            .flat_map(|(_, group)| group.matching(event, &self.filters))
            .collect();
        positions.sort_unstable();
        positions
    }

    /// The rules that proved unusable only once an event needed them, such as an outsize pattern.
    pub fn failures(&self) -> impl Iterator<Item = &String> {
        self.groups.values().flat_map(Group::failures)
    }

    fn admit(&mut self, origin: &str, mut rule: SigmaRule) -> Result<()> {
        let source = Source::of(&rule.logsource).map_err(anyhow::Error::msg)?;
        values::restate(&mut rule.detection)?;
        let id = rule.id.replace(self.rules.len().to_string());
        let (description, false_positives) = (
            rule.description.take(),
            std::mem::take(&mut rule.falsepositives),
        );
        let lowered = rsigma_ir::lower_rule(&rule, &Default::default())?;
        self.rules.push(Rule {
            title: rule.title,
            id,
            level: rule.level.map(|level| level.as_str().to_owned()),
            techniques: rule.tags.iter().filter_map(|tag| technique(tag)).collect(),
            description,
            false_positives,
            origin: origin.to_owned(),
            attributes: lowered
                .metadata
                .custom_attributes
                .clone()
                .into_iter()
                .collect(),
            name: rule.name,
        });
        self.groups.entry(source).or_default().rules.push(lowered);
        Ok(())
    }

    fn apply(&mut self, mut filter: FilterRule) -> Result<()> {
        if let FilterRuleTarget::Specific(references) = &mut filter.rules {
            let is_meant =
                |rule: &Rule| references.iter().any(|reference| rule.is_called(reference));
            let meant = self
                .rules
                .iter()
                .enumerate()
                .filter(|(_, rule)| is_meant(rule));
            *references = meant.map(|(index, _)| index.to_string()).collect();
            ensure!(
                !references.is_empty(),
                "the filter names no rule that is loaded"
            );
        }
        values::restate(&mut filter.detection)?;
        for selection in filter.detection.named.values() {
            rsigma_eval::compiler::compile_detection(selection)?;
        }
        self.filters.push(filter);
        Ok(())
    }

    fn or_fail(self) -> Result<Self> {
        match self.problems.first() {
            _ if !self.is_empty() => Ok(self),
            Some(problem) => bail!("no usable Sigma rule: {problem}"),
            None => bail!("no Sigma rule was given: a rule needs a `title` and a `detection`"),
        }
    }
}

fn parse(yaml: &str) -> Result<SigmaCollection> {
    // The parser bounds a condition's brackets, but a long chain of `not` would overflow its stack.
    static NEGATIONS: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(&format!("(?i)(?:not[^a-z0-9]+){{{MAX_NEGATIONS}}}not"))
            .expect("a constant pattern")
    });
    ensure!(
        !NEGATIONS.is_match(yaml),
        "`not` stands over {MAX_NEGATIONS} times in a row; remove them in pairs"
    );
    Ok(rsigma_parser::parse_sigma_yaml(&without_provenance(yaml))?)
}

/// Parsing is most of the time that a pack takes to load, so the keys that only say where a rule
/// came from are blanked first. The other lines keep their numbers.
fn without_provenance(yaml: &str) -> String {
    const KEYS: [&str; 6] = [
        "author:",
        "date:",
        "modified:",
        "references:",
        "related:",
        "status:",
    ];
    let (mut kept, mut is_blanked) = (String::with_capacity(yaml.len()), false);
    for line in yaml.split_inclusive('\n') {
        if !line.starts_with([' ', '#', '\r', '\n']) && !line.starts_with("- ") {
            is_blanked = KEYS.iter().any(|key| line.starts_with(key));
        }
        kept.push_str(if is_blanked { "\n" } else { line });
    }
    kept
}

fn technique(tag: &str) -> Option<String> {
    let id = tag.to_ascii_uppercase().strip_prefix("ATTACK.")?.to_owned();
    let is_number = id
        .strip_prefix('T')?
        .starts_with(|first: char| first.is_ascii_digit());
    is_number.then_some(id)
}
