//! From a job to a stored run.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use suite::{
    AgentSpec, Artifacts, Case, Digest, Outage, Purpose, Run, Status, Store, Suite, Usage,
};
use trace::Trace;

use crate::agent::{self, RunLimits, Task};
use crate::check::CaseSetup;
use crate::ending::{Conclusion, describe};
use crate::model::{ModelCalls, Throttle};
use crate::parity::{self, Basis, Identity};
use crate::sandbox::{RunDir, Sandbox};
use crate::staging::Laid;
use crate::{
    Agent, Cancel, Executor, ExecutorFactory, Gateway, Local, RunJob, ToolServer, harness,
    produced, tools, workspace,
};

/// Makes and finds the runs of one suite's agent. Cheap to clone.
#[derive(Clone)]
pub struct Runner(Arc<Shared>);

struct Shared {
    suite: Suite,
    store: Store,
    identity: Identity,
    agent: Digest,
    /// By the case's index. Evidence is hashed only for the cases that are asked for.
    bases: Vec<OnceLock<Basis>>,
    sources: workspace::Sources,
    prepared: OnceLock<Prepared>,
    gateway: Gateway,
}

struct Prepared {
    agent: Box<dyn Agent>,
    /// None if no outside program is ever started.
    sandbox: Option<Sandbox>,
}

impl Runner {
    /// Refuses, before anything is spent, if a run could not start.
    pub fn open(suite: &Suite, store: &Store, gateway: &Gateway) -> Result<Self> {
        let runner = Self::new(suite, store, gateway.clone())?;
        runner.prepared()?;
        Ok(runner)
    }

    /// For finding stored runs, which takes neither a sandbox nor a credential.
    pub fn offline(suite: &Suite, store: &Store) -> Result<Self> {
        Self::new(suite, store, Gateway::new(&suite.config))
    }

    fn new(suite: &Suite, store: &Store, gateway: Gateway) -> Result<Self> {
        let identity = Identity::of(suite, store)?;
        Ok(Self(Arc::new(Shared {
            suite: suite.clone(),
            store: store.clone(),
            agent: identity.digest(),
            identity,
            bases: suite.cases.iter().map(|_| OnceLock::new()).collect(),
            sources: workspace::Sources::default(),
            prepared: OnceLock::new(),
            gateway,
        })))
    }

    fn prepared(&self) -> Result<&Prepared> {
        let Shared {
            suite,
            store,
            identity,
            prepared,
            ..
        } = &*self.0;
        if let Some(prepared) = prepared.get() {
            return Ok(prepared);
        }
        let spec = &suite.config.agent;
        let agent = harness::open(spec, suite)?;
        ensure!(
            !spec.forensic_tools || suite.registry.get::<&dyn ToolServer>().is_some(),
            "this siftloop was built without its forensic tools; remove `forensic_tools`, or install the default build"
        );
        let starts_programs =
            !spec.traits.is_built_in || suite.cases.iter().any(workspace::is_used_by);
        let sandbox = starts_programs
            .then(|| crate::ask::open_sandbox(suite, spec))
            .transpose()?;
        identity.remember(store)?;
        Ok(prepared.get_or_init(|| Prepared { agent, sandbox }))
    }

    /// The agent's identity: its kind, program, model, flags, tools and sandbox.
    pub fn agent(&self) -> Digest {
        self.0.agent
    }

    fn case(&self, id: &str) -> Result<(&Case, &Basis)> {
        let index = self
            .0
            .suite
            .index_of(id)
            .with_context(|| format!("the suite has no case `{id}`"))?;
        let (case, known) = (&self.0.suite.cases[index], &self.0.bases[index]);
        if let Some(basis) = known.get() {
            return Ok((case, basis));
        }
        let basis = Basis::of(&self.0.suite, &self.0.store, case, &self.0.sources)?;
        Ok((case, known.get_or_init(|| basis)))
    }

    /// All that shapes a run of this case, apart from the artifacts.
    pub fn fingerprint(&self, case: &Case) -> Result<Digest> {
        Ok(self.case(&case.id)?.1.fingerprint(self.agent()))
    }

    /// The digest of a case's prompt, evidence and workspace.
    pub fn task(&self, case: &Case) -> Result<Digest> {
        Ok(self.case(&case.id)?.1.task)
    }

