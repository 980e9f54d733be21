//! How `regress`, `compare` and `ablate` print their figures.

/// Such as "+3.5 (-1.0 to +8.0)", in points.
pub fn points(gain: f64, [low, high]: [f64; 2]) -> String {
    let [gain, low, high] = [gain, low, high].map(|value| (value * 1000.0).round() / 10.0 + 0.0);
    if low == high {
        format!("{gain:+.1}")
    } else {
        format!("{gain:+.1} ({low:+.1} to {high:+.1})")
    }
}

/// The closing line of a comparison.
pub fn cost(spent: orchestrator::driver::Spent, cut_short: bool) -> String {
    let note = if cut_short {
        " The budget ended early; run the command again to go on."
    } else {
        ""
    };
    format!(
        "{} new run(s), ${:.2}.{note}",
        spent.runs,
        spent.micro_usd as f64 / 1e6
    )
}
