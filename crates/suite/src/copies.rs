//! Finds cases that set the agent the same task under different ids, and makes each set one group.
//! Otherwise an edit that memorises a train case would be proven on its held-out copy.

use std::collections::HashMap;
use std::hash::Hash;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::Result;
use rayon::prelude::*;
use walkdir::WalkDir;

use crate::{Case, Digest, Lock, Split, Store, Workspace};

const HEAD_BYTES: u64 = 64 << 10;

/// Joins the copies' groups, and moves to train those that lie on both sides. Gives a warning for
/// each such move.
pub(crate) fn join(cases: &mut [Case], lock: Option<&Lock>, store: &Path) -> Result<Vec<String>> {
    let mut joined: HashMap<String, String> = HashMap::new();
    let root = |joined: &HashMap<String, String>, unit: &str| {
        let chain = std::iter::successors(Some(unit), |unit| joined.get(*unit).map(String::as_str));
        chain.last().unwrap_or(unit).to_owned()
    };
    for copies in find(cases, store)? {
        let roots = Vec::from_iter(copies.iter().map(|case| root(&joined, cases[*case].unit())));
        let first = roots.iter().min().cloned().unwrap_or_default();
        let others = roots.into_iter().filter(|unit| *unit != first);
        joined.extend(others.map(|unit| (unit, first.clone())));
    }
    let mut groups: HashMap<String, Vec<usize>> = joined
        .keys()
        .map(|unit| (root(&joined, unit), Vec::new()))
        .collect();
    for (index, case) in cases.iter().enumerate() {
        if let Some(members) = groups.get_mut(&root(&joined, case.unit())) {
            members.push(index);
        }
    }
    let mut warnings = Vec::new();
    for (group, members) in groups {
        let side = |case: &Case| case.written.split.or_else(|| lock?.split_of(&case.id));
        let on = |wanted| {
            members
                .iter()
                .map(|it| &cases[*it])
                .find(|case| side(case) == Some(wanted))
        };
        let both = on(Split::Train).zip(on(Split::Holdout));
        let is_on_both = both.is_some();
        warnings.extend(both.map(|(train, held_out)| {
            format!(
                "the train case `{}` and the held-out case `{}` are copies of one task, or are grouped with such copies, so all {} cases of that group are used as train cases; remove the copies, or give them one `split`",
                train.id, held_out.id, members.len()
            )
        }));
        for member in members {
            let line = &mut cases[member].written;
            line.group = Some(group.clone());
            line.split = is_on_both.then_some(Split::Train).or(line.split);
        }
    }
    warnings.sort();
    Ok(warnings)
}

/// Each step costs more than the last, and sees only the cases that are still alike.
fn find(cases: &[Case], store: &Path) -> Result<Vec<Vec<usize>>> {
    let mut sets = vec![Vec::from_iter(0..cases.len())];
    sets = refine(sets, |index| {
        let case = &cases[index];
        let repository = match &case.workspace {
            Some(Workspace::Repository { repo, rev }) => Some((repo, rev)),
            _ => None,
        };
        Ok((
            Vec::from_iter(case.prompt.split_whitespace()),
            &case.setup,
            repository,
        ))
    })?;
    sets.retain(|set| {
        set.iter()
            .any(|it| cases[*it].unit() != cases[set[0]].unit())
    });
    let (same_files, mut sets): (Vec<_>, Vec<_>) = sets.into_iter().partition(|set| {
        set.iter()
            .all(|it| inputs(&cases[*it]) == inputs(&cases[set[0]]))
    });
    sets = refine(sets, |case| {
        describe(&cases[case], |file| Ok(file.metadata()?.len()))
    })?;
    sets = refine(sets, |case| {
        describe(&cases[case], |file| {
            let mut head = Vec::new();
            fs_err::File::open(file)?
                .take(HEAD_BYTES)
                .read_to_end(&mut head)?;
            Ok(Digest::of(head))
        })
    })?;
    sets = refine(sets, |case| {
        describe(&cases[case], |file| match file.metadata()?.len() {
            ..=HEAD_BYTES => Ok(None),
            _ => Store::open(store)?.file_digest(file).map(Some),
        })
    })?;
    sets.extend(same_files);
    Ok(sets)
}

/// Splits each set by a key, and keeps the parts that still have several cases.
fn refine<K: Hash + Eq + Send>(
    sets: Vec<Vec<usize>>,
    key: impl Fn(usize) -> Result<K> + Sync,
) -> Result<Vec<Vec<usize>>> {
    let mut refined = Vec::new();
    for set in sets {
        let keys: Vec<K> = set
            .par_iter()
            .map(|case| key(*case))
            .collect::<Result<_>>()?;
        let mut parts: HashMap<K, Vec<usize>> = HashMap::new();
        for (key, case) in keys.into_iter().zip(set) {
            parts.entry(key).or_default().push(case);
        }
        refined.extend(parts.into_values().filter(|part| part.len() > 1));
    }
    Ok(refined)
}

fn inputs(case: &Case) -> [Option<&PathBuf>; 2] {
    let folder = match &case.workspace {
        Some(Workspace::Folder(folder)) => Some(folder),
        _ => None,
    };
    [case.evidence.as_ref(), folder]
}

/// Some fact of each of a case's files, by its path within the evidence or the workspace.
fn describe<T>(
    case: &Case,
    fact: impl Fn(&Path) -> Result<T>,
) -> Result<Vec<(usize, PathBuf, Option<T>)>> {
    let mut facts = Vec::new();
    for (part, root) in inputs(case).into_iter().enumerate() {
        let Some(root) = root else { continue };
        let entries = WalkDir::new(root).sort_by_file_name().into_iter();
        let entries = entries
            .filter_entry(|entry| entry.file_name() != ".git")
            .flatten();
        for entry in entries.filter(|entry| entry.path().is_file()) {
            // A file that cannot be read is reported by whoever needs it.
            let name = entry.path().strip_prefix(root)?.to_owned();
            facts.push((part, name, fact(entry.path()).ok()));
        }
    }
    Ok(facts)
}