    /// The purpose under which a run is stored. An agent without noise has one run for each case and
    /// arm, except in a test, which never rests on old runs: its helpers may have changed unseen.
    pub fn stored_purpose(&self, purpose: Purpose) -> Purpose {
        match purpose {
            Purpose::Comparison if self.0.suite.config.agent.is_noise_free() => Purpose::Search,
            _ => purpose,
        }
    }

    pub fn gateway(&self) -> &Gateway {
        &self.0.gateway
    }

    pub fn job(
        &self,
        case: &Case,
        artifacts: &Artifacts,
        purpose: &Purpose,
        repeat: u32,
    ) -> Result<RunJob> {
        let purpose = self.stored_purpose(*purpose);
        let repeat = if self.0.suite.config.agent.is_noise_free() {
            0
        } else {
            repeat
        };
        let fingerprint = self.fingerprint(case)?;
        let id = Digest::of_json(&(fingerprint, artifacts.digest(), purpose, repeat));
        Ok(RunJob {
            id,
            case: case.id.clone(),
            artifacts: artifacts.clone(),
            fingerprint,
            purpose,
            repeat,
        })
    }

    /// Whether a run was made under today's fingerprint.
    pub fn is_current(&self, run: &Run) -> bool {
        self.case(&run.case)
            .is_ok_and(|(_, basis)| basis.fingerprint(self.agent()) == run.fingerprint)
    }

    /// The job's run, if it has been made. A failed one never counts.
    pub fn stored(&self, job: &RunJob) -> Result<Option<Run>> {
        Ok(self
            .0
            .store
            .run(job.id)?
            .filter(|run| run.status != Status::Failed))
    }

    /// What a change has voided of an arm's runs and what they cost, until their cases are run anew.
    pub fn voided(&self, artifacts: &Artifacts) -> Result<Option<String>> {
        let renewed = Mutex::new(BTreeSet::new());
        let mut void = self.0.store.pick_runs(artifacts.digest(), |run| {
            let counts = run.status != Status::Failed
                && run.purpose != Purpose::Imported
                && self.0.suite.case(&run.case).is_some();
            if counts && self.is_current(&run) {
                crate::lock(&renewed).insert(run.case);
                return Ok(None);
            }
            Ok(counts.then_some((run.case, run.fingerprint, run.usage)))
        })?;
        void.retain(|(case, ..)| !crate::lock(&renewed).contains(case));
        let Some((case, fingerprint, _)) = void.last() else {
            return Ok(None);
        };
        let changes = self
            .0
            .identity
            .changes(&self.0.store, self.case(case)?.1, *fingerprint)?;
        let price: Usage = void.iter().map(|(.., usage)| *usage).sum();
        Ok(Some(format!(
            "The fingerprint changed ({}). That voids {} stored run(s), which cost ${:.2} and {:.1} minutes. Undo the change to use them again.",
            BTreeSet::from_iter(changes)
                .into_iter()
                .collect::<Vec<_>>()
                .join(", "),
            void.len(),
            price.usd(),
            price.wall_ms as f64 / 60_000.0
        )))
    }

    /// Where this program carries out jobs: on this machine, unless the registry says otherwise.
    pub fn executor(&self) -> Result<Box<dyn Executor>> {
        match self.0.suite.registry.get::<ExecutorFactory>() {
            Some(factory) => factory(&self.0.suite, &self.0.store, &self.0.gateway),
            None => Ok(Box::new(self.local())),
        }
    }

    pub fn local(&self) -> Local {
        Local::new(self.clone(), self.0.suite.config.jobs)
    }

    /// The stored run, or else a new one, which is stored however it ends.
    pub fn execute(&self, job: &RunJob, cancel: &Cancel) -> Result<Run> {
        self.execute_through(&self.0.gateway, job, cancel)
    }

