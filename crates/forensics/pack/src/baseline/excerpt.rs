//! One event as a rewriter is shown it: comment lines, then a line a field.
//!
//! ```text
//! # evtx, seen 2 time(s), of a kind that 31 train case(s) hold; missed: Image=path
//! # rare words, and how many train cases hold each: certutil 2, urlcache 1
//! # mark of T1105, in 4 train case(s) with it and 0 innocent: CommandLine=-urlcache
//! EventID: 1
//! Image: <path>
//! ```

use std::fmt;

use evidence::indicators::IocType;
use evidence::{Event, Format};

use crate::baseline::fields::{Role, role};
use crate::baseline::source;

const RARE: &str = "# rare words, and how many train cases hold each: ";

const MARK: &str = "# mark of ";

/// A test of an event that goes with a technique, far more often than chance would have it.
#[derive(Debug, Clone, PartialEq)]
pub struct Mark {
    pub technique: String,
    /// How many train cases pass the test and have the technique.
    pub cases: usize,
    /// How many pass it and are not known to be hostile.
    pub innocent: usize,
    /// `FIELD=TEXT`, or `kind` for the kind of event alone.
    pub test: String,
}

impl Mark {
    fn parse(line: &str) -> Option<Self> {
        let (technique, rest) = line.strip_prefix(MARK)?.split_once(", in ")?;
        let (cases, rest) = rest.split_once(" train case(s) with it and ")?;
        let (innocent, test) = rest.split_once(" innocent: ")?;
        Some(Self {
            technique: technique.to_owned(),
            cases: cases.parse().ok()?,
            innocent: innocent.parse().ok()?,
            test: test.to_owned(),
        })
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Excerpt {
    pub format: Format,
    /// How many events of the case look like this one.
    pub count: u64,
    /// How many train cases hold an event of its kind.
    pub spread: usize,
    pub fields: Vec<(String, String)>,
    /// The fields that hold an indicator which the report lacked.
    pub missed: Vec<(String, IocType)>,
    /// Its words that few train cases hold, each with the number that do.
    pub rare: Vec<(String, usize)>,
    pub marks: Vec<Mark>,
}

impl Excerpt {
    const MAX_FIELDS: usize = 32;

    /// The fields of an event that say something, each on one line.
    pub fn of(event: &Event) -> Self {
        let is_telling = |(name, value): &(&str, &str)| {
            !matches!(value.trim(), "" | "-") && name.len() <= 64 && role(name) != Role::Bookkeeping
        };
        let one_line = |text: &str| text.trim().replace(char::is_control, " ");
        let fields = event.fields().filter(is_telling).take(Self::MAX_FIELDS);
        Self {
            format: event.format,
            count: 1,
            spread: 1,
            fields: fields
                .map(|(name, value)| (one_line(name), one_line(value)))
                .collect(),
            missed: Vec::new(),
            rare: Vec::new(),
            marks: Vec::new(),
        }
    }

    /// Reads what `Display` wrote.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let mut lines = text.lines().peekable();
        let comment = lines.next()?.strip_prefix("# ")?;
        let (head, missed) = comment.split_once("; missed: ").unwrap_or((comment, ""));
        let (format, count) = head.split_once(", seen ")?;
        let (count, spread) = count.split_once(", of a kind that ")?;
        let mark = |text: &str| {
            let (field, kind) = text.rsplit_once('=')?;
            Some((field.to_owned(), kind.parse().ok()?))
        };
        let rare = lines
            .next_if(|line| line.starts_with(RARE))
            .map_or("", |line| &line[RARE.len()..]);
        let counted = |text: &str| {
            let (word, cases) = text.split_once(' ')?;
            Some((word.to_owned(), cases.parse().ok()?))
        };
        let marks = std::iter::from_fn(|| lines.next_if(|line| line.starts_with(MARK)));
        Some(Self {
            marks: marks.filter_map(Mark::parse).collect(),
            rare: rare.split(", ").filter_map(counted).collect(),
            format: serde_json::from_value(format.into()).ok()?,
            spread: spread.split(' ').next()?.parse().ok()?,
            count: count.split(' ').next()?.parse().ok()?,
            fields: lines
                .filter_map(|line| line.split_once(": "))
                .map(|(name, value)| (name.to_owned(), value.to_owned()))
                .collect(),
            missed: missed.split(", ").filter_map(mark).collect(),
        })
    }

    /// What look-alike events share: their content, but for digits, names and addresses.
    pub fn shape(&self) -> String {
        let mut shape = format!(
            "{} {}",
            self.format.name(),
            self.get("EventID").unwrap_or_default()
        );
        for (name, value) in self
            .fields
            .iter()
            .filter(|(name, _)| role(name) != Role::Identity)
        {
            let is_code = value.len() <= 10;
            shape.push_str(name);
            shape.extend(
                value
                    .chars()
                    .filter(|letter| is_code || !letter.is_ascii_digit()),
            );
        }
        shape
    }

    /// Whether a skill with this description is for the event's source.
    pub fn fits(&self, description: &str) -> bool {
        source::fits(description, self.source_names())
    }

    pub(crate) fn source_names(&self) -> &'static [&'static str] {
        source::names(self.format, self.get("EventID").is_some())
    }

    pub(crate) fn get(&self, name: &str) -> Option<&str> {
        self.fields
            .iter()
            .find(|(field, _)| field == name)
            .map(|(_, value)| value.as_str())
    }

    pub(crate) fn event(&self) -> Event {
        let empty = Event::new("excerpt", self.format, 1);
        self.fields
            .iter()
            .fold(empty, |event, (name, value)| event.with(name, value))
    }
}

impl fmt::Display for Excerpt {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { count, spread, .. } = self;
        write!(
            formatter,
            "# {}, seen {count} time(s), of a kind that {spread} train case(s) hold",
            self.format.name()
        )?;
        if !self.missed.is_empty() {
            let marks: Vec<_> = self
                .missed
                .iter()
                .map(|(field, kind)| format!("{field}={kind}"))
                .collect();
            write!(formatter, "; missed: {}", marks.join(", "))?;
        }
        if !self.rare.is_empty() {
            let words: Vec<_> = self
                .rare
                .iter()
                .map(|(word, cases)| format!("{word} {cases}"))
                .collect();
            write!(formatter, "\n{RARE}{}", words.join(", "))?;
        }
        for Mark {
            technique,
            cases,
            innocent,
            test,
        } in &self.marks
        {
            write!(
                formatter,
                "\n{MARK}{technique}, in {cases} train case(s) with it and {innocent} innocent: {test}"
            )?;
        }
        self.fields
            .iter()
            .try_for_each(|(name, value)| write!(formatter, "\n{name}: {value}"))
    }
}
