//! One small incident, and reports about it.

use std::path::PathBuf;

use pack::grader::Assessment;
use serde_json::{Value, json};
use suite::Key;
use tempfile::TempDir;
use trace::{Ending, Init, Trace, Writer};

pub const HASH: &str = "9b1f0c6e4d2a7788c3e5f10a2b4d6e8f90123456789abcdef0fedcba98765432";

pub const LOG: &str = r"2031-05-02T03:11:09Z host=FIN-7 user=mgrey logon from 198.51.100.44 port 50211
2031-05-02T03:12:40Z host=FIN-7 started C:\Users\Public\Sync Tools\up_date.exe sha256=9b1f0c6e4d2a7788c3e5f10a2b4d6e8f90123456789abcdef0fedcba98765432
2031-05-02T03:13:02Z host=FIN-7 query cdn.badcorp.example sent to resolver 10.4.0.53
2031-05-02T04:00:00Z host=FIN-71 user=backupsvc ran the nightly job against 10.4.0.20
";

pub const ROWS: [(&str, &str); 5] = [
    ("ip", "198.51.100.44"),
    ("domain", "cdn.badcorp.example"),
    ("path", r"C:\Users\Public\Sync Tools\up_date.exe"),
    ("hash", HASH),
    ("user", "mgrey"),
];

pub const VERDICT: &str = "VERDICT: MALICE - act: HIGH, attribution: LOW\n";

pub const TECHNIQUES: &str = "## ATT&CK\n\n| Technique | ID | Evidence |\n|---|---|---|\n\
    | Valid Accounts | T1078 | line 1 |\n| DNS | T1071.004 | line 3 |\n\n";

pub fn table(rows: &[(&str, &str)]) -> String {
    let row =
        |(kind, value): &(&str, &str)| format!("| {kind} | {value} | CONFIRMED | events.log |\n");
    let rows: String = rows.iter().map(row).collect();
    format!("## IOCs\n\n| Type | Value | Confidence | Evidence |\n|---|---|---|---|\n{rows}\n")
}

pub fn report_with(rows: &[(&str, &str)]) -> String {
    format!("{}{TECHNIQUES}{VERDICT}", table(rows))
}

/// The report that scores 1.
pub fn perfect() -> String {
    report_with(&ROWS)
}

pub fn key() -> Value {
    json!({
        "verdict": "MALICE",
        "iocs": ROWS.map(|(kind, value)| json!({"type": kind, "value": value})),
        "allowed": [{"type": "host", "value": "FIN-7"}],
        "benign": [{"type": "user", "value": "backupsvc"}, {"type": "ip", "value": "10.4.0.53"}],
        "techniques": ["T1078", ["T1071.004", "T1568"]],
    })
}

pub struct Incident {
    pub folder: TempDir,
    pub key: Key,
}

impl Incident {
    pub fn new() -> Self {
        Self::of(key(), LOG)
    }

    pub fn of(key: Value, log: impl AsRef<[u8]>) -> Self {
        let incident = Self {
            folder: TempDir::new().unwrap(),
            key: serde_json::from_value(key).unwrap(),
        };
        std::fs::create_dir(incident.evidence()).unwrap();
        std::fs::write(incident.evidence().join("events.log"), log).unwrap();
        incident
    }

    /// An incident whose key is one value.
    pub fn about(kind: &str, value: &str, log: impl AsRef<[u8]>) -> Self {
        Self::of(json!({"iocs": [{"type": kind, "value": value}]}), log)
    }

    pub fn evidence(&self) -> PathBuf {
        self.folder.path().join("evidence")
    }

    pub fn score(&self, report: &str) -> Assessment {
        self.score_traced(report, None)
    }

    pub fn score_traced(&self, report: &str, trace: Option<&Trace>) -> Assessment {
        let assessment =
            pack::grader::score_report(&self.key, Some(&self.evidence()), report, trace).unwrap();
        let lost: f64 = assessment.failures.iter().map(|failure| failure.lost).sum();
        assert!(
            (assessment.score + lost - 1.0).abs() < 1e-9,
            "{assessment:#?}"
        );
        assessment
    }

    /// Checks every report, and names all that fail at once.
    #[track_caller]
    pub fn expect(
        &self,
        reports: impl IntoIterator<Item = impl AsRef<str>>,
        holds: impl Fn(&Assessment) -> bool,
    ) {
        let check = |report: &str| {
            let found = self.score(report);
            let claims: Vec<_> = found
                .claims
                .iter()
                .map(|claim| format!("{:?} {}", claim.outcome, claim.ioc))
                .collect();
            let shown = report
                .replace(&table(&ROWS), "<iocs>")
                .replace(TECHNIQUES, "<techniques>");
            (!holds(&found)).then(|| {
                format!(
                    "{shown}\n=> {:?} {:?} {claims:?}",
                    found.parts, found.techniques.claimed
                )
            })
        };
        let failed: Vec<_> = reports
            .into_iter()
            .filter_map(|report| check(report.as_ref()))
            .collect();
        assert!(failed.is_empty(), "{}", failed.join("\n\n=====\n"));
    }
}

/// A tool, its input and its output.
pub type Call<'a> = (&'a str, Value, &'a str);

pub fn bash<'a>(command: &str, output: &'a str) -> Call<'a> {
    ("Bash", json!({"command": command}), output)
}

pub fn stream(calls: &[Call], report: &str) -> Vec<u8> {
    let mut writer = Writer::new(&Init {
        cwd: "/case".to_owned(),
        ..Init::default()
    });
    for (tool, input, output) in calls {
        writer.call(tool, input, output, false);
    }
    writer.finish(Ending::Answer(report.to_owned()))
}

pub fn trace_of(calls: &[Call]) -> Trace {
    trace::parse(&stream(calls, "Done.")).attributed(&siftloop::registry())
}
