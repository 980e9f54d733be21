//! A loop as one OpenTelemetry trace: loop, lap, run, skill and tool call.
//!
//! The span of a ledger row takes its id from the row's hash, and the trace takes its id from the
//! loop's first row, so either can be found from the other.

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use orchestrator::journal::{Entry, Loop};
use rayon::prelude::*;
use suite::{Digest, Run, Usage};
use trace::ToolCall;

use crate::otlp::Span;
use crate::story::{Listed, Stage, Story};

const MAX_CONTENT: usize = 8 << 10;

struct Tracer<'a> {
    story: &'a Story<'a>,
    trace: Digest,
    /// Prompts, reports, diffs and tool text are included.
    content: bool,
}

pub fn of(story: &Story, content: bool) -> Result<Vec<Span>> {
    let trace = story
        .looped
        .as_ref()
        .map_or(story.arms[0].digest, |looped| looped.started.hash);
    let tracer = Tracer {
        story,
        trace,
        content,
    };
    let mut spans = story
        .looped
        .as_ref()
        .map(|looped| tracer.rows(looped))
        .unwrap_or_default();
    let runs: Vec<_> = story
        .runs
        .par_iter()
        .filter(|run| run.stored.is_some())
        .map(|run| tracer.run(run))
        .collect::<Result<_>>()?;
    spans.extend(runs.into_iter().flatten());
    Ok(spans)
}

