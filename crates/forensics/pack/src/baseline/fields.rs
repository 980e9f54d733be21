//! What a field is good for, judged by its name.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::Regex;

pub(crate) fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("the pattern is fixed")
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    /// It differs from event to event and says nothing: times, counters and handles.
    Bookkeeping,
    /// Who and where. It belongs to one case, so no rule may rest on it.
    Identity,
    /// What was run, touched or asked for.
    Content,
    /// What surrounds the act: its parent, its mode, its outcome.
    Circumstance,
}

static BOOKKEEPING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?ix) guid | time | date$ | xmlns | ^(system|execution|correlation)[._] | offset | ^(size|(sc-)?bytes(_sent)?|packets?(_sent)?|inode|entry|duration|uid|gid|run_count|parser|display_name|commitcharge)$ | vpn$
        | (logon|process|thread|record|handle|session|activity|transaction|correlation|block|runspace|instance|job|filterrt)_?id$ | ^p?pid$
        | ^(version|level|task|opcode|keywords|qualifiers|threads|handles|messagenumber|messagetotal|binary|contextinfo|rulename|fileversion|calltrace)$
        | ^(accessed|modified|changed|created|start|end|first|last)$ | (source|src_|ip|local)port$ | lastset$ | length$",
    )
});
static IDENTITY: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?ix) user(name|id|principalname)?$ | domain | computer | host(name)?$ | workstation | machine | server_?name$ | sid$ | owner
        | (member|account|display|client|principal)name$ | (^|[_-]|source|destination)ip$ | addr | ^(answer|query|queryname|queryresults|cs-referer)$
        | hash | _mac$ | ^(md5|sha1|sha256)$",
    )
});
static CONTENT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?ix) command | ^cmd | script | payload | image | path | file | object(name|class)?$ | relativetarget | ^service_?name | taskname | taskcontent
        | details | statement | message | uri | url | agent | ^args | ^desc$ | ^short$ | strings | ^name$ | ^data$ | pipe | ldapdisplayname | ^process$ | disasm | ^body$ | ^executable$",
    )
});
static FREE_TEXT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)command|^cmd|script|payload|statement|message|^args$|^desc$|^short$|strings|^data$|content|hashes|details|^body$",
    )
});

/// The fields of most events, whose roles are worked out once.
const COMMON: &str = "TimeCreated EventID Channel Provider_Name Computer EventRecordID ProcessId Image User \
    CommandLine Company IntegrityLevel Hashes ParentProcessId ParentImage ParentCommandLine Protocol \
    Initiated SourceIp SourcePort DestinationIp DestinationHostname DestinationPort QueryName \
    QueryStatus QueryResults TargetFilename CreationUtcTime EventType TargetObject Details \
    SubjectUserSid SubjectUserName SubjectDomainName SubjectLogonId TargetUserName TargetDomainName \
    NewProcessId NewProcessName ParentProcessName ScriptBlockText Version Level Task Opcode Keywords \
    format timestamp event message";

pub(crate) fn role(name: &str) -> Role {
    static ROLES: LazyLock<HashMap<&str, Role>> =
        LazyLock::new(|| COMMON.split(' ').map(|name| (name, judge(name))).collect());
    ROLES.get(name).copied().unwrap_or_else(|| judge(name))
}

fn judge(name: &str) -> Role {
    let is_parent = name.starts_with("Parent") || name.starts_with("Caller");
    if BOOKKEEPING.is_match(name) {
        Role::Bookkeeping
    } else if IDENTITY.is_match(name) && !name.contains("LDAP") {
        Role::Identity
    } else if CONTENT.is_match(name) && !is_parent {
        Role::Content
    } else {
        Role::Circumstance
    }
}

/// Whether the field holds a sentence or a command, and not one name.
pub(crate) fn is_free_text(name: &str) -> bool {
    FREE_TEXT.is_match(name)
}
