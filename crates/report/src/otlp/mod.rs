//! Finished spans in OpenTelemetry's protocol, as JSON or protobuf.
//!
//! The SDK is made for timing live code. These spans are rebuilt from records, with ids that are
//! cut from digests, so exporting twice gives the same spans.

mod endpoint;
mod protobuf;

use jiff::Timestamp;
use serde_json::{Value, json};
use suite::Digest;

pub use endpoint::Endpoint;

const SERVICE: &str = "siftloop";
const SPAN_KIND_INTERNAL: u64 = 1;
const STATUS_CODE_ERROR: u64 = 2;
/// Collectors refuse large requests.
const SPANS_A_BATCH: usize = 500;

#[derive(Debug, Clone)]
pub struct Span {
    trace: Digest,
    id: Digest,
    parent: Option<Digest>,
    name: String,
    start: Timestamp,
    end: Timestamp,
    attributes: Vec<(&'static str, Value)>,
    links: Vec<Digest>,
    failed: bool,
}

impl Span {
    /// The trace's id is the first 16 bytes of `trace`, and the span's the first 8 of `id`.
    pub fn new(
        trace: Digest,
        id: Digest,
        name: impl Into<String>,
        start: Timestamp,
        end: Timestamp,
    ) -> Self {
        Self {
            trace,
            id,
            parent: None,
            name: name.into(),
            start,
            end: end.max(start),
            attributes: Vec::new(),
            links: Vec::new(),
            failed: false,
        }
    }

    pub fn under(mut self, parent: Digest) -> Self {
        self.parent = Some(parent);
        self
    }

    /// A null is left out, and a list or an object becomes its JSON.
    pub fn with(mut self, key: &'static str, value: impl Into<Value>) -> Self {
        let value = match value.into() {
            Value::Null => return self,
            value @ (Value::Array(_) | Value::Object(_)) => value.to_string().into(),
            value => value,
        };
        self.attributes.push((key, value));
        self
    }

    /// Links to another span of the same trace.
    pub fn link(mut self, other: Digest) -> Self {
        self.links.push(other);
        self
    }

    pub fn failed(mut self, failed: bool) -> Self {
        self.failed = failed;
        self
    }

    fn to_json(&self) -> Value {
        let trace = hex::encode(trace_id(&self.trace));
        let link = |other| json!({"traceId": trace, "spanId": hex::encode(span_id(other))});
        json!({
            "traceId": trace,
            "spanId": hex::encode(span_id(&self.id)),
            "parentSpanId": hex::encode(self.parent.as_ref().map(span_id).unwrap_or_default()),
            "name": self.name,
            "kind": SPAN_KIND_INTERNAL,
            "startTimeUnixNano": nanoseconds(self.start).to_string(),
            "endTimeUnixNano": nanoseconds(self.end).to_string(),
            "attributes": Vec::from_iter(self.attributes.iter().map(|(key, value)| attribute(key, value))),
            "links": Vec::from_iter(self.links.iter().map(link)),
            "status": if self.failed { json!({"code": STATUS_CODE_ERROR}) } else { json!({}) },
        })
    }
}

/// One `ExportTraceServiceRequest` as a line of JSON.
pub fn json(spans: &[Span]) -> String {
    let scope = json!({"name": SERVICE, "version": env!("CARGO_PKG_VERSION")});
    let resource_spans = json!({
        "resource": {"attributes": [attribute("service.name", &SERVICE.into())]},
        "scopeSpans": [{"scope": scope, "spans": []}],
    });
    // The spans are written one by one, since as a single tree they would take ten times the memory.
    let mut request = json!({"resourceSpans": [resource_spans]}).to_string();
    let closing = request.split_off(request.rfind('[').unwrap_or_default() + 1);
    for (place, span) in spans.iter().enumerate() {
        let comma = if place == 0 { "" } else { "," };
        request.extend([comma, &span.to_json().to_string()]);
    }
    request + &closing + "\n"
}

fn attribute(key: &str, value: &Value) -> Value {
    let value = match (value, value.as_i64()) {
        (_, Some(integer)) => json!({"intValue": integer.to_string()}),
        (Value::Number(number), _) => json!({"doubleValue": number}),
        (Value::Bool(flag), _) => json!({"boolValue": flag}),
        (text, _) => json!({"stringValue": text}),
    };
    json!({"key": key, "value": value})
}

fn trace_id(digest: &Digest) -> &[u8] {
    &digest.0[..16]
}

fn span_id(digest: &Digest) -> &[u8] {
    &digest.0[..8]
}

fn nanoseconds(time: Timestamp) -> u64 {
    time.as_nanosecond().try_into().unwrap_or_default()
}
