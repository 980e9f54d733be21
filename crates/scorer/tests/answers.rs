//! Answers are graded as a person would grade them.

use proptest::prelude::*;
use suite::Key;

fn read(name: &str, text: &str) -> anyhow::Result<Key> {
    let folder = tempfile::tempdir().unwrap();
    Key::read(
        &testkit::write(folder.path(), name, text),
        &suite::Registry::default(),
    )
}

fn score(key: &Key, reply: &str) -> f64 {
    let mut registry = suite::Registry::default();
    scorer::register(&mut registry);
    let case = suite::Case::new(Default::default(), 1, key.clone(), &registry);
    scorer::Scorer::alone(&registry)
        .unwrap()
        .assess(&case, reply, None)
        .unwrap()
        .score
}

/// Each row is an `answer` in YAML, replies that meet it, and replies that do not.
fn check(rows: &[(&str, &[&str], &[&str])]) {
    let mut misgraded = Vec::new();
    for (answer, right, wrong) in rows {
        let key = read("key.yaml", &format!("answer: {answer}\n")).unwrap();
        for (replies, expected) in [(right, 1.0), (wrong, 0.0)] {
            let off = replies.iter().filter(|it| score(&key, it) != expected);
            misgraded.extend(off.map(|it| format!("{answer} should score {expected} on {it:?}")));
        }
    }
    assert!(misgraded.is_empty(), "{}", misgraded.join("\n"));
}

