//! What a sentence says of execution and of artifacts, for findings and reports in free text.

use std::sync::LazyLock;

use regex::Regex;

use crate::findings::Class;

fn pattern(words: &str) -> Regex {
    Regex::new(&format!(r"(?i-u)\b(?:{words})\b")).expect("the pattern is valid")
}

/// Whether a clause of the text says, without a denial or a hedge, that a program ran.
pub fn says_it_ran(text: &str) -> bool {
    static RAN: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            "executed|ran|launched|was run|were run|(?:proves?|confirms?|shows?) (?:the |its )?execution",
        )
    });
    static HEDGE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"not?|never|cannot|\w+n't|whether|if|may|might|could|unknown|unproven|possibly")
    });
    text.split([';', '\n'])
        .flat_map(|clause| clause.split(". "))
        .any(|clause| RAN.is_match(clause) && !HEDGE.is_match(clause))
}

/// The classes of artifact that a text names.
pub fn named_classes(text: &str) -> Vec<Class> {
    static NAMES: LazyLock<Vec<(Class, Regex)>> = LazyLock::new(|| {
        [
            (Class::Prefetch, r"prefetch|pecmd|\w+\.pf"),
            (Class::Amcache, "amcache"),
            (Class::Shimcache, "shim ?cache|appcompatcache"),
            (Class::Mft, "mft|mftecmd"),
            (Class::Usnjrnl, "usn ?jrnl|usn journal"),
            (Class::ProcessCreation, "4688"),
            (Class::SysmonProcess, "sysmon[ _](?:event |eid )?(?:id )?1"),
            (
                Class::SysmonActivity,
                "sysmon[ _](?:event |eid )?(?:id )?(?:[2-9]|[12][0-9])",
            ),
            (
                Class::Powershell,
                "410[34]|script ?block|powershell transcript",
            ),
            (Class::ProcessMemory, "pslist|psscan|pstree"),
            (Class::MemoryNetwork, "netscan"),
            (Class::ServiceInstall, "7045|4697"),
            (Class::RegistryRun, "run(?:once)? key"),
            (Class::YaraHit, "yara"),
        ]
        .map(|(class, words)| (class, pattern(words)))
        .into()
    });
    let named = NAMES.iter().filter(|(_, name)| name.is_match(text));
    named.map(|(class, _)| *class).collect()
}

/// Whether a text states, in its own words, the limit of a class that has a caveat.
pub fn states_limit(text: &str, class: Class) -> bool {
    static PRESENCE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"presence|existence|(?:not?|cannot|\w+n't) (?:\w+ ){0,4}(?:execution|run time|ran)",
        )
    });
    static DISABLED: LazyLock<Regex> =
        LazyLock::new(|| pattern("ssd|disabled|(?:switched|turned|be) off"));
    static FORGED: LazyLock<Regex> = LazyLock::new(|| pattern(r"\w*stomp\w*|forged|fn|file_name"));
    static WRAPS: LazyLock<Regex> = LazyLock::new(|| pattern(r"wraps?|overwrit\w+|rolls? over"));
    static GUID: LazyLock<Regex> = LazyLock::new(|| pattern("process ?guid"));
    let words = match class {
        Class::Amcache | Class::Shimcache => &PRESENCE,
        Class::Prefetch => &DISABLED,
        Class::Mft => &FORGED,
        Class::Usnjrnl => &WRAPS,
        Class::SysmonProcess => &GUID,
        _ => return false,
    };
    words.is_match(text)
}
