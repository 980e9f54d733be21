//! Whether what the agent is handed already tells it the answer.

use anyhow::Result;
use evidence::Needles;
use indicators::{Ioc, IocType, attack};
use suite::key::{KeyIoc, OneOrMany};
use suite::{Case, Labels, Suite, Verdict};

use super::Faults;
use crate::answer::Reading;
use crate::report::Report;
use crate::report::wording::{folded, says};
use crate::{Level, Scorer, facts};

pub fn check(case: &Case, suite: &Suite, labels: &Labels, scorer: &Scorer) -> Result<Faults> {
    let key = &case.key;
    let catalogue = scorer.catalogue();
    let techniques: Vec<_> = key
        .techniques
        .iter()
        .flatten()
        .flat_map(OneOrMany::as_slice)
        .collect();
    let technique_in = |text: &str| {
        let mut named = attack::extract(text).into_iter().map(|(id, _)| id);
        named.find(|id| {
            techniques
                .iter()
                .any(|expected| catalogue.satisfies(id, expected))
        })
    };
    let mut leaks = Vec::new();

    let values: Vec<_> = key.iocs.iter().flatten().map(KeyIoc::ioc).collect();
    let in_prompt = Needles::new(&values).find(case.prompt.as_bytes());
    let given = values.iter().zip(in_prompt).filter(|(_, at)| at.is_some());
    let mut given: Vec<_> = given.map(|(value, _)| value.to_string()).collect();
    given.extend(technique_in(&case.prompt));
    given.extend(
        key.verdict
            .filter(|verdict| states(&case.prompt, *verdict))
            .map(|verdict| format!("the verdict {verdict}")),
    );
    given.extend(answer_in(case, labels));
    leaks.extend(
        given
            .iter()
            .map(|what| format!("the prompt gives the answer away ({what}); reword it")),
    );

    let names = case
        .evidence
        .iter()
        .flat_map(|evidence| facts::file_names(evidence));
    let telling = names.chain([case.id.clone()]).find_map(|name| {
        let verdict = key.verdict.filter(|verdict| hints(&name, *verdict));
        Some((
            technique_in(&name).or(verdict.map(|verdict| verdict.to_string()))?,
            name,
        ))
    });
    leaks.extend(telling.map(|(what, name)| {
        format!("the name `{name}` gives the answer away ({what}); use a neutral one")
    }));

    let mut faults = Faults::new();
    if let Some(evidence) = &case.evidence {
        let ids: Vec<_> = techniques
            .iter()
            .map(|id| Ioc::new(IocType::Service, id.as_str()))
            .collect();
        let search = || evidence::search(evidence, &ids, Some(&scorer.search_cache()));
        let found = (!ids.is_empty()).then(search).transpose()?;
        let labelled = ids
            .iter()
            .zip(found.unwrap_or_default().places)
            .find_map(|(id, place)| {
                Some((id, place.filter(|place| place.at != evidence::At::Name)?))
            });
        leaks.extend(labelled.map(|(id, place)| {
            format!(
                "the evidence file {} names the technique {}, so it can be copied",
                place.file, id.value
            )
        }));
        if suite
            .key_path(case)
            .is_some_and(|path| path.starts_with(evidence))
        {
            faults.push((
                Level::Error,
                "its key lies inside its evidence; move the keys elsewhere".to_owned(),
            ));
        }
    }
    faults.extend(leaks.into_iter().map(|message| (Level::Warning, message)));
    Ok(faults)
}

/// Whether a prompt states this verdict, as against asking which one holds.
fn states(prompt: &str, verdict: Verdict) -> bool {
    let is_named = |verdict: &Verdict| {
        let mut words = prompt.split(|c: char| !c.is_ascii_alphabetic() && c != '_');
        words.any(|word| word == verdict.to_string())
    };
    let mut statements = prompt.split_inclusive(['.', '?', '!']).map(folded);
    let is_told = statements.any(|sentence| {
        let tells = match verdict {
            Verdict::Malice => says!(sentence, r"\b(is|are|was|were) (known to be |confirmed )?malicious\b"),
            Verdict::NonMalice => says!(sentence, r"\b(is|are|was|were) (known to be |confirmed )?(benign|a false positive|not malicious)\b"),
            Verdict::Inconclusive => false,
        };
        tells && !says!(sentence, r"\?|\b(whether|if|or|what|which|anything)\b")
    });
    is_told
        || Report::read(prompt, &[]).verdict == Some(verdict)
        || (Verdict::ALL.into_iter().filter(is_named).eq([verdict])
            && !says!(folded(prompt), r"\b(if|whether|unless|only|when)\b"))
}

fn hints(name: &str, verdict: Verdict) -> bool {
    let name = folded(name);
    match verdict {
        Verdict::Malice => says!(
            name,
            r"\b(malice|malicious|malware|evil|attack|compromised?|infected|backdoor|ransomware)\d*\b"
        ),
        Verdict::NonMalice => says!(
            name,
            r"\b(benign|clean|innocent|harmless|non.?malic\w+|false.positive)\d*\b"
        ),
        Verdict::Inconclusive => says!(name, r"\b(inconclusive|ambiguous)\d*\b"),
    }
}

/// An expected answer that an agent would meet by repeating its prompt.
fn answer_in(case: &Case, labels: &Labels) -> Option<String> {
    let answer = case.key.answer.as_ref()?;
    let prompt = Reading::of(&case.prompt);
    // A request about travel may well say "travel".
    let is_given = |text: &String| !labels.contains(text) && prompt.holds(text);
    let needed = answer
        .contains
        .as_ref()
        .map(OneOrMany::as_slice)
        .filter(|needed| needed.iter().all(is_given));
    // A short answer is often one of the choices that the question offers.
    let whole = (answer.exact.iter().chain(&answer.last))
        .flat_map(OneOrMany::as_slice)
        .find(|text| text.len() > 3 && is_given(text) && !prompt.holds("or"));
    needed
        .and_then(<[String]>::first)
        .or(whole)
        .map(|text| format!("{text:?}"))
}
