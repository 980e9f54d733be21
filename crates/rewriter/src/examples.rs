//! The `examples` rewriter. It needs no model: it adds, swaps and drops labelled train examples,
//! led by the labels that the agent confuses most.
//!
//! It keeps no state. It finds its examples again in the file, and its failed tries in `rejected`.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde::Deserialize;
use suite::request::Goal;
use suite::{Request, markdown};

use crate::reply::append;

const HEADING: &str = "Examples";
/// An example is a prompt, a reply and a blank line.
const LINES_EACH: usize = 3;
const MAX_EXAMPLES: usize = 60;
const MAX_PROMPT_BYTES: usize = 600;
/// A longer reply is no model for the form of an answer.
const MAX_FRAME_BYTES: usize = 60;
/// How many examples one edit drops or swaps.
const SMALL_STEP: usize = 3;
/// How many failures of a label are compared with each other.
const MAX_COMPARED: usize = 200;

/// A train case whose answer is a label, and how the agent did on it.
#[derive(Debug, Clone, Deserialize)]
pub struct Labelled {
    pub prompt: String,
    pub label: String,
    /// None if the case has not been run.
    pub reply: Option<String>,
    pub is_wrong: bool,
}

struct Example<'a> {
    case: &'a Labelled,
    /// `Input: PROMPT`, with its line end.
    input: String,
    /// The label that the agent gave.
    given: Option<&'a str>,
    is_used: bool,
    /// A rejected edit added or removed it.
    was_tried: bool,
}

/// The file's new text, if there is anything left to try. `may_add` says whether some lines would
/// pass the checks on an edit.
pub fn propose(
    request: &Request,
    cases: &[Labelled],
    may_add: &dyn Fn(&str) -> bool,
) -> Option<String> {
    let labels: BTreeSet<&str> = cases.iter().map(|case| case.label.as_str()).collect();
    let changed = request
        .rejected
        .iter()
        .flat_map(|edit| edit.diff.split_inclusive('\n'));
    let tried: BTreeSet<&str> = changed
        .filter_map(|line| line.strip_prefix(['+', '-']))
        .collect();
    let present: BTreeSet<&str> = request.content.lines().collect();
    let examples: Vec<Example> = (cases.iter())
        .map(|case| {
            let input = format!(
                "Input: {}\n",
                Vec::from_iter(case.prompt.split_whitespace()).join(" ")
            );
            Example {
                case,
                given: case
                    .reply
                    .as_ref()
                    .and_then(|reply| Some(label_in(reply, &labels)?.0)),
                is_used: present.contains(input.trim_end()),
                was_tried: tried.contains(input.as_str()),
                input,
            }
        })
        .collect();
    let (before, after) = frame(cases, &labels);
    let lines = |it: &Example| format!("{}{before}{}{after}", it.input, it.case.label);

    let used = examples.iter().filter(|it| it.is_used).count();
    let room = request.max_changed_lines.saturating_sub(LINES_EACH) / LINES_EACH;
    let most = room
        .max(1)
        .min(labels.len().max(4))
        .min(MAX_EXAMPLES.saturating_sub(used));
    let small = SMALL_STEP.min(room / 2).max(1);
    // How many to add and to drop. Each rejection moves on to the next kind of edit.
    let mut moves = vec![
        (most, 0),
        (most, 0),
        (small, small),
        (most.div_ceil(2), 0),
        (0, small),
    ];
    let turn = request.rejected.len() % moves.len();
    moves.rotate_left(turn);
    if request.goal != Goal::Fix {
        moves = vec![(0, small)];
    }
    moves.into_iter().find_map(|(adds, drops)| {
        let dropped = overused(&examples, drops);
        let added = wanted(&examples, adds, &|it| may_add(&lines(it)));
        if (drops > 0 && dropped.is_empty()) || added.len() + dropped.len() == 0 {
            return None;
        }
        let mut text = request.content.clone();
        for example in dropped {
            text = without(&text, &example.input);
        }
        if !added.is_empty()
            && !markdown::sections(&text)
                .iter()
                .any(|it| it.heading == HEADING)
        {
            text = format!("{}\n\n## {HEADING}\n", text.trim_end());
        }
        let text = (added.into_iter()).fold(text, |text, it| append(&text, HEADING, &lines(it)));
        (text.len() <= request.max_bytes).then_some(text)
    })
}

