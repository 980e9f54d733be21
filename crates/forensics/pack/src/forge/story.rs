//! One day on one host: steps played out into timed actions, with processes that stay consistent.

use std::collections::HashMap;
use std::net::Ipv4Addr;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use evidence::indicators::file_name;
use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use serde_json::Value;
use suite::Digest;

use crate::forge::action::{Action, Audit, Run, State};
use crate::forge::scenario::{Platform, Twin};
use crate::forge::values::{Scope, mix, permute};

/// 2025-01-06T07:00:00Z, a Monday morning.
const FIRST_DAY: i64 = 1_736_146_800;
pub const HOUR: u64 = 3600;
/// What a fork may use of the step numbers and of the clock. Both are set aside whichever branch
/// is taken, so the steps that follow are the same in both twins.
const FORK_STEPS: u64 = 500;
const FORK_TIME: SignedDuration = SignedDuration::from_secs(90);
const MAX_STEPS: u64 = 5000;
const MAX_NESTING: usize = 16;

#[derive(Debug)]
pub struct Process {
    pub pid: u64,
    pub image: String,
    pub command: String,
    pub user: String,
    pub state: State,
    pub is_elevated: bool,
    pub hash: Digest,
}

impl Process {
    pub fn name(&self) -> &str {
        file_name(&self.image)
    }
}

#[derive(Debug, Clone)]
pub struct Moment {
    pub time: Timestamp,
    /// The source of incidental numbers, such as ports, which every source must agree on.
    pub dice: u64,
    pub action: Action,
    /// Who acts; for a process that starts, its parent.
    pub actor: Arc<Process>,
    /// The process that starts, is opened or is injected into; otherwise the actor.
    pub subject: Arc<Process>,
}

impl Moment {
    pub fn client_port(&self) -> u16 {
        49152 + (self.dice % 16000) as u16
    }
}

#[derive(Debug, Clone)]
pub struct Story {
    pub platform: Platform,
    pub host: String,
    pub address: Ipv4Addr,
    pub resolver: Ipv4Addr,
    /// The site's DNS domain.
    pub site: String,
    pub boot: Timestamp,
    /// The Security log records each process.
    pub audits_processes: bool,
    /// In order of time, once the story is closed.
    pub moments: Vec<Moment>,
    seed: u64,
    steps_taken: u64,
    residents: Cast,
}

/// The processes and files that an activity can name.
#[derive(Debug, Clone, Default)]
pub struct Cast {
    processes: HashMap<String, Arc<Process>>,
    hashes: HashMap<String, Digest>,
    shell: Option<Arc<Process>>,
}

/// What some steps came to.
#[derive(Default)]
pub struct Scene {
    pub moments: Vec<Moment>,
    /// Each step's name and texts, with the values filled in.
    pub text: String,
    cast: Cast,
}

impl Scene {
    pub fn join(&mut self, later: Self) {
        self.moments.extend(later.moments);
        self.text += &later.text;
        self.cast = later.cast;
    }

