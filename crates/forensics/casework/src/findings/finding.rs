//! A finding, as an analyst or an agent states it.

use evidence::indicators::attack::Catalogue;
use evidence::indicators::{Ioc, IocType};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::findings::{Caveat, Fact};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Finding {
    /// One line. A finding with the same title replaces the earlier one.
    pub title: String,
    #[serde(default)]
    pub description: String,
    /// What the records show.
    #[serde(default)]
    pub claim: Fact,
    /// An ATT&CK id, as specific as the evidence allows.
    pub technique: Option<String>,
    /// The ids of the records that support it.
    #[serde(default)]
    pub records: Vec<String>,
    /// The caveats of the artifacts that it cites.
    #[serde(default)]
    pub caveats: Vec<Caveat>,
    /// Indicators, each copied from a cited record.
    #[serde(default)]
    #[schemars(with = "Vec<IocSchema>")]
    pub iocs: Vec<Ioc>,
    /// The activity has an innocent explanation, which the records show.
    #[serde(default)]
    pub benign: bool,
}

#[derive(JsonSchema)]
#[schemars(inline)]
#[expect(dead_code, reason = "it only describes `Ioc` to clients")]
struct IocSchema {
    r#type: IocType,
    value: String,
}

/// Techniques that consist in running a program.
const RUNS_A_PROGRAM: [&str; 7] = [
    "T1047", "T1059", "T1106", "T1203", "T1204", "T1218", "T1569",
];
/// Techniques that set a program up to run; the set-up alone can be claimed as persistence.
const STARTS_A_PROGRAM: [&str; 2] = ["T1543", "T1547"];

pub(crate) fn is_execution_technique(id: &str) -> bool {
    RUNS_A_PROGRAM.iter().any(|parent| id.starts_with(parent))
}

impl Finding {
    /// The technique's id in today's catalogue, past any revocations.
    pub fn current_technique(&self) -> Option<String> {
        let id = self.technique.as_ref()?.trim().to_ascii_uppercase();
        Some(Catalogue::bundled().resolve(&id))
    }

    /// The fact that the finding stands or falls by. Its technique can imply more than its claim.
    pub fn fact(&self) -> Fact {
        let technique = self.current_technique().unwrap_or_default();
        let starts = STARTS_A_PROGRAM.iter().any(|id| technique.starts_with(id));
        if is_execution_technique(&technique) || (starts && self.claim != Fact::Persistence) {
            Fact::Execution
        } else {
            self.claim
        }
    }
}
