//! The forensic lines of one report's score.

use pack::grader::{Account, Claim, Tally};
use scorer::Assessment;

fn rates<T>(tally: &Tally<T>) -> String {
    let rate = |rate: Option<f64>| rate.map_or("n/a".to_owned(), |rate| format!("{rate:.2}"));
    format!(
        "recall {}, precision {}",
        rate(tally.recall),
        rate(tally.precision)
    )
}

/// What stands behind the value of a part.
pub fn part(name: &str, assessment: &Assessment) -> Option<String> {
    let account = Account::of(assessment);
    let words = match name {
        "iocs" => rates(&account.iocs),
        "techniques" => rates(&account.techniques),
        "verdict" => account
            .verdict
            .reported
            .map_or("none given".to_owned(), |it| it.to_string()),
        _ => return None,
    };
    Some(format!("  {words}"))
}

pub fn claims(assessment: &Assessment) -> String {
    let line = |claim: &Claim| {
        let outcome = format!("{:?}", claim.outcome).to_lowercase();
        let source = if claim.grounding.exists() {
            claim.grounding.to_string()
        } else {
            "no source".to_owned()
        };
        format!("\n  {outcome:<11} {} ({source})", claim.ioc)
    };
    match &Account::of(assessment).claims[..] {
        [] => String::new(),
        claims => format!("\n\nClaims{}", String::from_iter(claims.iter().map(line))),
    }
}
