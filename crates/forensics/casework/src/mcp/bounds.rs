//! Where the tools may read and write: under the evidence, and under the output folder.

use std::collections::HashMap;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use evidence::{At, EvidenceFile, Problem, ProblemKind};
use rayon::iter::Either;
use rayon::prelude::*;
use sha2::{Digest as _, Sha256};
use suite::Digest;
use walkdir::{DirEntry, WalkDir};

use crate::mcp::containers::{Contents, Gap, Unpacked};
use crate::mcp::disk::later_segments;

/// The prefix by which a path names a file that a tool took out of an image.
pub const EXTRACTED: &str = "extracted:";

pub struct Bounds {
    /// A folder or a single file, with every link resolved.
    evidence: PathBuf,
    /// What the user called it, since a link's target may have another name.
    name: String,
    out: PathBuf,
    /// Each file's hash, while its size, inode and change time stay the same.
    hashes: HashMap<PathBuf, (Stamp, Digest)>,
    /// Each container's contents by its name, likewise.
    unpacked: Mutex<HashMap<Arc<str>, (Stamp, Unpacked)>>,
    /// For the programs that open images.
    timeout: Duration,
}

type Stamp = [i64; 4];

/// What a tool's `path` names.
#[derive(Debug)]
pub struct Input {
    pub path: PathBuf,
    pub is_folder: bool,
    pub files: Vec<EvidenceFile>,
    /// The files that cannot be opened, and the links that lead out of the evidence.
    pub left_out: Vec<Problem>,
    /// What its containers hold, once they are opened. Their members are among `files`.
    pub contents: Contents,
}

impl Input {
    /// Everything that the tools cannot see.
    pub fn problems(&self) -> impl Iterator<Item = Problem> {
        let gaps = self.contents.gaps.iter().filter(|_| self.is_folder);
        self.left_out
            .iter()
            .cloned()
            .chain(gaps.map(|(name, gap)| Problem {
                source: name.clone(),
                at: At::File,
                kind: ProblemKind::Unreadable,
                message: format!("{}; {}", gap.reason, gap.remedy),
            }))
    }

    pub fn file(&self) -> Result<&EvidenceFile> {
        let file = self.files.first().filter(|_| !self.is_folder);
        file.context(
            "this tool reads one file, and `path` names a folder; `list_evidence` shows its files",
        )
    }
}

impl Bounds {
    pub fn new(evidence: &Path, out: &Path, timeout: Duration) -> Result<Self> {
        let name = evidence.file_name().unwrap_or_default().to_string_lossy();
        let evidence = fs_err::canonicalize(evidence).context("cannot open the evidence")?;
        let out = std::path::absolute(out)?;
        // Checked before the folder is made, since making it would already alter the evidence.
        let existing = out.ancestors().find_map(|part| part.canonicalize().ok());
        ensure!(
            !existing.is_some_and(|part| part.starts_with(&evidence)),
            "the output folder {} lies inside the evidence, which must not change; choose one beside it",
            out.display()
        );
        fs_err::create_dir_all(&out)?;
        Ok(Self {
            evidence,
            name: name.into_owned(),
            out: fs_err::canonicalize(out)?,
            hashes: HashMap::new(),
            unpacked: Mutex::default(),
            timeout,
        })
    }

    pub fn evidence(&self) -> &Path {
        &self.evidence
    }

    pub fn out(&self) -> &Path {
        &self.out
    }

    /// A folder of the output, made if need be. It is never a link to somewhere else.
    pub fn folder(&self, name: &str) -> Result<PathBuf> {
        let folder = self.out.join(name);
        fs_err::create_dir_all(&folder)?;
        ensure!(
            fs_err::canonicalize(&folder)? == folder && !folder.starts_with(&self.evidence),
            "{} is a link or holds the evidence; move it, or choose another output folder",
            folder.display()
        );
        Ok(folder)
    }

    /// The files that a path names, which may lead into a container.
    pub fn input(&self, path: &str) -> Result<Input> {
        self.on_disk(path)
            .or_else(|error| self.inside(path).unwrap_or(Err(error)))
    }

