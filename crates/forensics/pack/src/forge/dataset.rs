//! Writes a forged suite, and makes its evidence again from the manifest.

use crate::{ReportKey, Verdict};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;
use suite::{CaseLine, Digest, Split, Suite, text};

use crate::forge::compose::{Composition, Episode, Part, Plot, Standing};
use crate::forge::deck::{Card, Difficulty, LARGEST_SIZE, Settings, deal};
use crate::forge::manifest::{self, Entry, Manifest};
use crate::forge::scaffold::{scaffold, write, write_cases};
use crate::forge::scenario::{self, Scenario, Stage, Twin};
use crate::forge::sources::Files;

/// Holds the digest of the manifest that the evidence beside it was checked against.
const STAMP: &str = "evidence/.forged";
const IGNORED: &str = "# Made from manifest.json on first use.\n/evidence/case-*/\n/evidence/.*\n";

/// Writes the suite that ships with siftloop into `dir`.
pub fn starter(dir: &Path, registry: &suite::Registry) -> Result<Suite> {
    forge(dir, &Settings::default(), registry)
}

/// Writes a complete suite into `dir`: Protocol SIFT, and forged cases with their keys.
pub fn forge(dir: &Path, settings: &Settings, registry: &suite::Registry) -> Result<Suite> {
    let scenarios = scenario::load(settings.scenarios.as_deref())?;
    let own: Vec<_> = scenarios.iter().filter(|one| one.is_own).collect();
    own.iter()
        .try_for_each(|scenario| rehearse(scenario, &scenarios))?;
    let cards = deal(settings, &scenarios)?;
    scaffold(dir)?;

    let dataset = dir.join("dataset");
    // Earlier versions wrote three digits, so evidence that they left behind is never in the way.
    let width = cards.len().to_string().len().max(4);
    let make = |(index, card)| write_case(&dataset, format!("case-{:0width$}", index + 1), card);
    let made: Vec<_> = cards
        .par_iter()
        .enumerate()
        .map(make)
        .collect::<Result<_>>()?;
    let (cases, entries): (Vec<_>, Vec<_>) = made.into_iter().unzip();
    for scenario in &own {
        let copy = dataset.join(format!("scenarios/{}.yaml", scenario.name()));
        write(&copy, &scenario.source)?;
    }
    let manifest = Manifest {
        forge: manifest::FORMAT,
        settings: Settings {
            scenarios: (!own.is_empty()).then(|| "scenarios".into()),
            ..settings.clone()
        },
        cases: entries,
    };
    let manifest = serde_json::to_string_pretty(&manifest)? + "\n";
    write(&dataset.join(manifest::FILE), &manifest)?;
    write(&dataset.join(STAMP), Digest::of(&manifest).to_string())?;
    write(&dataset.join(".gitignore"), IGNORED)?;
    write_cases(dir, &cases, registry)
}

/// Forges every form of a scenario, so that a fault in it shows before anything is written.
fn rehearse(scenario: &Scenario, all: &[Scenario]) -> Result<()> {
    for procedure in 0..scenario.procedures.len() {
        for (verdict, seed) in Verdict::ALL.into_iter().zip(0..) {
            if verdict == Verdict::Inconclusive && scenario.inconclusive.is_empty() {
                continue;
            }
            let part = Part {
                procedure,
                twin: Twin::hostile_if(verdict == Verdict::Malice),
                has_terms: !scenario.terms.is_empty(),
                ..Part::new(scenario, Split::Train, 0)
            };
            let plot = match scenario.stage {
                Stage::Whole => Plot::Single(part),
                _ => Plot::Composed(day_around(part, all)),
            };
            Card {
                plot,
                verdict,
                split: Split::Train,
                difficulty: Difficulty::Easy,
                size: 1,
                seed,
            }
            .forge()?;
        }
    }
    Ok(())
}

/// The smallest day in which a stage can be played.
fn day_around<'a>(part: Part<'a>, all: &'a [Scenario]) -> Composition<'a> {
    let entry = all.iter().find(|one| one.stage == Stage::Entry);
    let mut episode = Episode::of(Vec::from_iter(
        entry.map(|entry| Part::new(entry, Split::Train, 0)),
    ));
    episode.standing = Standing::Open;
    match part.scenario.stage {
        Stage::Change => episode.change = Some(part),
        _ => episode.parts.push(part),
    }
    Composition {
        hosts: 2,
        incident: vec![episode],
        others: Vec::new(),
        elsewhere: Vec::new(),
        missing: None,
    }
}