impl Tracer<'_> {
    fn text(&self, text: &str) -> Option<String> {
        self.content
            .then(|| suite::text::clip(&rewriter::leaks::redact(text), MAX_CONTENT))
    }

    fn row<B>(&self, entry: &Entry<B>, name: String, start: Timestamp, end: Timestamp) -> Span {
        Span::new(self.trace, entry.hash, name, start, end)
            .with("siftloop.ledger.row", entry.row)
            .with("siftloop.ledger.hash", entry.hash.to_string())
    }

    fn rows(&self, looped: &Loop) -> Vec<Span> {
        let started = &looped.started;
        let mut spans = Vec::new();
        let mut since = started.time;
        for row in &looped.laps {
            let (lap, usage) = (
                &row.lap,
                [row.usage, row.rewriter_usage].into_iter().sum::<Usage>(),
            );
            let span = (self.row(row, format!("lap {}", lap.number), since, row.time))
                .under(started.hash)
                .with("siftloop.decision", row.decision.to_string())
                .with("siftloop.artifact", row.blame.artifact.as_str())
                .with("siftloop.gain", lap.gain.value())
                .with("siftloop.score", lap.score.value())
                .with("siftloop.cost_usd", usage.usd())
                .with("siftloop.diff", self.text(&row.diff));
            spans.push(span);
            since = row.time;
        }
        for row in &looped.certificates {
            let finding = &row.certificate.finding;
            let span = (self.row(row, "certificate".to_owned(), since, row.time))
                .under(started.hash)
                .with("siftloop.pairs", finding.pairs)
                .with(
                    "siftloop.gain",
                    finding.estimate.map(|estimate| estimate.gain.value()),
                )
                .with("siftloop.cost_usd", row.usage.usd());
            spans.push(span);
            since = row.time;
        }
        let end = looped
            .ended
            .as_ref()
            .map_or(since, |ended| ended.time.max(since));
        let root = (self.row(started, "loop".to_owned(), started.time, end))
            .with("siftloop.outcome", looped.outcome().to_string())
            .with("siftloop.sandboxed", started.sandboxed)
            .with("siftloop.cost_usd", looped.usage().usd());
        spans.insert(0, root);
        spans
    }

    fn run(&self, listed: &Listed) -> Result<Vec<Span>> {
        let run = &self.story.run(listed)?;
        let trace =
            trace::parse(&self.story.store.blob(run.trace)?).attributed(&self.story.suite.registry);
        let looped = self.story.looped.as_ref();
        let agent = looped.map_or(&self.story.suite.config.agent.kind, |looped| {
            &looped.started.agent
        });
        let provider = match agent.as_str() {
            "claude" => "anthropic".to_owned(),
            other => other.to_string(),
        };
        let (start, end) = times(run);
        let usage = run.usage;
        let model = trace.init.as_ref().map(|init| init.model.as_str());
        let span = Span::new(
            self.trace,
            run.id,
            format!("invoke_agent {agent}"),
            start,
            end,
        )
        .failed(run.reason.is_some())
        .with(
            "error.type",
            run.reason.as_ref().map(|_| run.status.to_string()),
        )
        .with("gen_ai.operation.name", "invoke_agent")
        .with("gen_ai.provider.name", provider)
        .with("gen_ai.agent.name", agent.to_string())
        .with(
            "gen_ai.request.model",
            model.filter(|model| !model.is_empty()),
        )
        // The conventions count cached tokens among the input.
        .with(
            "gen_ai.usage.input_tokens",
            usage.tokens() - usage.output_tokens,
        )
        .with("gen_ai.usage.output_tokens", usage.output_tokens)
        .with(
            "gen_ai.usage.cache_read.input_tokens",
            usage.cache_read_tokens,
        )
        .with(
            "gen_ai.usage.cache_creation.input_tokens",
            usage.cache_write_tokens,
        )
        .with(
            "gen_ai.input.messages",
            self.text(&listed.case.prompt)
                .map(|text| message("user", &text)),
        )
        .with(
            "gen_ai.output.messages",
            self.text(&run.report)
                .map(|text| message("assistant", &text)),
        )
        .with("siftloop.run", run.id.to_string())
        .with("siftloop.case", run.case.as_str())
        .with("siftloop.score", listed.score)
        .with("siftloop.failures", listed.faults().join(", "))
        .with("siftloop.cost_usd", usage.usd());
        let parent = looped.and_then(|looped| match listed.stage {
            Stage::Lap(number) => Some(
                looped
                    .laps
                    .iter()
                    .find(|row| row.lap.number == number)?
                    .hash,
            ),
            Stage::Certificate(index) => Some(looped.certificates[index].hash),
            Stage::Alone => None,
        });
        let mut spans = vec![parent.into_iter().fold(span, Span::under)];
        for stretch in trace
            .tool_calls
            .chunk_by(|one, next| one.skill == next.skill)
        {
            self.stretch(run, stretch, &mut spans);
        }
        Ok(spans)
    }

    /// Calls in a row that belong to one skill, or to none. `spans` holds the run's spans so far.
    fn stretch(&self, run: &Run, calls: &[ToolCall], spans: &mut Vec<Span>) {
        // A trace without times has its calls at the start of the run.
        let (run_start, _) = times(run);
        let start = |call: &ToolCall| call.started.or(call.finished).unwrap_or(run_start);
        let end = |call: &ToolCall| call.finished.unwrap_or(start(call));
        let next_id = |spans: &[Span]| Digest::of_json(&(run.id, spans.len()));
        let mut parent = run.id;
        if let Some(skill) = &calls[0].skill {
            parent = next_id(spans);
            let last = calls.iter().map(end).max().unwrap_or(run_start);
            let span = Span::new(
                self.trace,
                parent,
                format!("skill {skill}"),
                start(&calls[0]),
                last,
            );
            spans.push(span.under(run.id).with("siftloop.skill", skill.as_str()));
        }
        for call in calls {
            let name = format!("execute_tool {}", call.tool);
            let span = Span::new(self.trace, next_id(spans), name, start(call), end(call))
                .under(parent)
                .failed(call.is_error)
                .with("error.type", call.is_error.then_some("tool_error"))
                .with("gen_ai.operation.name", "execute_tool")
                .with("gen_ai.tool.name", call.tool.as_str())
                .with("gen_ai.tool.call.id", call.id.as_str())
                .with(
                    "gen_ai.tool.call.arguments",
                    self.text(&call.input.to_string()),
                )
                .with("gen_ai.tool.call.result", self.text(&call.output));
            spans.push(span);
        }
    }
}

fn times(run: &Run) -> (Timestamp, Timestamp) {
    let start = Timestamp::from_millisecond(run.started_unix_ms as i64).unwrap_or_default();
    let length = SignedDuration::from_millis(run.usage.wall_ms as i64);
    (start, start.checked_add(length).unwrap_or(start))
}

fn message(role: &str, text: &str) -> serde_json::Value {
    serde_json::json!([{"role": role, "parts": [{"type": "text", "content": text}]}])
}
