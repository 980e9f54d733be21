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

use crate::forge::action::{Action, Run, State};
use crate::forge::scenario::{Platform, Twin};
use crate::forge::values::{Scope, mix, permute};

/// 2025-01-06T07:00:00Z, a Monday morning.
const FIRST_DAY: i64 = 1_736_146_800;
const HOUR: u64 = 3600;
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
    pub is_incident: bool,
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
    /// In order of time, once the story is closed.
    pub moments: Vec<Moment>,
    seed: u64,
    steps_taken: u64,
    residents: Cast,
}

/// The processes and files that an activity can name.
#[derive(Debug, Clone, Default)]
struct Cast {
    processes: HashMap<String, Arc<Process>>,
    hashes: HashMap<String, Digest>,
    shell: Option<Arc<Process>>,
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
    /// Boots the host.
    pub fn open(platform: Platform, seed: u64, scope: &Scope) -> Result<Self> {
        let weekday = mix(seed, 1) % 90 * 7 + mix(seed, 2) % 5;
        let boot = FIRST_DAY + (weekday * 24 * HOUR + mix(seed, 3) % HOUR) as i64;
        let mut story = Self {
            platform,
            host: scope.text("<host>")?,
            address: scope.text("<host_ip>")?.parse()?,
            resolver: scope.text("<resolver_ip>")?.parse()?,
            site: scope.text("<site>")?,
            boot: Timestamp::from_second(boot)?,
            moments: Vec::new(),
            seed,
            steps_taken: 0,
            residents: Cast::default(),
        };
        let mut cast = story.play(&platform.background().residents, scope, 0, None)?;
        cast.shell = story.moments.last().map(|last| last.subject.clone());
        story.residents = cast;
        Ok(story)
    }

    /// Adds an activity at some time of the working day. With a twin it is the incident.
    pub fn add(&mut self, steps: &Value, scope: &Scope, twin: Option<Twin>) -> Result<()> {
        let start = 600 + mix(self.seed ^ 1, self.steps_taken) % (8 * HOUR);
        self.play(steps, scope, start, twin).map(drop)
    }

    pub fn close(&mut self) {
        self.moments.sort_by_key(|moment| moment.time);
    }

    fn play(
        &mut self,
        steps: &Value,
        scope: &Scope,
        start: u64,
        twin: Option<Twin>,
    ) -> Result<Cast> {
        let mut activity = Activity {
            clock: self.boot + SignedDuration::from_secs(start as i64),
            cast: self.residents.clone(),
            last_step: self.steps_taken + MAX_STEPS,
            story: self,
            scope,
            twin,
        };
        activity.take(steps, 0)?;
        Ok(activity.cast)
    }
}

struct Activity<'a> {
    story: &'a mut Story,
    scope: &'a Scope<'a>,
    twin: Option<Twin>,
    clock: Timestamp,
    cast: Cast,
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
        let action: Action = serde_json::from_value(self.scope.fill(step)?).map_err(|error| {
            let kind = step.as_object().and_then(|step| step.keys().next());
            anyhow!("{error}, in a step `{}`", kind.map_or("", String::as_str))
        })?;
        self.clock += SignedDuration::from_micros(300_000 + (dice % 4_000_000) as i64);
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
            is_incident: self.twin.is_some(),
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
            hash: hash.unwrap_or_else(|| Digest::of(&run.image)),
        });
        self.cast
            .processes
            .insert(run.image.clone(), process.clone());
        process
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
        hash: Digest::default(),
    })
}
