//! What counts as an occurrence of a value.

use evidence::Needles;
use evidence::indicators::{Ioc, IocType::*};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::utf16;

const SHA1: &str = "a9993e364706816aba3e25717850c26c9cd0d89d";

/// Each text is tried as UTF-8, and as UTF-16 at both alignments.
#[track_caller]
fn check(kind: evidence::indicators::IocType, value: &str, holding: &[&str], lacking: &[&str]) {
    let needles = Needles::new(&[Ioc::new(kind, value)]);
    let texts = holding
        .iter()
        .map(|text| (text, true))
        .chain(lacking.iter().map(|text| (text, false)));
    for (text, expected) in texts {
        let wide = utf16(&format!("{text}\n"));
        for bytes in [text.as_bytes().to_vec(), [&[1][..], &wide].concat(), wide] {
            assert_eq!(
                needles.find(&bytes)[0].is_some(),
                expected,
                "{value} in {text}"
            );
        }
    }
}

#[test]
fn addresses() {
    let holding = [
        "203.0.113.7",
        "http://203.0.113.7/1.exe",
        "conn_203.0.113.7.log",
        "from 203.0.113.7.",
        "::ffff:203.0.113.7:443",
        "203.0[.]113[.]7",
        "203 [dot] 0 [dot] 113 [dot] 7",
        "IP 203.0.113.7.443 > 192.0.2.1.80: Flags",
    ];
    check(
        Ip,
        "203.0.113.7",
        &holding,
        &[
            "203.0.113.70",
            "1203.0.113.7",
            "9.203.0.113.7",
            "203.0.113.7.1",
            "203[.]0[.]113[.]71",
        ],
    );
    let holding = [
        "[2001:DB8::1]:443",
        "2001:db8:0:0::1",
        "src:2001:db8:0:0:0:0:0:1",
        "2001:0db8:0000:0000:0000:0000:0000:0001",
    ];
    check(
        Ip,
        "2001:0DB8::1",
        &holding,
        &["2001:db8::12", "2001:db8::1:2", "fe80:2001:db8::1"],
    );
    check(
        Mac,
        "00:1A:2b:3c:4d:5e",
        &["00-1a-2B-3c-4d-5e", "001a.2b3c.4d5e", "mac=001A2B3C4D5E"],
        &["ff001a2b3c4d5e"],
    );
}

#[test]
fn names_on_the_network() {
    let holding = [
        "BAD.example.",
        "cdn.bad.example:443",
        "bad[.]example",
        r#""a\nbad.example""#,
        "u=%2F%2Fbad.example",
    ];
    check(
        Domain,
        "bad.example",
        &holding,
        &[
            "notbad.example",
            "not-bad.example",
            "bad.example.org",
            "bad.examples",
        ],
    );
    check(
        Host,
        "WS-1",
        &["ws-1.corp.example", r"CORP\WS-1$"],
        &["WS-12", "WS-1-old", "OLD-WS-1"],
    );
    check(
        Email,
        "kim@bad.example",
        &[
            "<Kim@bad.example>",
            "kim[at]bad[.]example",
            "kim%40bad.example",
        ],
        &["a.kim@bad.example"],
    );
    let holding = [
        "hXXps://drop.example[.]net/a?b=1&c=2",
        r"https:\/\/drop.example.net\/a?b=1\u0026c=2",
        "drop.example.net/a?b=1&amp;c=2",
    ];
    check(
        Url,
        "https://drop.example.net/a?b=1&c=2",
        &holding,
        &[
            "drop.example.net/a?b=1&c=23",
            "x.drop.example.net/a?b=1&c=2",
        ],
    );
}

