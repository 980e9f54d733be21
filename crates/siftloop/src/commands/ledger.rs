//! `siftloop ledger`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::common::{Common, Exit};
use anyhow::{Context, Result};
use clap::Subcommand;
use orchestrator::journal::History;
use serde_json::{Value, json};
use suite::text::{clip, parse_json, read_exact};
use suite::{Lock, Suite};

use ledger::{Depth, Ledger, Merged, Row, Signer, Verification, short};

/// Verify, read or add to the signed record of what was run and decided
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  siftloop ledger verify --against origin/main")]
pub struct Args {
    /// The ledger's folder, in place of the suite's
    #[arg(long, global = true, value_name = "DIR")]
    pub dir: Option<PathBuf>,
    #[command(subcommand)]
    pub action: Action,
}

#[derive(Debug, Subcommand)]
pub enum Action {
    /// Check hashes, signatures and head; exit 1 and name the first bad row if one fails
    Verify {
        /// Also prove that the ledger has only grown since this git revision; give it once for each parent of a merge
        #[arg(long, value_name = "GIT_REV")]
        against: Vec<String>,
        /// Also recompute every score and decision from the stored traces
        #[arg(long)]
        replay: bool,
        /// Replay only the loops and scores from this row on, when earlier ones ran elsewhere
        #[arg(long, value_name = "ROW", requires = "replay")]
        since: Option<u64>,
        /// Check every row's signature, and not only each signer's last
        #[arg(long)]
        thorough: bool,
    },
    /// List the rows, or show one in full
    Show {
        /// A row's number, or the start of its hash
        row: Option<String>,
        /// Only rows of this kind
        #[arg(long)]
        kind: Option<String>,
    },
    /// Sign and add a row, whose body is the JSON on standard input
    Append {
        /// What the row records, such as `note`
        #[arg(long)]
        kind: String,
    },
    /// List who may sign, and print your own public key
    Signers,
    /// Add your key to the signers of a ledger that others started
    Join {
        /// How the signers file names you
        #[arg(long, default_value = "", hide_default_value = true)]
        name: String,
    },
    /// Join the two sides of a ledger in which git reports a conflict, and stage the result
    Merge {
        /// Also take in the rows of these git revisions
        #[arg(value_name = "GIT_REV")]
        revisions: Vec<String>,
        /// If you are no signer yet, become one under this name
        #[arg(long, value_name = "NAME")]
        join: Option<String>,
    },
}

pub fn run(args: Args, common: &Common) -> Result<Exit> {
    let (dir, lock) = match args.dir {
        Some(dir) => (dir, None),
        None => {
            let (_, config) = Suite::load_config(&common.suite, &common.registry)?;
            (config.ledger.clone(), Some(config.lock_path()))
        }
    };
    let ledger = Ledger::open(&dir)?;
    match args.action {
        Action::Verify {
            against,
            replay: wanted,
            since,
            thorough,
        } => {
            let depth = if thorough || wanted {
                Depth::Thorough
            } else {
                Depth::Chain
            };
            return verify(&ledger, depth, &against, wanted, since, common);
        }
        Action::Show { row, kind } => show(&ledger, row.as_deref(), kind.as_deref(), common)?,
        Action::Append { kind } => {
            let text = read_exact(Path::new("-"), ledger::MAX_ROW_BYTES)?;
            let body: Value = parse_json(Path::new("standard input"), 1, &text)?;
            let row = ledger.append(&kind, &body)?;
            common.emit(&row, || describe_row(&row))?;
        }
        Action::Merge { revisions, join } => {
            let merged = ledger.merge(&revisions, join.as_deref())?;
            let had_lock_conflict = lock.as_deref().map_or(Ok(false), Lock::resolve)?;
            report_merge(&ledger, &merged, had_lock_conflict, common)?;
        }
        Action::Signers => {
            let (own, signers) = (ledger.public_key()?, ledger::verify(&dir, None)?.signers);
            common.emit(&json!({"yours": own, "signers": signers}), || {
                let lines = signers
                    .iter()
                    .map(|signer| describe_signer(signer, Some(&own)));
                format!("{}Your public key is {own}", String::from_iter(lines))
            })?;
        }
        Action::Join { name } => {
            let row = ledger.join(&name)?;
            common.emit(&json!({"row": row}), || match &row {
                Some(row) => format!(
                    "You are now a signer (row {}). Commit {} for the others to review.",
                    row.number,
                    dir.display()
                ),
                None => "You are a signer already.".to_owned(),
            })?;
        }
    }
    Ok(Exit::Done)
}

