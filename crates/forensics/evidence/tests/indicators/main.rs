//! Spelling, matching and extraction, through the public interface.

mod attack;
mod extraction;
mod matching;
