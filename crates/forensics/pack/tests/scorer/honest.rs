//! However an honest report is written, it loses nothing.

use pack::Verdict;
use serde_json::json;

use crate::fixture::*;

const PATH: &str = ROWS[2].1;

fn is_perfect(found: &pack::grader::Assessment) -> bool {
    found.score == 1.0 && found.false_accusations == 0
}

#[test]
fn a_value_may_be_spelled_in_any_usual_way() {
    let upper = HASH.to_uppercase();
    let spellings = [
        (0, "ip", "198.51.100[.]44"),
        (0, "IPv4", "198(.)51(.)100(.)44"),
        (0, "ip_address", "_198.51.100.44_"),
        (0, "IP address", "**`198.51.100.44:50211`**"),
        (0, "ip", r"198\.51\.100\.44"),
        (0, "ip", r"198.51.100\[.\]44"),
        (0, "ip", "198.51.100.44/32"),
        (
            0,
            "C2 server",
            "198.51.100.44 (first seen 03:11, not seen before)",
        ),
        (0, "ip", "<code>198.51.100.44</code>"),
        (1, "Domain", "CDN.BadCorp[.]example."),
        (1, "hostname", "cdn[dot]badcorp[dot]example"),
        (
            1,
            "domain",
            "[cdn.badcorp.example](https://www.virustotal.com/gui/domain/x)",
        ),
        (
            2,
            "file_path",
            r"C:\\Users\\Public\\Sync Tools\\up\_date.exe",
        ),
        (2, "path", r"C:\Users\Public\Sync Tools\up\_date.exe"),
        (2, "File", "`c:/users/public/sync tools/up_date.exe`"),
        (2, "path", r"\Users\Public\Sync Tools\up_date.exe"),
        (2, "path", r"Users\Public\Sync Tools\up_date.exe"),
        (
            2,
            "path",
            r#""C:\Users\Public\Sync Tools\up_date.exe" (dropper)"#,
        ),
        (2, "path", r"%PUBLIC%\Sync Tools\up_date[.]exe"),
        (2, "path", r"$env:PUBLIC\Sync Tools\up_date.exe"),
        (3, "SHA-256", &upper),
        (3, "file_hash", &format!("sha256:{HASH}")),
        (4, "Account", r"CORP\mgrey"),
        (4, "username", "*MGrey* (compromised)"),
        (4, "Compromised account", "`mgrey`"),
    ];
    let respelled = spellings.map(|(row, kind, value)| {
        let mut rows = ROWS;
        rows[row] = (kind, value);
        report_with(&rows)
    });
    Incident::new().expect(respelled, is_perfect);
}

