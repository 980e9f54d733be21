//! A record that can only grow: rows of canonical JSON, each holding the hash of the one before
//! and signed with Ed25519. Branches of it can be merged. It knows nothing of what the rows mean.
//!
//! A ledger is a folder with three files: the rows, a signed head that says where they end, and
//! the public keys that may sign. The private key is kept elsewhere.

mod anchor;
mod append;
mod body;
mod head;
mod key;
mod merge;
mod order;
mod row;
mod signers;
mod verify;

pub use append::Ledger;
pub use body::Body;
pub use key::{key_path, own_public_key};
pub use merge::Merged;
pub use row::{MAX_BYTES as MAX_ROW_BYTES, Row};
pub use signers::short;
pub use verify::{Depth, Fault, Signer, Verification, verify, verify_to};

const ROWS_FILE: &str = "ledger.jsonl";
const HEAD_FILE: &str = "head";
const SIGNERS_FILE: &str = "signers";
const ATTRIBUTES_FILE: &str = ".gitattributes";
/// Keeps git from changing line endings, which would change every hash.
const ATTRIBUTES: &str = "/ledger.jsonl -text\n/head -text\n";
