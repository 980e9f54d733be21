//! The values that fill a scenario's `<placeholders>`.
//!
//! Every name and address comes from one set of pools, whoever it is for, so no value can tell
//! the guilty from the innocent. In a whole scenario, a value depends on the case's seed and its own
//! name alone, so twins share theirs.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::sync::LazyLock;

use anyhow::{Result, bail, ensure};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use evidence::indicators::file_name;
use regex::Regex;
use serde_json::{Map, Value};

pub type Values = Map<String, Value>;

static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"<([a-z][a-z0-9_]*(?:\*|\.[a-z_]+)?)(?:\|([a-z0-9_]+))?>")
        .expect("the pattern is valid")
});

const WORDS: &str = "alder amber basalt birch canyon cedar cobalt comet coral delta ember fennel \
    fjord garnet glade harbor hazel indigo jasper juniper kelp lagoon larch lumen maple meadow \
    nectar nimbus onyx orchid pebble prairie quartz quill ridge river saffron sable summit tansy \
    thistle tundra umber valley vesper willow wren yarrow zephyr zinc aspen brook dune";
const SURNAMES: &str = "abara alvarez bauer bianchi chen costa dubois eriksen farah fischer garcia \
    gupta haddad hansen ibrahim ito jansen joshi kaya kim kowalski larsen lopez mbeki meyer moreau \
    nagy nguyen novak okafor olsen patel petrov quinn rahman rossi santos sato silva tanaka torres \
    usman varga vogel walsh weber xu yilmaz young zhang ziegler dang popa";
const ENDINGS: &str = "sync hub net tool box link desk base kit view core data works soft ware point \
    line path gate port flow grid stack scan note mark cast track shift space field forge craft wave \
    bridge light logic metric pilot print scope sense share site source spring stream vault wise \
    yard zone lab ops";
/// The length of each list.
const LIST: u64 = 53;
/// The numbers below this are a whole scenario's and the site's.
const FIRST_ISSUED: u64 = 20;
const DOCUMENTATION_NETS: [&str; 3] = ["192.0.2", "198.51.100", "203.0.113"];
const MAX_DEPTH: usize = 16;
const MAX_USES: u32 = 100_000;
const MAX_TEXT: usize = 1 << 16;

/// A well-mixed number from two others (SplitMix64).
pub fn mix(seed: u64, salt: u64) -> u64 {
    let mut bits = seed ^ salt.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ (bits >> 31)
}

/// The `index`-th of a seeded permutation of `0..prime`.
pub fn permute(seed: u64, index: u64, prime: u64) -> u64 {
    (mix(seed, 0) % prime + index % prime * (1 + mix(seed, 1) % (prime - 1))) % prime
}

/// How many values of a kind differ: a prime just below the number that can be spelled.
fn pool(kind: &str) -> u64 {
    match kind {
        "ip" | "pool" => 751,
        "user" => 1373,
        "lan" => 2003,
        "domain" | "word" => 2803,
        "number" => 8999,
        _ => (1 << 31) - 1,
    }
}

/// Where in a kind's pool the background's values begin, and where the starred ones do. The parts of
/// episodes have those below.
fn shares(kind: &str) -> (u64, u64) {
    (pool(kind) * 13 / 20, pool(kind) * 18 / 20)
}

fn mix_text(seed: u64, text: &str) -> u64 {
    text.bytes().fold(seed, |seed, byte| mix(seed, byte.into()))
}

/// The `index`-th value of a kind. Different indices within its pool give different values.
fn draw(seed: u64, kind: &str, index: u64) -> Option<String> {
    let seed = mix_text(seed, kind);
    let dice = mix(seed, index.wrapping_add(2));
    let entry = |list: &'static str, at: u64| list.split(' ').nth(at as usize).unwrap_or_default();
    let place = permute(seed, index, pool(kind));
    let (first, second) = (place / LIST, place % LIST);
    let (net, host) = (place / 251, place % 251 + 3);
    Some(match kind {
        "ip" => format!("{}.{host}", DOCUMENTATION_NETS[net as usize]),
        "lan" => format!("10.{}.{net}.{host}", seed % 200 + 10),
        "pool" => format!("172.20.{net}.{host}"),
        "domain" => {
            let top = ["com", "net", "org"][(dice >> 32) as usize % 3];
            format!(
                "{}{}.example.{top}",
                entry(WORDS, first),
                entry(WORDS, second)
            )
        }
        "user" => format!(
            "{}{}",
            char::from(b'a' + first as u8),
            entry(SURNAMES, second)
        ),
        "word" => format!("{}{}", entry(WORDS, first), entry(ENDINGS, second)),
        "number" => (1000 + place).to_string(),
        "hex" => format!("{dice:016x}"),
        _ => return None,
    })
}

