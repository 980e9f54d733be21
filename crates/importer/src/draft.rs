//! Cases that a model proposes, and the user's word on any draft.

use anyhow::{Result, ensure};
use rewriter::leaks::redact;
use serde_json::{Map, Value, json};
use suite::consent::Confirm;
use suite::{CaseLine, CaseRecords, Digest, Split, Suite, excerpt, text};

use crate::model::Writer;
use crate::{Candidate, Intake};

const PER_CALL: usize = 10;
const EXAMPLES: usize = 5;
const INSTRUCTION_BYTES: usize = 60_000;

const TASK: &str = r#"You write test cases for an AI agent. The JSON below holds its `instructions`, the names of its
`skills`, some `examples` of cases, and the prompts that are `taken` already.

Write `count` new cases. Each prompt is what a real user would type, complete in itself: it holds all
the material that it needs, and names no file. Vary the topic, the length, the tone and the difficulty,
include awkward requests, and never repeat the wording of the instructions or of a taken prompt.

Most cases have a `rubric`: two to five statements that a good answer makes true, each of which a
reader can check from the answer alone.

If there are skills, a third of the cases have `triggers` and no rubric. Half of those should load a
skill without naming it. The others are near misses: they share its words or its field, and need
something else, so it must not load.

Reply with one JSON object and nothing else:
{"cases": [{"prompt": "...", "rubric": ["..."]}, {"prompt": "...", "triggers": {"SKILL": true or false}}]}"#;

/// Adds up to `count` drafts. The model sees no held-out case.
pub fn propose(intake: &mut Intake, count: usize, confirm: Confirm) -> Result<()> {
    let (suite, calls) = (intake.suite, count.div_ceil(PER_CALL) + 1);
    let each = INSTRUCTION_BYTES / suite.artifacts.editable().count().max(1);
    let instructions = Map::from_iter(suite.artifacts.editable().map(|path| {
        let whole = redact(&suite.artifacts.text(path).unwrap_or_default());
        (path.to_owned(), text::clip(&whole, each).into())
    }));
    let train = Vec::from_iter(suite.split(Split::Train));
    let example = |case: &&suite::Case| {
        let prompt = redact(&excerpt::ends(&case.prompt, 2000));
        json!({"prompt": prompt, "rubric": case.key.rubric, "triggers": case.key.triggers})
    };
    let examples = Vec::from_iter(
        train
            .iter()
            .step_by(train.len().div_ceil(EXAMPLES).max(1))
            .map(example),
    );
    let mut taken = Vec::from_iter(
        train
            .iter()
            .take(100)
            .map(|it| redact(&text::clip(&it.prompt, 120))),
    );
    let tokens = (json!(instructions).to_string().len() + json!(examples).to_string().len()) / 4;
    let work =
        format!("This calls the model up to {calls} times, with about {tokens} tokens each.");
    let writer = Writer::open(suite, &work, confirm)?;

    for call in 1..=calls {
        let (wanted, source) = (
            (count - intake.added()).min(PER_CALL),
            format!("reply {call}"),
        );
        if wanted == 0 {
            break;
        }
        let skills = Vec::from_iter(suite.artifacts.skills());
        let data = json!({"count": wanted, "instructions": instructions, "skills": skills, "examples": examples, "taken": taken});
        let Some(reply) = writer.ask(&format!("{TASK}\n\n{data}\n"))? else {
            intake.skip(&source, "the budget is spent");
            break;
        };
        let Some(cases) = reply.get("cases").unwrap_or(&reply).as_array() else {
            intake.skip(&source, "the model gave no list of cases");
            continue;
        };
        for (number, case) in (1..).zip(cases.iter().take(wanted)) {
            let source = format!("{source}, case {number}");
            match read(intake, case) {
                Ok(line) => {
                    taken.push(text::clip(&line.prompt, 120));
                    intake.add(Candidate {
                        source,
                        line,
                        ..Candidate::default()
                    })?;
                }
                Err(error) => intake.skip(&source, error),
            }
        }
        intake.save()?;
    }
    writer.log_cost();
    Ok(())
}

/// Only these three fields are taken, since a `check` or a `setup` would be the model's own program.
fn read(intake: &Intake, case: &Value) -> Result<CaseLine> {
    let prompt = case["prompt"].as_str().unwrap_or_default().trim();
    let id = format!("draft-{}", Digest::of(prompt).short());
    ensure!(
        !intake.has(&id) && intake.suite.cases.iter().all(|it| it.prompt != prompt),
        "the suite has this prompt already"
    );
    let mut fields = json!({"id": id, "prompt": prompt, "draft": true, "model_written": true});
    for name in ["rubric", "triggers"]
        .into_iter()
        .filter(|name| !case[name].is_null())
    {
        fields[name] = case[name].clone();
    }
    let line: CaseLine = serde_json::from_value(fields)?;
    for skill in line.triggers.keys() {
        ensure!(intake.skill(skill).is_some(), "there is no skill `{skill}`");
    }
    Ok(line)
}

/// The suite's drafts, in the order in which they came.
pub fn waiting(suite: &Suite) -> Result<Vec<CaseLine>> {
    let records = CaseRecords::read(&suite.config.cases)?;
    let lines = records.cases()?.into_iter().map(|(_, _, line)| line);
    Ok(lines.filter(|line| line.draft).collect())
}

/// Makes cases of the drafts that are `accepted`, and deletes those that are `rejected`.
pub fn decide(suite: &Suite, accepted: &[String], rejected: &[String]) -> Result<()> {
    let _hold = suite.store()?.hold("case accept")?;
    let drafts = waiting(suite)?;
    for id in accepted.iter().chain(rejected) {
        ensure!(
            drafts.iter().any(|draft| draft.id == *id),
            "there is no draft `{id}`; `siftloop case accept` lists them"
        );
    }
    let mut records = CaseRecords::read(&suite.config.cases)?;
    records.revise(|line, record| {
        if !accepted.contains(&line.id) {
            return Ok((!rejected.contains(&line.id)).then(|| record.to_owned()));
        }
        suite.read_case(line)?;
        // The field is cut from the text, since a parser would respell an answer such as 3.10.
        let field = regex::Regex::new(r#",\s*"draft"\s*:\s*true|"draft"\s*:\s*true\s*,\s*"#)?;
        let cuts = field
            .find_iter(record)
            .map(|it| [&record[..it.start()], &record[it.end()..]].concat());
        let mut cuts =
            cuts.filter(|text| serde_json::from_str::<CaseLine>(text).is_ok_and(|it| !it.draft));
        Ok(cuts.next().or(Some(record.to_owned())))
    })?;
    records.save()
}
