//! A rule runs on its own log source, in whichever form that log was exported.

use evidence::sigma::Rules;
use evidence::{Event, EvidenceFile};
use serde_json::json;

fn events(name: &str, text: &str) -> Vec<Event> {
    let folder = tempfile::tempdir().unwrap();
    let path = testkit::write(folder.path(), "log", text);
    let file = EvidenceFile::named(&path, name).unwrap();
    file.events().map(Result::unwrap).collect()
}

fn fires(logsource: &str, detection: &str, events: &[Event]) -> bool {
    let rule = format!("title: t\nlogsource: {{{logsource}}}\ndetection: {{{detection}}}");
    let rules = Rules::parse(&rule).unwrap();
    events
        .iter()
        .any(|event| rules.matching(event).next().is_some())
}

fn selects(logsource: &str, selection: &str, events: &[Event]) -> bool {
    fires(
        logsource,
        &format!("s: {{{selection}}}, condition: s"),
        events,
    )
}

const SYSMON: &str = "Microsoft-Windows-Sysmon/Operational";
const LINUX: &str = r#"Mar  2 10:00:00 web1 sysmon: <Event><System><Provider Name="Linux-Sysmon" Guid="{ff}"/><EventID>1</EventID><TimeCreated SystemTime="2026-03-02T10:00:00.5Z"/><Channel>Linux-Sysmon/Operational</Channel><Computer>web1</Computer></System><EventData><Data Name="Image">/bin/sh</Data><Data Name="CommandLine">sh -c &quot;a &amp;&amp; b&quot;</Data></EventData></Event>"#;
const AUDIT: &str =
    "type=EXECVE msg=audit(1772445600.123:77): argc=3 a0=\"sh\" a1=\"-c\" a2=6964202D75\n";
const ACCESS: &str =
    "192.0.2.1 - - [02/Mar/2026:10:00:00 +0000] \"GET /tmui/..;/read?f=1 HTTP/1.1\" 200 5\n";
const TRAIL: &str = r#"{"Records":[{"eventSource":"s3","eventName":"Get"},{"eventSource":"iam","eventName":"Stop"}]}"#;

#[test]
fn a_rule_that_matches_anything_fires_only_on_its_own_log() {
    let channel = |name| json!({"EventID": 1, "Channel": name}).to_string();
    let logs = [
        (
            "",
            "app.jsonl",
            r#"{"app":"payroll","query":"select 1","EventID":"pay-7"}"#,
        ),
        ("", "notes.txt", "report generated\n"),
        (
            "product: zeek, service: rdp",
            "a.json",
            r#"{"id.orig_h":"192.0.2.1","security_protocol":"RDP"}"#,
        ),
        ("product: aws, service: cloudtrail", "a.json", TRAIL),
        (
            "product: azure, service: signinlogs",
            "Azure/SignInLogs-2.json",
            r#"{"a":1}"#,
        ),
        (
            "service: apache",
            "log/apache2/error.log",
            "[core] segfault\n",
        ),
        ("category: webserver", "a.log", ACCESS),
        (
            "category: proxy",
            "a.json",
            r#"{"c-uri":"http://a.example/","cs-method":"GET"}"#,
        ),
        (
            "category: dns",
            "a.json",
            r#"{"query":"a.example","record_type":"A"}"#,
        ),
        ("product: linux, service: auditd", "a.log", AUDIT),
        (
            "product: linux, service: sshd",
            "a.log",
            "Mar  2 10:00:00 web1 sshd[1]: hello\n",
        ),
        (
            "product: linux, category: process_creation",
            "syslog",
            LINUX,
        ),
        (
            "product: windows, category: process_creation",
            "a.json",
            &channel(SYSMON),
        ),
        (
            "product: windows, service: lsa-server",
            "a.json",
            &channel("Microsoft-Windows-LSA/Operational"),
        ),
        (
            "product: windows, service: appxpackaging-om",
            "a.json",
            &channel("Microsoft-Windows-AppxPackaging/Operational"),
        ),
    ];
    for (own, name, text) in logs {
        let events = events(name, text);
        for (logsource, ..) in logs.iter().filter(|(logsource, ..)| !logsource.is_empty()) {
            let fired = fires(logsource, "s: {absent: 1}, condition: not s", &events);
            assert_eq!(fired, *logsource == own, "{logsource} on {text}");
        }
    }
}

