//! Scans by YARA rules, through YARA's own program, and where the rules of any scan come from.

use std::collections::HashMap;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::symlink;
use std::path::Path;
use std::sync::LazyLock;

use crate::findings::Class;
use anyhow::{Context, Result, ensure};
use evidence::{EvidenceFile, Listed};
use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use suite::text;

use super::{Job, Reader};
use crate::mcp::Settings;
use crate::mcp::bounds::{Bounds, Input};
use crate::mcp::program::{Package, YARA, arguments};

/// Rule texts, each after the name of its origin.
pub(super) type Texts = Vec<(String, String)>;

/// The rules of a call: its own text, a path in the evidence, or else the server's rules.
pub(super) fn rule_texts(
    given: Option<&str>,
    default: Option<&Path>,
    extensions: &[&str],
    bounds: &Bounds,
) -> Result<Texts> {
    match given {
Some(rules) if rules.contains(['\n', '{']) => Ok(vec![("the rule text".to_owned(), rules.to_owned())]),
Some(path) => {
let files = bounds.input(path)?.files.into_iter();
let listed = files.map(|file| Listed { name: file.name.to_string(), path: file.path });
texts_of(listed.collect(), extensions)
}
None => texts_at(default.context(
"no rules were given; pass their text as `rules`, or start the server with --sigma or --yara",
)?, extensions),
}
}

/// The rules of a file or folder that the user named.
pub(super) fn texts_at(path: &Path, extensions: &[&str]) -> Result<Texts> {
    texts_of(evidence::list(path).collect::<Result<_, _>>()?, extensions)
}

fn texts_of(files: Vec<Listed>, extensions: &[&str]) -> Result<Texts> {
    let is_alone = files.len() == 1;
    let is_rule_file = |name: &str| {
        extensions
            .iter()
            .any(|end| name.to_lowercase().ends_with(end))
    };
    let texts: Texts = (files
        .iter()
        .filter(|file| is_alone || is_rule_file(&file.name)))
    .map(|file| {
        Ok((
            file.name.to_string(),
            text::read(&file.path, 64 * text::MIB)?,
        ))
    })
    .collect::<Result<_>>()?;
    ensure!(
        !texts.is_empty(),
        "the rules' folder holds no {} file",
        extensions.join(" or ")
    );
    Ok(texts)
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Yara {
    /// YARA rules as text, or their path in the evidence; by default the server's rules.
    rules: Option<String>,
    #[serde(skip_deserializing)]
    #[schemars(skip)]
    texts: Texts,
}

#[derive(Serialize)]
struct YaraHit<'a> {
    rule: &'a str,
    path: &'a str,
    match_count: u64,
    /// The first few.
    matches: Vec<YaraMatch>,
}

#[derive(Serialize)]
struct YaraMatch {
    offset: u64,
    identifier: String,
    data: String,
}

impl YaraMatch {
    /// Reads `0x1f:$name: data`.
    fn parse(line: &str) -> Option<Self> {
        let (offset, rest) = line.strip_prefix("0x")?.split_once(':')?;
        let (identifier, data) = rest.split_once(':')?;
        Some(Self {
            offset: u64::from_str_radix(offset, 16).ok()?,
            identifier: identifier.to_owned(),
            data: text::clip(data.trim_start(), 200),
        })
    }
}

impl Reader for Yara {
    const NAME: &str = "yara_scan";
    const DESCRIPTION: &str = "The files that match YARA rules, with the strings that matched. A match suggests malware; it does not prove it.";

    fn package(_: &Input) -> Option<&'static Package> {
        Some(&YARA)
    }

    fn prepare(&mut self, _: &mut Input, bounds: &Bounds, settings: &Settings) -> Result<()> {
        static INCLUDE: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r#"include[ \t]+""#).expect("the pattern is valid"));
        let (given, default) = (self.rules.take(), settings.yara.as_deref());
        self.texts = rule_texts(given.as_deref(), default, &[".yar", ".yara"], bounds)?;
        // YARA takes an empty file, and its silence would pass for a clean scan.
        let has_rule = self
            .texts
            .iter()
            .any(|(_, text)| text.contains("condition"));
        ensure!(
            has_rule,
            "no YARA rule was given: a rule needs a `condition`"
        );
        for (origin, text) in &self.texts {
            ensure!(
                !INCLUDE.is_match(text),
                "{origin} has an `include`, which could read outside the evidence; give the included rules themselves"
            );
        }
        Ok(())
    }

    fn read(&self, job: &mut Job<'_>) -> Result<()> {
        let files = list_targets(job)?;
        // One thread, so that the records come in the same order each time.
        let mut list = arguments![
            "--print-strings",
            "--no-warnings",
            "--threads=1",
            "--scan-list"
        ];
        for (number, (_, text)) in self.texts.iter().enumerate() {
            fs_err::write(
                job.workbench.path().join(format!("rules{number}.yar")),
                text,
            )?;
            list.push(format!("set{number}:rules{number}.yar").into());
        }
        list.push("list".into());
        let printed = job.workbench.run(&YARA, "yara", &list)?.succeeded()?;

        let lines = BufReader::new(fs_err::File::open(printed)?).split(b'\n');
        let mut lines = lines.peekable();
        while let Some(line) = lines.next().transpose()? {
            let line = String::from_utf8_lossy(&line);
            let Some((rule, file)) =
                (line.split_once(' ')).and_then(|(rule, path)| Some((rule, files.get(path)?)))
            else {
                continue;
            };
            let mut hit = YaraHit {
                rule,
                path: &file.name,
                match_count: 0,
                matches: Vec::new(),
            };
            while let Some(Ok(line)) = lines.peek()
                && let Some(found) = YaraMatch::parse(&String::from_utf8_lossy(line))
            {
                hit.match_count += 1;
                hit.matches.extend((hit.match_count <= 20).then_some(found));
                lines.next();
            }
            job.sink.locate(Class::YaraHit, &file.name, None, hit)?;
        }
        Ok(())
    }
}

/// Writes the list of files for YARA, and gives them by their line in it. YARA reads and prints
/// names unquoted, so it sees a file with an awkward or repeated path through a numbered link.
fn list_targets<'a>(job: &Job<'a>) -> Result<HashMap<String, &'a EvidenceFile>> {
    let (mut list, mut files) = (String::new(), HashMap::new());
    for (number, file) in job.input.files.iter().enumerate() {
        let is_plain =
            |path: &&str| path.len() < 255 && path.bytes().all(|byte| matches!(byte, b' '..=b'~'));
        let line = match file.path.to_str().filter(is_plain) {
            Some(path) if !files.contains_key(path) => path.to_owned(),
            _ => {
                let link = format!("target-{number}");
                symlink(&file.path, job.workbench.path().join(&link))?;
                link
            }
        };
        list.extend([&line, "\n"]);
        files.insert(line, file);
    }
    fs_err::write(job.workbench.path().join("list"), list)?;
    Ok(files)
}
