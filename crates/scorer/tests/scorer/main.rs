//! The scorer, on real evidence files and real trace formats.

mod answers;
mod assertions;
mod fixture;
mod gaming;
mod honest;
mod properties;
mod samples;
mod stored;
mod traces;
