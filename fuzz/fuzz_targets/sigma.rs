//! Any text as Sigma rules, and as the request of the baseline rewriter.

#![no_main]

use evidence::{Event, Format};

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(rules) = evidence::sigma::Rules::parse(text) {
        let event = Event::new("log", Format::Evtx, 1)
            .with("EventID", 1)
            .with("Image", text);
        assert!(rules.matching(&event).count() <= rules.len());
    }
    if let Ok(request) = serde_json::from_str::<suite::Request>(text) {
        assert!(pack::baseline::rewrite(&request).is_none_or(|new| new.len() <= request.max_bytes));
    }
});
