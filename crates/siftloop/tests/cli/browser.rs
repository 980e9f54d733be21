//! The report in Chromium, for each outcome. The agents and the rewriters are scripts.

use serde_json::{Value, json};

use crate::reporting::{Looped, script, succeed};

const WAITING: &str = "^The edits are not in your files. They would change CLAUDE.md";

impl Looped {
    /// A noisy agent that reports a price.
    fn tickets(cases: u32) -> Self {
        Self::written_by("tickets.sh", cases)
    }

    fn change(&self, file: &str, change: impl Fn(String) -> String) {
        testkit::write(self.home(), file, &change(self.read(file)));
    }

    /// Runs these checks of `checks.js` on the page in the store.
    fn browse(&self, checks: &str, summary: &Value, [outcome, files, next]: [&str; 3]) {
        let expected =
            json!({"summary": summary, "outcome": outcome, "files": files, "next": next});
        let modules = testkit::repository().join(".tools/browser/node_modules");
        let mut node = testkit::command("node", self.home());
        node.env("NODE_PATH", modules).arg(script("browser.js"));
        succeed(node.args([checks, ".siftloop/report.html", &expected.to_string()]));
    }
}

#[test]
#[ignore = "make test-full"]
fn full_a_proven_page_leads_to_what_remains_and_to_the_cited_line() {
    let suite = Looped::not_yet();
    let techniques = [
        1003, 1005, 1012, 1016, 1018, 1021, 1027, 1033, 1036, 1040, 1041, 1046, 1047, 1049,
    ];
    let techniques = json!(techniques.map(|id| format!("T{id}")));
    suite.change("keys/train-2.json", |key| {
        key.replace("]}", &format!("], \"techniques\": {techniques}}}"))
    });
    let summary = suite.json("loop");
    let checks = "firstScreen,trainScore,remainder,failures,evidence,theme,phone,keyboard";
    suite.browse(
        checks,
        &summary,
        ["proven", "^The edits are in your files", "commit it"],
    );
}

#[test]
#[ignore = "make test-full"]
fn full_the_page_of_a_noisy_paid_agent_can_be_explored_and_shared() {
    let suite = Looped::tickets(60);
    suite.change("siftloop.yaml", |it| it + "apply: ask\n");
    let summary = suite.json("loop --yes --max-runs 300");
    assert!(summary["cost_usd"].as_f64() > Some(1.0));
    let checks = "firstScreen,trainScore,remainder,sorting,sideBySide,address,phone,keyboard";
    suite.browse(
        checks,
        &summary,
        ["proven", WAITING, "run siftloop apply to adopt"],
    );
}

#[test]
#[ignore = "make test-full"]
fn full_the_page_of_a_loop_for_cost_leads_with_the_saving() {
    let suite = Looped::tickets(60);
    let rules = ["invoices", "refunds", "outages", "shipping"]
        .map(|it| format!("Send {it} to their own team.\n"));
    let filler = String::from_iter(
        (0..6).map(|n| format!("\n## Note {n}\n\n{}\n", "Be kind to all. ".repeat(30))),
    );
    suite.change("agent/CLAUDE.md", |_| {
        format!("# Support\n\n{}{filler}", rules.concat())
    });
    suite.change("siftloop.yaml", |it| {
        it + "apply: ask\nobjective: cost\nmargin: 0.2\n"
    });
    let summary = suite.json("loop --yes --max-runs 400");
    let (page, saving) = (suite.read(".siftloop/report.html"), &summary["saving"]);
    for words in [
        "proven to cost less and to lose under 20 points".to_owned(),
        format!("−{:.1}%", saving["percent"].as_f64().unwrap()),
        format!(
            "${:.2} a thousand runs",
            saving["usd_per_1000_runs"].as_f64().unwrap()
        ),
        format!("after {} runs", saving["break_even_runs"]),
    ] {
        assert!(page.contains(&words), "{words}");
    }
    suite.browse(
        "firstScreen,trainScore,phone",
        &summary,
        ["proven", WAITING, "run siftloop apply to adopt"],
    );
}

#[test]
#[ignore = "make test-full"]
fn full_an_unproven_page_gives_the_chance_and_the_advice() {
    let suite = Looped::tickets(24);
    let summary = suite.json("loop --yes --max-runs 45");
    let advice = match summary["advice"].as_str().unwrap() {
        "adopt" => "Adopt the edits, as likely but unproven: run siftloop apply",
        "test_further" => "Test the edits further",
        _ => "Discard the edits",
    };
    suite.browse(
        "firstScreen,trainScore,phone",
        &summary,
        ["unproven", WAITING, advice],
    );
}

#[test]
#[ignore = "make test-full"]
fn full_a_regressed_page_says_not_to_adopt_the_edits() {
    let suite = Looped::not_yet();
    // The edit mends the train cases, whose addresses these are not, and breaks the held-out ones.
    suite.change("agent.sh", |it| {
        let held_out = "[ $((${line##*.} % 3)) = 1 ] && flip=-v\nif grep -q $flip beacons";
        let rules = r#"if grep -q beacons "$SIFTLOOP_ARTIFACTS/CLAUDE.md""#;
        it.replace(
            rules,
            &held_out.replace(
                "if grep",
                r#"if tr -d '\n' <"$SIFTLOOP_ARTIFACTS/CLAUDE.md" | grep"#,
            ),
        )
    });
    let summary = suite.json("loop");
    suite.browse(
        "firstScreen,trainScore,phone",
        &summary,
        ["regressed", WAITING, "Do not adopt"],
    );
}

#[test]
#[ignore = "make test-full"]
fn full_pages_without_a_result_say_that_nothing_has_changed() {
    let suite = Looped::tickets(24);
    testkit::write(
        suite.home(),
        "rewrite.jq",
        r#".content + "Never route invoices (\(.rejected | length)).""#,
    );
    let unchanged = "^Your files are unchanged";
    suite.json("score --yes --max-runs 20");
    suite.json("report");
    suite.browse(
        "firstScreen,phone",
        &Value::Null,
        ["measured", unchanged, "Run siftloop loop"],
    );

    let summary = suite.json("loop --yes --max-runs 40");
    suite.browse(
        "firstScreen,trainScore,phone",
        &summary,
        ["unchanged", unchanged, "Look at the failures"],
    );
}

#[test]
#[ignore = "make test-full"]
fn full_an_unfinished_page_says_how_to_resume() {
    let suite = Looped::tickets(24);
    // The service goes down once a second rule has been added.
    let outage = "[ $(grep -c Send \"$SIFTLOOP_ARTIFACTS/CLAUDE.md\") -ge 3 ] && touch \"$0.down\"\n[ -e \"$0.down\" ] && exit 75\n";
    let flag = suite.home().join("service").display().to_string();
    suite.change("agent.sh", |it| outage.replace("$0", &flag) + &it);
    assert_eq!(suite.code("loop --yes --max-runs 200"), Some(3));
    suite.json("report");
    suite.browse(
        "firstScreen,trainScore,phone",
        &Value::Null,
        ["unfinished", WAITING, "It resumes"],
    );
}
