//! Tokens and cost. A run that was killed has no totals, but its money is spent all the same, so
//! the budget is charged an estimate.

use std::collections::HashMap;

use suite::Usage;
use suite::prices::{Billable, Price, Prices};

use crate::event::{Message, Partial, ResultEvent, Tokens};

const BYTES_A_TOKEN: u64 = 4;

#[derive(Default)]
pub struct Spend {
    /// By message id, because each block of a reply repeats the reply's usage.
    replies: HashMap<String, Reply>,
    /// The reply that each conversation is streaming, by its parent call.
    streaming: HashMap<Option<String>, String>,
}

#[derive(Default)]
struct Reply {
    model: String,
    tokens: Tokens,
    /// A message's own count of output tokens is a placeholder, so its text stands in.
    bytes: u64,
    /// The true count, which only partial messages give.
    streamed_output: Option<u64>,
}

impl Spend {
    pub fn message(&mut self, message: &Message) {
        let unnamed = || format!("#{}", self.replies.len());
        let id = message.id.clone().unwrap_or_else(unnamed);
        let reply = self.replies.entry(id).or_default();
        reply.model = message.model.clone().unwrap_or_default();
        if let Some(tokens) = &message.usage {
            reply.tokens = tokens.clone();
        }
        for block in &message.content.0 {
            let fields = block.input.as_object().into_iter().flatten();
            let typed: usize = fields.filter_map(|(_, v)| Some(v.as_str()?.len())).sum();
            reply.bytes += (block.text.len() + typed) as u64;
        }
    }

    pub fn partial(&mut self, partial: Partial) {
        if let Some(message) = partial.message {
            self.message(&message);
            self.streaming
                .insert(partial.parent, message.id.unwrap_or_default());
        } else if let Some(tokens) = partial.usage
            && let Some(id) = self.streaming.get(&partial.parent)
            && let Some(reply) = self.replies.get_mut(id)
        {
            reply.streamed_output = tokens.output;
        }
    }

    /// The last result's totals, which are cumulative; or the estimate, if work went on past it.
    pub fn total(&self, outcome: Option<&ResultEvent>, ended: bool) -> Usage {
        let reported = outcome.map(reported).unwrap_or_default();
        if ended {
            return reported;
        }
        let estimate: Usage = self.replies.values().map(Reply::estimate).sum();
        std::cmp::max_by_key(reported, estimate, |usage| usage.micro_usd)
    }
}

impl Reply {
    fn estimate(&self) -> Usage {
        let mut call = self.tokens.billable();
        let written = call.output.max(self.bytes / BYTES_A_TOKEN);
        call.output = self.streamed_output.unwrap_or(written);
        Prices::bundled()
            .get(&self.model)
            .unwrap_or_default()
            .of(call)
    }
}

fn reported(outcome: &ResultEvent) -> Usage {
    // `usage` leaves out subagents, compaction and the call that broke the budget.
    let count = |tokens: &Tokens| Price::default().of(tokens.billable());
    let tokens = match &outcome.model_usage {
        Some(models) if !models.is_empty() => models.values().map(count).sum(),
        _ => outcome.usage.iter().map(count).sum::<Usage>(),
    };
    Usage {
        micro_usd: (outcome.total_cost_usd.unwrap_or_default() * 1e6).round() as u64,
        wall_ms: outcome.duration_ms.unwrap_or_default() as u64,
        ..tokens
    }
}

impl Tokens {
    pub fn billable(&self) -> Billable {
        Billable {
            input: self.input.unwrap_or_default(),
            output: self.output.unwrap_or_default(),
            cache_read: self.cache_read.unwrap_or_default(),
            cache_write: self.cache_write.unwrap_or_default(),
            cache_write_1h: self
                .cache_creation
                .as_ref()
                .map_or(0, |it| it.ephemeral_1h_input_tokens),
            searches: self
                .server_tool_use
                .as_ref()
                .map_or(0, |it| it.web_search_requests),
            is_fast: self.speed.as_deref() == Some("fast"),
            is_us_only: self.inference_geo.as_deref() == Some("us"),
        }
    }
}
