//! Builds the tree that a check sees: the task's start, the agent's work without its edits to tests,
//! and the hidden tests on top. Whatever touches an agent's files does so inside the sandbox.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use suite::test_files::{TestFiles, split_rust};
use suite::{Case, git, paths, text};

use super::Extras;
use crate::ending::describe;
use crate::sandbox::RunDir;
use crate::sandbox::WORK;
use crate::workspace::{host_git, script};

const MAX_PATCH_BYTES: u64 = 256 * text::MIB;

const APPLY: &str = r#"exec git apply --whitespace=nowarn "$@""#;

/// Copies a folder's files over the agent's. Those go first, since one may be a link or read-only.
const COPY_OVER: &str =
    r#"(cd "$1" && find -L . ! -type d -print0) | xargs -0 rm -f -- && cp -RL -- "$1/." ."#;

/// Lays a patch over files that the agent has changed too. Where the two clash, the patch wins.
const MERGE: &str = r#"set -e; own=$(mktemp -d "$TMPDIR/XXXXXX"); n=0
for file; do n=$((n+1)); git show ":./$file" > "$own/$n.base"
  cp -- "$file" "$own/$n.agent" 2>/dev/null || : > "$own/$n.agent"
  rm -rf -- "$file"; git checkout-index -f -- "$file"; done
git apply --whitespace=nowarn; n=0
for file; do n=$((n+1)); [ -f "$file" ] || continue
  case $file in *.rs) cat -- "$file"; printf '\0'; cat "$own/$n.agent"; printf '\0'; cat "$own/$n.base";; *) printf '\0\0';; esac; printf '\0'
  git merge-file -q --ours -- "$file" "$own/$n.base" "$own/$n.agent" || true; done
rm -r "$own""#;

/// The files that a patch changes. It is only parsed, so this needs no sandbox.
pub(super) fn paths_in(patch: &[u8]) -> Result<BTreeSet<String>> {
    if patch.is_empty() {
        return Ok(BTreeSet::new());
    }
    let listing = git::command(Path::new("/"), &["apply", "--numstat", "-z"]).stdin_bytes(patch);
    let listing = String::from_utf8_lossy(&git::run(listing)?).into_owned();
    let paths = listing
        .split_terminator('\0')
        .filter_map(|entry| entry.splitn(3, '\t').last());
    Ok(paths.map(str::to_owned).collect())
}

/// A patch of the user's. One that an editor or a shell has saved again is put right.
pub(super) fn read_patch(path: &Path) -> Result<Vec<u8>> {
    let bytes = text::read_bytes(path, MAX_PATCH_BYTES)?;
    // git itself ends a header with a bare line feed, whatever the files have.
    let first = bytes
        .split(|byte| *byte == b'\n')
        .next()
        .unwrap_or_default();
    let has_mark = matches!(bytes.first(), Some(0xef | 0xfe | 0xff));
    Ok(
        match has_mark || first.ends_with(b"\r") || !bytes.ends_with(b"\n") {
            true if !bytes.is_empty() => {
                format!("{}\n", text::decode(&bytes).trim_end_matches('\n')).into()
            }
            _ => bytes,
        },
    )
}

