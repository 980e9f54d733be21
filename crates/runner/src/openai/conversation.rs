//! One run's turns with the model, and the trace that they leave.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Instant;

use anyhow::Result;
use serde_json::{Map, Value, json};
use suite::Verdict;
use suite::contract::Contract;
use trace::{Ending, Init, Writer};

use super::chat::{self, Answer};
use super::kit::Kit;
use super::{Clock, OpenAi, Stop};
use crate::agent::{Attempt, Fault, RunLimits, Task};
use crate::model::ModelCalls;
use crate::process::Cancel;
use crate::sandbox::Station;

pub struct Conversation<'a> {
    agent: &'a OpenAi,
    messages: Vec<Value>,
    writer: Writer,
    clock: Clock,
    limits: RunLimits,
    seed: u32,
    calls: &'a Arc<ModelCalls>,
}

fn text_of(answer: Answer) -> Result<String, Stop> {
    match &answer.message.refusal {
        Some(refusal) if !refusal.is_empty() => Err(Stop::Ending(Ending::Refusal(refusal.clone()))),
        _ if answer.is_cut => Err(Stop::Ending(Ending::Overflow(
            "the answer was cut at `max_tokens` or at the end of the model's context; raise them"
                .to_owned(),
        ))),
        _ => Ok(answer.message.text()),
    }
}

/// The lists are capped, since a small model that may go on for ever sometimes does.
fn report_format(most: usize) -> Value {
    let list = |items: Value| json!({"type": "array", "maxItems": most, "items": items});
    let object = |properties: Value| {
        let required = Vec::from_iter(properties.as_object().into_iter().flat_map(Map::keys));
        json!({
            "type": "object", "properties": properties,
            "required": required, "additionalProperties": false,
        })
    };
    let ioc = object(json!({
        "type": {"type": "string", "enum": Contract::bundled().iocs.types},
        "value": {"type": "string", "maxLength": 200},
    }));
    let schema = object(json!({
        "verdict": {"type": "string", "enum": Verdict::ALL},
        "iocs": list(ioc),
        "techniques": list(json!({"type": "string", "pattern": "^T[0-9]{4}(\\.[0-9]{3})?$"})),
    }));
    let named = json!({"name": "report", "strict": true, "schema": schema});
    json!({"response_format": {"type": "json_schema", "json_schema": named}})
}

impl<'a> Conversation<'a> {
    pub fn new(
        agent: &'a OpenAi,
        skills: Vec<String>,
        limits: RunLimits,
        seed: u32,
        cancel: &Cancel,
        calls: &'a Arc<ModelCalls>,
    ) -> Self {
        let init = Init {
            model: agent.model.clone(),
            skills,
            ..Init::default()
        };
        Self {
            agent,
            messages: Vec::new(),
            writer: Writer::timed(&init),
            clock: Clock {
                deadline: (Instant::now() + limits.time).into(),
                activity: Arc::clone(&calls.activity),
                cancel: cancel.clone(),
            },
            limits,
            seed,
            calls,
        }
    }

    pub fn answer(&mut self, input: &str) -> Result<String, Stop> {
        self.say("user", input);
        text_of(self.complete(json!({}))?)
    }

    fn say(&mut self, role: &str, content: &str) {
        self.messages
            .push(json!({"role": role, "content": content}));
    }

    pub fn investigate(&mut self, task: &Task) -> Result<String, Stop> {
        const AS_JSON: &str =
            "Give the report as one JSON object with `verdict`, `iocs` and `techniques`.";
        let OpenAi { spec, tuning, .. } = self.agent;
        let wants_json = tuning.json_report && task.case.key.is_forensic();
        let mut kit = Kit::new(spec, task, tuning.tool_output_bytes, &self.clock)?;
        // The report's format is the same for every case, so it goes where a server caches it.
        let (prompt, format) = task.prompt.split_at(task.case.prompt.len());
        let instructions = kit.instructions(&mut self.writer) + format;
        if !instructions.is_empty() {
            self.say("system", &instructions);
        }
        if kit.offered.is_empty() {
            let mut parts = vec![prompt.to_owned()];
            parts.extend(kit.evidence(&mut self.writer, &self.clock)?);
            parts.extend(wants_json.then(|| AS_JSON.to_owned()));
            self.say("user", &parts.join("\n\n"));
            return text_of(self.complete(if wants_json {
                report_format(tuning.report_items)
            } else {
                json!({})
            })?);
        }
        self.say("user", prompt);
        let report = self.use_tools(&mut kit)?;
        if !wants_json {
            return Ok(report);
        }
        self.writer.text(&report);
        self.say("assistant", &report);
        self.say("user", AS_JSON);
        text_of(self.complete(report_format(tuning.report_items))?)
    }

