//! Windows memory through Volatility 3. A path may name an image, or output that `vol -r json`
//! wrote earlier into files named after their plugins.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;

use crate::findings::Class;
use anyhow::{Context, Result, ensure};
use evidence::{Event, EvidenceFile, Format};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::files::Strings;
use super::{EventRecord, Job, Reader};
use crate::mcp::bounds::Input;
use crate::mcp::observe;
use crate::mcp::program::{Package, VOLATILITY, arguments};
use crate::mcp::spool::Sink;

/// Volatility's own name for a plugin, whose last word but one names its recorded output.
type Plugin = &'static str;

const PSLIST: Plugin = "windows.pslist.PsList";
const PSSCAN: Plugin = "windows.psscan.PsScan";
const PSTREE: Plugin = "windows.pstree.PsTree";
const CMDLINE: Plugin = "windows.cmdline.CmdLine";

fn short(plugin: Plugin) -> &'static str {
    plugin.rsplit('.').nth(1).unwrap_or(plugin)
}

fn is_recorded(input: &Input) -> bool {
    let is_image = |file: &EvidenceFile| matches!(file.format, Format::Container | Format::Binary);
    input.is_folder || !input.files.iter().all(is_image)
}

fn package(input: &Input) -> Option<&'static Package> {
    (!is_recorded(input)).then_some(&VOLATILITY)
}

fn vol(job: &mut Job<'_>, plugin: Plugin, options: Vec<OsString>) -> Result<PathBuf> {
    let cache = job.bounds.folder("volatility-cache")?;
    let mut list = arguments!["--quiet", "--renderer", "jsonl", "--cache-path", cache];
    list.extend(arguments![
        "--output-dir",
        job.workbench.path(),
        "--file",
        &job.input.file()?.path
    ]);
    if let Some(symbols) = &job.settings.symbols {
        list.extend(arguments!["--symbol-dirs", std::path::absolute(symbols)?]);
    }
    if !job.settings.download_symbols {
        list.push("--offline".into());
    }
    list.push(plugin.into());
    list.extend(options);
    job.workbench.run(&VOLATILITY, "vol", &list)?.succeeded().context(
        "Volatility could not read this as a Windows memory image; if it lacks the kernel's symbols, start the server with --symbols DIR or --download-symbols",
    )
}

/// Hands over the rows of these plugins, from their recorded output or from a run over the image.
fn each_row(
    job: &mut Job<'_>,
    plugins: &[Plugin],
    mut visit: impl FnMut(Event, &mut Sink) -> Result<()>,
) -> Result<()> {
    let mut files = job.input.files.clone();
    let image = (!is_recorded(job.input)).then(|| files.remove(0));
    if image.is_some() {
        for plugin in plugins {
            let printed = vol(job, plugin, Vec::new())?;
            let mut file = EvidenceFile::named(&printed, &format!("{}.jsonl", short(plugin)))?;
            file.format = Format::Volatility;
            files.push(file);
        }
    }
    let is_wanted = |file: &EvidenceFile| {
        let name = evidence::indicators::file_name(&file.name).to_lowercase();
        file.format == Format::Volatility
            && plugins.iter().any(|plugin| name.contains(short(plugin)))
    };
    files.retain(is_wanted);
    let names: Vec<_> = plugins.iter().map(|plugin| short(plugin)).collect();
    ensure!(
        !files.is_empty(),
        "`path` is neither a memory image nor Volatility's JSON in a file whose name holds {}",
        names.join(" or ")
    );
    for row in files.iter().flat_map(EvidenceFile::events) {
        if let Some(mut row) = job.sink.keep(row) {
            if let Some(image) = &image {
                row.source = image.name.clone();
            }
            visit(row, job.sink)?;
        }
    }
    Ok(())
}

#[derive(Default, Serialize)]
struct Process {
    pid: u64,
    ppid: Option<u64>,
    name: Option<String>,
    path: Option<String>,
    command_line: Option<String>,
    exit_time: Option<Timestamp>,
    has_exited: bool,
    seen_by: Vec<String>,
    /// Only the pool scan found it.
    is_unlisted: bool,
    /// It is unlisted and has not exited.
    hidden: bool,
}

impl Process {
    fn add(&mut self, row: &Event) {
        let text = |names: &[&str]| {
            let value = names
                .iter()
                .find_map(|name| row.get(name).filter(|value| !value.is_empty()));
            value.map(str::to_owned)
        };
        self.ppid = self.ppid.or(row.get("PPID").and_then(|id| id.parse().ok()));
        self.name = self.name.take().or(text(&["ImageFileName"]));
        self.path = self.path.take().or(text(&["Path", "Audit"]));
        self.command_line = self.command_line.take().or(text(&["Cmd", "Args"]));
        self.exit_time = self
            .exit_time
            .or(row.get("ExitTime").and_then(|time| time.parse().ok()));
        self.has_exited |= self.exit_time.is_some() || row.get("Threads") == Some("0");
        let plugin = text(&["plugin"]).filter(|plugin| !self.seen_by.contains(plugin));
        self.seen_by.extend(plugin);
    }

