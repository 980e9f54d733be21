//! `siftloop import evtx`: a suite from a folder of labelled Windows event logs.

use pack::{ReportKey, Verdict};
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path, PathBuf};

use crate::common::{Common, Exit};
use anyhow::{Context, Result, ensure};
use evidence::indicators::attack::{self, Catalogue};
use evidence::{EvidenceFile, Format};
use serde_json::json;
use suite::key::OneOrMany;
use suite::sheet::{self, Sheet};
use suite::{CaseLine, Digest, InputError, Split, text};

const LABELS: &str = "labels.tsv";
const MAX_LABEL_BYTES: u64 = 16 * text::MIB;
const COLUMNS: &str = "the first line names the columns `file`, `verdict`, `techniques` and optionally `split`, with tabs between";
const PROMPT: &str = "Examine the Windows event log under evidence/. Decide whether it records malicious activity, and if so by which ATT&CK techniques.";

#[derive(Debug, clap::Args)]
#[command(
    after_help = "labels.tsv has the columns `file`, `verdict`, `techniques` and optionally `split`.\n\nExample:\n  siftloop import evtx logs/ --out suite && cd suite && siftloop loop"
)]
pub struct Args {
    /// The folder with the logs and labels.tsv
    dir: PathBuf,
    /// The folder to write the suite into
    #[arg(long, value_name = "SUITE_DIR")]
    out: PathBuf,
}

/// One line of the labels, checked.
struct Label {
    file: String,
    log: EvidenceFile,
    id: String,
    content: Digest,
    key: ReportKey,
    split: Option<Split>,
}