    /// Lets the model call tools until it answers.
    fn use_tools(&mut self, kit: &mut Kit) -> Result<String, Stop> {
        for turn in 0..self.limits.turns {
            let mut answer = self.complete(json!({"tools": kit.offered}))?;
            let calls = answer.message.tool_calls.take().unwrap_or_default();
            if calls.is_empty() || answer.is_cut {
                self.require_tools_shown(&answer)?;
                return text_of(answer);
            }
            self.agent.passes_tools.store(true, Ordering::Relaxed);
            let said = answer.message.text();
            if !said.is_empty() {
                self.writer.text(&said);
            }
            let (mut echoed, mut results) = (answer.verbatim, Vec::new());
            echoed["role"] = json!("assistant");
            for (place, call) in calls.into_iter().enumerate() {
                let id = call
                    .id
                    .filter(|id| !id.is_empty())
                    .unwrap_or_else(|| format!("call_{turn}_{place}"));
                let (name, arguments) = (&call.function.name, call.function.arguments());
                // Servers parse the history, and reject arguments that are not JSON.
                let sound = arguments.as_ref().map_or("{}".to_owned(), Value::to_string);
                let echo = &mut echoed["tool_calls"][place];
                (echo["id"], echo["type"]) = (json!(id), json!("function"));
                echo["function"]["arguments"] = json!(sound);
                let output = kit.call(name, arguments, &mut self.writer, &self.clock)?;
                results.push(json!({"role": "tool", "tool_call_id": id, "content": output}));
            }
            self.messages.push(echoed);
            self.messages.append(&mut results);
        }
        Err(Stop::Ending(Ending::MaxTurns))
    }

    /// A chat template with no place for tools drops them in silence. Then a request without tools
    /// and with a few more words counts more tokens than the request with them did.
    fn require_tools_shown(&mut self, answer: &Answer) -> Result<(), Stop> {
        let counted = answer.prompt_tokens;
        let counts_tokens = counted > json!(self.messages).to_string().len() as u64 / 10;
        // A provider's server never drops tools, and would charge for the question.
        let is_doubted = counts_tokens && !self.agent.spec.is_paid();
        if self.agent.passes_tools.load(Ordering::Relaxed) || !is_doubted {
            return Ok(());
        }
        self.say("assistant", "Done.");
        self.say("user", "Go on.");
        let probe = self.complete(json!({"max_tokens": 1}));
        self.messages.truncate(self.messages.len() - 2);
        if probe.is_ok_and(|probe| probe.prompt_tokens > counted) {
            let remedy = chat::NO_TOOLS_REMEDY;
            let cause = format!("the server drops `tools`, so the model never sees them; {remedy}");
            return Err(Stop::lasting(cause));
        }
        self.agent.passes_tools.store(true, Ordering::Relaxed);
        Ok(())
    }

    fn complete(&mut self, options: Value) -> Result<Answer, Stop> {
        self.clock.check()?;
        let OpenAi {
            model,
            account,
            tuning,
            dialect,
            ..
        } = self.agent;
        let given = [("model", json!(model)), ("seed", json!(self.seed))];
        let mut body = Map::from_iter(given.map(|(name, value)| (name.to_owned(), value)));
        body.extend(tuning.request.clone());
        body.extend(options.as_object().cloned().unwrap_or_default());
        body.insert("messages".to_owned(), json!(self.messages));
        chat::complete(account, self.calls, dialect, body, &self.clock)
    }

    pub fn end(mut self, result: Result<String, Stop>, station: &Station) -> Result<Attempt> {
        let mut attempt = Attempt::default();
        let ending = match result {
            Ok(text) => Ending::Answer(text),
            Err(Stop::Error(error)) => return Err(error),
            Err(Stop::Ending(ending)) => ending,
            Err(Stop::Fault(fault)) => {
                let ending = match &fault {
                    Fault::Outage(cause) | Fault::LastingOutage(cause) | Fault::Crash(cause) => {
                        Ending::ApiError(cause.clone())
                    }
                    Fault::Overspent | Fault::OverBudget => Ending::MaxBudget,
                };
                attempt.fault = Some(fault);
                ending
            }
        };
        self.writer.spend(self.calls.usage());
        // A server's error may quote the key that it refuses.
        attempt.output = station.sandbox.secrets.mask(self.writer.finish(ending));
        Ok(attempt)
    }
}
