//! Text formats, and plain files.

use evidence::{At, Encoding, Format, ProblemKind};

use crate::{assert_fields, gzip, read, utf16, whole, write};

const NESTED: &str = r##"{"Event":{"#attributes":{"xmlns":"urn:x"},"System":{"Provider":{"#attributes":{"Name":"Service Control Manager"}},"EventID":{"#attributes":{"Qualifiers":16384},"#text":7045},"TimeCreated":{"#attributes":{"SystemTime":"2031-04-17T09:30:12.5Z"}},"Channel":"System","Computer":"WS-12","Security":null},"EventData":{"Service Name":"updsvc","Data":{"#text":["a","b"]}},"UserData":{"Cleared":{"SubjectUserName":"kim"}}}}"##;
const FLAT: &str = r#"{"TimeCreated":"2031-04-17 09:30:12","EventID":1,"Image":"C:\\Tools\\é.exe","process":{"pid":7}}"#;

#[test]
fn a_nested_windows_event_gets_the_names_that_sigma_uses() {
    let (format, events, _) = read("system.jsonl", NESTED);
    assert_eq!(format, Format::JsonLines);
    let expected = [
        ("Provider_Name", "Service Control Manager"),
        ("EventID", "7045"),
        ("Channel", "System"),
        ("Computer", "WS-12"),
        ("ServiceName", "updsvc"),
        ("SubjectUserName", "kim"),
    ];
    assert_fields(&events[0], &expected);
    let json = serde_json::to_value(&events[0]).unwrap();
    assert_eq!(json["time"], "2031-04-17T09:30:12.5Z");
    assert_eq!(json["fields"]["Data"], serde_json::json!(["a", "b"]));
    assert!(!json.to_string().contains("urn:x"));
}

#[test]
fn a_log_reads_alike_however_it_was_saved() {
    let clean = format!("{FLAT}\n{NESTED}\n");
    let (_, expected, _) = read("log", &clean);
    assert_fields(
        &expected[0],
        &[("Image", r"C:\Tools\é.exe"), ("process.pid", "7")],
    );
    let variants = [
        format!("\u{feff}{clean}").into_bytes(),
        clean.replace('\n', "\r\n").into_bytes(),
        format!("{clean}\n \n").into_bytes(),
        clean.trim_end().into(),
        utf16(&format!("\u{feff}{}", clean.replace('\n', "\r\n"))),
        gzip(&clean),
    ];
    for variant in variants {
        assert_eq!(
            read("log", variant),
            (Format::JsonLines, expected.clone(), vec![])
        );
    }
}

#[test]
fn a_bad_line_costs_that_line_and_a_cut_one_is_reported_as_cut() {
    let (_, events, problems) = read("log", format!("{FLAT}\n{{\"a\": \n{FLAT}\n{}", &FLAT[..30]));
    assert_eq!(
        Vec::from_iter(events.iter().map(|event| event.index)),
        [1, 3]
    );
    let located = Vec::from_iter(problems.iter().map(|problem| (problem.at, problem.kind)));
    assert_eq!(
        located,
        [
            (At::Line(2), ProblemKind::Damaged),
            (At::Line(4), ProblemKind::Cut)
        ]
    );
}

#[test]
fn an_endless_line_is_skipped_and_reported() {
    let (_, events, problems) = read("log", format!("{FLAT}\n{}\n{FLAT}\n", "x".repeat(17 << 20)));
    assert_eq!(events.len(), 2);
    assert_eq!(
        problems[0].to_string(),
        "log is damaged at line 2: the line is longer than 16 MiB"
    );
}

#[test]
fn a_json_array_is_read_record_by_record() {
    let array = format!("[\n  {FLAT},\n  {{\"note\": \"a }} \\\" {{\"}}\n]");
    let (format, events, problems) = read("log.json", &array);
    assert_eq!((format, events.len(), problems.len()), (Format::Json, 2, 0));
    assert_fields(&events[1], &[("note", "a } \" {")]);
    let (_, events, problems) = read("log.json", array.trim_end_matches(']'));
    assert_eq!((events.len(), problems[0].kind), (2, ProblemKind::Cut));
}

