//! The tests that a rule could make of an event: its kind, and the words and codes in its fields.

use std::collections::BTreeSet;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::sync::LazyLock;

use evidence::indicators::IocType;
use evidence::sigma::{Condition, Position};
use regex::Regex;

use crate::baseline::Excerpt;
use crate::baseline::fields::{Role, is_free_text, pattern, role};

/// Stands where text was taken out, so that no word is made of what lay on both sides.
const GAP: &str = "\u{1}";

/// Masks, GUIDs, and the places in a path or a name where a user or a host stands.
static PARTICULAR: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(?ix) <[a-z_\ ]{2,20}> | \S*…\S* | \{?[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\}?
        | [\\/](users|home)[\\/][^\\/]+ | \b(cn|dc|ou)=[^,]+ | (^|[\s"'])\\\\[^\\\s]+ | \b[\w-]+\$ | \S+@\S+
        | \b(user(id|name)?|host(name)?|computer(name)?|domain|node|\w+_name)\s?[=:]\s?\S+ | \b(user|for|by)\s[\w.-]+"#,
    )
});
static WORD: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"%%\d+|(?:\B[-/])?[a-z0-9][a-z0-9_$]*(?:[-.][a-z0-9][a-z0-9_]*)*"));

/// What sort of record an event is. Every mined rule is bound to one kind.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Kind {
    /// Sysmon's event 1 or the Security log's 4688, which one rule can cover.
    Process,
    Other(Vec<Condition>),
}

impl Kind {
    pub(crate) fn is_command(&self) -> bool {
        match self {
            Self::Process => true,
            Self::Other(conditions) => conditions
                .iter()
                .any(|condition| condition.text.contains("PowerShell")),
        }
    }
}

/// The fields that name a kind, where an event has them.
const KIND_FIELDS: [&str; 7] = [
    "Channel",
    "EventID",
    "plugin",
    "kind",
    "program",
    "sourcetype",
    "source_long",
];

fn condition(field: &str, position: Position, text: &str) -> Condition {
    Condition {
        field: field.to_owned(),
        position,
        text: text.to_owned(),
    }
}

impl Excerpt {
    pub(crate) fn kind(&self) -> Kind {
        let channel = self.get("Channel").unwrap_or_default();
        let own = |field: &&str| Some(condition(field, Position::Whole, self.get(field)?));
        let mut conditions: Vec<_> = KIND_FIELDS.iter().filter_map(own).collect();
        match self.get("EventID") {
            Some("4688") => return Kind::Process,
            Some("1") if channel.contains("Sysmon") => return Kind::Process,
            // Many programs share these two logs, and their short ids collide.
            Some(id) if matches!(channel, "System" | "Application") && id.len() < 4 => {
                conditions.extend(own(&"Provider_Name"))
            }
            Some(_) => {}
            None => conditions.push(condition("format", Position::Whole, self.format.name())),
        }
        Kind::Other(conditions)
    }

    /// The name by which a rule for this event's kind calls a field.
    pub(crate) fn rule_name<'a>(&self, field: &'a str) -> &'a str {
        match field {
            "NewProcessName" => "Image",
            "ParentProcessName" if self.get("EventID") == Some("4688") => "ParentImage",
            _ => field,
        }
    }

    /// Tests that the event passes, and that name nothing of one case alone.
    pub(crate) fn terms(&self) -> BTreeSet<Condition> {
        // In a Kerberos ticket, the service is an account.
        let is_ticket = matches!(self.get("EventID"), Some("4768" | "4769" | "4770" | "4771"));
        let is_usable = |name: &str| {
            let is_account = is_ticket && name == "ServiceName";
            matches!(role(name), Role::Content | Role::Circumstance)
                && !KIND_FIELDS.contains(&name)
                && !name.starts_with("Provider")
                && !is_account
        };
        let usable = self.fields.iter().filter(|(name, _)| is_usable(name));
        usable
            .flat_map(|(name, value)| terms_of(self.rule_name(name), value))
            .collect()
    }

    /// The words of the users, hosts and domains that the event names.
    pub(crate) fn identities(&self) -> Vec<String> {
        let values = self
            .fields
            .iter()
            .filter(|(name, _)| role(name) == Role::Identity);
        let words = values.flat_map(|(_, value)| value.split(['\\', '@', ',', '=', ' ', '$']));
        let with_labels = words.flat_map(|word| [word, word.split('.').next().unwrap_or(word)]);
        with_labels
            .filter(|word| word.len() >= 3)
            .map(str::to_lowercase)
            .collect()
    }

    /// A number for the event's kind.
    pub fn kind_feature(&self) -> u64 {
        number(self.kind())
    }

    /// That number and one for each term, so that events which share many are alike; and the words
    /// of those terms.
    pub fn features(&self) -> (Vec<u64>, BTreeSet<String>) {
        let (kind, terms) = (self.kind_feature(), self.terms());
        let numbers = terms.iter().map(|term| number((kind, term)));
        let texts = terms.iter().filter(|term| !term.text.starts_with("0x"));
        let words = texts
            .flat_map(|term| atoms(&term.text))
            .map(str::to_lowercase);
        ([kind].into_iter().chain(numbers).collect(), words.collect())
    }

    /// The same numbers, each with the name that a [`super::Mark`] gives its test.
    pub fn tests(&self) -> Vec<(u64, String)> {
        let kind = self.kind_feature();
        let terms = self
            .terms()
            .into_iter()
            .map(|term| (number((kind, &term)), test_name(Some(&term))));
        [(kind, test_name(None))].into_iter().chain(terms).collect()
    }

    /// Whether the event records a command.
    pub fn is_command(&self) -> bool {
        self.kind().is_command()
    }

    /// Every word of every field, names included.
    pub fn vocabulary(&self) -> impl Iterator<Item = String> {
        self.fields
            .iter()
            .flat_map(|(_, value)| atoms(value))
            .map(str::to_lowercase)
    }
}

