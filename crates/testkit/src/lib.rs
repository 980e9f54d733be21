//! What the tests of several crates share: where things are, clean commands, and a scripted model.

mod messages;
mod providers;
mod server;

use std::ffi::OsStr;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

pub use messages::{Reply, Request};
pub use server::Server;

/// The made-up credential that tests give to the scripted server.
pub const API_KEY: &str = "made-up-key-for-the-scripted-server";

/// The root of the checkout.
pub fn repository() -> PathBuf {
    let manifest = Path::new(env!("CARGO_MANIFEST_DIR"));
    manifest
        .ancestors()
        .nth(2)
        .expect("the crate lies in crates/")
        .to_owned()
}

/// The folder of real samples, which are not in the repository.
pub fn samples() -> PathBuf {
    std::env::var_os("SIFTLOOP_SAMPLES")
        .expect("SIFTLOOP_SAMPLES names the samples")
        .into()
}

/// The pinned Claude Code CLI.
pub fn claude() -> PathBuf {
    let path = repository().join(".tools/claude/node_modules/.bin/claude");
    assert!(path.exists(), "run scripts/install-test-tools.sh first");
    path
}

/// A binary of this workspace, built in the same profile as the running test.
pub fn binary(name: &str) -> PathBuf {
    let test = std::env::current_exe().expect("a test knows its own path");
    let path = test
        .ancestors()
        .nth(2)
        .expect("tests lie in deps/")
        .join(name);
    assert!(
        path.exists(),
        "run `cargo build --workspace` first, to make {name}"
    );
    path
}

/// A command that starts in `home` and inherits only PATH, so no real credential can reach it. The
/// pinned CLIs come first on that PATH.
pub fn command(program: impl AsRef<OsStr>, home: &Path) -> Command {
    let inherited = std::env::var_os("PATH").unwrap_or_default();
    let pinned =
        ["claude", "agents"].map(|it| repository().join(format!(".tools/{it}/node_modules/.bin")));
    let path = std::env::join_paths(pinned.into_iter().chain(std::env::split_paths(&inherited)));
    let mut command = Command::new(program);
    command
        .env_clear()
        .env("PATH", path.expect("PATH can be joined again"))
        .env("HOME", home)
        .current_dir(home);
    command
}

/// Writes a file and the folders above it. One that starts with `#!` is made executable.
pub fn write(root: &Path, relative: &str, text: &str) -> PathBuf {
    let path = root.join(relative);
    std::fs::create_dir_all(path.parent().unwrap_or(root)).unwrap();
    std::fs::write(&path, text).unwrap();
    if text.starts_with("#!") {
        std::fs::set_permissions(&path, std::fs::Permissions::from_mode(0o755)).unwrap();
    }
    path
}

/// Copies a folder of the checkout to `target`, so that a test can change it.
pub fn copy(relative: &str, target: &Path) {
    let source = repository().join(relative);
    let copied = Command::new("cp")
        .arg("-R")
        .args([&source.join("."), target])
        .status();
    assert!(copied.unwrap().success(), "cannot copy {relative}");
}
