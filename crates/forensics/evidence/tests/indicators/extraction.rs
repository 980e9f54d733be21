use evidence::indicators::{Ioc, IocType, defang, extract};
use proptest::prelude::*;

#[track_caller]
fn check(text: &str, expected: &[&str]) {
    let found: Vec<_> = extract(text)
        .iter()
        .map(|found| found.ioc.to_string())
        .collect();
    assert_eq!(found, expected, "in {text}");
}

#[test]
fn defanged_values_are_read_whole() {
    check(
        "hXXps://pull.example[.]net/b",
        &["url https://pull.example.net/b"],
    );
    check(
        "http[:]//door.example[.]org/q.",
        &["url http://door.example.org/q"],
    );
    check("hxxp://192.0.2[.]61/in", &["url http://192.0.2.61/in"]);
    check("192.0[.]2[.]14", &["ip 192.0.2.14"]);
    check("ann[at]post(.)example", &["email ann@post.example"]);
    check("odd[.]shell", &["domain odd.shell"]);
}

#[test]
fn a_masked_scheme_is_read_in_any_usual_spelling() {
    for mask in [
        "hxxp", "hXXp", "hxtp", "htxp", "h__p", "h**p", "h--p", "h[tt]p", "ht[t]p",
    ] {
        for (rest, scheme) in [
            ("://", "http"),
            ("s://", "https"),
            ("s[:]//", "https"),
            ("[://]", "http"),
        ] {
            let text = format!("see {mask}{rest}a[.]example/b now");
            check(&text, &[&format!("url {scheme}://a.example/b")]);
            assert_eq!(extract(&text)[0].span, 4..text.len() - 4);
        }
    }
    check("fxp://a[.]example/b", &["url ftp://a.example/b"]);
    assert_eq!(
        evidence::indicators::refang("path__prefix hxxp"),
        "path__prefix hxxp"
    );
}

#[test]
fn look_alikes_are_nothing() {
    check("logon at 09:41:55 UTC, 2031-04-17T09:41:55.123Z", &[]);
    check("dump 2030.11.02.07.15.48 of OID 1.3.6.1.4.1", &[]);
    check("block 192.0.2.0/27 and 2001:db8::/32", &[]);
    check(
        "windows.pslist, windows.info, process.name, System.Net, e.g. and/or TCP/IP",
        &[],
    );
    check(
        "sekurlsa::logonpasswords and [Convert]::FromBase64String on 12/05/2031",
        &[],
    );
    check("id 5f0c2a9e-77d1-4c0b-9a31-0e6f1b2c3d4e", &[]);
}

#[test]
fn addresses_lose_their_ports_and_brackets() {
    check(
        "192.0.2.8:443->192.0.2.9/32",
        &["ip 192.0.2.8", "ip 192.0.2.9"],
    );
    check("src:192.0.2.8:80: closed", &["ip 192.0.2.8"]);
    check(
        "[2001:DB8:0:0::7]:22 and ::ffff:192.0.2.3.",
        &["ip 2001:db8::7", "ip 192.0.2.3"],
    );
    check(
        "02-1A-2B-3C-4D-5E 021a.2b3c.4d5e 02:1a:2b:3c:4d:5e",
        &["mac 02:1a:2b:3c:4d:5e"; 3],
    );
}

#[test]
fn urls_and_names_end_where_the_sentence_goes_on() {
    check(
        "fetch('http://b.example.com/y')",
        &["url http://b.example.com/y"],
    );
    check(
        "(see http://b.example.com/y).",
        &["url http://b.example.com/y"],
    );
    check(
        "smtp.dataroom.example.com",
        &["domain smtp.dataroom.example.com"],
    );
    check(
        "b.example.com/gate.php, loot.zip",
        &["url b.example.com/gate.php", "path loot.zip"],
    );
}

#[test]
fn paths_keep_their_spaces() {
    let path = |value: &str| format!("path {value}");
    for value in [
        r"C:\Users\lee\Spare Parts\v2.4\go.exe",
        r"C:\Program Files (x86)\Acme Corp\a.dll",
        r"C:\Documents and Settings\lee\My Notes.txt",
        r"\\192.0.2.5\c$\a.exe",
        r"%APPDATA%\b.exe",
        r"Windows\Temp\c.exe",
        "/var/tmp/.cache/d",
    ] {
        check(&format!("Then {value} ran."), &[&path(value)]);
        check(&format!("Then (`{value}`)."), &[&path(value)]);
    }
    check(
        r"C:\Temp and D:\Loot by CORP\lee",
        &[r"path C:\Temp", r"path D:\Loot"],
    );
    check(
        r"`Program Files\Acme\a.ini`",
        &[r"path Program Files\Acme\a.ini"],
    );
    check(r"`C:\a\cmd.exe /c ver`", &[r"path C:\a\cmd.exe"]);
    check(
        r"HKLM\Software\Microsoft\Windows NT\CurrentVersion was read",
        &[r"registry HKLM\Software\Microsoft\Windows NT\CurrentVersion"],
    );
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn spans_lie_in_order_within_the_text(text in r#"([a-cé0-9 .:/\\@`'()<>-]|\[\.\]|hxxp://|C:\\|\.exe|\.com| \[at\] ){0,60}"#) {
        let mut end = 0;
        for mention in extract(&text) {
            prop_assert!(mention.span.start >= end && text.get(mention.span.clone()).is_some());
            end = mention.span.end;
        }
    }

    #[test]
    fn a_defanged_value_comes_back(octets: [u8; 4], name in "[a-z]{3,9}") {
        for ioc in [
            Ioc::new(IocType::Ip, std::net::Ipv4Addr::from(octets).to_string()),
            Ioc::new(IocType::Url, format!("https://{name}.example/{name}")),
            Ioc::new(IocType::Email, format!("{name}@{name}.example")),
        ] {
            prop_assert_eq!(&extract(&defang(&ioc))[0].ioc, &ioc);
        }
    }
}
