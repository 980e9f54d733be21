//! The words with which a report names a value's type: "ip", "C2 addresses", "File SHA-256".

use evidence::indicators::IocType;

use super::section::Column;
use super::wording::{folded, says};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Label {
    /// A type's name and nothing else. A value of another shape is then wrongly typed.
    Exact(IocType),
    /// Words that suggest a type. The value's own shape counts for more.
    Hint(IocType),
    /// A kind of thing that keys do not hold, such as a port or a mutex.
    Foreign,
    #[default]
    Unknown,
}

fn kind_of(word: &str) -> Option<IocType> {
    let singulars = [Some(word), word.strip_suffix('s'), word.strip_suffix("es")];
    singulars
        .into_iter()
        .flatten()
        .find_map(|word| word.parse().ok())
}

impl Label {
    pub fn of(text: &str) -> Self {
        if text.len() > 60 {
            return Self::Unknown;
        }
        let text = folded(text);
        let text = text.trim_matches(|c: char| !c.is_ascii_alphanumeric());
        // "DNS: 192.0.2.53" and "workstation: 192.0.2.9" name a role more than a type.
        let is_role = says!(
            text,
            "^(dns|mail|link|process|binary|machine|workstation|computer)"
        );
        if let Some(kind) = kind_of(text).filter(|_| !is_role) {
            return Self::Exact(kind);
        }
        let words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '-');
        // The last noun is the head: a "service account" is an account.
        match words.rev().find_map(kind_of) {
            _ if says!(text, r"user.?agent|command.?line|\b(process|event) id\b") => Self::Foreign,
            Some(kind) => Self::Hint(kind),
            None if says!(
                text,
                r"\b(ports?|mutex|pipe|task|command|event|pid|time(stamp)?|string|serial|rule|cve|guid|protocol|tool|malware|family|password|note)\b"
            ) =>
            {
                Self::Foreign
            }
            None => Self::Unknown,
        }
    }

    pub fn kind(self) -> Option<IocType> {
        match self {
            Self::Exact(kind) | Self::Hint(kind) => Some(kind),
            Self::Foreign | Self::Unknown => None,
        }
    }

    pub fn as_hint(self) -> Self {
        self.kind().map_or(Self::Unknown, Self::Hint)
    }
}

/// Whether a title only groups the entries under it.
pub fn is_grouping(title: &str) -> bool {
    let words = folded(title);
    let words = words.trim_end_matches(':');
    let is_plural_type =
        (title.ends_with(':') || words.ends_with('s')) && Label::of(words).kind().is_some();
    (is_plural_type && words.split(' ').count() <= 4)
        || matches!(Label::of(words), Label::Exact(_))
        || says!(
            words,
            "^(network|host.based|file.?system|identity|infrastructure|execution|persistence|discovery|collection|exfiltration|impact|initial access|privilege escalation|defense evasion|credential access|lateral movement|command and control)$"
        )
}

pub fn is_header(cells: &[String]) -> bool {
    cells.iter().any(|cell| Column::of(cell) != Column::Other)
}

/// The label before a colon, and the offset of what follows it.
pub fn leading(text: &str) -> Option<(&str, usize)> {
    let front = &text[..text.floor_char_boundary(64)];
    // After a type's very name, any mark will do: `ip=a`, `ip:a`, `ip,a`.
    let tight = front
        .find([':', '=', ','])
        .filter(|at| matches!(Label::of(&front[..*at]), Label::Exact(_)));
    if let Some(at) = tight {
        return Some((&text[..at], text.len() - text[at + 1..].trim_start().len()));
    }
    let separators = [": ", " = "].into_iter();
    let (at, length) = separators
        .filter_map(|mark| Some((front.find(mark)?, mark.len())))
        .min()?;
    let label = &text[..at];
    let is_label = label.split(' ').count() <= 5 && evidence::indicators::extract(label).is_empty();
    is_label.then_some((label, at + length))
}

pub fn starts_with_type(text: &str) -> bool {
    leading(text).is_some_and(|(label, _)| {
        matches!(Label::of(label), Label::Exact(_)) || says!(folded(label), "verdict$")
    })
}

pub fn starts_with_value(text: &str) -> bool {
    let first = evidence::indicators::extract(text).into_iter().next();
    starts_with_type(text) || first.is_some_and(|first| first.span.start <= 1)
}
