//! Any value of any type, searched for in any bytes.

#![no_main]

use evidence::Needles;
use evidence::indicators::{Ioc, IocType};

libfuzzer_sys::fuzz_target!(|input: (&str, &[u8])| {
    let (value, text) = input;
    let needles = Needles::new(&IocType::ALL.map(|kind| Ioc::new(kind, value)));
    assert!(
        needles
            .find(text)
            .into_iter()
            .flatten()
            .all(|offset| offset < text.len())
    );
});
