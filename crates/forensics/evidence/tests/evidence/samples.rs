//! Real artifacts, against the answers of libyal, evtx, dpkt and The Sleuth Kit.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::process::Command;

use evidence::indicators::{Ioc, IocType};
use evidence::{
    EvidenceFile, Format, ProblemKind, amcache, mft, pcap, prefetch, registry, shimcache,
};
use jiff::Timestamp;
use serde_json::{Map, Value, json};

use crate::{damage, put, split, whole, write};

fn path(name: &str) -> PathBuf {
    testkit::samples().join("artifacts").join(name)
}

fn open(name: &str) -> EvidenceFile {
    EvidenceFile::open(&path(name)).unwrap()
}

fn expected(name: &str) -> Map<String, Value> {
    serde_json::from_slice(&std::fs::read(path("expected").join(name)).unwrap()).unwrap()
}

fn hive(folder: &Path, name: &str) -> EvidenceFile {
    if !name.ends_with(".xz") {
        return open(name);
    }
    write(
        folder,
        "hive",
        Command::new("xz")
            .arg("-dc")
            .arg(path(name))
            .output()
            .unwrap()
            .stdout,
    )
}

fn filetime(time: Option<Timestamp>) -> u64 {
    time.map_or(0, |time| {
        (time.as_nanosecond() / 100 + 116_444_736_000_000_000) as u64
    })
}

#[test]
#[ignore = "needs SIFTLOOP_SAMPLES"]
fn samples_event_logs_match() {
    for (name, expected) in expected("evtx.json") {
        let events = whole(open(&name).events());
        assert_eq!(json!(events.len()), expected["records"], "{name}");
        let mut ids = BTreeMap::<_, u64>::new();
        events
            .iter()
            .for_each(|event| *ids.entry(event.get("EventID").unwrap()).or_default() += 1);
        assert_eq!(json!(ids), expected["event_ids"], "{name}");
        for (field, list) in [("Channel", "channels"), ("Computer", "computers")] {
            let values = BTreeSet::from_iter(
                events
                    .iter()
                    .map(|event| event.get(field).unwrap_or("None")),
            );
            assert_eq!(json!(values), expected[list], "{name}");
        }
        let times = || events.iter().map(|event| event.time.unwrap());
        for (time, end) in [(times().min(), "first"), (times().max(), "last")] {
            let expected: Timestamp = expected[end].as_str().unwrap().parse().unwrap();
            assert!(
                time.unwrap().duration_since(expected).abs().as_nanos() < 1000,
                "{name}: {time:?}"
            );
        }
    }
}

#[test]
#[ignore = "needs SIFTLOOP_SAMPLES"]
fn samples_a_damaged_event_costs_itself_and_a_cut_log_keeps_its_start() {
    let folder = tempfile::tempdir().unwrap();
    let mut bytes = std::fs::read(path("evtx/plaso-System.evtx")).unwrap();
    let all = whole(open("evtx/plaso-System.evtx").events());
    let (events, problems) =
        split(write(folder.path(), "plaso-System.evtx", &bytes[..100_000]).events());
    assert!(events.len() > 150 && events == all[..events.len()]);
    assert_eq!(
        Vec::from_iter(problems.iter().map(|problem| problem.kind)),
        [ProblemKind::Cut]
    );

    let record = memchr::memmem::find_iter(&bytes, b"**\0\0")
        .nth(60)
        .unwrap();
    put(&mut bytes, record, b"????");
    let (events, problems) = split(write(folder.path(), "log", &bytes).events());
    assert_eq!(
        (events.len(), problems.len(), problems[0].at),
        (all.len() - 1, 1, evidence::At::Record(61))
    );
}

#[test]
#[ignore = "needs SIFTLOOP_SAMPLES"]
fn samples_prefetch_files_match_and_cut_ones_say_so() {
    let folder = tempfile::tempdir().unwrap();
    for (name, mut expected) in expected("prefetch.json") {
        let parsed = prefetch::parse(&open(&name)).unwrap();
        let volumes = parsed
            .volumes
            .iter()
            .map(|volume| json!({"path": volume.path, "serial": volume.serial}));
        let actual = json!({
            "version": parsed.version, "compressed": parsed.compressed, "executable": parsed.executable,
            "hash": parsed.hash, "run_count": parsed.run_count, "filenames": parsed.filenames,
            "volumes": Vec::from_iter(volumes),
            "last_run_filetimes": Vec::from_iter(parsed.last_runs.iter().map(|&run| filetime(Some(run)))),
        });
        expected.as_object_mut().unwrap().remove("last_run_utc");
        assert_eq!(actual, expected, "{name}");

        let bytes = std::fs::read(path(&name)).unwrap();
        for length in (8..bytes.len() - 16).step_by(397) {
            let cut = prefetch::parse(&write(folder.path(), "cut.pf", &bytes[..length]));
            assert_eq!(
                cut.map_err(|problem| problem.kind).err(),
                Some(ProblemKind::Cut),
                "{name} at {length}"
            );
        }
    }
}

