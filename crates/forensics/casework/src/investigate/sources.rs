//! Reads the evidence with every tool that fits, and accounts for each of its files.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use evidence::{EvidenceFile, Format, ProblemKind};
use rayon::prelude::*;
use serde_json::json;

use crate::investigate::case::Case;
use crate::mcp::report::Source;
use crate::mcp::{Contents, Gap, PLASO, tools_for};

/// Their records are too many to be worth storing unasked, or they need more than a path.
const NOT_SURVEYED: [&str; 3] = ["search_strings", "compute_hashes", "extract_file"];

/// One entry for each file, those inside containers too, in the order of their names.
pub fn read_everything(case: &mut Case) -> Result<Vec<Source>> {
    let input = case.toolbox.input("")?;
    let Contents { opened, gaps, .. } = &input.contents;
    let account = |file: &EvidenceFile| match opened.contains_key(&file.name) {
        true => Source::new(&file.name),
        false => parsed(file),
    };
    let accounts = input
        .files
        .par_iter()
        .map(|file| (file.name.to_string(), account(file)));
    let mut sources: BTreeMap<String, Source> = accounts.collect();
    for problem in &input.left_out {
        let remedy = "put a readable copy of the file in its place";
        entry(&mut sources, &problem.source).gap = Some(Gap::new(&problem.message, remedy));
    }
    for (name, (parser, members)) in opened {
        let source = entry(&mut sources, name);
        (source.parser, source.records) = (Some((*parser).to_owned()), *members);
    }
    for (name, gap) in gaps {
        entry(&mut sources, name).gap = Some(gap.clone());
    }

    // An image is read alone, and a file of any other format with its fellows.
    let is_image =
        |file: &&EvidenceFile| matches!(file.format, Format::Container | Format::FatImage);
    let loose = input.files.iter().filter(|file| !is_image(file));
    for tools in BTreeSet::from_iter(loose.clone().map(|file| tools_for(file.format))) {
        let surveyed = tools.iter().filter(|tool| !NOT_SURVEYED.contains(tool));
        let failures =
            Vec::from_iter(surveyed.map(|tool| case.call(tool, json!({"limit": 0})).err()));
        // Of the tools for one format, some suit only some of its files.
        if let Some(Some(error)) = failures
            .first()
            .filter(|_| failures.iter().all(Option::is_some))
        {
            for file in loose.clone().filter(|file| tools_for(file.format) == tools) {
                let gap = &mut entry(&mut sources, &file.name).gap;
                gap.get_or_insert_with(|| Gap::new(format!("{error:#}"), "examine it by hand"));
            }
        }
    }
    for image in input.files.iter().filter(is_image) {
        let arguments = json!({"path": image.name, "limit": 0});
        match opened.get(&image.name) {
            Some(("sleuthkit", _)) => _ = case.call("list_files", arguments),
            Some(_) => {}
            None => {
                if let Ok(answer) = case.call("memory_process_list", arguments) {
                    let source = entry(&mut sources, &image.name);
                    source.parser = Some("volatility3".to_owned());
                    (source.records, source.gap) = (answer["total"].as_u64().unwrap_or(0), None);
                }
            }
        }
    }
    let unknown = input
        .files
        .iter()
        .filter(|file| input.contents.is_unparsed(file));
    try_plaso(case, &mut sources, &Vec::from_iter(unknown))?;
    Ok(sources.into_values().collect())
}

fn entry<'a>(sources: &'a mut BTreeMap<String, Source>, name: &str) -> &'a mut Source {
    sources
        .entry(name.to_owned())
        .or_insert_with(|| Source::new(name))
}

/// What our own parsers make of a file.
fn parsed(file: &EvidenceFile) -> Source {
    let mut source = Source::new(&file.name);
    if file.format == Format::Container {
        return source;
    }
    let (mut lost, mut first) = (0_u64, None);
    for record in file.events() {
        match record {
            // A text file's first event describes the file.
            Ok(event) => source.records += u64::from(event.index > 0),
            Err(problem) => {
                lost += 1;
                first.get_or_insert(problem);
            }
        }
    }
    let is_read = source.records > 0 || first.is_none();
    source.parser = is_read.then(|| file.format.name().to_owned());
    source.gap = first.map(|problem| {
        let reason = match problem.kind {
            ProblemKind::Damaged => format!(
                "{lost} record(s) are lost, the first at {}: {}",
                problem.at, problem.message
            ),
            kind => format!("it is {kind}: {}", problem.message),
        };
        Gap::new(
            reason,
            "collect it again, or read it with a tool that recovers damaged files",
        )
    });
    source
}

/// Our parsers give only the hashes and strings of these files, which does not count as reading them.
fn try_plaso(
    case: &mut Case,
    sources: &mut BTreeMap<String, Source>,
    files: &[&EvidenceFile],
) -> Result<()> {
    const UNKNOWN: &str =
        "no parser knows its format, so rules saw only its name, hashes and strings";
    if files.is_empty() {
        return Ok(());
    }
    let mut found = BTreeMap::<String, (String, u64)>::new();
    let gap = if !case.toolbox.has(&PLASO) {
        Gap::new(
            UNKNOWN,
            &format!(
                "install plaso with `{}`, or examine it by hand",
                PLASO.install
            ),
        )
    } else {
        match case.call(
            "generate_super_timeline",
            json!({"unparsed": true, "limit": 0}),
        ) {
            Ok(answer) => {
                case.toolbox.each_record(
                    answer["execution"].as_str().unwrap_or_default(),
                    |row| {
                        let text = |value: &serde_json::Value| {
                            value.as_str().unwrap_or_default().to_owned()
                        };
                        let parser = text(&row["fields"]["parser"]);
                        found.entry(text(&row["source"])).or_insert((parser, 0)).1 += 1;
                        Ok(())
                    },
                )?;
                Gap::new(UNKNOWN, "examine it by hand")
            }
            Err(error) => Gap::new(format!("{error:#}"), "mend plaso, or examine it by hand"),
        }
    };
    for file in files {
        let source = entry(sources, &file.name);
        match found.remove(&*file.name) {
            Some((parser, rows)) => {
                (source.parser, source.records) = (Some(format!("plaso {parser}")), rows);
                source.gap.take_if(|_| file.format == Format::Container);
            }
            // Volatility has read it.
            None if file.format == Format::Container && source.gap.is_none() => {}
            None => {
                (source.parser, source.records) = (None, 0);
                source.gap.get_or_insert_with(|| gap.clone());
            }
        }
    }
    Ok(())
}
