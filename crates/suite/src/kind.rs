//! What every stage may know of a kind of agent or rewriter. Each harness registers its own.

use anyhow::{Result, anyhow};

use crate::Registry;

/// A value that `kind` can have in a suite.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Kind {
    pub name: &'static str,
    /// It can work on cases, and is not only a rewriter.
    pub is_agent: bool,
    /// It is part of siftloop, so it starts no program, calls no model and has no noise.
    pub is_built_in: bool,
    /// It is the user's own program, which `command` must name.
    pub is_program: bool,
    /// It reads the files that `@` names in its instructions.
    pub follows_imports: bool,
    /// Where it looks for instructions; none if it is handed them all.
    pub reads: Option<&'static crate::Reads>,
    /// The service that it calls unless the suite names another.
    pub provider: Option<&'static Provider>,
    /// A sentence that goes with each of its results.
    pub note: Option<&'static str>,
}

/// A model service, and how an agent program signs in to it.
#[derive(Debug, PartialEq)]
pub struct Provider {
    pub base_url: &'static str,
    /// The variable that names another endpoint.
    pub url_variable: &'static str,
    /// The variables that may hold the credential, in the program's own order of preference.
    pub credentials: &'static [&'static str],
    /// The one of those that takes an API key.
    pub key_variable: &'static str,
    /// The one that takes a subscription's token, and how such a token begins.
    pub subscription: Option<(&'static str, &'static str)>,
    /// The variable that lists further headers for a gateway.
    pub headers_variable: Option<&'static str>,
    /// The only paths that a run may call; any path if there are none. A closing `*` stands for any rest.
    pub paths: &'static [&'static str],
    /// What to tell a user who has set no credential.
    pub remedy: &'static str,
}

impl Kind {
    /// An agent of which nothing else is known.
    pub const fn agent(name: &'static str) -> Self {
        Self {
            name,
            is_agent: true,
            is_built_in: false,
            is_program: false,
            follows_imports: true,
            reads: None,
            provider: None,
            note: None,
        }
    }

    pub fn named(name: &str, registry: &Registry) -> Result<Self> {
        registry
            .all::<Self>()
            .find(|kind| kind.name == name)
            .copied()
            .ok_or_else(|| {
                let known = Vec::from_iter(registry.all::<Self>().map(|kind| kind.name));
                anyhow!(
                    "unknown kind `{name}`, expected one of {}",
                    known.join(", ")
                )
            })
    }
}
