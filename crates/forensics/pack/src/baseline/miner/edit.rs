//! The three edits that the miner makes to a file's text.

use suite::{Request, markdown};

use super::study::Study;
use crate::baseline::rulebook::{Rulebook, fences};

const HEADING: &str = "Detection rules";

/// Whether the file lacks this rule, and no rejected edit added it. Its title says all that it tests.
pub(super) fn is_new(request: &Request, yaml: &str) -> bool {
    let title = yaml.lines().next().unwrap_or_default();
    request.content.lines().all(|line| line != title) && !was_rejected(request, '+', title)
}

fn was_rejected(request: &Request, sign: char, line: &str) -> bool {
    let mut lines = request
        .rejected
        .iter()
        .flat_map(|rejected| rejected.diff.lines());
    lines.any(|changed| changed.strip_prefix(sign) == Some(line))
}

/// The file with the rule at the end of its section of rules, which is added if need be.
pub(super) fn with_rule(request: &Request, yaml: &str) -> Option<String> {
    let text = &request.content;
    let section = markdown::sections(text)
        .into_iter()
        .rfind(|section| section.heading.eq_ignore_ascii_case(HEADING));
    let (end, heading) = section.map_or((text.len(), format!("## {HEADING}\n\n")), |section| {
        (section.range.end, String::new())
    });
    let (before, after) = text.split_at(text[..end].trim_end().len());
    let addition = format!("\n\n{heading}```sigma\n{yaml}```");
    let after = if after.is_empty() { "\n" } else { after };
    (addition.lines().count() - 1 <= request.max_changed_lines)
        .then(|| format!("{before}{addition}{after}"))
}

/// The file with a description that names a source of the first failing case, so that it loads.
pub(super) fn with_wider_description(request: &Request, study: &Study) -> Option<String> {
    let front = markdown::front_matter(&request.content)?;
    let description = markdown::description(&request.content)?;
    let lines: Vec<_> = front.lines().collect();
    let start = lines
        .iter()
        .position(|line| line.starts_with("description:"))?;
    let length = 1 + lines[start + 1..]
        .iter()
        .take_while(|line| line.is_empty() || line.starts_with([' ', '\t']))
        .count();
    let unfit = study
        .of_case(0)
        .filter(|sighting| !sighting.excerpt.fits(&description));
    let widened = unfit.map(|sighting| {
        let wider = format!(
            "{description} Use it for any {}.",
            sighting.excerpt.source_names()[0]
        );
        format!("description: {}", serde_json::json!(wider))
    });
    let line = widened
        .into_iter()
        .find(|line| length < request.max_changed_lines && !was_rejected(request, '+', line))?;
    let front_lines = [&lines[..start], &[line.as_str()], &lines[start + length..]].concat();
    Some(format!(
        "{}\n{}",
        front_lines.join("\n"),
        &request.content[front.len()..]
    ))
}

/// The file without a rule that adds nothing to another on any event shown. A rule that matches no
/// event is left alone: it may be there for an attack that no train case holds.
pub(super) fn without_a_spare_rule(
    request: &Request,
    study: &Study,
    book: &Rulebook,
) -> Option<String> {
    let text = &request.content;
    let matches: Vec<_> = study
        .sightings
        .iter()
        .map(|sighting| book.matching(&sighting.excerpt.event()))
        .collect();
    let is_spare = |title: &str| {
        let mut shown = matches
            .iter()
            .filter_map(|all| Some((all.iter().find(|(_, rule, _)| rule.title == title)?, all)))
            .peekable();
        shown.peek().is_some()
            && shown.all(|((index, rule, meaning), all)| {
                all.iter().any(|(other, other_rule, other_meaning)| {
                    other != index
                        && meaning == other_meaning
                        && rule
                            .techniques
                            .iter()
                            .all(|id| other_rule.techniques.contains(id))
                })
            })
    };
    fences(text).into_iter().rev().find_map(|fence| {
        let rules = evidence::sigma::Rules::parse(&fence.yaml).ok()?;
        let [rule] = rules.as_slice() else {
            return None;
        };
        let title_line = fence.yaml.lines().find(|line| line.starts_with("title:"))?;
        // A second mention of the title is a filter that needs the rule.
        let is_free =
            text.matches(&rule.title).count() == 1 && !was_rejected(request, '-', title_line);
        let is_small = fence.yaml.lines().count() + 3 <= request.max_changed_lines;
        (is_free && is_small && is_spare(&rule.title)).then(|| {
            format!(
                "{}{}",
                text[..fence.range.start].trim_end(),
                &text[fence.range.end..]
            )
        })
    })
}
