//! What a heading, or a table's header, says of what stands under it.

use super::wording::{self, ABSENT, INNOCENT, folded, pattern, says};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Section {
    pub iocs: bool,
    pub techniques: bool,
    /// Its values are named as innocent or absent.
    pub cleared: bool,
    /// It relays what somebody else concluded.
    pub third_party: bool,
}

impl Section {
    /// The section that `heading` opens within `self`, if the heading has a meaning of its own.
    pub fn under(self, heading: &str) -> Option<Self> {
        let heading = folded(&heading[..heading.floor_char_boundary(200)]);
        let heading = heading.trim_start_matches(|c: char| !c.is_ascii_alphabetic());
        let title = pattern!(r" ?\(.*").replace(heading.as_bytes(), b"");
        let title = std::str::from_utf8(&title)
            .unwrap_or_default()
            .trim_end_matches([':', ' ', '[']);
        let is_title = title.split(' ').count() <= 9
            && !says!(
                title,
                r"\b(report|sweep|scan|hunt(ing)?|method(ology)?|enrichment|removal|blocking)\b"
            );
        let iocs = is_title && says!(title, r"\b(iocs?|indicators?|observables)\b");
        let techniques = is_title
            && says!(
                title,
                r"att&ck|\bmitre\b|\bttps?\b|\battack (techniques?|mapping|ids?|matrix)\b|^attack$|^((observed|identified|mapped|adversary|attacker) )?technique(s| ids?)\b|\band techniques$"
            );
        let opened = if clears(heading, iocs || techniques) {
            Self {
                cleared: true,
                ..Self::default()
            }
        } else if iocs || techniques {
            Self {
                iocs,
                techniques,
                ..Self::default()
            }
        } else if says!(
            title,
            r"^([a-z]+ ){0,2}(recommend\w*|limitations?|gaps|next steps|remediation|containment|caveats|follow.?up|open questions|method(ology)?|references)\b"
        ) {
            Self::default()
        } else if names_third_party(title) {
            Self {
                third_party: true,
                ..self
            }
        } else if says!(
            title,
            r"^([a-z]+ ){0,2}(summary|timeline|verdict|conclusions?|findings|notes|analysis|narrative|appendix|assessment|reasoning|rationale)\b|^evidence$"
        ) {
            Self::default()
        } else {
            return None;
        };
        Some(opened)
    }

    /// This section, for a table that announces itself by its columns.
    pub fn with_columns(self, header: &[String]) -> Self {
        let columns = || header.iter().map(|cell| Column::of(cell));
        let has = |wanted: Column| columns().any(|column| column == wanted);
        let names_iocs = header
            .iter()
            .any(|cell| says!(folded(cell), "^(ioc|indicator)s?$"));
        if self.cleared {
            self
        } else if (has(Column::Type) && has(Column::Value)) || names_iocs {
            Self { iocs: true, ..self }
        } else {
            self
        }
    }
}

fn clears(heading: &str, names_claims: bool) -> bool {
    const CUE: &str = "(cleared|excluded|rejected|dismissed|discarded|allowed|non-?iocs?|negative (findings|results)|(searched|looked|checked) for)";
    let leads = says!(
        heading,
        r"^((checked|examined|reviewed|investigated|considered|searched|values|items|hypotheses|entities|artifacts|confirmed|likely|known|and|but|or),? )*(",
        INNOCENT,
        "|",
        ABSENT,
        "|",
        CUE,
        r")\b"
    );
    let qualifies = (names_claims || heading.contains("following"))
        && says!(
            heading,
            r"^[^(]*\b(",
            INNOCENT,
            "|",
            ABSENT,
            "|",
            CUE,
            r")\b|\((all )?(",
            INNOCENT,
            "|",
            ABSENT,
            r"|cleared)\)"
        );
    let is_mixed = says!(
        heading,
        r"\b(logs?|excluding|omitted|except|not listed)\b|(iocs?|indicators) (and|&) "
    );
    ((leads || qualifies) && !is_mixed && !wording::accuses(heading))
        || wording::withdraws_all(heading)
}

pub fn names_third_party(folded: &str) -> bool {
    says!(
        folded,
        r"\b(av|anti-?virus|virus ?total|vt|sandbox|vendor|edr|siem|defender|scanner|engine|third[ -]party|threat intel(ligence)?|abuseipdb|ticket|(previous|prior|earlier|another|other|first|tier[ -]?1) (analyst|report|triage|review))\b"
    )
}

/// What a table's column, or a JSON entry's field, holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Column {
    Type,
    Value,
    TechniqueId,
    /// "No" in this column withdraws the row.
    IsClaimed,
    /// "Yes" in this column withdraws the row.
    IsCleared,
    Other,
}

impl Column {
    pub fn of(header: &str) -> Self {
        let header = folded(header);
        let name = header.trim().trim_end_matches('?');
        match name
            .trim_start_matches("ioc ")
            .trim_start_matches("indicator ")
            .trim_start_matches("is ")
        {
            "type" | "kind" | "category" | "class" => Self::Type,
            "value" | "values" | "ioc" | "iocs" | "indicator" | "indicators" | "observable"
            | "value (defanged)" => Self::Value,
            "id" | "t-code" | "tcode" | "code" | "technique id" | "att&ck id" | "mitre id" => {
                Self::TechniqueId
            }
            "malicious" | "observed" | "found" | "present" | "seen" | "claimed" | "applies" => {
                Self::IsClaimed
            }
            "benign" | "cleared" | "absent" | "false positive" | "legitimate" | "ruled out" => {
                Self::IsCleared
            }
            _ => Self::Other,
        }
    }

    pub fn withdraws(self, cell: &str) -> bool {
        match self {
            Self::IsClaimed => {
                says!(folded(cell), r"^ ?(no|false)\b") || cell.starts_with(['✗', '❌'])
            }
            Self::IsCleared => says!(folded(cell), r"^ ?(yes|true)\b"),
            _ => false,
        }
    }
}
