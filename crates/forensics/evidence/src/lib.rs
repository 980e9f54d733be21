//! Reads and searches evidence files.
//!
//! [`files`] finds the files of a piece of evidence, and [`EvidenceFile::events`] turns one of any
//! known [`Format`] into [`Event`]s. The artifact modules give the same records with types.
//! [`search()`] says which indicators the evidence holds, and where.
//!
//! Every parser yields one result a record, so damage costs a record and not the file.

pub mod archive;
mod bytes;
mod event;
mod file;
mod format;
mod formats;
mod gzip;
mod hashes;
pub mod indicators;
mod lines;
mod listing;
mod problem;
mod search;
pub mod sigma;
mod strings;
mod windows;

pub use event::Event;
pub use file::EvidenceFile;
pub use format::Format;
pub use formats::pcap;
pub use hashes::{Hashes, hashes};
pub use listing::{Listed, files, list};
pub use problem::{At, Problem, ProblemKind, Records};
pub use search::{Found, Needles, Place, search, search_own_hashes};
pub use strings::{Encoding, FoundString, strings};
pub use windows::{amcache, mft, prefetch, registry, shimcache};
