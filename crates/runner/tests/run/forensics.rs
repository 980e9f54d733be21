//! Long runs over large evidence.

use serde_json::json;

use crate::fixture::{Fixture, assert_says, read};

#[test]
fn a_running_tool_is_not_idleness() {
    let call = json!({"type": "assistant", "message": {"content": [{"type": "tool_use", "id": "1", "name": "Bash", "input": {}}]}});
    let result = json!({"type": "user", "message": {"content": [{"type": "tool_result", "tool_use_id": "1", "content": "ok"}]}});
    let init = json!({"type": "system", "subtype": "init"});
    let script = format!("printf '%s\\n' '{init}' '{call}'; sleep 5; echo '{result}'; sleep 600");
    let fixture = Fixture::scripted(&script, "limits: {idle_minutes: 0.05}");
    let ran = fixture.once();
    assert_says(ran.reason("incomplete"), "idle_minutes");
    assert_says(&read(&ran.runs[0]["trace"]), "tool_result");
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs Linux")]
fn a_200_gb_image_is_mounted_and_never_copied() {
    let fixture = Fixture::scripted("stat -c '%s %i' evidence/disk.raw", "");
    let image = std::fs::File::create(fixture.root.join("evidence/one/disk.raw")).unwrap();
    image.set_len(200_000_000_000).unwrap();
    let inode = std::os::unix::fs::MetadataExt::ino(&image.metadata().unwrap());
    assert_eq!(fixture.once().report(), format!("200000000000 {inode}"));
}
