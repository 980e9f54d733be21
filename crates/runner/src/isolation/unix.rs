//! What `linux.rs` does, with only the means that every Unix has.

use std::fs::File;
use std::path::Path;

use anyhow::Result;

/// A process that leaves its group is not found, so it may outlive its run.
pub const ENDS_ORPHANS: bool = false;
pub const LOCALE: &str = "en_US.UTF-8";

pub fn adopt_orphans() {}

pub fn end_orphans(_mark: &str) {}

pub fn anonymous_file() -> Result<File> {
    Ok(tempfile::tempfile()?)
}

pub fn copy(source: &Path, target: &Path) -> duct::Expression {
    let is_folder = source.symlink_metadata().is_ok_and(|it| it.is_dir());
    let source = if is_folder {
        source.join(".")
    } else {
        source.to_owned()
    };
    duct::cmd!("cp", "-RPp", source, target)
}

/// A child inherits an ignored signal, so a shell survives this only if siftloop would.
pub fn ignores_hangups() -> bool {
    duct::cmd!("/bin/sh", "-c", "kill -s HUP $$")
        .stdin_null()
        .run()
        .is_ok()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_copy_lands_in_the_target_itself_and_keeps_links_and_times() {
        let folder = tempfile::tempdir().unwrap();
        let at = |name: &str| folder.path().join(name);
        let file = testkit::write(folder.path(), "from/.hidden/file", "text");
        std::os::unix::fs::symlink(".hidden", at("from/link")).unwrap();
        std::fs::create_dir(at("old")).unwrap();
        for target in ["old", "new"] {
            super::copy(&at("from"), &at(target)).run().unwrap();
            let changed = |path: &std::path::Path| path.metadata().unwrap().modified().unwrap();
            assert_eq!(changed(&at(target).join(".hidden/file")), changed(&file));
            assert!(at(target).join("link").is_symlink());
        }
        super::copy(&at("from/link"), &at("link")).run().unwrap();
        assert!(at("link").is_symlink());
    }

    #[test]
    fn both_ways_to_tell_nohup_agree() {
        assert_eq!(
            super::ignores_hangups(),
            crate::isolation::os::ignores_hangups()
        );
    }
}
