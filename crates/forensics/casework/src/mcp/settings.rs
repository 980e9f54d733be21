//! What the user, and never the agent, decides about the tools.

use std::path::PathBuf;

use super::Service;

const DEFAULT_TIMEOUT: u64 = 3600;

/// The options of `siftloop mcp` describe each field.
#[derive(Debug, Clone)]
pub struct Settings {
    pub sigma: Option<PathBuf>,
    pub yara: Option<PathBuf>,
    pub symbols: Option<PathBuf>,
    pub download_symbols: bool,
    pub enrich: Vec<Service>,
    pub enrich_url: Vec<(Service, String)>,
    pub lolbas: Option<PathBuf>,
    pub timeout: u64,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            sigma: None,
            yara: None,
            symbols: None,
            download_symbols: false,
            enrich: Vec::new(),
            enrich_url: Vec::new(),
            lolbas: None,
            timeout: DEFAULT_TIMEOUT,
        }
    }
}