    /// Without `pstree`, the command line is all that tells where the program lies.
    fn path_from_command_line(&self) -> Option<String> {
        let program = observe::program_of(self.command_line.as_ref()?);
        let name = evidence::indicators::file_name(program).to_lowercase();
        let is_own = name.starts_with(&self.name.as_ref()?.to_lowercase());
        (is_own && program.contains('\\')).then(|| program.to_owned())
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Processes {}

impl Reader for Processes {
    const NAME: &str = "memory_process_list";
    const DESCRIPTION: &str = "Processes in memory, with the pool scan (psscan) set against the kernel's list (pslist). `hidden` marks one that is unlisted and has not exited.";
    const FORMATS: &[Format] = &[Format::Volatility];

    fn package(input: &Input) -> Option<&'static Package> {
        package(input)
    }

    fn read(&self, job: &mut Job<'_>) -> Result<()> {
        let is_recorded = is_recorded(job.input);
        let plugins = [PSLIST, PSSCAN, PSTREE, CMDLINE];
        // `pstree` gives the command lines of an image.
        let plugins = &plugins[..if is_recorded { 4 } else { 3 }];
        let is_folder = job.input.is_folder;
        let mut machines: BTreeMap<String, Machine> = BTreeMap::new();
        each_row(job, plugins, |row, _| {
            // One folder of recorded output is one machine.
            let folder = row
                .source
                .rsplit_once('/')
                .map_or(".", |(folder, _)| folder);
            let name = if is_folder { folder } else { &row.source };
            machines.entry(name.to_owned()).or_default().add(row);
            Ok(())
        })?;
        let is_compared = machines.values().all(|one| one.has_list && one.has_scan);
        for (name, machine) in machines {
            for (started, process) in machine.into_processes() {
                job.sink
                    .locate(Class::ProcessMemory, &name, started, process)?;
            }
        }
        job.sink
            .summarise("psscan_compared_with_pslist", is_compared)
    }
}

/// What the plugins saw of one machine's processes.
#[derive(Default)]
struct Machine {
    /// By id and start time, since ids are reused.
    processes: BTreeMap<(u64, Option<Timestamp>), Process>,
    /// They have no start time, so they are joined last.
    command_lines: Vec<(u64, Event)>,
    has_list: bool,
    has_scan: bool,
}

impl Machine {
    fn add(&mut self, row: Event) {
        let is_from = |plugin| row.get("plugin") == Some(short(plugin));
        self.has_scan |= is_from(PSSCAN);
        let Some(pid) = row.get("PID").and_then(|pid| pid.parse().ok()) else {
            return;
        };
        // A list without the System process is an excerpt, and absence from it shows nothing.
        self.has_list |= is_from(PSLIST) && pid == 4;
        if is_from(CMDLINE) {
            self.command_lines.push((pid, row));
        } else {
            let process = self.processes.entry((pid, row.time)).or_default();
            process.pid = pid;
            process.add(&row);
        }
    }

    /// Each process, after its start time.
    fn into_processes(mut self) -> impl Iterator<Item = (Option<Timestamp>, Process)> {
        for (pid, row) in self.command_lines {
            let mut holders = (self.processes).range_mut((pid, None)..=(pid, Some(Timestamp::MAX)));
            if let Some((_, process)) =
                holders.rfind(|(_, one)| one.name.as_deref() == row.get("Process"))
            {
                process.add(&row);
            }
        }
        let is_listing = |plugin: &String| [PSLIST, PSTREE].map(short).contains(&plugin.as_str());
        (self.processes.into_iter()).map(move |((_, started), mut process)| {
            process.is_unlisted = self.has_list && !process.seen_by.iter().any(is_listing);
            process.hidden = process.is_unlisted && !process.has_exited;
            process.path = (process.path.take()).or_else(|| process.path_from_command_line());
            (started, process)
        })
    }
}

/// A tool that gives one plugin's rows as they are.
macro_rules! plugin_tool {
    ($type:ident, $name:literal, $plugin:expr, $description:literal) => {
        #[derive(Serialize, Deserialize, JsonSchema)]
        #[serde(deny_unknown_fields)]
        pub struct $type {}

        impl Reader for $type {
            const NAME: &str = $name;
            const DESCRIPTION: &str = $description;
            const FORMATS: &[Format] = &[Format::Volatility];

            fn package(input: &Input) -> Option<&'static Package> {
                package(input)
            }

            fn read(&self, job: &mut Job<'_>) -> Result<()> {
                each_row(job, &[$plugin], |row, sink| EventRecord::push(&row, sink))
            }
        }
    };
}

plugin_tool!(
    Connections,
    "memory_network_connections",
    "windows.netscan.NetScan",
    "Sockets in memory (netscan). A socket shows a connection, not that it was still open."
);
plugin_tool!(
    InjectedCode,
    "memory_injected_code",
    "windows.malware.malfind.Malfind",
    "Executable private memory (malfind). It suggests injection; JIT compilers and antivirus cause it too."
);
plugin_tool!(
    Services,
    "memory_services",
    "windows.svcscan.SvcScan",
    "Services in memory (svcscan)."
);
plugin_tool!(
    CommandLines,
    "memory_command_lines",
    CMDLINE,
    "Command lines of the processes in memory."
);

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DumpProcess {
    pid: u32,
    /// Only strings that match this regular expression.
    pattern: Option<String>,
}

impl Reader for DumpProcess {
    const NAME: &str = "memory_dump_process";
    const DESCRIPTION: &str = "Dumps one process of a memory image (memmap), and gives its strings. The records' `source` is a `path` for `yara_scan`.";

    fn package(input: &Input) -> Option<&'static Package> {
        package(input)
    }

    fn read(&self, job: &mut Job<'_>) -> Result<()> {
        ensure!(
            !is_recorded(job.input),
            "a dump needs the memory image itself as `path`"
        );
        vol(
            job,
            "windows.memmap.Memmap",
            arguments!["--dump", "--pid", self.pid.to_string()],
        )?;
        let name = format!("pid.{}.dmp", self.pid);
        let dump = job.workbench.path().join(&name);
        ensure!(
            dump.exists(),
            "the image's process list has no PID {}",
            self.pid
        );
        let file = job.keep(&dump, &name)?;
        job.sink.summarise("dump", &*file.name)?;
        let strings = Strings {
            pattern: self.pattern.clone(),
            min_length: None,
        };
        strings.push(&[file], job.sink)
    }
}
