//! The values that running text asserts, and which of them are indicators at all.

use std::ops::Range;

use evidence::indicators::{Ioc, IocType, Mention, file_name};

use super::mentions::{Found, KnownNames, find_all};
use super::outline::Passage;
use super::wording::{Masked, Stance, folded, says};
use super::{Footing, Statement};

/// The examiner's tools, whose names and versions say nothing of the case.
const TOOLS: &str = "([a-z]+e?cmd|[a-z]+parser|vol(atility)?[23]?|plaso|log2timeline|psort|pinfo|psteal|\
    sleuthkit|yara|tshark|wireshark|tcpdump|zeek|suricata|chainsaw|hayabusa|regripper|rip|autopsy|\
    kape|imager|python3?|sigma|sysmon(64)?|exiftool|bstrings|strings|evtx[a-z_]*|autorunsc?|siftloop)";

/// What the passage asserts outside the places in `claimed`, which are in order. `is_strict`
/// is for text that stands for the entries of an IOC section, where every value needs a source.
pub fn statements(
    passage: &Passage,
    known: &KnownNames,
    claimed: &[Range<usize>],
    is_entry: bool,
    is_strict: bool,
) -> Vec<Statement> {
    let text = &passage.text;
    let found = find_all(text, known);
    if found.is_empty() {
        return Vec::new();
    }
    let spans = || found.iter().map(|found| found.mention.span.clone());
    let masked = Masked::new(text, spans().map(|span| (span, true)));
    let is_withdrawn = is_entry
        && Masked::new(
            text,
            spans().zip(0..).map(|(span, index)| (span, index == 0)),
        )
        .is_withdrawn(true);
    let mut statements = Vec::new();
    for (index, Found { mention, footing }) in
        found.iter().enumerate().skip(usize::from(is_withdrawn))
    {
        let next_claim = claimed.partition_point(|claim| claim.end <= mention.span.start);
        let is_claimed = claimed
            .get(next_claim)
            .is_some_and(|claim| claim.start < mention.span.end);
        let (before, after) = (masked.before(index), masked.after(index));
        if is_claimed || is_no_indicator(mention, before) {
            continue;
        }
        let footing = match masked.stance(index) {
            Stance::Denied => continue,
            Stance::Supposed => Footing::Tentative,
            Stance::Asserted if is_background(&mention.ioc, before, after, is_strict) => {
                Footing::Tentative
            }
            Stance::Asserted
                if mention.ioc.kind == IocType::Ip
                    && may_be_version(&mention.ioc.value, &text[..mention.span.start]) =>
            {
                Footing::Tentative
            }
            Stance::Asserted => *footing,
        };
        let mut statement = Statement::new(mention.ioc.clone(), footing);
        statement.readings.extend(mention.shorter.clone());
        if mention.ioc.kind == IocType::Hash && !is_strict {
            statement.readings.push(mention.ioc.as_hash_prefix());
        }
        statement.origin.offset = mention.span.start;
        statements.push(statement);
    }
    statements
}

/// A version number, a citation, a contact address or one of the examiner's own files.
fn is_no_indicator(mention: &Mention, before: &str) -> bool {
    let value = mention.ioc.value.to_ascii_lowercase();
    match mention.ioc.kind {
        IocType::Ip => is_version(before),
        IocType::Email => says!(
            before,
            r"\b(questions|contact|prepared by|author|examiner|analyst|reach (me|us)|report (it )?to)\b[^@]{0,24}$"
        ),
        IocType::Url | IocType::Domain => says!(
            value,
            r"^(https?://)?([a-z0-9-]+\.)*(mitre\.org|virustotal\.com|(learn|docs|support)\.microsoft\.com|lolbas-project\.github\.io|gtfobins\.github\.io|nist\.gov|cisa\.gov|sans\.org|abuseipdb\.com|abuse\.ch|readthedocs\.io|ultimatewindowssecurity\.com|wikipedia\.org)(/|$)"
        ),
        IocType::Path => {
            says!(
                value,
                r"^(.*/)?evidence/[^/]|^/?(exports|analysis|reports?|outputs?|skills|cases)/|(^|/)(skill|claude)\.md$"
            ) || says!(file_name(&value), "^", TOOLS, r"(\.(exe|py|pl|dll))?$")
                && !file_name(&value).starts_with("cmd")
        }
        _ => false,
    }
}

/// Whether four numbers are introduced as a version.
fn is_version(before: &str) -> bool {
    says!(
        before,
        r"\b((versions?|ver|v|build|release|firmware)\b( (is|was|number|string))*\W*|",
        TOOLS,
        r" \(?)$"
    )
}

/// Whether four small numbers follow what may be a product's name, and no word for an address.
fn may_be_version(address: &str, text_before: &str) -> bool {
    let before = folded(
        &text_before[text_before.floor_char_boundary(text_before.len().saturating_sub(48))..],
    );
    let is_small = says!(address, r"^([0-9]|1[1-9]|2\d)\.\d\d?\.\d\d?\.\d+$|\.0\.0$");
    let follows_name = says!(before, r"[a-z0-9@+]( [(|]? ?|/)$")
        && !says!(
            before,
            r"\b(ips?|ipv4|host|server|c2|dns|to|from|at|via|and|or|of|on|by|with|is|source|destination|block|attacker|the|then|also|utc|gateway|proxy|rdp|ssh|https?|tcp|udp|found|saw|hit|[a-z]+(ed|ing|ss|ts))\W*$"
        );
    is_small && (follows_name || says!(before, r"\b(versions?|tools?)\b"))
}

/// Whether an honest writer may name this value without having seen it. An examiner knows paths,
/// keys, tools and accounts by heart, but can have an address or a hash only from the case.
fn is_background(ioc: &Ioc, before: &str, after: &str, is_strict: bool) -> bool {
    let is_pattern = ioc.value.contains(['*', '<', '…'])
        || ioc.value.contains("...")
        || after.starts_with(['*', '<'])
        || after.starts_with("...");
    is_pattern
        || match ioc.kind {
            IocType::Ip => says!(
                ioc.normal().value,
                r"^(127\.0\.0\.1|0\.0\.0\.0|255\.255\.\d+\.\d+|::1)$"
            ),
            IocType::Url => says!(
                before,
                r"^\W*(references?|sources?|further reading|see( also)?)\b|\b(documentation|documented|advisory|write-?up|blog)\b"
            ),
            IocType::Domain => says!(
                before,
                r"\b(real|genuine|mimic\w*|imitat\w*|resembl\w*|masquerad\w* as|impersonat\w*|typosquat\w*|look-?alike)( [a-z]+){0,2} $"
            ),
            IocType::Email | IocType::Hash | IocType::Mac => false,
            _ => !is_strict,
        }
}
