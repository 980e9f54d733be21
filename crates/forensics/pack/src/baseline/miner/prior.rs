//! What an analyst knows before seeing a case: which events and words every healthy machine logs.
//!
//! A few train cases cannot teach that. Without it, a rule such as "any logon" would pass the gate
//! whenever no innocent train case happens to hold a logon, and then accuse the first one that does.

use evidence::indicators::attack::Catalogue;
use evidence::sigma::{Condition, Position};

use crate::baseline::Excerpt;
use crate::baseline::fields::{Role, role};
use crate::baseline::terms::{Kind, atoms};

/// Security events of set-up, start-up, logon, account upkeep and object access.
const EVERYDAY_SECURITY_EVENTS: &str = "1100 1101 1107 1108 4608 4610 4611 4614 4616 4622 4624 4625 4627 4634 4647 4648 4656 4658 4659 4660 4663 4664 4670 4672 4673 4674 4689 4690 4696 4700 4702 4703 4717 4718 4720 4722 4723 4724 4725 4726 4728 4729 4731 4732 4733 4735 4737 4738 4739 4740 4767 4768 4769 4770 4771 4776 4778 4779 4781 4797 4798 4799 4800 4801 4826 4902 4904 4905 4907 4985 5024 5033 5038 5058 5059 5061 5140 5145 5152 5154 5156 5157 5158 5379 5381 5382 6416";

/// Channels in which the event's id alone never tells.
const EVERYDAY_CHANNELS: [&str; 5] = [
    "System",
    "Sysmon",
    "PowerShell",
    "TerminalServices",
    "TaskScheduler",
];

const EVERYDAY_WORDS: &str = "\
    windows microsoft system system32 syswow64 systemroot windir program programs files x86 programdata users appdata local roaming \
    temp tmp desktop documents downloads drivers device harddiskvolume common software currentversion currentcontrolset controlset001 \
    control services parameters classes policies hklm hku hkcu registry machine wow6432node clsid explorer start type default \
    exe dll sys txt log ini lnk dat xml etl mui cmd conhost svchost lsass smss csrss wininit winlogon logonui userinit autochk dwm \
    taskhost taskhostw spoolsv dllhost runtimebroker searchindexer wmiprvse msiexec consent mmc notepad rundll32 powershell \
    windowspowershell v1.0 pwsh setup update net net1 usr bin sbin etc var lib bash http https www html get post mozilla \
    the and for from with not this that true false null none name value string object command path file data new set out \
    commandinvocation parameterbinding out-default out-string inputobject prompt function param write-host write-output";

/// The formats whose records are acts although no field names their kind.
const LOGS_OF_ACTS: &str = "access_log auth_log";

/// Fields that say who or what happened to be involved, and not what it did.
const INCIDENTAL_FIELDS: &str = "Company Product Description IntegrityLevel CurrentDirectory ParentCommandLine TargetFilename TokenElevationType MandatoryLabel ServiceName";

/// Programs and cmdlets that run beside any work, and tell nothing of it.
const BYSTANDERS: &str = "msedge chrome firefox iexplore notepad notepad++ calc ctfmon taskhostex taskkill timeout sshd \
    get-service get-process get-item get-childitem wait-process start-sleep write-verbose where-object select-object";

const VERBS: &str =
    "add clear disable enable export get import install invoke new register remove set start stop";

const DOCUMENTS: &str = "pdf rtf txt csv docx xlsx zip html";

const LAUNCHERS: &str = "svchost.exe services.exe smss.exe wininit.exe winlogon.exe searchindexer.exe userinit.exe msedge.exe chrome.exe";

const BUILTIN_IDENTITIES: &str = "system authority local network service services builtin users user domain group admin anonymous logon window manager desktop remote";

fn listed(list: &str, word: &str) -> bool {
    list.split_ascii_whitespace()
        .any(|entry| entry.eq_ignore_ascii_case(word))
}

/// Words of the accounts that every Windows has. They name nobody.
pub(super) fn is_builtin_identity(word: &str) -> bool {
    listed(BUILTIN_IDENTITIES, word)
}

pub(super) fn is_everyday(kind: &Kind) -> bool {
    let Kind::Other(conditions) = kind else {
        return true;
    };
    let get = |field: &str| {
        conditions
            .iter()
            .find(|condition| condition.field == field)
            .map(|condition| condition.text.as_str())
    };
    match (get("EventID"), get("Channel").unwrap_or("Security")) {
        (None, _) => true,
        (Some(id), "Security") => listed(EVERYDAY_SECURITY_EVENTS, id),
        // Crash reports, installers and licensing.
        (Some(id), "Application") => id.len() <= 4 || id.starts_with("11"),
        (_, channel) => EVERYDAY_CHANNELS
            .iter()
            .any(|everyday| channel.contains(everyday)),
    }
}