    /// As [`Self::execute`], on the budget of another gateway.
    pub fn execute_through(&self, gateway: &Gateway, job: &RunJob, cancel: &Cancel) -> Result<Run> {
        // Whoever wants the same run, in this command or another, waits and then finds it stored.
        let _turn = self.0.store.lock(job.id)?;
        let spec = &self.0.suite.config.agent;
        let (mut retries, mut misses) = (Retries::new(spec), 0);
        match self.0.store.run(job.id)? {
            Some(run) if run.status != Status::Failed => return Ok(run),
            Some(failed) => (retries.salt, misses) = (failed.started_unix_ms, failed.misses + 1),
            None => {}
        }
        let (case, basis) = self.case(&job.case)?;
        ensure!(
            basis.fingerprint(self.agent()) == job.fingerprint,
            "the job for case `{}` was made for another agent, prompt or evidence than this suite has; give both sides the same suite",
            case.id
        );
        let mut run = Run {
            id: job.id,
            case: job.case.clone(),
            artifacts: job.artifacts.digest(),
            fingerprint: job.fingerprint,
            purpose: job.purpose,
            repeat: job.repeat,
            started_unix_ms: jiff::Timestamp::now().as_millisecond() as u64,
            // A built-in agent starts no program, so it is never outside a sandbox.
            sandboxed: self.prepared()?.sandbox.as_ref().is_none_or(Sandbox::is_on),
            trace: Digest::of([]),
            misses,
            ..Run::default()
        };
        if spec.is_paid() {
            gateway.meter().count_run()?;
        }
        let ending = loop {
            match self.attempt(gateway, job, retries.seed(job.id), cancel, &mut run) {
                Ok((ending, trace))
                    if retries.again(gateway.throttle(), &ending, &trace, cancel) =>
                {
                    run.misses += 1
                }
                Ok((ending, _)) => break ending,
                Err(error) if error.is::<Outage>() => {
                    self.0.store.put_blob(&[])?;
                    break Conclusion::lasting(format!("{error:#}"));
                }
                Err(error) => return Err(error),
            }
        };
        (run.status, run.reason, run.hit_limit) = (ending.status, ending.reason, ending.hit_limit);
        run.over_budget = ending.over_budget;
        self.0.store.put_run(&run)?;
        gateway.meter().require_prices()?;
        Ok(run)
    }

    fn attempt(
        &self,
        gateway: &Gateway,
        job: &RunJob,
        seed: u32,
        cancel: &Cancel,
        run: &mut Run,
    ) -> Result<(Conclusion, Trace)> {
        let Shared {
            suite,
            store,
            identity,
            ..
        } = &*self.0;
        let (case, basis) = self.case(&job.case)?;
        let Prepared { agent, sandbox } = self.prepared()?;
        ensure!(
            gateway.throttle().wait(&|| cancel.is_cancelled()),
            Outage("it was cancelled".to_owned())
        );
        let setup = sandbox
            .as_ref()
            .map(|sandbox| CaseSetup::new(suite, store, sandbox, case, basis.source.as_ref()))
            .transpose()?;
        let dir = setup.as_ref().map(CaseSetup::dir).transpose()?;

        let laid = dir
            .as_ref()
            .map(|dir| Laid::new(dir, agent.as_ref(), &job.artifacts, suite.layout.scope()))
            .transpose()?;
        let artifacts = match suite.config.agent.traits.reads {
            Some(_) => job.artifacts.clone(),
            None => job.artifacts.flat(),
        };

        let limits = RunLimits::from(suite.limits_of(case));
        let secrets = sandbox
            .as_ref()
            .map(|it| it.secrets.clone())
            .unwrap_or_default();
        let calls = &ModelCalls::new(gateway, &suite.config.agent, &secrets, limits.usd);
        identity.require_same_files(store)?;
        let (attempt, trace, usage) = agent::metered(calls, cancel, || {
            agent.run(&Task {
                case,
                prompt: &case.full_prompt(),
                artifacts: &artifacts,
                seed,
                limits,
                cancel,
                calls,
                tool_server: suite.registry.get().copied(),
                dir: dir.as_ref(),
            })
        })?;
        run.usage += usage;
        run.trace = store.put_blob(&attempt.output)?;
        run.report.clone_from(&trace.report);
        run.skills_loaded = trace
            .is_stream
            .then(|| trace.invoked(&job.artifacts, &case.prompt));

        let mut ending = Conclusion::of(&attempt, &trace);
        if ending.status == Status::Failed {
            return Ok((ending, trace));
        }
        if case.tests_only_triggers() && ending.hit_limit && trace.turns > 0 {
            // It was stopped on purpose, once it had chosen.
            (ending.status, ending.reason, ending.hit_limit) = (Status::Completed, None, false);
        }
        let evidence = case
            .evidence
            .as_deref()
            .map(|path| store.evidence_digest(path).ok());
        let breach = (evidence != basis.evidence.map(Some))
            .then(|| "the evidence changed while siftloop was running".to_owned());
        let breach = breach
            .or_else(|| parity::breach(&trace))
            .or_else(|| agent.breach(&trace, &job.artifacts));
        if let Some(breach) = breach {
            ending = Conclusion::lasting(format!("the run is void: {breach}"));
        } else if let Some(cause) = tools::unstartable(&trace, &suite.artifacts, &job.artifacts) {
            ending = Conclusion::lasting(cause);
        } else if let (Some(setup), Some(dir)) = (setup.as_ref(), dir) {
            identity.require_same_files(store)?;
            identity.require_same_models(store, &trace, calls.models())?;
            // A full disk makes any tool fail.
            setup.sandbox.scratch.require_headroom()?;
            let base = setup.base.as_ref().map(workspace::Base::work);
            laid.iter()
                .try_for_each(|laid| laid.lift(&dir, base.as_deref()))?;
            ending = self.gather(setup, dir, ending, run)?;
        }
        Ok((ending, trace))
    }

