//! The simulator as a program: it answers each line of JSON on stdin with one on stdout.
//! Called as `agent`, `scorer` or `rewriter`, with a kind and a seed, it plays that part for the real command.

use std::io::{BufRead, Write};
use std::path::PathBuf;

use anyhow::Result;
use serde::Deserialize;
use serde_json::{Value, json};
use simulator::{Edit, Padded, World, command};

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Question {
    Regress {
        world: World,
        cases: usize,
        drop: f64,
        jobs: usize,
    },
    Pace {
        world: World,
        cases: usize,
    },
    /// Writes a suite for the real command.
    Suite {
        world: World,
        cases: usize,
        runs: u32,
        folder: PathBuf,
    },
    /// The true gain of the instructions in a folder.
    Judge {
        world: World,
        folder: PathBuf,
    },
    /// Our whole loop.
    Loop {
        world: World,
        cases: usize,
        runs: u32,
        #[serde(default)]
        tuning: Box<gate::Tuning>,
    },
    /// Our whole loop for cost.
    Save {
        world: Padded,
        runs: u32,
        tuning: Option<Box<gate::Tuning>>,
    },
    /// The certificate of a cheaper candidate that loses score.
    Loss {
        world: Padded,
        runs: u32,
        loss: f64,
    },
    /// The default tuning, for score and for cost.
    Tuning {},
    /// The scores of one run on each case, for another optimiser.
    Run {
        world: World,
        edits: Vec<Edit>,
        cases: Vec<usize>,
        luck: u64,
    },
    Gain {
        world: World,
        edits: Vec<Edit>,
    },
    /// The skills that each case loads.
    Loads {
        world: World,
        cases: usize,
    },
    Propose {
        world: World,
        edits: Vec<Edit>,
        skill: usize,
        shown: Vec<usize>,
        number: u64,
    },
}

fn answer(question: Question) -> Result<Value> {
    Ok(match question {
        Question::Regress {
            world,
            cases,
            drop,
            jobs,
        } => json!(simulator::regress(world, cases, drop, jobs)?),
        Question::Pace { world, cases } => json!(simulator::pace(world, cases)?),
        Question::Suite {
            world,
            cases,
            runs,
            folder,
        } => {
            json!(command::write_suite(
                world,
                cases,
                runs,
                &std::env::current_exe()?,
                &folder
            )?)
        }
        Question::Judge { world, folder } => {
            json!(world.true_gain(&command::read_edits(world, &folder)?))
        }
        Question::Loop {
            world,
            cases,
            runs,
            tuning,
        } => json!(simulator::close_loop(world, cases, runs, *tuning)?),
        Question::Run {
            world,
            edits,
            cases,
            luck,
        } => {
            let scores = cases
                .iter()
                .map(|case| world.run(&edits, *case, luck).score);
            scores.collect()
        }
        Question::Save {
            world,
            runs,
            tuning,
        } => {
            let tuning = tuning.map_or_else(|| gate::Tuning::default().for_cost(), |it| *it);
            json!(world.close_loop(runs, tuning)?)
        }
        Question::Loss { world, runs, loss } => json!(world.certify_loss(runs, loss)?),
        Question::Tuning {} => json!([gate::Tuning::default(), gate::Tuning::default().for_cost()]),
        Question::Gain { world, edits } => json!(world.true_gain(&edits)),
        Question::Loads { world, cases } => (0..cases).map(|case| world.loads(case)).collect(),
        Question::Propose {
            world,
            edits,
            skill,
            shown,
            number,
        } => json!(world.propose(&edits, skill, &shown, number)),
    })
}

fn main() -> Result<()> {
    if let [role, kind, seed] = &std::env::args().skip(1).collect::<Vec<_>>()[..] {
        let world = World {
            kind: kind.parse()?,
            seed: seed.parse()?,
        };
        let input = std::io::read_to_string(std::io::stdin())?;
        let output = match role.as_str() {
            "agent" => command::agent(world)?,
            "scorer" => command::scorer(&input)?,
            _ => command::rewriter(world, &input)?,
        };
        return Ok(std::io::stdout().write_all(output.as_bytes())?);
    }
    let mut stdout = std::io::stdout().lock();
    for line in std::io::stdin().lock().lines() {
        writeln!(stdout, "{}", answer(serde_json::from_str(&line?)?)?)?;
    }
    Ok(())
}
