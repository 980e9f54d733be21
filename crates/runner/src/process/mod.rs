//! One child process, watched from start to end: its output, its clocks and its descendants.

mod group;

use std::fs::File;
use std::io::{PipeReader, Read, Seek, Write};
use std::os::fd::OwnedFd;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use anyhow::Result;
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use rustix::io::Errno;
use rustix::process::{Pid, WaitId, WaitIdOptions, waitid};

use crate::isolation::os;
pub use crate::isolation::os::ignores_hangups;
use group::ProcessGroup;
pub use group::Supervisor;

pub(crate) const MAX_OUTPUT: usize = 256 << 20;
const FLOOD_SAMPLE: usize = 64 << 10;
const STDERR_TAIL: usize = 16 << 10;
/// How often the clocks are read. Output and the child's exit are noticed at once.
const TICK: Timespec = Timespec {
    tv_sec: 0,
    tv_nsec: 100_000_000,
};

/// Asks the runs that share it to stop.
#[derive(Debug, Clone, Default)]
pub struct Cancel(Arc<AtomicBool>);

impl Cancel {
    pub fn cancel(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    pub fn is_cancelled(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

/// What a run's model calls are doing, as far as its clocks are concerned.
#[derive(Debug, Default)]
pub(crate) struct Activity {
    waiting: AtomicUsize,
    has_traffic: AtomicBool,
}

impl Activity {
    /// Stops the clocks meanwhile: time that siftloop or a server makes a run wait is not its own.
    pub fn while_waiting<T>(&self, wait: impl FnOnce() -> T) -> T {
        self.waiting.fetch_add(1, Ordering::Relaxed);
        let result = wait();
        self.waiting.fetch_sub(1, Ordering::Relaxed);
        result
    }

    pub fn is_waiting(&self) -> bool {
        self.waiting.load(Ordering::Relaxed) > 0
    }

    /// A run whose reply is streaming in is not idle.
    pub fn note_traffic(&self) {
        self.has_traffic.store(true, Ordering::Relaxed);
    }
}

/// Why siftloop ended a process.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Cut {
    Time,
    Idle,
    /// It printed more than can be kept.
    Flood,
    Cancelled,
}

/// What a program printed, and how it ended.
#[derive(Debug, Clone, Default)]
pub struct Output {
    /// None if a signal ended it.
    pub code: Option<i32>,
    pub stdout: Vec<u8>,
    /// The end of it.
    pub stderr: String,
    pub cut: Option<Cut>,
}

impl Output {
    pub fn succeeded(&self) -> bool {
        self.code == Some(0)
    }

    /// The last lines of standard error, where a program says what went wrong.
    pub fn complaint(&self) -> &str {
        tail(self.stderr.trim(), 600)
    }
}

pub(crate) fn tail(text: &str, bytes: usize) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(bytes))..]
}

/// When to end a process that does not end by itself.
#[derive(Clone)]
pub struct Watch {
    pub(crate) time: Duration,
    pub(crate) idle: Duration,
    /// Whether a silence after this output is idleness.
    pub(crate) is_idle: fn(&[u8]) -> bool,
    pub(crate) cancel: Cancel,
    pub(crate) activity: Arc<Activity>,
}

impl Watch {
    pub fn new(time: Duration, cancel: &Cancel) -> Self {
        Self {
            time,
            idle: time,
            is_idle: |_| false,
            cancel: cancel.clone(),
            activity: Arc::default(),
        }
    }
}

/// Input as a file, so that a child which never reads it blocks nobody.
pub(crate) fn input(bytes: &[u8]) -> Result<File> {
    let mut file = os::anonymous_file()?;
    file.write_all(bytes)?;
    file.rewind()?;
    Ok(file)
}

/// A program to start.
pub struct ProcessSpec {
    pub command: Command,
    /// Its sandbox ends it if siftloop is killed, so it needs no watchdog.
    pub ends_with_parent: bool,
    /// Takes its standard output, which is otherwise kept in memory.
    pub stdout: Option<File>,
}