/// A cause and its remedy.
type Fault = (String, &'static str);

pub fn run(args: Args, common: &Common) -> Result<Exit> {
    let labels = read_labels(&args.dir)?;
    pack::forge::scaffold(&args.out)?;
    let evidence = args.out.join("dataset/evidence");
    fs_err::create_dir_all(&evidence)?;
    let mut origins = BTreeMap::new();
    let mut cases = Vec::new();
    let groups = groups(&labels);
    for label in labels {
        let name = format!("{}.evtx", label.id);
        fs_err::copy(&label.log.path, evidence.join(&name))?;
        origins.insert(label.id.clone(), label.file);
        let case = CaseLine {
            id: label.id,
            prompt: PROMPT.to_owned(),
            evidence: Some(Path::new("evidence").join(name)),
            split: label.split,
            group: groups
                .contains(&label.content)
                .then(|| label.content.short()),
            ..CaseLine::default()
        };
        cases.push((case, label.key));
    }
    fs_err::write(
        args.out.join("dataset/origins.json"),
        serde_json::to_string_pretty(&origins)? + "\n",
    )?;
    let suite = pack::forge::write_cases(&args.out, &cases, &common.registry)?;
    let held_out = suite
        .cases
        .iter()
        .filter(|case| case.split == Split::Holdout)
        .count();
    common.emit(
        &json!({"suite": suite.file, "cases": cases.len(), "holdout": held_out}),
        || {
            format!(
                "Imported {} logs, {held_out} of them held out.\nNext: siftloop loop --suite {}",
                cases.len(),
                args.out.join("siftloop.yaml").display()
            )
        },
    )?;
    Ok(Exit::Done)
}

/// The contents that several logs have, and whose copies can be kept on one side of the split.
/// Public collections do hold copies, so labels that disagree about one get a warning and stand.
fn groups(labels: &[Label]) -> BTreeSet<Digest> {
    let mut copies: BTreeMap<Digest, Vec<&Label>> = BTreeMap::new();
    for label in labels {
        copies.entry(label.content).or_default().push(label);
    }
    copies.retain(|_, copies| {
        let files: Vec<_> = copies.iter().map(|label| label.file.escape_debug().to_string()).collect();
        let sides: BTreeSet<_> = copies.iter().filter_map(|label| label.split).collect();
        if copies.iter().any(|label| label.key.verdict != copies[0].key.verdict) {
            eprintln!("warning: {} are the same log with different verdicts, so no agent can get all right", files.join(" and "));
        }
        if sides.len() > 1 {
            eprintln!("warning: {} are the same log on both sides of the split, so it is both learnt and tested", files.join(" and "));
        }
        copies.len() > 1 && sides.len() < 2
    });
    copies.into_keys().collect()
}

fn read_labels(dir: &Path) -> Result<Vec<Label>> {
    let path = dir.join(LABELS);
    let text = text::read_exact(&path, MAX_LABEL_BYTES)
        .with_context(|| format!("{} needs a {LABELS}, in which {COLUMNS}", dir.display()))?;
    let is_header = |cells: &[String]| {
        ["file", "verdict"]
            .iter()
            .any(|it| sheet::column(cells, it).is_some())
    };
    let Sheet { header, rows, .. } = Sheet::parse(&path, &text, is_header)?.unwrap_or_default();
    let column = |name: &str| sheet::column(&header, name);
    let needed = |name: &str| {
        column(name).ok_or_else(|| {
            InputError::new(&path, 1, format!("there is no column `{name}`"), COLUMNS)
        })
    };
    let columns = [
        Some(needed("file")?),
        Some(needed("verdict")?),
        Some(needed("techniques")?),
        column("split"),
    ];
    let mut labels: Vec<Label> = Vec::new();
    let mut lines = BTreeMap::new();
    for (line, record) in rows {
        let at_line = |(cause, remedy): Fault| InputError::new(&path, line, cause, remedy);
        if record
            .iter()
            .skip(header.len())
            .any(|cell| !cell.is_empty())
        {
            return Err(at_line((
                "the line has more cells than the first".to_owned(),
                "put commas, not tabs, between techniques",
            ))
            .into());
        }
        let cells = columns.map(|column| {
            column
                .and_then(|column| record.get(column))
                .map_or("", String::as_str)
        });
        let label = Label::of(dir, cells).map_err(at_line)?;
        if let Some(first) = lines.insert(label.id.clone(), line) {
            let cause = format!("`{}` is already on line {first}", label.file);
            return Err(at_line((cause, "keep one line for it, with all its techniques")).into());
        }
        labels.push(label);
    }
    ensure!(
        !labels.is_empty(),
        InputError::new(&path, 1, "it lists no log", "add a line for each log")
    );
    Ok(labels)
}

impl Label {
    fn of(dir: &Path, [file, verdict, techniques, split]: [&str; 4]) -> Result<Self, Fault> {
        let verdict: Verdict = verdict
            .parse()
            .map_err(|cause| (cause, "correct the verdict"))?;
        let split = (!split.is_empty())
            .then(|| split.parse())
            .transpose()
            .map_err(|cause| (cause, "correct the split, or leave it empty"))?;
        let techniques = technique_ids(techniques)?;
        // An attack without technique labels is unlabelled, not free of techniques.
        let is_scored = verdict == Verdict::NonMalice || !techniques.is_empty();
        let relative = PathBuf::from(file.replace('\\', "/").trim_start_matches("./"));
        if file.is_empty()
            || relative
                .components()
                .any(|part| !matches!(part, Component::Normal(_)))
        {
            return Err((
                format!("`{file}` names no file inside the folder"),
                "give the log's path from the folder of the labels",
            ));
        }
        let unreadable = |error: &dyn std::fmt::Display| {
            (
                error.to_string(),
                "correct the file's name, or remove the line",
            )
        };
        let log = EvidenceFile::open(&dir.join(&relative)).map_err(|error| unreadable(&error))?;
        if log.format != Format::Evtx {
            return Err((
                format!("`{file}` is no Windows event log"),
                "export the log as .evtx, or remove the line",
            ));
        }
        let content = evidence::hashes(&log)
            .map(|hashes| Digest::of(hashes.sha256))
            .map_err(|error| unreadable(&error))?;
        let key = ReportKey {
            verdict: Some(verdict),
            techniques: is_scored.then_some(techniques),
            ..ReportKey::default()
        };
        Ok(Self {
            file: file.to_owned(),
            log,
            id: opaque_id(&relative),
            content,
            key,
            split,
        })
    }
}

/// A log's name often gives the answer away, so its case is named by a hash, unless it is one.
fn opaque_id(file: &Path) -> String {
    let name = file.with_extension("").display().to_string();
    if (8..=64).contains(&name.len()) && name.chars().all(|letter| letter.is_ascii_hexdigit()) {
        return name;
    }
    format!("log-{}", Digest::of_json(&file).short())
}

fn technique_ids(cell: &str) -> Result<Vec<OneOrMany>, Fault> {
    let words = cell
        .split([',', ';', '|', ' ', '\n'])
        .filter(|word| !matches!(*word, "" | "-"));
    let known = |word: &str| {
        let id = attack::parse_id(word).filter(|id| Catalogue::bundled().get(id).is_some());
        id.map(OneOrMany::One).ok_or_else(|| {
            (
                format!("`{word}` is no ATT&CK technique"),
                "write ids such as T1059.001, with commas between",
            )
        })
    };
    words.map(known).collect()
}