pub(crate) fn test_name(term: Option<&Condition>) -> String {
    term.map_or("kind".to_owned(), |term| {
        format!("{}={}", term.field, term.text)
    })
}

fn number(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}

fn terms_of(field: &str, value: &str) -> Vec<Condition> {
    let text = without_particulars(value).to_lowercase();
    let is_one_value = !text.contains([' ', '\\', '/', '\u{1}']);
    if is_one_value && text.len() <= 40 && !is_free_text(field) {
        return Vec::from_iter(
            (!is_serial(&text)).then(|| condition(field, Position::Whole, value)),
        );
    }
    let words = WORD
        .find_iter(&text)
        .map(|word| word.as_str())
        .filter(|word| {
            (3..=40).contains(&word.len())
                && !is_serial(word)
                && word.contains(|letter: char| letter.is_alphabetic() || letter == '%')
        });
    let mut terms: Vec<_> = words
        .map(|word| condition(field, Position::Inside, word))
        .collect();
    let last_part = text.rfind(['\\', '/']).map(|start| &text[start..]);
    if let Some(name) = last_part.filter(|name| {
        !is_free_text(field)
            && (3..=40).contains(&name.len())
            && !name.contains(GAP)
            && !is_serial(name)
    }) {
        terms.retain(|term| term.text != name[1..]);
        terms.push(condition(field, Position::End, name));
        terms.extend(
            name.rfind('.')
                .map(|dot| condition(field, Position::End, &name[dot..])),
        );
    }
    terms
}

/// Whether the text holds a serial number, a hash or encoded data, which never comes twice.
fn is_serial(text: &str) -> bool {
    let is_mask =
        |digits: &str| digits.len() <= 4 || digits.len() <= 8 && digits.matches('0').count() >= 3;
    match (text.strip_prefix("0x"), text.parse::<u64>()) {
        (Some(digits), _) => !is_mask(digits),
        // The ports that a client picks for itself start here.
        (_, Ok(number)) => number >= 32_768,
        _ if text.starts_with("%%") => false,
        _ => text.matches(char::is_numeric).count() > 2 || atoms(text).any(|atom| atom.len() > 24),
    }
}

/// The runs of letters in a text.
pub(crate) fn atoms(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_alphabetic())
        .filter(|atom| atom.len() >= 2)
}

fn without_particulars(value: &str) -> String {
    let mut text = value.to_owned();
    for mention in evidence::indicators::extract(value) {
        let named = match mention.ioc.kind {
            IocType::Path | IocType::Registry | IocType::Service => None,
            IocType::Url => mention.ioc.url_host().map(|host| host.value),
            _ => value.get(mention.span).map(str::to_owned),
        };
        if let Some(named) = named.filter(|named| !named.is_empty()) {
            text = text.replace(&named, GAP);
        }
    }
    PARTICULAR.replace_all(&text, GAP).into_owned()
}

pub(crate) fn holds(term: &Condition, excerpt: &Excerpt) -> bool {
    let wanted = term.text.as_bytes();
    let passes = |value: &[u8]| match term.position {
        Position::Whole => value.eq_ignore_ascii_case(wanted),
        Position::End => {
            value.len() >= wanted.len()
                && value[value.len() - wanted.len()..].eq_ignore_ascii_case(wanted)
        }
        Position::Inside => value
            .windows(wanted.len())
            .any(|window| window.eq_ignore_ascii_case(wanted)),
    };
    excerpt
        .fields
        .iter()
        .any(|(name, value)| excerpt.rule_name(name) == term.field && passes(value.as_bytes()))
}
