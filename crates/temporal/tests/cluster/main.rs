//! The real binary against a real Temporal server.

mod agents;
mod budget;
mod cluster;

use std::time::Duration;

use cluster::{Cluster, Process, plain_siftloop, until};
use runner::{Executor, Runner};
use serde_json::{Value, json};
use suite::{Purpose, Status, Suite};
use temporalio_client::envconfig::{DataSource, LoadClientConfigProfileOptions};

/// An agent's last line of stream-json, which says that the run cost a dollar.
const A_DOLLAR: &str = r#"echo '{"type":"system","subtype":"init"}'
echo '{"type":"result","subtype":"success","is_error":false,"result":"done","total_cost_usd":1}'"#;

fn said(workers: &[Process], text: &str) -> usize {
    workers.iter().map(|worker| worker.said(text)).sum()
}

#[test]
fn a_loop_that_loses_a_worker_and_the_server_decides_as_a_local_one() {
    let mut cluster = Cluster::start();
    cluster
        .siftloop("main", "forge --json --out . --cases 30 --seed 12")
        .results();
    cluster.copy("alone", &[]);
    let mut workers = ["one", "two"].map(|name| cluster.worker(name, &[]));
    let mut remote = cluster.siftloop("main", "loop --json");

    let mut reach = |workers: &[Process], runs| {
        until("the loop is under way", || {
            assert!(
                remote.is_running(),
                "the loop ended too early to be disturbed"
            );
            said(workers, "started") >= runs
        });
    };
    reach(&workers, 10);
    workers[0].kill();
    reach(&workers, 30);
    cluster.restart_server();
    let remote = remote.results().remove(0);
    let local = cluster
        .run(plain_siftloop(), "alone", "loop --json")
        .results()
        .remove(0);

    assert!(local["kept"].as_u64() > Some(0), "{local}");
    for field in ["outcome", "gain", "interval", "runs", "rewrites", "kept"] {
        assert_eq!(remote[field], local[field], "{field}");
    }
    let [remote, local] = ["main", "alone"].map(|machine| decisions(&cluster, machine));
    assert_eq!(remote, local);
}

/// The ledger's rows, without what depends on the clock.
fn decisions(cluster: &Cluster, machine: &str) -> Vec<Value> {
    fn timeless(value: &mut Value) {
        match value {
            Value::Object(fields) => {
                fields.retain(|name, _| name != "seconds" && !name.ends_with("_ms"));
                fields.values_mut().for_each(timeless);
            }
            Value::Array(items) => items.iter_mut().for_each(timeless),
            _ => {}
        }
    }
    let ledger =
        std::fs::read_to_string(cluster.machine(machine).join("ledger/ledger.jsonl")).unwrap();
    let decision = |line: &str| {
        let mut row: Value = serde_json::from_str(line).unwrap();
        timeless(&mut row);
        json!([row["kind"], row["body"]])
    };
    ledger.lines().map(decision).collect()
}

#[test]
fn a_run_goes_to_the_worker_with_its_evidence_and_large_files_arrive_whole() {
    let cluster = Cluster::start();
    cluster.write_suite("cat evidence/note $SIFTLOOP_ARTIFACTS/skills/big/data; head -c 3000000 /dev/urandom | base64");
    // Hashes do not compress, so these instructions do not fit one message either.
    let data = String::from_iter(
        (0..70_000_u32).map(|number| format!("{}\n", suite::Digest::of(number.to_le_bytes()))),
    );
    testkit::write(
        &cluster.machine("main"),
        "agent/skills/big/SKILL.md",
        "---\nname: big\ndescription: Big.\n---\n",
    );
    testkit::write(&cluster.machine("main"), "agent/skills/big/data", &data);
    let workers = [
        cluster.worker("has-a", &["dataset/b"]),
        cluster.worker("has-b", &["dataset/a"]),
    ];

    let runs = cluster.siftloop("main", "run --json").results();
    assert_eq!(runs.len(), 2);
    for ((run, id), worker) in runs.iter().zip(["a", "b"]).zip(&workers) {
        let path = std::path::Path::new(run["trace"].as_str().unwrap());
        let trace = std::fs::read_to_string(path).unwrap();
        assert!(
            trace.starts_with(&format!("evidence of {id}\n{data}"))
                && trace.len() > data.len() + 4_000_000
        );
        let original = cluster
            .machine(&format!("has-{id}/.siftloop/blobs"))
            .join(path.file_name().unwrap());
        assert!(trace == std::fs::read_to_string(original).unwrap());
        assert_eq!(
            (worker.said("started"), &run["sandboxed"]),
            (1, &json!(true))
        );
    }
}

