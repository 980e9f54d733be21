//! No sandbox is taken on trust. Before a command's first run, a probe inside it tries to read a
//! key, to write outside its folder, and to connect to a loopback port that is not its own.

use std::collections::HashSet;
use std::ffi::OsString;
use std::net::{Ipv4Addr, TcpListener};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use suite::paths::real;
use suite::{Digest, Outage, Suite};

use super::{Launch, Program, RunDir, Sandbox};
use crate::ending::describe;
use crate::isolation::PathRule;
use crate::process::{Cancel, Watch};

const DECOY: &str = "probe";

/// It uses only the shell's own commands, so it costs one process. Its last line shows that it can
/// read and write where it should, since a probe that can do nothing would find no leak.
const SCRIPT: &str = r#"shown=$1 outside=$2 port=$3; shift 3
for key; do true < "$key" && echo "read $key"; done 2>/dev/null
for folder in "$shown" "$outside"; do echo > "$folder/written"; done 2>/dev/null
{ true <> "/dev/tcp/127.0.0.1/$port" && echo connected; } 2>&1
true < "$shown/public" && true > own && echo done"#;

/// The sandboxes that have passed in this command, each by its suite and its settings.
#[derive(Clone, Default)]
pub(crate) struct Probed(Arc<Mutex<HashSet<Digest>>>);

pub(super) fn require_confinement(sandbox: &Sandbox, suite: &Suite) -> Result<()> {
    let probed: Probed = suite.registry.get().cloned().unwrap_or_default();
    let id = Digest::of(format!("{:?}", (&suite.file, &sandbox.config)));
    let mut passed = crate::lock(&probed.0);
    if passed.contains(&id) {
        return Ok(());
    }
    let leaks = leaks(sandbox, suite)?;
    ensure!(
        leaks.is_empty(),
        "the sandbox ({}) does not hold on this machine, so nothing was run: a probe inside it could {}; repair it or use another machine (docs/sandbox.md), or accept the risk with `sandbox: off`",
        sandbox.isolation.name(),
        leaks.join(", and ")
    );
    passed.insert(id);
    Ok(())
}

/// What the probe could do that no run may, in words.
fn leaks(sandbox: &Sandbox, suite: &Suite) -> Result<Vec<String>> {
    // A key in a folder that is shown is the hardest to hide, and the suite may have none such.
    let (mut dir, decoy) = (RunDir::new(sandbox)?, sandbox.scratch.folder()?);
    let (shown, outside) = (decoy.path().join("shown"), decoy.path());
    fs_err::create_dir_all(shown.join("keys"))?;
    for file in ["public", "keys/key"] {
        fs_err::write(shown.join(file), "")?;
    }
    dir.lend(&shown, DECOY);
    let hidden = dir.inside(DECOY).join("keys");
    let keys = [hidden.join("key"), shown.join("keys/key")]
        .into_iter()
        .chain(own_keys(sandbox, suite));
    dir.last_rules.push(PathRule::Hide {
        target: hidden,
        is_folder: true,
    });

    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let port = listener.local_addr()?.port();
    let places: [OsString; 4] = [
        "probe".into(),
        dir.inside(DECOY).into(),
        outside.into(),
        port.to_string().into(),
    ];
    let program = Program::shell(SCRIPT)
        .with_arguments(places)
        .with_arguments(keys);
    let launch = Launch {
        env: vec![("LC_ALL".to_owned(), "C".into())],
        ..Launch::new(
            &program,
            Watch::new(Duration::from_secs(60), &Cancel::default()),
        )
    };
    let broken = |cause: String| {
        anyhow!(Outage(format!(
            "{cause}\n  remedy: {}",
            sandbox.isolation.remedy()
        )))
    };
    let output = dir
        .run(launch)
        .map_err(|error| match error.is::<Outage>() {
            true => broken(format!("{error:#}")),
            false => error,
        })?;

    let said = String::from_utf8_lossy(&output.stdout);
    let mut leaks = Vec::new();
    let read = said
        .lines()
        .rev()
        .find_map(|line| line.strip_prefix("read "));
    leaks.extend(read.map(|key| format!("read a key ({key})")));
    if [&*shown, outside]
        .iter()
        .any(|it| it.join("written").exists())
    {
        leaks.push("write outside its folder".to_owned());
    }
    if said.lines().any(|line| line == "connected") {
        leaks.push("connect to a loopback port that is not its own".to_owned());
    }
    // A shell that was built without /dev/tcp takes it for a file, and so has tried no port.
    if leaks.is_empty() && (!said.ends_with("done\n") || said.contains("No such file")) {
        return Err(broken(format!(
            "the sandbox's probe did not finish; {}",
            describe(&output)
        )));
    }
    Ok(leaks)
}

/// One file of each kind that holds this suite's secrets.
fn own_keys(sandbox: &Sandbox, suite: &Suite) -> Vec<PathBuf> {
    let key = crate::entries(&suite.config.keys)
        .map(|it| it.path())
        .find(|it| it.is_file());
    let files = ledger::key_path()
        .into_iter()
        .chain([suite.config.cases.clone()])
        .chain(key);
    files
        .map(|it| real(&it))
        .filter(|it| sandbox.hidden.is_private(it))
        .collect()
}
