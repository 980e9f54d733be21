//! Any text, read as a forensic report.

#![no_main]

use evidence::indicators::{Ioc, IocType};

libfuzzer_sys::fuzz_target!(|input: (&str, &str)| {
    let (name, text) = input;
    let report = pack::grader::Report::read(text, &[Ioc::new(IocType::User, name)]);
    for statement in report.statements {
        assert!(statement.origin.passage < report.passages.len());
        assert!(statement.ioc.same(&statement.ioc));
    }
});
