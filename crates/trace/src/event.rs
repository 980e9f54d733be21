//! One line of `stream-json`, as Claude Code 2.1 prints it. Unknown fields are skipped unread.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::LazyLock;

use jiff::Timestamp;
use regex::{Captures, Regex};
use serde::de::{DeserializeOwned, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::Init;

pub enum Event {
    Init(Init),
    /// Any other system event, by its subtype.
    System(String),
    Turn(Turn),
    /// A piece of a streamed reply.
    Partial(Partial),
    RateLimit(RateLimit),
    Result(ResultEvent),
    /// An object that may be a newer event, or a line of a plain report.
    Unknown,
}

#[derive(Deserialize)]
struct Envelope<'a> {
    #[serde(rename = "type")]
    kind: Option<String>,
    subtype: Option<String>,
    #[serde(borrow)]
    message: Option<&'a RawValue>,
    #[serde(borrow)]
    event: Option<&'a RawValue>,
    #[serde(borrow)]
    result: Option<&'a RawValue>,
    rate_limit_info: Option<RateLimit>,
    parent_tool_use_id: Option<String>,
}

#[derive(Deserialize)]
pub struct Turn {
    #[serde(rename = "type")]
    pub role: Role,
    pub message: Message,
    #[serde(rename = "parent_tool_use_id")]
    pub parent: Option<String>,
    timestamp: Option<Value>,
    /// Written by the CLI, and by neither user nor tool.
    #[serde(rename = "isSynthetic")]
    pub synthetic: Option<bool>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    Assistant,
    User,
}

impl Turn {
    pub fn time(&self) -> Option<Timestamp> {
        self.timestamp.as_ref()?.as_str()?.parse().ok()
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Message {
    pub id: Option<String>,
    pub model: Option<String>,
    pub content: Content,
    pub usage: Option<Tokens>,
}

/// The API takes a string wherever it takes a list of blocks.
#[derive(Default)]
pub struct Content(pub Vec<Block>);

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Block {
    #[serde(rename = "type")]
    pub kind: String,
    pub text: String,
    pub id: String,
    pub name: String,
    pub input: Value,
    pub tool_use_id: String,
    pub content: Content,
    pub is_error: Option<bool>,
}

/// The `usage` of a reply of the Messages API.
#[derive(Clone, Default, Deserialize)]
pub struct Tokens {
    #[serde(rename = "input_tokens", alias = "inputTokens")]
    pub input: Option<u64>,
    #[serde(rename = "output_tokens", alias = "outputTokens")]
    pub output: Option<u64>,
    #[serde(rename = "cache_read_input_tokens", alias = "cacheReadInputTokens")]
    pub cache_read: Option<u64>,
    #[serde(
        rename = "cache_creation_input_tokens",
        alias = "cacheCreationInputTokens"
    )]
    pub cache_write: Option<u64>,
    pub(crate) cache_creation: Option<CacheWrites>,
    pub(crate) server_tool_use: Option<ServerTools>,
    pub(crate) speed: Option<String>,
    pub(crate) inference_geo: Option<String>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub(crate) struct CacheWrites {
    pub ephemeral_1h_input_tokens: u64,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub(crate) struct ServerTools {
    pub web_search_requests: u64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Partial {
    /// Opens a reply.
    pub message: Option<Message>,
    /// Closes it, with its true count of output tokens.
    pub usage: Option<Tokens>,
    #[serde(skip)]
    pub parent: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct RateLimit {
    pub status: String,
    #[serde(rename = "resetsAt")]
    pub resets_at: Option<f64>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ResultEvent {
    pub subtype: String,
    pub is_error: bool,
    pub result: Option<String>,
    pub structured_output: Option<Value>,
    pub errors: Option<Vec<String>>,
    pub terminal_reason: Option<String>,
    pub stop_reason: Option<String>,
    pub duration_ms: Option<f64>,
    pub total_cost_usd: Option<f64>,
    pub usage: Option<Tokens>,
    #[serde(rename = "modelUsage")]
    pub model_usage: Option<BTreeMap<String, Tokens>>,
}

impl Event {
    pub fn parse(line: &str) -> serde_json::Result<Self> {
        // Turns hold nearly all of a trace's bytes, so they are tried first, in one pass.
        if let Ok(turn) = serde_json::from_str(line) {
            return Ok(Self::Turn(turn));
        }
        let envelope: Envelope = serde_json::from_str(line)?;
        // The type alone proves nothing: a report may list the IOC {"type": "user", "value": ...}.
        let message = envelope.message.filter(|raw| raw.get().starts_with('{'));
        let kind = envelope.kind.unwrap_or_default();
        Ok(match (kind.as_str(), envelope.subtype, message) {
            ("system", Some(subtype), _) if subtype == "init" => Self::Init(lenient(line)?),
            ("system", Some(subtype), _) => Self::System(subtype),
            ("assistant" | "user", _, Some(_)) => Self::Turn(lenient(line)?),
            ("result", subtype, _) if subtype.is_some() || envelope.result.is_some() => {
                Self::Result(lenient(line)?)
            }
            ("stream_event", ..) => Self::Partial(Partial {
                parent: envelope.parent_tool_use_id,
                ..lenient(envelope.event.map_or("{}", RawValue::get))?
            }),
            ("rate_limit_event", ..) => {
                Self::RateLimit(envelope.rate_limit_info.unwrap_or_default())
            }
            _ => Self::Unknown,
        })
    }
}

/// JavaScript cuts long output between the halves of a surrogate pair and prints the half that is
/// left, which `serde_json` refuses. Losing the line would lose all that the model saw in it.
fn lenient<T: DeserializeOwned>(json: &str) -> serde_json::Result<T> {
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i)\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f]..)|\\\\").expect("a valid pattern")
    });
    serde_json::from_str(json).or_else(|_| {
        serde_json::from_str(&ESCAPE.replace_all(json, |escape: &Captures| {
            escape.get(1).map_or(&escape[0], |_| "\u{fffd}").to_owned()
        }))
    })
}

impl Content {
    /// What a model reads of it. An image leaves no text.
    pub fn into_text(self) -> String {
        let texts = self.0.into_iter().filter(|block| block.kind == "text");
        texts
            .map(|block| block.text)
            .reduce(|all, text| all + "\n" + &text)
            .unwrap_or_default()
    }
}

impl<'de> Deserialize<'de> for Content {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ContentVisitor)
    }
}

struct ContentVisitor;

impl<'de> Visitor<'de> for ContentVisitor {
    type Value = Content;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a string or a list of content blocks")
    }

    fn visit_unit<E>(self) -> Result<Content, E> {
        Ok(Content::default())
    }

    fn visit_str<E>(self, text: &str) -> Result<Content, E> {
        Ok(Content(vec![Block {
            kind: "text".to_owned(),
            text: text.to_owned(),
            ..Block::default()
        }]))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Content, A::Error> {
        let mut blocks = Vec::new();
        while let Some(block) = items.next_element::<Block>()? {
            if matches!(block.kind.as_str(), "text" | "tool_use" | "tool_result") {
                blocks.push(block);
            }
        }
        Ok(Content(blocks))
    }
}
