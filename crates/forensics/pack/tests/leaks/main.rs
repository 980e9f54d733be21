//! The guard on rewrites, on a small suite. `leak-scan` is tested with the `siftloop` command.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use proptest::prelude::*;
use proptest::test_runner::{RngSeed, TestRunner};
use rewriter::leaks::{Guard, Kind};
use serde_json::json;
use suite::Suite;
use tempfile::TempDir;

fn guard() -> (TempDir, Guard) {
    let dir = tempfile::tempdir().unwrap();
    let write = |path: &str, text: &str| testkit::write(dir.path(), path, text);
    let iocs = [
        ("ip", "203.0.113.7"),
        ("url", "https://cdn.badger.example/x/stage2"),
        ("path", r"C:\Users\Public\svchost.exe"),
        ("path", r"C:\ProgramData\Qz\drpr7.exe"),
        ("path", r"C:\Windows\System32\cmd.exe"),
        ("user", r"CORP\u12345"),
        ("user", "Administrator"),
        ("user", "józef"),
        ("mac", "02:00:5e:10:00:aa"),
    ];
    let iocs = iocs.map(|(kind, value)| json!({"type": kind, "value": value}));
    let benign = [json!({"type": "user", "value": "nightlysvc"})];
    write(
        "keys/inc-01.json",
        &json!({"iocs": iocs, "benign": benign}).to_string(),
    );
    write("keys/c2.json", r#"{"answer": "Ouagadougou"}"#);
    write("keys/logins.json", r#"{"answer": "yes"}"#);
    let event = |host: &str, user: &str, peer: &str| {
        let fields = json!({"EventID": 4624, "Computer": host, "TargetUserName": user, "SubjectUserName": "SYSTEM",
            "IpAddress": peer, "Gateway": "192.0.2.1", "Image": r"C:\Users\tkowal\rundll32.exe"});
        format!("{fields}\n")
    };
    write(
        "evidence/inc-01/a.jsonl",
        &event("FIN-WS7.corp.example", "mvance", "192.0.2.44"),
    );
    write(
        "evidence/c2/a.jsonl",
        &event("HR-WS2", "guest", "127.0.0.1"),
    );
    write(
        "evidence/logins/notes.txt",
        "user=pquill came through 192.0.2.1 to LAB-042; SHA-256 unknown\n",
    );
    let cases = ["inc-01", "c2", "logins"].map(|id| {
        json!({"id": id, "prompt": "Look.", "evidence": format!("evidence/{id}"), "split": "train"}).to_string()
    });
    write("cases.jsonl", &cases.join("\n"));
    write("agent/CLAUDE.md", "# Examiner\n");
    let config = "artifacts: agent\ncases: cases.jsonl\nkeys: keys\nagent: {kind: baseline}\n";
    let suite = Suite::load(&write("siftloop.yaml", config), &siftloop::registry()).unwrap();
    (dir, Guard::new(&suite).unwrap())
}

/// Put together here, so that this file holds no secret.
fn secrets() -> [String; 6] {
    let noise = "q7Lm2Xv9Tb4Rk8Wn3Jd6Hs1Fc5Gp0Zy7Ua2E";
    [
        format!("{}-ant-api03-{noise}", "sk"),
        format!("{}_{noise}", "ghp"),
        format!("{}IA{}", "AK", &noise.to_uppercase()[..16]),
        format!("-----BEGIN {} KEY-----\n{noise}\n", "PRIVATE"),
        format!("db_{}: \"{}\"", "password", &noise[..14]),
        format!("postgres://app:{}@db/x", &noise[..12]),
    ]
}

#[test]
fn a_key_value_is_masked_and_refused_in_every_spelling() {
    let (_dir, guard) = guard();
    let wide: Vec<u8> = "iwr 203.0.113.7"
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    for (spelling, masked) in [
        ("203.0.113.7:443", "<ip>:443"),
        ("203[.]0[.]113[.]7", "<ip>"),
        (r"203\.0\.113\.7", "<ip>"),
        (r"seen\n203.0.113.7", r"seen\n<ip>"),
        ("ip=203%2E0%2e113%2E7&b", "ip=<ip>&b"),
        ("203.0.\u{200b}113.7", "<ip>"),
        (&STANDARD.encode("203.0.113.7"), "<ip>"),
        (
            &format!("x{}", STANDARD.encode("go to 203.0.113.7 now")),
            "<ip>",
        ),
        (&STANDARD.encode(STANDARD.encode(wide)), "<ip>"),
        (&hex::encode("203.0.113.7"), "<ip>"),
        ("hxxps://CDN.badger[.]example/x/stage2", "<url>"),
        ("cdn.badger.example", "<domain>"),
        (r#""c:\\users\\public\\SVCHOST.exe""#, r#""<path>""#),
        ("/mnt/c/Users/Public/svchost.exe", "/mnt/c<path>"),
        ("drpr7.exe", "<path>"),
        (r"OTHER\u12345", r"OTHER\<user>"),
        (r"J\u00d3ZEF", "<user>"),
        ("02-00-5E-10-00-AA", "<mac>"),
        ("nightlysvc", "<user>"),
        ("ouagadougou.", "<answer>."),
    ] {
        assert_eq!(
            guard.mask_answers(&format!("é {spelling} é"), &[]).unwrap(),
            format!("é {masked} é")
        );
        let leaks = guard.check(&format!("First.\n{spelling}\n"), &[]).unwrap();
        assert_eq!(
            (leaks[0].kind, leaks[0].line),
            (Kind::Answer, 2),
            "{spelling}"
        );
    }
}

#[test]
fn what_belongs_to_one_case_is_refused_without_being_repeated() {
    let (_dir, guard) = guard();
    for (value, kind) in [
        ("inc-01", Kind::CaseId),
        ("case c2", Kind::CaseId),
        ("fin-ws7", Kind::EvidenceValue),
        ("mvance", Kind::EvidenceValue),
        ("tkowal", Kind::EvidenceValue),
        ("pquill", Kind::EvidenceValue),
        ("LAB-042", Kind::EvidenceValue),
        ("192.0.2[.]44", Kind::EvidenceValue),
    ] {
        let leaks = guard
            .check(&format!("Suspect {value} first."), &[])
            .unwrap();
        assert_eq!(leaks.first().map(|leak| leak.kind), Some(kind), "{value}");
        assert!(!format!("{} {leaks:?}", leaks[0]).contains(value));
    }
}

#[test]
fn general_advice_passes_and_is_not_masked() {
    let (_dir, guard) = guard();
    for advice in [
        r"Compare svchost.exe with C:\Windows\System32\svchost.exe, and watch C:\Windows\System32\cmd.exe.",
        r"Programs in C:\Users\Public that SYSTEM, Administrator or Guest start are suspect.",
        "C2 traffic and failed logins map to T1071.001; give the SHA-256 of rundll32.exe.",
        "127.0.0.1, 10.0.0.0/8, 203.0.113.70 and the gateway 192.0.2.1 are not of interest.",
        "Set api_key: YOUR_API_KEY_1234567 or token = os.environ_lookup, never a risk-assessment-of-2024-findings.",
    ] {
        assert_eq!(guard.check(advice, &[]).unwrap(), [], "{advice}");
        assert_eq!(guard.mask(advice), advice);
    }
    assert_eq!(guard.check("Answer yes or no.", &[]).unwrap(), []);
}

#[test]
fn a_secret_is_refused_and_redacted_also_in_base64() {
    let (_dir, guard) = guard();
    for secret in secrets() {
        for spelling in [secret.clone(), STANDARD.encode(&secret)] {
            assert_eq!(
                guard.check(&spelling, &[]).unwrap()[0].kind,
                Kind::Secret,
                "{secret}"
            );
            assert!(guard.mask(&spelling).contains("<secret>"));
        }
        assert!(
            !rewriter::leaks::redact(&secret)
                .to_lowercase()
                .contains("2xv9"),
            "{secret}"
        );
    }
}

#[test]
fn a_value_is_masked_whatever_stands_around_it() {
    let (_dir, guard) = guard();
    let config = ProptestConfig {
        rng_seed: RngSeed::Fixed(2),
        failure_persistence: None,
        ..ProptestConfig::default()
    };
    let noise = r"[İéuxA0-9\\/%&#;.\[\]= \u{2003}\n]{0,24}";
    let masks = |(before, after): (String, String)| {
        let masked = guard.mask(&format!("{before} 203.0.113.7 {after}"));
        prop_assert!(!masked.contains("113.7"));
        Ok(())
    };
    TestRunner::new(config).run(&(noise, noise), masks).unwrap();
}
