//! Writes `stream-json`, so that every kind of agent leaves the same trace.

use jiff::Timestamp;
use serde_json::{Value, json};
use suite::Usage;

use crate::Init;

/// How a written run ends.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Ending {
    Answer(String),
    MaxTurns,
    MaxBudget,
    MaxTime,
    Refusal(String),
    /// The conversation no longer fits the model's context.
    Overflow(String),
    /// An infrastructure failure.
    ApiError(String),
}

#[derive(Debug)]
pub struct Writer {
    bytes: Vec<u8>,
    model: String,
    replies: u32,
    calls: u32,
    usage: Usage,
    started: Option<Timestamp>,
}

impl Writer {
    /// A trace without times, so that the same run gives the same bytes.
    pub fn new(init: &Init) -> Self {
        let mut writer = Self {
            bytes: Vec::new(),
            model: init.model.clone(),
            replies: 0,
            calls: 0,
            usage: Usage::default(),
            started: None,
        };
        let mut event = json!({"type": "system", "subtype": "init"});
        if let (Some(event), Value::Object(facts)) = (event.as_object_mut(), json!(init)) {
            event.extend(facts);
        }
        writer.push(event);
        writer
    }

    /// A trace in which each event has its time.
    pub fn timed(init: &Init) -> Self {
        Self {
            started: Some(Timestamp::now()),
            ..Self::new(init)
        }
    }

    /// Something that the model said.
    pub fn text(&mut self, text: &str) {
        self.reply(json!({"type": "text", "text": text}));
    }

    /// The load of a skill.
    pub fn skill(&mut self, name: &str, body: &str) {
        let launched = format!("Launching skill: {name}");
        self.call("Skill", &json!({"skill": name}), &launched, false);
        let text = format!("Base directory for this skill: skills/{name}\n\n{body}");
        let message = json!({"role": "user", "content": [{"type": "text", "text": text}]});
        self.push(json!({"type": "user", "message": message, "isSynthetic": true}));
    }

    pub fn tool_use(&mut self, id: &str, tool: &str, input: &Value) {
        self.reply(json!({"type": "tool_use", "id": id, "name": tool, "input": input}));
    }

    /// A call, in one reply with what the model said before it.
    pub(crate) fn said_and_used(&mut self, said: &str, id: &str, tool: &str, input: &Value) {
        if !said.is_empty() {
            self.text(said);
            self.replies -= 1;
        }
        self.tool_use(id, tool, input);
    }

    /// The trace of a run that never said how it ended.
    pub(crate) fn unfinished(self) -> Vec<u8> {
        self.bytes
    }

    pub fn tool_result(&mut self, id: &str, output: &str, is_error: bool) {
        let block = json!({
            "type": "tool_result", "tool_use_id": id, "content": output, "is_error": is_error,
        });
        self.push(json!({"type": "user", "message": {"role": "user", "content": [block]}}));
    }

    /// A call with its result. Returns the call's id.
    pub fn call(&mut self, tool: &str, input: &Value, output: &str, is_error: bool) -> String {
        self.calls += 1;
        let id = format!("toolu_{}", self.calls);
        self.tool_use(&id, tool, input);
        self.tool_result(&id, output, is_error);
        id
    }

    /// Adds the tokens and money of one request to the totals.
    pub fn spend(&mut self, usage: Usage) {
        self.usage += usage;
    }

    pub fn finish(mut self, ending: Ending) -> Vec<u8> {
        let (subtype, terminal, stop, text) = match &ending {
            Ending::Answer(text) => ("success", "completed", "end_turn", text.as_str()),
            Ending::MaxTurns => ("error_max_turns", "max_turns", "tool_use", ""),
            Ending::MaxBudget => ("error_max_budget_usd", "budget_exhausted", "tool_use", ""),
            Ending::MaxTime => ("error_max_time", "max_time", "tool_use", ""),
            Ending::Refusal(text) => ("success", "api_error", "refusal", text.as_str()),
            Ending::Overflow(text) => ("success", "prompt_too_long", "end_turn", text.as_str()),
            Ending::ApiError(text) => ("success", "api_error", "end_turn", text.as_str()),
        };
        let answered = matches!(ending, Ending::Answer(_));
        if answered {
            self.text(text);
        }
        let elapsed = |started| Timestamp::now().duration_since(started).as_millis() as u64;
        self.push(json!({
            "type": "result",
            "subtype": subtype,
            "is_error": !answered,
            "terminal_reason": terminal,
            "stop_reason": stop,
            "result": text,
            "duration_ms": self.started.map_or(0, elapsed),
            "total_cost_usd": self.usage.usd(),
            "usage": {
                "input_tokens": self.usage.input_tokens,
                "output_tokens": self.usage.output_tokens,
                "cache_read_input_tokens": self.usage.cache_read_tokens,
                "cache_creation_input_tokens": self.usage.cache_write_tokens,
            },
        }));
        self.bytes
    }

    fn reply(&mut self, block: Value) {
        self.replies += 1;
        let id = format!("msg_{}", self.replies);
        let message =
            json!({"id": id, "role": "assistant", "model": self.model, "content": [block]});
        self.push(json!({"type": "assistant", "message": message}));
    }

    fn push(&mut self, mut event: Value) {
        if self.started.is_some() {
            event["timestamp"] = json!(Timestamp::now());
        }
        self.bytes.extend(event.to_string().into_bytes());
        self.bytes.push(b'\n');
    }
}
