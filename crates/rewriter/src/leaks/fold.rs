//! One spelling for a text however it is cased, defanged, slashed or escaped, with the way back to
//! the original, so that what is found in it can be masked there.

use std::cell::OnceCell;
use std::ops::Range;

use suite::refang::Refanged;

/// What a regular expression or Markdown puts a backslash before.
const ESCAPED: &str = ".-_$@:()[]\"'";
const ENTITIES: [(&str, char); 4] = [
    ("&amp;", '&'),
    ("&quot;", '"'),
    ("&lt;", '<'),
    ("&gt;", '>'),
];

/// `CORP\u12345` is an account and `%ad%` a variable, so a text is searched both ways.
#[derive(Clone, Copy, PartialEq)]
pub enum Escapes {
    Kept,
    Undone,
}

pub struct Folded {
    pub text: String,
    plain: Refanged,
    escapes: Escapes,
    /// For each byte of `text`, where its character stands in `plain`. It is eight times the text's
    /// size, so it is made only once something is found.
    sources: OnceCell<Vec<Range<u32>>>,
}

/// The folded text. `note` gets each stretch that is written or written again, and its source.
fn fold(plain: &str, escapes: Escapes, mut note: impl FnMut(Range<usize>, Range<usize>)) -> String {
    let mut text = String::with_capacity(plain.len());
    let (mut at, mut last_start) = (0, 0);
    while let Some((letter, length)) = next(&plain[at..], escapes) {
        let start = at;
        at += length;
        let letter = match letter {
            '\\' => '/',
            '\0' | '\u{ad}' | '\u{200b}'..='\u{200d}' | '\u{2060}' | '\u{feff}' => continue,
            letter if letter.is_whitespace() => ' ',
            letter => letter,
        };
        if matches!(letter, '/' | ' ') && text.ends_with(letter) {
            // The run is one character, and a mask must cover all of it.
            note(text.len() - 1..text.len(), last_start..at);
            continue;
        }
        if text.ends_with('/') && ESCAPED.contains(letter) {
            text.pop();
        }
        let written = text.len();
        text.extend(letter.to_lowercase());
        note(written..text.len(), start..at);
        last_start = start;
    }
    text
}

impl Folded {
    pub fn of(original: &str, escapes: Escapes) -> Self {
        let plain = Refanged::of(original);
        Self {
            text: fold(&plain.text, escapes, |_, _| {}),
            plain,
            escapes,
            sources: OnceCell::new(),
        }
    }

    fn sources(&self) -> &[Range<u32>] {
        self.sources.get_or_init(|| {
            let mut sources = Vec::with_capacity(self.text.len());
            fold(&self.plain.text, self.escapes, |stretch, source| {
                sources.truncate(stretch.start);
                sources.resize(stretch.end, source.start as u32..source.end as u32);
            });
            sources
        })
    }

    /// The place in the original of a stretch of `text`, unless it is only a part of a word.
    pub fn whole(&self, span: Range<usize>) -> Option<Range<usize>> {
        let start = self.sources()[span.start].start as usize;
        let end = self.sources()[span.end - 1].end as usize;
        let (before, after) = (&self.plain.text[..start], &self.plain.text[end..]);
        let (word, found) = (char::is_alphanumeric, &self.text[span.clone()]);
        let follows_escape = ["\\n", "\\r", "\\t"]
            .iter()
            .any(|escape| before.ends_with(escape));
        let joins_left =
            found.starts_with(word) && self.text[..span.start].ends_with(word) && !follows_escape;
        let joins_right = found.ends_with(word)
            && self.text[span.end..].starts_with(word)
            && !after.starts_with('\0');
        (!joins_left && !joins_right).then(|| self.plain.original(start)..self.plain.original(end))
    }
}

/// The first character of `rest`, and how many bytes spell it.
fn next(rest: &str, escapes: Escapes) -> Option<(char, usize)> {
    let letter = rest.chars().next()?;
    let undone = match (escapes, letter) {
        (Escapes::Undone, '\\') => backslashed(rest),
        (Escapes::Undone, '%') => percent(rest),
        (Escapes::Undone, '&') => entity(rest),
        _ => None,
    };
    Some(undone.unwrap_or((letter, letter.len_utf8())))
}

fn number(digits: Option<&str>, radix: u32) -> Option<u32> {
    u32::from_str_radix(digits.filter(|digits| !digits.starts_with('+'))?, radix).ok()
}

/// `\u00e9` or `\x2e`, with more backslashes if JSON was put inside JSON.
fn backslashed(rest: &str) -> Option<(char, usize)> {
    let slashes = rest
        .bytes()
        .take(4)
        .take_while(|&byte| byte == b'\\')
        .count();
    let digits = match rest.as_bytes().get(slashes)? {
        b'u' if slashes != 3 => 4,
        b'x' if slashes != 3 => 2,
        _ => return None,
    };
    let length = slashes + 1 + digits;
    Some((
        char::from_u32(number(rest.get(slashes + 1..length), 16)?)?,
        length,
    ))
}

/// One character, which takes an escape for each of its bytes.
fn percent(rest: &str) -> Option<(char, usize)> {
    let mut bytes = Vec::new();
    for at in [0, 3, 6, 9] {
        let digits = rest.get(at..at + 3)?.strip_prefix('%');
        bytes.push(number(digits, 16)? as u8);
        if let Ok(letter) = str::from_utf8(&bytes) {
            return Some((letter.chars().next()?, at + 3));
        }
    }
    None
}

fn entity(rest: &str) -> Option<(char, usize)> {
    if let Some((name, letter)) = ENTITIES.iter().find(|(name, _)| rest.starts_with(name)) {
        return Some((*letter, name.len()));
    }
    let end = rest.bytes().take(10).position(|byte| byte == b';')?;
    let digits = rest[..end].strip_prefix("&#")?;
    let code = match digits.strip_prefix('x') {
        Some(digits) => number(Some(digits), 16),
        None => number(Some(digits), 10),
    };
    Some((char::from_u32(code?)?, end + 1))
}
