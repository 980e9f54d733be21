//! Disk images through The Sleuth Kit, which reads them without mounting.

use std::ffi::OsString;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use evidence::{Event, EvidenceFile, Format, Records};
use serde::Serialize;

use crate::mcp::bounds::{Bounds, Input};
use crate::mcp::program::{Finished, SLEUTHKIT, Workbench, arguments};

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

/// The path and the name of each later segment of a split image.
pub fn later_segments(first: &EvidenceFile) -> Vec<(PathBuf, String)> {
    let extension = first.path.extension().unwrap_or_default().to_string_lossy();
    let segments = later_extensions(&extension).into_iter().map(|extension| {
        let name = Path::new(&*first.name).with_extension(&extension);
        (
            first.path.with_extension(extension),
            name.to_string_lossy().into_owned(),
        )
    });
    segments
        .take_while(|(path, _)| path.symlink_metadata().is_ok())
        .collect()
}

/// Adds the later segments of a split image, which The Sleuth Kit opens by itself, so that they too
/// are hashed and held to the bounds.
pub fn add_segments(input: &mut Input, bounds: &Bounds) -> Result<()> {
    for (_, name) in later_segments(input.file()?) {
        input.files.extend(bounds.input(&name)?.files);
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

#[derive(Serialize)]
pub struct Volume {
    /// In sectors, as the other tools take it.
    pub start_sector: u64,
    sectors: Option<u64>,
    description: String,
    pub filesystem: Option<String>,
}

/// One image, and the place where programs read it.
pub struct Disk<'a> {
    image: &'a EvidenceFile,
    workbench: &'a mut Workbench,
}

impl<'a> Disk<'a> {
    pub fn new(image: &'a EvidenceFile, workbench: &'a mut Workbench) -> Self {
        Self { image, workbench }
    }

    /// Runs a program of The Sleuth Kit as `program -i TYPE before.. IMAGE after..`.
    pub fn run(&mut self, program: &str, before: &[&str], after: &[&str]) -> Result<Finished> {
        let mut list = arguments!["-i", image_type(self.image)?];
        list.extend(before.iter().map(OsString::from));
        list.push(self.image.path.clone().into());
        list.extend(after.iter().map(OsString::from));
        self.workbench.run(&SLEUTHKIT, program, &list)
    }

    /// The partitions, or the whole image as one volume.
    pub fn volumes(&mut self) -> Result<Vec<Volume>> {
        let table = fs_err::read(self.run("mmls", &["-a"], &[])?.stdout)?;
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
            let probe = self.run("fsstat", &["-t", "-o", &start_sector.to_string()], &[])?;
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
            self.image.name
        );
        Ok(volumes)
    }

    /// The rows of a volume's bodyfile, and the failure that ended it early. A damaged folder costs the
    /// rest of the walk, not what came before it.
    pub fn listing(&mut self, start: u64) -> Result<(Records<Event>, Option<String>)> {
        let listing = self.run("fls", &["-r", "-m", "/", "-o", &start.to_string()], &[])?;
        let mut body = EvidenceFile::named(&listing.stdout, &self.image.name)?;
        body.format = Format::Bodyfile;
        match listing.failure {
            Some(failure) if body.size == 0 => bail!(failure),
            failure => Ok((body.events(), failure)),
        }
    }

    /// A temporary copy of one file, which may be a deleted one.
    pub fn content(&mut self, start: u64, inode: &str) -> Result<PathBuf> {
        self.run("icat", &["-r", "-o", &start.to_string()], &[inode])?
            .succeeded()
    }
}
