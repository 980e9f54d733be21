//! One pass over the lines of a trace.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use jiff::Timestamp;
use rayon::prelude::*;
use regex::Regex;

use crate::ending::{self, Closing};
use crate::event::{Block, Event, Role, Turn};
use crate::spend::Spend;
use crate::{Problem, ToolCall, Trace, shell, skills};

const MAX_PROBLEMS: usize = 100;
/// The model named on a message that the CLI wrote itself, to show an API error.
const NO_MODEL: &str = "<synthetic>";
/// How the CLI asks for the rest of a reply that ran out of tokens, or whose stream was cut.
const CONTINUE: [&str; 2] = ["Output token limit hit.", "Your response above was cut off"];
/// Lines are parsed in parallel, this many at a time, and then taken in order.
const BATCH_LINES: usize = 4096;
/// Fewer lines, or calls, than this are not worth handing to another thread.
const LEAST_SHARED: usize = 32;

#[derive(Default)]
pub struct Reader {
    drops_outputs: bool,
    trace: Trace,
    closing: Closing,
    meter: Spend,
    /// The place of each tool call, by its id.
    calls: HashMap<String, usize>,
    models: HashSet<String>,
    /// The id of the main conversation's latest reply, which spans an event for each block.
    reply: Option<String>,
    /// What the main conversation has said since its last tool call.
    said: String,
    span: Option<(Timestamp, Timestamp)>,
    lines: usize,
    events: usize,
    other_lines: usize,
    /// Once true, the text is certain to be no plain report.
    pub opens_as_stream: bool,
    closes_as_stream: bool,
    /// It is a session that Claude Code has saved, which has no result event.
    is_session: bool,
}

impl Reader {
    /// For a caller that shows no tool's output. Outputs are most of a trace.
    pub fn without_outputs() -> Self {
        Self {
            drops_outputs: true,
            ..Self::default()
        }
    }

    /// A wrapper may print around a trace, and a report may quote an event.
    pub fn is_stream(&self) -> bool {
        let is_whole = self.trace.init.is_some() && self.trace.ended;
        is_whole || self.opens_as_stream || self.closes_as_stream || self.events > self.other_lines
    }

