//! Money is spent only on a named budget, and only after the user agreed to the estimate.

use anyhow::Result;

use crate::config::Budget;

/// Shows an estimate to the user, and fails unless they agree to it.
pub type Confirm<'a> = &'a dyn Fn(&str) -> Result<()>;

pub fn require(budget: &Budget, estimate: &str, confirm: Confirm) -> Result<()> {
    anyhow::ensure!(
        budget.usd.is_some() || budget.runs.is_some(),
        "this would spend money, and no budget is named; add `budget: {{runs: 200, usd: 20}}` to the suite, or pass --max-usd"
    );
    confirm(estimate)
}