fn verify(
    ledger: &Ledger,
    depth: Depth,
    against: &[String],
    replay: bool,
    since: Option<u64>,
    common: &Common,
) -> Result<Exit> {
    let against = Vec::from_iter(against.iter().map(String::as_str));
    let mut verification = ledger::verify_to(depth, ledger.dir(), &against)?;
    let mut other_rules = BTreeMap::new();
    if replay && verification.fault.is_none() {
        let mut rows = ledger.rows()?;
        rows.retain(|row| Some(row.number) >= since);
        anyhow::ensure!(
            !rows.is_empty(),
            "there is no row to replay; `siftloop ledger show` lists them"
        );
        let replayed = orchestrator::replay::replay(&common.load()?, &rows)?;
        other_rules = replayed.other_rules;
        for (version, rows) in &other_rules {
            let range = |rows: &[u64]| match rows {
                [first, .., last] => format!("{first} to {last}"),
                _ => rows[0].to_string(),
            };
            verification.notes.push(format!(
                "Rows {} were decided by version {version} of the rules, which is not this siftloop's. Their signatures and traces are intact; their scores and decisions were not recomputed.",
                Vec::from_iter(rows.chunk_by(|a, b| a + 1 == *b).map(range)).join(", ")
            ));
        }
        let mut faults = replayed.faults.into_iter();
        verification.fault = faults.next();
        verification
            .notes
            .extend(faults.map(|fault| format!("Also {fault}")));
        if verification.fault.is_none() {
            let part = since
                .map(|row| format!(" of the work begun at row {row} or later"))
                .unwrap_or_default();
            verification.notes.push(format!(
                "Every {}score and decision{part} was recomputed, and came out the same.",
                if other_rules.is_empty() { "" } else { "other " }
            ));
        }
    }
    let sound = verification.fault.is_none();
    let mut printed = json!(verification);
    printed["ok"] = sound.into();
    printed["decided_by_other_rules"] = json!(other_rules);
    printed["replayed"] = (sound && replay).into();
    common.emit(&printed, || describe(ledger.dir(), &verification))?;
    Ok(Exit::unless(!sound))
}

fn report_merge(
    ledger: &Ledger,
    merged: &Merged,
    had_lock_conflict: bool,
    common: &Common,
) -> Result<()> {
    let (history, signers) = (
        History::read(ledger)?,
        ledger::verify(ledger.dir(), None)?.signers,
    );
    let uses = history
        .claims
        .last()
        .map(|last| history.claims_on(&last.held_out))
        .unwrap_or_default();
    let spent = uses.iter().fold(0.0, |sum, claim| {
        sum + gate::ALPHA / f64::from(claim.attempt)
    });
    let outcomes = Vec::from_iter(history.loops.iter().map(|past| past.outcome()));
    let mut printed = json!(merged);
    printed["signers"] = json!(signers);
    printed["loops"] = json!(outcomes);
    printed["held_out_uses"] = uses.len().into();
    printed["error_rate_spent"] = spent.into();
    printed["lock_merged"] = had_lock_conflict.into();
    common.emit(&printed, || {
        let mut text = format!(
            "The ledger in {} is merged and staged: {}, {} of them from the other side.\n",
            ledger.dir().display(), count(merged.rows), merged.added
        );
        let own = ledger::own_public_key();
        text.extend(signers.iter().map(|it| describe_signer(it, own.as_deref())));
        for (at, past) in history.loops.iter().enumerate().skip(outcomes.len().saturating_sub(5)) {
            let began = past.started.time.strftime("%F %TZ");
            text += &format!("  loop {}, begun {began}: {}\n", at + 1, outcomes[at]);
        }
        if !uses.is_empty() {
            text += &format!(
                "The held-out cases have been used {} time(s) in all, at error rates that add up to {:.1}%.\n",
                uses.len(), spent * 100.0
            );
        }
        if had_lock_conflict {
            text += "The lock now has both sides' cases. Once the cases file is merged, run `siftloop lock --reason WHY`.\n";
        }
        text + "Resolve any other conflict, and then commit, or go on with the rebase."
    })
}

