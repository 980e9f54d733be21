//! Shortens long output so that what explains a failure stays.

use std::sync::LazyLock;

use regex::Regex;

/// At most about `limit` bytes: the start and the end.
pub fn ends(text: &str, limit: usize) -> String {
    if text.len() <= limit {
        return text.to_owned();
    }
    let head = text.floor_char_boundary(limit / 2);
    let tail = text.ceil_char_boundary(text.len() - limit / 2);
    format!("{}[…]{}", &text[..head], &text[tail..])
}

/// At most about `limit` bytes of a program's output: its head, its tail, and the lines between
/// them that report a failure.
pub fn output(text: &str, limit: usize) -> String {
    static REPORTS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        [
            r"(?i)assert\w*(?:error|failed)|assertion|panicked|^e  |\bexpected\b|^not ok\b",
            r"(?i)\bfail(?:ed|ure)?\b|error\b|exception\b|traceback",
        ]
        .map(|pattern| Regex::new(pattern).expect("the pattern is valid"))
    });
    if text.len() <= limit {
        return text.to_owned();
    }
    let head = text.floor_char_boundary(limit / 4);
    let tail = text.ceil_char_boundary(text.len() - limit * 2 / 5);
    let head = text[..head].rfind('\n').unwrap_or(head);
    // The lines that the two cuts fall in count as the middle.
    let tail = text[tail..]
        .trim_end()
        .find('\n')
        .map_or(tail, |at| tail + at + 1);
    let mut room = limit - head - (text.len() - tail);
    let mut kept = std::collections::BTreeMap::new();
    for pattern in &*REPORTS {
        let mut lines = text[head..tail].lines().enumerate().peekable();
        while let Some(line) = lines.next().filter(|_| room > 40) {
            if !pattern.is_match(line.1) {
                continue;
            }
            // A message often goes on in the next line.
            for (number, line) in [line].into_iter().chain(lines.peek().copied()) {
                kept.entry(number).or_insert_with(|| {
                    let line = ends(line, room.min(400));
                    room = room.saturating_sub(line.len() + 6);
                    line
                });
            }
        }
    }
    let (mut excerpt, mut next) = (text[..head].to_owned(), None);
    for (number, line) in kept {
        let gap = if next == Some(number) {
            "\n"
        } else {
            "\n[…]\n"
        };
        excerpt.extend([gap, &line]);
        next = Some(number + 1);
    }
    excerpt + "\n[…]\n" + &text[tail..]
}

/// Bytes on each side of a value.
pub const REACH: usize = 160;

/// The part of its line that surrounds the `length` bytes at `at`.
pub fn near(text: &str, at: usize, length: usize) -> String {
    let at = text.floor_char_boundary(at);
    let before = &text[text.floor_char_boundary(at.saturating_sub(REACH))..at];
    let after = &text[at..text.floor_char_boundary(at + length + REACH)];
    let before = before.rsplit_once('\n').map_or_else(
        || format!("{}{before}", if at > REACH { "…" } else { "" }),
        |(_, line)| line.to_owned(),
    );
    let after = after.split_once('\n').map_or_else(
        || {
            format!(
                "{after}{}",
                if at + after.len() < text.len() {
                    "…"
                } else {
                    ""
                }
            )
        },
        |(line, _)| line.to_owned(),
    );
    before + &after
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_assertion_survives_among_noise_and_lesser_errors() {
        let noise = "test_é ... ok\nwarning: an error was handled\n".repeat(2000);
        let text =
            format!("collected\n{noise}AssertionError: 3 != 4\n  in total()\n{noise}1 failed\n");
        for limit in [600, 4000] {
            let excerpt = output(&text, limit);
            assert!(excerpt.starts_with("collected\n") && excerpt.ends_with("1 failed\n"));
            assert!(excerpt.contains("AssertionError: 3 != 4\n  in total()"));
            assert!(excerpt.len() < limit + 60, "{}", excerpt.len());
        }
    }
}