    /// The cast in which the process that started last acts by default.
    pub fn cast_under_last_process(&self) -> Cast {
        let last = self
            .moments
            .iter()
            .rfind(|moment| matches!(moment.action, Action::Run(_)));
        Cast {
            shell: last
                .map(|last| last.subject.clone())
                .or(self.cast.shell.clone()),
            ..self.cast.clone()
        }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Repeat {
    times: u16,
    /// Seconds from the end of one turn to the start of the next.
    #[serde(default)]
    pause: u16,
    steps: Value,
}

impl Story {
    /// Boots the host with this number.
    pub fn open(platform: Platform, seed: u64, number: u64, scope: &Scope) -> Result<Self> {
        let weekday = mix(seed, 1) % 90 * 7 + mix(seed, 2) % 5;
        let boot = FIRST_DAY + (weekday * 24 * HOUR + mix(seed, 3) % HOUR) as i64;
        let mut story = Self {
            platform,
            host: scope.text("<host>")?,
            address: scope.text("<host_ip>")?.parse()?,
            resolver: scope.text("<resolver_ip>")?.parse()?,
            site: scope.text("<site>")?,
            boot: Timestamp::from_second(boot)?,
            audits_processes: true,
            moments: Vec::new(),
            seed: mix(seed, number),
            steps_taken: 0,
            residents: Cast::default(),
        };
        let booted = story.play(
            &platform.background().residents,
            scope,
            0,
            &Cast::default(),
            None,
        )?;
        story.residents = booted.cast_under_last_process();
        Ok(story)
    }

    pub fn residents(&self) -> Cast {
        self.residents.clone()
    }

    /// The time so many seconds after boot.
    pub fn time(&self, seconds: u64) -> Timestamp {
        self.boot + SignedDuration::from_secs(seconds as i64)
    }

    /// Adds an activity at some time of the working day.
    pub fn add(&mut self, steps: &Value, scope: &Scope) -> Result<()> {
        let start = 600 + mix(self.seed ^ 1, self.steps_taken) % (9 * HOUR);
        self.play(steps, scope, start, &self.residents(), None)
            .map(drop)
    }

    pub fn close(&mut self) {
        self.moments.sort_by_key(|moment| moment.time);
    }

    /// Takes steps, from `start` seconds after boot.
    pub fn play(
        &mut self,
        steps: &Value,
        scope: &Scope,
        start: u64,
        cast: &Cast,
        twin: Option<Twin>,
    ) -> Result<Scene> {
        let first = self.moments.len();
        let mut activity = Activity {
            clock: self.time(start),
            cast: cast.clone(),
            text: String::new(),
            last_step: self.steps_taken + MAX_STEPS,
            story: self,
            scope,
            twin,
        };
        if !steps.is_null() {
            activity.take(steps, 0)?;
        }
        let Activity { cast, text, .. } = activity;
        Ok(Scene {
            moments: self.moments[first..].to_vec(),
            text,
            cast,
        })
    }

    /// The day as a clock that is `skew` ahead records it, until the time service corrects it.
    pub fn with_wrong_clock(&self, skew: SignedDuration) -> Self {
        let mut story = self.clone();
        story.boot += skew;
        story
            .moments
            .iter_mut()
            .for_each(|moment| moment.time += skew);
        let corrected = self.time(12 * HOUR);
        let fields = [
            ("SubjectUserName", "LOCAL SERVICE".to_owned()),
            ("PreviousTime", (corrected + skew).to_string()),
            ("NewTime", corrected.to_string()),
            ("ProcessName", r"C:\Windows\System32\svchost.exe".to_owned()),
        ];
        let fields = fields.map(|(name, value)| (name.to_owned(), value.into()));
        story.moments.push(Moment {
            time: corrected,
            dice: self.seed,
            action: Action::Audit(Audit {
                id: 4616,
                fields: fields.into_iter().collect(),
            }),
            actor: kernel(),
            subject: kernel(),
        });
        story
    }
}

struct Activity<'a> {
    story: &'a mut Story,
    scope: &'a Scope<'a>,
    twin: Option<Twin>,
    clock: Timestamp,
    cast: Cast,
    text: String,
    last_step: u64,
}

impl Activity<'_> {
    /// Takes a step, a list of steps, or the steps that a value holds.
    fn take(&mut self, step: &Value, depth: usize) -> Result<()> {
        ensure!(
            depth < MAX_NESTING,
            "`steps` are nested too deeply, or hold themselves"
        );
        self.story.steps_taken += 1;
        ensure!(
            self.story.steps_taken <= self.last_step,
            "`steps` come to over {MAX_STEPS}, with a fork counted as {FORK_STEPS}"
        );
        if let Some(steps) = step.as_array() {
            steps.iter().try_for_each(|step| self.take(step, depth + 1))
        } else if let Some(text) = step.as_str() {
            let steps = self.scope.alias(text);
            let steps = steps.with_context(|| format!("`{text}` is no step, nor a value"))?;
            self.take(steps, depth + 1)
        } else if let Some(repeat) = step.get("repeat") {
            let repeat = Repeat::deserialize(repeat)?;
            for _ in 0..repeat.times {
                self.take(&repeat.steps, depth + 1)?;
                self.clock += SignedDuration::from_secs(repeat.pause.into());
            }
            Ok(())
        } else if let Some(seconds) = step.get("wait") {
            let seconds = u16::deserialize(seconds).context("`wait` takes a number of seconds")?;
            self.clock += SignedDuration::from_secs(seconds.into());
            Ok(())
        } else if step.get("malicious").or(step.get("benign")).is_some() {
            self.fork(step, depth)
        } else {
            self.act(step)
        }
    }

