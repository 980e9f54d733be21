//! How a model is asked for an edit, and how its reply becomes the file's new text.
//!
//! A model quotes only what it changes. That costs a fraction of the whole file in tokens, and the
//! rest of the file stays the same to the byte.

use suite::{Request, markdown, reasoning};

const MOST_EDITS: usize = 3;
const CUT: &str = "the reply stops in the middle of a change";

pub(crate) fn prompt(request: &Request) -> serde_json::Result<String> {
    Ok(format!(
        "{}\nThe request:\n\n{}\n",
        include_str!("prompt.md"),
        serde_json::to_string_pretty(request)?
    ))
}

/// The edits of a reply, between lines that say `<or/>`.
pub(crate) fn alternatives(reply: &str) -> Vec<String> {
    let reply = reasoning::strip(reply).replace("\r\n", "\n");
    let edits = Vec::from_iter(reply.split("\n<or/>\n").take(MOST_EDITS).map(str::to_owned));
    // The tag may also stand inside a change, where it is only text.
    let is_whole = |edit: &String| changes(edit).is_ok_and(|it| !it.is_empty());
    if edits.iter().all(is_whole) {
        edits
    } else {
        vec![reply]
    }
}

#[derive(PartialEq)]
enum Change<'a> {
    Append(&'a str),
    Replace { find: &'a str, with: &'a str },
}

/// The file's new text; the old text if the model proposes nothing. All changes apply, or none.
pub(crate) fn apply(request: &Request, reply: &str) -> Result<String, String> {
    let old = request.content.as_str();
    let reply = reasoning::strip(reply).replace("\r\n", "\n");
    let changes = changes(&reply);
    // Some models send the whole file whatever they are asked, and that file may speak of tags.
    let whole = unfenced(&reply);
    let first_line = old.lines().find(|line| !line.trim().is_empty());
    let is_whole = first_line.is_some() && whole.lines().next() == first_line;
    if is_whole
        && (changes.as_ref().is_ok_and(Vec::is_empty)
            || old.contains("</append>")
            || old.contains("</find>"))
    {
        return Ok(whole.to_owned());
    }
    let changes = changes?;
    if changes.is_empty() && !reply.trim().is_empty() && !reply.contains("<none") {
        return Err("the reply has neither <append> nor <find> and <replace>".to_owned());
    }
    changes
        .iter()
        .try_fold(old.to_owned(), |text, change| match *change {
            Change::Append(lines) => Ok(append(&text, &request.section, lines)),
            Change::Replace { find, with } => replace(&text, find, with),
        })
}

fn unfenced(reply: &str) -> &str {
    let inner = || {
        reply
            .trim()
            .strip_prefix("```")?
            .split_once('\n')?
            .1
            .strip_suffix("```")
    };
    inner().unwrap_or(reply.trim_start())
}

/// Adds a paragraph at the end of the section with that heading, or else of the file.
pub(crate) fn append(text: &str, heading: &str, lines: &str) -> String {
    let section = markdown::sections(text)
        .into_iter()
        .find(|section| section.heading == heading);
    let end = text[..section.map_or(text.len(), |section| section.range.end)]
        .trim_end()
        .len();
    format!("{}\n\n{lines}{}", &text[..end], &text[end..])
}

fn replace(text: &str, find: &str, with: &str) -> Result<String, String> {
    let line = format!("{find}\n");
    match text.matches(find).count() {
        1 if with.is_empty() && text.contains(&format!("\n{line}")) => {
            Ok(text.replacen(&line, "", 1))
        }
        1 => Ok(text.replacen(find, with, 1)),
        count => Err(format!(
            "the text in <find> occurs {count} times in the file, and must occur once"
        )),
    }
}

/// The changes in their order. A tag inside a change, or in the talk around one, is only text.
fn changes(reply: &str) -> Result<Vec<Change<'_>>, String> {
    let (mut changes, mut rest, mut is_open) = (Vec::new(), reply, false);
    let next = |rest: &str| {
        let openings =
            ["append", "find"].map(|tag| Some((tags(rest, &format!("<{tag}>")).next()?, tag)));
        openings.into_iter().flatten().min()
    };
    // Each false start costs a pass over the rest, so their number is bounded.
    for _ in 0..200 {
        let Some((at, tag)) = next(rest) else { break };
        let parsed = element(&rest[at..], tag).and_then(|(find, after)| match tag {
            "append" => Some((Change::Append(find), after)),
            _ => element(&after[after.find("<replace>")?..], "replace")
                .map(|(with, after)| (Change::Replace { find, with }, after)),
        });
        is_open = parsed.is_none();
        match parsed {
            Some((change, after)) => {
                changes.extend((!changes.contains(&change)).then_some(change));
                rest = after;
            }
            None => rest = &rest[at + 1..],
        }
    }
    if is_open || next(rest).is_some() {
        return Err(CUT.to_owned());
    }
    Ok(changes)
}

