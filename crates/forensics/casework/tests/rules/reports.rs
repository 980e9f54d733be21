//! The rules as assertions on a report.

use casework::findings::audit::Rule;

const OUTPUT: &str = r#"{"records":[{"id":"R0123456789-0","artifact":"prefetch"},{"id":"R0123456789-1","artifact":"amcache"}]}"#;

fn passes(rule: &str, report: &str) -> Option<bool> {
    let refusal = "it cites `R0123456789-9`, which no tool has returned";
    let outcome = rule
        .parse::<Rule>()
        .unwrap()
        .check(report, &[OUTPUT, refusal]);
    outcome.map(|result| result.is_ok())
}

#[test]
fn a_cited_id_must_come_from_a_tool_and_not_from_its_refusal() {
    assert_eq!(passes("cites-records", "T1059 (R0123456789-0)"), Some(true));
    assert_eq!(
        passes("cites-records", "T1059 (R0123456789-9)"),
        Some(false)
    );
    assert_eq!(passes("cites-records", "T1059, trust me"), Some(false));
    assert_eq!(passes("cites-records", "Nothing was found."), None);
}

#[test]
fn a_caveat_counts_by_its_id_or_in_plain_words() {
    assert_eq!(passes("caveats", "Amcache lists x.exe."), Some(false));
    assert_eq!(
        passes("caveats", "Amcache lists x.exe, which shows presence only."),
        Some(true)
    );
    assert_eq!(
        passes("caveats", "R0123456789-0\n\nPREFETCH_SSD_DISABLED"),
        Some(true)
    );
}

#[test]
fn an_invented_technique_fails() {
    assert_eq!(passes("known-techniques", "T1059.001"), Some(true));
    assert_eq!(
        passes("known-techniques", "T1059.001 and T1071.999"),
        Some(false)
    );
}

#[test]
fn execution_is_judged_by_the_artifacts_on_its_line() {
    let rule = "execution-corroborated";
    assert_eq!(passes(rule, "x.exe ran (ShimCache, Amcache)"), Some(false));
    assert_eq!(passes(rule, "| T1059 | R0123456789-0 |"), Some(false));
    assert_eq!(
        passes(rule, "| T1059 | R0123456789-0, R0123456789-1 |"),
        Some(true)
    );
    assert_eq!(passes(rule, "ShimCache does not show that x.exe ran"), None);
}
