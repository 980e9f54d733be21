//! The tools that read disk images.

use std::collections::BTreeSet;

use crate::findings::Class;
use anyhow::{Result, bail, ensure};
use evidence::Event;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::files::Hashes;
use super::{Job, Reader};
use crate::mcp::Settings;
use crate::mcp::bounds::{Bounds, Input};
use crate::mcp::disk::{Disk, add_segments, image_type};
use crate::mcp::program::{Package, SLEUTHKIT};

fn disk<'a>(job: &'a mut Job<'_>) -> Result<Disk<'a>> {
    Ok(Disk::new(job.input.file()?, job.workbench))
}

/// The volume that was asked for, or each one that has a file system.
fn chosen_volumes(job: &mut Job<'_>, start_sector: Option<u64>) -> Result<Vec<u64>> {
    if let Some(start_sector) = start_sector {
        return Ok(vec![start_sector]);
    }
    let readable = disk(job)?
        .volumes()?
        .into_iter()
        .filter(|volume| volume.filesystem.is_some());
    Ok(readable.map(|volume| volume.start_sector).collect())
}

/// Hands over each row of the volumes' bodyfiles.
fn walk(
    job: &mut Job<'_>,
    start_sector: Option<u64>,
    mut visit: impl FnMut(&mut Job<'_>, u64, Event) -> Result<()>,
) -> Result<()> {
    for start in chosen_volumes(job, start_sector)? {
        let (rows, failure) = disk(job)?.listing(start)?;
        job.sink.execution.damaged += u64::from(failure.is_some());
        job.sink.execution.problems.extend(failure);
        for row in rows {
            if let Some(row) = job.sink.keep(row) {
                visit(job, start, row)?;
            }
        }
    }
    Ok(())
}

/// What the readers of images have in common.
macro_rules! reads_an_image {
    () => {
        fn package(_: &Input) -> Option<&'static Package> {
            Some(&SLEUTHKIT)
        }

        fn prepare(&mut self, input: &mut Input, bounds: &Bounds, _: &Settings) -> Result<()> {
            add_segments(input, bounds)
        }
    };
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct OpenImage {}

impl Reader for OpenImage {
    const NAME: &str = "open_image";
    const DESCRIPTION: &str =
        "The partitions and file systems of a raw or E01 disk image. Nothing is mounted.";
    reads_an_image!();

    fn read(&self, job: &mut Job<'_>) -> Result<()> {
        let image = job.input.file()?;
        job.sink.summarise("image_type", image_type(image)?)?;
        let mut volumes = disk(job)?.volumes()?.into_iter();
        volumes.try_for_each(|volume| job.sink.locate(Class::Text, &image.name, None, volume))
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListFiles {
    /// One volume, by its `start_sector` from `open_image`; all by default.
    start_sector: Option<u64>,
}

impl Reader for ListFiles {
    const NAME: &str = "list_files";
    const DESCRIPTION: &str =
        "Every file of a disk image, deleted ones too, with its inode and times.";
    reads_an_image!();

    fn read(&self, job: &mut Job<'_>) -> Result<()> {
        walk(job, self.start_sector, |job, start, row| {
            job.sink
                .push(Class::Filesystem, row.with("start_sector", start))
        })
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Timeline {
    /// One volume, by its `start_sector` from `open_image`; all by default.
    start_sector: Option<u64>,
}

/// What a timeline says of a file. All of an image's are held, to be sorted.
#[derive(Serialize)]
struct Dated {
    path: Option<String>,
    attribute: Option<String>,
    inode: Option<String>,
    size: Option<u64>,
    deleted: bool,
    start_sector: u64,
}

#[derive(Serialize)]
struct Moment<'a> {
    macb: String,
    #[serde(flatten)]
    file: &'a Dated,
}

impl Reader for Timeline {
    const NAME: &str = "get_filesystem_timeline";
    const DESCRIPTION: &str = "The file times of a disk image in order, each marked as modified, accessed, changed or born (`macb`).";
    reads_an_image!();

    fn read(&self, job: &mut Job<'_>) -> Result<()> {
        const TIMES: [(&str, char); 4] = [
            ("modified", 'm'),
            ("accessed", 'a'),
            ("changed", 'c'),
            ("created", 'b'),
        ];
        let (mut files, mut moments) = (Vec::new(), Vec::new());
        walk(job, self.start_sector, |_, start_sector, row| {
            let times = TIMES.map(|(name, _)| row.get(name)?.parse::<Timestamp>().ok());
            for time in BTreeSet::from_iter(times.into_iter().flatten()) {
                moments.push((time, files.len(), times.map(|one| one == Some(time))));
            }
            let text = |name| row.get(name).map(str::to_owned);
            files.push(Dated {
                path: text("path"),
                attribute: text("attribute"),
                inode: text("inode"),
                size: row.get("size").and_then(|size| size.parse().ok()),
                deleted: row.get("deleted") == Some("true"),
                start_sector,
            });
            Ok(())
        })?;
        moments.sort_unstable();
        let image = &job.input.file()?.name;
        moments.into_iter().try_for_each(|(time, file, marks)| {
            let letters = TIMES.iter().zip(marks);
            let macb = letters.map(|((_, letter), is_now)| if is_now { *letter } else { '.' });
            let (macb, file) = (macb.collect(), &files[file]);
            job.sink
                .locate(Class::Filesystem, image, Some(time), Moment { macb, file })
        })
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ExtractFile {
    /// The file's path inside the image.
    file: Option<String>,
    /// Its inode from `list_files`, in place of `file`. This reaches deleted files and streams.
    inode: Option<String>,
    /// The volume's `start_sector`, needed when the image has several.
    start_sector: Option<u64>,
}

impl ExtractFile {
    fn inode(&self, job: &mut Job<'_>, start: &str) -> Result<String> {
        let inode = match (&self.inode, &self.file) {
            (Some(inode), _) => inode.clone(),
            (None, Some(file)) => {
                let path = format!("/{}", file.replace('\\', "/").trim_start_matches('/'));
                let found = disk(job)?.run("ifind", &["-o", start, "-n", &path], &[])?;
                fs_err::read_to_string(found.stdout)?.trim().to_owned()
            }
            (None, None) => bail!("name the file as `file` or as `inode`"),
        };
        ensure!(
            inode.split('-').all(|part| part.parse::<u64>().is_ok()),
            "the image has no such file; `list_files` gives paths, and inodes such as 15 or 35-128-3"
        );
        Ok(inode)
    }
}

impl Reader for ExtractFile {
    const NAME: &str = "extract_file";
    const DESCRIPTION: &str = "Copies one file out of a disk image, and hashes it. The record's `source` is a `path` for the other tools.";
    reads_an_image!();

    fn read(&self, job: &mut Job<'_>) -> Result<()> {
        let start = match chosen_volumes(job, self.start_sector)?[..] {
            [start] => start,
            ref all => bail!("give `start_sector`; the image has file systems at {all:?}"),
        };
        let inode = self.inode(job, &start.to_string())?;
        let content = disk(job)?.content(start, &inode)?;
        let found_by_path = self.file.clone().filter(|_| self.inode.is_none());
        let inside = found_by_path.unwrap_or_else(|| format!("inode-{inode}"));
        let file = job.keep(&content, &inside)?;
        let hashes = Hashes::of(&file, &inside)?;
        job.sink.locate(Class::FileHash, &file.name, None, hashes)
    }
}
