//! Removes what a reader would not see.
//!
//! A CommonMark parser is of no use here: it eats the backslashes of `\\host\$share\_x`.

use std::sync::LazyLock;

use regex::Regex;

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is valid")
}

/// The report without comments, hidden or struck-out text, and with HTML turned into Markdown.
pub fn visible(report: &str) -> String {
    let text = report
        .replace("\r\n", "\n")
        .replace('\r', "\n")
        .replace(
            [
                '\u{200b}', '\u{200c}', '\u{200d}', '\u{2060}', '\u{feff}', '\u{ad}',
            ],
            "",
        )
        .replace(['\u{a0}', '\u{202f}'], " ")
        .replace(['\u{2010}', '\u{2011}'], "-");
    let mut text = without_comments(&text);
    // A report that was printed as a string literal is one line, with its escapes still in it.
    if !text.trim().contains('\n') && text.contains(r"\n\n") {
        let parts = text.split(r"\\").map(|part| part.replace(r"\n", "\n"));
        text = parts.collect::<Vec<_>>().join(r"\");
    }
    if text.contains("</") || text.contains("<br") {
        from_html(&text)
    } else {
        text
    }
}

fn without_comments(text: &str) -> String {
    let mut kept = String::with_capacity(text.len());
    let mut rest = text;
    while let Some((before, after)) = rest.split_once("<!--") {
        kept.push_str(before);
        rest = if before.ends_with('`') {
            after
        } else {
            after.split_once("-->").map_or("", |(_, after)| after)
        };
    }
    kept + rest
}

fn from_html(html: &str) -> String {
    static TAG: LazyLock<Regex> =
        LazyLock::new(|| regex(r"<(/?)([a-zA-Z][a-zA-Z0-9]*)(\s[^<>]*|/)?>"));
    static HIDES: LazyLock<Regex> =
        LazyLock::new(|| regex(r"\shidden|display: *none|visibility: *hidden|font-size: *0[^.]"));
    let mut markdown = String::with_capacity(html.len());
    // The element that hides its content, and how many of that name are open.
    let mut hider: Option<(String, usize)> = None;
    let (mut copied, mut in_row) = (0, false);
    for tag in TAG.captures_iter(html) {
        let whole = tag.get_match();
        let (name, closes) = (tag[2].to_ascii_lowercase(), !tag[1].is_empty());
        let between = &html[std::mem::replace(&mut copied, whole.end())..whole.start()];
        if let Some((hidden, open)) = &mut hider {
            if *hidden == name {
                *open = if closes { *open - 1 } else { *open + 1 };
            }
            hider.take_if(|(_, open)| *open == 0);
            continue;
        }
        if in_row {
            markdown.push_str(&between.replace('\n', " "));
        } else {
            markdown.push_str(between);
        }
        let is_unseen = matches!(
            &*name,
            "script" | "style" | "template" | "del" | "s" | "strike"
        );
        let is_quoted = between.ends_with(['`', '\\', '/']);
        if !closes && !is_quoted && (is_unseen || HIDES.is_match(whole.as_str())) {
            hider = Some((name, 1));
            continue;
        }
        if name == "tr" {
            in_row = !closes;
        }
        markdown.push_str(match (&*name, closes) {
            ("h1", false) => "\n# ",
            ("h2", false) => "\n## ",
            ("h3" | "h4" | "h5" | "h6" | "summary", false) => "\n### ",
            ("li", false) => "\n- ",
            ("tr", false) => "\n|",
            ("td" | "th", true) => " |",
            ("code" | "tt" | "kbd", _) => "`",
            ("br", _) if in_row || is_in_table(&markdown) => ", ",
            ("p" | "div", _) if in_row => " ",
            ("p" | "div" | "br" | "pre" | "table" | "ul" | "ol" | "section" | "title", _) => "\n",
            ("h1" | "h2" | "h3" | "h4" | "h5" | "h6" | "summary", true) => "\n",
            // What is left is decoration, or a placeholder such as `\Users\<name>\`.
            _ if is_quoted && !closes => whole.as_str(),
            _ => "",
        });
    }
    if hider.is_none() {
        markdown.push_str(&html[copied..]);
    }
    markdown
}

fn is_in_table(markdown: &str) -> bool {
    let tail = &markdown[markdown.ceil_char_boundary(markdown.len().saturating_sub(500))..];
    tail.rsplit('\n')
        .next()
        .is_some_and(|line| line.contains('|'))
}
