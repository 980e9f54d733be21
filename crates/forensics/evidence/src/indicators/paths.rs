//! Where a file path or a registry key ends in running text. Both may hold spaces.

use crate::indicators::names::is_file;
use crate::indicators::shape::LONGEST;

/// Words that continue a sentence, and hardly ever a folder's name.
const SENTENCE_WORDS: &str = "a after also an and are as at because before but by can contains \
    created for from had has have holds if in instead into is it not of on or ran so than that the \
    then this to under using via was were when where which while who with";

/// The most words of one folder's name.
const MOST_WORDS: usize = 6;

const HIVE_STARTS: &str = r"hklm hkcu hku hkcr hkcc hkey_local_machine hkey_current_user hkey_users
    hkey_classes_root hkey_current_config \registry\machine \registry\user computer\hkey_
    system\currentcontrolset system\controlset software\microsoft software\classes software\policies
    software\wow6432node ntuser.dat\software currentcontrolset\ controlset00";

pub(crate) fn is_registry(text: &str) -> bool {
    let front = &text[..text.floor_char_boundary(48)];
    let front = front.to_ascii_lowercase().replace(r"\\", r"\");
    HIVE_STARTS.split_ascii_whitespace().any(|start| {
        let rest = front.strip_prefix(start);
        rest.is_some_and(|rest| start.contains(['\\', '0']) || rest.starts_with(['\\', '/', ':']))
    })
}

/// How far a path reaches.
pub(crate) struct Extent {
    pub end: usize,
    /// Where it ends instead if a doubtful space was the sentence's and not the path's.
    pub short_end: Option<usize>,
}

/// The extent of the path with which `text` starts. `quote` is the mark that opened it, if any.
pub(crate) fn extent(text: &str, quote: Option<char>) -> Extent {
    let text = &text[..text.floor_char_boundary(LONGEST)];
    let closed = quote.and_then(|quote| text.split_once(quote));
    let text = closed.map_or(text, |(quoted, _)| quoted);
    let mut end = word_end(text);
    let mut short_end = None;
    while let Some((length, is_doubtful)) =
        continuation(&text[..end], &text[end..], closed.is_some())
    {
        if is_doubtful {
            short_end.get_or_insert(end);
        }
        end += length;
    }
    let trimmed = |end: usize| trim_punctuation(&text[..end]).len();
    Extent {
        end: trimmed(end),
        short_end: short_end.map(trimmed),
    }
}

fn word_end(text: &str) -> usize {
    let mut in_placeholder = false;
    let mut ends_word = |(at, c): &(usize, char)| match c {
        '<' => {
            in_placeholder = text[..*at].ends_with(['\\', '/', '_', '-']);
            !in_placeholder
        }
        '>' => !std::mem::take(&mut in_placeholder),
        // `file.txt:12` cites a line, and `file.txt:name` is a stream.
        ':' => *at > 5 && !text[at + 1..].starts_with(|c: char| c.is_alphabetic() || c == '\\'),
        _ => c.is_whitespace() || "\"`|,;=“”’—→".contains(*c),
    };
    let end = text.char_indices().find(|place| ends_word(place));
    end.map_or(text.len(), |(at, _)| at)
}

/// How much of `rest` goes on with `path`, and whether it might be prose all the same.
fn continuation(path: &str, rest: &str, is_quoted: bool) -> Option<(usize, bool)> {
    let is_closed = path.ends_with(['.', ':', '\\', '/']) && !path.ends_with("Mr.");
    if is_closed || is_file(trim_punctuation(path)) || trim_punctuation(path).len() + 1 < path.len()
    {
        return None;
    }
    let is_unix = path.starts_with('/') && !path.contains('\\');
    let (mut length, mut is_doubtful) = (0, false);
    for _ in 0..MOST_WORDS {
        let next = rest[length..].strip_prefix(' ')?;
        let word = &next[..word_end(next)];
        let name = word.split(['\\', '/']).next()?;
        let is_sentence = SENTENCE_WORDS
            .split_ascii_whitespace()
            .any(|common| common == name)
            && !next.starts_with("and Settings");
        let is_option = name.len() > 1 && name.starts_with('-');
        let is_aside = name.starts_with('(') && !name.contains(')');
        if name.is_empty() || name.ends_with(':') || is_option || is_registry(word) {
            return None;
        }
        if !is_quoted
            && (is_sentence || is_aside || (is_unix && name.starts_with(char::is_lowercase)))
        {
            return None;
        }
        is_doubtful |= if is_quoted {
            is_unix
        } else {
            name.starts_with(char::is_lowercase) && name != "and"
        };
        length += 1 + word.len();
        let is_last = is_quoted && length == rest.len();
        if name.len() < word.len() || is_last {
            return Some((length, is_doubtful));
        }
        if is_file(trim_punctuation(word)) {
            return Some((length, is_doubtful || !is_quoted));
        }
        if !is_quoted && word.ends_with(['.', '!', '?']) {
            return None;
        }
    }
    None
}

/// Without the sentence's punctuation, and without brackets that were opened before it.
pub(crate) fn trim_punctuation(text: &str) -> &str {
    let mut depth = 0;
    let closes_outer = |(_, c): &(usize, char)| {
        depth += i32::from("([{".contains(*c)) - i32::from(")]}".contains(*c));
        depth < 0
    };
    let end = text.char_indices().find(closes_outer);
    let text = &text[..end.map_or(text.len(), |(at, _)| at)];
    let trimmed = text.trim_end_matches(['.', ',', ':', ';', '!', '?', '\'']);
    trimmed.strip_suffix("'s").unwrap_or(trimmed)
}
