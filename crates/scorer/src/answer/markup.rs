//! A reply as its reader sees it: without Markdown, HTML tags and LaTeX wrappers.

use std::sync::LazyLock;

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use regex::Regex;

/// What opens each entry of a list in the rendered text.
pub const BULLET: char = '•';

#[derive(Default)]
pub struct Rendered {
    pub text: String,
    /// What is set in bold, with a line for each passage.
    pub bold: String,
}

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("the pattern is valid")
}

static TAG: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)</?(?:a|answer|b|br|code|div|em|final_answer|h[1-6]|i|li|mark|ol|p|pre|result|span|strong|u|ul)(?:\s[^<>]*)?/?>",
    )
});
static WRAPPER: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\\(?:boxed|text|textbf|mathbf|mathrm)\{([^{}]*)\}"));
static MATH: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\\[()\[\]!,]|\$\$|\$([^\s$](?:[^$\n]*[^\s$])?)\$(\W|$)"));

/// Whether rendering would drop some of this text.
pub fn is_in(text: &str) -> bool {
    let visible = |text: &str| text.split_whitespace().collect::<String>();
    text.contains(|c: char| c.is_ascii_punctuation())
        && visible(&render(text).text) != visible(text)
}

/// What the last `\boxed{}` or `<answer>` holds.
pub fn marked_answer(reply: &str) -> Option<&str> {
    static MARKED: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?is)\\boxed\{((?:[^{}]|\{[^{}]*\})*)\}|<(?:final_)?answer>(.*?)</(?:final_)?answer>",
        )
    });
    let last = MARKED.captures_iter(reply).last()?;
    Some(last.get(1).or(last.get(2))?.as_str())
}

pub fn render(reply: &str) -> Rendered {
    let source = reply.replace("{,}", ",");
    // Twice, for a wrapper inside a box.
    let source = WRAPPER.replace_all(&source, "$1");
    let source = WRAPPER.replace_all(&source, "$1");
    let source = MATH.replace_all(&source, "$1$2");
    let options = Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TABLES;
    let events: Vec<_> = Parser::new_ext(&source, options)
        .into_offset_iter()
        .collect();
    let mut rendered = Rendered::default();
    let (mut is_bold, mut is_struck, mut lone_marker) = (false, false, None);
    for (place, (event, span)) in events.iter().enumerate() {
        let text = &mut rendered.text;
        let from = text.len();
        match event {
            Event::Start(Tag::Strikethrough) => is_struck = true,
            Event::End(TagEnd::Strikethrough) => is_struck = false,
            _ if is_struck => {}
            Event::Start(Tag::Strong) => is_bold = true,
            Event::End(TagEnd::Strong) => {
                is_bold = false;
                rendered.bold.push('\n');
            }
            // "22. That is the default." is a list of one entry, and its number is the answer.
            Event::Start(Tag::List(Some(number))) if events[place + 1].1.end >= span.end => {
                lone_marker = Some(number);
            }
            Event::Start(Tag::Item) => match lone_marker.take() {
                Some(_) => {
                    let marker = source[span.clone()].split_whitespace().next();
                    text.extend(["\n", marker.unwrap_or_default(), " "]);
                }
                None => text.extend(['\n', BULLET, ' ']),
            },
            Event::Text(words) | Event::Code(words) => text.push_str(words),
            Event::Html(html) | Event::InlineHtml(html) if !html.starts_with("<!--") => {
                text.push_str(&TAG.replace_all(html, " "));
            }
            Event::End(TagEnd::TableCell) => text.push_str(" | "),
            Event::End(TagEnd::Emphasis | TagEnd::Link | TagEnd::Image) => {}
            Event::SoftBreak | Event::HardBreak | Event::End(_) => text.push('\n'),
            _ => {}
        }
        if is_bold {
            rendered.bold.push_str(&text[from..]);
        }
    }
    rendered
}
