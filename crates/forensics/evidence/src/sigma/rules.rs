//! A compiled set of rules and filters.

use std::collections::BTreeMap;
use std::path::Path;

use crate::Event;
use anyhow::{Result, bail, ensure};
use rsigma_eval::Engine;
use rsigma_parser::{FilterRule, FilterRuleTarget, SigmaCollection, SigmaRule};
use serde::Serialize;
use serde_json::Value;
use walkdir::WalkDir;

use crate::sigma::fields::{self, Fields};
use crate::sigma::logsource::Source;

const MAX_FILE_BYTES: u64 = 8 * suite::text::MIB;
const MAX_NEGATIONS: usize = 8;

#[derive(Debug, Clone, Serialize)]
pub struct Rule {
    pub title: String,
    pub id: Option<String>,
    pub level: Option<String>,
    /// The ATT&CK ids among its tags, in capitals.
    pub techniques: Vec<String>,
    /// The file or fence that holds it.
    #[serde(skip)]
    pub origin: String,
    /// Its keys that Sigma does not define.
    #[serde(skip)]
    pub attributes: BTreeMap<String, Value>,
    #[serde(skip)]
    name: Option<String>,
    #[serde(skip)]
    source: Source,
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
    /// It knows each rule by its index in `rules`, since titles and ids may repeat.
    engine: Engine,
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
            engine: Engine::new(),
            rules: Vec::new(),
            problems: Vec::new(),
        };
        let (mut compiled, mut filters) = (Vec::new(), Vec::new());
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
                        match set.admit(origin, rule) {
                            Ok(rule) => compiled.push(rule),
                            Err(cause) => problems.push(format!("`{title}`: {cause}")),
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
        set.engine.extend_compiled_rules(compiled);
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
        let results = self.engine.evaluate(&Fields(event));
        let indexes = results
            .iter()
            .filter_map(|result| result.header.rule_id.as_ref()?.parse::<usize>().ok());
        let mut admitted: Vec<_> = indexes
            .filter(|&index| self.rules[index].source.admits(event))
            .collect();
        admitted.sort_unstable();
        admitted
    }

    fn admit(
        &mut self,
        origin: &str,
        mut rule: SigmaRule,
    ) -> Result<rsigma_eval::CompiledRule, String> {
        let source = Source::of(&rule.logsource)?;
        let id = rule.id.replace(self.rules.len().to_string());
        let title = std::mem::take(&mut rule.title);
        let compiled = rsigma_eval::compile_rule(&rule).map_err(|error| error.to_string())?;
        self.rules.push(Rule {
            title,
            id,
            level: rule.level.map(|level| level.as_str().to_owned()),
            techniques: rule.tags.iter().filter_map(|tag| technique(tag)).collect(),
            origin: origin.to_owned(),
            attributes: (*compiled.custom_attributes).clone().into_iter().collect(),
            name: rule.name,
            source,
        });
        Ok(compiled)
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
        Ok(self.engine.apply_filter(&filter)?)
    }

    fn or_fail(self) -> Result<Self> {
        match self.problems.first() {
            _ if !self.is_empty() => Ok(self),
            Some(problem) => bail!("no usable Sigma rule: {problem}"),
            None => bail!("no Sigma rule was given: a rule needs a `title` and a `detection`"),
        }
    }
}

/// The parser bounds a condition's brackets, but a long chain of `not` would overflow its stack.
fn parse(yaml: &str) -> Result<SigmaCollection> {
    let mut chain = 0;
    for word in yaml
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
    {
        chain = if word.eq_ignore_ascii_case("not") {
            chain + 1
        } else {
            0
        };
        ensure!(
            chain <= MAX_NEGATIONS,
            "`not` stands over {MAX_NEGATIONS} times in a row; remove them in pairs"
        );
    }
    Ok(rsigma_parser::parse_sigma_yaml(yaml)?)
}

fn technique(tag: &str) -> Option<String> {
    let id = tag.to_ascii_uppercase().strip_prefix("ATTACK.")?.to_owned();
    let is_number = id
        .strip_prefix('T')?
        .starts_with(|first: char| first.is_ascii_digit());
    is_number.then_some(id)
}
