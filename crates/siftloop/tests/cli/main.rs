//! Tests of the real `siftloop` binary, one module a topic.
mod archives;
mod claude;
mod comparisons;
mod crashes;
mod doctor;
mod forge;
mod import_evtx;
mod laps;
mod leak_scan;
mod playbooks;
mod quiz;
mod reporting;
mod rewriting;
mod scoring;
mod suites;
mod toolbox;