/// The one label that a reply names, and where it stands.
fn label_in<'a>(reply: &str, labels: &BTreeSet<&'a str>) -> Option<(&'a str, usize)> {
    let lower = reply.to_ascii_lowercase();
    let is_inside = |c: char| c.is_alphanumeric() || c == '_';
    let mut named: Vec<_> = (labels.iter())
        .filter_map(|label| {
            let wanted = label.to_ascii_lowercase();
            let mut places = lower.match_indices(&wanted).map(|(at, _)| at);
            let is_whole = |at: &usize| {
                !lower[..*at].ends_with(is_inside)
                    && !lower[at + wanted.len()..].starts_with(is_inside)
            };
            Some((*label, places.find(is_whole)?))
        })
        .collect();
    // "not spam" also names "spam".
    named.sort_by_key(|(label, _)| Reverse(label.len()));
    let longest = *named.first()?;
    named
        .iter()
        .all(|(label, _)| longest.0.contains(label))
        .then_some(longest)
}

/// What the agent usually puts before and after its label. An example in any other form would
/// teach it that form.
fn frame<'a>(cases: &'a [Labelled], labels: &BTreeSet<&str>) -> (&'a str, &'a str) {
    let mut frames: BTreeMap<(bool, &str, &str), usize> = BTreeMap::new();
    for case in cases {
        let reply = case.reply.as_deref().unwrap_or_default();
        if let Some((label, at)) = label_in(reply, labels)
            && reply.len() <= label.len() + MAX_FRAME_BYTES
            && !reply.contains('\n')
        {
            *frames
                .entry((!case.is_wrong, &reply[..at], &reply[at + label.len()..]))
                .or_default() += 1;
        }
    }
    // Only a reply that was accepted shows a form that the key accepts.
    match frames
        .into_iter()
        .max_by_key(|((is_right, ..), count)| (*is_right, *count))
    {
        Some(((true, before, after), _)) if !before.is_empty() => (before, after),
        _ => ("Output: ", ""),
    }
}

/// Examples for the labels that are missed most, for as long as those have few.
fn wanted<'a>(
    examples: &'a [Example<'a>],
    count: usize,
    may_add: &dyn Fn(&Example) -> bool,
) -> Vec<&'a Example<'a>> {
    let mut by_label: BTreeMap<&str, Vec<&Example>> = BTreeMap::new();
    for example in examples {
        by_label
            .entry(&example.case.label)
            .or_default()
            .push(example);
    }
    let mut queues: Vec<_> = (by_label.into_values())
        .map(|all| {
            let used = all.iter().filter(|it| it.is_used).count();
            let missed = all.iter().filter(|it| it.case.is_wrong).count();
            (missed, used, most_typical_last(&all))
        })
        .collect();
    let mut chosen = Vec::new();
    while chosen.len() < count {
        // A label without an example is forgotten beside those that have some.
        let need = |(missed, used, _): &(usize, usize, _)| {
            (*used == 0, 1000 * (1 + missed) / (1 + used).pow(2))
        };
        let open = queues.iter_mut().filter(|(.., queue)| !queue.is_empty());
        let Some((_, used, queue)) = open.max_by_key(|it| need(it)) else {
            break;
        };
        if let Some(example) = queue.pop().filter(|it| may_add(it)) {
            *used += 1;
            chosen.push(example);
        }
    }
    chosen
}

