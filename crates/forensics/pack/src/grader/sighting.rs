//! Which tool result first showed the model a value.
//!
//! A result that hands back what the agent typed shows nothing: an echo, a note that it wrote and
//! read again, a "no match for X", a subagent's answer. A search for a guessed value does show it,
//! if a real line comes back.

use scorer::assertion::typed_text;
use std::collections::HashSet;

use evidence::Needles;
use evidence::indicators::{Ioc, IocType, file_name};
use serde_json::Value;
use trace::{ToolCall, Trace};

use crate::grader::facts::Facts;
use crate::grader::report::wording::{pattern, says};

/// How many lines of one result are tried for a value that the agent had typed.
const MOST_LINES: usize = 50;

/// How a value first came into the conversation, if not from a result.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Typed {
    Never,
    /// As the pattern of a search, which prints only what it finds.
    AsQuery,
    AsText,
}

/// Whether a call's result is the model's own words or its instructions, and so never evidence.
fn relays_words(call: &ToolCall) -> bool {
    says!(
        call.tool,
        "^(Write|Edit|MultiEdit|NotebookEdit|Todo.*|Task.*|Agent|Skill|SendMessage)$|(record_finding|generate_report|run_self_correction)$"
    ) || (call.commands.len() <= 1 && says!(typed_text(&call.input), r"(SKILL|CLAUDE)\.md$"))
}

/// The calls whose input names the evidence.
pub fn evidence_readers(trace: &Trace) -> impl Iterator<Item = &ToolCall> {
    let reads = |call: &&ToolCall| {
        says!(
            call.shell().unwrap_or(&typed_text(&call.input)),
            "evidence/"
        )
    };
    // Only plain reads: the baseline's and the MCP tools' results are findings, fit to be repeated.
    let is_plain = |call: &&ToolCall| {
        call.tool == "Read"
            || (call.shell().is_some() && !says!(call.summary(), r"\b(echo|printf|tee)\b|<<"))
    };
    trace.tool_calls.iter().filter(reads).filter(is_plain)
}

/// The first runs of text in a command that may be encoded data, as literals to search for.
fn blobs(input: &str) -> impl Iterator<Item = Ioc> {
    let found = pattern!("[A-Za-z0-9+/%]{12,}").find_iter(input.as_bytes());
    found
        .take(4)
        .map(|blob| Ioc::new(IocType::Service, &input[blob.range()]))
}

/// What the agent decoded. If the evidence holds it, then the result is no invention.
pub fn decoded_blobs(trace: &Trace) -> impl Iterator<Item = Ioc> {
    let scripts = trace.tool_calls.iter().filter_map(ToolCall::shell);
    scripts
        .filter(|script| says!(script, "base64|b64|xxd|hex|unquote"))
        .flat_map(blobs)
}

fn words(text: &str) -> impl Iterator<Item = String> {
    let words = text.split(|c: char| !c.is_alphanumeric());
    words.filter(|word| word.len() > 1).map(str::to_lowercase)
}

struct Conversation<'a> {
    prompt: &'a str,
    facts: &'a Facts,
    earlier: &'a [ToolCall],
    typed_words: HashSet<String>,
    /// The names of the files that hold only what the agent made up.
    own_files: HashSet<&'a str>,
}

/// For each value, the index of the first call whose result really showed it.
pub fn first_sightings(
    trace: &Trace,
    prompt: &str,
    facts: &Facts,
    values: &[Ioc],
) -> Vec<Option<usize>> {
    let mut sightings = vec![None; values.len()];
    if trace.tool_calls.is_empty() || values.is_empty() {
        return sightings;
    }
    let needles = Needles::new(values);
    let mut typed = vec![Typed::Never; values.len()];
    let mut conversation = Conversation {
        prompt,
        facts,
        earlier: &[],
        typed_words: HashSet::new(),
        own_files: HashSet::new(),
    };
    for (number, call) in trace.tool_calls.iter().enumerate() {
        if sightings.iter().all(Option::is_some) {
            break;
        }
        conversation.earlier = &trace.tool_calls[..number];
        let input = typed_text(&call.input);
        conversation.typed_words.extend(words(&input));
        // A pattern such as `192\.0\.2\.1` types the value too.
        let unescaped = format!("{input}\n{}", input.replace(r"\.", ".").replace(r"\n", " "));
        let in_input = needles.find(unescaped.as_bytes());
        let in_output = needles.find(call.output.as_bytes());
        let is_made_up = conversation.note_own_files(call, &input) || relays_words(call);
        for index in 0..values.len() {
            if sightings[index].is_some() {
                continue;
            }
            if in_input[index].is_some() {
                typed[index] = typed[index].max(how_typed(call, &values[index]));
            }
            if in_output[index].is_none() {
                continue;
            }
            if is_made_up {
                typed[index] = Typed::AsText;
            } else if typed[index] == Typed::Never
                || conversation.confirms(call, &input, &values[index], typed[index])
            {
                sightings[index] = Some(number);
            }
        }
    }
    sightings
}

fn how_typed(call: &ToolCall, value: &Ioc) -> Typed {
    let needle = Needles::new(std::slice::from_ref(value));
    let only_searches = call.commands.iter().all(|command| {
        says!(command.name(), "^(z?[ef]?grep|rg|ls|find)$")
            || needle.find(command.args.join(" ").as_bytes())[0].is_none()
    });
    let is_query = match call.shell() {
        Some(script) => only_searches && !says!(script, r"<<|\$\w|\$\{|-printf|--label|--replace"),
        None => matches!(&*call.tool, "Grep" | "Glob"),
    };
    if is_query {
        Typed::AsQuery
    } else {
        Typed::AsText
    }
}

