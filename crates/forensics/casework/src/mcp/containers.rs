//! The files inside archives and disk images, copied out so that every tool can read them.
//!
//! A member is named after its container, as in `triage.zip/C/Security.evtx`. That name is never a
//! path on disk: the copy lies in a numbered folder, under a name of safe letters. The copies last
//! as long as the process, so a later one has nothing to take on trust.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use evidence::archive::{Archive, Content};
use evidence::{Event, EvidenceFile, Format};
use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::mcp::disk::{Disk, later_segments};
use crate::mcp::program::{SLEUTHKIT, Workbench};

/// Any container may unpack to this much, with all that is nested in it.
const ALLOWANCE: u64 = 256 << 20;
/// Each of its own bytes earns this many more. Logs pack about 20 to 1, and a bomb 1,000 to 1.
const RATIO: u64 = 200;
const MOST_MEMBERS: usize = 100_000;
const MOST_LEVELS: u32 = 3;
/// Of a volume with more files than this, only the known artifacts are copied.
const SMALL_VOLUME: usize = 500;
const UNPACK: &str = "if it is genuine, unpack it yourself and open a case on the folder";

/// Why a file, or a part of it, was not read.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Gap {
    pub reason: String,
    pub remedy: String,
}

impl Gap {
    pub fn new(reason: impl ToString, remedy: &str) -> Self {
        Self {
            reason: suite::text::clip(&reason.to_string(), 300),
            remedy: remedy.to_owned(),
        }
    }
}

/// What came out of containers, at every depth.
#[derive(Debug, Clone, Default)]
pub struct Contents {
    pub members: Vec<EvidenceFile>,
    /// Each container that could be opened: by what, and how many members that gave.
    pub opened: BTreeMap<Arc<str>, (&'static str, u64)>,
    /// The containers and members that were not read, or not whole.
    pub gaps: BTreeMap<Arc<str>, Gap>,
}

impl Contents {
    pub fn extend(&mut self, other: &Self) {
        self.members.extend_from_slice(&other.members);
        self.opened.extend(other.opened.clone());
        self.gaps.extend(other.gaps.clone());
    }

    /// Whether no parser of ours knows a file. A small one may pass for an image by its name alone,
    /// as `UsnJrnl.raw` does.
    pub fn is_unparsed(&self, file: &EvidenceFile) -> bool {
        let is_misnamed = || {
            file.format == Format::Container
                && file.size <= ALLOWANCE
                && unsupported(file).is_none()
                && Archive::of(file).is_none()
        };
        !self.opened.contains_key(&file.name) && (file.format == Format::Binary || is_misnamed())
    }

    /// Whether a file is a container that has not been dealt with, as a later segment has.
    pub fn awaits(&self, file: &EvidenceFile) -> bool {
        matches!(file.format, Format::Container | Format::FatImage)
            && !self.opened.contains_key(&file.name)
            && !self.gaps.contains_key(&file.name)
    }
}

/// One container's contents, with the folder that holds the copies.
pub struct Unpacked {
    pub contents: Contents,
    workbench: Workbench,
    /// The bytes that may still be written.
    room: u64,
    names: HashSet<String>,
    /// A folder for each folder of a container, so that the segments of an image stay together.
    folders: HashMap<String, PathBuf>,
}

impl Unpacked {
    pub fn of(file: &EvidenceFile, out: &Path, timeout: Duration) -> Result<Self> {
        let disk = rustix::fs::statvfs(out)?;
        let segments = later_segments(file).into_iter();
        let sizes = segments.filter_map(|(path, _)| Some(path.metadata().ok()?.len()));
        let earned = (file.size + sizes.sum::<u64>()).saturating_mul(RATIO);
        let mut unpacked = Self {
            contents: Contents::default(),
            workbench: Workbench::new(out, timeout)?,
            room: (earned.saturating_add(ALLOWANCE))
                .min(disk.f_bavail.saturating_mul(disk.f_frsize) / 2),
            names: HashSet::new(),
            folders: HashMap::new(),
        };
        unpacked.open(file, 1);
        Ok(unpacked)
    }

    fn miss(&mut self, name: &str, gap: Gap) {
        self.contents.gaps.entry(name.into()).or_insert(gap);
    }

    fn open(&mut self, file: &EvidenceFile, level: u32) {
        if level > MOST_LEVELS {
            let reason = format!("it lies inside {MOST_LEVELS} other containers");
            return self.miss(&file.name, Gap::new(reason, UNPACK));
        }
        let first = self.contents.members.len();
        let opened = match Archive::of(file) {
            Some(archive) => self.unpack(file, archive),
            None => self.extract(file),
        };
        let members = self.contents.members[first..].to_vec();
        match opened {
            Ok(parser) => {
                let entry = (parser, members.len() as u64);
                self.contents.opened.insert(file.name.clone(), entry);
            }
            Err(gap) => self.miss(&file.name, gap),
        }
        for member in members {
            if self.contents.awaits(&member) {
                self.open(&member, level + 1);
            }
        }
    }

