//! What `apply` writes, and what it leaves as it was.

use std::os::unix::fs::{MetadataExt, PermissionsExt};

use crate::quiz::{Quiz, START, said};

const PROVEN: &str = "Handle apples.\nHandle bricks.\nHandle clouds.\n";

/// A suite whose proven result waits to be copied to the live folder.
fn with_live_folder() -> Quiz {
    let quiz = Quiz::new(24);
    quiz.configure(true, "live: live");
    for folder in ["instructions", "live"] {
        quiz.write(&format!("{folder}/CLAUDE.md"), START);
        quiz.write(&format!("{folder}/skills/other/SKILL.md"), "As it was.\n");
    }
    assert_eq!(quiz.json("loop")["outcome"], "proven");
    quiz
}

#[test]
fn no_hand_edit_rides_along_with_a_proven_result() {
    let quiz = with_live_folder();
    quiz.write("instructions/skills/other/SKILL.md", "Never tested.\n");
    quiz.json("apply");
    assert!(quiz.read("live/CLAUDE.md").ends_with(PROVEN));
    assert_eq!(quiz.read("live/skills/other/SKILL.md"), "As it was.\n");
}

#[test]
fn a_later_loop_does_not_strand_a_proven_result() {
    let quiz = with_live_folder();
    assert_eq!(quiz.json("loop")["outcome"], "unchanged");
    assert_eq!(quiz.json("apply")["outcome"], "proven");
    assert!(quiz.read("live/CLAUDE.md").ends_with(PROVEN));
}

#[test]
fn a_failed_apply_leaves_nothing_for_another_command_to_finish() {
    let quiz = with_live_folder();
    let rename = |from: &str, to: &str| {
        std::fs::rename(quiz.root().join(from), quiz.root().join(to)).unwrap()
    };
    rename("live", "away");
    quiz.ends(2, "apply");
    rename("away", "live");
    quiz.json("score");
    assert_eq!(quiz.read("live/CLAUDE.md"), START);
}

#[test]
fn the_mark_line_ends_mode_and_links_of_a_file_stay() {
    let utf16 = |text: &str| Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes));
    let encodings: [fn(&str) -> Vec<u8>; 2] = [|text| text.into(), utf16];
    for encode in encodings {
        let quiz = Quiz::new(24);
        quiz.write(
            "agent.sh",
            &quiz.read("agent.sh").replace(
                "grep -rq \"Handle $topic\" \"$SIFTLOOP_ARTIFACTS\"",
                "tr -d '\\000' < \"$SIFTLOOP_ARTIFACTS/CLAUDE.md\" | grep -aq \"Handle $topic\"",
            ),
        );
        let old = "\u{feff}# Café\n\nAnswer briefly.\r\n";
        let [real, twin, link] =
            ["real.md", "twin.md", "instructions/CLAUDE.md"].map(|it| quiz.root().join(it));
        std::fs::write(&real, encode(old)).unwrap();
        std::fs::set_permissions(&real, PermissionsExt::from_mode(0o640)).unwrap();
        std::fs::hard_link(&real, &twin).unwrap();
        std::fs::remove_file(&link).unwrap();
        std::os::unix::fs::symlink(&real, &link).unwrap();

        assert_eq!(quiz.json("loop")["applied"], true);
        let new = format!("{old}{}", PROVEN.replace('\n', "\r\n"));
        assert_eq!(std::fs::read(&twin).unwrap(), encode(&new));
        assert!(link.is_symlink() && real.metadata().unwrap().mode() & 0o777 == 0o640);
        quiz.json("revert");
        assert_eq!(std::fs::read(&twin).unwrap(), encode(old));
    }
}

#[test]
fn a_file_whose_bytes_cannot_be_kept_is_refused_before_any_run() {
    let quiz = Quiz::new(24);
    std::fs::write(
        quiz.root().join("instructions/CLAUDE.md"),
        b"# Quiz\n\nCaf\xe9\n",
    )
    .unwrap();
    assert!(said(&quiz.ends(2, "loop")).contains("CLAUDE.md:3: this line is not UTF-8"));
    assert!(!quiz.has_run());
}

#[test]
fn some_of_a_results_edits_can_be_applied_and_are_then_unproven() {
    let quiz = Quiz::new(36);
    quiz.rewrite_with("print(content + f'Handle {topic}.')");
    let start = quiz.instructions();
    assert_eq!(quiz.json("loop --propose")["kept"], 3);
    quiz.ends(2, "apply --only 1,9");
    assert_eq!(quiz.json("apply --only 1,3")["outcome"], "unproven");
    assert_eq!(quiz.instructions().matches("Handle").count(), 2);
    quiz.json("revert");
    assert_eq!(quiz.instructions(), start);

    quiz.write("answers", "n\ny\nn\n");
    let answers = std::fs::File::open(quiz.root().join("answers")).unwrap();
    let output = quiz
        .command("apply --review")
        .stdin(answers)
        .output()
        .unwrap();
    assert_eq!(
        crate::quiz::said(&output)
            .matches("Apply this edit?")
            .count(),
        3
    );
    let added = quiz.instructions().replace(&start, "");
    assert!(
        quiz.rows("lap")[1]["diff"]
            .as_str()
            .unwrap()
            .contains(&format!("+{added}")),
        "{added}"
    );
}