    /// Adds the files inside the input's archives and disk images.
    pub fn open_containers(&self, input: &mut Input) -> Result<()> {
        let mut contents = Contents::default();
        for file in &input.files {
            if input.contents.awaits(file) && contents.awaits(file) {
                self.add_contents(file, &mut contents)?;
            }
        }
        input.is_folder |= !contents.opened.is_empty();
        input.files.extend_from_slice(&contents.members);
        input.contents.extend(&contents);
        Ok(())
    }

    fn add_contents(&self, file: &EvidenceFile, contents: &mut Contents) -> Result<()> {
        // The Sleuth Kit would follow a segment's link by itself.
        let leads_out = |(_, name): &(PathBuf, String)| self.on_disk(name).is_err();
        if let Some((_, name)) = later_segments(file).into_iter().find(leads_out) {
            let gap = Gap::new(
                format!("its segment {name} is not in the evidence"),
                "copy it there",
            );
            contents.gaps.insert(file.name.clone(), gap);
            return Ok(());
        }
        let mut unpacked = self.unpacked.lock().unwrap_or_else(PoisonError::into_inner);
        let now = stamp(&file.path)?;
        if unpacked
            .get(&file.name)
            .is_none_or(|(then, _)| *then != now)
        {
            unpacked.insert(
                file.name.clone(),
                (now, Unpacked::of(file, &self.out, self.timeout)?),
            );
        }
        contents.extend(&unpacked[&file.name].1.contents);
        Ok(())
    }

    /// The members that a path names, if it starts with a container.
    fn inside(&self, path: &str) -> Option<Result<Input>> {
        let (mut input, rest) = path.match_indices('/').find_map(|(end, _)| {
            let (root, _, relative) = self.root_of(&path[..end]).ok()?;
            self.resolve(&root, relative)
                .ok()
                .filter(|target| target.is_file())?;
            Some((
                self.on_disk(&path[..end]).ok()?,
                path[end..].trim_matches('/'),
            ))
        })?;
        let wanted = format!("{}/{rest}", input.file().ok()?.name);
        if let Err(error) = self.open_containers(&mut input) {
            return Some(Err(error));
        }
        if let Some(file) = input.files.iter().find(|file| *file.name == wanted) {
            let (path, files) = (file.path.clone(), vec![file.clone()]);
            return Some(Ok(Input {
                path,
                is_folder: false,
                files,
                left_out: Vec::new(),
                contents: Contents::default(),
            }));
        }
        let folder = format!("{}/", wanted.trim_end_matches('/'));
        input.files.retain(|file| file.name.starts_with(&folder));
        input
            .contents
            .gaps
            .retain(|name, _| name.starts_with(&folder));
        input.path.push(rest);
        (!input.files.is_empty()).then_some(Ok(input))
    }

