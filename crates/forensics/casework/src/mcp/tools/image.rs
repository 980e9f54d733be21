//! Disk images through The Sleuth Kit, which reads them without mounting.

use std::ffi::OsString;
use std::os::unix::fs::FileExt;
use std::path::Path;

use anyhow::{Result, bail, ensure};
use evidence::{Event, EvidenceFile, Format};
use serde::Serialize;

use super::Job;
use crate::mcp::bounds::{Bounds, Input};
use crate::mcp::program::{Finished, SLEUTHKIT, arguments};

/// The extensions that follow the first one of a split image: `002` after `001`, `ab` after `aa`,
/// and after `E01` those up to `E99`, and then `EAA`.
fn later_extensions(first: &str) -> Vec<String> {
    let pairs = |letters: std::ops::RangeInclusive<char>| {
        let firsts = letters.clone();
        firsts.flat_map(move |one| letters.clone().map(move |two| format!("{one}{two}")))
    };
    match first.as_bytes() {
        b"00" | b"01" | b"000" | b"001" => {
            let numbers = (1..10_000).skip(first.ends_with('1').into());
            (numbers.map(|number| format!("{number:0width$}", width = first.len()))).collect()
        }
        b"aa" => pairs('a'..='z').skip(1).collect(),
        [letter, b'0', b'1'] if letter.is_ascii_alphabetic() => {
            let letter = char::from(*letter);
            let (a, z) = if letter.is_lowercase() {
                ('a', 'z')
            } else {
                ('A', 'Z')
            };
            let numbered = (2..100).map(|number| format!("{letter}{number:02}"));
            let lettered =
                (letter..=z).flat_map(|one| pairs(a..=z).map(move |rest| format!("{one}{rest}")));
            numbered.chain(lettered).collect()
        }
        _ => Vec::new(),
    }
}

/// Adds the later segments of a split image, which The Sleuth Kit opens by itself, so that they too
/// are hashed and held to the bounds.
pub fn add_segments(input: &mut Input, bounds: &Bounds) -> Result<()> {
    let first = input.file()?.clone();
    let extension = first.path.extension().unwrap_or_default().to_string_lossy();
    for extension in later_extensions(&extension) {
        if first
            .path
            .with_extension(&extension)
            .symlink_metadata()
            .is_err()
        {
            break;
        }
        let name = Path::new(&*first.name).with_extension(extension);
        input
            .files
            .extend(bounds.input(&name.to_string_lossy())?.files);
    }
    Ok(())
}

/// Raw or E01, and never a virtual disk, whose descriptor could name files elsewhere.
pub fn image_type(file: &EvidenceFile) -> Result<&'static str> {
    let mut magic = [0; 3];
    fs_err::File::open(&file.path)?
        .file()
        .read_at(&mut magic, 0)?;
    Ok(if &magic == b"EVF" { "ewf" } else { "raw" })
}

/// Runs a program of The Sleuth Kit as `program -i TYPE before.. IMAGE after..`.
pub fn sleuthkit(
    job: &mut Job<'_>,
    program: &str,
    before: &[&str],
    after: &[&str],
) -> Result<Finished> {
    let image = job.input.file()?;
    let mut list = arguments!["-i", image_type(image)?];
    list.extend(before.iter().map(OsString::from));
    list.push(image.path.clone().into());
    list.extend(after.iter().map(OsString::from));
    job.workbench.run(&SLEUTHKIT, program, &list)
}

#[derive(Serialize)]
pub struct Volume {
    /// In sectors, as the other tools take it.
    start_sector: u64,
    sectors: Option<u64>,
    description: String,
    filesystem: Option<String>,
}

/// The partitions, or the whole image as one volume.
pub fn volumes(job: &mut Job<'_>) -> Result<Vec<Volume>> {
    let table = fs_err::read(sleuthkit(job, "mmls", &["-a"], &[])?.stdout)?;
    let partition = |line: &str| {
        let words: Vec<_> = line.split_whitespace().collect();
        let [_, _, start, _, length, description @ ..] = &words[..] else {
            return None;
        };
        Some((
            start.parse().ok()?,
            Some(length.parse().ok()?),
            description.join(" "),
        ))
    };
    let mut spans: Vec<_> = String::from_utf8_lossy(&table)
        .lines()
        .filter_map(partition)
        .collect();
    if spans.is_empty() {
        spans.push((0_u64, None, "the whole image".to_owned()));
    }
    let mut volumes = Vec::new();
    for (start_sector, sectors, description) in spans {
        let probe = sleuthkit(job, "fsstat", &["-t", "-o", &start_sector.to_string()], &[])?;
        let name = probe
            .succeeded()
            .ok()
            .map(fs_err::read_to_string)
            .transpose()?;
        let filesystem = name.map(|name| name.trim().to_owned());
        volumes.push(Volume {
            start_sector,
            sectors,
            description,
            filesystem,
        });
    }
    ensure!(
        volumes
            .iter()
            .any(|volume| volume.filesystem.is_some() || volume.sectors.is_some()),
        "{} holds no partition table or file system that The Sleuth Kit knows; it reads raw and E01 images",
        job.input.file()?.name
    );
    Ok(volumes)
}

/// The volume that was asked for, or each one that has a file system.
pub fn chosen_volumes(job: &mut Job<'_>, start_sector: Option<u64>) -> Result<Vec<u64>> {
    if let Some(start_sector) = start_sector {
        return Ok(vec![start_sector]);
    }
    let readable = volumes(job)?
        .into_iter()
        .filter(|volume| volume.filesystem.is_some());
    Ok(readable.map(|volume| volume.start_sector).collect())
}

/// Hands over each row of the volumes' bodyfiles.
pub fn walk(
    job: &mut Job<'_>,
    start_sector: Option<u64>,
    mut visit: impl FnMut(&mut Job<'_>, u64, Event) -> Result<()>,
) -> Result<()> {
    for start in chosen_volumes(job, start_sector)? {
        let listing = sleuthkit(
            job,
            "fls",
            &["-r", "-m", "/", "-o", &start.to_string()],
            &[],
        )?;
        let mut body = EvidenceFile::named(&listing.stdout, &job.input.file()?.name)?;
        body.format = Format::Bodyfile;
        match listing.failure {
            Some(failure) if body.size == 0 => bail!(failure),
            // A damaged folder costs the rest of the walk, not what came before it.
            Some(failure) => {
                job.sink.execution.damaged += 1;
                job.sink.execution.problems.push(failure);
            }
            None => {}
        }
        for row in body.events() {
            if let Some(row) = job.sink.keep(row) {
                visit(job, start, row)?;
            }
        }
    }
    Ok(())
}
