//! Which events a rule's `logsource` means, after the Sigma taxonomy.

use std::cell::OnceCell;

use rsigma_parser::LogSource;

use crate::{Event, Format};

/// Each Windows category, a word of the channel that logs it, and the event ids there.
const CATEGORIES: &[(&str, &str, &[u16])] = &[
    ("process_creation", "sysmon", &[1]),
    ("process_creation", "security", &[4688]),
    ("file_change", "sysmon", &[2]),
    ("network_connection", "sysmon", &[3]),
    ("sysmon_status", "sysmon", &[4, 16]),
    ("process_termination", "sysmon", &[5]),
    ("driver_load", "sysmon", &[6]),
    ("image_load", "sysmon", &[7]),
    ("create_remote_thread", "sysmon", &[8]),
    ("raw_access_thread", "sysmon", &[9]),
    ("process_access", "sysmon", &[10]),
    ("file_event", "sysmon", &[11]),
    ("registry_event", "sysmon", &[12, 13, 14]),
    ("registry_add", "sysmon", &[12]),
    ("registry_delete", "sysmon", &[12]),
    ("registry_set", "sysmon", &[13]),
    ("registry_rename", "sysmon", &[14]),
    ("create_stream_hash", "sysmon", &[15]),
    ("pipe_created", "sysmon", &[17, 18]),
    ("wmi_event", "sysmon", &[19, 20, 21]),
    ("dns_query", "sysmon", &[22]),
    ("file_delete", "sysmon", &[23, 26]),
    ("clipboard_capture", "sysmon", &[24]),
    ("clipboard_change", "sysmon", &[24]),
    ("process_tampering", "sysmon", &[25]),
    ("file_delete_detected", "sysmon", &[26]),
    ("file_block_executable", "sysmon", &[27]),
    ("file_block_shredding", "sysmon", &[28]),
    ("file_executable_detected", "sysmon", &[29]),
    ("sysmon_error", "sysmon", &[255]),
    ("ps_classic_start", "powershell", &[400]),
    ("ps_classic_provider_start", "powershell", &[600]),
    ("ps_classic_script", "powershell", &[800]),
    ("ps_module", "powershell", &[4103]),
    ("ps_script", "powershell", &[4104]),
    (
        "antivirus",
        "windowsdefender",
        &[
            1006, 1007, 1008, 1009, 1010, 1011, 1012, 1017, 1018, 1019, 1115, 1116,
        ],
    ),
];

/// Services whose name is the whole of their channel's, or no part of it.
const CHANNELS: &[(&str, &str)] = &[
    ("security", "security"),
    ("system", "system"),
    ("lsaserver", "microsoftwindowslsaoperational"),
    (
        "appxpackagingom",
        "microsoftwindowsappxpackagingoperational",
    ),
    ("application", "application"),
    ("powershellclassic", "windowspowershell"),
    ("powershell", "microsoftwindowspowershelloperational"),
    ("powershell", "powershellcoreoperational"),
    ("windefend", "microsoftwindowswindowsdefenderoperational"),
    (
        "firewallas",
        "microsoftwindowswindowsfirewallwithadvancedsecurityfirewall",
    ),
    (
        "driverframework",
        "microsoftwindowsdriverframeworksusermodeoperational",
    ),
];

/// A product, one of its services or else all, and fields that only its JSON records have together.
const SIGNATURES: &[(&str, Option<&str>, &[&str])] = &[
    ("aws", Some("cloudtrail"), &["eventSource", "eventName"]),
    ("okta", None, &["eventType", "actor.id", "published"]),
    ("m365", None, &["Workload", "Operation"]),
    ("kubernetes", None, &["auditID", "verb"]),
    ("opencanary", None, &["logtype", "node_id"]),
    ("zeek", Some("dns"), &["id.orig_h", "trans_id"]),
    (
        "zeek",
        Some("http"),
        &["id.orig_h", "trans_depth", "method"],
    ),
    (
        "zeek",
        Some("dcerpc"),
        &["id.orig_h", "endpoint", "operation"],
    ),
    ("zeek", Some("kerberos"), &["id.orig_h", "request_type"]),
    ("zeek", Some("rdp"), &["id.orig_h", "security_protocol"]),
    ("zeek", Some("smbfiles"), &["id.orig_h", "action", "name"]),
    ("zeek", Some("x509"), &["ts", "certificate.serial"]),
];

