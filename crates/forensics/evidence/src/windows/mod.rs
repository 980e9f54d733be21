//! Parsers for Windows artifacts.

pub mod amcache;
pub(crate) mod evtx;
mod hive;
pub mod mft;
pub mod prefetch;
pub mod registry;
pub mod shimcache;
