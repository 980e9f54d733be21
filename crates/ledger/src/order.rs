//! The one order in which the rows of several branches stand in the file.
//!
//! A row's clock is its time, or a nanosecond after the clocks of the rows that it follows if that is
//! later (Lamport 1978). Rows are sorted by clock and then by hash. So two rows keep their order in
//! every ledger that holds both, and a merge only ever inserts lines.

use std::collections::{BTreeSet, HashMap};

use suite::Digest;

use crate::row::Line;

/// What rows are sorted by.
pub type Rank = (i128, Digest);

/// Where a row stands.
pub struct Place {
    pub number: u64,
    pub rank: Rank,
    /// The numbers of the rows that it follows.
    pub follows: Vec<u64>,
}

#[derive(Default)]
pub struct Order {
    /// Each row's number and clock.
    known: HashMap<Digest, (u64, i128)>,
    last: Option<Rank>,
    /// The rows that no row follows yet.
    ends: BTreeSet<u64>,
}

impl Order {
    /// Takes in the next row of a file. The error completes the words "row N ...".
    pub fn place(&mut self, line: &Line, hash: Digest) -> Result<Place, String> {
        let (mut clock, mut follows) = (line.trailer.time.as_nanosecond(), Vec::new());
        for parent in line.parents()? {
            let (number, earlier) = (self.known.get(&parent))
                .ok_or("does not follow any row before it: rows were removed, added or moved")?;
            clock = clock.max(earlier + 1);
            self.ends.remove(number);
            follows.push(*number);
        }
        let (number, rank) = (self.known.len() as u64 + 1, (clock, hash));
        if self.last.replace(rank) >= Some(rank) {
            return Err("is out of order: rows were added or moved".into());
        }
        self.known.insert(hash, (number, clock));
        self.ends.insert(number);
        Ok(Place {
            number,
            rank,
            follows,
        })
    }

    /// The first row that the last one does not rest on, and that the head thus does not sign.
    pub fn loose_end(&self) -> Option<u64> {
        self.ends.first().copied().filter(|_| self.ends.len() > 1)
    }
}