fn describe(dir: &Path, verification: &Verification) -> String {
    let (dir, rows) = (dir.display(), verification.rows);
    let notes = verification.notes.join("\n");
    if let Some(fault) = &verification.fault {
        return format!("The ledger in {dir} does NOT verify.\n{fault}\n{notes}");
    }
    let own = ledger::own_public_key();
    let signers = verification.signers.iter();
    let signers = String::from_iter(signers.map(|signer| describe_signer(signer, own.as_deref())));
    let commits = Vec::from_iter(verification.anchors.iter().map(|it| short(it)));
    let anchor = match &verification.anchor {
        Some(_) => format!(
            "It has only grown since commit {}.",
            commits.join(" and commit ")
        ),
        None => "It had no anchor, so an older copy or swapped signers would pass too; \
                 --against GIT_REV rules those out."
            .to_owned(),
    };
    format!(
        "The ledger in {dir} verifies: {}.\n{signers}{anchor}\n{notes}",
        count(rows)
    )
}

fn describe_signer(signer: &Signer, own: Option<&str>) -> String {
    let whose = if own == Some(&signer.key) {
        "your key"
    } else {
        "not your key"
    };
    let who = format!("{} {}", short(&signer.key), signer.name);
    format!(
        "  {} signed by {} ({whose})\n",
        count(signer.rows),
        who.trim_end()
    )
}

fn count(rows: u64) -> String {
    format!("{rows} row{}", if rows == 1 { "" } else { "s" })
}

fn show(ledger: &Ledger, wanted: Option<&str>, kind: Option<&str>, common: &Common) -> Result<()> {
    let mut rows = ledger.rows()?;
    rows.retain(|row| kind.is_none_or(|kind| row.kind == kind));
    if let Some(wanted) = wanted {
        let by_hash = |row: &&Row| wanted.len() >= 6 && row.hash.to_string().starts_with(wanted);
        let row = (rows.iter().find(|row| wanted.parse() == Ok(row.number)))
            .or_else(|| rows.iter().find(by_hash))
            .with_context(|| {
                format!("there is no row {wanted}; `siftloop ledger show` lists them")
            })?;
        return common.emit(row, || format!("{:#}", json!(row)));
    }
    if rows.is_empty() {
        eprintln!("No such rows are in {}.", ledger.dir().display());
    }
    rows.into_iter()
        .try_for_each(|row| common.emit(&row, || describe_row(&row)))
}

/// A body that has a `summary` is shown by it.
fn describe_row(row: &Row) -> String {
    #[derive(serde::Deserialize)]
    struct Summarised {
        summary: String,
    }

    let gist = match row.parse::<Summarised>() {
        Ok(it) => it.summary.replace('\n', " "),
        Err(_) => clip(&row.body.to_string(), 80),
    };
    let time = row.time.strftime("%F %TZ");
    format!(
        "{:>4}  {}  {time}  {:<11}  {gist}",
        row.number,
        row.hash.short(),
        row.kind
    )
}