#[test]
#[ignore = "needs SIFTLOOP_SAMPLES"]
fn samples_master_file_tables_match() {
    for name in ["nist-dfr16.mft", "ntfs-vss.mft"] {
        let entries = whole(mft::entries(&open(&format!("mft/{name}"))));
        let rows = entries
            .iter()
            .filter(|entry| !entry.path.is_empty())
            .map(|entry| {
                let times = [entry.si.created, entry.si.modified, entry.file_name.created]
                    .map(|time| filetime(time).to_string());
                format!(
                    "{}\t{}\t{}\t{}",
                    entry.entry,
                    u8::from(entry.allocated),
                    times.join("\t"),
                    entry.path
                )
            });
        let expected = std::fs::read_to_string(path(&format!("expected/{name}.tsv"))).unwrap();
        assert_eq!(
            Vec::from_iter(rows),
            Vec::from_iter(expected.lines().skip(1)),
            "{name}"
        );
    }
}

#[test]
#[ignore = "needs SIFTLOOP_SAMPLES"]
fn samples_hives_match() {
    let folder = tempfile::tempdir().unwrap();
    for (name, expected) in expected("registry.json") {
        let file = hive(folder.path(), &name);
        let keys = whole(registry::keys(&file));
        let values: usize = keys.iter().map(|key| key.values.len()).sum();
        assert_eq!(
            json!([keys.len(), values]),
            json!([expected["keys"], expected["values"]]),
            "{name}"
        );
        let Some(services) = expected.get(r"ControlSet001\Services subkeys") else {
            continue;
        };
        assert_eq!(&json!(whole(registry::services(&file)).len()), services);
        for below in ["Select", r"ControlSet001\Control\ComputerName\ComputerName"] {
            let key = keys
                .iter()
                .find(|key| key.path == format!(r"HKLM\SYSTEM\{below}"))
                .unwrap();
            let values = Map::from_iter(
                key.values
                    .iter()
                    .map(|value| (value.name.clone(), json!(value.data))),
            );
            assert_eq!(json!(values), expected[below]);
        }
        let cache = whole(shimcache::entries(&file));
        assert!(
            cache.len() > 100
                && cache
                    .iter()
                    .any(|entry| entry.path.to_lowercase().ends_with(r"system32\cmd.exe"))
        );
        let autoruns = whole(registry::persistence(&file));
        assert!(
            autoruns
                .iter()
                .any(|autorun| autorun.command.starts_with("msv1_0")),
            "{autoruns:?}"
        );
    }
    let user = whole(registry::persistence(&hive(
        folder.path(),
        "registry/NTUSER.DAT.xz",
    )));
    assert!(
        user.iter().any(|autorun| autorun.key.ends_with(r"\Run")),
        "{user:?}"
    );
}

#[test]
#[ignore = "needs SIFTLOOP_SAMPLES"]
fn samples_amcache_matches_in_both_layouts() {
    let name = "registry/Amcache-both-layouts.hve";
    let entries = whole(amcache::entries(&open(name)));
    let rows = |layout| entries.iter().filter(move |entry| entry.layout == layout);
    let id = |entry: &amcache::Entry| entry.sha1.as_ref().map(|sha1| format!("0000{sha1}"));
    let newer = rows(amcache::Layout::InventoryApplicationFile).map(|entry| {
        json!({"LowerCaseLongPath": entry.path, "FileId": id(entry), "Size": entry.size.map(|size| format!("{size:#x}"))})
    });
    let older =
        rows(amcache::Layout::File).map(|entry| json!({"15": entry.path, "101": id(entry)}));
    let expected = &expected("registry.json")[name];
    for (actual, layout) in [
        (Vec::from_iter(newer), "InventoryApplicationFile"),
        (Vec::from_iter(older), "File"),
    ] {
        let expected = expected[layout].as_array().unwrap();
        assert_eq!(actual.len(), expected.len());
        actual
            .iter()
            .zip(expected)
            .for_each(|(actual, expected)| assert_eq!(actual, expected));
    }
}

