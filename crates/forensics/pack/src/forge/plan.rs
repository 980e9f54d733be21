//! The plan of a change, in the versions between which its paperwork chooses.

use crate::forge::values::Values;

pub struct Item {
    phrase: String,
    is_disputed: bool,
    is_taken: bool,
}

#[derive(Default)]
pub struct Plan {
    pub items: Vec<Item>,
}

impl Plan {
    pub fn add(&mut self, phrase: String, is_disputed: bool, is_taken: bool) {
        self.items.push(Item {
            phrase,
            is_disputed,
            is_taken,
        });
    }

    /// A disputed step was taken, and a spare one stands in its place where the plan must not
    /// cover it. So the length of a plan tells nothing.
    pub fn values(&self) -> Values {
        let is_disputed = |item: &Item| item.is_disputed && item.is_taken;
        let is_spare = |item: &Item| item.is_disputed && !item.is_taken;
        let values = [
            ("agreed", self.text(|item| !item.is_disputed)),
            ("disputed", self.text(is_disputed)),
            ("spare", self.text(is_spare)),
            ("with_disputed", self.text(|item| !is_spare(item))),
            ("with_spare", self.text(|item| !is_disputed(item))),
            ("with_both", self.text(|_| true)),
            ("disputed_numbers", self.numbers(is_disputed)),
            ("spare_numbers", self.numbers(is_spare)),
        ];
        Values::from_iter(values.map(|(name, text)| (name.to_owned(), text.into())))
    }

    fn text(&self, is_listed: impl Fn(&Item) -> bool) -> String {
        let listed = self.items.iter().filter(|item| is_listed(item)).zip(1..);
        Vec::from_iter(listed.map(|(item, number)| format!("({number}) {}.", item.phrase)))
            .join(" ")
    }

    /// The places of some items in the plan that has them all.
    fn numbers(&self, is_meant: impl Fn(&Item) -> bool) -> String {
        let meant = self
            .items
            .iter()
            .zip(1..)
            .filter(|(item, _)| is_meant(item));
        Vec::from_iter(meant.map(|(_, number)| format!("({number})"))).join(" and ")
    }
}
