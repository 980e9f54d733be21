//! Branches of a ledger, joined in git.

use std::collections::BTreeSet;

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::*;

const WORDS: &str = r#"set -e
git() { command git -c user.name=t -c user.email=t@example.org -c core.editor=true "$@"; }
save() { git add ledger; git commit -qm rows; }
note() { echo "\"$1\"" | ledger append --kind note; }
other() { (export SIFTLOOP_SIGNING_KEY=other-key; "$@"); }
"#;

/// `main` and `side` share a row, and each has added two in two commits. The side's are another signer's.
const FORK: &str = "git init -qb main .; note base; other ledger join; save; git branch side
note a1; save; git checkout -q side; other note b1; save; git checkout -q main
note a2; save; git checkout -q side; other note b2; save; git checkout -q main";

impl Desk {
    #[track_caller]
    fn run(&self, script: &str) -> String {
        let output = self.shell(&format!("{WORDS}{script}"));
        assert!(output.status.success(), "{script}\n{}", said(&output));
        said(&output)
    }

    #[track_caller]
    fn fails(&self, script: &str, words: &str) {
        let output = self.shell(&format!("{WORDS}{script}"));
        assert!(
            !output.status.success() && said(&output).contains(words),
            "{script}\n{}",
            said(&output)
        );
    }

    fn forked() -> Self {
        let desk = Self::with_rows(0);
        desk.run(FORK);
        desk
    }

    fn merged() -> Self {
        let desk = Self::forked();
        desk.run("git merge side || ledger merge; git commit -qm merge");
        desk
    }

    fn notes(&self) -> Vec<String> {
        let rows = self.ledger().rows().unwrap();
        Vec::from_iter(rows.iter().filter_map(|row| row.parse().ok()))
    }

    fn lines(&self) -> Vec<String> {
        let text = String::from_utf8(self.read("ledger.jsonl")).unwrap();
        text.split_inclusive('\n').map(str::to_owned).collect()
    }
}

const ALL: [&str; 5] = ["base", "a1", "b1", "a2", "b2"];
const BOTH_PARENTS: &str =
    "ledger verify --thorough --against HEAD^1; ledger verify --against HEAD^2";

#[test]
fn a_conflict_names_the_command_that_joins_its_sides_and_that_changes_no_row() {
    let desk = Desk::forked();
    desk.fails("ledger merge", "no merge is under way");
    desk.fails("git merge side", "CONFLICT");
    for command in ["ledger verify", "ledger show", "ledger join", "note more"] {
        desk.fails(command, "run `siftloop ledger merge`");
    }
    desk.run("ledger merge");
    let once = desk.save();
    desk.run(&format!(
        "ledger merge; git commit -qm merge; {BOTH_PARENTS}"
    ));
    assert_eq!(
        (desk.save(), desk.notes()),
        (once, ALL.map(String::from).into())
    );
    for parent in ["HEAD^1", "HEAD^2"] {
        assert!(
            desk.run(&format!("git diff --numstat {parent} ledger/ledger.jsonl"))
                .starts_with("3\t0\t")
        );
    }
    desk.run("other note after; ledger verify --thorough --against HEAD");
}

#[test]
fn every_way_of_bringing_a_branch_in_keeps_all_its_rows() {
    for script in [
        "git rebase side || for commit in 1 2; do ledger merge; git rebase --continue || [ $commit = 1 ]; done",
        "git cherry-pick side || ledger merge; git commit -qm picked",
        "git merge --squash side || ledger merge",
        "git -c merge.conflictStyle=diff3 merge side || { git add ledger; ledger merge; }",
        "git merge side || { git checkout --theirs ledger; git add ledger; ledger merge; }",
        "git merge -s ours side; ledger verify --against side && exit 1; ledger merge side",
        "git reset -q --soft HEAD^; git stash; git checkout side; git stash pop || ledger merge",
        "git reset -q HEAD^; ledger merge side",
    ] {
        let desk = Desk::forked();
        desk.run(&format!(
            "git tag before; {script}\nledger verify --thorough --against before --against side"
        ));
        assert_eq!(desk.notes(), ALL, "{script}");
    }
}

#[test]
fn branches_that_merge_each_other_at_random_end_with_every_row_in_one_order() {
    for seed in 0..3 {
        let (desk, mut random) = (Desk::with_rows(0), ChaCha8Rng::seed_from_u64(seed));
        desk.run("git init -qb b0 .; note base; save; git branch b1; git branch b2");
        let mut orders = Vec::new();
        for step in 0..12 {
            let [own, other] = [0; 2].map(|_| random.random_range(0..3));
            // An older commit of the other branch, so that merges cross.
            let other = format!(
                "$(git rev-list -{} b{other} | tail -1)",
                random.random_range(1..3)
            );
            desk.run(&format!(
                "git checkout -q b{own}; note n{step}; save; git tag t{step} {other}
                git merge t{step} || {{ ledger merge; git commit -qm merge; {BOTH_PARENTS}; }}"
            ));
            orders.push(desk.lines());
        }
        desk.run("ledger merge b0 b1 b2; ledger verify --thorough --against b0 --against b1 --against b2");
        assert_eq!(BTreeSet::from_iter(desk.notes()).len(), 13);
        for earlier in orders {
            let mut kept = desk.lines();
            kept.retain(|line| earlier.contains(line));
            assert_eq!(kept, earlier);
        }
    }
}

