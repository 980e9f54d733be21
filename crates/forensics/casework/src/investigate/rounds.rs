//! The course of a case: survey, then rounds of plan, engines and quorum, until nothing is
//! contested or a budget is spent. Each step is skipped if the ledger already has it.

use crate::findings::Finding;
use crate::mcp::Assessed;
use anyhow::{Result, anyhow, bail};
use serde_json::json;
use suite::{Outage, Run, Status, Usage};

use crate::investigate::case::Case;
use crate::investigate::engines::Engine;
use crate::investigate::panel::Panel;
use crate::investigate::plan::{self, Brief};
use crate::investigate::quorum::{self, Standing};
use crate::investigate::record::{Planned, State, Step, Testimony};
use crate::investigate::rules;

const TYPED: &str = "mcp__siftloop__";
/// What an engine may call besides the readers that fit the evidence.
const CASEWORK: [&str; 6] = [
    "list_evidence",
    "search_strings",
    "sigma_scan",
    "record_finding",
    "withdraw_finding",
    "run_self_correction",
];
/// A round is not begun with less than this for each of its calls.
const LEAST_USD: f64 = 0.01;

/// Takes the case as far as it can go. It stops early if the evidence has changed.
pub fn proceed(case: &mut Case, registry: &suite::Registry) -> Result<()> {
    if !case.state.is_surveyed {
        let survey = rules::survey(case)?;
        if !case.is_evidence_intact()? {
            return Ok(());
        }
        case.note(survey)?;
    }
    let engines = case.setup.engines(case.state.opening.mode, registry)?;
    let files = case.toolbox.input("")?.files;
    if engines.is_empty() {
        if case.state.plans.is_empty() {
            let plan = brief(&case.state, &files, 1, &[]).plain_plan();
            case.note(Step::Plan(Planned {
                round: 1,
                plan,
                critique: Vec::new(),
                pivots: Vec::new(),
                calls: 0,
                usage: Usage::default(),
            }))?;
        }
        return Ok(());
    }
    let panel = Panel::open(
        &case.out.join("engines"),
        &case.setup,
        &case.instructions(),
        &case.state.opening.evidence,
        registry,
    )?;
    while case.state.exhausted.is_none() {
        let round = case.state.rounds_judged + 1;
        if case.state.plans.len() < round as usize {
            let contested = case
                .state
                .findings
                .iter()
                .filter(|one| one.standing == Standing::Contested);
            let mut pivots: Vec<_> = contested.map(|one| one.id.clone()).collect();
            if round > 1 && pivots.is_empty() {
                break;
            }
            let pivots_made: usize = case
                .state
                .plans
                .iter()
                .map(|planned| planned.pivots.len())
                .sum();
            pivots.truncate(case.setup.pivots.saturating_sub(pivots_made));
            if let Some(reason) = spent_budget(case, &engines, round, &pivots) {
                case.note(Step::ExhaustedReplan { reason })?;
                break;
            }
            let planned = plan_round(
                case,
                &panel,
                &engines,
                &brief(&case.state, &files, round, &pivots),
                pivots,
            )?;
            case.note(Step::Plan(planned))?;
        }
        let planned = case.state.plans[round as usize - 1].clone();
        let brief = brief(&case.state, &files, round, &planned.pivots);
        let mut tools = brief.readers();
        tools.extend(CASEWORK);
        let prompt = brief.engine_prompt(&planned.plan);
        let runs = run_engines(
            case,
            &panel,
            &engines,
            round,
            &prompt,
            &Vec::from_iter(tools),
        );
        if !case.is_evidence_intact()? {
            return Ok(());
        }
        hear_all(case, &panel, round, runs)?;
        let state = &case.state;
        let findings = quorum::judge(
            state.opening.mode,
            &state.findings,
            &state.of_round(round),
            &planned.pivots,
        );
        case.note(Step::Quorum { round, findings })?;
    }
    Ok(())
}

fn brief<'a>(
    state: &'a State,
    files: &'a [evidence::EvidenceFile],
    round: u32,
    pivots: &[String],
) -> Brief<'a> {
    let leads = state
        .findings
        .iter()
        .filter(|one| round == 1 || pivots.contains(&one.id));
    Brief {
        question: &state.opening.question,
        files,
        leads: leads.take(30).collect(),
        round,
    }
}

/// The most model calls that one round takes.
pub fn calls_a_round(engines: &[Engine]) -> u32 {
    plan::MAX_CALLS + engines.len() as u32
}

/// Why this round may not begin, if it may not.
fn spent_budget(case: &Case, engines: &[Engine], round: u32, pivots: &[String]) -> Option<String> {
    let (setup, calls) = (&case.setup, calls_a_round(engines));
    let is_paid = engines.iter().any(|engine| engine.spec.is_paid());
    let usd_left = setup.budget.usd.map(|usd| usd - case.state.usage.usd());
    Some(if round - 1 > setup.replans {
        format!(
            "the engines still disagree after {} replan(s)",
            setup.replans
        )
    } else if round > 1 && pivots.is_empty() {
        format!("the budget of {} pivot(s) is spent", setup.pivots)
    } else if setup
        .budget
        .runs
        .is_some_and(|runs| case.state.calls + calls > runs)
    {
        format!("the budget of runs has no room for a round, which takes up to {calls}")
    } else if is_paid && usd_left.is_some_and(|left| left < LEAST_USD * f64::from(calls)) {
        "the budget in dollars is spent".to_owned()
    } else if setup
        .budget
        .hours
        .is_some_and(|hours| case.state.usage.wall_ms as f64 >= hours * 3.6e6)
    {
        "the budget in hours is spent".to_owned()
    } else {
        return None;
    })
}

