//! The driver, on a scripted lab.

mod budgets;
mod claims;
mod laps;
mod recorded;
mod script;
mod weave;
