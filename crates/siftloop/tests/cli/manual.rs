//! The manual's links, commands and examples, held against the repository and the real command line.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use clap::error::ErrorKind;
use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};
use serde_json::Value;

#[derive(Default)]
struct Page {
    links: Vec<String>,
    anchors: BTreeSet<String>,
    /// The lines of its shell blocks.
    lines: Vec<String>,
    /// Code within a sentence or a table, which may be incomplete or hold placeholders.
    spans: Vec<String>,
}

impl Page {
    fn read(path: &Path) -> Self {
        Self::parse(&fs::read_to_string(path).unwrap())
    }

    fn parse(markdown: &str) -> Self {
        let (mut page, mut text, mut is_shell) = (Self::default(), String::new(), false);
        for event in Parser::new_ext(markdown, Options::ENABLE_TABLES) {
            match event {
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    page.links.push(dest_url.into_string());
                }
                Event::Start(Tag::Heading { .. }) => text.clear(),
                Event::End(TagEnd::Heading(_)) => {
                    text.retain(|c| c.is_alphanumeric() || " -_".contains(c));
                    page.anchors.insert(text.to_lowercase().replace(' ', "-"));
                }
                Event::Start(Tag::CodeBlock(kind)) => {
                    is_shell = kind == CodeBlockKind::Fenced("sh".into());
                    text.clear();
                }
                Event::End(TagEnd::CodeBlock) if is_shell => {
                    let joined = text.replace("\\\n", " ");
                    page.lines.extend(joined.lines().map(str::to_owned));
                }
                Event::Code(code) => {
                    text += &code;
                    page.spans.push(code.into_string());
                }
                Event::Text(words) => text += &words,
                _ => {}
            }
        }
        page
    }

    /// The words of each call of `program`, and whether it stands in a shell block.
    fn calls(&self, program: &str) -> Vec<(Vec<String>, bool)> {
        let lines = self.lines.iter().map(|line| (line, true));
        let mut calls = Vec::new();
        for (line, is_whole) in lines.chain(self.spans.iter().map(|span| (span, false))) {
            let words = shlex::split(&line.replace("; ", " ; ")).unwrap_or_default();
            for command in words.split(|word| ["&&", "||", "|", ";"].contains(&&**word)) {
                let words = (command.iter().skip_while(|word| word.contains('=')))
                    .take_while(|word| !word.starts_with(['>', '<']));
                let words = Vec::from_iter(words.cloned());
                calls.extend((words.len() > 1 && words[0] == program).then_some((words, is_whole)));
            }
        }
        calls
    }

    fn refused_commands(&self) -> Vec<String> {
        let refusal = |(words, is_whole): (Vec<String>, bool)| {
            let error = siftloop::cli::command().try_get_matches_from(&words);
            let error = error.err()?;
            match error.kind() {
                ErrorKind::DisplayHelp | ErrorKind::DisplayVersion => None,
                ErrorKind::InvalidSubcommand if words.contains(&"COMMAND".to_owned()) => None,
                ErrorKind::UnknownArgument | ErrorKind::InvalidSubcommand => Some(error),
                _ => is_whole.then_some(error),
            }
            .map(|error| format!("{}: {error}", words.join(" ")))
        };
        Vec::from_iter(self.calls("siftloop").into_iter().filter_map(refusal))
    }
}

fn files_under(folder: &str, endings: &[&str]) -> Vec<PathBuf> {
    let walk = walkdir::WalkDir::new(testkit::repository().join(folder)).into_iter();
    walk.filter_entry(|entry| entry.file_name() != "target")
        .map(|entry| entry.unwrap().into_path())
        .filter(|path| (endings.iter()).any(|it| path.extension().is_some_and(|end| end == *it)))
        .collect()
}

fn pages() -> Vec<PathBuf> {
    let top = "README.md ACCURACY.md CHANGELOG.md examples/README.md".split(' ');
    let top = top.map(|name| testkit::repository().join(name));
    top.chain(files_under("docs", &["md"])).collect()
}