fn write_case(dataset: &Path, id: String, card: &Card) -> Result<((CaseLine, ReportKey), Entry)> {
    let forged = card.forge()?;
    let evidence = Path::new("evidence").join(&id);
    write_files(&dataset.join(&evidence), &forged.files)?;
    let entry = Entry::new(id.clone(), card, &forged);
    let line = CaseLine {
        id,
        prompt: forged.prompt,
        evidence: Some(evidence),
        split: Some(card.split),
        group: Some(card.plot.group()),
        skills: forged.skills.into_iter().map(str::to_owned).collect(),
        ..CaseLine::default()
    };
    Ok(((line, forged.key), entry))
}

fn write_files(folder: &Path, files: &Files) -> Result<()> {
    files
        .iter()
        .try_for_each(|(name, bytes)| write(&folder.join(name), bytes))
}

/// Makes whatever evidence of a forged suite is missing, and checks it against the manifest. For
/// any other suite, and when nothing is missing, it does nothing.
pub fn ensure_evidence(suite_file: &Path, registry: &suite::Registry) -> Result<()> {
    // Whoever loads the suite next reports a faulty one.
    let Ok((_, config)) = Suite::load_config(suite_file, registry) else {
        return Ok(());
    };
    let file = config.cases.with_file_name(manifest::FILE);
    let dataset = file.parent().unwrap_or(Path::new("/"));
    let Some((manifest, stamp)) = read_manifest(&file)? else {
        return Ok(());
    };
    let folder = |entry: &Entry| dataset.join("evidence").join(&entry.id);
    let is_checked = std::fs::read_to_string(dataset.join(STAMP)).is_ok_and(|old| old == stamp);
    let is_due = |entry: &Entry| !is_checked || !folder(entry).is_dir();
    if !manifest.cases.iter().any(is_due) {
        return Ok(());
    }
    let own = manifest
        .settings
        .scenarios
        .as_ref()
        .map(|own| dataset.join(own));
    let scenarios = scenario::load(own.as_deref())?;
    let cards = deal(&manifest.settings, &scenarios)?;
    let due = manifest
        .cases
        .par_iter()
        .zip(&cards)
        .filter(|(entry, _)| is_due(entry));
    due.try_for_each(|(entry, card)| restore(&folder(entry), entry, card))
        .with_context(|| format!("cannot make the evidence that {} lists", file.display()))?;
    suite::atomic::write(&dataset.join(STAMP), stamp)
}

/// The manifest and its digest, unless the file is missing or some other tool's.
fn read_manifest(file: &Path) -> Result<Option<(Manifest, String)>> {
    if !file.is_file() {
        return Ok(None);
    }
    let source = text::read(file, 256 * text::MIB)?;
    let opening = source.trim_start().trim_start_matches('{').trim_start();
    if !opening.starts_with("\"forge\"") {
        return Ok(None);
    }
    let manifest: Manifest = text::parse_json(file, 1, &source)?;
    let is_plain = |entry: &Entry| {
        entry
            .id
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || c == '-')
    };
    ensure!(
        manifest.forge == manifest::FORMAT
            && manifest.cases.len() == manifest.settings.cases as usize
            && (1..=LARGEST_SIZE).contains(&manifest.settings.size)
            && manifest.cases.iter().all(is_plain),
        "{} is not as this siftloop writes it; restore the file, or upgrade siftloop",
        file.display()
    );
    Ok(Some((manifest, Digest::of(&source).to_string())))
}

fn restore(folder: &Path, entry: &Entry, card: &Card) -> Result<()> {
    if folder.is_dir() {
        ensure!(
            manifest::digest_folder(folder)? == entry.sha256,
            "{} differs from the manifest; delete the `case-*` folders there to have them made again",
            folder.display()
        );
        return Ok(());
    }
    let files = card.forge()?.files;
    ensure!(
        manifest::digest(&files) == entry.sha256,
        "this siftloop forges {} differently, so its key would not fit; copy the evidence from \
         where it was forged, use that siftloop, or forge a new suite",
        entry.id
    );
    let shelf = folder.parent().unwrap_or(folder);
    fs_err::create_dir_all(shelf)?;
    let partial = tempfile::Builder::new()
        .prefix(suite::atomic::PARTIAL)
        .tempdir_in(shelf)?;
    let made = partial.path().join(&entry.id);
    write_files(&made, &files)?;
    match fs_err::rename(made, folder) {
        // Another process was quicker, with the same bytes.
        Err(_) if folder.is_dir() => Ok(()),
        outcome => Ok(outcome?),
    }
}
