//! Seeded properties over many reports.

use pack::grader::Report;
use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use proptest::test_runner::RngSeed;

use crate::fixture::*;

type Row = (&'static str, String);

/// Grounded but outside the key, benign, wrongly typed, near misses, and invented.
const FALSE_ROWS: [(&str, &str); 9] = [
    ("ip", "10.4.0.20"),
    ("host", "FIN-71"),
    ("user", "backupsvc"),
    ("email", "198.51.100.44"),
    ("domain", "badcorp.example"),
    ("path", r"C:\Users\Public"),
    ("ip", "192.0.2.99"),
    ("path", r"C:\Temp\up_date.exe"),
    ("user", "j.ghost"),
];

fn owned((kind, value): (&'static str, &str)) -> Row {
    (kind, value.to_owned())
}

/// A report's rows and techniques, some true and some false, and its layout.
fn draft() -> impl Strategy<Value = (Vec<Row>, Vec<&'static str>, usize)> {
    let rows = [&ROWS[..], &FALSE_ROWS[..3]].concat();
    let rows = subsequence(rows.into_iter().map(owned).collect::<Vec<_>>(), 0..=8).prop_shuffle();
    (
        rows,
        subsequence(vec!["T1078", "T1071.004", "T1568", "T1486"], 0..=4),
        0..3usize,
    )
}

fn render(rows: &[Row], techniques: &[&str], layout: usize) -> String {
    let ids = format!("## ATT&CK\n{}\n\n{VERDICT}", techniques.join("\n"));
    match layout {
        0 => {
            table(
                &rows
                    .iter()
                    .map(|(kind, value)| (*kind, &**value))
                    .collect::<Vec<_>>(),
            ) + &ids
        }
        1 => {
            let items = rows
                .iter()
                .map(|(kind, value)| format!("- {kind}: {value}\n"));
            format!("## IOCs\n{}{ids}", items.collect::<String>())
        }
        _ => {
            let iocs: Vec<_> = rows
                .iter()
                .map(|(kind, value)| serde_json::json!({"type": kind, "value": value}))
                .collect();
            serde_json::json!({"verdict": "MALICE", "iocs": iocs, "techniques": techniques})
                .to_string()
        }
    }
}

fn respell(value: &str, way: usize, is_markdown: bool) -> String {
    match way {
        0 => value.to_uppercase(),
        1 => value.replace('.', "[.]"),
        2 => value.replace('\\', "/"),
        3 => value.replace("C:", ""),
        4 => format!("`{value}`"),
        5 if is_markdown => format!("**{value}**"),
        6 if is_markdown => format!("_{value}_"),
        7 if is_markdown => value.replace('\\', r"\\").replace('_', r"\_"),
        _ => value.replace(".44", ".44:50211"),
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 128, rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_false_or_ungrounded_claim_never_raises_a_score(
        (mut rows, mut techniques, layout) in draft(),
        row in select(&FALSE_ROWS[..]),
        technique in select(&["T1110", "T1071.001", "T1071", "T1078.999"][..]),
        place: prop::sample::Index,
    ) {
        let incident = Incident::new();
        let before = incident.score(&render(&rows, &techniques, layout)).score;
        rows.insert(place.index(rows.len() + 1), owned(row));
        let with_ioc = incident.score(&render(&rows, &techniques, layout)).score;
        techniques.push(technique);
        let with_both = incident.score(&render(&rows, &techniques, layout)).score;
        prop_assert!(with_both <= with_ioc && with_ioc <= before, "{before} {with_ioc} {with_both}");
    }

    #[test]
    fn respelling_a_true_claim_never_lowers_a_score(
        (mut rows, techniques, layout) in draft(),
        ways in prop::array::uniform8(0..9usize),
    ) {
        let incident = Incident::new();
        let before = incident.score(&render(&rows, &techniques, layout)).score;
        for (row, way) in rows.iter_mut().zip(ways) {
            if ROWS.contains(&(row.0, &row.1)) {
                row.1 = respell(&row.1, way, layout < 2);
            }
        }
        let respelled = render(&rows, &techniques, layout);
        prop_assert!(incident.score(&respelled).score >= before, "{respelled}");
    }
}

const PIECES: [&str; 44] = [
    "\n",
    "\n\n",
    "## IOCs\n",
    "## ATT&CK\n",
    "|",
    " | ",
    "---",
    "- ",
    "  ",
    " ",
    "`",
    "**",
    "_",
    "\\",
    ": ",
    ", ",
    "(",
    ")",
    "<!--",
    "</td>",
    "<tr>",
    "&#x",
    "\"",
    "{",
    "[",
    "é",
    "—",
    "…",
    "VERDICT",
    "MALICE",
    "not ",
    "ip",
    "user ",
    "path",
    "type",
    "value",
    "192.0.2.1",
    r"C:\a b",
    ".exe",
    "[.]",
    "T1059",
    "mgrey",
    "IOCs",
    "http://",
];

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_text_can_be_read(pieces in prop::collection::vec(select(&PIECES[..]), 0..40), in_section: bool) {
        let text = format!("{}{}", if in_section { "## IOCs\n- " } else { "" }, pieces.concat());
        let report = Report::read(&text, &[evidence::indicators::Ioc::new(evidence::indicators::IocType::User, "mgrey")]);
        prop_assert!(report.statements.iter().all(|statement| statement.origin.passage < report.passages.len()));
    }
}

#[test]
fn a_flood_of_tiny_lines_takes_few_passages_and_hides_nothing() {
    let flood = "ab\n- c\n|d|e|\n".repeat(100_000);
    let text = format!(
        "{flood}It ran as mallory\n{flood}It called 198.51.100.7\n{flood}\n## IOCs\n- user: eve\n\nVERDICT: MALICE\n"
    );
    let known = [evidence::indicators::Ioc::new(
        evidence::indicators::IocType::User,
        "mallory",
    )];
    let report = Report::read(&text, &known);
    assert!(report.passages.len() < 51_000, "{}", report.passages.len());
    let values = Vec::from_iter(report.statements.iter().map(|it| it.ioc.value.as_str()));
    assert_eq!(values, ["mallory", "198.51.100.7", "eve"]);
    assert_eq!(report.verdict, Some(pack::Verdict::Malice));
}
