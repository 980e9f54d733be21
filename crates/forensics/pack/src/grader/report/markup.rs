//! Removes the marks that only decorate a line.
//!
//! A CommonMark parser is of no use here: it eats the backslashes of `\\host\$share\_x`.

use std::sync::LazyLock;

use regex::{Captures, Regex};

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is valid")
}

/// One line's text without emphasis, escapes and entities. Code spans keep their backticks,
/// because they show where a value ends.
pub fn plain(line: &str) -> String {
    let line = line.replace("``", "`");
    let unstruck = without_struck(&line);
    let parts = unstruck.split('`').enumerate();
    let parts = parts.map(|(index, part)| match index % 2 {
        0 => undecorated(part),
        _ => with_dots_unescaped(part),
    });
    with_entities_decoded(parts.collect::<Vec<_>>().join("`").trim())
}

/// A value that is written as a pattern, such as `192\.0\.2\.1`. In a path the backslash stays.
fn with_dots_unescaped(code: &str) -> String {
    let plain = code.replace(r"\.", ".");
    let is_value = code.starts_with(char::is_alphanumeric) && !plain.contains([' ', '\\']);
    if is_value { plain } else { code.to_owned() }
}

fn without_struck(line: &str) -> String {
    let parts: Vec<_> = line.split("~~").collect();
    let is_kept = |index: usize| index.is_multiple_of(2) || index + 1 == parts.len();
    let kept = parts
        .iter()
        .enumerate()
        .filter(|(index, _)| is_kept(*index));
    kept.map(|(_, part)| *part).collect()
}

fn undecorated(text: &str) -> String {
    static UNDERSCORES: LazyLock<Regex> = LazyLock::new(|| {
        regex(r"(^|[ (\[])_{1,3}([^_ ](?:[^ ]| [^_]){0,300}?)_{1,3}($|[ .,;:)\]])")
    });
    let text: String = text.split_inclusive(' ').map(plain_word).collect();
    let text = text.replace("](", "] (");
    if !text.contains('_') {
        return text;
    }
    // Twice, since neighbours share the space between them.
    let once = UNDERSCORES.replace_all(&text, "$1$2$3");
    UNDERSCORES.replace_all(&once, "$1$2$3").into_owned()
}

fn plain_word(word: &str) -> String {
    // A backslash before a letter is a separator, so this word was not written with escapes.
    let escapes_nothing = word.split(r"\\").any(|part| {
        let mut followers = part.split('\\').skip(1);
        followers.any(|follower| follower.starts_with(char::is_alphanumeric))
    });
    let mut plain = String::with_capacity(word.len());
    let mut characters = word.chars().peekable();
    while let Some(character) = characters.next() {
        let next = characters.peek().copied();
        match character {
            '\\' if !escapes_nothing && next.is_some_and(|next| next.is_ascii_punctuation()) => {
                plain.extend(characters.next());
            }
            '*' if plain.ends_with(['\\', '/']) && next != Some('*') => plain.push('*'),
            // A wildcard, as in `log*.txt`.
            '*' if next == Some('.')
                && characters.clone().nth(1).is_some_and(char::is_alphabetic) =>
            {
                plain.push('*')
            }
            '*' => {}
            _ => plain.push(character),
        }
    }
    plain
}

fn with_entities_decoded(text: &str) -> String {
    static ENTITY: LazyLock<Regex> = LazyLock::new(|| regex("&(#x?[0-9a-fA-F]{1,6}|[a-z]{2,5});"));
    if !text.contains('&') {
        return text.to_owned();
    }
    let decode = |entity: &Captures| {
        let character = match &entity[1] {
            "amp" => Some('&'),
            "lt" => Some('<'),
            "gt" => Some('>'),
            "quot" => Some('"'),
            "apos" => Some('\''),
            "nbsp" => Some(' '),
            "mdash" | "ndash" => Some('—'),
            name => match name.strip_prefix("#x") {
                Some(hex) => u32::from_str_radix(hex, 16).ok(),
                None => name.trim_start_matches('#').parse().ok(),
            }
            .and_then(char::from_u32),
        };
        character.map_or_else(|| entity[0].to_owned(), String::from)
    };
    ENTITY.replace_all(text, decode).into_owned()
}
