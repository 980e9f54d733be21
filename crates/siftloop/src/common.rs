//! What every command shares: its common options, its output and its exit codes.

use clap::builder::{PossibleValuesParser, TypedValueParser};
use std::io::{self, BufWriter, ErrorKind, IsTerminal, StdoutLock, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::Args;
use serde::Serialize;

pub use suite::text::printable;
use suite::{AgentSpec, Kind, Outage, Registry, Suite};

#[derive(Debug, Clone, Args)]
#[command(about = None, long_about = None)]
pub struct Common {
    /// The suite's file
    #[arg(
        long,
        global = true,
        value_name = "FILE",
        default_value = "siftloop.yaml",
        display_order = 900
    )]
    pub suite: PathBuf,
    /// Print JSON; progress still goes to stderr
    #[arg(long, global = true, display_order = 901)]
    pub json: bool,
    #[arg(skip)]
    pub registry: Registry,
}

impl Common {
    pub fn load(&self) -> Result<Suite> {
        let suite = Suite::load(&self.suite, &self.registry)?;
        for warning in &suite.warnings {
            log::warn!("{warning}");
        }
        Ok(suite)
    }

    /// Prints one result: a line of JSON under `--json`, and otherwise the words for a person.
    pub fn emit(&self, value: &impl Serialize, words: impl FnOnce() -> String) -> Result<()> {
        if !self.json {
            return print(&words());
        }
        print_with(|out| {
            let mut json = serde_json::Serializer::with_formatter(out, PrintableJson);
            Ok(value.serialize(&mut json)?)
        })
    }
}

/// JSON itself escapes only the control characters below the space.
struct PrintableJson;

impl serde_json::ser::Formatter for PrintableJson {
    fn write_string_fragment<W: Write + ?Sized>(
        &mut self,
        out: &mut W,
        text: &str,
    ) -> io::Result<()> {
        write_printable(out, text)
    }

    fn write_raw_fragment<W: Write + ?Sized>(&mut self, out: &mut W, text: &str) -> io::Result<()> {
        write_printable(out, text)
    }
}

pub fn print(text: &str) -> Result<()> {
    print_with(|out| write_printable(out, text.trim_end()))
}