fn plan_round(
    case: &Case,
    panel: &Panel,
    engines: &[Engine],
    brief: &Brief<'_>,
    pivots: Vec<String>,
) -> Result<Planned> {
    let share = |usd: f64| (usd - case.state.usage.usd()) / f64::from(calls_a_round(engines));
    let panel = panel.capped(case.setup.budget.usd.map(share));
    let (mut calls, mut usage) = (0, Usage::default());
    let (plan, critique) = brief.plan(|role, prompt| {
        let reply = panel.ask(&engines[role as usize], prompt)?;
        calls += 1;
        usage += reply.usage;
        Ok(reply.text)
    })?;
    Ok(Planned {
        round: brief.round,
        plan,
        critique,
        pivots,
        calls,
        usage,
    })
}

/// Runs side by side the engines that have not yet been heard in this round.
fn run_engines(
    case: &Case,
    panel: &Panel,
    engines: &[Engine],
    round: u32,
    prompt: &str,
    tools: &[&str],
) -> Vec<(String, Result<Run>)> {
    let heard = case.state.of_round(round);
    // The cap is part of a run's id, so it must be the same when the round is resumed.
    let in_this_round: Usage = heard.iter().map(|one| one.usage).sum();
    let spent_before = (case.state.usage.micro_usd - in_this_round.micro_usd) as f64 / 1e6;
    let paid = engines
        .iter()
        .filter(|engine| engine.spec.is_paid())
        .count();
    let share = |usd: f64| ((usd - spent_before) / paid as f64).max(LEAST_USD);
    let panel = &panel.capped(case.setup.budget.usd.filter(|_| paid > 0).map(share));
    let waiting = engines
        .iter()
        .filter(|engine| heard.iter().all(|one| one.engine != engine.name));
    std::thread::scope(|scope| {
        let running: Vec<_> = waiting
            .map(|engine| {
                (
                    engine,
                    scope.spawn(move || panel.run(engine, prompt, tools)),
                )
            })
            .collect();
        let ended = running.into_iter().map(|(engine, thread)| {
            (
                engine.name.clone(),
                thread
                    .join()
                    .unwrap_or_else(|_| Err(anyhow!("its thread panicked"))),
            )
        });
        ended.collect()
    })
}

/// An outage is no dissent: the runs that were made are kept, and the case waits for the others.
fn hear_all(
    case: &mut Case,
    panel: &Panel,
    round: u32,
    runs: Vec<(String, Result<Run>)>,
) -> Result<()> {
    let mut outage = None;
    for (engine, run) in runs {
        let run = run?;
        let step = if run.status == Status::Failed {
            let reason = run.reason.unwrap_or_default();
            outage = Some(format!("the engine {engine} failed: {reason}"));
            Step::EngineFailure {
                engine,
                reason,
                usage: run.usage,
            }
        } else {
            case.toolbox
                .context
                .insert("engine".to_owned(), json!(engine));
            let testimony = hear(case, &panel.store.blob(run.trace)?, engine, round, &run);
            case.toolbox.context.shift_remove("engine");
            Step::EngineRun(testimony?)
        };
        case.note(step)?;
    }
    match outage {
        Some(cause) => bail!(Outage(format!(
            "{cause}\n  `siftloop investigate resume --out {}` goes on from here",
            case.out.display()
        ))),
        None => Ok(()),
    }
}

/// Makes an engine's tool calls again, and holds its findings to what they return. Record ids hash
/// the work that made them, so an honest citation names the same record here as it did there.
fn hear(case: &mut Case, trace: &[u8], engine: String, round: u32, run: &Run) -> Result<Testimony> {
    let (mut findings, mut reads) = (Vec::<Assessed>::new(), 0);
    for call in trace::parse(trace)
        .tool_calls
        .into_iter()
        .filter(|call| call.answered)
    {
        let tool = call.tool.strip_prefix(TYPED).unwrap_or_default();
        let title = call.input["title"].clone();
        match (
            tool,
            crate::mcp::parse_arguments::<Finding>(
                call.input.as_object().cloned().unwrap_or_default(),
            ),
        ) {
            ("record_finding", Ok(finding)) => {
                let (assessed, reasons) = case.hold_to_the_rules(&engine, finding)?;
                if reasons.is_empty() {
                    findings.retain(|one| title != one.finding.title);
                    findings.push(assessed);
                }
            }
            ("withdraw_finding", _) => findings.retain(|one| title != one.finding.title),
            _ if crate::mcp::TOOLS
                .iter()
                .any(|known| known.name == tool && known.is_reader) =>
            {
                let answered = case.call(tool, call.input).is_ok();
                reads += u32::from(answered && tool != "list_evidence");
            }
            _ => {}
        }
    }
    let is_completed = run.status == Status::Completed;
    let verdict = pack::grader::Report::read(&run.report, &[])
        .verdict
        .filter(|_| is_completed);
    Ok(Testimony {
        round,
        engine,
        run: run.id,
        status: run.status,
        verdict,
        reads,
        findings,
        usage: run.usage,
    })
}
