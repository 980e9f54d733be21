//! Windows artifacts that are built here, for layouts and faults that the samples lack.

use evidence::{ProblemKind, mft, prefetch, registry, shimcache};

use crate::{put, split, utf16, whole, write};

/// 2020-01-01T00:00:00Z as a FILETIME.
const NEW_YEAR: u64 = 132_223_104_000_000_000;

fn le(number: usize) -> [u8; 4] {
    (number as u32).to_le_bytes()
}

#[derive(Default)]
struct HiveBuilder(Vec<u8>);

impl HiveBuilder {
    fn cell(&mut self, body: &[u8]) -> usize {
        let offset = self.0.len();
        self.0.extend((-(body.len() as i32) - 4).to_le_bytes());
        self.0.extend(body);
        offset
    }

    fn value(&mut self, name: &str, kind: usize, data: &[u8]) -> usize {
        let offset = self.cell(data);
        self.cell(
            &[
                b"vk",
                &le(name.len())[..2],
                &le(data.len()),
                &le(offset),
                &le(kind),
                &le(1),
                name.as_bytes(),
            ]
            .concat(),
        )
    }

    /// Makes the keys of `path`, and gives the last one the subkeys and values.
    fn key(&mut self, path: &str, subkeys: &[usize], values: &[usize]) -> usize {
        let (parents, name) = path.rsplit_once('\\').unwrap_or(("", path));
        let offsets = |items: &[usize]| items.iter().flat_map(|&item| le(item)).collect::<Vec<_>>();
        let mut key = vec![0; 76];
        put(
            &mut key,
            0,
            [&b"nk\x20\0"[..], &NEW_YEAR.to_le_bytes()].concat(),
        );
        put(&mut key, 20, le(subkeys.len()));
        put(
            &mut key,
            28,
            le(self.cell(&[b"li", &le(subkeys.len())[..2], &offsets(subkeys)].concat())),
        );
        put(
            &mut key,
            36,
            [le(values.len()), le(self.cell(&offsets(values)))].concat(),
        );
        put(&mut key, 72, le(name.len()));
        let offset = self.cell(&[&key, name.as_bytes()].concat());
        if parents.is_empty() {
            offset
        } else {
            self.key(parents, &[offset], &[])
        }
    }

    fn finish(mut self, top: &[usize]) -> Vec<u8> {
        let root = self.key("ROOT", top, &[]);
        let mut header = vec![0; 4096];
        put(&mut header, 0, b"regf");
        put(&mut header, 20, le(1));
        put(&mut header, 36, [le(root), le(self.0.len())].concat());
        [header, self.0].concat()
    }
}

pub fn user_hive() -> Vec<u8> {
    let mut hive = HiveBuilder::default();
    let values = [("First", r"C:\a.exe"), ("Second", r"C:\b.exe")]
        .map(|(name, data)| hive.value(name, 1, &utf16(data)));
    let software = hive.key(
        r"Software\Microsoft\Windows\CurrentVersion\Run",
        &[],
        &values,
    );
    hive.finish(&[software])
}

#[test]
fn a_damaged_value_costs_that_value() {
    let folder = tempfile::tempdir().unwrap();
    let mut bytes = user_hive();
    let autoruns = whole(registry::persistence(&write(
        folder.path(),
        "NTUSER.DAT",
        &bytes,
    )));
    assert_eq!(
        autoruns[0].key,
        r"HKCU\Software\Microsoft\Windows\CurrentVersion\Run"
    );
    assert_eq!(
        (
            autoruns.len(),
            autoruns[0].command.as_str(),
            autoruns[0].technique
        ),
        (2, r"C:\a.exe", "T1547.001")
    );

    let first = memchr::memmem::find(&bytes, b"vk").unwrap();
    put(&mut bytes, first, b"??");
    let (autoruns, problems) = split(registry::persistence(&write(
        folder.path(),
        "NTUSER.DAT",
        &bytes,
    )));
    assert_eq!((autoruns.len(), autoruns[0].name.as_str()), (1, "Second"));
    assert_eq!(
        problems[0].to_string(),
        format!(
            "NTUSER.DAT is damaged at byte {}: a value cannot be read",
            first - 4
        )
    );
}

#[test]
fn a_key_that_holds_itself_ends_the_walk() {
    let mut hive = HiveBuilder::default();
    // After its list of one subkey (12 bytes) and its empty list of values (4 bytes).
    let looped = hive.key("Loop", &[16], &[]);
    assert_eq!(looped, 16);
    let folder = tempfile::tempdir().unwrap();
    let (keys, problems) = split(registry::keys(&write(
        folder.path(),
        "hive",
        hive.finish(&[looped]),
    )));
    assert_eq!((keys.len(), problems.len()), (2, 1));
}

