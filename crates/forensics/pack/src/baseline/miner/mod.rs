//! The baseline rewriter. It knows the request and nothing else.
//!
//! It proposes the edit that promises most on the cases that it is shown. The gate then tries the
//! edit on all the train cases, and a rejected one makes way for the next best.

mod candidate;
mod claim;
mod edit;
mod exclusion;
mod prior;
mod study;

use suite::Request;
use suite::request::Goal;

use crate::baseline::rulebook::Rulebook;
use study::Study;

/// The file's new text, or nothing if no edit within the caps promises a gain.
pub fn rewrite(request: &Request) -> Option<String> {
    let book = Rulebook::of([(request.artifact.as_str(), request.content.as_str())]);
    let study = Study::of(request, &book);
    let text = match request.goal {
        Goal::SaveTurns | Goal::Delete => None,
        Goal::Shorten => edit::without_a_spare_rule(request, &study, &book),
        Goal::Fix if request.section == "description" => {
            edit::with_wider_description(request, &study)
        }
        Goal::Fix => {
            let exclusions = study
                .failing()
                .flat_map(|case| exclusion::exclusions(&study, case, &book));
            let guesses = study
                .failing()
                .flat_map(|case| candidate::rules(&study, case));
            exclusions
                .chain(candidate::marked_rules(&study))
                .chain(guesses)
                .filter(|yaml| edit::is_new(request, yaml))
                .find_map(|yaml| edit::with_rule(request, &yaml))
        }
    };
    text.filter(|text| text.len() <= request.max_bytes)
}
