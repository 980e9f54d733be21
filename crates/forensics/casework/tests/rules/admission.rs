//! Which findings are refused, and how confidence moves.

use casework::findings::{
    Caveat, Class, Fact, Finding, Record, Refusal, Reputation, confidence, refusals,
};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use crate::{at, citing, record};

fn execution(cited: &[(Class, &str)]) -> Vec<Refusal> {
    let numbered = cited.iter().enumerate();
    let records: Vec<_> = numbered
        .map(|(index, (class, path))| record(&index.to_string(), *class, path))
        .collect();
    refusals(&citing(Fact::Execution, &records), &records)
}

#[test]
fn a_finding_needs_real_records() {
    let real = [record("a", Class::Network, "")];
    let finding = citing(Fact::Connection, &real);
    assert_eq!(refusals(&finding, &real), []);
    assert_eq!(
        refusals(&finding, &[]),
        [Refusal::UnknownRecord("a".into())]
    );
    assert_eq!(
        refusals(&citing(Fact::Connection, &[]), &[]),
        [Refusal::NoRecords]
    );
}

#[test]
fn a_logon_needs_its_caveat_only_when_its_type_can_be_mistaken() {
    for (logon_type, is_needed) in [
        (Some(3), true),
        (Some(10), true),
        (None, true),
        (Some(2), false),
    ] {
        let cited = [Record {
            logon_type,
            ..record("a", Class::Logon, "")
        }];
        let finding = Finding {
            caveats: Vec::new(),
            ..citing(Fact::Logon, &cited)
        };
        let missing = Refusal::MissingCaveat {
            class: Class::Logon,
            caveat: Caveat::LogonType3Vs10,
        };
        assert_eq!(refusals(&finding, &cited).contains(&missing), is_needed);
    }
}

#[test]
fn a_technique_must_exist_and_a_revoked_one_does() {
    let cited = [record("a", Class::LogCleared, "")];
    let with = |id: &str| {
        let finding = Finding {
            technique: Some(id.into()),
            ..citing(Fact::Concealment, &cited)
        };
        refusals(&finding, &cited)
    };
    assert_eq!(
        with("T1071.999"),
        [Refusal::UnknownTechnique("T1071.999".into())]
    );
    assert_eq!(with("t1070.001"), []);
}

#[test]
fn shimcache_and_amcache_together_do_not_prove_execution() {
    let refused = execution(&[(Class::Shimcache, "x.exe"), (Class::Amcache, "x.exe")]);
    assert!(matches!(refused[..], [Refusal::ExecutionUnproven(_)]));
    assert_eq!(
        execution(&[(Class::Prefetch, "X.EXE"), (Class::Amcache, r"c:\x.exe")]),
        []
    );
}

#[test]
fn the_second_class_must_differ_and_show_the_same_program() {
    let lone = [Refusal::ExecutionUncorroborated(Class::Prefetch)];
    assert_eq!(
        execution(&[(Class::Prefetch, "x.exe"), (Class::Prefetch, "x.exe")]),
        lone
    );
    assert_eq!(
        execution(&[(Class::Prefetch, "cmd.exe"), (Class::Amcache, "x.exe")]),
        lone
    );
    assert_eq!(
        execution(&[(Class::Prefetch, "x.exe"), (Class::Network, "")]),
        lone
    );
    let cut_by_the_kernel = (Class::ProcessMemory, "RuntimeBroker.");
    assert_eq!(
        execution(&[(Class::Prefetch, "RUNTIMEBROKER.EXE"), cut_by_the_kernel]),
        []
    );
}

#[test]
fn an_execution_technique_is_a_claim_of_execution_whatever_the_finding_calls_it() {
    let cited = [record("a", Class::ServiceInstall, "x.exe")];
    let is_refused = |claim, id: &str| {
        let finding = Finding {
            technique: Some(id.into()),
            ..citing(claim, &cited)
        };
        !refusals(&finding, &cited).is_empty()
    };
    assert!(is_refused(Fact::Presence, "T1059.001"));
    assert!(is_refused(Fact::Other, "T1543.003"));
    assert!(!is_refused(Fact::Persistence, "T1543.003"));
}

#[test]
fn a_second_source_raises_confidence() {
    let cited = [
        record("a", Class::Prefetch, "x"),
        record("b", Class::Amcache, "x"),
    ];
    let finding = citing(Fact::Execution, &cited);
    assert_eq!(confidence(&finding, &cited[..1]).percent, 75);
    assert_eq!(confidence(&finding, &cited).percent, 80);
}

#[test]
fn the_second_source_is_the_nearest_in_time_or_else_an_inventory() {
    let seen = |id, class, path, seconds| Record {
        time: at(seconds),
        ..record(id, class, path)
    };
    let records = [
        seen("listed", Class::Amcache, r"c:\x.exe", -9000),
        seen("same class", Class::SysmonProcess, "x.exe", 0),
        seen("other program", Class::ProcessCreation, "y.exe", 0),
        seen("near", Class::ProcessCreation, "X.EXE", 30),
    ];
    let witnesses = casework::findings::Witnesses::among(&records);
    let second = |path, seconds| {
        let run = seen("run", Class::SysmonProcess, path, seconds);
        witnesses
            .corroboration(&run)
            .map(|record| record.id.as_str())
    };
    assert_eq!(second("x.exe", 0), Some("near"));
    assert_eq!(second("x.exe", 91), Some("listed"));
    assert_eq!(second("z.exe", 0), None);
}

fn any_record() -> impl Strategy<Value = Record> {
    use Class::*;
    let classes = [
        Prefetch,
        Amcache,
        Shimcache,
        Mft,
        RegistryRun,
        Network,
        Malfind,
        YaraHit,
        ThreatIntel,
        Text,
    ];
    let reputations = [
        None,
        Some(Reputation::Clean),
        Some(Reputation::Suspicious),
        Some(Reputation::Malicious),
    ];
    (select(classes.to_vec()), select(reputations.to_vec())).prop_map(|(class, reputation)| {
        Record {
            reputation,
            ..record("a", class, "x")
        }
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), ..ProptestConfig::default() })]

    #[test]
    fn confidence_never_falls_when_support_is_added(
        cited in prop::collection::vec(any_record(), 1..8),
        claim in select(vec![Fact::Execution, Fact::Presence, Fact::KnownMalware, Fact::Other]),
    ) {
        let finding = citing(claim, &cited);
        let scores: Vec<_> = (0..=cited.len()).map(|n| confidence(&finding, &cited[..n]).percent).collect();
        prop_assert!(scores.is_sorted() && scores.iter().all(|score| *score <= 100), "{scores:?}");
    }
}