    fn unpack(&mut self, file: &EvidenceFile, archive: Archive) -> Result<&'static str, Gap> {
        let before = self.names.len();
        let visited = archive.visit(file, &mut |entry| {
            let Some(name) = self.name(file, &entry.name) else {
                return false;
            };
            match entry.content {
                Content::File(reader) => self.add(&name, entry.size, |_, target| {
                    let mut copy = fs_err::File::create_new(target)?;
                    let length = std::io::copy(&mut reader.take(entry.size + 1), &mut copy)?;
                    ensure!(
                        length == entry.size,
                        "it has not the size that its archive states"
                    );
                    Ok(())
                }),
                Content::None => _ = self.contents.opened.insert(name.into(), ("link", 0)),
                Content::Closed(cause) => self.miss(&name, Gap::new(cause, UNPACK)),
            }
            true
        });
        if let Err(problem) = visited {
            let reason = format!(
                "the archive cannot be unpacked in full: {}",
                problem.message
            );
            let gap = Gap::new(reason, "collect it again, or repair and unpack it yourself");
            if self.names.len() == before {
                return Err(gap);
            }
            self.miss(&file.name, gap);
        }
        Ok(archive.name())
    }

    fn extract(&mut self, image: &EvidenceFile) -> Result<&'static str, Gap> {
        if let Some(gap) = unsupported(image) {
            return Err(gap);
        }
        if self.workbench.version(&SLEUTHKIT).is_err() {
            let remedy = format!("run `{}`", SLEUTHKIT.install);
            return Err(Gap::new(
                "The Sleuth Kit, which opens disk images, is missing",
                &remedy,
            ));
        }
        let volumes = Disk::new(image, &mut self.workbench).volumes().map_err(|_| {
            Gap::new(
                "it is no zip, tar or disk image that can be opened",
                "if it is a memory image, add what `vol -r json` prints for it; otherwise decrypt it or convert it to a raw image",
            )
        })?;
        for (_, name) in later_segments(image) {
            self.contents.opened.insert(name.into(), ("segment", 0));
        }
        for volume in &volumes {
            let start = volume.start_sector;
            let folder = if volumes.len() > 1 {
                format!("sector-{start}")
            } else {
                String::new()
            };
            let copied = (volume.filesystem.as_ref())
                .context("it has no file system that The Sleuth Kit knows")
                .and_then(|_| self.extract_volume(image, start, &folder));
            if let Err(error) = copied {
                let remedy =
                    "decrypt or repair the volume, or give the image to `generate_super_timeline`";
                let gap = Gap::new(format!("{error:#}"), remedy);
                self.miss(
                    format!("{}/{folder}", image.name).trim_end_matches('/'),
                    gap,
                );
            }
        }
        Ok(SLEUTHKIT.name)
    }

    fn extract_volume(&mut self, image: &EvidenceFile, start: u64, folder: &str) -> Result<()> {
        let (rows, failure) = Disk::new(image, &mut self.workbench).listing(start)?;
        let (mut chosen, mut others, mut total) = (Vec::new(), Vec::new(), 0);
        for file in rows.flatten().filter_map(|row| Listed::of(&row)) {
            total += 1;
            match file.is_artifact() {
                true if chosen.len() <= MOST_MEMBERS => chosen.push(file),
                false if total <= SMALL_VOLUME => others.push(file),
                _ => {}
            }
        }
        if total <= SMALL_VOLUME {
            chosen.append(&mut others);
        } else if total > chosen.len() {
            let reason = format!(
                "{} files that are no known artifact were only listed",
                total - chosen.len()
            );
            self.miss(
                &image.name,
                Gap::new(reason, "take out those that matter with `extract_file`"),
            );
        }
        for file in chosen {
            let mark = if file.is_deleted { "$Deleted" } else { "" };
            let Some(name) = self.name(image, &format!("{folder}/{mark}/{}", file.path)) else {
                break;
            };
            self.add(&name, file.size, |workbench, target| {
                let content = Disk::new(image, workbench).content(start, &file.inode)?;
                Ok(fs_err::rename(content, target)?)
            });
        }
        failure.map_or(Ok(()), |failure| Err(anyhow::Error::msg(failure)))
    }

    /// A name for a member that no other has, or none once there are too many.
    fn name(&mut self, container: &EvidenceFile, inside: &str) -> Option<String> {
        if self.names.len() == MOST_MEMBERS {
            let reason = format!("only its first {MOST_MEMBERS} files were read");
            self.miss(&container.name, Gap::new(reason, UNPACK));
            return None;
        }
        let parts = inside[..inside.floor_char_boundary(1024)].split(['/', '\\']);
        let parts = Vec::from_iter(parts.filter(|part| !matches!(*part, "" | "." | "..")));
        let mut name = format!("{}/{}", container.name, parts.join("/"));
        while parts.is_empty() && name.ends_with('/') || self.names.contains(&name) {
            name = format!("{name}~{}", self.names.len());
        }
        self.names.insert(name.clone());
        Some(name)
    }

    /// Has `write` make the copy of a member. One that is too large costs only itself.
    fn add(
        &mut self,
        name: &str,
        size: u64,
        write: impl FnOnce(&mut Workbench, &Path) -> Result<()>,
    ) {
        if size > self.room {
            let reason = format!("its {size} bytes are more than its container may unpack to");
            return self.miss(name, Gap::new(reason, UNPACK));
        }
        self.room -= size;
        let copied = self.place(name).and_then(|target| {
            // What was written before a break is evidence too.
            let written = write(&mut self.workbench, &target);
            let member = EvidenceFile::named(&target, name).ok();
            let member = member.filter(|member| written.is_ok() || member.size > 0);
            self.contents.members.extend(member);
            written
        });
        if let Err(error) = copied {
            self.miss(name, Gap::new(format!("{error:#}"), "collect it again"));
        }
    }

    fn place(&mut self, name: &str) -> Result<PathBuf> {
        let (parent, own) = name.rsplit_once('/').unwrap_or_default();
        let fresh = self
            .workbench
            .path()
            .join(format!("folder-{}", self.names.len()));
        let shared = self
            .folders
            .entry(parent.to_owned())
            .or_insert(fresh.clone());
        let own = safe_name(own);
        let folder = if shared.join(&own).exists() {
            &fresh
        } else {
            &*shared
        };
        fs_err::create_dir_all(folder)?;
        Ok(folder.join(own))
    }
}

