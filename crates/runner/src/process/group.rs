//! No process outlives its run, or siftloop.
//!
//! With namespaces, the kernel sees to that. Without them, a run is a process group. A process can
//! leave its group, so where the system allows it siftloop also adopts all orphans, and knows a run's
//! by a variable.

use std::collections::HashMap;

use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;
use rustix::process::{self, Pid, Signal, WaitOptions};
use suite::Outage;

use super::ProcessSpec;
use crate::isolation::os::{adopt_orphans, end_orphans};
use crate::lock;

/// The time that a run which has just ended gets to reach the store, after an interrupt.
const GRACE: Duration = Duration::from_millis(300);
const MARK: &str = "SIFTLOOP_PROCESS";

/// Starts programs, and knows those that are running. Cheap to clone.
#[derive(Clone, Default)]
pub struct Supervisor(Arc<Mutex<Running>>);

#[derive(Default)]
struct Running {
    started: u64,
    /// The entry of the environment that marks each group's processes, by the group's id.
    marks: HashMap<Pid, String>,
}

pub(super) struct ProcessGroup {
    supervisor: Supervisor,
    id: Pid,
    /// Leads the group, and kills it when its input ends. That is a pipe from siftloop, which the kernel
    /// closes however siftloop ends.
    watchdog: Option<Child>,
}

impl Supervisor {
    /// One for the whole process, which from now on is the parent of every orphan below it.
    pub fn adopting_orphans() -> Self {
        adopt_orphans();
        Self::default()
    }

    /// Ends every program, and then calls `exit` with whether any was ever started. Until that returns
    /// none starts, and none that was killed here is taken for a crash.
    pub fn end_all(&self, exit: impl FnOnce(bool)) {
        let running = lock(&self.0);
        for id in running.marks.keys() {
            let _ = process::kill_process_group(*id, Signal::KILL);
        }
        if running.started > 0 {
            std::thread::sleep(GRACE);
        }
        running.marks.values().for_each(|mark| end_orphans(mark));
        exit(running.started > 0);
    }

    pub(super) fn start(
        &self,
        ProcessSpec {
            mut command,
            ends_with_parent,
            ..
        }: ProcessSpec,
    ) -> Result<(ProcessGroup, Child)> {
        let mut running = lock(&self.0);
        running.started += 1;
        let mut watchdog = Command::new("/bin/sh");
        watchdog
            .args(["-c", "read -r line; kill -s KILL 0"])
            .env_clear();
        watchdog
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        let mut watchdog = (!ends_with_parent)
            .then(|| watchdog.process_group(0).spawn())
            .transpose()?;
        command.env(MARK, running.started.to_string());
        let started = command
            .process_group(watchdog.as_ref().map_or(0, |it| it.id() as i32))
            .spawn();
        let child = started.map_err(|error| {
            watchdog.as_mut().map(Child::wait);
            Outage(format!(
                "cannot start {}: {error}",
                command.get_program().display()
            ))
        })?;
        let (id, mark) = (
            Pid::from_child(watchdog.as_ref().unwrap_or(&child)),
            format!("{MARK}={}", running.started),
        );
        running.marks.insert(id, mark);
        Ok((
            ProcessGroup {
                supervisor: self.clone(),
                id,
                watchdog,
            },
            child,
        ))
    }
}

impl ProcessGroup {
    pub fn end(&mut self, program: &mut Child) -> Result<ExitStatus> {
        // The group is signalled before its leader is reaped, while its id cannot be reused.
        let _ = process::kill_process_group(self.id, Signal::KILL);
        let _ = program.kill();
        let mark = lock(&self.supervisor.0).marks.remove(&self.id);
        let status = program.wait()?;
        self.watchdog.as_mut().map(Child::wait).transpose()?;
        while let Ok(Some(_)) = process::waitpgid(self.id, WaitOptions::empty()) {}
        mark.inspect(|mark| end_orphans(mark));
        Ok(status)
    }
}
