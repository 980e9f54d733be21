//! Finds the places where a literal may stand, at a cost that hardly grows with their number.
//!
//! A long literal has many eight-byte pieces ("grams"). If four consecutive ones are in a hash
//! table, then looking up only every fourth position of the text still meets one of them. Shorter
//! literals take narrower grams and smaller steps. Given a sample of the text, the filter takes
//! from each literal the grams that are rarest in it.

use std::ops::Range;

use memchr::memmem::Finder;

use super::needles::Literal;

/// Setting this bit in every byte makes ASCII letters lower case, and merges a few other bytes.
const FOLD: u64 = 0x2020_2020_2020_2020;
const MULTIPLIER: u64 = 0x9e37_79b9_7f4a_7c15;
/// The lengths of the literals that share a table, and its step.
const TIERS: [(Range<usize>, usize); 3] = [(11..usize::MAX, 4), (5..11, 2), (1..5, 1)];
/// Up to this many of the shortest literals, a SIMD search for each beats a step of one.
const FEW: usize = 6;
const SAMPLE: usize = 128 << 10;
const SLOT_BITS: u32 = 16;

#[derive(Default)]
pub(super) struct Filter {
    tiers: Vec<Tier>,
    singles: Vec<(usize, Finder<'static>)>,
}

impl Filter {
    /// A filter for the literals with the indexes `chosen`. The sample may be empty.
    pub fn new(literals: &[Literal], chosen: &[usize], sample: &[u8]) -> Self {
        let sample = &sample[..sample.len().min(SAMPLE)];
        let mut filter = Self::default();
        for (lengths, step) in TIERS {
            let members = chosen
                .iter()
                .map(|&index| (index, literals[index].bytes.as_slice()));
            let members: Vec<_> = members
                .filter(|(_, bytes)| lengths.contains(&bytes.len()))
                .collect();
            if step == 1 && members.len() <= FEW {
                let single = |(index, bytes)| (index, Finder::new(bytes).into_owned());
                filter.singles.extend(members.into_iter().map(single));
            } else {
                filter.tiers.extend(Tier::new(&members, step, sample));
            }
        }
        filter
    }

    /// Calls `candidate` with a literal's index and a start, for every occurrence and a few more.
    ///
    /// Returns how often it had to leave its fast loops.
    pub fn scan(&self, text: &[u8], mut candidate: impl FnMut(usize, usize)) -> usize {
        let mut stops = 0;
        for tier in &self.tiers {
            stops += match tier.step {
                4 => tier.scan::<4>(text, &mut candidate),
                2 => tier.scan::<2>(text, &mut candidate),
                _ => tier.scan::<1>(text, &mut candidate),
            };
        }
        if self.singles.is_empty() {
            return stops;
        }
        let lower: Vec<u8> = text.iter().map(u8::to_ascii_lowercase).collect();
        for (literal, finder) in &self.singles {
            let mut from = 0;
            while let Some(found) = finder.find(&lower[from..]) {
                candidate(*literal, from + found);
                from += found + 1;
                stops += 1;
            }
        }
        stops
    }
}

struct Gram {
    hash: u64,
    literal: usize,
    /// Where the gram starts in the literal.
    offset: usize,
}

struct Tier {
    step: usize,
    /// Shifted so that the bytes beyond a gram's width drop out of the product.
    multiplier: u64,
    /// Whether any gram has this slot.
    taken: Box<[bool; 1 << SLOT_BITS]>,
    /// Sorted by hash.
    grams: Vec<Gram>,
}

/// The eight bytes at `at`, with zeros past the end.
fn word(bytes: &[u8], at: usize) -> u64 {
    u64::from_le_bytes(bytes[at..].first_chunk().copied().unwrap_or_else(|| {
        std::array::from_fn(|index| bytes.get(at + index).copied().unwrap_or(0))
    }))
}

fn hash(word: u64, multiplier: u64) -> u64 {
    (word | FOLD).wrapping_mul(multiplier)
}

fn slot(hash: u64) -> usize {
    (hash >> (64 - SLOT_BITS)) as usize
}

impl Tier {
    fn new(literals: &[(usize, &[u8])], step: usize, sample: &[u8]) -> Option<Self> {
        let shortest = literals.iter().map(|(_, bytes)| bytes.len()).min()?;
        let width = (shortest + 1 - step).min(8);
        let multiplier = MULTIPLIER << (64 - 8 * width);

        // Counted by slot, so that a gram which only collides with a common one is avoided too.
        let mut counts = vec![0_u32; if sample.is_empty() { 0 } else { 1 << SLOT_BITS }];
        for &bytes in sample.array_windows() {
            counts[slot(hash(u64::from_le_bytes(bytes), multiplier))] += 1;
        }
        let count = |&hash: &u64| counts.get(slot(hash)).copied().unwrap_or(0);

        let mut grams = Vec::with_capacity(literals.len() * step);
        for &(literal, bytes) in literals {
            let hashes: Vec<_> = (0..=bytes.len() - width)
                .map(|at| hash(word(bytes, at), multiplier))
                .collect();
            let last = hashes.len() - step;
            // Values share their starts (folders, networks) and their very ends (`.exe`, `.com`).
            let rarity = |&at: &usize| {
                (
                    hashes[at..at + step].iter().map(count).sum::<u32>(),
                    at.abs_diff(last * 3 / 4),
                )
            };
            let first = (0..=last).min_by_key(rarity)?;
            grams.extend((first..first + step).map(|offset| Gram {
                hash: hashes[offset],
                literal,
                offset,
            }));
        }
        grams.sort_unstable_by_key(|gram| gram.hash);
        let mut taken = Box::new([false; 1 << SLOT_BITS]);
        for gram in &grams {
            taken[slot(gram.hash)] = true;
        }
        Some(Self {
            step,
            multiplier,
            taken,
            grams,
        })
    }

    /// A search spends its time here. A block of fixed size unrolls without bounds checks, and takes
    /// one branch for all its lookups.
    fn scan<const STEP: usize>(
        &self,
        text: &[u8],
        candidate: &mut impl FnMut(usize, usize),
    ) -> usize {
        const BLOCK: usize = 16;
        let (multiplier, taken) = (self.multiplier, &*self.taken);
        let (mut rest, mut stops) = (text, 0);
        while let Some(block) = rest.first_chunk::<{ BLOCK + 8 }>() {
            let mut any = false;
            for number in 0..BLOCK / STEP {
                any |= taken[slot(hash(word(block, number * STEP), multiplier))];
            }
            if any {
                let start = text.len() - rest.len();
                self.look_up(text, start..start + BLOCK, candidate);
                stops += 1;
            }
            rest = &rest[BLOCK..];
        }
        self.look_up(text, text.len() - rest.len()..text.len(), candidate);
        stops
    }

    #[cold]
    #[inline(never)]
    fn look_up(
        &self,
        text: &[u8],
        positions: Range<usize>,
        candidate: &mut impl FnMut(usize, usize),
    ) {
        for at in positions.step_by(self.step) {
            let hash = hash(word(text, at), self.multiplier);
            if !self.taken[slot(hash)] {
                continue;
            }
            let grams = &self.grams[self.grams.partition_point(|gram| gram.hash < hash)..];
            for gram in grams.iter().take_while(|gram| gram.hash == hash) {
                if let Some(start) = at.checked_sub(gram.offset) {
                    candidate(gram.literal, start);
                }
            }
        }
    }
}