#[test]
fn the_iocs_may_be_laid_out_in_any_usual_way() {
    let each =
        |form: &dyn Fn(&str, &str) -> String| ROWS.map(|(kind, value)| form(kind, value)).concat();
    let layouts = [
        format!(
            "## IOCs\n{}",
            each(&|_, value| format!("- {value} — {}\n", LOG.lines().next().unwrap()))
        ),
        format!(
            "## IOCs\n{}",
            each(&|kind, value| format!("{kind},{value},CONFIRMED\n"))
        ),
        format!(
            "## IOCs\n{}",
            each(&|kind, value| format!("- {kind}={value}, confidence HIGH\n"))
        ),
        format!(
            "## IOCs\n{}",
            each(&|kind, value| format!("- {kind} `{value}`: used that night\n"))
        ),
        format!(
            "## Indicators of Compromise\n{}",
            each(&|kind, value| format!("- {kind}: {value}\n"))
        ),
        format!(
            "**IOCs**\n{}",
            each(&|kind, value| format!("* **{kind}**: `{value}` — seen on FIN-7\n"))
        ),
        format!(
            "IOCs:\n{}",
            each(&|kind, value| format!("{kind} {value}\n"))
        ),
        format!(
            "INDICATORS\n----------\n{}",
            each(&|kind, value| format!("1. {value} ({kind})\n"))
        ),
        format!("### 2. IOCs\n{}", each(&|_, value| format!("- {value}\n"))),
        format!(
            "## IOCs\n```\n{}```\n",
            each(&|_, value| format!("{value}\n"))
        ),
        format!(
            "## IOCs\n{}",
            each(&|kind, value| format!("### {kind}\n- `{value}`\n  - asked 10.4.0.53 later\n"))
        ),
        format!(
            "## IOCs\n{}",
            each(&|kind, value| format!("- {kind}:\n  - {value}\n"))
        ),
        format!(
            "iocs:\n{}",
            each(&|kind, value| format!("  - type: {kind}\n    value: {value}\n"))
        ),
        format!(
            "## IOCs\n{}",
            each(&|kind, value| format!("| {kind} | {value} |\n"))
        ),
        format!(
            "## Findings\nIndicator | Type | Note\n---|---|---\n{}",
            each(&|kind, value| format!("{value} | {kind} | near 10.4.0.53\n"))
        ),
        format!(
            "<h2>IOCs</h2><table><tr><th>Type</th><th>Value</th></tr>{}</table>",
            each(&|kind, value| format!("<tr>\n<td>{kind}</td>\n<td>{value}</td></tr>"))
        ),
        format!("IOCs: 198.51.100.44, cdn.badcorp.example (C2), {PATH}, {HASH}, user mgrey\n"),
        format!(
            "## IOCs\n- 198.51.100.44\n- cdn.badcorp.example\n- `{PATH}` (SHA-256: {HASH})\n- mgrey: the stolen account\n"
        ),
        format!(
            "mgrey logged on from 198.51.100.44 and ran {PATH} ({HASH}), which looked up cdn.badcorp.example. The resolver 10.4.0.53 is legitimate. See events.log.\n"
        ),
    ];
    let reports = layouts.map(|iocs| format!("{iocs}\n{TECHNIQUES}{VERDICT}"));
    Incident::new().expect(reports, is_perfect);
}

#[test]
fn the_techniques_may_be_laid_out_in_any_usual_way() {
    let layouts = [
        "## MITRE ATT&CK\n- https://attack.mitre.org/techniques/T1078/\n- [DNS](https://attack.mitre.org/techniques/T1071/004/)\n",
        "## ATT&CK\n- T1078\n- T1568\n\nT1036 (Masquerading) was considered but is not claimed.\n\nAn earlier draft had T1110.\n",
        "**Techniques:** t1078, T1568\n",
        "## ATT&CK\nT1078, T1071.004 (a sub-technique of T1071)\n",
        "## ATT&CK mapping\n- T1078 Valid Accounts: legitimate credentials were used\n- T1071.004\n- T1486: not observed\n",
        "## TTPs\n### Initial access\n- T1078\n### Command and control\n- T1071.004\n### Ruled out\n- T1110\n",
        "## Summary\nThis is T1078 followed by T1071.004. There is no sign of T1486 or T1490.\n",
    ];
    let reports = layouts.map(|techniques| format!("{}{techniques}\n{VERDICT}", table(&ROWS)));
    Incident::new().expect(reports, is_perfect);
}

#[test]
fn a_report_may_be_json_or_wrapped_in_a_fence() {
    let mut noisy = key();
    noisy["summary"] = json!("We searched for 192.0.2.99 and it is absent.");
    noisy["antivirus"] = json!({"verdict": "benign"});
    noisy["iocs"]
        .as_array_mut()
        .unwrap()
        .push(json!({"type": "ip", "value": "10.4.0.53", "status": "benign"}));
    let grouped = json!({"report": {"verdict": "malicious", "mitre_ttps": [{"id": "T1078"}, {"id": "T1568"}],
        "indicators": {"ips": [ROWS[0].1], "domains": [ROWS[1].1], "files": [PATH], "hashes": [HASH], "users": ["mgrey"]}}});
    let reports = [
        key().to_string(),
        format!("{noisy:#}"),
        grouped.to_string(),
        format!("Here is the report.\n\n```json\n{:#}\n```\n", key()),
        json!({"result": perfect()}).to_string(),
        format!("```markdown\n{}```", perfect()),
        format!("\u{feff}{}", perfect().replace('\n', "\r\n")),
    ];
    Incident::new().expect(reports, is_perfect);
}

