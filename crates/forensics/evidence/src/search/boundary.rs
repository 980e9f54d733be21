//! Whether a literal stands in the evidence as a whole value, and not as part of another.

use memchr::memmem;

/// No rule looks further than this from a literal.
pub(super) const CONTEXT: usize = 128;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Rule {
    Ipv4,
    Ipv6,
    /// A hash or a MAC address.
    Hex,
    /// The first digits of a hash.
    HexStart,
    /// A subdomain holds its parent, but `bad.example.org` does not hold `bad.example`.
    Domain,
    /// `ws-1.corp.example` holds `ws-1`, but `ws-12` and `ws-1-old` do not.
    Host,
    /// `john.doe` and `john_adm` do not hold `john`.
    Account,
    Word,
    Url,
    /// The end of a path.
    FileName,
    /// A path from its root on. With `top_level` it has one part, so that a bare name is not enough.
    Rooted {
        drive: Option<u8>,
        top_level: bool,
    },
    Key(Hive),
    /// A key from the root of its hive's file on.
    KeyInFile,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Hive {
    Machine,
    User,
    Any,
}

/// sleuthkit lists a top-level file as `r/r 39-128-1:<tab>NAME`, and a deeper one after a `+`.
fn follows_fls_entry(before: &[u8]) -> bool {
    let line = before.rsplit(|&byte| byte == b'\n').next();
    matches!(line, Some([_, b'/', _, b' ', .., b':', b'\t']))
}

impl Rule {
    /// Judges `literal` between the bytes `before` and `after` it.
    pub fn allows(self, before: &[u8], literal: &[u8], after: &[u8]) -> bool {
        let before = &before[before.len().saturating_sub(CONTEXT)..];
        // In JSON the `n` of `\n` is not the end of a word.
        let escapes = before
            .iter()
            .rev()
            .skip(1)
            .take_while(|&&byte| byte == b'\\')
            .count();
        let is_escape = escapes % 2 == 1 && matches!(before.last(), Some(b'n' | b'r' | b't'));
        let before = if is_escape || ends_in_colour_code(before) {
            &[]
        } else {
            before
        };
        // Punctuation is its own boundary, as in `/tmp/` or `$MFT`.
        let ends = !literal
            .last()
            .is_some_and(|&byte| byte.is_ascii_alphanumeric() || byte > 127);
        (ends || self.allows_after(after)) && self.allows_before(before, literal)
    }

    fn allows_before(self, before: &[u8], literal: &[u8]) -> bool {
        let joined = |joiners: &[u8]| match before.split_last() {
            Some((last, rest)) if joiners.contains(last) => ends_in_letter(rest),
            _ => ends_in_letter(before),
        };
        match self {
            Self::Ipv4 => !matches!(before, [.., b'0'..=b'9'] | [.., b'0'..=b'9', b'.']),
            Self::Ipv6 => !ends_in_letter(before) && !ends_in_ipv6_group(before),
            Self::Hex | Self::HexStart => {
                // Amcache writes four zeros before a SHA-1.
                let before = before
                    .strip_suffix(b"0000")
                    .filter(|_| literal.len() == 40)
                    .unwrap_or(before);
                !before.last().is_some_and(u8::is_ascii_hexdigit)
            }
            Self::Domain if literal.starts_with(b"(") => true,
            Self::Domain | Self::Host => !joined(b"-"),
            Self::Word => !joined(b"-_"),
            Self::Url => !joined(b"-."),
            Self::Account | Self::FileName => !joined(b"-_."),
            Self::Rooted { drive, top_level } => {
                let parent = parent(before);
                !joined(b"-_.")
                    && parent.map_or(!top_level || follows_fls_entry(before), |parent| {
                        is_root(&parent, drive)
                    })
            }
            Self::Key(hive) => {
                !joined(b"-_.") && parent(before).is_none_or(|parent| hive.fits(&parent))
            }
            Self::KeyInFile => {
                let is_file_root = |parent: Vec<u8>| {
                    parent.is_empty() || parent.ends_with(b"root") || parent.ends_with(b"}")
                };
                !joined(b"-_.") && parent(before).is_none_or(is_file_root)
            }
        }
    }

    fn allows_after(self, after: &[u8]) -> bool {
        let joined = |joiners: &[u8]| match after.split_first() {
            Some((first, rest)) if joiners.contains(first) => starts_with_letter(rest),
            _ => starts_with_letter(after),
        };
        match self {
            Self::Ipv4 => match after {
                [b'0'..=b'9', ..] => false,
                [b'.', rest @ ..] if rest.first().is_some_and(u8::is_ascii_digit) => is_port(rest),
                _ => true,
            },
            Self::Ipv6 => !joined(b":") && !after.starts_with(b"::"),
            Self::Hex => !after.first().is_some_and(u8::is_ascii_hexdigit),
            Self::HexStart => true,
            Self::Host => !joined(b"-"),
            Self::Word => !joined(b"-_"),
            Self::Domain => !joined(b"-.") || is_log_extension(after),
            Self::Account => !joined(b"-_.") || is_log_extension(after),
            Self::Url | Self::Key(_) | Self::KeyInFile => !joined(b"-_."),
            Self::FileName | Self::Rooted { .. } => !joined(b"-_.") || is_prefetch_suffix(after),
        }
    }
}

/// Letters of alphabets up to Cyrillic continue a word. Other scripts have no spaces to go by.
pub(super) fn is_letter(character: char) -> bool {
    character < '\u{530}' && character.is_alphanumeric()
}

fn is_two_byte_letter(bytes: Option<&[u8; 2]>) -> bool {
    let text = bytes.and_then(|bytes| str::from_utf8(bytes).ok());
    text.is_some_and(|text| text.chars().all(is_letter))
}

fn ends_in_letter(bytes: &[u8]) -> bool {
    match bytes.last() {
        Some(128..) => is_two_byte_letter(bytes.last_chunk()),
        last => last.is_some_and(u8::is_ascii_alphanumeric),
    }
}

fn starts_with_letter(bytes: &[u8]) -> bool {
    match bytes.first() {
        Some(128..) => is_two_byte_letter(bytes.first_chunk()),
        first => first.is_some_and(u8::is_ascii_alphanumeric),
    }
}

/// As `grep --color` writes it: `ESC[01;31m`, often followed by `ESC[K`.
fn ends_in_colour_code(before: &[u8]) -> bool {
    let [code @ .., b'm' | b'K'] = before else {
        return false;
    };
    let parameters = code
        .iter()
        .rev()
        .take_while(|byte| matches!(byte, b'0'..=b'9' | b';'));
    code[..code.len() - parameters.count()].ends_with(b"\x1b[")
}

/// tcpdump and BSD's netstat write a port as a fifth part. A version's fifth part is one digit,
/// and an OID has more parts still.
fn is_port(text: &[u8]) -> bool {
    let (digits, rest) =
        text.split_at(text.iter().take_while(|byte| byte.is_ascii_digit()).count());
    let fits = str::from_utf8(digits).is_ok_and(|digits| digits.parse::<u16>().is_ok());
    let goes_on = starts_with_letter(rest.strip_prefix(b".").unwrap_or(rest));
    fits && !goes_on && (digits.len() > 1 || rest.starts_with(b" >") || rest.starts_with(b": "))
}

/// `db8:` and `::` continue an address, while `src:` does not.
fn ends_in_ipv6_group(before: &[u8]) -> bool {
    let Some(before) = before.strip_suffix(b":") else {
        return false;
    };
    let group = before
        .rsplit(|byte| !byte.is_ascii_alphanumeric())
        .next()
        .unwrap_or_default();
    before.ends_with(b":")
        || ((1..=4).contains(&group.len()) && group.iter().all(u8::is_ascii_hexdigit))
}

/// Analysts name their files after what is in them, as in `bad.example.log`.
fn is_log_extension(after: &[u8]) -> bool {
    [
        ".log", ".txt", ".csv", ".json", ".jsonl", ".pcap", ".pcapng",
    ]
    .iter()
    .any(|extension| {
        after
            .strip_prefix(extension.as_bytes())
            .is_some_and(|rest| !starts_with_letter(rest))
    })
}

/// As in `CMD.EXE-4A81B364.pf`.
fn is_prefetch_suffix(after: &[u8]) -> bool {
    after.starts_with(b"-")
        && after
            .get(9..12)
            .is_some_and(|extension| extension.eq_ignore_ascii_case(b".pf"))
}

/// The path before a separator that ends `before`, in lower case with backslashes, as far back as
/// it has no space. `None` if there is no such separator.
fn parent(before: &[u8]) -> Option<Vec<u8>> {
    let is_separator = |byte: &u8| matches!(byte, b'/' | b'\\');
    let separators = before
        .iter()
        .rev()
        .take_while(|byte| is_separator(byte))
        .count();
    let path = &before[..before.len() - separators];
    let path = path
        .rsplit(|&byte| byte <= b' ' || b"\"'`=,;|<>([".contains(&byte))
        .next()?;
    let plain = |byte: &u8| {
        if is_separator(byte) {
            b'\\'
        } else {
            byte.to_ascii_lowercase()
        }
    };
    (separators > 0).then(|| path.iter().map(plain).collect())
}

fn contains_any(text: &[u8], words: &[&str]) -> bool {
    words
        .iter()
        .any(|word| memmem::find(text, word.as_bytes()).is_some())
}

/// Whether `parent` stands for the root of a volume: a drive, a device, a mount point or a server.
fn is_root(parent: &[u8], drive: Option<u8>) -> bool {
    let mut parts = parent
        .rsplit(|&byte| byte == b'\\')
        .filter(|part| !part.is_empty());
    let (last, second_last) = (parts.next().unwrap_or_default(), parts.next());
    let letter = match last {
        [.., letter, b':'] if !ends_in_letter(&last[..last.len() - 2]) => Some(letter),
        // A share, or a drive's folder in a tree that KAPE or Velociraptor collected.
        [letter, b'$'] | [letter] | [letter, b'%', b'3', b'a'] => Some(letter),
        _ => None,
    };
    if let Some(letter) = letter.filter(|letter| letter.is_ascii_alphabetic()) {
        return drive.is_none_or(|drive| drive == *letter);
    }
    let is_server =
        second_last.is_some_and(|scheme| scheme.starts_with(b"http") && scheme.ends_with(b":"));
    !ends_in_letter(last)
        || is_server
        || contains_any(last, &["volume"])
        || (!parent.contains(&b':')
            && contains_any(parent, &["mnt", "mount", "media\\", "evidence"]))
}

impl Hive {
    fn fits(self, parent: &[u8]) -> bool {
        match self {
            Self::Machine => !contains_any(parent, &["hkcu", "hku", "_user", "\\user", "s-1-5-"]),
            Self::User => !contains_any(parent, &["hklm", "machine"]),
            Self::Any => true,
        }
    }
}
