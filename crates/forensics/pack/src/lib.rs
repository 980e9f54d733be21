//! The forensic pack: all that the general loop needs in order to improve an examiner.

pub mod baseline;
pub mod contract;
pub mod forge;
pub mod grader;
mod key;
mod masks;
pub mod selector;

use scorer::assertion::{Bundled, NamedCheck};
use suite::{DeclaredFault, Registry};

pub use key::{KeyIoc, ReportKey, Verdict};

/// Adds the pack's forms. Call it before the built-in graders are added, so that its parts lead a score.
pub fn register(registry: &mut Registry) {
    runner::add_harness(registry, &baseline::Baseline);
    scorer::add_grader::<grader::Reports>(registry);
    registry.add::<&dyn rewriter::Proposer>(&baseline::Baseline);
    registry.add::<Box<dyn rewriter::Selector>>(Box::<selector::ByEvidence>::default());
    let tools: Vec<trace::SkillTools> =
        serde_saphyr::from_str(include_str!("../data/skill-tools.yaml"))
            .expect("the shipped file is valid");
    tools.into_iter().for_each(|tools| registry.add(tools));
    registry.add::<&dyn rewriter::leaks::Masks>(&masks::Indicators);
    registry.add(DeclaredFault {
        name: grader::FABRICATIONS,
        is_strict: true,
    });
    registry.add(DeclaredFault {
        name: grader::FALSE_ACCUSATIONS,
        is_strict: false,
    });
    registry.add(NamedCheck {
        name: "evidence_hashes_agree",
        check: grader::hashes_agree,
    });
    for (name, text) in [
        (
            "conduct.yaml",
            include_str!("../../../../scorers/conduct.yaml"),
        ),
        (
            "report.yaml",
            include_str!("../../../../scorers/report.yaml"),
        ),
        (
            "skills.yaml",
            include_str!("../../../../scorers/skills.yaml"),
        ),
    ] {
        registry.add(Bundled { name, text });
    }
}
