//! The pause at a usage limit. It is the whole process's, as the account is: every job and the
//! rewriter wait together, and the clocks of runs stand still.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};

/// A subscription's longest window is a week.
const LONGEST: SignedDuration = SignedDuration::from_hours(8 * 24);

static UNTIL_SECOND: AtomicI64 = AtomicI64::new(0);
static DEADLINE: OnceLock<Timestamp> = OnceLock::new();

/// No pause reaches past `budget.hours` from now.
pub(crate) fn limit_to(hours: f64) {
    let budget = SignedDuration::from_secs_f64(hours * 3600.0);
    DEADLINE.get_or_init(|| {
        Timestamp::now()
            .checked_add(budget)
            .unwrap_or(Timestamp::MAX)
    });
}

pub(crate) fn is_on() -> bool {
    Timestamp::now().as_second() < UNTIL_SECOND.load(Ordering::Relaxed)
}

/// Pauses until the reset, and says whether it is near enough to wait for.
pub(crate) fn until(reset: Timestamp) -> bool {
    let now = Timestamp::now();
    if reset.duration_since(now) > LONGEST
        || DEADLINE.get().is_some_and(|deadline| reset > *deadline)
    {
        return false;
    }
    // The provider's clock may be behind ours.
    let second = reset.max(now).as_second() + 1;
    if UNTIL_SECOND.fetch_max(second, Ordering::Relaxed) < second {
        eprintln!(
            "A rate or usage limit is reached. All runs pause until {reset:.0}, and then go on."
        );
    }
    true
}

/// Waits for the pause to end, or for `give_up`; says whether it ended.
pub(crate) fn wait(give_up: impl Fn() -> bool) -> bool {
    while is_on() {
        if give_up() {
            return false;
        }
        std::thread::sleep(Duration::from_millis(100));
    }
    true
}
