//! The ledger under tampering, crashes and several signers.

mod anchor;
mod appending;
mod merging;
mod tampering;

use std::path::{Path, PathBuf};
use std::process::{Output, Stdio};

use ledger::{Fault, Ledger};
use serde_json::json;
use tempfile::TempDir;

fn binary() -> std::path::PathBuf {
    testkit::binary("siftloop-ledger")
}
const FILES: [&str; 3] = ["ledger.jsonl", "head", "signers"];

/// A folder that is the home of the ledger's owner, with the ledger in `ledger/`.
struct Desk(TempDir);

impl Desk {
    fn with_rows(rows: u64) -> Self {
        let desk = Self(tempfile::tempdir().unwrap());
        (1..=rows).for_each(|lap| desk.add(lap));
        desk
    }

    fn home(&self) -> &Path {
        self.0.path()
    }

    fn dir(&self) -> PathBuf {
        self.home().join("ledger")
    }

    fn ledger(&self) -> Ledger {
        Ledger::with_key(
            self.dir(),
            &self.home().join(".config/siftloop/signing-key"),
        )
    }

    fn stranger(&self) -> Ledger {
        Ledger::with_key(self.dir(), &self.home().join("other-key"))
    }

    fn add(&self, lap: u64) {
        let body = json!({"lap": lap, "decision": "revert", "gain": -5, "note": "é\n"});
        self.ledger().append("lap", &body).unwrap();
    }

    fn read(&self, file: &str) -> Vec<u8> {
        std::fs::read(self.dir().join(file)).unwrap()
    }

    fn write(&self, file: &str, bytes: impl AsRef<[u8]>) {
        std::fs::write(self.dir().join(file), bytes).unwrap();
    }

    fn save(&self) -> [Vec<u8>; 3] {
        FILES.map(|file| self.read(file))
    }

    fn restore(&self, saved: &[Vec<u8>; 3]) {
        FILES
            .iter()
            .zip(saved)
            .for_each(|(file, bytes)| self.write(file, bytes));
    }

    fn fault(&self) -> Option<Fault> {
        ledger::verify(&self.dir(), None).unwrap().fault
    }

    /// Runs a shell script in which `ledger` is the binary.
    fn shell(&self, script: &str) -> Output {
        let script = format!(
            r#"ledger() {{ '{}' --dir ledger "$@"; }}; {script}"#,
            binary().display()
        );
        let mut command = testkit::command("sh", self.home());
        command
            .args(["-c", &script])
            .stdin(Stdio::null())
            .output()
            .unwrap()
    }
}

fn said(output: &Output) -> String {
    String::from_utf8_lossy(&[&output.stdout[..], &output.stderr].concat()).into_owned()
}
