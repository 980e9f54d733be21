//! PowerShell's log of script blocks.

use serde_json::json;

use super::event_log;
use crate::forge::action::Action;
use crate::forge::story::{Moment, Story};

pub fn log(story: &Story) -> Vec<u8> {
    let event = |moment: &Moment| {
        let Action::Run(run) = &moment.action else {
            return None;
        };
        let data = json!({
            "ExecutionProcessID": moment.subject.pid,
            "MessageNumber": 1,
            "MessageTotal": 1,
            "ScriptBlockText": run.script.as_ref()?,
        });
        Some((
            moment.time + jiff::SignedDuration::from_millis(250),
            4104,
            data,
        ))
    };
    let events = story.moments.iter().filter_map(event).collect();
    event_log(
        story,
        "Microsoft-Windows-PowerShell/Operational",
        "Microsoft-Windows-PowerShell",
        events,
    )
}
