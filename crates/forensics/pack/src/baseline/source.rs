//! Which skill fits which evidence. As with a model, the description alone decides.

use evidence::Format;

/// The phrases by which a description names the source of an event. The first is the usual one.
pub(crate) fn names(format: Format, has_event_id: bool) -> &'static [&'static str] {
    match format {
        Format::JsonLines | Format::Json if has_event_id => WINDOWS,
        Format::Evtx => WINDOWS,
        Format::JsonLines | Format::Json => &["json lines", "json log"],
        Format::Volatility => &["volatility", "memory"],
        Format::AuthLog => &["auth log", "auth.log", "syslog"],
        Format::AuditLog => &["audit log", "auditd"],
        Format::AccessLog => &["web log", "access log", "web server"],
        Format::Pcap => &["packet capture", "pcap"],
        Format::PlasoCsv => &["plaso", "super timeline"],
        Format::Bodyfile => &["bodyfile", "disk image"],
        Format::FatImage | Format::Container => &["disk image"],
        Format::Prefetch => &["prefetch"],
        Format::Mft => &["mft"],
        Format::Hive => &["registry hive"],
        Format::Text | Format::Binary => &["loose file", "suspicious file", "yara"],
    }
}

const WINDOWS: &[&str] = &["event log", "evtx", "sysmon"];

pub(crate) fn fits(description: &str, names: &[&str]) -> bool {
    let words = description.to_lowercase().replace('-', " ");
    names.iter().any(|name| words.contains(name))
}