#[test]
#[ignore = "needs SIFTLOOP_SAMPLES"]
fn samples_the_capture_matches() {
    let summary = pcap::Survey::open(&open("pcap/test.pcap"))
        .unwrap()
        .summary();
    let (v4, v6): (BTreeMap<_, _>, BTreeMap<_, _>) = summary
        .sources
        .into_iter()
        .partition(|(ip, _)| ip.is_ipv4());
    let seconds = |time: Option<Timestamp>| time.unwrap().as_microsecond() as f64 / 1e6;
    let actual = json!({
        "packets": summary.packets, "first": seconds(summary.first), "last": seconds(summary.last),
        "protocols": {
            "IP": v4.values().sum::<u64>(), "IP6": v6.values().sum::<u64>(),
            "TCP": summary.protocols[&pcap::Protocol::Tcp], "UDP": summary.protocols[&pcap::Protocol::Udp],
        },
        "ipv4_sources": v4,
        "dns_queries": Vec::from_iter(summary.dns_queries.keys()),
        "http_hosts": Vec::from_iter(summary.http_hosts.keys()),
    });
    assert_eq!(actual, json!(expected("pcap.json")));
}

#[test]
#[ignore = "needs SIFTLOOP_SAMPLES"]
fn samples_tool_output_is_read_whole_and_images_are_opaque() {
    let files = ["volatility3", "expected"]
        .into_iter()
        .flat_map(|folder| evidence::files(&path(folder)).unwrap());
    for file in files {
        let format = match file.name.rsplit('.').next() {
            Some("body") => Format::Bodyfile,
            Some("json" | "jsonl") if !path("expected").join(&*file.name).exists() => {
                Format::Volatility
            }
            _ => continue,
        };
        assert_eq!(file.format, format, "{}", file.name);
        assert!(!whole(file.events()).is_empty());
    }
    assert_eq!(
        evidence::search(&path("disk"), &[], None)
            .unwrap()
            .opaque
            .len(),
        4
    );
}

#[test]
#[ignore = "needs SIFTLOOP_SAMPLES"]
fn samples_search_sees_decoded_records() {
    let held = [
        ("evtx", IocType::Sid, "S-1-5-32-544"),
        (
            "prefetch/Win10",
            IocType::Path,
            r"C:\Windows\System32\diskpart.exe",
        ),
        ("pcap", IocType::Ip, "173.194.64.104"),
        ("mft", IocType::Path, r"C:\$Extend\$ObjId"),
        (
            "registry",
            IocType::Hash,
            "186fef64c415af7d11986c7254db81ef65549ebc",
        ),
    ];
    for (folder, kind, value) in held {
        let found = evidence::search(
            &path(folder),
            &[Ioc::new(kind, value), Ioc::new(kind, format!("{value}9"))],
            None,
        );
        let places = found.unwrap().places;
        assert!(
            matches!(
                places[..],
                [
                    Some(evidence::Place {
                        at: evidence::At::Record(_),
                        ..
                    }),
                    None
                ]
            ),
            "{value}: {places:?}"
        );
    }
}

#[test]
#[ignore = "needs SIFTLOOP_SAMPLES"]
fn samples_survive_damage() {
    let rounds = [
        ("evtx/new-user-security.evtx", 100),
        ("mft/nist-dfr16.mft", 50),
        ("pcap/test.pcap", 10),
        ("prefetch/Win10/CMD.EXE-D269B812.pf", 200),
        ("registry/Amcache-both-layouts.hve", 5),
    ];
    for (name, rounds) in rounds {
        damage::survives(&std::fs::read(path(name)).unwrap(), rounds);
    }
}

#[test]
#[ignore = "needs SIFTLOOP_SAMPLES"]
fn samples_every_log_of_the_attack_corpus_is_read() {
    let folder = tempfile::tempdir().unwrap();
    let archive = testkit::samples().join("evtx-cases.tar.xz");
    let unpacked = Command::new("tar")
        .arg("-xf")
        .arg(archive)
        .current_dir(&folder)
        .status();
    assert!(unpacked.unwrap().success());
    let mut logs = evidence::files(folder.path()).unwrap();
    logs.retain(|file| file.format == Format::Evtx);
    let mut faulty = Vec::new();
    for log in &logs {
        let (events, problems) = split(log.events());
        assert!(!events.is_empty(), "{}", log.name);
        faulty.extend(problems.into_iter().next());
    }
    // Two of them hold unreadable records beside good ones.
    assert!(logs.len() == 177 && faulty.len() <= 2, "{faulty:#?}");
}
