//! `siftloop leak-scan`.

use std::path::{Path, PathBuf};

use crate::common::{Common, Exit};
use anyhow::Result;
use serde::Serialize;

use rewriter::leaks::scan::{IGNORE_FILE, MARKER, Scanner};
use rewriter::leaks::{Leak, sources};

/// Find secrets, and evidence files and answers outside the dataset; exit 1 if there are any
#[derive(Debug, clap::Args)]
#[command(
    after_help = "Examples:\n  siftloop leak-scan                             what is staged\n  siftloop leak-scan --range origin/main..HEAD   what a push would publish\n  siftloop leak-scan docs/ README.md"
)]
pub struct Args {
    /// Files and folders to scan, in place of the staged changes
    pub paths: Vec<PathBuf>,
    /// Scan every file version that these commits add
    #[arg(long, value_name = "A..B", conflicts_with = "paths")]
    pub range: Option<String>,
    /// Scan the staged changes, which is the default
    #[arg(long, conflicts_with_all = ["paths", "range"])]
    pub staged: bool,
}

#[derive(Serialize)]
struct Located<'a> {
    file: String,
    #[serde(flatten)]
    leak: &'a Leak,
}

#[derive(Serialize)]
struct Summary<'a> {
    files: usize,
    /// False if there was no suite, and so no key to take answers from.
    answers_checked: bool,
    findings: Vec<Located<'a>>,
}

pub fn run(args: Args, common: &Common) -> Result<Exit> {
    let here = std::env::current_dir()?;
    // Only the default suite may be absent: one that was named and is missing is an error.
    let has_suite = common.suite.exists() || common.suite != Path::new("siftloop.yaml");
    let suite = has_suite.then(|| common.load()).transpose()?;
    let root = suite.as_ref().map_or(&here, |suite| &suite.root);
    let scanner = Scanner::new(suite.as_ref(), root, &common.registry)?;
    let scanned = match &args.range {
        Some(range) => sources::range(&scanner, root, range)?,
        None if args.paths.is_empty() => sources::staged(&scanner, root)?,
        None => sources::paths(&scanner, &args.paths)?,
    };
    let mut summary = Summary {
        files: scanned.len(),
        answers_checked: has_suite,
        findings: Vec::new(),
    };
    for (path, leaks) in &scanned {
        let file = path.strip_prefix(&here).unwrap_or(path).display();
        summary.findings.extend(leaks.iter().map(|leak| Located {
            file: file.to_string(),
            leak,
        }));
    }
    common.emit(&summary, || describe(&summary))?;
    Ok(Exit::unless(!summary.findings.is_empty()))
}

fn describe(summary: &Summary) -> String {
    let line = |Located { file, leak }: &Located| match leak.line {
        0 => format!("{file}: {leak}"),
        line => format!("{file}:{line}: {leak}: {}", leak.masked),
    };
    let mut lines: Vec<String> = summary.findings.iter().map(line).collect();
    lines.push(format!(
        "Files scanned: {}. Leaks: {}.",
        summary.files,
        lines.len()
    ));
    if !summary.findings.is_empty() {
        lines.push(format!(
            "Remove each, and revoke any secret that was shared. If one is meant, put `{MARKER}` \
             on its line, or list its file in {IGNORE_FILE}."
        ));
    }
    if !summary.answers_checked {
        lines.push("There is no suite here, so no answers were looked for.".to_owned());
    }
    lines.join("\n")
}