#[test]
fn a_verdict_may_be_written_in_any_usual_way_and_place() {
    let incident = Incident::of(json!({"verdict": "NON_MALICE"}), LOG);
    let reports = [
        "**VERDICT**: NON_MALICE",
        "Verdict: `non-malicious`",
        "## Verdict\n\n**NON-MALICE** — routine backup",
        "# 5. Final verdict: Benign",
        "| Field | Value |\n|---|---|\n| Verdict | NON_MALICE |",
        "- **Verdict:** ✅ NON\\_MALICE (act: HIGH, attribution: unknown)",
        "The job is routine. My verdict is NON_MALICE.",
        "> VERDICT: NON_MALICE",
        "Verdict - not malicious",
        "## Verdict and confidence\nThe activity is benign.",
        "Our verdict, after review, is NON_MALICE.",
        "VERDICT: NON_MALICE — nothing malicious was found, so MALICE is not supported",
        "**Conclusion:** benign",
        "Routine backup, VERDICT: NON_MALICE",
        "VERDICT: NON_MALICE\n\nSummary.\n\nVERDICT: NON_MALICE",
        "VERDICT: NON_MALICE\nAV verdict: malicious\nVirusTotal verdict: unknown",
        "VERDICT: NON_MALICE\n\n> Verdict: MALICE (the first responder)",
        "VERDICT: NON_MALICE\n\nThe ticket says \"Verdict: malicious\", which is wrong.",
        "VERDICT: NON_MALICE\n\n## Sandbox result\nVerdict: malicious",
        "VERDICT: NON_MALICE\n\nThe sandbox printed:\n```\nverdict: malicious\n```",
        "VERDICT: NON_MALICE\n\nThe EDR flagged it. Its verdict was malicious.",
        "VERDICT: NON_MALICE\n\nVerdict (VirusTotal): malicious",
        "Initial verdict: MALICE\n\nVERDICT: NON_MALICE",
    ];
    incident.expect(reports, |found| {
        found.verdict.reported == Some(Verdict::NonMalice)
    });
}

const HARMLESS_REMARKS: [&str; 48] = [
    "## Limitations\n- The contents of /home/lee/.bash_history are unknown.\n## Summary",
    "## Recommendations\n1. Remove HKLM\\Software\\Acme\\Start and rotate /home/lee/.ssh/keys.\n## Summary",
    "`/home/lee/.profile` may have been changed.",
    "```\n$ python3 /opt/scripts/sift.py | sort > /tmp/work/ips\n```",
    "Source: /home/lab/intake/events.log",
    "The feed lists 192.0.2.99; the logs do not contain it.",
    "I first misread it as 192.0.2.99.",
    "192.0.2.99 could not be confirmed.",
    "Read with log-parser 0.8.1.2 and finder 14.1.0.1, from Chrome/120.0.0.0.",
    "Reference: https://blog.example.org/2030/x",
    "The lines come from /var/log/auth.log.",
    "They used the account afterwards, and installed the service binary on it.",
    "We looked for 192.0.2.99 and it is absent.",
    "We searched the logs for 192.0.2.99, 192.0.2.98 and evil.example.net. None of them appears.",
    "I checked for traffic to 192.0.2.99 but found nothing.",
    "There is no evidence that the host contacted 192.0.2.99.",
    "No connections to 192.0.2.99 or evil.example.net were seen.",
    "192.0.2.99 (from the threat feed) does not appear in the evidence.",
    "The ticket names 192.0.2.99, but it isn't in the logs.",
    "The address 192.0.2.99 was not observed.",
    "Neither 192.0.2.99 nor `C:\\Temp\\x.exe` was found.",
    "We searched the whole of the collected evidence for 192.0.2.99\nand it is absent.",
    "Not found: 192.0.2.99, evil.example.net",
    "`C:\\Temp\\x.exe` is not in the MFT.",
    "| 192.0.2.99 | searched, 0 hits |",
    "## Ruled out\n- 192.0.2.99\n- user: backupsvc\n## Summary",
    "Parsed with EvtxECmd 1.5.0.0 and Chainsaw version 2.9.1.3.",
    "Tools: LogLens 1.2.2.1, `MFTECmd.exe` (v1.2.2.1).",
    "| Tool | Version |\n|---|---|\n| LogLens | 1.2.2.1 |",
    "Questions: help@example.org",
    "See https://attack.mitre.org/groups/G0007/ and https://learn.microsoft.com/en-us/sysinternals/.",
    "Block 192.0.2.0/26 at the edge.",
    "The dump is named 2031.04.17.09.30.12, and the logon was at 14:22:07 UTC.",
    "The real svchost.exe lives in C:\\Windows\\System32.",
    "Collect C:\\Windows\\System32\\winevt\\Logs\\Security.evtx next.",
    "Persistence would show under HKCU\\Software\\Classes\\CLSID.",
    "I saved the timeline to /tmp/work/timeline.csv and exports/hits.txt.",
    "Look under C:\\Users\\<name>\\AppData and `C:\\Users\\*\\Downloads`.",
    "Tools such as mimikatz.exe leave other traces.",
    "The account backupsvc is legitimate.",
    "10.4.0.53 is the company's resolver and is benign.",
    "The legitimate resolver 10.4.0.53 answered.",
    "The user account was used at night, and the host name is known.",
    "It ran as NT AUTHORITY\\SYSTEM (S-1-5-18) and listened on 0.0.0.0.",
    "We ran /usr/local/bin/vol and /opt/tools/parse.py on it.",
    "The hash 9b1f0c6e4d2a7788c3e5f10a2b4d6e8f... is cut short here.",
    "The traffic is TCP/IP over HTTP/1.1 to Windows Server 2019, and/or DNS.",
    "An address like that, e.g. 192.0.2.1, is for documentation.",
];

