//! An evidence event as the Sigma engine sees it.

use std::borrow::Cow;

use rsigma_eval::EventValue;

use crate::Event;

/// Put before a field's name, it asks whether the field is there at all, even as a null.
pub(super) const PRESENCE: char = '\0';

/// Sigma names process fields as Sysmon does. The Security log's event 4688 has its own names.
const SECURITY_PROCESS: [(&str, &str); 5] = [
    ("Image", "NewProcessName"),
    ("ParentImage", "ParentProcessName"),
    ("User", "SubjectUserName"),
    ("LogonId", "SubjectLogonId"),
    ("IntegrityLevel", "MandatoryLabel"),
];

/// The names that rules for antivirus and proxy logs use, and those of our events.
const OTHER_NAMES: [(&str, &str); 9] = [
    ("Signature", "ThreatName"),
    ("Filename", "Path"),
    ("c-uri", "url"),
    ("c-uri", "cs-uri"),
    ("c-uri-query", "cs-uri"),
    ("c-uri-stem", "cs-uri-stem"),
    ("c-useragent", "cs-user-agent"),
    ("cs-referrer", "cs-referer"),
    ("r-dns", "cs-host"),
];

const INTEGRITY_LEVELS: [(&str, &str); 6] = [
    ("S-1-16-0", "Untrusted"),
    ("S-1-16-4096", "Low"),
    ("S-1-16-8192", "Medium"),
    ("S-1-16-8448", "MediumPlus"),
    ("S-1-16-12288", "High"),
    ("S-1-16-16384", "System"),
];

pub(crate) struct Fields<'a>(pub &'a Event);

/// The values that a rule means by a field's name.
pub(crate) fn values<'a>(event: &'a Event, name: &str) -> Vec<&'a str> {
    let named = |name: &str| -> Vec<&str> { event.values(name).collect() };
    let natives = |names: &[(&str, &str)]| {
        let meant = names.iter().filter(|(sigma, _)| *sigma == name);
        let mut held = meant.map(|(_, native)| named(native));
        held.find(|values| !values.is_empty())
    };
    let mut values = named(name);
    match name {
        // Most public rules look for the path in this field too.
        "cs-uri-query" => values.extend(named("cs-uri")),
        _ if !values.is_empty() => {}
        "format" => values.push(event.format.name()),
        // Windows has spaces in some names, which rules keep, drop or write as underscores.
        _ if name.contains(['_', ' ']) && event.get("EventID").is_some() => {
            values = named(&name.replace(['_', ' '], ""));
        }
        _ => {
            let audited =
                natives(&SECURITY_PROCESS).filter(|_| event.get("EventID") == Some("4688"));
            values = audited
                .or_else(|| natives(&OTHER_NAMES))
                .unwrap_or_default();
        }
    }
    if name == "IntegrityLevel" {
        let level = INTEGRITY_LEVELS
            .iter()
            .find(|(sid, _)| values.contains(sid));
        values.extend(level.map(|(_, word)| word));
    }
    values
}

impl rsigma_eval::Event for Fields<'_> {
    fn get_field(&self, path: &str) -> Option<EventValue<'_>> {
        if let Some(name) = path.strip_prefix(PRESENCE) {
            let is_present = self.0.is_null(name) || !values(self.0, name).is_empty();
            return is_present.then_some(EventValue::Bool(true));
        }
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
