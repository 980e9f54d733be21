//! A prepared workspace in the store: how a run gets it, and what the run has made of it.

use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use suite::Case;
use walkdir::WalkDir;

use super::{HISTORY, script};
use crate::process::Output;
use crate::sandbox::{HOME, RunDir, WORK};
use crate::scratch;

/// From this many entries on, a run gets an overlay and no copy. A small workspace is copied all the
/// same, since on an overlay a folder can be moved but not renamed in one step.
const MANY_ENTRIES: usize = 5000;
/// The file that marks such a workspace.
const LARGE: &str = "large";
/// With more changed paths than this, git is quicker at looking through everything.
const MAX_PATHS: usize = 500;

const OWN_INDEX: &str = r#"set -e
own=$(mktemp -d "$TMPDIR/XXXXXX")
export GIT_DIR="$HISTORY" GIT_WORK_TREE=. GIT_INDEX_FILE="$own/index" GIT_OBJECT_DIRECTORY="$own"
export GIT_ALTERNATE_OBJECT_DIRECTORIES="$HISTORY/objects" HOME="$own""#;
const ADD_ALL: &str = r#"git read-tree HEAD
git add -A --ignore-errors -- . "$@" || true"#;
const ADD_NAMED: &str = r#"cp "$HISTORY/index" "$own/index"
git --literal-pathspecs ls-files -z -c -o --exclude-standard -- "$@" > "$own/changed"
git update-index -z --add --remove --replace --stdin < "$own/changed" || true"#;
const DIFF: &str = "git diff --cached --binary --no-renames HEAD";

/// Prints the head, the references, an empty line, and a pack of the new commits; or nothing if the
/// history is as it was.
const PACK_COMMITS: &str = r#"state() { git "$@" symbolic-ref -q HEAD || git "$@" rev-parse HEAD; git "$@" for-each-ref --format='update %(refname) %(objectname)'; }
now=$(state) && [ "$now" != "$(state --git-dir="$HISTORY")" ] || exit 0
printf '%s\n\n' "$now"
printf 'HEAD\n^%s\n' "$(git --git-dir="$HISTORY" rev-parse HEAD)" | git pack-objects -q --revs --all --stdout"#;
const UNPACK_COMMITS: &str = r#"set -e
read -r head
refs=; while read -r line && [ -n "$line" ]; do refs+="$line"$'\n'; done
git unpack-objects -q
printf %s "$refs" | git update-ref --stdin
case "$head" in refs/*) git symbolic-ref HEAD "$head";; *) git update-ref --no-deref HEAD "$head";; esac
git read-tree -i -m HEAD"#;

pub(crate) struct Base {
    pub(super) folder: PathBuf,
    /// Evidence is mounted inside the working folder, and its tools run beside the agent.
    pub(super) may_overlay: bool,
}

impl Base {
    pub fn work(&self) -> PathBuf {
        self.folder.join(WORK)
    }

    /// Gives a run folder the workspace, as a copy or as an overlay.
    pub fn copy_to(&self, dir: &RunDir, copy: scratch::Copier) -> Result<()> {
        if self.may_overlay && self.folder.join(LARGE).exists() && dir.sandbox.has_overlays() {
            dir.overlay(&self.work())?;
        } else {
            copy(&self.work(), &dir.host(WORK))?;
        }
        copy(&self.folder.join(HOME), &dir.host(HOME))
    }

    /// What the agent changed, as a patch on standard output. Ignored files are no part of it.
    pub fn diff(&self, dir: &mut RunDir, case: &Case) -> Result<Output> {
        dir.lend(&self.work().join(".git"), HISTORY);
        let (add, paths) = match dir.is_overlay().then(|| self.written(dir)).flatten() {
            Some(paths) if paths.is_empty() => return script(dir, ":", paths, &[]),
            Some(paths) => (ADD_NAMED, paths),
            None => {
                let evidence = case.evidence.iter().map(|_| ":!evidence".to_owned());
                (ADD_ALL, evidence.collect())
            }
        };
        script(dir, &[OWN_INDEX, add, DIFF].join("\n"), paths, &[])
    }

    /// The agent's commits and branches, for [`restore_commits`]. It follows [`Self::diff`].
    pub fn commits(&self, dir: &RunDir) -> Result<Vec<u8>> {
        let packed = script(dir, PACK_COMMITS, Vec::new(), &[])?;
        Ok(if packed.succeeded() {
            packed.stdout
        } else {
            Vec::new()
        })
    }

    /// The paths at which an overlay may differ from the workspace; none if they are many.
    fn written(&self, dir: &RunDir) -> Option<Vec<String>> {
        let (upper, mut paths) = (dir.host(WORK), Vec::new());
        let entries = WalkDir::new(&upper).min_depth(1).into_iter();
        let mut entries = entries.filter_entry(|it| it.file_name() != ".git");
        while let Some(entry) = entries.next() {
            let entry = entry.ok()?;
            let name = entry.path().strip_prefix(&upper).ok()?;
            if entry.file_type().is_dir() {
                // A folder that was removed and made again hides all that it held.
                let opaque =
                    rustix::fs::lgetxattr(entry.path(), "user.overlay.opaque", &mut [0; 1]);
                let before = self.work().join(name).symlink_metadata();
                if opaque.is_err() && before.is_ok_and(|it| it.is_dir()) {
                    continue;
                }
                entries.skip_current_dir();
            }
            paths.push(name.to_str()?.to_owned());
        }
        (paths.len() <= MAX_PATHS).then_some(paths)
    }
}

/// Gives a fresh run folder the commits that an agent made in another. Its files stay as they are.
pub(crate) fn restore_commits(dir: &RunDir, commits: &[u8]) -> Result<()> {
    if !commits.is_empty() {
        // A history that the agent has broken is simply not there for the check.
        script(dir, UNPACK_COMMITS, Vec::new(), commits)?;
    }
    Ok(())
}

/// Makes each file of a newly prepared workspace that the latest stored one has as well a hard link
/// to that, so that a further revision takes only the room of its changes.
pub(super) fn share(new: &Path, shelf: &Path) -> Result<()> {
    let stored = fs_err::read_dir(shelf)?.flatten().map(|it| it.path());
    let is_whole = |it: &PathBuf| {
        it.file_name().is_some_and(|name| {
            !name
                .as_bytes()
                .starts_with(suite::atomic::PARTIAL.as_bytes())
        })
    };
    let made = |it: PathBuf| Some((it.join(WORK).metadata().ok()?.ctime(), it));
    let latest = stored.filter(is_whole).filter_map(made).max();
    let mut count = 0;
    for entry in WalkDir::new(new.join(WORK)).into_iter().flatten() {
        count += 1;
        let Some((_, latest)) = latest.as_ref().filter(|_| entry.file_type().is_file()) else {
            continue;
        };
        let (own, twin) = (entry.path(), latest.join(entry.path().strip_prefix(new)?));
        let form = |path: &Path| path.symlink_metadata().ok().map(|it| (it.mode(), it.len()));
        let is_same = form(own) == form(&twin)
            && entry.metadata()?.len() <= 64 * suite::text::MIB
            && std::fs::read(own).is_ok_and(|own| std::fs::read(&twin).is_ok_and(|it| it == own));
        let spare = new.join("link");
        if is_same
            && std::fs::hard_link(&twin, &spare).is_ok()
            && std::fs::rename(&spare, own).is_err()
        {
            fs_err::remove_file(&spare)?;
        }
    }
    if count >= MANY_ENTRIES {
        fs_err::write(new.join(LARGE), "")?;
    }
    Ok(())
}