/// Whether the term is the name of a program or of a cmdlet.
pub(super) fn names_a_command(term: &Condition) -> bool {
    term.text.ends_with(".exe") && term.text != ".exe"
        || bare(term).contains('-') && !listed(EVERYDAY_WORDS, bare(term))
}

pub(super) fn is_cmdlet(term: &Condition) -> bool {
    let verb = term.text.split_once('-').map(|(verb, _)| verb);
    term.position == Position::Inside && verb.is_some_and(|verb| listed(VERBS, verb))
}

/// Whether a person or a script started the process. Windows starts its own in every log.
pub(super) fn is_typed(excerpt: &Excerpt) -> bool {
    let parent = excerpt
        .get("ParentImage")
        .or(excerpt.get("ParentProcessName"));
    parent.is_none_or(|parent| !listed(LAUNCHERS, evidence::indicators::file_name(parent)))
}

fn bare(term: &Condition) -> &str {
    let word = term.text.trim_start_matches(['\\', '/', '-', '.']);
    word.strip_suffix(".exe").unwrap_or(word)
}

/// Whether the term says what was done, in a word that is not on every machine.
pub(super) fn is_telling(term: &Condition) -> bool {
    role(&term.field) == Role::Content
        && bare(term).starts_with(char::is_alphabetic)
        && !listed(EVERYDAY_WORDS, bare(term))
}

/// Whether the term is a number or a flag, and no word.
pub(super) fn is_code(term: &Condition) -> bool {
    term.text.starts_with("0x")
        || !term.text.contains(char::is_alphabetic)
        || matches!(&*term.text, "true" | "false")
}

/// How many train cases hold the term's rarest word, if it has a rare one.
pub(super) fn holders(term: &Condition, excerpt: &Excerpt) -> Option<usize> {
    let is_in_term = |word: &str| atoms(&term.text).any(|atom| atom.eq_ignore_ascii_case(word));
    excerpt
        .rare
        .iter()
        .filter(|(word, _)| is_in_term(word))
        .map(|(_, cases)| *cases)
        .min()
}

/// From 0 to 1: how likely the term is to recur with the behaviour, and not by chance.
pub(super) fn weight(term: &Condition) -> f64 {
    let word = bare(term);
    match term.position {
        _ if is_code(term) => 0.5,
        _ if listed(EVERYDAY_WORDS, word) => 0.15,
        _ if !is_telling(term) => 0.35,
        Position::End if term.field == "Image" => 0.8,
        // A cmdlet or a function.
        Position::Inside if word.contains(['-', '_']) && !word.contains('.') => 0.75,
        // The name of one file.
        _ if word.contains('.') => 0.3,
        Position::Inside if word.len() <= 4 => 0.35,
        _ => 0.45,
    }
}

/// The stems of a technique's name: `service` for `Windows Service`.
pub(super) fn stems(technique: &str) -> Vec<String> {
    let name = Catalogue::bundled()
        .get(technique)
        .map(|technique| technique.name.to_lowercase())
        .unwrap_or_default();
    let words = atoms(&name).filter(|word| word.len() >= 4 && !listed(EVERYDAY_WORDS, word));
    let singular = |word: &str| {
        word.strip_suffix('s')
            .filter(|stem| stem.len() >= 5)
            .unwrap_or(word)
            .chars()
            .take(8)
            .collect()
    };
    words.map(singular).collect()
}

/// Whether a sign tests what was done. A file's name or text, and a word in a record of no known
/// kind, describe only the cases at hand.
pub(super) fn is_behaviour(kind: &Kind, terms: &[Condition]) -> bool {
    let is_of_acts = match kind {
        Kind::Process => true,
        Kind::Other(anchors) => anchors
            .iter()
            .any(|anchor| anchor.field != "format" || listed(LOGS_OF_ACTS, &anchor.text)),
    };
    let names_the_act = |term: &Condition| {
        let is_document = bare(term)
            .rsplit_once('.')
            .is_some_and(|(_, ending)| listed(DOCUMENTS, ending));
        // Outside a process's start, the image is who acted. A name with a version is one download.
        let is_actor = term.field == "Image" && *kind != Kind::Process;
        let is_one_file = term.text.ends_with(".exe") && bare(term).contains(['.', '_']);
        !(listed(INCIDENTAL_FIELDS, &term.field)
            || listed(BYSTANDERS, bare(term))
            || is_document
            || is_actor
            || is_one_file)
    };
    is_of_acts && (terms.is_empty() || terms.iter().any(names_the_act))
}
