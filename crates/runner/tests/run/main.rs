//! `siftloop-run`, driven as a user would.

mod claude;
mod command;
mod failures;
mod fixture;
mod forensics;
mod isolation;
mod sandbox;
mod workspace;