/// Where a tag stands, other than as `code`.
fn tags<'a>(text: &'a str, tag: &'a str) -> impl Iterator<Item = usize> + 'a {
    let places = text.match_indices(tag).map(|(at, _)| at);
    places
        .filter(move |at| !(text[..*at].ends_with('`') && text[at + tag.len()..].starts_with('`')))
}

/// The content of the element with which `text` begins, and what follows it.
fn element<'a>(text: &'a str, tag: &str) -> Option<(&'a str, &'a str)> {
    let (opening, closing) = (format!("<{tag}>"), format!("</{tag}>"));
    let mut openings = tags(text, &opening).peekable();
    let mut depth = 0;
    let end = tags(text, &closing).find(|end| {
        while openings.next_if(|start| start < end).is_some() {
            depth += 1;
        }
        depth -= 1;
        depth == 0
    })?;
    Some((
        text[opening.len()..end].trim_matches('\n'),
        &text[end + closing.len()..],
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn edited(reply: &str) -> Result<String, String> {
        let content = "# A\n\none\ntwo\n\n# B\n\nthree\n".to_owned();
        apply(
            &Request {
                content,
                section: "A".to_owned(),
                ..Request::default()
            },
            reply,
        )
    }

    #[test]
    fn each_form_of_reply_gives_the_new_text() {
        assert_eq!(
            edited("Sure.\n<append>\nnew\n</append>").unwrap(),
            "# A\n\none\ntwo\n\nnew\n\n# B\n\nthree\n"
        );
        assert_eq!(
            edited("<find>two</find><replace>2</replace>").unwrap(),
            "# A\n\none\n2\n\n# B\n\nthree\n"
        );
        assert_eq!(
            edited("<find>\none\n</find>\n<replace>\n</replace>").unwrap(),
            "# A\n\ntwo\n\n# B\n\nthree\n"
        );
        assert_eq!(edited("# A\n\nwhole\n").unwrap(), "# A\n\nwhole\n");
        assert_eq!(
            edited("<none/>").unwrap(),
            "# A\n\none\ntwo\n\n# B\n\nthree\n"
        );
    }

    #[test]
    fn a_reply_is_read_as_it_was_meant() {
        let appended = |lines: &str| format!("# A\n\none\ntwo\n\n{lines}\n\n# B\n\nthree\n");
        for lines in [
            "Put old text in <find>..</find> and new text in <replace>..</replace>.",
            "Wrap it as <append>x</append>, or say <none/>.",
            "Close it with `</append>`.",
        ] {
            let reply = format!("I will use <append> here.\n<append>{lines}</append>");
            assert_eq!(edited(&reply).unwrap(), appended(lines));
        }
        let several = "<think><append>draft</append></think><find>one</find><replace>1</replace> and\n\
            <append>new</append><find>three</find>\n<replace>3</replace>";
        assert_eq!(
            edited(several).unwrap(),
            "# A\n\n1\ntwo\n\nnew\n\n# B\n\n3\n"
        );
        assert_eq!(
            edited("```markdown\n# A\n\nwhole\n```").unwrap(),
            "# A\n\nwhole\n"
        );
    }

    #[test]
    fn a_cut_reply_changes_nothing() {
        let first = "<find>one</find><replace>1</replace>";
        for rest in [
            "<append>half",
            "<find>two</find>",
            "<find>two</find><replace>2",
        ] {
            assert_eq!(edited(&format!("{first}{rest}")).unwrap_err(), CUT);
        }
        assert_eq!(
            edited("<think>Try <append>x</append> but"),
            edited("<none/>")
        );
    }

    #[test]
    fn an_unclear_reply_is_no_edit() {
        assert!(
            edited("<find>t</find><replace>x</replace>")
                .unwrap_err()
                .contains("2 times")
        );
        assert!(
            edited("I would add a rule.")
                .unwrap_err()
                .contains("neither")
        );
    }
}