#[test]
fn a_lost_worker_costs_one_attempt_which_is_charged() {
    let cluster = Cluster::start();
    cluster.write_suite(&format!("sleep 8\n{A_DOLLAR}"));
    let mut first = cluster.worker("one", &[]);
    let run = cluster.siftloop("main", "run --json --case a");
    until("the run has started", || first.said("started") == 1);
    first.kill();
    let second = cluster.worker("two", &[]);

    let run = run.results().remove(0);
    assert_eq!(
        (&run["status"], &run["cost_usd"], second.said("started")),
        (&json!("completed"), &json!(2.0), 1)
    );
}

#[test]
fn a_run_that_ends_while_the_server_is_away_is_not_paid_for_twice() {
    let mut cluster = Cluster::start();
    cluster.write_suite(&format!("sleep 8\n{A_DOLLAR}"));
    let mut workers = ["one", "two"].map(|name| cluster.worker(name, &[]));
    let run = cluster.siftloop("main", "run --json --case a");
    until("the run has started", || said(&workers, "started") == 1);
    cluster.server.kill();
    until("the run has ended", || said(&workers, "completed") == 1);
    // Past the heartbeat timeout, so that the server gives the attempt up when it is back.
    std::thread::sleep(Duration::from_secs(20));
    cluster.restart_server();
    assert_eq!(run.results()[0]["cost_usd"], 1.0);
    assert_eq!(said(&workers, "started"), 1);

    // Nor when the orchestrator never got to store it, and its worker is gone.
    workers.iter_mut().for_each(Process::kill);
    let third = cluster.worker("three", &[]);
    cluster.copy("again", &[]);
    let run = cluster
        .siftloop("again", "run --json --case a")
        .results()
        .remove(0);
    assert_eq!(
        (&run["status"], third.said("started")),
        (&json!("completed"), 0)
    );
}

#[test]
fn an_early_stop_ends_the_runs_in_flight_and_starts_no_others() {
    let cluster = Cluster::start();
    cluster.write_suite("sleep 3600");
    let worker = cluster.worker("one", &[]);
    let suite = Suite::load(&cluster.machine("main"), &siftloop::registry()).unwrap();
    let store = suite.store().unwrap();
    let runner = Runner::offline(&suite, &store).unwrap();
    let profile = format!("[profile.default]\naddress = '{}'", cluster.address);
    let settings = LoadClientConfigProfileOptions::builder()
        .config_source(DataSource::Data(profile.into()))
        .disable_env(true);
    let mut executor = temporal::Remote::connect(
        &suite,
        &store,
        &runner::Gateway::new(&suite.config),
        settings.build(),
    )
    .unwrap();
    // One runs, one waits on the server, and one waits here.
    for repeat in 0..3 {
        let job = runner.job(&suite.cases[0], &suite.artifacts, &Purpose::Search, repeat);
        executor.submit(job.unwrap()).unwrap();
    }
    until("a run has started", || worker.said("started") == 1);

    let cut = executor.cancel().unwrap();
    assert!(
        !cut.is_empty() && cut.iter().all(|run| run.status == Status::Failed),
        "{cut:?}"
    );
    assert_eq!(
        (worker.said("started"), worker.said(": failed")),
        (cut.len(), cut.len())
    );
    assert!(executor.wait().unwrap().is_none());
}

#[test]
fn without_a_server_a_command_stops_as_for_any_outage() {
    let mut cluster = Cluster::start();
    cluster.write_suite("echo done");
    cluster.server.kill();
    for args in ["run", "worker"] {
        let mut command = cluster.siftloop("main", args);
        assert_eq!(
            (command.exit_code(), command.said("cannot reach Temporal")),
            (Some(3), 1)
        );
    }
}