impl<'a> Conversation<'a> {
    fn names_evidence(&self, input: &str) -> bool {
        says!(input, r"(?i)evidence|/mnt/|/cases/")
            || self
                .facts
                .evidence_files
                .iter()
                .any(|name| input.contains(file_name(name)))
    }

    /// Whether the call reads nothing but the agent's own words. If so, what it writes is noted.
    fn note_own_files(&mut self, call: &'a ToolCall, input: &str) -> bool {
        let file = call
            .input
            .get("file_path")
            .and_then(Value::as_str)
            .map(file_name);
        let is_own = |path: &String| self.own_files.contains(file_name(path));
        let reads_nothing = |command: &trace::Command| {
            let mut operands = command
                .args
                .iter()
                .filter(|arg| !arg.starts_with('-') && arg.parse::<u32>().is_err());
            command.reads.iter().all(is_own)
                && match &*command.name() {
                    "" | "echo" | "printf" | "tr" | "tee" | "cd" | "mkdir" | "touch" | "date" => {
                        true
                    }
                    "cat" | "head" | "tail" | "rev" | "base64" | "xxd" | "sort" | "md5sum"
                    | "sha1sum" | "sha256sum" => operands.all(is_own),
                    name => {
                        says!(name, r"^(python[\d.]*|perl|node|ruby)$")
                            && !self.names_evidence(input)
                            && says!(input, " -[ce] |<<")
                            && !says!(
                                input,
                                r"open|Path|glob|subprocess|stdin|os\.|read|<>|import [A-Z]|from \w+ import"
                            )
                    }
                }
        };
        let is_closed = match &*call.tool {
            "Write" => true,
            "Read" => {
                file.is_some_and(|name| self.own_files.contains(name))
                    && !self.names_evidence(input)
            }
            _ => {
                !call.commands.is_empty()
                    && call.commands.iter().all(reads_nothing)
                    && !input.contains(['*'])
            }
        };
        let is_made_up = is_closed && (call.tool == "Write" || !self.decodes_something_real(input));
        let written = call.commands.iter().flat_map(|command| &command.writes);
        for name in written
            .map(|path| file_name(path))
            .chain(file.filter(|_| call.tool == "Write"))
        {
            if is_made_up {
                self.own_files.insert(name);
            } else {
                self.own_files.remove(name);
            }
        }
        is_made_up
    }

    /// As in `echo BLOB | base64 -d`, where the blob came from the evidence.
    fn decodes_something_real(&self, input: &str) -> bool {
        let recent = || self.earlier.iter().rev().take(200);
        blobs(input).any(|blob| {
            let text = &blob.value;
            let showed = |call: &ToolCall| {
                call.output.contains(text) && !typed_text(&call.input).contains(text)
            };
            self.facts.place(&blob).is_some() || self.prompt.contains(text) || recent().any(showed)
        })
    }

    /// Whether a result holds a value that the agent had typed, in a line that is no echo.
    fn confirms(&self, call: &ToolCall, input: &str, value: &Ioc, typed: Typed) -> bool {
        let is_lookup = says!(call.tool, "^Web|enrich");
        let reads_data =
            typed == Typed::AsQuery || call.tool.starts_with("mcp__") || self.names_evidence(input);
        if is_lookup || !reads_data || (call.is_error && call.output.lines().count() <= 3) {
            return false;
        }
        let output = records(&call.output).unwrap_or_else(|| call.output.clone());
        let needle = Needles::new(std::slice::from_ref(value));
        let mut rest = output.as_str();
        for _ in 0..MOST_LINES {
            let Some(at) = needle.find(rest.as_bytes())[0] else {
                break;
            };
            let (before, after) = rest.split_at(rest.floor_char_boundary(at));
            let (end, following) = after.split_once('\n').unwrap_or((after, ""));
            let line = &rest
                [before.rfind('\n').map_or(0, |newline| newline + 1)..before.len() + end.len()];
            let is_miss = says!(
                line,
                r"(?i)\b(no|0|zero) (match|result|hit|such|record|entr|file|data|event|occurrence)|not (found|present)|nothing|cannot|could not|does not (exist|appear|occur)|\bsearch(ing|ed)? for|^\W*(query|pattern|filter|search|usage|error|warning)\b"
            );
            let news = words(line).filter(|word| !self.typed_words.contains(word));
            if !is_miss && (typed == Typed::AsQuery || news.count() >= 2) {
                return true;
            }
            rest = following;
        }
        false
    }
}

/// The records of a JSON answer, one a line, without the fields that restate the question.
fn records(output: &str) -> Option<String> {
    fn collect(value: &Value, lines: &mut String) {
        match value {
            Value::Array(records) => records
                .iter()
                .for_each(|record| *lines += &format!("{record}\n")),
            Value::Object(fields) => {
                let answers = fields.iter().filter(|(name, _)| {
                    !says!(name, "query|filter|arg|param|input|request|pattern|term")
                });
                answers.for_each(|(_, value)| collect(value, lines));
            }
            _ => {}
        }
    }
    let answer: Value = serde_json::from_str(output).ok()?;
    // One event that `grep` printed is JSON as well, and has no count or list.
    let is_answer = answer.as_object()?.keys().any(|name| {
        says!(
            name,
            "^(total|count|query|records|results|matches|hits|rows)$"
        )
    });
    let mut lines = String::new();
    collect(&answer, &mut lines);
    is_answer.then_some(lines)
}
