//! The spelling and matching of indicators of compromise, and the ATT&CK catalogue.
//!
//! This crate is a leaf: it does no I/O and knows nothing of reports, evidence or suites.

pub mod attack;
mod extract;
mod fang;
mod kind;
mod matching;
mod names;
mod paths;
mod shape;

pub use extract::{Mention, extract};
pub use fang::defang;
pub use kind::{Ioc, IocType};
pub use matching::Fit;
pub(crate) use matching::with_host;
pub use names::{file_name, is_program};
pub use suite::refang::{Refanged, refang};