/// A file name that is safe on disk and in another program's output, whatever the evidence called it.
pub fn safe_name(called: &str) -> String {
    let is_safe = |letter: char| letter.is_alphanumeric() || "$._-".contains(letter);
    let letters = Vec::from_iter(evidence::indicators::file_name(called).chars());
    let last = letters[letters.len().saturating_sub(50)..].iter();
    let name = String::from_iter(last.map(|letter| if is_safe(*letter) { *letter } else { '_' }));
    if name.trim_matches('.').is_empty() {
        format!("_{name}")
    } else {
        name
    }
}

/// Why a container that is no zip or tar is not tried as a disk image.
fn unsupported(file: &EvidenceFile) -> Option<Gap> {
    let extension = file
        .name
        .rsplit('.')
        .next()
        .unwrap_or_default()
        .to_lowercase();
    let (reason, remedy) = match extension.as_str() {
        _ if file.gzip => ("it is compressed", "unpack it with `gunzip`"),
        "7z" | "rar" | "xz" | "txz" | "zst" | "bz2" => {
            ("only zip, tar and gzip are unpacked", UNPACK)
        }
        "vmdk" | "vhd" | "vhdx" | "vdi" | "qcow2" => (
            "it is a virtual disk",
            "convert it with `qemu-img convert -O raw`",
        ),
        _ => return None,
    };
    Some(Gap::new(reason, remedy))
}

/// A file of a volume that has content of its own.
struct Listed {
    path: String,
    inode: String,
    size: u64,
    is_deleted: bool,
}

impl Listed {
    fn of(row: &Event) -> Option<Self> {
        let path = row.get("path")?;
        let is_metadata = path.starts_with("/$")
            && path != "/$MFT"
            && !["/$recycle.bin/", "/$orphanfiles/"]
                .iter()
                .any(|own| path.to_lowercase().starts_with(own));
        let is_regular = row.get("mode")?.as_bytes().get(2) == Some(&b'r');
        let is_own = row.get("attribute").or(row.get("reallocated")).is_none();
        let file = Self {
            path: path.to_owned(),
            inode: row.get("inode")?.to_owned(),
            size: row.get("size")?.parse().ok()?,
            is_deleted: row.get("deleted") == Some("true"),
        };
        (is_regular && is_own && !is_metadata && file.size > 0).then_some(file)
    }

    fn is_artifact(&self) -> bool {
        static ARTIFACT: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(
                r"(?ix) \.(evtx?|pf|pcap|pcapng|jsonl|lnk|\w+destinations-ms)$ | \.log(\.[0-9]+)?(\.gz)?$
                | /(var/log|system32/tasks|\$recycle\.bin/[^/]+)/ | (sh_history|_history\.txt)$
                | /config/(system|software|sam|security)$
                | /(\$mft|ntuser\.dat|usrclass\.dat|amcache\.hve|srudb\.dat|history|places\.sqlite)$",
            )
            .expect("the pattern is valid")
        });
        ARTIFACT.is_match(&self.path)
    }
}