#[test]
fn a_keys_text_is_never_retyped() {
    check(&[
        ("no", &["no", "No."], &["false"]),
        (
            "{exact: [Off, NULL, 0x1F]}",
            &["off", "null", "0x1f"],
            &["31"],
        ),
        ("3.10", &["3.10"], &["3.1"]),
        ("{contains: 007}", &["Agent 007."], &["Agent 7."]),
        ("{contains: 1e3}", &["1e3", "1,000"], &["1"]),
        (
            "123456789012345678901",
            &["123456789012345678901"],
            &["123456789012345678900"],
        ),
        (
            "{json: {zip: 007, ok: no, price: 2.50}}",
            &[
                r#"{"zip": "007", "ok": "no", "price": 2.5}"#,
                r#"{"zip": "007", "ok": false, "price": 2.50}"#,
            ],
            &["{}"],
        ),
    ]);
    let key = read("key.json", r#"{"answer": {"contains": 3.10}}"#).unwrap();
    assert_eq!((score(&key, "Python 3.10"), score(&key, "3.1")), (1.0, 0.0));
}

#[test]
fn an_empty_key_is_an_error() {
    for answer in [
        "''",
        "' '",
        "{}",
        "[]",
        "{regex: ''}",
        "{final: ''}",
        "{not_contains: []}",
        "{contains: }",
        "{number: many}",
    ] {
        assert!(
            read("key.yaml", &format!("answer: {answer}")).is_err(),
            "{answer}"
        );
    }
}

#[test]
fn words_and_numbers_match_whole_in_any_usual_spelling() {
    check(&[
        (
            "{contains: no}",
            &["No, it is not."],
            &["Yes, as far as I know."],
        ),
        (
            "{contains: valid}",
            &["It is valid."],
            &["invalid", "non-valid", "is_valid"],
        ),
        ("{contains: can}", &["It can."], &["It can't."]),
        ("{contains: C}", &["It is C."], &["It is C++.", "C#"]),
        (
            "{contains: 8}",
            &["8", "+8", "8.0", "eight", "8GB", "1-8", "- 8", "7,8,9"],
            &[
                "-8",
                "−8",
                "–8",
                "-$8",
                "minus 8",
                "18",
                "8.5",
                ".8",
                "8,000",
                "1.8.2",
                "8:30",
                "eighty",
                "twenty-eight",
            ],
        ),
        (
            "{contains: -8}",
            &["It is −8.", "negative eight"],
            &["8", "1-8"],
        ),
        (
            "{contains: 45000}",
            &[
                "$45,000.",
                "45 000",
                "45\u{202f}000",
                "45,000.00",
                "45k",
                "4.5e4",
                "45 thousand",
                "forty-five thousand",
                r"$45{,}000$",
            ],
            &["45,000,000", "145000", "45"],
        ),
        ("{contains: '45,000'}", &["45000"], &["45"]),
        ("{contains: 0.5}", &[".5", "0.50", "0,5"], &["0.55", "5"]),
        ("{contains: 50%}", &["50 percent"], &["50"]),
        ("{contains: 10.0.0.1}", &["At 10.0.0.1:22."], &["10.0.0.12"]),
        ("45000", &["$45,000"], &["about 45000"]),
        ("'[1, 2]'", &["[1,2]"], &["[1.2]"]),
        ("{not_contains: [sorry, cannot]}", &["Done."], &["Sorry!"]),
    ]);
}

#[test]
fn markup_unicode_forms_and_reasoning_change_nothing() {
    check(&[
        (
            "{contains: 'Answer: C'}",
            &["**Answer:** C", "## Answer: `C`", "<b>Answer:</b> C"],
            &["Answer: ~~C~~ D"],
        ),
        (
            "{contains: port 22}",
            &["port **22**", "[port](http://x.example) _22_"],
            &["port 2**2**2"],
        ),
        (
            "22",
            &[
                "22.",
                "```\n22\n```",
                r"$\boxed{22}$",
                r"\(22\)",
                "２２",
                "<answer>22</answer>",
                "> 22",
            ],
            &["2²"],
        ),
        ("北京", &["北京。", "「北京」"], &["南京"]),
        ("{contains: 北京}", &["首都是北京。"], &["北方"]),
        ("café", &["Cafe\u{301}", "CAFÉ"], &["cafe"]),
        ("{contains: \"it's\"}", &["It’s here"], &["its"]),
        (
            "{contains: __init__}",
            &["Use `__init__`.", "__init__"],
            &["init"],
        ),
        (
            "{contains: 'SELECT *'}",
            &["SELECT * FROM t"],
            &["SELECT id"],
        ),
        (
            "{contains: Bergen}",
            &["<think>Oslo?</think>Bergen"],
            &["<think>Bergen?</think>\nOslo", "Bergen?</think>Oslo"],
        ),
        (
            "{regex: '^yes'}",
            &["<think>no</think>\nyes", "**yes**"],
            &["no"],
        ),
    ]);
}

#[test]
fn only_the_final_answer_counts() {
    check(&[
        (
            "{final: 22}",
            &[
                "22",
                "Port 22.",
                "SSH uses port 22 (RFC 4253).",
                "It is 22, not 23.",
                "Not 23, but 22.",
                "SSH uses port 22. Some move it to 2222.",
                "22. That is the default.",
                "Telnet has 23, and HTTP has 80. SSH uses **22**. See RFC 4253.",
                "10 + 1 = 11, and 11 * 2 = 22",
                "The sum of 10 and 12 is 22.",
                "She has 30. She eats 8. That leaves 22.",
                "It could be 20, 21 or 22.\n\nFinal answer: 22",
                "I first thought 21, but it is 22.",
                "Is it 21? No, 22.",
                "## Answer\n\n22",
                "Twenty-two.",
                "The answer is 21. Wait, it is 22.",
            ],
            &[
                "It is not 22.",
                "It isn't port 22.",
                "I don't think it is 22.",
                "22 is wrong.",
                "Is it 22?",
                "22 or 23",
                "21 or 22",
                "Port 22, or port 23.",
                "It could be any of: 20, 21, 22, 23.",
                "22, 23, 24",
                "20, 21, 22",
                "22, 23",
                "22 23 24",
                "22/23",
                "22-25",
                "Between 22 and 25.",
                "- 21\n- 22\n- 23",
                "1. Port 22\n2. Port 23",
                "Port 22. Port 23. Port 24.",
                "20\n21\n22",
                "It could be 22. It might also be 23.",
                "Some say 22.\nAnswer: 23",
                "11 * 2 = 22, so half is 11.",
                "It is 22. Actually, it is 23.",
                "I first thought 22, but it is 23.",
                "It is 23 rather than 22.",
            ],
        ),
        (
            "{final: [Paris, Lutetia]}",
            &[
                "Paris.",
                "The capital of France is Paris, on the Seine.",
                "Paris, France",
                "Yes, Paris, of course.",
                "It is Paris, not Lyon.",
                "Lutetia",
                "It is Paris. It is beautiful.",
                "- City: Paris\n- Country: France",
            ],
            &[
                "Not Paris.",
                "Paris is not the capital.",
                "Paris or Lyon",
                "Lyon, Nice, Paris",
                "Paris, Lyon, Nice",
                "Lyon, Paris and Nice",
                "Paris and Lyon",
                "- Lyon: big\n- Paris: bigger",
                "Lyon\nParis\nNice",
                "Maybe Paris. Or Lyon.",
                "Paris is tempting. The answer is Lyon.",
            ],
        ),
        (
            "{final: no}",
            &["No.", "No, it does not.", "The answer is no."],
            &["No idea.", "Yes and no.", "Yes. There is no doubt."],
        ),
        (
            "{final: A}",
            &["A", "(A)", "A is correct.", "Answer: A. It is a fit."],
            &["It is a trap, so B.", "A or B"],
        ),
        ("{final: St. Louis}", &["It is St. Louis."], &["St. Paul"]),
        (
            "{number: 12.50}",
            &["$12.5", "It costs 12.50 in all."],
            &["12.55", "12.5 or 13"],
        ),
        (
            "{number: {value: 3.14, tolerance: 0.01}}",
            &["About 3.1416."],
            &["3.2"],
        ),
    ]);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 200, rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn no_reply_meets_two_numeric_keys(words in prop::collection::vec("[1-4]|[1-4]\\.|or|,|\n|\n- |is|not|so|answer:|\\*\\*|port|-|\\$|\\(|\\)|é|minus", 0..30)) {
        let meets = |number: &u8| {
            let key = serde_json::json!({"answer": {"final": number}});
            score(&serde_json::from_value(key).unwrap(), &words.join(" ")) > 0.0
        };
        prop_assert!((1..=4).filter(meets).count() <= 1);
    }

    #[test]
    fn any_text_is_graded_and_meets_itself(text in "[a-z0-9][a-z0-9$€+.,:/'é²北 -]{0,20}") {
        let key = serde_json::json!({"answer": {"exact": text, "contains": text}});
        prop_assert_eq!(score(&serde_json::from_value(key).unwrap(), &text), 1.0);
    }
}
