//! One run's turns with the model, and the trace that they leave.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Instant;

use anyhow::Result;
use serde_json::{Map, Value, json};

use trace::{Ending, Init, Writer};

use super::chat::{self, Answer};
use super::kit::Tools;
use super::{Clock, OpenAi, Stop};
use crate::agent::{AgentOutput, Interruption, RunLimits, Task};
use crate::model::ModelCalls;
use crate::process::Cancel;
use crate::sandbox::RunDir;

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

fn response_format(schema: Value) -> Value {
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

    pub fn work_on(&mut self, task: &Task) -> Result<String, Stop> {
        let OpenAi { spec, settings, .. } = self.agent;
        let as_json = task.case.format.filter(|_| settings.json_report);
        let options = as_json.map_or(json!({}), |it| {
            response_format((it.schema)(settings.report_items))
        });
        let mut kit = Tools::new(spec, task, settings.tool_output_bytes, &self.clock)?;
        // The report's format is the same for every case, so it goes where a server caches it.
        let (prompt, format) = task.prompt.split_at(task.case.prompt.len());
        let instructions = kit.instructions(&mut self.writer) + format;
        if !instructions.is_empty() {
            self.say("system", &instructions);
        }
        if kit.offered.is_empty() {
            let mut parts = vec![prompt.to_owned()];
            parts.extend(kit.evidence(&mut self.writer, &self.clock)?);
            parts.extend(as_json.map(|it| it.as_json.to_owned()));
            self.say("user", &parts.join("\n\n"));
            return text_of(self.complete(options)?);
        }
        self.say("user", prompt);
        let report = self.use_tools(&mut kit)?;
        let Some(format) = as_json else {
            return Ok(report);
        };
        self.writer.text(&report);
        self.say("assistant", &report);
        self.say("user", format.as_json);
        text_of(self.complete(options)?)
    }

    /// Lets the model call tools until it answers.
    fn use_tools(&mut self, kit: &mut Tools) -> Result<String, Stop> {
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
            settings,
            dialect,
            ..
        } = self.agent;
        let given = [("model", json!(model)), ("seed", json!(self.seed))];
        let mut body = Map::from_iter(given.map(|(name, value)| (name.to_owned(), value)));
        body.extend(settings.request.clone());
        body.extend(options.as_object().cloned().unwrap_or_default());
        body.insert("messages".to_owned(), json!(self.messages));
        chat::complete(account, self.calls, dialect, body, &self.clock)
    }

    pub fn end(mut self, result: Result<String, Stop>, dir: &RunDir) -> Result<AgentOutput> {
        let mut attempt = AgentOutput::default();
        let ending = match result {
            Ok(text) => Ending::Answer(text),
            Err(Stop::Error(error)) => return Err(error),
            Err(Stop::Ending(ending)) => ending,
            Err(Stop::Interruption(fault)) => {
                let ending = match &fault {
                    Interruption::Outage(cause)
                    | Interruption::LastingOutage(cause)
                    | Interruption::Crash(cause) => Ending::ApiError(cause.clone()),
                    Interruption::Overspent | Interruption::OverBudget => Ending::MaxBudget,
                };
                attempt.fault = Some(fault);
                ending
            }
        };
        self.writer.spend(self.calls.usage());
        // A server's error may quote the key that it refuses.
        attempt.output = dir.sandbox.secrets.mask(self.writer.finish(ending));
        Ok(attempt)
    }
}
