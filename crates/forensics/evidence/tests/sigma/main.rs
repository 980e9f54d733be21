//! Rules as the Sigma specification defines them, over evidence events.

mod sources;
mod values;

use evidence::sigma::{Condition, Draft, Position, Rules};
use evidence::{Event, Format};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

fn event(format: Format, fields: &[(&str, &str)]) -> Event {
    let empty = Event::new("log", format, 1);
    fields
        .iter()
        .fold(empty, |event, (name, value)| event.with(name, value))
}

fn matches(yaml: &str, event: &Event) -> bool {
    let rules = Rules::parse(yaml).unwrap();
    assert_eq!(rules.problems, [""; 0], "{yaml}");
    // After many events the rules are indexed, which must change nothing.
    let verdicts = Vec::from_iter((0..110).map(|_| rules.matching(event).next().is_some()));
    assert_eq!(verdicts.first(), verdicts.last(), "{yaml} on {event:?}");
    verdicts[0]
}

#[test]
fn modifiers_and_conditions_follow_the_specification() {
    let process = event(
        Format::Evtx,
        &[
            ("EventID", "1"),
            ("Image", r"C:\Windows\System32\CMD.exe"),
            ("CommandLine", "cmd /c echo d2hvYW1pIC9hbGw="),
            ("DestinationIp", "10.1.2.3"),
            ("Data", "first"),
            ("Data", "second"),
        ],
    );
    let selections = [
        ("EventID: 1", true),
        ("EventID: [2, 3]", false),
        ("EventID|lt: 2", true),
        (r"Image|endswith: '\cmd.exe'", true),
        (r"Image|endswith|cased: '\cmd.exe'", false),
        (r"Image: 'c:\\*\cm?.exe'", true),
        ("CommandLine|contains|all: [cmd, echo]", true),
        ("CommandLine|contains|all: [cmd, absent]", false),
        ("CommandLine|windash|contains: ' -c '", true),
        ("CommandLine|base64offset|contains: whoami", true),
        ("CommandLine|re: '^cmd /[ck]'", true),
        ("DestinationIp|cidr: 10.0.0.0/8", true),
        ("DestinationIp|cidr: 192.168.0.0/16", false),
        ("ParentImage: null", true),
        ("Image|exists: false", false),
        ("Data: second", true),
        ("format: evtx", true),
        ("- 'ECHO d2h'", true),
    ];
    for (selection, expected) in selections {
        let yaml = format!(
            "title: t\ndetection:\n  selection:\n    {selection}\n  condition: selection\n"
        );
        assert_eq!(matches(&yaml, &process), expected, "{selection}");
    }
    for (condition, expected) in [
        ("1 of sel_*", true),
        ("all of them", false),
        ("sel_a and not sel_b", true),
    ] {
        let yaml = format!(
            "title: t\ndetection:\n  sel_a: {{EventID: 1}}\n  sel_b: {{EventID: 2}}\n  condition: {condition}\n"
        );
        assert_eq!(matches(&yaml, &process), expected, "{condition}");
    }
}

#[test]
fn a_logsource_picks_its_events_and_their_field_names() {
    let rule = |logsource: &str| {
        format!(
            "title: t\nlogsource: {{{logsource}}}\ndetection:\n  s: {{Image|endswith: a.exe}}\n  condition: s\n"
        )
    };
    let windows = |channel, id, field| {
        event(
            Format::Evtx,
            &[("Channel", channel), ("EventID", id), (field, "a.exe")],
        )
    };
    let sysmon = "Microsoft-Windows-Sysmon/Operational";
    let creation = rule("product: windows, category: process_creation");
    assert!(matches(&creation, &windows(sysmon, "1", "Image")));
    assert!(matches(
        &creation,
        &windows("Security", "4688", "NewProcessName")
    ));
    assert!(!matches(&creation, &windows(sysmon, "3", "Image")));
    assert!(!matches(&creation, &windows("System", "1", "Image")));
    assert!(matches(
        &rule("service: sysmon"),
        &windows(sysmon, "3", "Image")
    ));
    assert!(!matches(
        &rule("service: security"),
        &windows("Microsoft-Windows-SmbClient/Security", "3", "Image")
    ));
    assert!(!matches(
        &rule("product: linux"),
        &windows(sysmon, "1", "Image")
    ));
}

