//! Which loop a row belongs to, when the ledger holds the rows of several branches.
//!
//! A row belongs to the loop that was the latest on its own branch. If two branches went on with
//! one loop, each way of going on is a loop of its own.

use std::collections::HashMap;
use std::sync::Arc;

use ledger::Row;

use crate::journal::Loop;

/// The numbers of a loop's rows up to some moment, from its start. The greater of two is the later
/// loop, and a merge keeps the order of rows, so no later merge changes which that is.
type Course = Arc<[u64]>;

#[derive(Debug, Clone, Default)]
pub(super) struct Branches {
    /// Of each of the history's loops, sorted.
    courses: Vec<Course>,
    /// For each row, the latest loop as it stood after that row.
    after: HashMap<u64, Course>,
    last_row: u64,
}

impl Branches {
    /// Takes in a row, which so far belongs to no loop.
    pub fn enter(&mut self, row: &Row) {
        // Another process may have added a note that was not read.
        let after = |parent: &u64| match *parent > self.last_row {
            true => self.courses.last(),
            false => self.after.get(parent),
        };
        let before = row.follows.iter().filter_map(after).max().cloned();
        self.after.extend(before.map(|course| (row.number, course)));
        self.last_row = row.number;
    }

    /// The place among the loops of the one that was the latest when this row was written.
    pub fn current(&self, row: &Row) -> Option<usize> {
        let course = self.after.get(&row.number)?;
        Some(self.courses.partition_point(|it| it < course))
    }

    pub fn start(&mut self, row: &Row) {
        let course = Course::from([row.number]);
        self.courses.push(course.clone());
        self.after.insert(row.number, course);
    }

    /// Makes the row a part of its loop, and gives that loop.
    pub fn extend<'a>(&mut self, row: &Row, loops: &'a mut Vec<Loop>) -> Option<&'a mut Loop> {
        let (mut at, before) = (self.current(row)?, &self.after[&row.number]);
        let course = Course::from_iter(before.iter().copied().chain([row.number]));
        if self.courses[at] == *before {
            self.courses[at] = course.clone();
        } else {
            let copy = as_of(&loops[at], before);
            at = self.courses.partition_point(|it| *it < course);
            self.courses.insert(at, course.clone());
            loops.insert(at, copy);
        }
        self.after.insert(row.number, course);
        Some(&mut loops[at])
    }
}

/// A loop with only these of its rows.
fn as_of(whole: &Loop, rows: &[u64]) -> Loop {
    let mut part = whole.clone();
    part.laps.retain(|it| rows.contains(&it.row));
    part.certificates.retain(|it| rows.contains(&it.row));
    part.searched.take_if(|it| !rows.contains(&it.row));
    part.ended.take_if(|it| !rows.contains(&it.row));
    part
}
