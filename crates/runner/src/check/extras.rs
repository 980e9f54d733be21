//! What a patch cannot hold of an agent's tree: commits, nested repositories, modes and empty folders.

use std::fs::Metadata;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::Path;

use anyhow::Result;
use suite::Digest;
use walkdir::WalkDir;

use crate::sandbox::{RunDir, WORK};
use crate::workspace::{Base, script};

const AT_TOP: [&str; 3] = [".git", "evidence", "venv"];
const INSTALLED: [&str; 3] = [".venv", "node_modules", "__pycache__"];

/// Reads a list of `STEP PATH`. Any other step is a mode.
const SHAPE: &str = r#"while IFS=' ' read -r -d '' step path; do case $step in
    remove) find "./$path" -depth -type d -empty -delete;;
    make) mkdir -p "./$path";;
    *) [ -L "$path" ] || chmod "$step" "./$path";;
  esac; done 2>/dev/null; true"#;

#[derive(Default)]
pub(crate) struct Extras {
    /// The steps for [`SHAPE`], each with its path.
    steps: Vec<(String, String)>,
    /// The `.git` folders of nested repositories, as a tar archive.
    histories: Vec<u8>,
    pub commits: Vec<u8>,
}

impl Extras {
    /// Takes the nested histories out of the tree, so that a patch then holds those folders' files.
    /// Of an overlay only the changes lie in the run folder, so a large tree is not walked.
    pub fn take(dir: &RunDir, base: &Base) -> Result<Self> {
        let (work, start) = (dir.host(WORK), base.work());
        let (mut steps, mut nested) = (Vec::new(), Vec::new());
        let mut entries = WalkDir::new(&work).sort_by_file_name().into_iter();
        while let Some(entry) = entries.next() {
            let Some((entry, now)) = entry
                .ok()
                .and_then(|it| it.metadata().ok().map(|now| (it, now)))
            else {
                continue;
            };
            let name = entry.path().strip_prefix(&work)?;
            let is_named = |names: &[&str]| names.iter().any(|it| entry.file_name() == *it);
            let is_foreign = is_named(&INSTALLED) || (entry.depth() == 1 && is_named(&AT_TOP));
            if entry.depth() > 0 && (is_foreign || is_named(&[".git"])) {
                nested.extend(
                    (!is_foreign && !is_removal(&now)).then(|| format!("./{}", name.display())),
                );
                if now.is_dir() {
                    entries.skip_current_dir();
                }
                continue;
            }
            let mut step =
                |step: &str, path: &Path| steps.push((step.to_owned(), path.display().to_string()));
            let before = start.join(name).symlink_metadata().ok();
            if is_removal(&now) && before.as_ref().is_some_and(Metadata::is_dir) {
                step("remove", name);
            }
            if now.is_dir() && !dir.is_overlay() {
                let held = crate::entries(&start.join(name))
                    .filter(|it| it.file_type().is_ok_and(|it| it.is_dir()));
                let gone = held
                    .map(|it| name.join(it.file_name()))
                    .filter(|it| !work.join(it).exists());
                gone.for_each(|folder| step("remove", &folder));
            }
            if entry.depth() == 0 || !(now.is_dir() || now.is_file()) {
                continue;
            }
            if now.is_dir()
                && crate::entries(entry.path())
                    .all(|it| it.metadata().is_ok_and(|it| is_removal(&it)))
            {
                step("make", name);
            }
            let mode = now.mode() & 0o777;
            let is_usual = mode == 0o755 || (mode == 0o644 && now.is_file());
            if !is_usual || before.is_some_and(|it| it.mode() & 0o777 != mode) {
                step(&format!("{mode:o}"), name);
            }
        }
        let mut histories = Vec::new();
        if !nested.is_empty() {
            let packed = script(dir, r#"tar -cf - "$@" && rm -rf "$@""#, nested, &[])?;
            histories = Some(packed)
                .filter(|it| it.succeeded())
                .unwrap_or_default()
                .stdout;
        }
        Ok(Self {
            steps,
            histories,
            commits: Vec::new(),
        })
    }

    /// Tells two trees apart whose patches are the same.
    pub(super) fn digest(&self) -> Digest {
        Digest::of_json(&(
            &self.steps,
            Digest::of(&self.histories),
            Digest::of(&self.commits),
        ))
    }

    /// Gives them to a tree that has had the patch, except for the commits.
    pub(super) fn restore(&self, dir: &RunDir, is_left_out: &dyn Fn(&str) -> bool) -> Result<()> {
        if !self.histories.is_empty() {
            script(dir, "tar -xf -", Vec::new(), &self.histories)?;
        }
        let steps = self.steps.iter().filter(|(_, path)| !is_left_out(path));
        let list = String::from_iter(steps.map(|(step, path)| format!("{step} {path}\0")));
        if !list.is_empty() {
            script(dir, SHAPE, Vec::new(), list.as_bytes())?;
        }
        Ok(())
    }
}

/// An overlay marks what was removed with a device file.
fn is_removal(entry: &Metadata) -> bool {
    entry.file_type().is_char_device()
}
