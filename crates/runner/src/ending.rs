//! Whose fault an ending is. The agent's scores 0; anyone else's is missing data.

use suite::Status;
use trace::Trace;

use crate::agent::{AgentOutput, Interruption};
use crate::process::{Cut, MAX_OUTPUT, Output};

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Conclusion {
    pub status: Status,
    pub reason: Option<String>,
    pub hit_limit: bool,
    pub over_budget: bool,
    /// A new attempt may go better.
    pub is_transient: bool,
}

impl Conclusion {
    pub fn lasting(reason: impl Into<String>) -> Self {
        Self {
            status: Status::Failed,
            reason: Some(reason.into()),
            hit_limit: false,
            over_budget: false,
            is_transient: false,
        }
    }

    fn transient(reason: impl Into<String>) -> Self {
        Self {
            is_transient: true,
            ..Self::lasting(reason)
        }
    }

    pub fn incomplete(reason: impl Into<String>, hit_limit: bool) -> Self {
        Self {
            status: Status::Incomplete,
            hit_limit,
            ..Self::lasting(reason)
        }
    }

    pub fn of(attempt: &AgentOutput, trace: &Trace) -> Self {
        let told = Self {
            status: trace.status,
            reason: trace.reason.clone(),
            hit_limit: trace.hit_limit,
            over_budget: false,
            is_transient: trace.status == Status::Failed && !trace.flagged,
        };
        // A process may hang, or exit 1, after a result event that says all there is to say.
        let has_result = trace.is_stream && trace.ended;
        let with_trace = |cause: &str| match &trace.reason {
            Some(reason) if has_result && !reason.contains(cause) => format!("{cause} ({reason})"),
            _ => cause.to_owned(),
        };
        match (attempt.cut, &attempt.fault) {
            (Some(Cut::Cancelled), _) if !has_result => Self::lasting("it was cancelled"),
            (_, Some(Interruption::OverBudget)) => Self {
                over_budget: true,
                ..Self::lasting("the budget was spent before it could finish")
            },
            (_, Some(Interruption::Outage(cause))) => Self::transient(with_trace(cause)),
            (_, Some(Interruption::LastingOutage(cause))) => Self::lasting(with_trace(cause)),
            (_, Some(Interruption::Overspent)) => {
                Self::incomplete("it spent the money that `limits.usd` allows", true)
            }
            _ if trace.status == Status::Failed => told,
            (Some(Cut::Flood), _) => Self::incomplete(
                format!("it printed more than {} MiB", MAX_OUTPUT >> 20),
                false,
            ),
            (Some(_), _) if has_result => told,
            (Some(Cut::Idle), _) => {
                Self::incomplete("it was silent for longer than `limits.idle_minutes`", true)
            }
            (Some(_), _) => Self::incomplete("it ran for longer than `limits.minutes`", true),
            (None, Some(Interruption::Crash(cause)))
                if !has_result || trace.status == Status::Completed =>
            {
                Self::incomplete(cause, false)
            }
            (None, _) => told,
        }
    }
}

/// How a process ended, in words.
pub(crate) fn describe(output: &Output) -> String {
    let ending = output.code.map_or("a signal ended it".to_owned(), |code| {
        format!("it exited with status {code}")
    });
    match output.complaint() {
        "" => ending,
        complaint => format!("{ending}: {complaint}"),
    }
}
