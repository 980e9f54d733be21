//! Parsers for logs, timelines, captures and plain files.

pub(crate) mod audit;
mod exports;
pub(crate) mod fat;
pub(crate) mod flatten;
pub(crate) mod json;
pub(crate) mod logs;
mod packet;
pub mod pcap;
pub(crate) mod plain;
pub(crate) mod timeline;
