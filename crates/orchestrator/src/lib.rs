//! Joins the stages into a loop: search, certificate, journal and apply. It prints nothing.
//!
//! `driver` decides what to run, and does no I/O. The other modules give it real runs and real edits.

pub mod adopt;
pub mod apply;
pub mod certificate;
pub mod comparison;
pub mod driver;
mod estimate;
pub mod headroom;
pub mod improve;
pub mod journal;
mod laps;
pub mod live;
mod observer;
pub mod patch;
pub mod project;
pub mod reach;
pub mod recover;
pub mod regress;
pub mod replay;
pub mod source;
pub mod summary;
pub mod weave;

pub use laps::gist;
pub use observer::Observer;
