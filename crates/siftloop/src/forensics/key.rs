//! The forensic options of `siftloop case add`.

use std::path::{Path, PathBuf};

use anyhow::Result;
use pack::grader::{ClaimStatus, score_report};
use pack::{KeyIoc, ReportKey, Verdict};
use suite::key::OneOrMany;
use suite::{Key, text};

#[derive(Debug, clap::Args)]
#[group(id = "forensic")]
#[command(about = None, long_about = None)]
pub struct Args {
    /// Draft the key from this finished report, keeping the values that the evidence holds
    #[arg(long, value_name = "FILE")]
    from_report: Option<PathBuf>,
    /// Take the evidence and the key from this folder of `investigate`, once it is reviewed
    #[arg(long, value_name = "DIR", conflicts_with_all = ["evidence", "from_report"])]
    from_investigation: Option<PathBuf>,
    /// The key's verdict: MALICE, NON_MALICE or INCONCLUSIVE
    #[arg(long)]
    verdict: Option<Verdict>,
}

impl Args {
    /// The key with its forensic part, the evidence, and what the key's reviewer should know.
    pub fn draft(
        &self,
        key: Key,
        mut evidence: Option<PathBuf>,
    ) -> Result<(Key, Option<PathBuf>, Vec<String>)> {
        let mut report = self.from_report.clone();
        if let Some(folder) = &self.from_investigation {
            let case = casework::investigate::reviewed(folder)?;
            (evidence, report) = (Some(case.evidence), Some(case.report));
        }
        let mut own = ReportKey {
            verdict: self.verdict,
            ..ReportKey::default()
        };
        let notes = report
            .map(|report| fill_in(&mut own, &report, evidence.as_deref()))
            .transpose()?;
        Ok((
            Key {
                parts: Key::from(own).parts,
                ..key
            },
            evidence,
            notes.unwrap_or_default(),
        ))
    }
}

fn fill_in(key: &mut ReportKey, report: &Path, evidence: Option<&Path>) -> Result<Vec<String>> {
    // Against a key that expects nothing, every claim comes back with its grounding.
    let blank = ReportKey {
        iocs: Some(Vec::new()),
        ..ReportKey::default()
    };
    let report = text::read(report, scorer::MAX_REPORT_BYTES)?;
    let read = score_report(&blank.into(), evidence, &report, None)?.account;
    let mut notes = vec![
        "A key drafted from a report repeats that report's mistakes and omissions.".to_owned(),
    ];
    let mut iocs = Vec::new();
    for claim in read.claims {
        let ioc = claim.ioc;
        if claim.outcome == ClaimStatus::Fabricated {
            notes.push(format!("Left out {ioc}: the evidence does not hold it."));
        } else if evidence::indicators::Ioc::parse(ioc.kind, &ioc.value).is_none() {
            notes.push(format!("Left out {ioc}: it is not one well-formed value."));
        } else {
            notes.push(match claim.grounding.exists() {
                true => format!("Kept {ioc} ({}).", claim.grounding),
                false => format!("Kept {ioc}, which could not be checked."),
            });
            iocs.push(KeyIoc::new(ioc.kind, ioc.value));
        }
    }
    key.verdict = key.verdict.or(read.verdict.reported);
    if key.verdict.is_none() {
        notes.push("The report states no verdict; add one to the key.".to_owned());
    }
    let is_benign = key.verdict == Some(Verdict::NonMalice);
    let techniques: Vec<_> = read
        .techniques
        .claimed
        .into_iter()
        .map(OneOrMany::One)
        .collect();
    // A report that names none may just not have looked, so that part stays unscored.
    key.techniques = (is_benign || !techniques.is_empty()).then_some(techniques);
    key.iocs = (is_benign || !iocs.is_empty()).then_some(iocs);
    Ok(notes)
}
