//! One file a command.

pub mod ablate;
pub mod apply;
pub mod blame;
pub mod case_add;
pub mod certify;
pub mod compare;
pub mod doctor;
pub mod export;
pub mod gate;
pub mod gc;
pub mod import_runs;
pub mod init;
pub mod judge;
pub mod leak_scan;
pub mod ledger;
pub mod lock;
pub mod regress;
pub mod report;
pub mod rewrite;
pub mod run;
pub mod run_loop;
pub mod schema;
pub mod score;
pub mod score_stage;
pub mod trace;
pub mod validate;