    /// Takes in the next whole lines.
    pub fn lines<'a>(&mut self, lines: impl Iterator<Item = &'a str>) {
        let lines: Vec<&str> = lines.map(without_terminal_codes).collect();
        for batch in lines.chunks(BATCH_LINES) {
            let events: Vec<_> = (batch.par_iter().with_min_len(LEAST_SHARED))
                .map(|line| line.starts_with('{').then(|| Event::parse(line)))
                .collect();
            for (line, event) in batch.iter().zip(events) {
                self.lines += 1;
                self.line(self.lines, line, event);
            }
        }
    }

    fn line(&mut self, number: usize, line: &str, event: Option<serde_json::Result<Event>>) {
        if line.is_empty() {
            return;
        }
        let is_first = self.events + self.other_lines == 0;
        self.closes_as_stream = matches!(event, Some(Ok(Event::Result(_))));
        match event {
            Some(Ok(Event::Unknown)) => {}
            Some(Ok(event)) => {
                self.is_session |= self.events == 0
                    && self.trace.problems.is_empty()
                    && line.contains(r#""parentUuid":"#);
                self.opens_as_stream |= is_first || self.is_session;
                self.events += 1;
                return self.event(number, event);
            }
            Some(Err(error)) if error.is_eof() => {
                self.opens_as_stream |= is_first && line.starts_with(r#"{"type":"system""#);
                self.problem(number, || "the line is cut short".to_owned());
            }
            Some(Err(error)) => self.problem(number, || {
                suite::text::clip(&format!("the event is malformed: {error}"), 300)
            }),
            None => self.problem(number, || "the line is not a JSON event".to_owned()),
        }
        self.other_lines += 1;
    }

    fn problem(&mut self, line: usize, message: impl FnOnce() -> String) {
        let problems = &mut self.trace.problems;
        let message = match problems.len() {
            ..MAX_PROBLEMS => message(),
            MAX_PROBLEMS => "further problems are not listed".to_owned(),
            _ => return,
        };
        problems.push(Problem { line, message });
    }

    fn event(&mut self, line: usize, event: Event) {
        match event {
            // A background task that finishes after a result starts the conversation again.
            Event::Init(init) => {
                self.trace.ended = false;
                self.trace.init.get_or_insert(init);
            }
            Event::System(subtype) => match subtype.as_str() {
                "api_retry" => self.closing.api_failing = true,
                "model_fallback" => self.trace.fallback = true,
                "model_refusal_no_fallback" => self.trace.flagged = true,
                _ => {}
            },
            Event::Turn(turn) => {
                let time = turn.time();
                self.note_time(time);
                match turn.role {
                    Role::Assistant => self.assistant(turn, time),
                    Role::User => self.user(line, turn, time),
                }
            }
            Event::Partial(partial) => self.meter.partial(partial),
            Event::RateLimit(limit) => self.closing.rate_limit = limit,
            Event::Result(outcome) => {
                self.trace.ended = true;
                self.trace.has_cost = outcome.total_cost_usd.is_some();
                self.closing.outcome = Some(outcome);
            }
            Event::Unknown => {}
        }
    }

    fn assistant(&mut self, turn: Turn, time: Option<Timestamp>) {
        let message = turn.message;
        self.closing.api_failing = message.model.as_deref() == Some(NO_MODEL);
        if self.closing.api_failing {
            return;
        }
        self.meter.message(&message);
        let is_main = turn.parent.is_none();
        if is_main {
            if message.id.is_none() || message.id != self.reply {
                self.trace.turns = self.trace.turns.saturating_add(1);
                self.closing.last_words.clear();
                self.reply = message.id;
            }
            let new_model = message
                .model
                .filter(|model| self.models.insert(model.clone()));
            self.trace.models.extend(new_model);
        }
        for block in message.content.0 {
            match block.kind.as_str() {
                "text" if is_main => {
                    self.closing.last_words.push_str(&block.text);
                    self.said
                        .push_str(if self.drops_outputs { "" } else { &block.text });
                }
                "tool_use" => self.tool_use(block, turn.parent.clone(), time),
                _ => {}
            }
        }
    }

    fn tool_use(&mut self, block: Block, parent: Option<String>, started: Option<Timestamp>) {
        let mut said = String::new();
        if parent.is_none() {
            self.closing.earlier_words.clear();
            self.closing.last_words.clear();
            said = std::mem::take(&mut self.said);
        }
        let call = ToolCall {
            said,
            id: block.id,
            tool: block.name,
            input: block.input,
            parent,
            started,
            ..ToolCall::default()
        };
        self.calls
            .insert(call.id.clone(), self.trace.tool_calls.len());
        self.trace.tool_calls.push(call);
    }

    fn user(&mut self, line: usize, turn: Turn, time: Option<Timestamp>) {
        let is_from_cli = turn.synthetic == Some(true) && turn.parent.is_none();
        for block in turn.message.content.0 {
            if block.kind == "tool_result" {
                self.tool_result(line, block, time);
            } else if is_from_cli && CONTINUE.iter().any(|words| block.text.starts_with(words)) {
                let cut = std::mem::take(&mut self.closing.last_words);
                self.closing.earlier_words.push(cut);
            }
        }
    }

    fn tool_result(&mut self, line: usize, block: Block, finished: Option<Timestamp>) {
        let Some(&place) = self.calls.get(&block.tool_use_id) else {
            return self.problem(line, || "a tool result answers no earlier call".to_owned());
        };
        let call = &mut self.trace.tool_calls[place];
        if !self.drops_outputs {
            call.output = block.content.into_text();
        }
        call.is_error = block.is_error == Some(true);
        call.answered = true;
        call.finished = finished;
    }

    fn note_time(&mut self, time: Option<Timestamp>) {
        if let Some(time) = time {
            let (first, last) = self.span.unwrap_or((time, time));
            self.span = Some((first.min(time), last.max(time)));
        }
    }

    pub fn finish(mut self) -> Trace {
        let mut trace = self.trace;
        trace.is_stream = true;
        trace.usage = self.meter.total(self.closing.outcome.as_ref(), trace.ended);
        if let Some((first, last)) = self.span {
            let observed = last.duration_since(first).as_millis() as u64;
            trace.usage.wall_ms = trace.usage.wall_ms.max(observed);
        }
        let calls = trace.tool_calls.par_iter_mut().with_min_len(LEAST_SHARED);
        calls
            .for_each(|call| call.commands = call.shell().map(shell::commands).unwrap_or_default());
        skills::attribute(&mut trace, &[]);
        if self.is_session && !self.closing.api_failing && !self.closing.last_words.is_empty() {
            trace.ended = true;
            self.closing.outcome.get_or_insert_default();
        }
        ending::decide(&mut trace, self.closing);
        trace
    }
}

/// A CLI or its wrapper may clear the screen before an event, or reset the terminal after one.
fn without_terminal_codes(line: &str) -> &str {
    static CODES: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(
            r"^(?:\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\)|[ -/]*[0-~])|\s)+",
        )
        .expect("the pattern is valid")
    });
    let mut line = line.trim();
    if line.starts_with('\x1b') {
        line = &line[CODES.find(line).map_or(0, |codes| codes.end())..];
    }
    match line.ends_with('}') {
        true => line,
        // JSON holds no bare escape character.
        false => line.split('\x1b').next().unwrap_or(line),
    }
}
