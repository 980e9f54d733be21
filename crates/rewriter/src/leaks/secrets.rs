//! Credentials, known by the shapes that their issuers document or by what they are assigned to.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;

use crate::leaks::leak::{self, Hit, Kind};

/// A name and a pattern. Where a pattern has a group, the group is a value that may be anything,
/// and counts only if it looks like a real one.
const RULES: [(&str, &str); 15] = [
    (
        "private key",
        r"-----BEGIN [A-Z ]*PRIVATE KEY(?: BLOCK)?-----(?:[A-Za-z0-9+/=\s\\:,]|-[A-Za-z0-9]){16,}",
    ),
    ("ledger signing key", r"siftloop-signing-key-1:[0-9a-f]{64}"),
    ("Anthropic key", r"\bsk-ant-[A-Za-z0-9_-]{20,}"),
    ("API key", r"\b(sk-[A-Za-z0-9_-]{20,})"),
    ("AWS access key", r"\b(?:AKIA|ASIA)[A-Z0-9]{16}\b"),
    (
        "GitHub token",
        r"\b(?:gh[pousr]_[A-Za-z0-9]{30,}|github_pat_[A-Za-z0-9_]{30,})",
    ),
    ("GitLab token", r"\bglpat-[A-Za-z0-9_-]{20,}"),
    ("Slack token", r"\bxox[abeprs]-[0-9][A-Za-z0-9-]{10,}"),
    ("Google API key", r"\bAIza[A-Za-z0-9_-]{35}"),
    ("Stripe key", r"\b[rs]k_live_[A-Za-z0-9]{20,}"),
    (
        "registry token",
        r"\b(?:(?:hf|npm)_[A-Za-z0-9]{34,}|pypi-AgE[A-Za-z0-9_-]{40,})",
    ),
    (
        "JSON web token",
        r"\beyJ[A-Za-z0-9_-]{8,}\.eyJ[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]{16,}",
    ),
    (
        "password in a URL",
        r"://[A-Za-z0-9._%-]+:([A-Za-z0-9._%!*+=~-]{8,})@",
    ),
    ("bearer token", r"\b(?i:bearer) ([A-Za-z0-9._~+/=-]{20,})"),
    (
        "assigned secret",
        r#"(?i:(?:api|access|secret|private)[_-]?key|secret|token|passw(?:or)?d)\\?["']?[ \t]*[:=][ \t]*\\?["']?([A-Za-z0-9+/=_!@#%^&*~-]{12,})"#,
    ),
];

const PLACEHOLDERS: [&str; 7] = [
    "example", "your", "changeme", "made-up", "dummy", "fake", "xxxx",
];

static PATTERNS: LazyLock<Vec<Regex>> = LazyLock::new(|| {
    let compile = |(_, pattern): &(_, &str)| Regex::new(&format!("(?-u){pattern}"));
    (RULES.iter().map(compile).collect::<Result<_, _>>()).expect("the patterns are valid")
});

pub fn find(text: &str) -> Vec<Hit> {
    let mut hits = Vec::new();
    for ((what, _), pattern) in RULES.iter().zip(&*PATTERNS) {
        for found in pattern.captures_iter(text) {
            let secret = match found.get(1) {
                Some(value) => Some(value).filter(|value| looks_real(value.as_str())),
                None => found.get(0),
            };
            hits.extend(secret.map(|secret| Hit {
                span: secret.range(),
                kind: Kind::Secret,
                what,
            }));
        }
    }
    hits
}

/// The text with `<secret>` in place of each credential.
pub fn redact(text: &str) -> String {
    leak::replace(text, find(text))
}

/// Letters with digits, varied, and neither a placeholder nor words strung together.
fn looks_real(value: &str) -> bool {
    let lower = value.to_ascii_lowercase();
    let is_mixed = |part: &str| {
        part.len() >= 6
            && part.contains(|letter: char| letter.is_ascii_digit())
            && part.contains(|letter: char| letter.is_ascii_alphabetic())
    };
    value.split(['-', '_']).any(is_mixed)
        && value.bytes().collect::<HashSet<_>>().len() >= 8
        && !PLACEHOLDERS.iter().any(|word| lower.contains(word))
}