/// The layouts of Windows XP, Vista (32 bits), 7 (64 bits), 8.1 and 10, each with one entry.
pub fn system_hives() -> [Vec<u8>; 5] {
    let (path, time) = (utf16(r"\??\C:\a.exe"), NEW_YEAR.to_le_bytes());
    let length = &le(path.len())[..2];
    let layout = |size: usize, parts: &[(usize, &[u8])]| {
        let mut cache = vec![0; size];
        parts
            .iter()
            .for_each(|(at, bytes)| put(&mut cache, *at, bytes));
        cache
    };
    let caches = [
        layout(
            952,
            &[
                (0, &le(0xdead_beef)),
                (4, &le(1)),
                (400, &path),
                (928, &time),
            ],
        ),
        layout(
            64,
            &[
                (0, &le(0xbadc_0ffe)),
                (4, &le(1)),
                (8, length),
                (12, &le(32)),
                (16, &time),
                (32, &path),
            ],
        ),
        layout(
            200,
            &[
                (0, &le(0xbadc_0fee)),
                (4, &le(1)),
                (128, length),
                (136, &le(176)),
                (144, &time),
                (176, &path),
            ],
        ),
        layout(
            188,
            &[
                (128, b"10ts"),
                (136, &le(48)),
                (140, length),
                (142, &path),
                (176, &time),
            ],
        ),
        layout(
            102,
            &[
                (0, &le(0x34)),
                (52, b"10ts"),
                (60, &le(38)),
                (64, length),
                (66, &path),
                (90, &time),
            ],
        ),
    ];
    caches.map(|cache| {
        let mut hive = HiveBuilder::default();
        let values = [
            hive.value("AppCompatCache", 3, &cache),
            hive.value("Current", 4, &le(2)),
        ];
        let set = hive.key(
            r"ControlSet002\Control\Session Manager\AppCompatCache",
            &[],
            &values[..1],
        );
        let select = hive.key("Select", &[], &values[1..]);
        hive.finish(&[set, select])
    })
}

#[test]
fn shimcache_is_read_in_every_layout() {
    let folder = tempfile::tempdir().unwrap();
    for hive in system_hives() {
        let entries = whole(shimcache::entries(&write(folder.path(), "SYSTEM", hive)));
        let expected = shimcache::Entry {
            position: 0,
            path: r"C:\a.exe".into(),
            modified: "2020-01-01T00:00:00Z".parse().ok(),
        };
        assert_eq!(entries, [expected]);
    }
}

pub fn prefetch_23() -> Vec<u8> {
    let names =
        utf16("\\DEVICE\\HARDDISKVOLUME1\\RUN.EXE.MUI\0\\DEVICE\\HARDDISKVOLUME1\\RUN.EXE\0");
    let mut bytes = vec![0; 240];
    put(
        &mut bytes,
        0,
        [le(23), *b"SCCA", le(17), le(240 + names.len())].concat(),
    );
    put(&mut bytes, 16, utf16("RUN.EXE"));
    put(&mut bytes, 100, [le(240), le(names.len())].concat());
    put(&mut bytes, 128, NEW_YEAR.to_le_bytes());
    put(&mut bytes, 152, le(3));
    [bytes, names].concat()
}

#[test]
fn a_prefetch_file_is_whole_or_reported_as_cut() {
    let folder = tempfile::tempdir().unwrap();
    let bytes = prefetch_23();
    let parsed = prefetch::parse(&write(folder.path(), "a.pf", &bytes)).unwrap();
    assert_eq!(
        (parsed.run_count, parsed.path.as_deref()),
        (3, Some(r"\DEVICE\HARDDISKVOLUME1\RUN.EXE"))
    );
    for length in 8..bytes.len() {
        let problem = prefetch::parse(&write(folder.path(), "a.pf", &bytes[..length])).unwrap_err();
        assert_eq!(problem.kind, ProblemKind::Cut, "at {length}");
    }
}

/// An entry in the root folder, created at these FILETIMEs according to `$SI` and `$FN`.
pub fn mft_entry(name: &str, si_created: u64, fn_created: u64) -> Vec<u8> {
    let attribute = |kind, body: Vec<u8>| {
        let size = 24 + body.len().next_multiple_of(8);
        let mut bytes = [le(kind), le(size), le(0), le(0), le(body.len()), le(24)].concat();
        bytes.extend(body);
        bytes.resize(size, 0);
        bytes
    };
    let si = [&si_created.to_le_bytes().repeat(4)[..], &[0; 16]].concat();
    let file_name = [
        &5_u64.to_le_bytes()[..],
        &fn_created.to_le_bytes().repeat(4),
        &[0; 24],
        &[name.len() as u8, 1],
        &utf16(name),
    ]
    .concat();
    let mut entry = vec![0; 1024];
    put(&mut entry, 0, b"FILE\x30\0\x03\0");
    put(
        &mut entry,
        16,
        [&b"\x01\0\x01\0\x38\0\x01\0"[..], &le(512), &le(1024)].concat(),
    );
    put(
        &mut entry,
        56,
        [
            attribute(0x10, si),
            attribute(0x30, file_name),
            vec![0xff; 4],
        ]
        .concat(),
    );
    entry
}

#[test]
fn a_backdated_file_shows_signs_and_a_torn_entry_costs_itself() {
    let later = NEW_YEAR + 36_000_000_123;
    let mut torn = mft_entry("torn", later, later);
    put(&mut torn, 510, [7]);
    let table = [
        mft_entry("old.exe", NEW_YEAR, later),
        torn,
        mft_entry("new.exe", later - 1_000, later),
        vec![0; 100],
    ];
    let folder = tempfile::tempdir().unwrap();
    let (entries, problems) = split(mft::entries(&write(folder.path(), "$MFT", table.concat())));
    let signs = Vec::from_iter(
        entries
            .iter()
            .map(|entry| (entry.path.as_str(), &entry.timestomp_signs[..])),
    );
    assert_eq!(
        signs,
        [
            (
                r"\old.exe",
                &[mft::Sign::SiBeforeFn, mft::Sign::WholeSeconds][..]
            ),
            (r"\new.exe", &[])
        ]
    );
    assert_eq!(
        Vec::from_iter(problems.iter().map(|problem| problem.kind)),
        [ProblemKind::Damaged, ProblemKind::Cut]
    );
}
