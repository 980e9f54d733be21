//! What a failed run says of its cause.

use suite::{Failure, Run, Score, excerpt};
use trace::Trace;

/// The bytes that an account keeps of each text.
const ACCOUNT_BYTES: usize = 1200;

/// These say that a run failed, and not why.
pub(crate) const VAGUE_KINDS: [&str; 3] = ["check_failed", "low_score", "wrong_answer"];

/// The run's words may tell more of it than its kind does.
pub(crate) fn is_vague(failure: &Failure) -> bool {
    (failure.feedback.is_some() && failure.subject.is_none())
        || VAGUE_KINDS.contains(&failure.kind.as_str())
}

/// The scorer's words and the check's output. Without those, the last error and the report.
pub(crate) fn of(score: &Score, run: &Run, trace: &Trace) -> String {
    let vague = || score.failures.iter().filter(|it| is_vague(it));
    let check = run
        .check
        .iter()
        .filter(|check| !check.passed)
        .map(|check| &check.output);
    let told = vague()
        .filter_map(|it| it.feedback.as_ref())
        .chain(check)
        .take(4);
    let mut texts = Vec::from_iter(told.map(|text| excerpt::output(text, ACCOUNT_BYTES)));
    if vague().next().is_some() {
        let last_error = trace.tool_calls.iter().rfind(|call| call.is_error);
        texts.extend(last_error.map(|call| excerpt::ends(&call.output, ACCOUNT_BYTES / 4)));
        // A report is mostly about its case, so it counts for little beside a scorer's words.
        let has_words = texts.iter().any(|text| text.split_whitespace().count() > 3);
        texts.push(excerpt::ends(
            &run.report,
            if has_words {
                ACCOUNT_BYTES / 6
            } else {
                ACCOUNT_BYTES
            },
        ));
    }
    texts.join("\n").trim().to_owned()
}