/// Prints a line. A reader that has gone away, as `head` does, is no error.
fn print_with(write: impl FnOnce(&mut BufWriter<StdoutLock>) -> io::Result<()>) -> Result<()> {
    let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    let written = write(&mut out).and_then(|()| writeln!(out));
    match written.and_then(|()| out.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

fn write_printable(out: &mut (impl Write + ?Sized), text: &str) -> io::Result<()> {
    // In UTF-8 every control character starts with one of these bytes. The fold is vectorised.
    let is_suspect = |byte: u8| (byte < 0x20) | (byte == 0x7f) | (byte == 0xc2);
    if text.bytes().fold(false, |any, byte| any | is_suspect(byte)) {
        out.write_all(printable(text).as_bytes())
    } else {
        out.write_all(text.as_bytes())
    }
}

// The options of a command that may start runs.
#[derive(Debug, Clone, Default, Args)]
pub struct Spending {
    /// Use this kind of agent, and of rewriter, in place of the suite's
    #[arg(long, value_name = "KIND", display_order = 800)]
    pub agent: Option<String>,
    /// Run the agent on this model. With `objective: cost`, it has to match the suite's own
    #[arg(long, display_order = 801)]
    pub model: Option<String>,
    /// The model's endpoint, in place of the suite's
    #[arg(long, value_name = "URL", display_order = 802)]
    pub base_url: Option<String>,
    /// Spend at most this many runs, in place of `budget.runs`
    #[arg(long, value_name = "N", display_order = 803)]
    pub max_runs: Option<u32>,
    /// Spend at most this many dollars, in place of `budget.usd`
    #[arg(long, value_name = "USD", display_order = 804)]
    pub max_usd: Option<f64>,
    /// Runs in flight at once, in place of `jobs`
    #[arg(long, short, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024), display_order = 805)]
    pub jobs: Option<u16>,
    /// Agree to the cost estimate without being asked
    #[arg(long, short, display_order = 806)]
    pub yes: bool,
}

/// Shows an estimate, and asks for the user's word unless `yes` gives it.
pub fn confirm(yes: bool) -> impl Fn(&str) -> Result<()> {
    move |estimate| {
        eprintln!("{estimate}");
        if yes {
            return Ok(());
        }
        ensure!(
            io::stdin().is_terminal(),
            "nothing was spent; pass --yes to agree to this estimate"
        );
        eprint!("Go on? [y/N] ");
        let mut answer = String::new();
        io::stdin().read_line(&mut answer)?;
        ensure!(
            matches!(answer.trim().to_ascii_lowercase().as_str(), "y" | "yes"),
            "stopped; nothing was spent"
        );
        Ok(())
    }
}

impl Spending {
    pub fn confirm(&self) -> impl Fn(&str) -> Result<()> + use<> {
        confirm(self.yes)
    }

    /// Loads the suite, with these options in place of its own settings.
    pub fn load(&self, common: &Common) -> Result<Suite> {
        let mut suite = common.load()?;
        let config = &mut suite.config;
        let own = config.agent.clone();
        if let Some(name) = self
            .agent
            .as_ref()
            .filter(|name| **name != config.agent.kind)
        {
            let kind = Kind::named(name, &common.registry)?;
            ensure!(kind.is_agent, "`{name}` is a rewriter, and no agent");
            ensure!(
                !kind.is_program,
                "a `command` agent needs its program; name it in {}",
                suite.file.display()
            );
            let was_paid = config.agent.is_paid();
            config.agent = AgentSpec::of(kind);
            (config.rewriter, config.search_model) = (None, None);
            // A count of free runs is no agreement to pay for as many.
            if !was_paid && config.budget.usd.is_none() {
                config.budget.runs = None;
            }
        }
        ensure!(
            self.max_usd.is_none_or(|usd| (0.0..=1e9).contains(&usd)),
            "--max-usd takes a number of dollars, from 0 up"
        );
        let is_own_agent =
            self.base_url.is_none() && self.agent.as_ref().is_none_or(|it| *it == own.kind);
        if is_own_agent
            && self.model.is_some()
            && self.model != own.model
            && (own.model.is_some() || own.kind != "openai")
        {
            // The rewriter and the grader stay the suite's, though by default they follow the agent.
            config.rewriter = config.effective_rewriter().cloned();
            config.replaced_agent = Some(own);
        }
        config.agent.model = self.model.clone().or(config.agent.model.take());
        config.agent.base_url = self.base_url.clone().or(config.agent.base_url.take());
        config.budget.runs = self.max_runs.or(config.budget.runs);
        config.budget.usd = self.max_usd.or(config.budget.usd);
        config.jobs = self.jobs.map_or(config.jobs, usize::from);
        Ok(suite)
    }
}

/// How a command ended, when nothing went wrong.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    Done,
    /// A check said no.
    No,
}

impl Exit {
    pub fn unless(failed: bool) -> Self {
        if failed { Self::No } else { Self::Done }
    }
}

/// Prints a command's error, and gives its exit code.
pub fn finish(result: Result<Exit>) -> ExitCode {
    let error = match result {
        Ok(Exit::Done) => return ExitCode::SUCCESS,
        Ok(Exit::No) => return ExitCode::from(1),
        Err(error) => error,
    };
    // Standard error may itself be on the full disk.
    let _ = writeln!(
        std::io::stderr(),
        "error: {}",
        printable(&format!("{error:#}"))
    );
    let is_full_disk = |cause: &(dyn std::error::Error + 'static)| {
        cause.downcast_ref::<std::io::Error>().is_some_and(|io| {
            matches!(
                io.kind(),
                ErrorKind::StorageFull | ErrorKind::QuotaExceeded | ErrorKind::FileTooLarge
            )
        })
    };
    let is_outage = error.is::<Outage>()
        || error
            .chain()
            .any(|cause| cause.is::<Outage>() || is_full_disk(cause));
    ExitCode::from(if is_outage { 3 } else { 2 })
}

/// Reads a value of an enum by the name under which it is stored.
pub fn named<T: serde::de::DeserializeOwned>(name: &str) -> Result<T, String> {
    T::deserialize(serde_json::Value::from(name.to_lowercase())).map_err(|error| error.to_string())
}

/// An option that takes one of these names.
pub fn choice<T: serde::de::DeserializeOwned + Clone + Send + Sync + 'static>(
    names: &'static [&'static str],
) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(names).try_map(|name| named::<T>(&name))
}