    /// Keeps what the agent made, and runs the case's check on it.
    fn gather(
        &self,
        setup: &CaseSetup,
        mut dir: RunDir,
        ending: Conclusion,
        run: &mut Run,
    ) -> Result<Conclusion> {
        let (store, case) = (&self.0.store, setup.case);
        run.produced = produced::keep(
            &dir,
            setup.base.as_ref().map(|base| base.work()).as_deref(),
            case,
            store,
        )?;
        let Some(base) = &setup.base else {
            return Ok(ending);
        };
        let mut extras = crate::check::Extras::take(&dir, base)?;
        let patch = base.diff(&mut dir, case)?;
        if case.check.is_some() {
            extras.commits = base.commits(&dir)?;
        }
        drop(dir);
        if !patch.succeeded() {
            return Ok(Conclusion::incomplete(
                format!("its changes cannot be recorded; {}", describe(&patch)),
                false,
            ));
        }
        run.diff = Some(store.put_blob(&patch.stdout)?);
        if case.check.is_some() && ending.status == Status::Completed {
            run.check = Some(setup.check(&patch.stdout, &extras, run)?);
        }
        Ok(ending)
    }
}

/// Bounds the attempts at one run or call.
pub(crate) struct Retries {
    made: u32,
    pauses: u32,
    first_delay: Duration,
    /// Keeps a new attempt from having the seed of one that failed in an earlier process.
    salt: u64,
}

impl Retries {
    const MAX_ATTEMPTS: u32 = 3;
    const MAX_PAUSES: u32 = 5;

    pub fn new(spec: &AgentSpec) -> Self {
        let is_remote = spec.is_paid() || !spec.traits.is_program;
        let first_delay = Duration::from_millis(if is_remote { 500 } else { 20 });
        Self {
            made: 1,
            pauses: 0,
            first_delay,
            salt: 0,
        }
    }

    /// Below 2^31, which every language's generator takes.
    pub fn seed(&self, id: Digest) -> u32 {
        (Digest::of_json(&(id, self.made + self.pauses, self.salt)).seed() >> 33) as u32
    }

    /// Waits, and says whether to make another attempt. A usage limit uses none up.
    pub fn again(
        &mut self,
        throttle: &Throttle,
        ending: &Conclusion,
        trace: &Trace,
        cancel: &Cancel,
    ) -> bool {
        if !ending.is_transient {
            return false;
        }
        if self.pauses < Self::MAX_PAUSES
            && (throttle.is_paused()
                || trace
                    .resets_at
                    .is_some_and(|reset| throttle.pause_until(reset + Duration::from_secs(1))))
        {
            self.pauses += 1;
            return throttle.wait(&|| cancel.is_cancelled());
        }
        if self.made == Self::MAX_ATTEMPTS {
            return false;
        }
        std::thread::sleep(self.first_delay * self.made.pow(2));
        self.made += 1;
        true
    }
}
