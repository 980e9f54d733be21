//! The report contract. It is written once, as data, and the prompt and CLAUDE.md are rendered
//! from it.

use std::path::Path;
use std::sync::LazyLock;

use anyhow::{Result, ensure};
use serde::Deserialize;

use suite::markdown::{BEGIN, END};
use suite::text;

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Contract {
    version: u32,
    pub verdicts: Vec<VerdictTerm>,
    /// The line's form, with `<verdict>` and `<level>` to be filled in.
    pub verdict_line: String,
    pub levels: Vec<String>,
    pub iocs: IocTerms,
    pub techniques: TechniqueTerms,
    pub cleared_heading: String,
    pub limitations_heading: String,
    rules: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct VerdictTerm {
    pub token: String,
    means: String,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct IocTerms {
    pub heading: String,
    pub columns: Vec<String>,
    pub types: Vec<String>,
    pub confidence: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TechniqueTerms {
    pub heading: String,
    pub columns: Vec<String>,
    pub sub_technique_satisfies_parent: bool,
    pub parent_satisfies_sub_technique: bool,
}

impl Contract {
    /// The contract that this program was built with.
    pub fn bundled() -> &'static Self {
        static BUNDLED: LazyLock<Contract> = LazyLock::new(|| {
            let source = include_str!("../../../../protocol-sift/contract/contract.yaml");
            serde_saphyr::from_str(source).expect("the bundled contract is well formed")
        });
        &BUNDLED
    }

    pub fn read(path: &Path) -> Result<Self> {
        let contract: Self = text::read_data(path, text::MIB)?;
        ensure!(
            contract.version == 1,
            "{} has format {}, and this siftloop reads format 1; upgrade siftloop",
            path.display(),
            contract.version
        );
        Ok(contract)
    }

    /// It names no example value, so an agent that repeats its prompt claims nothing.
    fn text(&self) -> String {
        let (iocs, techniques) = (&self.iocs, &self.techniques);
        let verdicts: Vec<_> = self
            .verdicts
            .iter()
            .map(|verdict| format!("{} ({})", verdict.token, verdict.means))
            .collect();
        let rules: Vec<_> = self.rules.iter().map(|rule| format!("- {rule}")).collect();
        format!(
            "Your final message is the report, in Markdown. End it with these parts:\n\n\
             1. `## {}`: a table with the columns {}, one hostile value a row. The types are {}. \
             The confidence is one of {}. Cite the file, record or command that shows the value.\n\
             2. `## {}`: a table with the columns {}. Use Enterprise ids, each as specific as the \
             evidence allows.\n\
             3. `## {}`, if needed: values that you found innocent, or looked for in vain.\n\
             4. `## {}`: what you could not examine or establish.\n\
             5. One line, `{}`, and a sentence that cites your main reason. The verdict is exactly \
             one of {}. The levels, each one of {}, give your confidence in what was done and in \
             who did it.\n\n{}",
            iocs.heading,
            iocs.columns.join(", "),
            iocs.types.join(", "),
            iocs.confidence.join(", "),
            techniques.heading,
            techniques.columns.join(", "),
            self.cleared_heading,
            self.limitations_heading,
            self.verdict_line,
            verdicts.join("; "),
            self.levels.join(", "),
            rules.join("\n"),
        )
    }

    /// The protected section of CLAUDE.md, with its markers.
    pub fn section(&self) -> String {
        format!("{BEGIN}\n## Report contract\n\n{}\n{END}\n", self.text())
    }
}

/// What follows the prompt of every forensic case.
pub fn prompt_text() -> String {
    Contract::bundled().text()
}

/// The bundled contract's section of CLAUDE.md.
pub fn section() -> String {
    Contract::bundled().section()
}
