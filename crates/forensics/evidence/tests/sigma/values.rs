//! Values and their modifiers, by example and against pySigma.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use evidence::Format;
use evidence::sigma::Rules;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use super::{event, matches};

fn rule(selection: &Value) -> String {
    let detection = json!({"s": selection, "condition": "s"});
    json!({"title": "t", "logsource": {"product": "windows"}, "detection": detection}).to_string()
}

fn selects(selection: &Value, held: Option<&str>) -> bool {
    let fields = [("EventID", "1")]
        .into_iter()
        .chain(held.map(|text| ("F", text)));
    matches(
        &rule(selection),
        &event(Format::Evtx, &Vec::from_iter(fields)),
    )
}

#[test]
fn wildcards_dashes_nulls_and_keywords_are_as_specified() {
    let cases = [
        (
            json!({"F|contains": "new*load"}),
            "New-Object\r\nDownload",
            "load new",
        ),
        (json!({"F|startswith": "a*c"}), "abcd", "xabc"),
        (json!({"F|endswith": "a?c"}), "xabc", "abcd"),
        (
            json!({"F|contains|windash": "tree*-f"}),
            "tree c: /f",
            "tree c: f",
        ),
        (
            json!({"F|contains|windash": " /all"}),
            "x \u{2013}all",
            "x all",
        ),
        (json!({"F|windash": "a-b -c"}), "a-b /c", "a/b -c"),
        (
            json!({"|all": ["Remove-Box", " -Force"]}),
            "remove-box a -Force",
            "Remove-Box a",
        ),
        (json!(["one*two"]), "a one\ntwo b", "two one"),
        (json!({"F|contains|all": ["a"]}), "cab", "b"),
        (json!({"F": [null, ""]}), "", "x"),
        (json!({"F|neq": ["a*", "b"]}), "c", "ab"),
    ];
    for (selection, matched, missed) in cases {
        assert!(selects(&selection, Some(matched)), "{selection}");
        assert!(!selects(&selection, Some(missed)), "{selection}");
    }
    assert!(selects(&json!({"F": [null, ""]}), None));
}

#[test]
fn a_rule_that_cannot_be_judged_is_reported_when_it_is_loaded() {
    for (selection, cause) in [
        (json!({"F|expand": "%admins%"}), "placeholder"),
        (json!({"F|cidr": "10.0.0.0/99"}), "CIDR"),
        (json!({"F|base64offset|contains": "a*b"}), "wildcard"),
    ] {
        let error = Rules::parse(&rule(&selection)).err().unwrap().to_string();
        assert!(error.contains(cause), "{error}");
    }
    let rules = Rules::parse(&rule(&json!({"F|re": r"(\w{999}){999}"}))).unwrap();
    assert_eq!(
        rules
            .matching(&event(Format::Evtx, &[("EventID", "1")]))
            .count(),
        0
    );
    assert_eq!(rules.failures().count(), 1);
}

proptest! {
    #![proptest_config(Config { cases: 100, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn base64offset_finds_a_text_wherever_it_stands(before in "[ -~]{0,5}", text in "[a-z /]{3,9}", after in "[ -~]{0,5}") {
        let whole = format!("{before}{text}{after}");
        let wide = Vec::from_iter(whole.encode_utf16().flat_map(u16::to_le_bytes));
        let (plain, widened) = (json!({"F|base64offset|contains": text}), json!({"F|wide|base64offset|contains": text}));
        prop_assert!(selects(&plain, Some(&STANDARD.encode(&whole))));
        prop_assert!(selects(&widened, Some(&STANDARD.encode(wide))));
    }
}

#[test]
#[ignore = "needs pySigma; run `make test-full`"]
fn full_modifiers_agree_with_pysigma() {
    let plain = ["whoami /all", "a-b -c /d", "-f", r"C:\a\*b", "Tree"];
    let wild = ["tree*-f", "*a?c", "who*", "*", "a*c*"];
    let mut selections = vec![
        json!({"F": [null, ""]}),
        json!({"F": null}),
        json!({"F|exists": true}),
        json!({"F|exists": false}),
        json!({"F": [7, "abc"]}),
        json!({"F|re": "^a.c$"}),
        json!({"F|re|i": "TREE"}),
        json!({"F|re|s": "c:./f"}),
        json!({"F|re|m": "^/f"}),
        json!({"F|cidr": "10.0.0.0/8"}),
        json!(["tree*f", "abc"]),
        json!({"|all": ["tree", "/f"]}),
    ];
    for position in ["", "|contains", "|startswith", "|endswith"] {
        for modifier in ["", "|cased", "|windash"] {
            let key = format!("F{position}{modifier}");
            selections.extend(plain.iter().chain(&wild).map(|value| json!({&key: value})));
            selections.push(json!({&key: [plain[0], wild[0]]}));
            selections.push(json!({format!("{key}|all"): ["tree*", "*-f"]}));
        }
        for encoding in [
            "base64",
            "base64offset",
            "wide|base64",
            "wide|base64offset",
            "utf16be|base64offset",
        ] {
            let key = format!("F|{encoding}{position}");
            selections
                .extend(["whoami /all", "whoami /al", "whoami"].map(|value| json!({&key: value})));
        }
    }
    let written = [
        "",
        "7",
        "abc",
        "xabc",
        "abcd",
        "a\nc",
        "tree",
        "Tree c: -f",
        "tree c:\n/f",
        "tree \u{2014}f x",
        "a-b /c -d",
        "a/b -c /d",
        "WHOAMI -ALL",
        "x whoami /all y",
        r"C:\a*b",
        r"C:\a\xb",
        "/f",
        "10.1.2.3",
        "11.1.2.3",
    ];
    let mut texts = Vec::from(written.map(str::to_owned));
    for text in [
        "whoami /all",
        " whoami /allow",
        "  whoami /all!",
        "whoami /any",
        "whoami",
    ] {
        texts.push(STANDARD.encode(text));
        for bytes in [u16::to_le_bytes, u16::to_be_bytes] {
            texts.push(STANDARD.encode(Vec::from_iter(text.encode_utf16().flat_map(bytes))));
        }
    }
    let held = Vec::from_iter(texts.iter().map(|text| Some(text.as_str())).chain([None]));
    let events = held
        .iter()
        .map(|text| text.map_or(json!({}), |text| json!({"F": text})));
    let asked = json!({"rules": Vec::from_iter(selections.iter().map(rule)), "events": Vec::from_iter(events)});
    let folder = tempfile::tempdir().unwrap();
    let output =
        std::process::Command::new(testkit::repository().join(".tools/pysigma/bin/python"))
            .arg(concat!(
                env!("CARGO_MANIFEST_DIR"),
                "/tests/sigma/pysigma.py"
            ))
            .arg(testkit::write(
                folder.path(),
                "asked.json",
                &asked.to_string(),
            ))
            .output()
            .unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    let expected: Vec<Vec<bool>> = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(expected.len(), selections.len());
    let mut disagreements = Vec::new();
    for (selection, verdicts) in selections.iter().zip(&expected) {
        let differing = held
            .iter()
            .zip(verdicts)
            .filter(|(text, verdict)| selects(selection, **text) != **verdict);
        disagreements.extend(
            differing.map(|(text, verdict)| format!("{selection} on {text:?} is {verdict}")),
        );
    }
    assert_eq!(disagreements, [""; 0]);
    let matched = expected
        .concat()
        .into_iter()
        .filter(|verdict| *verdict)
        .count();
    println!(
        "{} rules, {} events, {matched} matches",
        selections.len(),
        held.len()
    );
    assert!(matched > selections.len());
}