fn assert_no_page_has(faults: impl Fn(&Path, &Page) -> Vec<String>) {
    let mut found = String::new();
    for path in pages() {
        for fault in faults(&path, &Page::read(&path)) {
            found += &format!("{}: {fault}\n", path.display());
        }
    }
    assert!(found.is_empty(), "{found}");
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    assert_no_page_has(|path, page| {
        let is_broken = |link: &&String| {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = match file {
                "" => path.to_owned(),
                file => path.with_file_name(file),
            };
            !target.exists() || !(anchor.is_empty() || Page::read(&target).anchors.contains(anchor))
        };
        let local = page.links.iter().filter(|link| !link.contains("://"));
        local.filter(is_broken).cloned().collect()
    });
}

#[test]
fn the_index_lists_every_page() {
    let docs = testkit::repository().join("docs");
    let listed = Page::read(&docs.join("README.md")).links;
    let listed = BTreeSet::from_iter(listed.iter().map(|link| docs.join(link)));
    let mut pages = files_under("docs", &["md"]);
    pages.retain(|page| !listed.contains(page) && *page != docs.join("README.md"));
    assert_eq!(pages, [""; 0].map(PathBuf::from));
}

#[test]
fn every_page_that_a_message_or_a_comment_names_exists() {
    let root = testkit::repository();
    let files =
        ["crates", "scorers", "make"].map(|it| files_under(it, &["rs", "yaml", "mk", "html"]));
    for file in files.concat() {
        let text = fs::read_to_string(&file).unwrap();
        // Tests make up projects with pages of their own.
        let product = text.split("#[cfg(test)]").next().unwrap();
        let is_test = file.iter().any(|part| part == "tests");
        for word in product.split(|c: char| !c.is_alphanumeric() && !"/.-_".contains(c)) {
            let page = word.trim_end_matches('.');
            if !is_test && page.starts_with("docs/") && page.ends_with(".md") {
                assert!(root.join(page).exists(), "{}: {page}", file.display());
            }
        }
    }
}

#[test]
fn the_command_line_accepts_every_command() {
    assert_no_page_has(|_, page| page.refused_commands());
    let wrong = "`siftloop lop` `siftloop regress`\n```sh\ncd a && A=1 siftloop loop --max-usd x\nsiftloop regress\n```";
    assert_eq!(Page::parse(wrong).refused_commands().len(), 3);
}

#[test]
fn every_make_target_exists() {
    let files = [
        vec![testkit::repository().join("Makefile")],
        files_under("make", &["mk"]),
    ];
    let rules = String::from_iter(files.concat().iter().flat_map(fs::read_to_string));
    let heads = rules.lines().filter(|line| !line.starts_with(['\t', '#']));
    let heads = heads.filter_map(|line| Some(line.split_once(':')?.0));
    let targets = BTreeSet::from_iter(heads.flat_map(str::split_whitespace));
    assert_no_page_has(|path, page| {
        let words = page.calls("make").into_iter().flat_map(|it| it.0);
        let is_known =
            |word: &String| word == "make" || word.contains('=') || targets.contains(word.as_str());
        // The changelog also names the targets that were removed.
        Vec::from_iter(words.filter(|word| !is_known(word) && !path.ends_with("CHANGELOG.md")))
    });
}

#[test]
fn every_setting_and_every_field_of_a_case_is_described() {
    let home = tempfile::tempdir().unwrap();
    for (schema, page) in [("config", "docs/suites.md"), ("case", "docs/cases.md")] {
        let mut command = testkit::command(env!("CARGO_BIN_EXE_siftloop"), home.path());
        let printed = command.args(["schema", schema]).output().unwrap().stdout;
        let schema: Value = serde_json::from_slice(&printed).unwrap();
        let spans = Page::read(&testkit::repository().join(page)).spans;
        for name in schema["properties"].as_object().unwrap().keys() {
            assert!(spans.contains(name), "{page} does not describe `{name}`");
        }
    }
}
