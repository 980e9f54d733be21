//! A real Temporal server on loopback, with workers, all in one temporary folder.

use std::fs::File;
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use serde_json::Value;

const SIFTLOOP: &str = env!("CARGO_BIN_EXE_siftloop-temporal");

/// The default build, which `make test-temporal` leaves beside this workspace's target folder.
pub fn plain_siftloop() -> PathBuf {
    Path::new(SIFTLOOP)
        .ancestors()
        .nth(3)
        .unwrap()
        .join("debug/siftloop")
}

/// A process that is killed when it is dropped.
pub struct Process {
    child: Child,
    logs: PathBuf,
}

impl Process {
    fn start(command: &mut Command, folder: &Path) -> Self {
        let logs = tempfile::tempdir_in(folder).unwrap().keep();
        let log = |name| File::create(logs.join(name)).unwrap();
        let child = command
            .stdout(log("out"))
            .stderr(log("err"))
            .spawn()
            .unwrap();
        Self { child, logs }
    }

    fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.logs.join(name)).unwrap()
    }

    /// How often it has printed `text`.
    pub fn said(&self, text: &str) -> usize {
        (self.read("out") + &self.read("err")).matches(text).count()
    }

    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    pub fn kill(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }

    pub fn exit_code(&mut self) -> Option<i32> {
        until("the command ends", || !self.is_running());
        self.child.wait().unwrap().code()
    }

    /// Its JSON lines, once it has ended well.
    pub fn results(mut self) -> Vec<Value> {
        assert_eq!(self.exit_code(), Some(0));
        self.read("out")
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            let log = self.read("err");
            eprintln!(
                "--- process {}\n{}",
                self.child.id(),
                &log[log.ceil_char_boundary(log.len().saturating_sub(1500))..]
            );
        }
    }
}

pub fn until(what: &str, mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(
            started.elapsed() < Duration::from_secs(600),
            "waited in vain until {what}"
        );
        std::thread::sleep(Duration::from_millis(50));
    }
}

pub struct Cluster {
    pub server: Process,
    pub address: String,
    folder: tempfile::TempDir,
}

fn start_server(folder: &Path, address: &str) -> Process {
    let program = testkit::repository().join(".tools/temporal/bin/temporal");
    assert!(program.exists(), "`make test-temporal` installs the server");
    let (ip, port) = address.split_once(':').unwrap();
    let mut command = testkit::command(program, folder);
    command.args([
        "server",
        "start-dev",
        "--headless",
        "--db-filename=temporal.db",
        "--ip",
        ip,
        "--port",
        port,
    ]);
    let mut server = Process::start(command.env("TEMPORAL_VERSION_CHECK_DISABLED", "1"), folder);
    until("the server is up", || {
        assert!(server.is_running());
        server.said("Temporal Server:") > 0
    });
    server
}

impl Cluster {
    pub fn start() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let address = TcpListener::bind("127.0.0.1:0")
            .unwrap()
            .local_addr()
            .unwrap()
            .to_string();
        Self {
            server: start_server(folder.path(), &address),
            address,
            folder,
        }
    }

    pub fn restart_server(&mut self) {
        self.server.kill();
        self.server = start_server(self.folder.path(), &self.address);
    }

    /// The folder of a machine. The orchestrator's is `main`.
    pub fn machine(&self, name: &str) -> PathBuf {
        let folder = self.folder.path().join(name);
        std::fs::create_dir_all(&folder).unwrap();
        folder
    }

    pub fn siftloop(&self, machine: &str, args: &str) -> Process {
        self.run(SIFTLOOP, machine, args)
    }

    pub fn run(&self, program: impl AsRef<Path>, machine: &str, args: &str) -> Process {
        let mut command = testkit::command(program.as_ref(), &self.machine(machine));
        command
            .args(args.split(' '))
            .env("TEMPORAL_ADDRESS", &self.address)
            .envs(["OPENAI_API_KEY", "GEMINI_API_KEY"].map(|it| (it, testkit::API_KEY)));
        Process::start(&mut command, self.folder.path())
    }

    /// Copies the orchestrator's suite to another machine, without what `rm -r` is given.
    pub fn copy(&self, machine: &str, without: &[&str]) {
        let copied = Command::new("cp")
            .arg("-R")
            .args([self.machine("main").join("."), self.machine(machine)])
            .status();
        let removed = Command::new("rm")
            .args(["-rf", ".siftloop"])
            .args(without)
            .current_dir(self.machine(machine))
            .status();
        assert!(copied.unwrap().success() && removed.unwrap().success());
    }

    /// A worker with one slot, no keys and no ledger.
    pub fn worker(&self, machine: &str, without: &[&str]) -> Process {
        self.copy(machine, &[&["dataset/keys", "ledger"], without].concat());
        let mut worker = self.siftloop(machine, "worker --jobs=1");
        until("the worker is up", || {
            assert!(worker.is_running());
            worker.said("holding") > 0
        });
        worker
    }

    /// A suite on `main` with these cases, and these further lines in its configuration.
    pub fn configure(&self, config: &str, cases: &[Value]) {
        self.write(
            "siftloop.yaml",
            &format!(
                "artifacts: agent\ncases: dataset/cases.jsonl\nkeys: dataset/keys\n{config}\n"
            ),
        );
        self.write("agent/CLAUDE.md", "Look closely.\n");
        self.write(
            "dataset/cases.jsonl",
            &String::from_iter(cases.iter().map(|it| format!("{it}\n"))),
        );
    }

    pub fn write(&self, name: &str, text: &str) {
        testkit::write(&self.machine("main"), name, text);
    }

    /// A suite on `main` with the cases `a` and `b`, whose agent is this shell script.
    pub fn write_suite(&self, script: &str) {
        self.write("agent.sh", script);
        let cases = ["a", "b"].map(|id| {
            self.write(&format!("dataset/{id}/note"), &format!("evidence of {id}\n"));
            self.write(&format!("dataset/keys/{id}.json"), r#"{"verdict": "MALICE"}"#);
            serde_json::json!({"id": id, "prompt": "What happened?", "evidence": id, "split": "train"})
        });
        self.configure("agent: {kind: command, command: [sh, agent.sh]}", &cases);
    }
}
