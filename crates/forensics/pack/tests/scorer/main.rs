//! The scorer, on real evidence files and real trace formats.

mod assertions;
mod citations;
mod fixture;
mod gaming;
mod honest;
mod knowledge;
mod properties;
mod samples;
mod stored;
mod traces;