#[test]
fn fields_have_the_names_that_public_rules_use() {
    let log = |record: serde_json::Value| events("a.json", &record.to_string());
    let created =
        log(json!({"EventID": 12, "Channel": SYSMON, "EventType": "CreateKey", "Empty": null}));
    assert!(selects(
        "category: registry_add",
        "Empty|exists: true, Other|exists: false",
        &created
    ));
    assert!(!selects(
        "category: registry_delete",
        "EventID: 12",
        &created
    ));
    let audited =
        log(json!({"EventID": 4688, "Channel": "Security", "MandatoryLabel": "S-1-16-12288"}));
    assert!(selects(
        "category: process_creation",
        "IntegrityLevel: High",
        &audited
    ));
    let system =
        json!({"EventID": 1116, "Channel": "Microsoft-Windows-Windows Defender/Operational"});
    let defender = log(
        json!({"Event": {"System": system, "EventData": {"Feature Name": "a", "Threat Name": "b"}}}),
    );
    assert!(selects(
        "category: antivirus",
        "Feature_Name: a, Signature: b",
        &defender
    ));
    assert!(selects(
        "category: webserver",
        "cs-uri-query|contains|all: [/tmui/, f=1]",
        &events("a", ACCESS)
    ));
    assert!(selects(
        "product: linux",
        "type: EXECVE, a0: sh, a2: id -u",
        &events("a", AUDIT)
    ));
    assert!(selects(
        "product: aws",
        "eventSource: iam, eventName: Stop",
        &events("a", TRAIL)
    ));
    assert!(!selects(
        "product: aws",
        "eventSource: s3, eventName: Stop",
        &events("a", TRAIL)
    ));
    for line in [
        &format!("<134>{LINUX}"),
        LINUX.split_once("sysmon: ").unwrap().1,
    ] {
        assert!(selects(
            "category: process_creation",
            "Image: /bin/sh",
            &events("a", line)
        ));
    }
    let linux = events("syslog", LINUX);
    assert!(selects(
        "category: process_creation",
        r#"CommandLine: 'sh -c "a && b"'"#,
        &linux
    ));
    assert_eq!(linux[0].time.unwrap().to_string(), "2026-03-02T10:00:00.5Z");
}

#[test]
fn the_exports_of_evtxecmd_and_winlogbeat_read_as_the_log_itself() {
    let data = json!([{"@Name": "Image", "#text": "a.exe"}, {"@Name": "ProcessId", "#text": "7"}, {"@Name": "RuleName"}]);
    let payload = json!({"EventData": {"Data": data}}).to_string();
    let winlog = |data| json!({"event_id": "1", "channel": SYSMON, "computer_name": "PC1", "event_data": data});
    let time = "2026-03-02T10:00:00Z";
    for export in [
        json!({"EventId": 1, "Channel": SYSMON, "Computer": "PC1", "ProcessId": 4, "TimeCreated": time, "Payload": payload}),
        json!({"@timestamp": time, "winlog": winlog(json!({"Image": "a.exe", "ProcessId": "7"}))}),
        json!({"_source": {"@timestamp": time, "winlog": winlog(json!({})), "process": {"executable": "a.exe", "pid": 7}}}),
    ] {
        let events = events("out.json", &export.to_string());
        let logsource = "product: windows, category: process_creation";
        assert!(
            selects(logsource, "Image: a.exe, Computer: PC1", &events),
            "{events:?}"
        );
        assert_eq!(
            (events[0].get("ProcessId"), events[0].time),
            (Some("7"), time.parse().ok())
        );
    }
}