#[test]
fn volatility_children_become_rows() {
    let tree = r#"[{"PID": 4, "CreateTime": "2031-04-17T09:00:00+00:00", "__children": [
        {"PID": 8, "__children": [{"PID": 12, "__children": []}]}, {"PID": 16, "__children": []}]}]"#;
    let (format, events, _) = read("windows.pstree.json", tree);
    assert_eq!(format, Format::Volatility);
    assert_eq!(
        Vec::from_iter(events.iter().filter_map(|row| row.get("PID"))),
        ["4", "8", "12", "16"]
    );
    assert_fields(&events[3], &[("plugin", "pstree")]);
    assert_eq!(events[0].time.unwrap().to_string(), "2031-04-17T09:00:00Z");
}

#[test]
fn an_auth_log_names_users_addresses_and_commands() {
    let log = "Apr  7 09:30:12 web1 sshd[71]: Failed password for invalid user x from 192.0.2.1 port 1 from 203.0.113.7 port 4242 ssh2\n\
        2031-04-17T11:30:12.25+02:00 web1 sudo:      kim : TTY=pts/0 ; PWD=/tmp ; USER=root ; COMMAND=/bin/sh -c id\n";
    let (format, events, _) = read("auth.log", log);
    assert_eq!(format, Format::AuthLog);
    assert_fields(
        &events[0],
        &[
            ("program", "sshd"),
            ("pid", "71"),
            ("src_ip", "203.0.113.7"),
            ("outcome", "Failed"),
        ],
    );
    assert_eq!(events[0].time, None, "the line has no year");
    assert_fields(
        &events[1],
        &[
            ("user", "kim"),
            ("target_user", "root"),
            ("command", "/bin/sh -c id"),
        ],
    );
    assert_eq!(
        events[1].time.unwrap().to_string(),
        "2031-04-17T09:30:12.25Z"
    );
}

#[test]
fn an_access_log_gets_the_w3c_names() {
    let line = r#"203.0.113.7 - - [17/Apr/2031:11:30:12 +0200] "GET /up.php?c=cat /etc/passwd HTTP/1.1" 200 31 "-" "curl \"8\"""#;
    let (format, events, _) = read("access.log", line);
    assert_eq!(format, Format::AccessLog);
    let expected = [
        ("c-ip", "203.0.113.7"),
        ("cs-uri-stem", "/up.php"),
        ("cs-uri-query", "c=cat /etc/passwd"),
        ("sc-status", "200"),
    ];
    assert_fields(&events[0], &expected);
    assert_eq!(events[0].get("cs-referer"), None);
    assert_eq!(events[0].time.unwrap().to_string(), "2031-04-17T09:30:12Z");
}

#[test]
fn both_plaso_layouts_have_times() {
    let dynamic = "datetime,timestamp_desc,message\n2031-04-17T09:30:12+00:00,Creation Time,\"a, b\"\nshort\n";
    let l2t = "date,time,timezone,MACB,message\n04/17/2031,09:30:12,UTC,...B,\"a, b\"\nshort\n";
    for csv in [dynamic, l2t] {
        let (format, events, problems) = read("timeline.csv", csv);
        assert_eq!((format, problems[0].at), (Format::PlasoCsv, At::Line(3)));
        assert_fields(&events[0], &[("message", "a, b")]);
        assert_eq!(events[0].time.unwrap().to_string(), "2031-04-17T09:30:12Z");
    }
}

