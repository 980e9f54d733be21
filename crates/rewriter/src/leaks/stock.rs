//! Values that belong to every system, and so give no case away.

use std::collections::HashSet;

use std::sync::LazyLock;

use serde::Deserialize;

/// Entries are parted by white space, and `+` stands for a space inside one.
#[derive(Deserialize)]
#[serde(from = "String")]
pub struct List(pub HashSet<String>);

impl From<String> for List {
    fn from(text: String) -> Self {
        Self(
            text.split_whitespace()
                .map(|entry| entry.replace('+', " "))
                .collect(),
        )
    }
}

#[derive(Deserialize)]
struct Stock {
    accounts: List,
    programs: List,
    tools: List,
    words: List,
}

static STOCK: LazyLock<Stock> = LazyLock::new(|| {
    serde_saphyr::from_str(include_str!("../../data/stock.yaml"))
        .expect("the stock lists are valid")
});

/// A common word, a small number, or the name of a stock account or program.
pub fn is_ordinary(word: &str) -> bool {
    let word = word.trim().to_lowercase();
    let lists = [&STOCK.words, &STOCK.accounts, &STOCK.programs, &STOCK.tools];
    let is_session = ["dwm-", "umfd-"]
        .iter()
        .any(|prefix| word.starts_with(prefix));
    word.chars().count() < 3
        || (word.len() < 5 && word.parse::<f64>().is_ok())
        || is_session
        || lists.iter().any(|list| list.0.contains(&word))
}

/// A single character or an everyday word, without which no instruction can be written.
pub fn is_common(word: &str) -> bool {
    let word = word.trim().to_lowercase();
    word.chars().count() < 2 || STOCK.words.0.contains(&word)
}

/// The name of a program that every system has, without its ending.
pub fn is_program(stem: &str) -> bool {
    STOCK.programs.0.contains(stem)
}
