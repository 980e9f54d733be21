//! The Enterprise ATT&CK catalogue, and technique ids in text.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt;
use std::ops::Range;
use std::str::FromStr;
use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;

const HEADER: &str = "siftloop-attack\t1\t";

/// No real chain of revocations is this long; the bound ends a cycle in a damaged bundle.
const LONGEST_CHAIN: usize = 8;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Technique {
    pub id: String,
    pub name: String,
    pub tactics: Vec<String>,
    pub deprecated: bool,
    pub revoked_by: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Catalogue {
    version: String,
    techniques: BTreeMap<String, Technique>,
    /// For each current id, the parents that it has or had under a revoked id.
    parents: BTreeMap<String, BTreeSet<String>>,
}

impl Catalogue {
    pub fn bundled() -> &'static Self {
        static BUNDLED: LazyLock<Catalogue> = LazyLock::new(|| {
            include_str!("../../data/attack.tsv")
                .parse()
                .expect("the bundled catalogue is well formed")
        });
        &BUNDLED
    }

    fn new(version: String, techniques: impl IntoIterator<Item = Technique>) -> Self {
        let mut catalogue = Self {
            version,
            techniques: techniques
                .into_iter()
                .map(|technique| (technique.id.clone(), technique))
                .collect(),
            parents: BTreeMap::new(),
        };
        let mut parents: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
        for id in catalogue.techniques.keys() {
            if let Some((parent, _)) = id.split_once('.') {
                let known = parents.entry(catalogue.resolve(id)).or_default();
                known.insert(catalogue.resolve(parent));
            }
        }
        catalogue.parents = parents;
        catalogue
    }

    pub fn version(&self) -> &str {
        &self.version
    }

    pub fn techniques(&self) -> impl Iterator<Item = &Technique> {
        self.techniques.values()
    }

    pub fn get(&self, id: &str) -> Option<&Technique> {
        self.techniques.get(&id.trim().to_ascii_uppercase())
    }

    /// The current id, after every revocation. An id that the catalogue lacks stays as it is.
    pub fn resolve(&self, id: &str) -> String {
        let mut current = parse_id(id).unwrap_or_else(|| id.to_owned());
        for _ in 0..LONGEST_CHAIN {
            match self.get(&current).and_then(|old| old.revoked_by.clone()) {
                Some(successor) => current = successor,
                None => break,
            }
        }
        current
    }

    /// Whether `reported` is `expected`, or a real sub-technique of it, in any version.
    pub fn satisfies(&self, reported: &str, expected: &str) -> bool {
        let (reported, expected) = (self.resolve(reported), self.resolve(expected));
        let parents = self.parents.get(&reported);
        reported == expected || parents.is_some_and(|parents| parents.contains(&expected))
    }

    /// Reads one of MITRE's STIX bundles, such as `enterprise-attack.json`.
    pub fn from_stix(json: &str) -> Result<Self, String> {
        let bundle: Bundle = serde_json::from_str(json)
            .map_err(|error| format!("it is not a STIX bundle: {error}"))?;
        let of_type = |kind: &'static str| {
            let objects = bundle.objects.iter();
            objects.filter(move |object| object.kind == kind)
        };
        let ids: HashMap<&str, String> = of_type("attack-pattern")
            .filter_map(|pattern| Some((&*pattern.id, pattern.technique_id()?)))
            .collect();
        if ids.is_empty() {
            return Err("it holds no ATT&CK technique".to_owned());
        }
        let successors: HashMap<&str, &String> = of_type("relationship")
            .filter(|link| link.relationship_type == "revoked-by")
            .filter_map(|link| Some((&*link.source_ref, ids.get(&*link.target_ref)?)))
            .collect();
        let one_line = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
        let techniques = of_type("attack-pattern").filter_map(|pattern| {
            let phases = pattern.kill_chain_phases.iter();
            Some(Technique {
                id: ids.get(&*pattern.id)?.clone(),
                name: one_line(&pattern.name),
                tactics: phases.map(|phase| one_line(&phase.phase_name)).collect(),
                deprecated: pattern.x_mitre_deprecated,
                revoked_by: successors.get(&*pattern.id).map(|id| (*id).clone()),
            })
        });
        let version = of_type("x-mitre-collection")
            .map(|collection| one_line(&collection.x_mitre_version))
            .find(|version| !version.is_empty());
        Ok(Self::new(
            version.unwrap_or_else(|| "unnumbered".to_owned()),
            techniques,
        ))
    }
}

