//! Finds a second source for a program's run.

use std::collections::HashMap;

use crate::findings::{Class, Fact, Record};

/// Two records this close in time show one run.
const SAME_RUN_SECONDS: i64 = 60;

/// The records that could be a second source, by the program that each shows.
pub struct Witnesses<'a>(HashMap<String, Vec<&'a Record>>);

impl<'a> Witnesses<'a> {
    pub fn among(records: &'a [Record]) -> Self {
        let mut by_program: HashMap<_, Vec<_>> = HashMap::new();
        for record in records
            .iter()
            .filter(|one| one.class.corroborates_execution())
        {
            if let Some(program) = record.short_name() {
                by_program.entry(program).or_default().push(record);
            }
        }
        Self(by_program)
    }

    /// The record that best shows the same run as `run`, in another class: one from the same
    /// minute, or else one from an artifact that lists programs whenever they ran.
    pub fn corroboration(&self, run: &Record) -> Option<&'a Record> {
        let is_script = run.class == Class::Powershell;
        let program = run
            .short_name()
            .or(is_script.then(|| "powershell.exe".to_owned()))?;
        let distance = |other: &Record| {
            let times = run.time.zip(other.time);
            let apart = times.map(|(one, other)| one.duration_since(other).abs().as_secs());
            apart
                .filter(|seconds| *seconds <= SAME_RUN_SECONDS)
                .or(other.class.is_inventory().then_some(i64::MAX))
        };
        let is_second_source = |other: &&Record| {
            other.class != run.class
                && (run.class.proves(Fact::Execution) || other.class.proves(Fact::Execution))
        };
        let others = self
            .0
            .get(&program)?
            .iter()
            .copied()
            .filter(is_second_source);
        let near = others.filter_map(|other| Some((distance(other)?, other)));
        near.min_by_key(|(seconds, _)| *seconds)
            .map(|(_, other)| other)
    }
}
