//! Credentials, masked in whatever is kept of a run.

use aho_corasick::{AhoCorasick, MatchKind};
use suite::config::names_credential;
use suite::{Kind, Suite};

use crate::http::variable;

const MASK: &str = "[credential]";
/// A shorter value is no real credential, and masking it would spoil ordinary text.
const SHORTEST: usize = 8;
#[derive(Clone, Default)]
pub(crate) struct Secrets {
    names: Vec<String>,
    /// None if no credential is set.
    values: Option<AhoCorasick>,
}

impl Secrets {
    pub fn of(suite: &Suite) -> Self {
        let config = &suite.config;
        let providers = suite
            .registry
            .all::<Kind>()
            .filter_map(|kind| kind.provider);
        let mut names = Vec::from_iter(
            providers
                .flat_map(|it| it.credentials)
                .map(ToString::to_string),
        );
        names.extend(
            config
                .roles()
                .filter_map(|(_, spec)| spec.api_key_env.clone()),
        );
        names.extend(
            config
                .sandbox
                .env
                .iter()
                .filter(|name| names_credential(name))
                .cloned(),
        );
        let values: Vec<_> = names
            .iter()
            .filter_map(|name| variable(name))
            .filter(|value| value.len() >= SHORTEST)
            .collect();
        let searcher = AhoCorasick::builder()
            .match_kind(MatchKind::LeftmostLongest)
            .build(&values);
        Self {
            names,
            values: searcher.ok().filter(|_| !values.is_empty()),
        }
    }

    pub fn is_held_by(&self, variable: &str) -> bool {
        self.names.iter().any(|name| name == variable)
    }

    pub fn mask(&self, bytes: Vec<u8>) -> Vec<u8> {
        match &self.values {
            Some(values) if values.is_match(&bytes) => {
                values.replace_all_bytes(&bytes, &vec![MASK; values.patterns_len()])
            }
            _ => bytes,
        }
    }

    pub fn mask_text(&self, text: String) -> String {
        String::from_utf8_lossy(&self.mask(text.into_bytes())).into_owned()
    }
}