    fn fork(&mut self, step: &Value, depth: usize) -> Result<()> {
        let mut names = step.as_object().into_iter().flat_map(|fork| fork.keys());
        if let Some(name) = names.find(|name| !matches!(name.as_str(), "malicious" | "benign")) {
            bail!("`{name}` stands in a fork, which holds only `malicious` and `benign`");
        }
        let (clock, steps_taken) = (self.clock, self.story.steps_taken);
        if let Some(steps) = self.twin.and_then(|twin| step.get(twin.name())) {
            self.take(steps, depth + 1)?;
        }
        self.clock = self.clock.max(clock + FORK_TIME);
        self.story.steps_taken = self.story.steps_taken.max(steps_taken + FORK_STEPS);
        Ok(())
    }

    fn act(&mut self, step: &Value) -> Result<()> {
        let dice = mix(self.story.seed, self.story.steps_taken);
        self.scope.begin_step(dice);
        let filled = self.scope.fill(step)?;
        if self.twin.is_some() {
            spell_out(&filled, &mut self.text);
        }
        let mut action: Action = serde_json::from_value(filled).map_err(|error| {
            let kind = step.as_object().and_then(|step| step.keys().next());
            anyhow!("{error}, in a step `{}`", kind.map_or("", String::as_str))
        })?;
        self.clock += SignedDuration::from_micros(300_000 + (dice % 4_000_000) as i64);
        if let Action::Log(log) = &mut action {
            log.place(self.clock, self.scope.pace())?;
        }
        let actor = match action.actor() {
            Some(image) => self.process(image)?,
            None => self.cast.shell.clone().unwrap_or_else(kernel),
        };
        let subject = match &action {
            Action::Run(run) => self.start(run, &actor),
            Action::Access(access) => self.process(&access.target)?,
            Action::Inject(inject) => self.process(&inject.target)?,
            Action::Write(write) => {
                let hash = Digest::of(write.bytes());
                self.cast.hashes.insert(write.path.clone(), hash);
                actor.clone()
            }
            _ => actor.clone(),
        };
        self.story.moments.push(Moment {
            time: self.clock,
            dice,
            action,
            actor,
            subject,
        });
        Ok(())
    }

    fn process(&self, image: &str) -> Result<Arc<Process>> {
        let process = self.cast.processes.get(image).cloned();
        process.with_context(|| format!("no earlier step runs `{image}`"))
    }

    fn start(&mut self, run: &Run, parent: &Process) -> Arc<Process> {
        let number = 100 + permute(self.story.seed, self.story.steps_taken, 16001);
        let program = match run.image.contains(' ') {
            true => format!("\"{}\"", run.image),
            false => run.image.clone(),
        };
        let hash = self.cast.hashes.get(&run.image).copied();
        let process = Arc::new(Process {
            pid: 4 * number,
            image: run.image.clone(),
            command: format!("{program} {}", run.args).trim_end().to_owned(),
            user: run.user.clone().unwrap_or_else(|| parent.user.clone()),
            state: run.state,
            is_elevated: run.elevated || parent.is_elevated,
            hash: hash.unwrap_or_else(|| Digest::of(&run.image)),
        });
        self.cast
            .processes
            .insert(run.image.clone(), process.clone());
        process
    }
}

/// Appends each field's name and each text, one a line.
fn spell_out(value: &Value, text: &mut String) {
    match value {
        Value::String(value) => text.extend([value, "\n"]),
        Value::Object(fields) => {
            for (name, field) in fields {
                text.extend([name, ":\n"]);
                spell_out(field, text);
            }
        }
        _ => {}
    }
}

/// The parent of the first process.
pub fn kernel() -> Arc<Process> {
    Arc::new(Process {
        pid: 4,
        image: "System".to_owned(),
        command: String::new(),
        user: "SYSTEM".to_owned(),
        state: State::Running,
        is_elevated: false,
        hash: Digest::default(),
    })
}
