//! Says which indicators the evidence holds, and where, in one pass for all of them.
//!
//! `spelling` turns a value into literals, `filter` finds where one may stand, and `boundary`
//! decides whether it stands there as a whole token. `scanner` runs those over one window of bytes,
//! as it is and with its disguises undone. `passes` feeds a file to scanners.

mod boundary;
mod cache;
mod disguise;
mod filter;
mod needles;
mod passes;
mod scanner;
mod spelling;

use std::io;
use std::path::Path;
use std::sync::OnceLock;

use crate::indicators::{Ioc, IocType};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::format::CONTAINER_LIMIT;
use crate::formats::plain::LARGEST_DESCRIBED;
use crate::{At, EvidenceFile, Format, files, hashes};
use cache::Entry;
pub use needles::Needles;

/// Hashing is slower than searching, so a larger log is hashed only on request.
const ALWAYS_HASHED: u64 = 256 << 10;
/// Files are searched in batches, each for the values that earlier ones lacked.
const FIRST_BATCH: usize = 16;
const LARGEST_BATCH: usize = 2048;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Found {
    /// For each value, in order, the first place that holds it.
    pub places: Vec<Option<Place>>,
    /// The files that may hold more than can be seen: disk images, memory images and archives.
    pub opaque: Vec<String>,
    /// The files that were not read to their end. A value with no place may yet be in them.
    pub partial: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Place {
    /// The file's name, relative to the evidence.
    pub file: String,
    pub at: At,
}

/// Looks for `values` in a file or folder: in content, decoded records and file names, and among
/// the hashes of small files.
///
/// With a `cache` folder, a file that has not changed is read only for values that are new to it,
/// unless it is so small that reading it is the cheaper way.
pub fn search(evidence: &Path, values: &[Ioc], cache: Option<&Path>) -> io::Result<Found> {
    let files = files(evidence)?;
    let mut found = Found::nothing(values, &files);
    for batch in batches(&files) {
        let (open, wanted) = found.open(values);
        if open.is_empty() {
            break;
        }
        let needles = OnceLock::new();
        let answers = batch
            .par_iter()
            .map(|file| search_file(file, &wanted, &needles, cache));
        for (file, (places, partial)) in batch.iter().zip(answers.collect::<io::Result<Vec<_>>>()?)
        {
            for (&index, at) in open.iter().zip(places) {
                found.note(index, file, at);
            }
            found.partial.extend(partial.then(|| file.name.to_string()));
        }
    }
    search_names(&files, values, &mut found);
    let is_small = |file: &EvidenceFile| match file.format {
        Format::Binary => file.size <= LARGEST_DESCRIBED,
        _ => file.size <= ALWAYS_HASHED,
    };
    let small: Vec<_> = files.iter().filter(|file| is_small(file)).collect();
    match_hashes(&small, values, cache, &mut found)?;
    Ok(found)
}

/// Looks for hashes among those of the evidence files themselves, which means reading them whole.
pub fn search_own_hashes(
    evidence: &Path,
    values: &[Ioc],
    cache: Option<&Path>,
) -> io::Result<Found> {
    let files = files(evidence)?;
    let mut found = Found::nothing(values, &files);
    let (small, huge): (Vec<_>, Vec<_>) =
        files.iter().partition(|file| file.size <= CONTAINER_LIMIT);
    found.partial = huge.iter().map(|file| file.name.to_string()).collect();
    match_hashes(&small, values, cache, &mut found)?;
    Ok(found)
}

impl Found {
    fn nothing(values: &[Ioc], files: &[EvidenceFile]) -> Self {
        let containers = files.iter().filter(|file| file.format == Format::Container);
        Self {
            places: vec![None; values.len()],
            opaque: containers.map(|file| file.name.to_string()).collect(),
            partial: Vec::new(),
        }
    }

    /// The values that have no place yet, after their indexes.
    fn open(&self, values: &[Ioc]) -> (Vec<usize>, Vec<Ioc>) {
        let open = (0..values.len()).filter(|&index| self.places[index].is_none());
        open.map(|index| (index, values[index].clone())).unzip()
    }

    fn note(&mut self, index: usize, file: &EvidenceFile, at: Option<At>) {
        if self.places[index].is_none() {
            self.places[index] = at.map(|at| Place {
                file: file.name.to_string(),
                at,
            });
        }
    }
}

/// Batches double, so that an early find ends the work early and many files cost few batches.
fn batches<T>(mut files: &[T]) -> impl Iterator<Item = &[T]> {
    let mut size = FIRST_BATCH;
    std::iter::from_fn(move || {
        let batch = files.split_off(..size.min(files.len()))?;
        size = LARGEST_BATCH.min(2 * size);
        (!batch.is_empty()).then_some(batch)
    })
}

/// Where the file holds each value, and whether some of it was left unread. The files of a batch
/// share the needles for `all` the values, which the first to need them makes.
fn search_file(
    file: &EvidenceFile,
    values: &[Ioc],
    all: &OnceLock<Needles>,
    cache: Option<&Path>,
) -> io::Result<(Vec<Option<At>>, bool)> {
    let search_for_all = || passes::search(file, all.get_or_init(|| Needles::new(values)));
    let Some(mut entry) = Entry::load(cache, file)? else {
        return search_for_all();
    };
    let new: Vec<_> = values
        .iter()
        .filter(|value| entry.answer(value).is_none())
        .cloned()
        .collect();
    if !new.is_empty() {
        let (places, partial) = if new.len() == values.len() {
            search_for_all()?
        } else {
            passes::search(file, &Needles::new(&new))?
        };
        entry.add(&new, places, partial);
        entry.save()?;
    }
    let places = values.iter().map(|value| entry.answer(value).flatten());
    Ok((places.collect(), entry.is_partial()))
}

/// A name such as `conn_203.0.113.2.log` is evidence too, and so is a path in a copied tree.
fn search_names(files: &[EvidenceFile], values: &[Ioc], found: &mut Found) {
    let (open, wanted) = found.open(values);
    let (mut listing, mut ends) = (String::new(), Vec::new());
    for file in files {
        listing.extend(["/", &file.name, "\n"]);
        ends.push(listing.len());
    }
    let offsets = Needles::new(&wanted).find(listing.as_bytes());
    for (index, offset) in open.into_iter().zip(offsets) {
        let holder = offset.and_then(|at| files.get(ends.partition_point(|&end| end <= at)));
        if let Some(file) = holder {
            found.note(index, file, Some(At::Name));
        }
    }
}

fn match_hashes(
    files: &[&EvidenceFile],
    values: &[Ioc],
    cache: Option<&Path>,
    found: &mut Found,
) -> io::Result<()> {
    let mut open: Vec<_> = (0..values.len())
        .filter(|&index| values[index].kind == IocType::Hash)
        .map(|index| (index, values[index].normal()))
        .collect();
    for file in files {
        open.retain(|&(index, _)| found.places[index].is_none());
        if open.is_empty() {
            break;
        }
        let entry = Entry::load(cache, file)?;
        let own = entry.map_or_else(|| hashes(file), |entry| entry.hashes(file))?;
        for (index, value) in &open {
            let is_own = own
                .named()
                .iter()
                .any(|(_, hash)| value.fit(&Ioc::new(IocType::Hash, *hash)).is_some());
            found.note(*index, file, is_own.then_some(At::File));
        }
    }
    Ok(())
}