    /// The folder under which a path lies, the prefix of the names there, and the rest of the path.
    fn root_of<'a>(&self, path: &'a str) -> Result<(PathBuf, &'static str, &'a str)> {
        Ok(match path.strip_prefix(EXTRACTED) {
            Some(rest) => (self.folder("extracted")?, EXTRACTED, rest),
            None => (self.evidence.clone(), "", path),
        })
    }

    fn on_disk(&self, path: &str) -> Result<Input> {
        let (root, prefix, relative) = self.root_of(path)?;
        let target = self.resolve(&root, relative)?;
        let entries = Vec::from_iter(WalkDir::new(&target).sort_by_file_name());
        let open = |entry: walkdir::Result<DirEntry>| {
            let place = match &entry {
                Ok(entry) => entry.path(),
                Err(error) => error.path().unwrap_or(&target),
            };
            let name = match place.strip_prefix(&root).ok()?.to_string_lossy() {
                name if name.is_empty() => self.name.clone(),
                name => format!("{prefix}{name}"),
            };
            let opened = open_under(&root, &entry, &name).transpose()?;
            Some(opened.map_err(|error| Problem {
                source: name.into(),
                at: At::File,
                kind: ProblemKind::Unreadable,
                message: error.to_string(),
            }))
        };
        let (files, left_out): (_, Vec<Problem>) = (entries.into_par_iter().filter_map(open))
            .partition_map(|opened| opened.map_or_else(Either::Right, Either::Left));
        let is_folder = target.is_dir();
        if let Some(problem) = left_out.first().filter(|_| !is_folder) {
            bail!("cannot read {}: {}", problem.source, problem.message);
        }
        Ok(Input {
            path: target,
            is_folder,
            files,
            left_out,
            contents: Contents::default(),
        })
    }

    /// Whatever lies outside gets the same answer, so that nothing can be learnt of it.
    fn resolve(&self, root: &Path, relative: &str) -> Result<PathBuf> {
        // An agent sees the evidence at `evidence/`, and tends to say so.
        let bare = Path::new(relative).strip_prefix("evidence");
        let mut spellings = std::iter::once(Path::new(relative)).chain(bare);
        let found = spellings.find_map(|path| {
            if root.is_dir() {
                let real = root.join(path).canonicalize().ok();
                return real.filter(|real| real.starts_with(root));
            }
            let is_root = path.components().all(|part| part == Component::CurDir);
            (is_root || path == Path::new(&self.name)).then(|| root.to_owned())
        });
        found.ok_or_else(|| {
            anyhow!(
                "`{relative}` is no file or folder under the evidence, and nothing outside it is read; `list_evidence` gives the paths"
            )
        })
    }

    /// Each file's SHA-256. A file that has not changed is read only once.
    pub fn hashes(&mut self, paths: &[impl AsRef<Path> + Sync]) -> Result<Vec<Digest>> {
        let hash = |path: &Path| {
            let stamp = stamp(path)?;
            match self.hashes.get(path) {
                Some(known) if known.0 == stamp => Ok((known.1, None)),
                _ => Ok((sha256(path)?, Some(stamp))),
            }
        };
        let hashed = paths.par_iter().map(|path| hash(path.as_ref()));
        let (digests, new): (Vec<_>, Vec<_>) = hashed.collect::<Result<_>>()?;
        for ((path, digest), stamp) in paths.iter().zip(&digests).zip(new) {
            let entry = stamp.map(|stamp| (path.as_ref().to_owned(), (stamp, *digest)));
            self.hashes.extend(entry);
        }
        Ok(digests)
    }

    /// Has the file read again when its hash is next asked for.
    pub fn forget(&mut self, path: &Path) {
        self.hashes.remove(path);
    }

    /// Notes the hash of a file that was hashed as it was written.
    pub fn vouch(&mut self, path: &Path, digest: Digest) -> Result<()> {
        self.hashes.insert(path.to_owned(), (stamp(path)?, digest));
        Ok(())
    }
}

/// The file at an entry of a walk, or none for a folder. The walk starts at a resolved path and
/// follows no link, so only an entry that is itself a link can lead out.
fn open_under(
    root: &Path,
    entry: &walkdir::Result<DirEntry>,
    name: &str,
) -> Result<Option<EvidenceFile>> {
    let entry = match entry {
        Ok(entry) => entry,
        Err(error) => bail!("{error}"),
    };
    let (mut path, mut is_folder) = (entry.path().to_owned(), entry.file_type().is_dir());
    if entry.path_is_symlink() {
        path = path.canonicalize()?;
        ensure!(
            path.starts_with(root),
            "it is a link that leads out of the evidence"
        );
        is_folder = path.is_dir();
    }
    let file = (!is_folder).then(|| EvidenceFile::named(&path, name));
    Ok(file.transpose()?)
}

fn stamp(path: &Path) -> Result<Stamp> {
    let now = fs_err::metadata(path)?;
    Ok([
        now.size() as i64,
        now.ino() as i64,
        now.ctime(),
        now.ctime_nsec(),
    ])
}

/// The plain SHA-256 of a file of any size, as `sha256sum` gives it.
pub fn sha256(path: &Path) -> Result<Digest> {
    let mut reader = BufReader::with_capacity(32 << 10, fs_err::File::open(path)?);
    let mut hasher = Sha256::new();
    while let block @ [_, ..] = reader.fill_buf()? {
        hasher.update(block);
        let length = block.len();
        reader.consume(length);
    }
    Ok(Digest(hasher.finalize().into()))
}