/// The values that the parts of a day have drawn so far: for each kind, which part asked for which
/// number.
#[derive(Default)]
pub struct Issued(RefCell<HashMap<String, IndexByPartAndNumber>>);

type IndexByPartAndNumber = HashMap<(u64, u64), u64>;

impl Issued {
    fn index(&self, kind: &str, part: u64, number: u64) -> Result<u64> {
        let mut kinds = self.0.borrow_mut();
        let issued = kinds.entry(kind.to_owned()).or_default();
        let next = FIRST_ISSUED + issued.len() as u64;
        ensure!(
            next < shares(kind).0,
            "the stages draw more values of the kind `{kind}` than there are"
        );
        Ok(*issued.entry((part, number)).or_insert(next))
    }
}

/// Whose the values with the numbers 1 to 9 are.
#[derive(Clone, Copy)]
enum Owner<'a> {
    Scenario,
    /// Two of its activities may draw the same value.
    Background,
    /// No other part or activity has its values.
    Part(&'a Issued),
}

/// The values that one activity can name.
pub struct Scope<'a> {
    seed: u64,
    /// Later layers hide earlier ones.
    layers: Vec<&'a Values>,
    owner: Owner<'a>,
    /// Sets its values and choices apart from those of other activities.
    salt: u64,
    /// The source of starred values, which differ at each use.
    fresh: Cell<u64>,
    /// Bounds the work of values that multiply each other.
    uses: Cell<u32>,
}

impl<'a> Scope<'a> {
    pub fn new(seed: u64, layers: Vec<&'a Values>) -> Self {
        Self {
            seed,
            layers,
            owner: Owner::Scenario,
            salt: 0,
            fresh: Cell::new(seed),
            uses: Cell::new(0),
        }
    }

    /// The scope with further layers on top.
    pub fn with(mut self, layers: impl IntoIterator<Item = &'a Values>) -> Self {
        self.layers.extend(layers);
        self
    }

    pub fn for_background(&self, salt: u64) -> Self {
        Self {
            owner: Owner::Background,
            salt,
            ..Self::new(self.seed, self.layers.clone())
        }
    }

    pub fn for_part(self, issued: &'a Issued, salt: u64) -> Self {
        Self {
            owner: Owner::Part(issued),
            salt,
            ..self
        }
    }

    /// How much longer than written this part's paperwork takes, so that no delay marks a stage.
    pub fn pace(&self) -> f64 {
        match self.owner {
            Owner::Part(_) => 0.9 + (self.salt % 600) as f64 / 1000.0,
            _ => 1.0,
        }
    }

    /// Ties starred values to a step, so that a step that only one twin takes moves no other's.
    pub fn begin_step(&self, dice: u64) {
        self.fresh.set(dice);
    }

