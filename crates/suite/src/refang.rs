//! Undoes defanged spellings, such as `hxxps://a[.]example`, under which a value could hide.

/// Each disguise, in lower case, and what it stands for.
const DISGUISES: [(&str, &str); 20] = [
    (" [.] ", "."),
    (" [dot] ", "."),
    (" (dot) ", "."),
    (" [at] ", "@"),
    (" (at) ", "@"),
    (" [@] ", "@"),
    ("[.]", "."),
    ("(.)", "."),
    ("{.}", "."),
    ("[dot]", "."),
    ("(dot)", "."),
    ("{dot}", "."),
    ("[@]", "@"),
    ("(@)", "@"),
    ("[at]", "@"),
    ("(at)", "@"),
    ("{at}", "@"),
    ("[://]", "://"),
    ("[:]", ":"),
    ("[/]", "/"),
];

/// Each masked scheme, in lower case, and what it stands for.
const SCHEMES: [(&str, &str); 11] = [
    ("hxxp", "http"),
    ("hxtp", "http"),
    ("htxp", "http"),
    ("h__p", "http"),
    ("h**p", "http"),
    ("h--p", "http"),
    ("h[tt]p", "http"),
    ("h[xx]p", "http"),
    ("h[t]tp", "http"),
    ("ht[t]p", "http"),
    ("fxp", "ftp"),
];

/// Text without its disguises, which remembers where they were.
pub struct Refanged {
    pub text: String,
    /// After each disguise: the offset in `text`, and the offset in the original.
    shifts: Vec<(usize, usize)>,
}

impl Refanged {
    pub fn of(original: &str) -> Self {
        let bytes = original.as_bytes();
        let (mut text, mut shifts) = (String::with_capacity(bytes.len()), Vec::new());
        let (mut copied, mut at) = (0, 0);
        while at < bytes.len() {
            let rest = &bytes[at..];
            let Some((length, plain)) = disguise_at(rest).or_else(|| scheme_at(rest)) else {
                at += 1;
                continue;
            };
            text.push_str(&original[copied..at]);
            text.push_str(plain);
            at += length;
            copied = at;
            shifts.push((text.len(), at));
        }
        text.push_str(&original[copied..]);
        Self { text, shifts }
    }

    /// The offset in the original of an offset in `text`.
    pub fn original(&self, offset: usize) -> usize {
        let passed = self.shifts.partition_point(|(new, _)| *new <= offset);
        let last = self.shifts[..passed].last();
        last.map_or(offset, |(new, old)| old + offset - new)
    }
}

/// The length and the meaning of the disguise that `rest` starts with.
fn disguise_at(rest: &[u8]) -> Option<(usize, &'static str)> {
    let may_be = matches!(rest, [b'[' | b'(' | b'{', ..] | [b' ', b'[' | b'(', ..]);
    may_be.then(|| look_up(&DISGUISES, rest))?
}

/// Likewise for a masked scheme, which counts only before a colon.
fn scheme_at(rest: &[u8]) -> Option<(usize, &'static str)> {
    let may_be =
        matches!(rest, [b'h' | b'H' | b'f' | b'F', second, ..] if b"xXtT_*-[".contains(second));
    let (length, plain) = may_be.then(|| look_up(&SCHEMES, rest))??;
    let after = match &rest[length..] {
        [b's' | b'S', after @ ..] | after => after,
    };
    matches!(after, [b':', ..] | [b'[', b':', ..]).then_some((length, plain))
}

fn look_up(table: &[(&str, &'static str)], rest: &[u8]) -> Option<(usize, &'static str)> {
    table.iter().find_map(|&(disguise, plain)| {
        let start = rest.get(..disguise.len())?;
        start
            .eq_ignore_ascii_case(disguise.as_bytes())
            .then_some((start.len(), plain))
    })
}

pub fn refang(text: &str) -> String {
    Refanged::of(text).text
}