#[test]
fn a_filter_reaches_only_the_rule_that_it_names() {
    let rule = |title: &str| {
        format!(
            "title: {title}\nname: {title}_name\ntags: [attack.t1059.001, attack.ta0002]\ndetection:\n  s: {{EventID: 1}}\n  condition: s\n---\n"
        )
    };
    let filter = "title: f\nfilter:\n  rules: [a_name]\n  selection: {User: backup}\n  condition: not selection\n";
    let rules = Rules::parse(&(rule("a") + &rule("b") + filter)).unwrap();
    let titles = |user| {
        rules
            .matching(&event(Format::Evtx, &[("EventID", "1"), ("User", user)]))
            .map(|rule| rule.title.as_str())
            .collect::<Vec<_>>()
    };
    assert_eq!(titles("backup"), ["b"]);
    assert_eq!(titles("guest"), ["a", "b"]);
    assert_eq!(rules.as_slice()[0].techniques, ["T1059.001"]);
}

#[test]
fn a_bad_file_costs_only_its_own_rules() {
    let folder = tempfile::tempdir().unwrap();
    let good = "\u{feff}title: good\r\nreferences:\r\n- a\r\n\r\n- b\r\nauthor: >\r\n  c\r\ndetection:\r\n  s: {EventID: 1}\r\n  condition: s\r\n";
    let utf16: Vec<u8> = good.encode_utf16().flat_map(u16::to_le_bytes).collect();
    std::fs::write(folder.path().join("good.YML"), utf16).unwrap();
    std::fs::write(folder.path().join("torn.yml"), "title: [").unwrap();
    std::fs::write(
        folder.path().join("regex.yml"),
        "title: bad\ndetection:\n  s: {a|re: '('}\n  condition: s\n",
    )
    .unwrap();
    let rules = Rules::read(folder.path()).unwrap();
    assert_eq!(
        (rules.len(), rules.problems.len()),
        (1, 2),
        "{:?}",
        rules.problems
    );
    assert!(rules.problems[0].contains("regex.yml: `bad`"));
    std::os::unix::fs::symlink("good.YML", folder.path().join("link")).unwrap();
    assert_eq!(Rules::read(&folder.path().join("link")).unwrap().len(), 1);
    let error = Rules::read(&folder.path().join("torn.yml")).err().unwrap();
    assert!(error.to_string().contains("torn.yml"), "{error}");
}

#[test]
fn a_condition_nested_without_end_is_refused() {
    let rule = |condition: &str| {
        format!("title: t\ndetection:\n  s: {{EventID: 1}}\n  condition: {condition}\n")
    };
    let negated = "not ".repeat(14_000) + "s";
    let bracketed = "(".repeat(20_000) + "s" + &")".repeat(20_000);
    for condition in [negated, bracketed] {
        assert!(Rules::parse(&rule(&condition)).is_err());
    }
    assert!(matches(
        &rule("not (not s)"),
        &event(Format::Evtx, &[("EventID", "1")])
    ));
}

proptest! {
    #![proptest_config(Config { cases: 200, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_drafted_rule_matches_its_text_literally(text in r#"[a\\*?'":#, \n%-]{1,8}"#, field in "[A-Z][a-z ]{0,3}[a-z]") {
        for position in [Position::Whole, Position::End, Position::Inside] {
            let conditions = vec![Condition { field: field.clone(), position, text: text.clone() }];
            let yaml = Draft { title: text.clone(), selections: vec![conditions; 1 + text.len() % 2], ..Draft::default() }.rule();
            prop_assert!(matches(&yaml, &event(Format::Evtx, &[(&field, &text)])), "{yaml}");
            let other = text.replace(['*', '?'], "x");
            prop_assert_eq!(matches(&yaml, &event(Format::Evtx, &[(&field, &other)])), other == text, "{}", yaml);
        }
    }
}
