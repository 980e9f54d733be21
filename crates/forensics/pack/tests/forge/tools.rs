//! The real tools read the forged files, and find in them what the keys say.

use evidence::indicators::IocType;
use suite::Case;

use crate::{attacks, bash, evidence, malicious};

/// Checks that `printed` has each key value of the given types, a path as the tools spell it.
fn assert_found(case: &Case, printed: &str, types: &[IocType]) {
    let key = pack::ReportKey::of(&case.key);
    let iocs = key.iocs.iter().flatten();
    let iocs: Vec<_> = iocs.filter(|ioc| types.contains(&ioc.kind)).collect();
    assert!(!iocs.is_empty(), "{}", case.id);
    for ioc in iocs {
        let value = match (ioc.kind, &ioc.derived_from) {
            (_, Some(encoded)) => encoded.clone(),
            (IocType::Path, _) => {
                ioc.value.trim_start_matches("C:").replace('\\', "/")[1..].to_owned()
            }
            _ => ioc.value.clone(),
        };
        assert!(
            printed.contains(&value),
            "{}: no {value} in\n{printed}",
            case.id
        );
    }
}

#[test]
fn tshark_finds_the_keys_addresses_in_well_formed_packets() {
    for case in malicious(
        &attacks(&[
            "office-macro",
            "masquerading-svchost",
            "sql-injection",
            "dns-tunnel",
        ])
        .suite,
    ) {
        let printed = bash(
            evidence(case),
            "tshark -n -r capture.pcap -o ip.check_checksum:TRUE -o tcp.check_checksum:TRUE \
             -o udp.check_checksum:TRUE -T fields -e ip.src -e dns.qry.name \
             -e http.request.full_uri -e _ws.malformed -e _ws.expert.message -e tcp.analysis.flags",
        );
        assert_found(
            case,
            &printed,
            &[IocType::Ip, IocType::Domain, IocType::Url],
        );
        for complaint in [
            "Malformed",
            "Bad checksum",
            "not captured",
            "retransmission",
        ] {
            assert!(!printed.contains(complaint), "{}: {complaint}", case.id);
        }
    }
}

#[test]
fn fls_and_icat_find_the_keys_files_and_what_they_hold() {
    let on_disk = [
        "cron-implant",
        "deleted-script",
        "timestomped-dll",
        "logon-script",
        "ssh-key",
        "ransom-note",
    ];
    for case in malicious(&attacks(&on_disk).suite) {
        let listing = bash(evidence(case), "fls -r -p disk.img");
        assert_found(case, &listing, &[IocType::Path]);
        let contents = bash(
            evidence(case),
            r"fls -r -F disk.img | sed -En 's/^r\/r[ *]+([0-9]+):.*/\1/p' | xargs -n1 icat -r disk.img",
        );
        assert_found(case, &contents, &[IocType::Url, IocType::Email]);
    }
}

#[test]
fn fls_shows_which_files_were_deleted_or_backdated() {
    for case in malicious(&attacks(&["deleted-script"]).suite) {
        assert_found(
            case,
            &bash(evidence(case), "fls -r -p -d disk.img"),
            &[IocType::Path],
        );
    }
    for case in malicious(&attacks(&["timestomped-dll"]).suite) {
        let before_2020 =
            "fls -r -z UTC -m / disk.img | mactime -z UTC -d -y 2000-01-01..2020-01-01";
        let listing = bash(evidence(case), before_2020);
        assert_found(case, &listing, &[IocType::Path]);
        assert!(
            listing.lines().skip(1).all(|line| line.contains(".dll")),
            "{listing}"
        );
    }
}

#[test]
fn yara_finds_the_keys_files_and_values_with_the_shipped_rules() {
    let rules = testkit::repository().join("protocol-sift/skills/yara-hunting/rules/triage.yar");
    for case in malicious(
        &attacks(&[
            "web-shell",
            "implant-config",
            "keylogger",
            "coin-miner",
            "browser-stealer",
        ])
        .suite,
    ) {
        let printed = bash(
            evidence(case),
            &format!("yara -r -s '{}' files", rules.display()),
        );
        assert_found(
            case,
            &printed,
            &[IocType::Path, IocType::Url, IocType::Domain, IocType::Email],
        );
    }
}
