//! What the runner takes from Linux, in any sandbox or in none. `unix.rs` has the same for macOS.

use std::fmt::Display;
use std::fs::File;
use std::path::Path;

use anyhow::Result;
use rustix::fs::{MemfdFlags, memfd_create};
use rustix::process::{self, Pid, Signal, WaitOptions};

/// Whether a process that has left its group is still ended with its run.
pub const ENDS_ORPHANS: bool = true;
/// A locale in UTF-8 that is always installed.
pub const LOCALE: &str = "C.UTF-8";

/// Makes this process the parent of every orphan below it.
pub fn adopt_orphans() {
    // Without it runs still work, and the sandbox still ends them.
    let _ = process::set_child_subreaper(Some(process::getpid()));
}

/// An empty file that has no name.
pub fn anonymous_file() -> Result<File> {
    Ok(memfd_create("input", MemfdFlags::CLOEXEC)?.into())
}

/// The command that copies a file, or what a folder holds, with links, modes and times.
pub fn copy(source: &Path, target: &Path) -> duct::Expression {
    duct::cmd!(
        "cp",
        "-RT",
        "--preserve=mode,timestamps,links",
        "--reflink=auto",
        source,
        target
    )
}

/// Whether this process was started with SIGHUP ignored, as `nohup` does.
pub fn ignores_hangups() -> bool {
    let ignored = status("self", "SigIgn").and_then(|mask| u64::from_str_radix(&mask, 16).ok());
    ignored.is_some_and(|mask| mask >> (Signal::HUP.as_raw() - 1) & 1 == 1)
}

/// One field of a process's status, as proc_pid_status(5) names it.
fn status(process: impl Display, field: &str) -> Option<String> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    let mut values = status
        .lines()
        .filter_map(|line| line.strip_prefix(field)?.strip_prefix(':'));
    values.next().map(|value| value.trim().to_owned())
}

/// Ends the orphans whose environment has this entry.
pub fn end_orphans(mark: &str) {
    // Each orphan that ends hands its own children to us.
    while orphans()
        .filter(|orphan| end_if_marked(*orphan, mark))
        .count()
        > 0
    {}
}

fn end_if_marked(orphan: Pid, mark: &str) -> bool {
    let environment = std::fs::read(format!("/proc/{}/environ", orphan.as_raw_nonzero()));
    if environment.is_ok_and(|all| {
        all.split(|byte| *byte == 0)
            .any(|entry| entry == mark.as_bytes())
    }) {
        return process::kill_process(orphan, Signal::KILL).is_ok()
            && process::waitpid(Some(orphan), WaitOptions::empty()).is_ok();
    }
    // A dead one has no environment left. No child that siftloop waits for has its own session.
    // In a container the session's id may be 0, which rustix's `getsid` cannot return.
    if status(orphan.as_raw_nonzero(), "NSsid") != status("self", "NSsid") {
        let _ = process::waitpid(Some(orphan), WaitOptions::NOHANG);
    }
    false
}

/// The kernel gives orphans to the first thread.
fn orphans() -> impl Iterator<Item = Pid> {
    let list = format!("/proc/self/task/{}/children", std::process::id());
    let children = std::fs::read_to_string(list).unwrap_or_default();
    let pids = children
        .split_whitespace()
        .filter_map(|pid| Pid::from_raw(pid.parse().ok()?));
    pids.collect::<Vec<_>>().into_iter()
}

#[cfg(test)]
#[path = "unix.rs"]
#[expect(dead_code, reason = "here only its tests use it")]
mod unix;