#[test]
fn a_stray_quote_in_a_plaso_message_stays_in_its_row() {
    let csv = "datetime,timestamp_desc,message\n-,Run,\"C:\\a.exe\" -x\n-,Run,\"open\n-,Run,\"a \"\"b\"\"\"\n";
    let (_, events, _) = read("timeline.csv", csv);
    let messages = Vec::from_iter(events.iter().filter_map(|row| row.get("message")));
    assert_eq!(messages, [r#""C:\a.exe" -x"#, "\"open", r#"a "b""#]);
}

#[test]
fn a_bodyfile_marks_deleted_files() {
    let (format, events, _) = read(
        "fs.body",
        "0|/tmp/a|b.sh (deleted)|14|r/rrw-------|0|0|53|0|1337961554|0|0\n",
    );
    assert_eq!(format, Format::Bodyfile);
    let expected = [
        ("name", "a|b.sh"),
        ("deleted", "true"),
        ("size", "53"),
        ("modified", "2012-05-25T15:59:14Z"),
    ];
    assert_fields(&events[0], &expected);
    assert_eq!(events[0].get("created"), None);
}

#[test]
fn a_plain_file_has_its_hashes_and_lines() {
    let (format, events, _) = read("note", "abc");
    assert_eq!(format, Format::Text);
    let expected = [
        ("size", "3"),
        ("md5", "900150983cd24fb0d6963f7d28e17f72"),
        ("sha1", "a9993e364706816aba3e25717850c26c9cd0d89d"),
        (
            "sha256",
            "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad",
        ),
    ];
    assert_fields(&events[0], &expected);
    assert_fields(&events[1], &[("message", "abc")]);
}

#[test]
fn strings_are_found_in_both_encodings_and_across_reads() {
    let folder = tempfile::tempdir().unwrap();
    let content = [
        &vec![1; 65533][..],
        b"across\x01abc\x01\x01",
        &utf16("wide one"),
    ]
    .concat();
    let found = whole(evidence::strings(
        &write(folder.path(), "a.bin", content),
        4,
    ));
    let found = Vec::from_iter(
        found
            .iter()
            .map(|found| (found.offset, found.encoding, found.text.as_str())),
    );
    assert_eq!(
        found,
        [
            (65533, Encoding::Ascii, "across"),
            (65545, Encoding::Utf16le, "wide one")
        ]
    );
}

#[test]
fn a_folder_is_read_in_the_order_of_its_names() {
    let folder = tempfile::tempdir().unwrap();
    write(folder.path(), "b/second.jsonl", FLAT);
    write(folder.path(), "a.jsonl", FLAT);
    std::os::unix::fs::symlink("gone", folder.path().join("dangling")).unwrap();
    std::os::unix::fs::symlink(".", folder.path().join("loop")).unwrap();
    std::os::unix::fs::symlink("a.jsonl", folder.path().join("link")).unwrap();
    let names = |path: &std::path::Path| {
        let files = evidence::files(path).unwrap();
        Vec::from_iter(files.iter().map(|file| file.name.to_string()))
    };
    assert_eq!(names(folder.path()), ["a.jsonl", "b/second.jsonl", "link"]);
    assert_eq!(names(&folder.path().join("link")), ["link"]);
    assert_eq!(names(&folder.path().join("loop")), names(folder.path()));
    let error = evidence::files("/dev/null".as_ref()).unwrap_err();
    assert!(error.to_string().contains("not a regular file"), "{error}");
}

#[test]
fn a_gzipped_file_has_its_own_hashes_and_the_strings_of_its_content() {
    let folder = tempfile::tempdir().unwrap();
    let file = write(folder.path(), "a.gz", gzip("\0\0beacon_sleep".repeat(50)));
    let md5 = evidence::hashes(&file).unwrap().md5;
    assert_fields(
        &whole(file.events())[0],
        &[("strings", "beacon_sleep"), ("md5", &md5)],
    );
}

#[test]
fn a_record_that_is_too_deep_or_too_wide_costs_only_itself() {
    let deep = format!(r#"{{"a": {}0{}}}"#, "[".repeat(200), "]".repeat(200));
    let wide = format!(r#"{{"{}": [{}0]}}"#, "a".repeat(250), "0,".repeat(600_000));
    for good in [FLAT, r#"{"PID": 4, "__children": []}"#] {
        let (_, events, problems) = read("log", format!("{good}\n{deep}\n{wide}\n{good}\n"));
        assert_eq!((events.len(), problems.len()), (2, 2));
        assert!(problems[0].message.contains("recursion limit"));
        assert!(problems[1].message.contains("too many values"));
    }
}
