//! Whether what the agent is handed already tells it the answer.

use crate::{KeyIoc, Verdict};
use anyhow::Result;
use evidence::Needles;
use evidence::indicators::{Ioc, IocType, attack};
use suite::Case;
use suite::key::OneOrMany;

use super::validate::Faults;
use crate::ReportKey;
use crate::grader::facts;
use crate::grader::report::Report;
use crate::grader::report::wording::{folded, says};
use evidence::indicators::attack::Catalogue;
use scorer::Level;

pub fn check(
    case: &Case,
    key: &ReportKey,
    catalogue: &Catalogue,
    cache: &std::path::Path,
) -> Result<Faults> {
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

    if let Some(evidence) = &case.evidence {
        let ids: Vec<_> = techniques
            .iter()
            .map(|id| Ioc::new(IocType::Service, id.as_str()))
            .collect();
        let search = || evidence::search(evidence, &ids, Some(cache));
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
    }
    Ok(leaks
        .into_iter()
        .map(|message| (Level::Warning, message))
        .collect())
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
