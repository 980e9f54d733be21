//! What all stages share: the suite that a user writes, the records that stages exchange, and the
//! store that keeps them.

mod answer;
mod artifacts;
pub mod atomic;
mod case;
mod case_records;
mod cases_file;

pub mod component;
pub mod config;
mod config_file;
pub mod consent;

mod copies;
mod digest;
mod error;
mod evidence_digest;
pub mod excerpt;
mod faults;
pub mod git;
pub mod key;
mod kind;
mod layout;
mod lock;
pub mod markdown;
pub mod paths;
pub mod prices;
mod reads;
pub mod reasoning;
pub mod refang;
mod registry;
pub mod request;
mod run;
mod score;
pub mod sheet;
mod split;
mod store;
mod suite;
pub mod test_files;
pub mod text;
mod verbatim;
pub mod versions;

pub use answer::Labels;
pub use artifacts::{ArtifactFile, Artifacts};
pub use case::{Case, CaseLine, Split, Workspace};
pub use case_records::CaseRecords;
pub use component::{Component, Loading, Role};
pub use config::{AgentSpec, Config};
pub use digest::Digest;
pub use error::{InputError, Outage};
pub use faults::{DeclaredFault, Faults};
pub use key::Key;
pub use kind::{Kind, Provider};
pub use layout::{Found, Layout, LeftOut, Scope};
pub use lock::Lock;
pub use reads::Reads;
pub use registry::Registry;
pub use request::Request;
pub use run::{CheckResult, Purpose, Run, Status, Usage};
pub use score::{Failure, Score};
pub use store::{Hold, Store};
pub use suite::Suite;
