//! Renders the report contract, and checks that nothing has drifted from it.
//!
//! The scorer keeps no copy of the contract to compare. Reports are written to the contract's
//! terms and scored, so what is checked is its behaviour.

use crate::Verdict;
use std::path::Path;

use anyhow::{Context, Result};
use evidence::indicators::IocType;
use evidence::indicators::attack::Catalogue;

use crate::contract::Contract;
use suite::markdown::{BEGIN, END};
use suite::{Artifacts, Layout, atomic, markdown, text};

use crate::grader::report::{Footing, Report};

/// Each way in which the scorer, the prompt or CLAUDE.md differs from the contract in `folder`. With `write`,
/// CLAUDE.md is first brought up to date.
pub fn drifts(folder: &Path, write: bool) -> Result<Vec<String>> {
    let contract = Contract::read(&folder.join("contract/contract.yaml"))?;
    let global = Layout::of(folder)?.locate(Artifacts::GLOBAL);
    let mut drifts = scorer_drifts(&contract);
    if contract != *Contract::bundled() {
        drifts.push("contract.yaml is not the contract that this siftloop puts in its prompts; build siftloop again with it".to_owned());
    }
    if !render(&contract, &global, write)? {
        drifts.push(format!(
            "the contract section of {} is out of date; run `siftloop contract --write`",
            global.display()
        ));
    }
    Ok(drifts)
}

/// Whether CLAUDE.md holds the contract, after writing it there if asked to.
fn render(contract: &Contract, global: &Path, write: bool) -> Result<bool> {
    let old = text::read(global, text::MIB)?;
    let place = markdown::protected(&old).with_context(|| {
        format!(
            "{} has no place for the contract; add the lines {BEGIN} and {END}",
            global.display()
        )
    })?;
    let mut new = old.clone();
    new.replace_range(place, contract.section().trim_end());
    if write && new != old {
        atomic::write(global, &new)?;
    }
    Ok(write || new == old)
}

fn example(kind: IocType) -> &'static str {
    match kind {
        IocType::Ip => "192.0.2.1",
        IocType::Domain => "bad.example",
        IocType::Url => "https://bad.example/a",
        IocType::Email => "a@bad.example",
        IocType::Hash => "0123456789abcdef0123456789abcdef",
        IocType::Mac => "02:00:00:00:00:01",
        IocType::Sid => "S-1-5-21-1-2-3-1001",
        IocType::Path => r"C:\Temp\a.exe",
        IocType::Registry => r"HKCU\Software\A",
        IocType::Host | IocType::User | IocType::Service => "alpha",
    }
}

/// A section with one row, whose cells are picked by the name of their column.
fn table(heading: &str, columns: &[String], cells: &[(&str, &str)]) -> String {
    let cell = |column: &String| {
        cells
            .iter()
            .find(|(name, _)| name == column)
            .map_or("-", |(_, cell)| cell)
    };
    let row = columns
        .iter()
        .map(|column| cell(column).to_owned())
        .collect();
    format!(
        "## {heading}\n\n{}",
        markdown::table(&[columns.to_vec(), row])
    )
}

fn scorer_drifts(contract: &Contract) -> Vec<String> {
    let mut drifts = Vec::new();
    let mut expect = |holds: bool, drift: String| drifts.extend((!holds).then_some(drift));
    let read = |report: &str| Report::read(report, &[]);

    for term in &contract.verdicts {
        let is_read = contract.levels.iter().all(|level| {
            let line = contract
                .verdict_line
                .replace("<verdict>", &term.token)
                .replace("<level>", level);
            read(&line)
                .verdict
                .is_some_and(|verdict| verdict.to_string() == term.token)
        });
        expect(
            is_read,
            format!(
                "the scorer does not read the contract's verdict line for {}",
                term.token
            ),
        );
    }
    for verdict in Verdict::ALL {
        let is_offered = contract
            .verdicts
            .iter()
            .any(|term| term.token == verdict.to_string());
        expect(
            is_offered,
            format!("the scorer knows the verdict {verdict}, and the contract does not offer it"),
        );
    }

    // Only a real section keeps the values of the prose before it from being claims.
    let prose = "We saw 192.0.2.200 and T1005.\n\n";
    let iocs = &contract.iocs;
    let claims = |heading: &str, kind: IocType, confidence: &str| {
        let cells = [
            ("Type", kind.name()),
            ("Value", example(kind)),
            ("Confidence", confidence),
        ];
        let statements =
            read(&(prose.to_owned() + &table(heading, &iocs.columns, &cells))).statements;
        let claims = statements
            .into_iter()
            .filter(|claim| claim.is_claim && claim.footing == Footing::Firm);
        claims.map(|claim| claim.ioc).collect::<Vec<_>>()
    };
    for kind in IocType::ALL {
        expect(
            iocs.types.iter().any(|name| name == kind.name()),
            format!("the scorer knows the type {kind}, and the contract does not offer it"),
        );
        let is_read = iocs.confidence.iter().all(|confidence| {
            claims(&iocs.heading, kind, confidence)
                == [evidence::indicators::Ioc::new(kind, example(kind))]
        });
        expect(
            is_read,
            format!("the scorer does not read a row of type {kind} from the contract's IOC table"),
        );
    }
    for name in &iocs.types {
        expect(
            name.parse::<IocType>().is_ok(),
            format!("the contract offers the type {name}, and the scorer does not know it"),
        );
    }
    let cleared = claims(&contract.cleared_heading, IocType::Ip, "-");
    expect(
        cleared
            .iter()
            .all(|claim| claim.value != example(IocType::Ip)),
        format!(
            "the scorer takes the values under `{}` for claims",
            contract.cleared_heading
        ),
    );

    let terms = &contract.techniques;
    let claimed =
        read(&(prose.to_owned() + &table(&terms.heading, &terms.columns, &[("ID", "T1059.001")])))
            .techniques;
    expect(
        claimed.iter().map(|claim| &claim.id).eq(["T1059.001"]),
        "the scorer does not read the contract's ATT&CK table".to_owned(),
    );
    for (reported, expected, is_promised) in [
        ("T1059.001", "T1059", terms.sub_technique_satisfies_parent),
        ("T1059", "T1059.001", terms.parent_satisfies_sub_technique),
    ] {
        let is_credited = Catalogue::bundled().satisfies(reported, expected);
        expect(
            is_credited == is_promised,
            format!("contract and scorer disagree on whether {reported} satisfies {expected}"),
        );
    }
    drifts
}
