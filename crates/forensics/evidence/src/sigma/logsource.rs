//! Which events a rule's `logsource` means, after the Sigma taxonomy.

use crate::{Event, Format};
use rsigma_parser::LogSource;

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
];

/// Services whose name is the whole of their channel's, or no part of it.
const CHANNELS: &[(&str, &str)] = &[
    ("security", "security"),
    ("system", "system"),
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

#[derive(Debug, Clone)]
pub(crate) struct Source {
    product: Option<String>,
    category: Option<String>,
    service: Option<String>,
}

impl Source {
    /// Fails for a Windows category that no event log records, since such a rule could never match.
    pub(crate) fn of(logsource: &LogSource) -> Result<Self, String> {
        let source = Self {
            product: logsource.product.as_deref().map(str::to_lowercase),
            category: logsource.category.as_deref().map(str::to_lowercase),
            service: logsource.service.as_deref().map(letters),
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

    pub(crate) fn admits(&self, event: &Event) -> bool {
        match event.get("EventID") {
            Some(id) => self.admits_windows(id, event.get("Channel").map(letters).as_deref()),
            None => self.admits_other(event),
        }
    }

    /// An export that dropped the channel is judged by its event ids alone.
    fn admits_windows(&self, id: &str, channel: Option<&str>) -> bool {
        let in_category = |category: &str| {
            CATEGORIES.iter().any(|(name, word, ids)| {
                *name == category
                    && id.parse().is_ok_and(|id| ids.contains(&id))
                    && channel.is_none_or(|channel| channel.contains(word))
            })
        };
        let in_service =
            |service: &str| channel.is_none_or(|channel| is_channel_of(service, channel));
        self.product
            .as_deref()
            .is_none_or(|product| product == "windows")
            && self.category.as_deref().is_none_or(in_category)
            && self.service.as_deref().is_none_or(in_service)
    }

    fn admits_other(&self, event: &Event) -> bool {
        let (product, category) = (self.product.as_deref(), self.category.as_deref());
        match (product, category, event.format) {
            (None, None, _) => true,
            (Some("windows"), ..) => false,
            // JSON lines may come from any product, so there the rule's fields decide.
            (.., Format::JsonLines | Format::Json) => true,
            (_, Some("webserver" | "proxy"), _) => event.get("cs-method").is_some(),
            (_, Some("dns"), _) => event.get("query").is_some(),
            (_, Some("firewall" | "network_connection"), format) => format == Format::Pcap,
            (Some("linux"), None, format) => matches!(format, Format::AuthLog | Format::Text),
            _ => false,
        }
    }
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
