//! An evidence event as the Sigma engine sees it.

use std::borrow::Cow;

use crate::Event;
use rsigma_eval::EventValue;

/// Sigma names process fields as Sysmon does. The Security log's event 4688 has its own names.
const SECURITY_PROCESS: [(&str, &str); 4] = [
    ("Image", "NewProcessName"),
    ("ParentImage", "ParentProcessName"),
    ("User", "SubjectUserName"),
    ("LogonId", "SubjectLogonId"),
];

pub(crate) struct Fields<'a>(pub &'a Event);

/// The values that a rule means by a field's name.
pub(crate) fn values<'a>(event: &'a Event, name: &str) -> Vec<&'a str> {
    let named = |name: &str| -> Vec<&str> {
        let fields = event.fields().filter(|(field, _)| *field == name);
        fields.map(|(_, value)| value).collect()
    };
    let own = named(name);
    if !own.is_empty() {
        return own;
    }
    if name == "format" {
        return vec![event.format.name()];
    }
    match SECURITY_PROCESS.iter().find(|(sigma, _)| *sigma == name) {
        Some((_, native)) if event.get("EventID") == Some("4688") => named(native),
        _ => own,
    }
}

impl rsigma_eval::Event for Fields<'_> {
    fn get_field(&self, path: &str) -> Option<EventValue<'_>> {
        match values(self.0, path).as_slice() {
            [] => None,
            [value] => Some(text(value)),
            list => Some(EventValue::Array(
                list.iter().map(|value| text(value)).collect(),
            )),
        }
    }

    fn any_string_value(&self, holds: &dyn Fn(&str) -> bool) -> bool {
        self.0.fields().any(|(_, value)| holds(value))
    }

    fn all_string_values(&self) -> Vec<Cow<'_, str>> {
        self.0.fields().map(|(_, value)| value.into()).collect()
    }

    fn to_json(&self) -> serde_json::Value {
        serde_json::json!(self.0)
    }
}

fn text(value: &str) -> EventValue<'_> {
    EventValue::Str(value.into())
}