/// Lays the work in a fresh run folder. Gives the files whose edits were left out, or why it failed.
pub(super) fn lay(
    dir: &mut RunDir,
    case: &Case,
    patch: &[u8],
    extras: &Extras,
    is_untouched: bool,
) -> Result<Result<Vec<String>, String>> {
    // Starting a sandbox takes several times as long as a patch does. A failure changes nothing, and is
    // met again in the sandbox, which reports it.
    let is_applied_on_host = |dir: &RunDir, options: &[String], patch: &[u8]| {
        let arguments = ["apply", "--whitespace=nowarn"]
            .into_iter()
            .chain(options.iter().map(String::as_str));
        let apply = host_git(&dir.host(WORK), &Vec::from_iter(arguments)).stdin_bytes(patch);
        is_untouched && git::run(apply).is_ok()
    };
    let changed = match paths_in(patch) {
        Ok(changed) => changed,
        Err(complaint) => return Ok(Err(complaint.to_string())),
    };
    let (mut covered, mut shared, mut hidden_patch) = (BTreeSet::new(), Vec::new(), Vec::new());
    let tests = TestFiles::of(&case.tests)?;
    match &case.hidden {
        Some(folder) if folder.is_dir() => {
            covered.extend(paths::files(folder).map(|(name, _)| name))
        }
        Some(file) if changed.is_empty() => hidden_patch = read_patch(file)?,
        Some(file) => {
            hidden_patch = read_patch(file)?;
            covered = paths_in(&hidden_patch)
                .with_context(|| format!("{} is no patch", file.display()))?;
            let solution = case
                .reference
                .as_deref()
                .filter(|_| !covered.is_disjoint(&changed))
                .map(|it| paths_in(&read_patch(it)?));
            let solution = solution.and_then(Result::ok);
            // A file that holds both code and tests keeps the agent's code.
            let is_mixed = |path: &&String| {
                !tests.holds(path)
                    && !TestFiles::usual().holds(path)
                    && (path.ends_with(".rs")
                        || solution.as_ref().is_none_or(|it| it.contains(*path)))
            };
            let mixed = Vec::from_iter(covered.intersection(&changed).filter(is_mixed).cloned());
            if !mixed.is_empty() {
                let tracked = script(
                    dir,
                    r#"git --literal-pathspecs ls-files -z -- "$@""#,
                    mixed,
                    &[],
                )?;
                shared.extend(
                    String::from_utf8_lossy(&tracked.stdout)
                        .split_terminator('\0')
                        .map(str::to_owned),
                );
            }
            covered.retain(|path| !shared.contains(path));
        }
        None => {}
    }
    let is_left_out = |path: &str| tests.holds(path) || covered.contains(path);
    let left_out = Vec::from_iter(changed.iter().filter(|path| is_left_out(path)).cloned());
    if left_out.len() < changed.len() {
        let exclude = |path: &String| format!("--exclude={}", literal(path));
        let excludes = Vec::from_iter(left_out.iter().map(exclude));
        if !is_applied_on_host(dir, &excludes, patch) {
            let applied = script(dir, APPLY, excludes, patch)?;
            if !applied.succeeded() {
                return Ok(Err(applied.complaint().to_owned()));
            }
        }
    }
    extras.restore(dir, &is_left_out)?;

    let laid = match &case.hidden {
        Some(folder) if folder.is_dir() => {
            dir.lend(folder, "hidden");
            let from = dir.inside("hidden").display().to_string();
            script(dir, COPY_OVER, vec![from], &[])?
        }
        Some(_) if shared.is_empty() && is_applied_on_host(dir, &[], &hidden_patch) => {
            return Ok(Ok(left_out));
        }
        Some(_) if shared.is_empty() => script(dir, APPLY, Vec::new(), &hidden_patch)?,
        Some(_) => script(dir, MERGE, shared.clone(), &hidden_patch)?,
        None => return Ok(Ok(left_out)),
    };
    if !laid.succeeded() {
        ensure!(
            !changed.is_empty(),
            "the `hidden` tests of case `{}` do not fit its workspace; {}",
            case.id,
            describe(&laid)
        );
        return Ok(Err(format!(
            "it stands in the way of the hidden tests; {}",
            describe(&laid)
        )));
    }
    // A merge would keep the agent's changes to the other tests of a Rust file's test module.
    let versions = String::from_utf8_lossy(&laid.stdout);
    let versions = Vec::from_iter(versions.split_terminator('\0'));
    for (path, versions) in shared.iter().zip(versions.chunks_exact(3)) {
        let [hidden, agent, base] = [0, 1, 2].map(|at| split_rust(versions[at]));
        if !hidden.1.is_empty() && hidden.0.trim_end() == base.0.trim_end() {
            let joined = format!("{}\n{}", agent.0, hidden.1);
            script(dir, r#"cat > "$1""#, vec![path.clone()], joined.as_bytes())?;
        }
    }
    Ok(Ok(left_out))
}

/// A path as a pattern that matches only itself.
fn literal(path: &str) -> String {
    let escape = |c: char| {
        if r"\*?[".contains(c) {
            format!(r"\{c}")
        } else {
            c.to_string()
        }
    };
    path.chars().map(escape).collect()
}