#[test]
fn no_row_of_a_merged_ledger_can_be_changed_moved_or_dropped() {
    let desk = Desk::merged();
    desk.run("note after; git stash -q; git checkout -qb unmerged side; other note stray");
    let stray = desk.lines().pop().unwrap();
    desk.run("git checkout -qf main; git stash pop");
    let sound = desk.lines();
    for place in 0..sound.len() {
        type Change<'a> = &'a dyn Fn(&mut Vec<String>);
        let changes: [Change; 5] = [
            &|lines| drop(lines.remove(place)),
            &|lines| lines.truncate(place),
            &|lines| lines.swap(place, (place + 1) % sound.len()),
            &|lines| lines.insert(place + 1, stray.clone()),
            &|lines| lines[place] = lines[place].replace(r#""time":"2"#, r#""time":"3"#),
        ];
        for (kind, change) in changes.iter().enumerate() {
            let mut lines = sound.clone();
            change(&mut lines);
            desk.write("ledger.jsonl", lines.concat());
            assert!(desk.fault().is_some(), "change {kind} at {place}");
        }
    }
    let side = |line: &&String| !line.contains("\"b1\"") && !line.contains("\"b2\"");
    desk.write(
        "ledger.jsonl",
        String::from_iter(sound.iter().filter(side).cloned()),
    );
    assert_eq!(desk.fault().unwrap().row, 5);
    // One side's own ledger is sound in itself.
    desk.run("git checkout HEAD^1 -- ledger; ledger verify");
    desk.fails("ledger verify --against HEAD", "was changed or removed");
    desk.fails(
        "ledger verify --against HEAD^1 --against HEAD^2",
        "was changed or removed",
    );
}

#[test]
fn a_side_that_was_tampered_with_is_not_merged() {
    for change in ["s/b1/b9/", "/b2/d"] {
        let desk = Desk::forked();
        desk.run(&format!(
            "git checkout -q side; sed '{change}' ledger/ledger.jsonl > rows; mv rows ledger/ledger.jsonl; save
            git checkout -q main; git merge side || true"
        ));
        let before = desk.save();
        desk.fails(
            "ledger merge",
            "does not verify, so nothing was merged: row",
        );
        assert_eq!(desk.save(), before);
    }
}

#[test]
fn a_new_signer_counts_once_a_known_one_has_merged_their_rows() {
    let desk = Desk::with_rows(0);
    desk.run(
        "git init -qb main .; note base; save; git branch side; note a; save; git tag ann
        git checkout -q side; other ledger join; other note b; save; git tag bob
        git merge ann || other ledger merge; git commit -qm merge",
    );
    desk.fails("ledger verify --against ann", "was not among the signers");
    desk.run("ledger verify --against ann --against bob; git checkout -q main; git merge bob || ledger merge");
    assert!(
        desk.run("ledger verify --against ann")
            .contains("accepted it by a merge")
    );
}

#[test]
fn ledgers_that_began_apart_merge_in_a_checkout_with_crlf_and_keep_the_files_beside_them() {
    let desk = Desk::with_rows(0);
    desk.run("git init -qb main .; git commit -q --allow-empty -m start; git branch side
        note a; echo '# Ask Ann.' >> ledger/signers; echo '/head -diff' >> ledger/.gitattributes; save
        git checkout -q side; other note b; save; git checkout -q main
        git clone -qc core.autocrlf=true . copy; cd copy; git merge origin/side || true");
    let third = "cd copy; export SIFTLOOP_SIGNING_KEY=../third-key";
    desk.fails(
        &format!("{third}; ledger merge"),
        "ledger merge --join NAME",
    );
    let lists = desk.run(&format!(
        "{third}; ledger merge --join Cy >/dev/null; git commit -qm merge; cat ledger/signers ledger/.gitattributes"
    ));
    for line in ["# Ask Ann.", " Cy\n", "/head -diff", "/ledger.jsonl -text"] {
        assert_eq!(lists.matches(line).count(), 1, "{lists}");
    }
    let verified = desk.run("git clone -qc core.autocrlf=true copy again; cd again; ledger verify --thorough --against HEAD^1 --against HEAD^2 --against HEAD");
    assert!(verified.contains("3 rows"), "{verified}");
}
