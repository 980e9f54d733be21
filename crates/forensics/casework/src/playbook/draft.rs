//! Asks the suite's rewriter for a new playbook, and shows it the linter's faults until one lints.

use anyhow::{Context, Result, ensure};
use suite::request::Rejected;
use suite::{AgentSpec, Request, Suite, Usage, text};

use crate::playbook::library::MAX_BYTES;
use crate::playbook::parse::NOT_TRIED;
use crate::playbook::{Fault, Library, Playbook, lint};

const ATTEMPTS: u32 = 3;
const EXAMPLE: &str = "web-server";

pub struct Draft {
    pub playbook: Playbook,
    /// Empty if it is accepted.
    pub faults: Vec<Fault>,
    pub calls: u32,
    pub usage: Usage,
}

pub fn draft(
    suite: &Suite,
    library: &Library,
    name: &str,
    topic: &str,
    confirm: suite::consent::Confirm,
) -> Result<Draft> {
    let remedy = "drafting takes a rewriter that can write prose; name one as `rewriter:` in the suite, or pass --agent claude";
    let spec = suite
        .config
        .effective_rewriter()
        .filter(|spec| !spec.traits.is_built_in)
        .context(remedy)?;
    let budget = suite.config.budget;
    let attempts = budget.runs.map_or(ATTEMPTS, |runs| runs.min(ATTEMPTS));
    ensure!(
        attempts > 0 && (!spec.is_paid() || budget.usd != Some(0.0)),
        "the budget allows no call; raise it"
    );
    runner::ready(suite, spec)?;
    if spec.is_paid() {
        let estimate = format!(
            "This makes at most {attempts} rewriter call(s). {}",
            runner::payer(spec)
        );
        suite::consent::require(&budget, &estimate, confirm)?;
    }
    let gateway = runner::Gateway::new(&suite.config);
    let mut request = request(library, name, topic)?;
    let (mut calls, mut usage) = (0, Usage::default());
    loop {
        let reply = runner::ask(suite, &gateway, spec, &input(spec, &request)?)?;
        calls += 1;
        usage += reply.usage;
        let playbook = Playbook::parse(
            name,
            marked_untried(file_in(&text::decode(reply.text.as_bytes()))),
        );
        let mut faults = lint(library, &playbook);
        if playbook.text.len() as u64 > MAX_BYTES {
            faults = vec![Fault {
                file: library.path_of(name),
                line: 1,
                message: format!("it is over {MAX_BYTES} bytes; shorten it"),
            }];
        }
        // The next call will cost about what the earlier ones did.
        let is_spent = budget
            .usd
            .is_some_and(|usd| usage.usd() / f64::from(calls) * f64::from(calls + 1) > usd);
        if faults.is_empty() || calls == attempts || is_spent {
            return Ok(Draft {
                playbook,
                faults,
                calls,
                usage,
            });
        }
        let reasons: Vec<_> = faults
            .iter()
            .map(|fault| format!("line {}: {}", fault.line, fault.message))
            .collect();
        request.rejected = vec![Rejected {
            diff: text::clip(&playbook.text, 16_000),
            reason: text::clip(&reasons.join("\n"), 4_000),
            broke: Vec::new(),
        }];
    }
}

/// The request that every rewriter knows, for a file that is still empty.
fn request(library: &Library, name: &str, topic: &str) -> Result<Request> {
    let names: Vec<_> = library.names.iter().map(String::as_str).collect();
    Ok(Request {
        artifact: format!("playbooks/{name}.md"),
        reasons: vec![
            include_str!("draft.md").to_owned(),
            format!("The name: {name}\nThe topic: {topic}"),
            format!("The playbooks to which it may pivot: {}", names.join(", ")),
            format!("The shared file:\n\n{}", library.shared),
            format!("The example:\n\n{}", Library::shipped().get(EXAMPLE)?.text),
        ],
        max_changed_lines: 200,
        max_bytes: MAX_BYTES as usize,
        ..Request::default()
    })
}

fn input(spec: &AgentSpec, request: &Request) -> Result<String> {
    if spec.traits.is_program {
        return Ok(serde_json::to_string(request)?);
    }
    let refused = request.rejected.iter().map(|last| {
        format!(
            "Your last draft:\n\n{}\n\nIt was refused. Mend these faults:\n{}",
            last.diff, last.reason
        )
    });
    Ok(request
        .reasons
        .iter()
        .cloned()
        .chain(refused)
        .collect::<Vec<_>>()
        .join("\n\n"))
}

/// The reply from its front matter on. Models like to greet, and to put a fence around a file.
fn file_in(reply: &str) -> &str {
    match reply.find("---\n").map(|start| reply.split_at(start)) {
        Some((before, file)) if before.contains("```") => {
            file.rsplit_once("\n```").map_or(file, |(inside, _)| inside)
        }
        Some((_, file)) => file,
        None => reply,
    }
}

/// Nobody has run a draft's commands, whatever it says of them.
fn marked_untried(file: &str) -> String {
    let mut text = String::new();
    let mut lines = file.trim_end().lines().peekable();
    while let Some(line) = lines.next() {
        text.extend([line, "\n"]);
        let opens_a_script = line.starts_with(['`', '~'])
            && matches!(line.trim_start_matches(['`', '~']).trim(), "sh" | "bash");
        if opens_a_script && !lines.peek().is_some_and(|next| next.starts_with(NOT_TRIED)) {
            text.extend([
                NOT_TRIED,
                " needs a trial on evidence, since a rewriter drafted it.\n",
            ]);
        }
    }
    text
}
