//! What all stages share: the suite that a user writes, the records that stages exchange, and the
//! store that keeps them.

mod answer;
mod artifacts;
pub mod atomic;
mod case;
mod cases_file;
pub mod cli;
pub mod config;
mod config_file;
pub mod consent;
pub mod contract;
mod digest;
mod error;
mod evidence_digest;
pub mod excerpt;
pub mod git;
pub mod key;
mod layout;
mod lock;
pub mod markdown;
pub mod paths;
pub mod reasoning;
pub mod request;
mod run;
mod score;
mod split;
mod store;
mod suite;
pub mod text;
mod verbatim;
pub mod versions;

pub use answer::Labels;
pub use artifacts::{ArtifactFile, Artifacts};
pub use case::{Case, CaseLine, Split, Workspace};
pub use config::{AgentKind, AgentSpec, Config};
pub use digest::Digest;
pub use error::{InputError, Outage};
pub use key::{Key, Verdict};
pub use layout::Layout;
pub use lock::Lock;
pub use request::Request;
pub use run::{CheckResult, Purpose, Run, Status, Usage};
pub use score::{Failure, Score};
pub use store::{Hold, Store};
pub use suite::Suite;
