//! `siftloop mcp`.

use std::path::PathBuf;

use anyhow::{Result, ensure};

use crate::common::{Common, Exit, choice, named};
use serde_json::json;

use casework::mcp::{Service, Settings, Toolbox, serve};

/// Serve forensic tools over MCP, on standard input and output
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  siftloop mcp --evidence case1/evidence --out case1/out
  siftloop mcp --evidence case1/evidence --out case1/out --print-config > .mcp.json")]
pub struct Args {
    /// The evidence, a folder or a file; it is only ever read
    #[arg(long, value_name = "DIR")]
    evidence: PathBuf,
    /// The folder for records, extracted files, the ledger and the report
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// Print the configuration by which an MCP client starts this server, and stop
    #[arg(long)]
    print_config: bool,
    /// The Sigma rules that `sigma_scan` uses when it is given none: a file or a folder
    #[arg(long, value_name = "PATH")]
    sigma: Option<PathBuf>,
    /// The YARA rules that `yara_scan` uses when it is given none: a file or a folder
    #[arg(long, value_name = "PATH")]
    yara: Option<PathBuf>,
    /// A folder of Volatility symbol tables
    #[arg(long, value_name = "DIR")]
    symbols: Option<PathBuf>,
    /// Let Volatility download the symbols that it lacks
    #[arg(long)]
    download_symbols: bool,
    /// Send look-ups to these services, which thus learn of the case; each key is read from
    /// SERVICE_API_KEY
    #[arg(long, value_name = "SERVICE", value_delimiter = ',', value_parser = choice::<Service>(&["virustotal", "abuseipdb", "malwarebazaar", "otx"]))]
    enrich: Vec<Service>,
    /// Reach a service at another address, such as a gateway of your own
    #[arg(long, value_name = "SERVICE=URL", value_parser = service_and_url)]
    enrich_url: Vec<(Service, String)>,
    /// The LOLBAS project's lolbas.json, in which program names are looked up
    #[arg(long, value_name = "FILE")]
    lolbas: Option<PathBuf>,
    /// Stop an outside program after this long
    #[arg(long, value_name = "SECONDS", default_value_t = Settings::default().timeout,
        value_parser = clap::value_parser!(u64).range(1..=30 * 86_400))]
    timeout: u64,
}

fn service_and_url(text: &str) -> Result<(Service, String), String> {
    let (service, url) = text.split_once('=').ok_or("write it as SERVICE=URL")?;
    Ok((named(service)?, url.to_owned()))
}

impl Args {
    fn paths(&self) -> impl Iterator<Item = (&'static str, &PathBuf)> {
        let Self {
            sigma,
            yara,
            symbols,
            lolbas,
            ..
        } = self;
        let optional = [
            ("--sigma", sigma),
            ("--yara", yara),
            ("--symbols", symbols),
            ("--lolbas", lolbas),
        ];
        let given = optional
            .into_iter()
            .filter_map(|(option, path)| Some((option, path.as_ref()?)));
        [("--evidence", &self.evidence)].into_iter().chain(given)
    }

    /// This command line with absolute paths, since a client starts it from anywhere.
    fn configuration(&self) -> Result<serde_json::Value> {
        let mut words = vec!["mcp".to_owned()];
        for (option, path) in self.paths().chain([("--out", &self.out)]) {
            words.extend([
                option.to_owned(),
                std::path::absolute(path)?.display().to_string(),
            ]);
        }

        words.extend(
            self.enrich
                .iter()
                .map(|service| format!("--enrich={service}")),
        );
        let origins = self.enrich_url.iter();
        words.extend(origins.map(|(service, url)| format!("--enrich-url={service}={url}")));
        words.extend(
            self.download_symbols
                .then(|| "--download-symbols".to_owned()),
        );
        words.push(format!("--timeout={}", self.timeout));
        let server = json!({"command": std::env::current_exe()?, "args": words});
        Ok(json!({"mcpServers": {"siftloop": server}}))
    }
}

pub fn run(args: Args, common: &Common) -> Result<Exit> {
    for (option, path) in args.paths() {
        ensure!(
            path.exists(),
            "{option} names {}, which does not exist",
            path.display()
        );
    }
    if args.print_config {
        let configuration = args.configuration()?;
        common.emit(&configuration, || format!("{configuration:#}"))?;
    } else {
        let Args {
            sigma,
            yara,
            symbols,
            download_symbols,
            enrich,
            enrich_url,
            lolbas,
            timeout,
            ..
        } = args;
        let settings = Settings {
            sigma,
            yara,
            symbols,
            download_symbols,
            enrich,
            enrich_url,
            lolbas,
            timeout,
        };
        serve(Toolbox::open(&args.evidence, &args.out, settings)?)?;
    }
    Ok(Exit::Done)
}
