//! Applies the diffs that the ledger holds, which [`Artifacts::diff`] wrote.

use rewriter::leaks::redact;
use suite::Artifacts;

/// How many unchanged lines a hunk shows on each side, unless the file ends sooner.
const CONTEXT: usize = 2;
/// What a diff has in place of a credential, and of bytes that are no text.
const LOST: [&str; 2] = ["<secret>", "\u{fffd}"];

#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    Forward,
    Back,
}

/// A diff that does not fit the files.
#[derive(Debug, thiserror::Error)]
pub enum Misfit {
    #[error("{0} does not have the lines that it changes")]
    Lines(String),
    #[error("the ledger masks a credential in the lines that it adds to {0}")]
    Masked(String),
    #[error("the ledger's diff of it cannot be read")]
    Unreadable,
}

/// Each line has its sign, as seen in the direction in which it is applied, and its line end.
struct Hunk {
    /// Counted from 0.
    start: usize,
    lines: Vec<(char, String)>,
}

pub fn apply(files: &Artifacts, diff: &str, direction: Direction) -> Result<Artifacts, Misfit> {
    let mut patched = files.clone();
    for (path, hunks) in parse(diff, direction).ok_or(Misfit::Unreadable)? {
        let new = patch(path, &files.text(path).unwrap_or_default(), &hunks)?;
        patched = patched.with_text_or_without(path, &new);
    }
    Ok(patched)
}

fn parse(diff: &str, direction: Direction) -> Option<Vec<(&str, Vec<Hunk>)>> {
    let mut files: Vec<(&str, Vec<Hunk>)> = Vec::new();
    let mut lines = diff.split_inclusive('\n').peekable();
    while let Some(line) = lines.next() {
        if let Some(path) = line.strip_prefix("--- a/") {
            lines.next()?;
            files.push((path.strip_suffix('\n')?, Vec::new()));
            continue;
        }
        let (old, new) = line
            .strip_prefix("@@ -")?
            .strip_suffix(" @@\n")?
            .split_once(" +")?;
        let range = |text: &str| {
            let (start, count) = text.split_once(',').unwrap_or((text, "1"));
            Some((start.parse::<usize>().ok()?, count.parse::<usize>().ok()?))
        };
        let (mut old, mut new) = (range(old)?, range(new)?);
        if direction == Direction::Back {
            (old, new) = (new, old);
        }
        let mut hunk = Hunk {
            start: old.0.saturating_sub(1),
            lines: Vec::new(),
        };
        while old.1 > 0 || new.1 > 0 {
            let (sign, mut text) = lines.next()?.split_at_checked(1)?;
            let sign = match (sign, direction) {
                (" ", _) => ' ',
                ("+", Direction::Forward) | ("-", Direction::Back) => '+',
                ("-" | "+", _) => '-',
                _ => return None,
            };
            if lines.next_if(|it| it.starts_with('\\')).is_some() {
                text = text.strip_suffix('\n')?;
            }
            old.1 = old.1.checked_sub(usize::from(sign != '+'))?;
            new.1 = new.1.checked_sub(usize::from(sign != '-'))?;
            hunk.lines.push((sign, text.to_owned()));
        }
        files.last_mut()?.1.push(hunk);
    }
    Some(files).filter(|files| !files.is_empty())
}

/// As `git apply` does, it takes the nearest place at which all of a hunk's lines are found.
fn patch(path: &str, text: &str, hunks: &[Hunk]) -> Result<String, Misfit> {
    let old = Vec::from_iter(text.split_inclusive('\n'));
    let masked = Vec::from_iter(old.iter().map(|line| redact(line)));
    let (mut new, mut next) = (String::new(), 0);
    for hunk in hunks {
        let wanted = Vec::from_iter(hunk.lines.iter().filter(|it| it.0 != '+').map(|it| &it.1));
        let is_context = |line: &&(char, String)| line.0 == ' ';
        let is_first = hunk.lines.iter().take_while(is_context).count() < CONTEXT;
        let is_last = hunk.lines.iter().rev().take_while(is_context).count() < CONTEXT;
        let fits = |at: &usize| {
            let end = at + wanted.len();
            (!is_first || *at == 0)
                && (!is_last || end == old.len())
                && masked
                    .get(*at..end)
                    .is_some_and(|it| it.iter().eq(wanted.iter().copied()))
        };
        let places = (next..=old.len()).filter(fits);
        let at = places.min_by_key(|at| at.abs_diff(hunk.start));
        let at = at.ok_or_else(|| Misfit::Lines(path.to_owned()))?;
        new += &old[next..at].concat();
        next = at;
        for (sign, line) in &hunk.lines {
            match sign {
                '+' if LOST.iter().any(|it| line.contains(it)) => {
                    return Err(Misfit::Masked(path.to_owned()));
                }
                '+' => new += line,
                ' ' => new += old[next],
                _ => {}
            }
            next += usize::from(*sign != '+');
        }
    }
    Ok(new + &old[next..].concat())
}
