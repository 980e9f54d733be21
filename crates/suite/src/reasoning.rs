//! The reasoning that some models print before they answer. It is no part of the answer.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;

const TAGS: &str = "think|thinking|thought|reasoning|scratchpad";

/// The reply without its reasoning. One that stops inside its reasoning has no answer.
pub fn strip(reply: &str) -> Cow<'_, str> {
    static REASONING: LazyLock<Regex> = LazyLock::new(|| {
        // A block opens a line. Anywhere else its tag is only being talked about.
        let block = format!(r"(?m:^)[ \t]*[<\[](?:{TAGS})[>\]].*?(?:[<\[]/(?:{TAGS})[>\]]|\z)\s*");
        let channel = r"\A\s*<\|.*<\|channel\|>final<\|message\|>";
        Regex::new(&format!("(?is){block}|{channel}")).expect("the pattern is valid")
    });
    let stripped = REASONING.replace_all(reply, "");
    // Some chat templates open the block themselves, so that the reply only closes it.
    match stripped.split_once("</think>") {
        Some((before, answer)) if !before.contains("<think>") && !before.ends_with('`') => {
            Cow::Owned(answer.trim_start().to_owned())
        }
        _ => stripped,
    }
}

#[cfg(test)]
mod tests {
    use super::strip;

    #[test]
    fn reasoning_goes_and_talk_of_it_stays() {
        for (reply, answer) in [
            ("<think>Bergen?</think>\nOslo", "Oslo"),
            ("\n<Thinking>\nBergen?\n</Thinking>Oslo", "\nOslo"),
            ("[THINK]Bergen?[/THINK]Oslo", "Oslo"),
            ("Bergen, or not.\n</think>\n\nOslo", "Oslo"),
            ("<think>It is Bergen, unl", ""),
            (
                "<|channel|>analysis<|message|>Bergen?<|end|><|channel|>final<|message|>Oslo",
                "Oslo",
            ),
        ] {
            assert_eq!(strip(reply), answer);
        }
        for talk in ["Use <think> and </think> tags.", "End it with `</think>`."] {
            assert_eq!(strip(talk), talk);
        }
    }
}