/// What tells which log an event is from, worked out once for all rules.
pub(super) struct Origin<'a> {
    event: &'a Event,
    /// Its id and the letters of its channel, if it is from an event log.
    log: Option<(u16, Option<String>)>,
    path: OnceCell<String>,
}

impl<'a> Origin<'a> {
    pub(super) fn of(event: &'a Event) -> Self {
        let id = event.get("EventID").and_then(|id| id.parse().ok());
        Self {
            event,
            log: id.map(|id| (id, event.get("Channel").map(letters))),
            path: OnceCell::new(),
        }
    }

    fn has(&self, field: &str) -> bool {
        self.event.get(field).is_some()
    }

    fn path(&self) -> &str {
        self.path.get_or_init(|| words(&self.event.source))
    }
}

/// A rule's `logsource`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Source {
    product: Option<String>,
    category: Option<String>,
    service: Option<String>,
    /// Each of them as words of a path.
    names: Vec<String>,
}

impl Source {
    /// Fails for a Windows category that no event log records, since such a rule could never match.
    pub(super) fn of(logsource: &LogSource) -> Result<Self, String> {
        let parts = [&logsource.product, &logsource.category, &logsource.service];
        let source = Self {
            product: logsource.product.as_deref().map(str::to_lowercase),
            category: logsource.category.as_deref().map(str::to_lowercase),
            service: logsource.service.as_deref().map(letters),
            names: parts
                .into_iter()
                .flatten()
                .map(|part| words(part))
                .collect(),
        };
        match (source.product.as_deref(), source.category.as_deref()) {
            (Some("windows"), Some(category))
                if CATEGORIES.iter().all(|(name, ..)| *name != category) =>
            {
                Err(format!(
                    "no Windows event log records the category `{category}`"
                ))
            }
            _ => Ok(source),
        }
    }

    /// A rule that names no source runs on everything.
    pub(super) fn admits(&self, origin: &Origin) -> bool {
        match &origin.log {
            _ if self.names.is_empty() => true,
            Some((id, channel)) => self.admits_event_log(*id, channel.as_deref(), origin.event),
            None => self.admits_by_content(origin) || self.admits_by_path(origin),
        }
    }

    /// An export that dropped the channel is judged by its event ids alone.
    fn admits_event_log(&self, id: u16, channel: Option<&str>, event: &Event) -> bool {
        let is_linux = channel.is_some_and(|channel| channel.starts_with("linuxsysmon"));
        let is_product = match self.product.as_deref() {
            // Keywords for Linux as a whole are meant for its text logs.
            Some("linux") => is_linux && self.names.len() > 1,
            Some(product) => product == "windows" && !is_linux,
            None => true,
        };
        let in_category = |category: &str| {
            let is_listed = CATEGORIES.iter().any(|(name, word, ids)| {
                *name == category
                    && ids.contains(&id)
                    && channel.is_none_or(|channel| channel.contains(word))
            });
            // Sysmon logs both under one id.
            let is_action = |verb| event.get("EventType").is_none_or(|it| it.starts_with(verb));
            is_listed
                && match category {
                    "registry_add" => is_action("Create"),
                    "registry_delete" => is_action("Delete"),
                    _ => true,
                }
        };
        let in_service = |service: &str| match channel {
            Some(channel) => is_channel_of(service, channel),
            None => self.product.is_some() || CHANNELS.iter().any(|(name, _)| *name == service),
        };
        is_product
            && self.category.as_deref().is_none_or(in_category)
            && self.service.as_deref().is_none_or(in_service)
    }

