//! `siftloop demo`: the real commands, on the starter suite, in a folder that is then removed.

use std::path::Path;

use crate::common::{Common, Exit, print};
use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use suite::{Artifacts, Suite};

const RULE_BASED: &str = pack::baseline::Baseline::NOTE;

const USELESS_EDIT: &str = "You are a world-class examiner. Think very hard.";

/// Show one real gain, one useless edit refused and one tampered ledger caught; free, and leaves nothing behind
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  siftloop demo")]
pub struct Args {}

/// Runs this very program in `dir`, with a signing key of its own, and gives what it printed.
fn siftloop(dir: &Path, words: &[&str], expected_exit: i32) -> Result<String> {
    let command = duct::cmd(std::env::current_exe()?, words.iter().chain(&["--json"]));
    let output = command
        .dir(dir.join("suite"))
        .env("SIFTLOOP_SIGNING_KEY", dir.join("key"))
        .stdin_null()
        .stdout_capture()
        .stderr_capture()
        .unchecked()
        .run()?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(
        output.status.code() == Some(expected_exit),
        "`siftloop {}` ended with {}: {complaint}",
        words.join(" "),
        output.status
    );
    Ok(String::from_utf8(output.stdout)?)
}

pub fn run(_: Args, common: &Common) -> Result<Exit> {
    let folder = tempfile::tempdir()?;
    let dir = folder.path();
    let tell = |words: String| if common.json { Ok(()) } else { print(&words) };
    let read = |words: &[&str], exit| -> Result<Value> {
        Ok(serde_json::from_str(&siftloop(dir, words, exit)?)?)
    };
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let number = |value: &Value| value.as_f64().unwrap_or(f64::NAN);

    let suite = pack::forge::starter(&dir.join("suite"), &common.registry)?;
    tell(format!(
        "{RULE_BASED}\nThe cases are forged.\n\n1. A real gain: `siftloop loop` on {} cases.",
        suite.cases.len()
    ))?;
    let gain = read(&["loop"], 0)?;
    tell(format!(
        "   It kept {} edits and reverted {}. On {} held-out cases the score went from {:.3} to {:.3}: {}.\n\n2. A useless edit: CLAUDE.md gains the line \"{USELESS_EDIT}\"",
        gain["kept"],
        gain["reverted"],
        gain["held_out_cases"],
        number(&gain["before"]),
        number(&gain["after"]),
        text(&gain["outcome"])
    ))?;

    let improved = Suite::load(&suite.file, &common.registry)?.artifacts;
    let global = improved
        .text(Artifacts::GLOBAL)
        .context("the starter has no CLAUDE.md")?;
    improved.write_to(&dir.join("before"))?;
    improved
        .with_text(Artifacts::GLOBAL, &format!("{global}\n{USELESS_EDIT}\n"))
        .write_to(&dir.join("after"))?;
    for arm in ["before", "after"] {
        fs_err::write(
            dir.join("runs"),
            siftloop(
                dir,
                &[
                    "run",
                    "--split",
                    "train",
                    "--artifacts",
                    &format!("../{arm}"),
                ],
                0,
            )?,
        )?;
        fs_err::write(
            dir.join(format!("{arm}.jsonl")),
            siftloop(dir, &["score", "--runs", "../runs"], 0)?,
        )?;
    }
    let useless = read(
        &[
            "gate",
            "--before",
            "../before.jsonl",
            "--after",
            "../after.jsonl",
        ],
        0,
    )?;
    tell(format!(
        "   The gate refuses it ({}): {}.\n\n3. A tampered ledger: one kept edit is rewritten as reverted.",
        text(&useless["decision"]),
        text(&useless["reason"])
    ))?;

    read(&["ledger", "verify"], 0)?;
    let rows = suite.config.ledger.join("ledger.jsonl");
    fs_err::write(
        &rows,
        fs_err::read_to_string(&rows)?.replacen(
            r#""decision":"keep""#,
            r#""decision":"revert""#,
            1,
        ),
    )?;
    let tampered = read(&["ledger", "verify"], 1)?;
    let caught = format!(
        "   `siftloop ledger verify` catches it at row {}: {}.",
        tampered["fault"]["row"],
        text(&tampered["fault"]["cause"])
    );

    let printed = json!({"outcome": gain["outcome"], "gain": gain["gain"], "useless_edit": useless["decision"], "tampered_ledger": tampered["fault"]});
    common.emit(&printed, || format!("{caught}\n\nNext: `siftloop init && siftloop loop` in an empty folder, or `siftloop init --from YOUR_SKILL`."))?;
    Ok(Exit::unless(
        gain["outcome"] != "proven" || useless["decision"] != "revert",
    ))
}
