//! What `init --from` tells a new user.

use crate::quiz::{Quiz, said};

#[test]
fn a_skill_that_is_a_repository_offers_only_its_instructions_for_editing() {
    let quiz = Quiz::new(3);
    let skill = "---\ndescription: Notes.\n---\nFollow SECURITY.md.\n";
    quiz.write("notes/SKILL.md", skill);
    for page in "SECURITY.md forms.md README.md README.de.md .github/bug.md".split(' ') {
        quiz.write(&format!("notes/{page}"), "Words.\n");
    }
    quiz.write("notes/CHANGELOG.md", "It moved to ~/.claude/skills.\n");
    let made = quiz.json("init tune --from notes");
    let editable = ["SECURITY.md", "SKILL.md", "forms.md"].map(|it| format!("skills/notes/{it}"));
    assert_eq!(made["editable"], serde_json::json!(editable));
    assert_eq!(made["files"].as_array().unwrap().len(), 7);
    assert_eq!(made["will_break"], serde_json::json!([]));
}

#[test]
fn a_project_gets_the_agent_that_is_installed_and_the_command_for_its_commits() {
    let quiz = Quiz::new(3);
    quiz.write("app/AGENTS.md", "Be brief.\n");
    let git = quiz.program("git").args(["init", "-q", "app"]).status();
    assert!(git.unwrap().success());
    for (installed, chosen) in [("git", "claude"), ("codex", "codex"), ("claude", "claude")] {
        if installed == "git" {
            std::fs::create_dir(quiz.root().join("bin")).unwrap();
            let git = runner::on_path("git").unwrap();
            std::os::unix::fs::symlink(git, quiz.root().join("bin/git")).unwrap();
        } else {
            quiz.write(&format!("bin/{installed}"), "#!/bin/sh\n");
        }
        let mut init = quiz.command(&format!("init app/{installed} --from app"));
        let printed = said(&init.env("PATH", quiz.root().join("bin")).output().unwrap());
        assert!(
            printed.contains("siftloop import commits .. --check"),
            "{printed}"
        );
        let config = quiz.read(format!("app/{installed}/siftloop.yaml"));
        assert!(config.contains(&format!("{{kind: {chosen}}}")), "{config}");
    }
}
