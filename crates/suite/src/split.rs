//! Gives a side to each case whose line names none.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use crate::{Case, Digest, InputError, Lock, Registry, Split};

/// Holds out a third of each stratum's cases, by whole groups. A case that is in the lock keeps its
/// side, so adding a case never moves a train case into the held-out set.
pub(crate) fn assign(
    file: &Path,
    cases: &mut [Case],
    lock: Option<&Lock>,
    registry: &Registry,
) -> Result<(), InputError> {
    let mut sides: HashMap<String, Split> = HashMap::new();
    for case in cases.iter() {
        if let Some(side) = case.written.split
            && sides
                .insert(case.unit().to_owned(), side)
                .is_some_and(|other| other != side)
        {
            let cause = format!(
                "the group `{}` has cases on both sides of the split",
                case.unit()
            );
            return Err(InputError::new(
                file,
                case.line,
                cause,
                "give all its cases one `split`, so that no incident is both learnt and tested",
            ));
        }
    }
    for case in cases.iter() {
        if let Some(side) = lock.and_then(|lock| lock.split_of(&case.id)) {
            sides.entry(case.unit().to_owned()).or_insert(side);
        }
    }

    let mut sizes: HashMap<&str, (Option<u8>, usize)> = HashMap::new();
    for case in cases.iter() {
        let own = crate::key::parts(registry).find_map(|part| part.stratum(&case.key));
        let (stratum, size) = sizes.entry(case.unit()).or_insert((own, 0));
        *stratum = (*stratum).min(own);
        *size += 1;
    }
    let mut strata: BTreeMap<Option<u8>, Vec<(&str, usize)>> = BTreeMap::new();
    for (unit, (stratum, size)) in sizes {
        strata.entry(stratum).or_default().push((unit, size));
    }
    // The counts run on from stratum to stratum, so that their roundings do not add up.
    let (mut total, mut held_out) = (0, 0);
    for units in strata.values_mut() {
        units.sort_by_cached_key(|(unit, _)| Digest::of(unit));
        total += units.iter().map(|(_, size)| size).sum::<usize>();
        held_out += units
            .iter()
            .filter(|(unit, _)| sides.get(*unit) == Some(&Split::Holdout))
            .map(|(_, size)| size)
            .sum::<usize>();
        for &(unit, size) in units.iter() {
            sides.entry(unit.to_owned()).or_insert_with(|| {
                let comes_nearer_a_third = 3 * (2 * held_out + size) < 2 * total;
                held_out += if comes_nearer_a_third { size } else { 0 };
                if comes_nearer_a_third {
                    Split::Holdout
                } else {
                    Split::Train
                }
            });
        }
    }
    for case in cases {
        case.split = sides[case.unit()];
    }
    Ok(())
}
