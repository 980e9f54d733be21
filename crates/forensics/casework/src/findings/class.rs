//! The classes of artifact, and what each one proves, suggests and cannot prove.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What a finding says happened.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
#[schemars(inline)]
pub enum Fact {
    Presence,
    Execution,
    Modification,
    Persistence,
    Connection,
    Logon,
    CredentialAccess,
    CodeInjection,
    Concealment,
    KnownMalware,
    #[default]
    Other,
}

/// The kind of trace that a record is. Two records of one class are one source, not two.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Class {
    Prefetch,
    Amcache,
    Shimcache,
    Mft,
    Usnjrnl,
    Filesystem,
    RegistryRun,
    RegistryService,
    Registry,
    TaskScheduler,
    WmiSubscription,
    #[serde(rename = "evtx_4624")]
    Logon,
    FailedLogon,
    #[serde(rename = "evtx_4688")]
    ProcessCreation,
    #[serde(rename = "sysmon_1")]
    SysmonProcess,
    /// Any other Sysmon event that names the image which acted.
    SysmonActivity,
    Powershell,
    ServiceInstall,
    LogCleared,
    Antivirus,
    #[serde(rename = "event")]
    OtherEvent,
    Network,
    ProcessMemory,
    MemoryNetwork,
    Malfind,
    MemoryService,
    YaraHit,
    ThreatIntel,
    FileHash,
    Timeline,
    #[default]
    Text,
}

/// How far a class of artifact goes towards a fact.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub struct Bearing {
    pub proves: &'static [Fact],
    pub suggests: &'static [Fact],
    /// What it is often taken to prove.
    pub cannot_prove: &'static [Fact],
}

/// A limit of an artifact, which a finding that cites the artifact must acknowledge.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[schemars(inline)]
pub enum Caveat {
    AmcacheLastmodifiedNotExec,
    ShimcacheOrderChangedWin81,
    PrefetchSsdDisabled,
    MftSiStompable,
    UsnjrnlWraps,
    #[serde(rename = "LOGON_TYPE_3_VS_10")]
    LogonType3Vs10,
    SysmonProcessguidOverPid,
}

impl Class {
    pub fn bearing(self) -> Bearing {
        use Fact::*;
        let (proves, suggests, cannot_prove): (&[Fact], &[Fact], &[Fact]) = match self {
            Self::Prefetch | Self::ProcessCreation | Self::SysmonProcess => {
                (&[Execution, Presence], &[], &[])
            }
            Self::ProcessMemory => (&[Execution, Presence], &[Concealment], &[]),
            Self::Powershell => (&[Execution], &[], &[]),
            Self::SysmonActivity => (
                &[Presence],
                &[Execution, Connection, Modification, CodeInjection],
                &[],
            ),
            Self::Amcache | Self::Shimcache | Self::Filesystem | Self::FileHash => {
                (&[Presence], &[], &[Execution])
            }
            Self::Mft | Self::Usnjrnl => (&[Presence, Modification], &[Concealment], &[Execution]),
            Self::RegistryRun
            | Self::RegistryService
            | Self::TaskScheduler
            | Self::WmiSubscription
            | Self::ServiceInstall => (&[Persistence], &[Presence], &[Execution]),
            Self::Registry => (&[], &[Modification, Persistence], &[Execution]),
            Self::Logon => (&[Logon], &[], &[]),
            Self::FailedLogon => (&[], &[CredentialAccess], &[Logon]),
            Self::LogCleared => (&[Concealment], &[], &[]),
            Self::Antivirus => (&[Presence], &[KnownMalware], &[Execution]),
            Self::Network => (&[Connection], &[], &[]),
            Self::MemoryNetwork => (&[Connection], &[Execution], &[]),
            Self::Malfind => (&[], &[CodeInjection], &[KnownMalware]),
            Self::MemoryService => (&[], &[Persistence], &[]),
            Self::YaraHit => (&[Presence], &[KnownMalware], &[Execution]),
            Self::ThreatIntel => (&[], &[KnownMalware], &[Execution, Presence]),
            Self::OtherEvent | Self::Timeline | Self::Text => (&[], &[Other], &[]),
        };
        Bearing {
            proves,
            suggests,
            cannot_prove,
        }
    }

    pub fn proves(self, fact: Fact) -> bool {
        self.bearing().proves.contains(&fact)
    }

    /// Whether it proves or suggests the fact.
    pub fn supports(self, fact: Fact) -> bool {
        self.proves(fact) || self.bearing().suggests.contains(&fact)
    }

    pub fn cannot_prove(self, fact: Fact) -> bool {
        self.bearing().cannot_prove.contains(&fact)
    }

    /// Whether it can be the second source for a program's run: it shows the run, or the program.
    pub fn corroborates_execution(self) -> bool {
        self.supports(Fact::Execution) || self.supports(Fact::Presence)
    }

    /// Whether it lists the files or programs of a disk, whenever they came there.
    pub(crate) fn is_inventory(self) -> bool {
        use Class::*;
        matches!(self, Prefetch | Amcache | Shimcache | Mft | Filesystem)
    }

    pub fn caveat(self) -> Option<Caveat> {
        Some(match self {
            Self::Amcache => Caveat::AmcacheLastmodifiedNotExec,
            Self::Shimcache => Caveat::ShimcacheOrderChangedWin81,
            Self::Prefetch => Caveat::PrefetchSsdDisabled,
            Self::Mft => Caveat::MftSiStompable,
            Self::Usnjrnl => Caveat::UsnjrnlWraps,
            Self::Logon => Caveat::LogonType3Vs10,
            Self::SysmonProcess => Caveat::SysmonProcessguidOverPid,
            _ => return None,
        })
    }
}

impl Caveat {
    pub fn meaning(self) -> &'static str {
        match self {
            Self::AmcacheLastmodifiedNotExec => "an Amcache time is not a run time",
            Self::ShimcacheOrderChangedWin81 => {
                "ShimCache shows presence, and from Windows 8.1 on its order is not the order of runs"
            }
            Self::PrefetchSsdDisabled => {
                "Prefetch may be off on SSD hosts and servers, so a missing file shows nothing"
            }
            Self::MftSiStompable => "$SI times can be forged; $FN times are harder to forge",
            Self::UsnjrnlWraps => "the USN journal overwrites its oldest records",
            Self::LogonType3Vs10 => "logon type 3 is a network logon, and type 10 is RDP",
            Self::SysmonProcessguidOverPid => "process ids are reused, so join on ProcessGuid",
        }
    }
}

/// People see the names that the JSON has.
macro_rules! display_as_serialized {
    ($($name:ty),*) => {$(
        impl fmt::Display for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.serialize(formatter)
            }
        }
    )*};
}

display_as_serialized!(
    Fact,
    Class,
    Caveat,
    crate::findings::Pattern,
    crate::findings::Severity,
    crate::findings::Standing,
    crate::findings::Reputation
);
