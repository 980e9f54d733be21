//! Appends 100,000 rows and verifies them. The ledger lies in memory, so that the times are ours
//! and not the disk's.

use std::time::Instant;

use anyhow::{Result, ensure};
use ledger::{Depth, Ledger};
use serde_json::json;

const ROWS: u64 = 100_000;
const WINDOW: u64 = 1_000;

fn main() -> Result<()> {
    let folder = tempfile::tempdir_in("/dev/shm")?;
    let dir = folder.path().join("ledger");
    let ledger = Ledger::with_key(&dir, &folder.path().join("key"));
    let diff = "+ One more line of advice for the agent.\n".repeat(22);
    println!("| Step | Time |\n|---|---|");
    for first in (0..ROWS).step_by(WINDOW as usize) {
        let start = Instant::now();
        for lap in first..first + WINDOW {
            ledger.append(
                "lap",
                &json!({"lap": lap, "decision": "keep", "diff": diff}),
            )?;
        }
        if first == 0 || first + WINDOW == ROWS {
            println!(
                "| An append after {first} rows | {:.0?} |",
                start.elapsed() / WINDOW as u32
            );
        }
    }
    let file = dir.join("ledger.jsonl");
    let megabytes = file.metadata()?.len() / 1_000_000;
    let steps = [
        (
            Depth::Chain,
            "`verify`: every hash, and each signer's last signature",
        ),
        (Depth::Thorough, "`verify --thorough`: every signature"),
    ];
    for (depth, step) in steps {
        let start = Instant::now();
        let verification = ledger::verify_to(depth, &dir, &[])?;
        ensure!(verification.rows == ROWS && verification.fault.is_none());
        println!("| {step} | {:.2?} |", start.elapsed());
    }
    let start = Instant::now();
    ensure!(
        std::process::Command::new("sha256sum")
            .arg(file)
            .output()?
            .status
            .success()
    );
    println!(
        "| `sha256sum` of the same {megabytes} MB | {:.2?} |",
        start.elapsed()
    );
    Ok(())
}
