//! The caps on runs and on money, over several workers.

use serde_json::json;
use testkit::{Reply, Server};

use crate::cluster::{Cluster, until};
use crate::{A_DOLLAR, said};

#[test]
fn the_cap_on_runs_holds_across_workers() {
    let cluster = Cluster::start();
    cluster.write_suite(A_DOLLAR);
    let config = cluster.machine("main").join("siftloop.yaml");
    std::fs::write(
        &config,
        std::fs::read_to_string(&config)
            .unwrap()
            .replace("kind:", "paid: true, kind:"),
    )
    .unwrap();
    let workers = ["one", "two"].map(|name| cluster.worker(name, &[]));
    cluster
        .siftloop("main", "run --repeats 10 --jobs 4 --max-runs 5 --yes")
        .exit_code();
    assert_eq!(said(&workers, "started"), 5);
}

/// A suite whose agent never stops calling tools, on a scripted model whose every reply costs a dollar.
fn spendthrift(cluster: &Cluster, limit: u32, command: &'static str) -> Server {
    let server = Server::start(move |_| Reply::bash(command));
    cluster.configure(
        &format!(
            "agent: {{kind: openai, model: m, base_url: '{}/v1', paid: true}}\nprices: {{m: {{input: 0, output: 20000}}}}\nlimits: {{usd: {limit}}}",
            server.url()
        ),
        &[json!({"id": "a", "prompt": "Go on.", "answer": {"exact": "no"}, "split": "train"})],
    );
    server
}

#[test]
fn the_cap_on_money_holds_across_workers() {
    let cluster = Cluster::start();
    // In the first, one run could spend more than the cap. In the second, runs share it.
    for (limit, cap, least_runs) in [(10, 5, 1), (3, 20, 7)] {
        let server = spendthrift(&cluster, limit, "sleep 0.2");
        let workers =
            ["one", "two", "three"].map(|name| cluster.worker(&format!("{name}-{cap}"), &[]));
        let mut run = cluster.siftloop(
            "main",
            &format!("run --repeats 30 --jobs 6 --max-usd {cap} --yes"),
        );
        assert_eq!(run.exit_code(), Some(1));
        assert_eq!(server.requests().len(), cap);
        assert_eq!(run.said(&format!("The budget is spent (${cap}.00)")), 1);
        assert!(said(&workers, "started") >= least_runs);
        let busy = workers.iter().filter(|it| it.said("started") > 0).count();
        assert!(busy >= least_runs.min(2), "{busy}");
    }
}

#[test]
fn the_money_of_a_lost_worker_is_not_spent_again() {
    let cluster = Cluster::start();
    let server = spendthrift(&cluster, 10, "sleep 2");
    let mut first = cluster.worker("one", &[]);
    let mut run = cluster.siftloop("main", "run --max-usd 6 --yes");
    until("the run has spent some", || server.requests().len() >= 2);
    first.kill();
    let (spent, _second) = (server.requests().len(), cluster.worker("two", &[]));

    assert_eq!(run.exit_code(), Some(1));
    assert_eq!(
        (
            server.requests().len(),
            run.said("The budget is spent ($6.00)")
        ),
        (spent, 1)
    );
}