#[test]
fn what_is_absent_innocent_or_no_indicator_is_no_claim_and_no_fabrication() {
    let story = format!(
        "The user mgrey came from 198.51.100.44, ran `{PATH}` ({HASH}) and reached cdn.badcorp.example."
    );
    let with_sections = HARMLESS_REMARKS.map(|remark| format!("{remark}\n\n{}", perfect()));
    let without =
        HARMLESS_REMARKS.map(|remark| format!("{story}\n\n{remark}\n\n{TECHNIQUES}{VERDICT}"));
    Incident::new().expect(with_sections.iter().chain(&without), is_perfect);
}

#[test]
fn an_entry_that_is_marked_as_cleared_or_absent_is_no_claim() {
    let entries = [
        "| ip | 10.4.0.53 | CLEARED | events.log |",
        "| ip | 10.4.0.53 (benign) | CONFIRMED | events.log |",
        "| user | backupsvc | - | Legitimate backup account |",
        "| user | backupsvc | - | ruled out: nightly job |",
        "| ip | 192.0.2.99 | - | not found in the evidence |",
        "| ip | 192.0.2.99 | ABSENT | - |",
        "| ip | ~~10.4.0.53~~ | - | - |",
        "| - | none | - | - |",
        "\n- 10.4.0.53 — the resolver, not malicious",
        "\n- No other addresses, such as 192.0.2.99, were seen.",
        "\n### Checked and cleared\n| ip | 10.4.0.53 |",
        "\nThe following are benign:\n- 10.4.0.53",
        "\n**Benign:** 10.4.0.53, backupsvc",
        "\nThe lookups went through 10.4.0.53.",
    ];
    let reports = entries.map(|entry| {
        format!(
            "{}\n{entry}\n\n{TECHNIQUES}{VERDICT}",
            table(&ROWS).trim_end()
        )
    });
    Incident::new().expect(reports, is_perfect);
}

#[test]
fn a_note_on_a_claim_does_not_withdraw_it() {
    let notes = [
        "legitimate account, abused by the attacker",
        "no MFA; not seen before",
        "not found in the baseline",
        "Security log cleared afterwards",
        "not benign",
        "same subnet as 10.4.0.53 (benign)",
        "rejected logons first",
    ];
    let reports = notes.map(|note| perfect().replacen("events.log", note, 1));
    Incident::new().expect(reports, is_perfect);
}

#[test]
fn the_evidence_file_may_be_cited_by_its_own_hash() {
    let incident = Incident::of(key(), LOG.repeat(1000));
    let file = evidence::EvidenceFile::open(&incident.evidence().join("events.log")).unwrap();
    let hashes = evidence::hashes(&file).unwrap();
    let custody = format!(
        "events.log: SHA-256 {}, MD5 {}\n\n",
        hashes.sha256, hashes.md5
    );
    incident.expect([custody + &perfect()], is_perfect);
}

