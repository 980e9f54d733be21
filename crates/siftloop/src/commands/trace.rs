//! `siftloop trace`.

use std::mem::ManuallyDrop;
use std::path::PathBuf;

use crate::common::{Common, Exit};
use anyhow::Result;
use serde::Serialize;
use suite::text::clip;

use trace::{ToolCall, Trace};

/// Show what an agent did: its skills, tool calls, cost and report
#[derive(Debug, clap::Args)]
#[command(
    after_help = "Example:\n  claude -p --output-format stream-json --verbose 'Triage this' > run.jsonl\n  siftloop trace run.jsonl"
)]
pub struct Args {
    /// What Claude Code, Codex, OpenCode, Gemini or Copilot printed or saved, or a plain report; `-` is standard input
    pub file: PathBuf,
}

#[derive(Serialize)]
struct Printed<'a> {
    #[serde(flatten)]
    trace: &'a Trace,
    cost_usd: f64,
}

pub fn run(args: Args, common: &Common) -> Result<Exit> {
    let read = if common.json {
        trace::read
    } else {
        trace::read_without_outputs
    };
    // The process ends here, and freeing a large trace piece by piece would only delay that.
    let trace = ManuallyDrop::new(read(&args.file)?.attributed(&common.registry));
    let printed = Printed {
        trace: &trace,
        cost_usd: trace.usage.usd(),
    };
    common.emit(&printed, || describe(&trace))?;
    Ok(Exit::Done)
}

fn describe(trace: &Trace) -> String {
    let mut lines = vec![match &trace.reason {
        Some(reason) => format!("Status  {}: {reason}", trace.status),
        None => format!("Status  {}", trace.status),
    }];
    if trace.is_stream {
        let listed = |names: &[String]| match names {
            [] => "none".to_owned(),
            _ => names.join(", "),
        };
        lines.push(format!("Model   {}", listed(&trace.models)));
        lines.push(format!("Skills  {}", listed(&trace.skills_loaded)));
        lines.push(format!(
            "Cost    ${:.4}{}, {} tokens, {:.1} s",
            trace.usage.usd(),
            if trace.ended { "" } else { " (estimated)" },
            trace.usage.tokens(),
            trace.usage.wall_ms as f64 / 1e3
        ));
        lines.push(format!("Calls   {}", trace.tool_calls.len()));
        lines.extend(trace.tool_calls.iter().map(describe_call));
    } else {
        lines.push("This is a plain report, which says nothing of skills, tools or cost.".into());
    }
    for problem in &trace.problems {
        lines.push(format!("Line {}: {}", problem.line, problem.message));
    }
    format!("{}\n\n{}", lines.join("\n"), trace.report)
}

fn describe_call(call: &ToolCall) -> String {
    let outcome = match (call.answered, call.is_error) {
        (false, _) => " (unanswered)",
        (true, true) => " (error)",
        (true, false) => "",
    };
    format!(
        "  {:18} {}{outcome}: {}",
        call.skill.as_deref().unwrap_or("-"),
        call.tool,
        clip(&call.summary(), 100).replace('\n', " ")
    )
}