impl Supervisor {
    /// Starts a program that the caller talks to over its input and output.
    pub(crate) fn converse(&self, mut process: ProcessSpec) -> Result<Session> {
        process
            .command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null());
        let (group, child) = self.start(process)?;
        Ok(Session { child, group })
    }

    /// Runs a program to its end, and then ends whatever it left running.
    pub fn run(&self, mut process: ProcessSpec, watch: &Watch) -> Result<Output> {
        let stdout = process.stdout.take().map_or_else(Stdio::piped, Stdio::from);
        process.command.stdout(stdout).stderr(Stdio::piped());
        let (mut group, mut child) = self.start(process)?;
        let mut pipes = [
            child.stdout.take().map(OwnedFd::from),
            child.stderr.take().map(OwnedFd::from),
        ]
        .map(|pipe| Pipe {
            source: pipe.map(File::from),
            bytes: Vec::new(),
        });
        let cut = supervise(&child, &mut pipes, watch);
        let status = group.end(&mut child)?;
        let cut = cut?;
        let [mut stdout, mut stderr] = pipes;
        stdout.drain();
        stderr.drain();
        if cut == Some(Cut::Flood) {
            stdout.bytes.truncate(FLOOD_SAMPLE);
        }
        Ok(Output {
            code: status.code(),
            stdout: stdout.bytes,
            stderr: tail(&String::from_utf8_lossy(&stderr.bytes), STDERR_TAIL).to_owned(),
            cut,
        })
    }
}

/// A running program and its pipes. Dropping it ends the program and all that it started.
pub struct Session {
    pub child: Child,
    group: ProcessGroup,
}

impl Drop for Session {
    fn drop(&mut self) {
        let _ = self.group.end(&mut self.child);
    }
}

struct Pipe {
    /// None once it is closed.
    source: Option<File>,
    bytes: Vec<u8>,
}

impl Pipe {
    /// Takes what is there without waiting, and says whether there was anything.
    fn drain(&mut self) -> bool {
        let Some(source) = &self.source else {
            return false;
        };
        let waiting = rustix::io::ioctl_fionread(source).unwrap_or(0);
        waiting > 0 && source.take(waiting).read_to_end(&mut self.bytes).is_ok()
    }
}

/// A pipe that becomes readable when the child has ended. The child is not reaped, so that its id
/// stays its own until its group has been signalled.
fn exit_of(child: &Child) -> Result<PipeReader> {
    let ((exit, mut ended), id) = (std::io::pipe()?, Pid::from_child(child));
    std::thread::Builder::new().spawn(move || {
        loop {
            match waitid(
                WaitId::Pid(id),
                WaitIdOptions::EXITED | WaitIdOptions::NOWAIT,
            ) {
                Err(Errno::INTR) => {}
                // macOS also reports a child that has only been stopped.
                Ok(Some(status)) if status.stopped() => {
                    std::thread::sleep(Duration::from_millis(100))
                }
                _ => return ended.write_all(&[0]),
            }
        }
    })?;
    Ok(exit)
}

/// Waits for the process itself, not for its pipes, which a descendant may hold open.
fn supervise(child: &Child, pipes: &mut [Pipe; 2], watch: &Watch) -> Result<Option<Cut>> {
    let exit = exit_of(child)?;
    let (mut worked, mut silent, mut last) = (Duration::ZERO, Duration::ZERO, Instant::now());
    loop {
        let mut sources = vec![PollFd::new(&exit, PollFlags::IN)];
        let open = pipes.iter().filter_map(|pipe| pipe.source.as_ref());
        sources.extend(open.map(|source| PollFd::new(source, PollFlags::IN)));
        match poll(&mut sources, Some(&TICK)) {
            Ok(_) | Err(Errno::INTR) => {}
            Err(error) => return Err(error.into()),
        }
        let ready: Vec<bool> = sources
            .iter()
            .map(|source| !source.revents().is_empty())
            .collect();
        if ready[0] {
            return Ok(None);
        }

        let passed = std::mem::replace(&mut last, Instant::now()).elapsed();
        if !watch.activity.is_waiting() {
            worked += passed;
            silent += passed;
        }
        if watch.activity.has_traffic.swap(false, Ordering::Relaxed) {
            silent = Duration::ZERO;
        }
        let open = pipes.iter_mut().filter(|pipe| pipe.source.is_some());
        for (pipe, _) in open.zip(&ready[1..]).filter(|(_, ready)| **ready) {
            if pipe.drain() {
                silent = Duration::ZERO;
            } else {
                pipe.source = None;
            }
        }
        let [stdout, stderr] = pipes;
        if stderr.bytes.len() > 2 * STDERR_TAIL {
            stderr.bytes.drain(..stderr.bytes.len() - STDERR_TAIL);
        }

        if watch.cancel.is_cancelled() {
            return Ok(Some(Cut::Cancelled));
        } else if stdout.bytes.len() > MAX_OUTPUT {
            return Ok(Some(Cut::Flood));
        } else if worked >= watch.time {
            return Ok(Some(Cut::Time));
        } else if silent >= watch.idle {
            if (watch.is_idle)(&stdout.bytes) {
                return Ok(Some(Cut::Idle));
            }
            silent = Duration::ZERO;
        }
    }
}
