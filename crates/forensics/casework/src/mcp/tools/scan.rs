//! Scans by rule: Sigma in this process, and YARA through its own program.

use std::collections::HashMap;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::symlink;
use std::path::Path;
use std::sync::LazyLock;

use crate::findings::Class;
use anyhow::{Context, Result, ensure};
use evidence::EvidenceFile;
use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use suite::text;

use super::{EventRecord, Job, Reader};
use crate::mcp::bounds::{Bounds, Input};
use crate::mcp::program::{Package, YARA, arguments};
use crate::mcp::{Settings, observe};

/// Rule texts, each after the name of its origin.
type Texts = Vec<(String, String)>;

/// The rules of a call: its own text, a path in the evidence, or else the server's rules.
fn rule_texts(
    given: Option<&str>,
    default: Option<&Path>,
    extensions: &[&str],
    bounds: &Bounds,
) -> Result<Texts> {
    let files = match (given, default) {
        (Some(rules), _) if rules.contains(['\n', '{']) => {
            return Ok(vec![("the rule text".to_owned(), rules.to_owned())]);
        }
        (Some(path), _) => bounds.input(path)?.files,
        (None, default) => evidence::files(default.context(
            "no rules were given; pass their text as `rules`, or start the server with --sigma or --yara",
        )?)?,
    };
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
pub struct Sigma {
    /// Sigma rules as YAML text, or their path in the evidence; by default the server's rules.
    rules: Option<String>,
    #[serde(skip_deserializing)]
    #[schemars(skip)]
    texts: Texts,
}

#[derive(Serialize)]
struct SigmaHit<'a> {
    rule: &'a evidence::sigma::Rule,
    #[serde(flatten)]
    event: EventRecord<'a>,
}

impl Reader for Sigma {
    const NAME: &str = "sigma_scan";
    const DESCRIPTION: &str =
        "The events that match Sigma rules, each with the rule and its ATT&CK techniques.";

    fn prepare(&mut self, _: &mut Input, bounds: &Bounds, settings: &Settings) -> Result<()> {
        let (given, default) = (self.rules.take(), settings.sigma.as_deref());
        self.texts = rule_texts(given.as_deref(), default, &[".yml", ".yaml"], bounds)?;
        Ok(())
    }

    fn read(&self, job: &mut Job<'_>) -> Result<()> {
        let texts = self
            .texts
            .iter()
            .map(|(origin, text)| (origin.as_str(), text.as_str()));
        let rules = evidence::sigma::Rules::compile(texts);
        let cause = rules
            .problems
            .first()
            .map_or("a rule needs a `title` and a `detection`", String::as_str);
        ensure!(!rules.is_empty(), "no usable Sigma rule: {cause}");
        for event in job.input.files.iter().flat_map(|file| file.events()) {
            let Some(event) = job.sink.keep(event) else {
                continue;
            };
            for rule in rules.matching(&event) {
                let hit = SigmaHit {
                    rule,
                    event: EventRecord::of(&event),
                };
                job.sink.push(observe::class_of(&event), hit)?;
            }
        }
        job.sink.summarise("rules", rules.len())?;
        job.sink.summarise("rules_skipped", rules.problems.len())?;
        job.sink.summarise(
            "why_skipped",
            &rules.problems[..rules.problems.len().min(10)],
        )
    }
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