    /// The written value that a text stands for, when it is one placeholder and nothing else.
    pub fn alias(&self, text: &str) -> Option<&'a Value> {
        self.written(text.strip_prefix('<')?.strip_suffix('>')?)
    }

    /// A value `{one_of: [..]}` is one of its list, and the same one throughout the activity.
    fn written(&self, name: &str) -> Option<&'a Value> {
        if let Some((name, field)) = name.split_once('.') {
            return self.written(name)?.get(field);
        }
        let value = self.layers.iter().rev().find_map(|layer| layer.get(name))?;
        match value.get("one_of").and_then(Value::as_array) {
            Some(choices) => {
                let dice = mix_text(self.seed ^ self.salt, name);
                choices.get(dice.checked_rem(choices.len() as u64)? as usize)
            }
            None => Some(value),
        }
    }

    pub fn fill(&self, value: &Value) -> Result<Value> {
        self.fill_at(value, 0)
    }

    pub fn text(&self, template: &str) -> Result<String> {
        self.text_at(template, 0)
    }

    fn fill_at(&self, value: &Value, depth: usize) -> Result<Value> {
        Ok(match value {
            Value::String(text) => match self.alias(text) {
                Some(inner) => self.fill_named(text.trim_matches(['<', '>']), inner, depth)?,
                None => self.text_at(text, depth)?.into(),
            },
            Value::Array(items) => items
                .iter()
                .map(|item| self.fill_at(item, depth))
                .collect::<Result<_>>()?,
            Value::Object(fields) => Value::Object(
                fields
                    .iter()
                    .map(|(name, field)| Ok((name.clone(), self.fill_at(field, depth)?)))
                    .collect::<Result<_>>()?,
            ),
            other => other.clone(),
        })
    }

    fn fill_named(&self, name: &str, value: &Value, depth: usize) -> Result<Value> {
        ensure!(depth < MAX_DEPTH, "the value `{name}` refers to itself");
        self.uses.set(self.uses.get() + 1);
        ensure!(
            self.uses.get() <= MAX_USES,
            "the value `{name}` is used without end"
        );
        self.fill_at(value, depth + 1)
    }

    fn text_at(&self, template: &str, depth: usize) -> Result<String> {
        let (mut text, mut copied) = (String::new(), 0);
        for found in PLACEHOLDER.captures_iter(template) {
            let span = found.get_match().range();
            let value = self.named(&found[1], depth)?;
            text += &template[copied..span.start];
            text += &match found.get(2) {
                Some(filter) => apply(filter.as_str(), &value)?,
                None => value,
            };
            copied = span.end;
            ensure!(
                text.len() <= MAX_TEXT,
                "`{}` makes a text of over 64 KiB",
                &found[0]
            );
        }
        Ok(text + &template[copied..])
    }

    fn named(&self, name: &str, depth: usize) -> Result<String> {
        if let Some(value) = self.written(name) {
            return Ok(match self.fill_named(name, value, depth)? {
                Value::String(text) => text,
                other => other.to_string(),
            });
        }
        let kind = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '*');
        let (background, starred) = shares(kind);
        let index = match (&name[kind.len()..], name[kind.len()..].parse::<u64>()) {
            ("*", _) => {
                let dice = mix(self.fresh.get(), 0);
                self.fresh.set(dice);
                Some(starred + dice % (pool(kind) - starred))
            }
            (_, Ok(number @ 1..=9)) => Some(match self.owner {
                Owner::Scenario => number,
                Owner::Background => background + self.salt % (starred - background - 10) + number,
                Owner::Part(issued) => issued.index(kind, self.salt, number)?,
            }),
            (_, Ok(number @ 10..20)) => Some(number),
            _ => None,
        };
        match index.and_then(|index| draw(self.seed, kind, index)) {
            Some(value) => Ok(value),
            None => bail!("the value `{name}` is not defined, and is no drawn one such as <ip1>"),
        }
    }
}

fn apply(filter: &str, value: &str) -> Result<String> {
    Ok(match filter {
        "name" => file_name(value).to_owned(),
        "upper" => value.to_uppercase(),
        "title" => value
            .chars()
            .take(1)
            .flat_map(char::to_uppercase)
            .chain(value.chars().skip(1))
            .collect(),
        "short" => value.chars().take(8).collect(),
        // The third letter is doubled.
        "lookalike" => value.chars().take(3).chain(value.chars().skip(2)).collect(),
        "sha256" => suite::Digest::of(crate::forge::action::program(value)).to_string(),
        "hex" => hex::encode(value),
        "base64" => STANDARD.encode(value),
        "utf16base64" => {
            let wide: Vec<u8> = value.encode_utf16().flat_map(u16::to_le_bytes).collect();
            STANDARD.encode(wide)
        }
        _ => bail!(
            "the filter `{filter}` is none of name, upper, title, short, lookalike, sha256, hex, base64 and utf16base64"
        ),
    })
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn two_numbers_never_draw_one_value() {
        for seed in 0..5 {
            for kind in [
                "ip", "lan", "pool", "domain", "user", "word", "number", "hex",
            ] {
                let size = pool(kind).min(3000);
                let drawn: HashSet<_> = (0..size).map(|index| draw(seed, kind, index)).collect();
                assert_eq!(drawn.len() as u64, size, "{kind}");
            }
        }
        for list in [WORDS, SURNAMES, ENDINGS] {
            assert_eq!(list.split(' ').count() as u64, LIST);
        }
    }

    #[test]
    fn powershell_encoding_is_utf16() {
        assert_eq!(apply("utf16base64", "dir").unwrap(), "ZABpAHIA");
    }
}