    fn admits_by_content(&self, origin: &Origin) -> bool {
        let (event, service) = (origin.event, self.service.as_deref());
        let is_json = matches!(event.format, Format::JsonLines | Format::Json);
        match (self.product.as_deref(), self.category.as_deref()) {
            (Some("windows"), _) => false,
            (Some("linux"), None) => is_linux_log(service, origin),
            (None, Some("webserver")) => origin.has("cs-method") && !origin.has("c-uri"),
            (None, Some("proxy")) => match event.format {
                // Only a proxy is asked for whole addresses.
                Format::AccessLog => event
                    .get("cs-uri")
                    .is_some_and(|uri| uri.starts_with("http")),
                Format::Pcap => origin.has("cs-method"),
                _ => origin.has("c-uri"),
            },
            (None, Some("dns")) => {
                let mut signs = ["record_type", "answer", "qtype_name"].into_iter();
                origin.has("query") && signs.any(|sign| origin.has(sign))
            }
            (None, Some("firewall" | "network_connection")) => {
                event.format == Format::Pcap || (origin.has("dst_ip") && origin.has("dst_port"))
            }
            (Some(product), _) if is_json => SIGNATURES.iter().any(|(name, own, fields)| {
                *name == product
                    && own.zip(service).is_none_or(|(own, meant)| own == meant)
                    && fields.iter().all(|field| origin.has(field))
            }),
            _ => false,
        }
    }

    /// Any other log says what it is by its path, such as `azure/signinlogs.json`.
    fn admits_by_path(&self, origin: &Origin) -> bool {
        use Format::{Json, JsonLines, Text};
        let is_record = origin.event.index > 0;
        is_record
            && matches!(origin.event.format, Json | JsonLines | Text)
            && self.product.as_deref() != Some("windows")
            && self.names.iter().all(|name| origin.path().contains(name))
    }
}

fn is_linux_log(service: Option<&str>, origin: &Origin) -> bool {
    let event = origin.event;
    match (event.format, service) {
        (Format::AuditLog, _) => service.is_none_or(|service| service == "auditd"),
        (Format::AuthLog, None | Some("auth" | "syslog")) => true,
        // A daemon's programs share the start of its name: `clamd` is ClamAV's.
        (Format::AuthLog, Some(service)) => {
            let program = event.get("program").map(letters);
            let stem = &service[..service.len().min(4)];
            service != "auditd" && program.is_some_and(|program| program.contains(stem))
        }
        (Format::Text, None) => ["-var-log-", "sh-history-"]
            .iter()
            .any(|place| origin.path().contains(place)),
        (Format::Text, Some(service)) => {
            origin.path().contains("-var-log-") && origin.path().contains(service)
        }
        _ => false,
    }
}

/// `-azure-signinlogs-json-` for `Azure/SignInLogs.json`. A word's closing digits are dropped, so
/// that `apache2` is `apache`.
fn words(name: &str) -> String {
    let words = name.split(|letter: char| !letter.is_ascii_alphanumeric());
    let words = words.map(
        |word| match word.trim_end_matches(|last: char| last.is_ascii_digit()) {
            stem if stem.len() > 2 => stem,
            _ => word,
        },
    );
    format!("-{}-", Vec::from_iter(words).join("-").to_ascii_lowercase())
}

fn is_channel_of(service: &str, channel: &str) -> bool {
    let mut listed = CHANNELS
        .iter()
        .filter(|(name, _)| *name == service)
        .peekable();
    match listed.peek() {
        Some(_) => listed.any(|(_, whole)| *whole == channel),
        None => channel.contains(service),
    }
}

/// `bits-client` and `Microsoft-Windows-Bits-Client/Operational` agree once only letters are left.
fn letters(name: &str) -> String {
    let kept = name.chars().filter(char::is_ascii_alphanumeric);
    kept.map(|letter| letter.to_ascii_lowercase()).collect()
}
