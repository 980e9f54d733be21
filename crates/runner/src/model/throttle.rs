//! The pause at a rate or usage limit. It is the account's, so all runs and the rewriter wait together.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use jiff::{SignedDuration, Timestamp};

use crate::lock;

/// A subscription's longest window is a week.
const LONGEST_PAUSE: SignedDuration = SignedDuration::from_hours(8 * 24);
/// A shorter pause is not worth a message.
const TOLD_PAUSE: SignedDuration = SignedDuration::from_secs(2);
/// How long an overload is waited out, however little work would be lost.
const PATIENCE: Duration = Duration::from_secs(60);

pub(crate) struct Throttle {
    /// No pause reaches past `budget.hours`.
    deadline: Timestamp,
    paused_until: Mutex<Timestamp>,
    overloaded_since: Mutex<Option<Instant>>,
}

impl Throttle {
    pub(super) fn new(hours: Option<f64>) -> Self {
        let after = |hours: f64| {
            Timestamp::now()
                .checked_add(SignedDuration::from_secs_f64(hours * 3600.0))
                .ok()
        };
        Self {
            deadline: hours.and_then(after).unwrap_or(Timestamp::MAX),
            paused_until: Mutex::default(),
            overloaded_since: Mutex::default(),
        }
    }

    pub fn is_paused(&self) -> bool {
        Timestamp::now() < *lock(&self.paused_until)
    }

    /// Pauses until the reset, and says whether it is near enough to wait for.
    pub fn pause_until(&self, reset: Timestamp) -> bool {
        let now = Timestamp::now();
        if reset.duration_since(now) > LONGEST_PAUSE || reset > self.deadline {
            return false;
        }
        let mut until = lock(&self.paused_until);
        if reset.duration_since(now.max(*until)) >= TOLD_PAUSE {
            log::info!(
                "A rate or usage limit is reached. All runs pause until {reset:.0}, and then go on."
            );
        }
        *until = reset.max(*until);
        true
    }

    /// Waits for the pause to end, or for `give_up`; says whether it ended.
    pub fn wait(&self, give_up: &dyn Fn() -> bool) -> bool {
        while self.is_paused() && !give_up() {
            std::thread::sleep(Duration::from_millis(50));
        }
        !give_up()
    }

    /// Notes an overloaded reply, and says whether the overload is still young enough to wait out.
    pub(super) fn note_overload(&self) -> bool {
        lock(&self.overloaded_since)
            .get_or_insert_with(Instant::now)
            .elapsed()
            < PATIENCE
    }

    pub(super) fn note_success(&self) {
        *lock(&self.overloaded_since) = None;
    }
}