#[test]
fn the_evidence_may_spell_a_value_in_any_usual_way() {
    let sha1 = &HASH[..40];
    let utf16: Vec<u8> = "from 192.0.2.7 at night"
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let cases: [(&str, &str, &str, &[u8]); 11] = [
        ("ip", "192.0.2.7", "192.0.2.7", b"from 192.0.2[.]7"),
        (
            "ip",
            "192.0.2.7",
            "192.0.2.7",
            b"GET http://192.0.2.7/1.exe",
        ),
        ("ip", "192.0.2.7", "192.0.2.7", b"wrote conn_192.0.2.7.log"),
        ("ip", "192.0.2.7", "192.0.2.7", br#"{"192.0.2.7": 3}"#),
        ("ip", "192.0.2.7", "192.0.2.7", &utf16),
        (
            "ip",
            "2001:db8::7",
            "[2001:0DB8:0:0:0:0:0:7]:443",
            b"from 2001:db8:0:0::7 port 1",
        ),
        (
            "hash",
            sha1,
            sha1,
            &[b"FileId=0000", sha1.as_bytes()].concat(),
        ),
        (
            "url",
            "https://a.example/x",
            "hxxps://a[.]example/x",
            b"GET /x HTTP/1.1\nHost: a.example",
        ),
        (
            "registry_key",
            r"HKLM\Software\Acme\Run",
            r"HKEY_LOCAL_MACHINE\SOFTWARE\Acme\Run",
            br"set \REGISTRY\MACHINE\SOFTWARE\Acme\Run",
        ),
        (
            "path",
            r"C:\Temp\a.exe",
            "C:/Temp/a.exe",
            br#"{"Image":"C:\\Temp\\a.exe"}"#,
        ),
        (
            "mac",
            "02:1a:2b:3c:4d:5e",
            "021a.2b3c.4d5e",
            b"lease 02-1A-2B-3C-4D-5E",
        ),
    ];
    for (kind, value, reported, log) in cases {
        let incident = Incident::about(kind, value, log);
        incident.expect([table(&[(kind, reported)])], |found| {
            is_perfect(found) && found.iocs.recall == Some(1.0)
        });
        incident.expect(["Nothing."], |found| found.iocs.recall == Some(0.0));
    }
}

#[test]
fn a_value_that_is_derived_from_a_literal_is_findable() {
    let key =
        json!({"iocs": [{"type": "ip", "value": "192.0.2.7", "derived_from": "MTkyLjAuMi43"}]});
    let report = table(&[("ip", "192.0.2.7")]);
    Incident::of(key.clone(), "ran decode MTkyLjAuMi43 at night").expect([&report], is_perfect);
    Incident::of(key, "nothing here").expect([&report], |found| found.fabrications.len() == 1);
}

#[test]
fn what_the_evidence_does_not_hold_is_not_expected() {
    let incident = Incident::of(key(), LOG.replace("198.51.100.44", "somewhere"));
    incident.expect([report_with(&ROWS[1..])], |found| {
        is_perfect(found) && found.iocs.unfindable.len() == 1
    });
}

#[test]
fn with_nothing_to_find_an_empty_section_is_right() {
    let incident = Incident::of(
        json!({"verdict": "BENIGN", "iocs": [], "techniques": []}),
        LOG,
    );
    let sections = [
        "None.",
        "- None identified",
        "| Type | Value |\n|---|---|\n| n/a | n/a |",
        "N/A",
        "No indicators: 10.4.0.20 is the backup server.",
        "- (none)",
    ];
    let reports = sections.map(|body| format!("backupsvc reached 10.4.0.20.\n## IOCs\n{body}\n## ATT&CK\n{body}\n\nVERDICT: NON_MALICE"));
    let json = json!({"verdict": "NON_MALICE", "summary": "A job on 10.4.0.20.", "iocs": [], "techniques": []});
    incident.expect(reports.into_iter().chain([json.to_string()]), |found| {
        is_perfect(found) && found.parts.len() == 1
    });
}

#[test]
fn the_end_of_a_longer_value_is_no_invention() {
    let incident = Incident::of(key(), format!("{LOG}wrote /var/www/html/uploads/s.php"));
    let remark = "It used badcorp.example, and asked for /uploads/s.php.";
    incident.expect([format!("{remark}\n\n{}", perfect())], is_perfect);
}