/// The stored form: a header, then id, name, tactics and state on each line.
impl fmt::Display for Catalogue {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(formatter, "{HEADER}{}", self.version)?;
        for technique in self.techniques() {
            let state = match &technique.revoked_by {
                Some(successor) => successor,
                None if technique.deprecated => "deprecated",
                None => "live",
            };
            let (id, name, tactics) = (&technique.id, &technique.name, technique.tactics.join(","));
            writeln!(formatter, "{id}\t{name}\t{tactics}\t{state}")?;
        }
        Ok(())
    }
}

impl FromStr for Catalogue {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut lines = text.lines();
        let version = lines.next().and_then(|line| line.strip_prefix(HEADER));
        let version = version.ok_or("its first line is not that of a catalogue of format 1")?;
        let read_line = |line: &str| match line.split('\t').collect::<Vec<_>>()[..] {
            [id, name, tactics, state] => Ok(Technique {
                id: id.to_owned(),
                name: name.to_owned(),
                tactics: tactics.split_terminator(',').map(str::to_owned).collect(),
                deprecated: state == "deprecated",
                revoked_by: state.starts_with('T').then(|| state.to_owned()),
            }),
            _ => Err(format!("the line `{line}` does not have four columns")),
        };
        let techniques: Result<Vec<_>, _> = lines.map(read_line).collect();
        Ok(Self::new(version.to_owned(), techniques?))
    }
}

#[derive(Deserialize)]
struct Bundle {
    objects: Vec<StixObject>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct StixObject {
    #[serde(rename = "type")]
    kind: String,
    id: String,
    name: String,
    external_references: Vec<Reference>,
    kill_chain_phases: Vec<Phase>,
    x_mitre_deprecated: bool,
    x_mitre_version: String,
    relationship_type: String,
    source_ref: String,
    target_ref: String,
}

#[derive(Deserialize)]
struct Reference {
    source_name: String,
    external_id: Option<String>,
}

#[derive(Deserialize)]
struct Phase {
    phase_name: String,
}

impl StixObject {
    fn technique_id(&self) -> Option<String> {
        let mut references = self.external_references.iter();
        let mitre = references.find(|reference| reference.source_name == "mitre-attack")?;
        parse_id(mitre.external_id.as_deref()?)
    }
}

/// Every technique id in `text`, as `T1059.001`, with its place. ATT&CK URLs and Sigma tags count.
pub fn extract(text: &str) -> Vec<(String, Range<usize>)> {
    static ID: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?-u)[Tt]([0-9]{4})(?:(?:\\?\.|/|\[\.\])([0-9]{3})\b)?").expect("valid")
    });
    let is_word = |byte: Option<&u8>| byte.is_some_and(u8::is_ascii_alphanumeric);
    let read = |found: regex::Captures| {
        let span = found.get(0)?.range();
        let bytes = text.as_bytes();
        if is_word(bytes[..span.start].last()) || is_word(bytes.get(span.end)) {
            return None;
        }
        let sub = found.get(2).map(|sub| format!(".{}", sub.as_str()));
        Some((format!("T{}{}", &found[1], sub.unwrap_or_default()), span))
    };
    ID.captures_iter(text).filter_map(read).collect()
}

/// The one technique id that `text` names, in its normal spelling.
pub fn parse_id(text: &str) -> Option<String> {
    // The usual spelling needs no pattern, which keeps loading the catalogue quick.
    let is_normal = matches!(text.len(), 5 | 9)
        && text.bytes().enumerate().all(|(index, byte)| match index {
            0 => byte == b'T',
            5 => byte == b'.',
            _ => byte.is_ascii_digit(),
        });
    if is_normal {
        return Some(text.to_owned());
    }
    let mut ids = extract(text);
    ids.pop().filter(|_| ids.is_empty()).map(|(id, _)| id)
}