#[test]
fn hashes_and_accounts() {
    let holding = [
        format!("sample_{SHA1}.bin"),
        format!("0000{SHA1}"),
        format!("SHA1={}", SHA1.to_uppercase()),
    ];
    let lacking = [format!("{SHA1}00"), format!("10000{SHA1}")];
    check(
        Hash,
        SHA1,
        &holding.each_ref().map(String::as_str),
        &lacking.each_ref().map(String::as_str),
    );
    check(
        Sid,
        "S-1-5-21-1-2-3-100",
        &["s-1-5-21-1-2-3-100_Classes"],
        &["S-1-5-21-1-2-3-1001", "S-1-5-21-1-2-3-100-5"],
    );
    check(
        User,
        r"CORP\kim",
        &[r#""TargetUserName":"KIM""#, "/home/kim/.ssh"],
        &["kimberly", "kim.lee", "kim_adm", "ákim"],
    );
    check(
        User,
        "Jürgen",
        &["JÜRGEN", r"j\u00fcrgen", "J%C3%BCrgen"],
        &["jurgen"],
    );
    check(User, "иван", &["вход: Иван"], &["Иванов"]);
    check(
        User,
        "山田",
        &["user 山田 logged on", r"\u5c71\u7530"],
        &["山本"],
    );
    check(
        Service,
        "Upd",
        &["upd.exe", "name=UPD;", "\x1b[01;31mupd\x1b[0m"],
        &["updater", "upd-old"],
    );
}

#[test]
fn paths() {
    let holding = [
        r"c:\users\kim\old tools\RUN.exe -x",
        r#""C:\\Users\\kim\\Old Tools\\run.exe""#,
        r"\Device\HarddiskVolume3\Users\kim\Old Tools\run.exe",
        r"\VOLUME{01d1-8c9f}\USERS\KIM\OLD TOOLS\RUN.EXE",
        "0|/Users/kim/Old Tools/run.exe|12",
        "r/r 12:\tUsers/kim/Old Tools/run.exe",
        "/mnt/win/Users/kim/Old Tools/run.exe",
        "file:///C:/Users/kim/Old%20Tools/run.exe",
    ];
    let lacking = [
        r"D:\Users\kim\Old Tools\run.exe",
        r"C:\Backup\Users\kim\Old Tools\run.exe",
        r"C:\Users\kim\Old Tools\run.exe.config",
        r"C:\OldUsers\kim\Old Tools\run.exe",
    ];
    check(Path, r"C:\Users\kim\Old Tools\run.exe", &holding, &lacking);
    check(
        Path,
        r"C:\Windows\upd.exe",
        &[r"%SystemRoot%\upd.exe", r"\SystemRoot\upd.exe"],
        &["upd.exe"],
    );
    check(
        Path,
        r"C:\run.exe",
        &[r"C:\run.exe"],
        &["run.exe", r"C:\Tools\run.exe"],
    );
    check(
        Path,
        "/tmp/x.sh",
        &["sh /tmp/x.sh;", "COMMAND=/tmp/x.sh"],
        &["/var/tmp/x.sh", "/tmp/x.shar"],
    );
    check(
        Path,
        "/up.php",
        &["GET /up.php?c=1", "http://web.example/up.php"],
        &["/admin/up.php"],
    );
    check(
        Path,
        "evil.exe",
        &[r"C:\a\evil.exe", "EVIL.EXE-4A81B364.pf"],
        &["devil.exe", "not-evil.exe", "evil.exe.config"],
    );
}

#[test]
fn registry_keys() {
    let holding = [
        r"HKEY_CURRENT_USER\Software\Acme\Run",
        r"HKU\S-1-5-21-1-2-3-1001\SOFTWARE\Acme\Run\Updater",
        r"\\REGISTRY\\USER\\S-1-5-21-1\\Software\\Acme\\Run",
        r"Software\Acme\Run",
    ];
    check(
        Registry,
        r"HKCU\Software\Acme\Run",
        &holding,
        &[r"HKLM\Software\Acme\Run", r"HKCU\Software\Acme\RunOnce"],
    );
    let holding = [
        r"HKLM:\System\ControlSet001\Services\upd",
        r"ROOT\ControlSet002\Services\upd",
    ];
    check(
        Registry,
        r"HKLM\SYSTEM\CurrentControlSet\Services\upd",
        &holding,
        &[r"HKLM\System\ControlSet001\Services\upd2"],
    );
    check(
        Registry,
        r"HKLM\SOFTWARE\Acme\Run",
        &[r"Acme\Run"],
        &[r"HKCU\Software\Acme\Run", r"HKLM\SOFTWARE\Other\Acme\Run"],
    );
}

#[test]
fn an_empty_value_is_nowhere() {
    assert_eq!(Needles::new(&[Ioc::new(Service, " ")]).find(b"a b"), [None]);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..ProptestConfig::default() })]

    /// A small alphabet makes values of every length overlap and contain each other.
    #[test]
    fn the_filter_agrees_with_comparing_every_word(
        words in prop::collection::vec("[abAB]{1,14}", 1..60),
        extra in prop::collection::vec("[ab]{1,14}", 0..20),
    ) {
        let values: Vec<_> = words.iter().step_by(3).chain(&extra).collect();
        let iocs: Vec<_> = values.iter().map(|value| Ioc::new(Service, *value)).collect();
        let first = |value: &&String| {
            let position = words.iter().position(|word| word.eq_ignore_ascii_case(value))?;
            Some(words[..position].iter().map(|word| word.len() + 1).sum::<usize>())
        };
        let expected: Vec<_> = values.iter().map(first).collect();
        prop_assert_eq!(Needles::new(&iocs).find(words.join(" ").as_bytes()), expected);
    }
}