/// A label's unused examples. The best is a failure of its commonest confusion that shares most
/// words with the label's other failures.
fn most_typical_last<'a>(all: &[&'a Example<'a>]) -> Vec<&'a Example<'a>> {
    let words = |it: &Example| -> BTreeSet<String> {
        let words = it.case.prompt.split(|c: char| !c.is_alphanumeric());
        words
            .filter(|word| word.len() > 3)
            .map(str::to_lowercase)
            .collect()
    };
    let (mut confusions, mut spread) = (HashMap::new(), HashMap::new());
    for failure in all.iter().filter(|it| it.case.is_wrong).take(MAX_COMPARED) {
        *confusions.entry(failure.given).or_insert(0) += 1;
        words(failure)
            .into_iter()
            .for_each(|word| *spread.entry(word).or_insert(-1) += 1);
    }
    let mut open = all.to_vec();
    open.retain(|it| !it.is_used && !it.was_tried && it.input.len() <= MAX_PROMPT_BYTES);
    open.sort_by_cached_key(|it| {
        let shared: i32 = words(it).iter().filter_map(|word| spread.get(word)).sum();
        (it.case.is_wrong, confusions.get(&it.given).copied(), shared)
    });
    open
}

/// The latest examples of the labels that are most often given in error.
fn overused<'a>(examples: &'a [Example<'a>], count: usize) -> Vec<&'a Example<'a>> {
    let mut wrongly_given: HashMap<&str, usize> = HashMap::new();
    for example in examples.iter().filter(|it| it.case.is_wrong) {
        *wrongly_given
            .entry(example.given.unwrap_or_default())
            .or_default() += 1;
    }
    let mut used: Vec<_> = examples
        .iter()
        .filter(|it| it.is_used && !it.was_tried)
        .collect();
    used.sort_by_key(|it| Reverse(wrongly_given.get(it.case.label.as_str())));
    used.dedup_by_key(|it| &it.case.label);
    used.truncate(count);
    used
}

/// The text without an example's two lines, and the blank line before them.
fn without(text: &str, input: &str) -> String {
    let Some((before, rest)) = text.split_once(&format!("\n{input}")) else {
        return text.to_owned();
    };
    format!("{before}{}", rest.split_once('\n').unwrap_or_default().1)
}

#[cfg(test)]
mod tests {
    use suite::request::Rejected;

    use super::*;

    /// The agent calls everything `home`.
    fn cases() -> Vec<Labelled> {
        let case = |n: usize| {
            let label = ["home", "work", "travel"][n % 3];
            Labelled {
                prompt: format!("request\n number {n}"),
                label: label.to_owned(),
                reply: Some("Topic: home".to_owned()),
                is_wrong: label != "home",
            }
        };
        (0..30).map(case).collect()
    }

    fn request(content: &str, rejected: usize) -> Request {
        Request {
            content: content.to_owned(),
            rejected: vec![Rejected::default(); rejected],
            max_changed_lines: 40,
            max_bytes: 4000,
            ..Request::default()
        }
    }

    fn counts(text: &str) -> [usize; 3] {
        ["home", "work", "travel"].map(|label| text.matches(&format!("\nTopic: {label}\n")).count())
    }

    #[test]
    fn it_adds_swaps_and_drops_by_the_confusions_in_the_agents_own_form() {
        let edit = |content: &str, rejected| {
            propose(&request(content, rejected), &cases(), &|_| true).unwrap()
        };
        let first = edit("Route it.\n", 0);
        assert!(
            first.starts_with("Route it.\n\n## Examples\n\nInput: request number "),
            "{first}"
        );
        assert_eq!(counts(&first), [1, 2, 1]);
        assert_eq!(counts(&edit(&first, 0)), [1, 4, 3]);
        let [home, work, travel] = counts(&edit(&first, 2));
        assert!(home == 0 && work + travel == 4);
        assert_eq!(counts(&edit(&first, 4))[0], 0);
        assert!(!edit(&first, 4).contains("\n\n\n"));
    }

    #[test]
    fn it_passes_over_what_was_rejected_or_would_be_refused() {
        let mut request = request("Route it.\n", 1);
        request.rejected[0].diff = "+Input: request number 28\n".to_owned();
        let text = propose(&request, &cases(), &|lines| !lines.contains("29")).unwrap();
        assert!(!text.contains("28") && !text.contains("29"), "{text}");
        assert_eq!(propose(&request, &cases(), &|_| false), None);
    }
}
