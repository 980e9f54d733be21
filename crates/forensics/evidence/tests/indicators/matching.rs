use evidence::indicators::{Fit, Ioc, IocType};

fn ioc(text: &str) -> Ioc {
    let (kind, value) = text.split_once(' ').unwrap();
    Ioc::new(kind.parse().unwrap(), value)
}

fn fit(reported: &str, expected: &str) -> Option<Fit> {
    ioc(reported).normal().fit(&ioc(expected).normal())
}

#[test]
fn spellings_of_one_value_are_the_same() {
    for (one, other) in [
        ("ip 192.0.2[.]7:443", "ip_address 192.000.002.007"),
        ("ip 2001:0db8:0:0:0:0:0:1", "IPv6 [2001:DB8::1]:22"),
        ("domain Bad.Example.", "host bad[.]example"),
        (
            "url hxxps://Bad.example:443/a/",
            "url https://bad.example/a",
        ),
        ("mac 021A.2B3C.4D5E", "mac_address 02-1a-2b-3c-4d-5e"),
        (r"path c:/temp/A.exe", r"file_path C:\\Temp\\a.exe"),
        (
            r"path \Device\HarddiskVolume3\Temp\a.exe",
            r"path C:\Temp\a.exe",
        ),
        (r"path Temp\a.exe", r"path C:\Temp\a.exe"),
        (r"path %SystemRoot%\a.exe", r"path C:\Windows\a.exe"),
        (
            r"path %APPDATA%\a.exe",
            r"path C:\Users\lee\AppData\Roaming\a.exe",
        ),
        (
            r"registry HKEY_LOCAL_MACHINE\SYSTEM\ControlSet001\X",
            r"registry HKLM:\System\CurrentControlSet\x",
        ),
        (
            r"registry HKU\S-1-5-21-1-2-3-500\Software\X",
            r"registry_key HKCU\Software\X",
        ),
        ("host ws-4.corp.example", "hostname WS-4"),
        (r"user CORP\lee", "username lee@corp.example"),
    ] {
        assert!(ioc(one).same(&ioc(other)), "{one} and {other}");
    }
}

#[test]
fn near_misses_do_not_fit() {
    for (reported, expected) in [
        ("host WS-41", "host WS-4"),
        ("domain notbad.example", "domain bad.example"),
        ("domain bad.example.org", "domain bad.example"),
        ("host bad", "domain bad.example"),
        ("path a.exe.config", "path a.exe"),
        (r"path C:\Temp\data.exe", "path a.exe"),
        (r"path D:\Temp\a.exe", r"path C:\Temp\a.exe"),
        (r"path C:\Other\Temp\a.exe", r"path C:\Temp\a.exe"),
        (r"registry HKLM\Software\X", r"registry HKCU\Software\X"),
        (r"user OTHER\lee", r"user CORP\lee"),
        ("service lee", "user lee"),
        ("url http://bad.example/a", "url https://bad.example/a"),
    ] {
        assert_eq!(fit(reported, expected), None, "{reported} for {expected}");
    }
}

#[test]
fn a_more_specific_value_is_narrower() {
    for (narrow, broad) in [
        (r"path C:\Temp\a.exe", "path a.exe"),
        ("url http://bad.example/a", "domain bad.example"),
        (
            r"registry HKCU\Software\Run\Updater",
            r"registry HKCU\Software\Run",
        ),
    ] {
        assert_eq!(fit(narrow, broad), Some(Fit::Narrower));
        assert_eq!(fit(broad, narrow), Some(Fit::Broader));
    }
}

#[test]
fn an_unknown_type_lists_the_known_ones() {
    let error = "colour".parse::<IocType>().unwrap_err();
    assert!(
        error.contains("`colour`") && error.contains("registry"),
        "{error}"
    );
}
