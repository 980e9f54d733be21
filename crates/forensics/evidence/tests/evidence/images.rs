//! FAT images, and containers that stay closed.

use evidence::indicators::{Ioc, IocType};
use evidence::{Format, ProblemKind};

use crate::{assert_fields, put, read, utf16, write};

/// FAT12 with one sector each for boot, table and root, a folder in cluster 2, a file in 3 and 5,
/// and a deleted file with a long name in 4.
pub fn fat() -> Vec<u8> {
    let mut image = vec![0; 8 * 512];
    put(
        &mut image,
        0,
        b"\xeb\x3c\x90MSDOS5.0\0\x02\x01\x01\0\x01\x10\0\x08\0\xf8\x01\0",
    );
    put(&mut image, 54, b"FAT12   ");
    put(&mut image, 510, b"\x55\xaa\xf8\xff\xff\xff\x5f\0\0\xf0\xff");
    let entry = |name: &[u8; 11], attributes: u8, cluster: u8, size: u32| {
        // Modified on 2031-04-17 at 09:30:12.
        [
            &name[..],
            &[attributes],
            &[0; 10],
            b"\xc6\x4b\x91\x66",
            &[cluster, 0],
            &size.to_le_bytes(),
        ]
        .concat()
    };
    put(&mut image, 1024, entry(b"USERS      ", 0x10, 2, 0));
    put(&mut image, 1536, entry(b"NOTES   TXT", 0x20, 3, 520));
    let name = utf16("Old Tool.exe\0");
    put(
        &mut image,
        1568,
        [
            b"\xe5",
            &name[..10],
            b"\x0f\0\0",
            &name[10..22],
            b"\0\0",
            &name[22..],
        ]
        .concat(),
    );
    put(&mut image, 1600, entry(b"\xe5LDTOO~1EXE", 0x20, 4, 3));
    put(&mut image, 2560, b"abc");
    put(&mut image, 3072, b"the rest");
    image
}

#[test]
fn a_fat_image_lists_live_and_deleted_files() {
    let (format, events, problems) = read("disk.img", fat());
    assert_eq!(
        (format, events.len(), problems),
        (Format::FatImage, 3, vec![])
    );
    let live = [
        ("path", "/USERS/NOTES.TXT"),
        ("deleted", "false"),
        ("strings", "the rest"),
        ("modified", "2031-04-17T09:30:12Z"),
    ];
    assert_fields(&events[1], &live);
    let deleted = [
        ("path", "/USERS/Old Tool.exe"),
        ("deleted", "true"),
        ("md5", "900150983cd24fb0d6963f7d28e17f72"),
    ];
    assert_fields(&events[2], &deleted);
}

#[test]
fn a_partitioned_image_is_searched_by_windows_path() {
    let mut table = vec![0; 512];
    put(&mut table, 446, b"\0\0\0\0\x01\0\0\0\x01\0\0\0\x08\0\0\0");
    put(&mut table, 510, b"\x55\xaa");
    let folder = tempfile::tempdir().unwrap();
    let file = write(folder.path(), "disk.img", [table, fat()].concat());
    let found = evidence::search(
        &file.path,
        &[Ioc::new(IocType::Path, r"C:\Users\Old Tool.exe")],
        None,
    )
    .unwrap();
    assert!(found.places[0].is_some() && found.opaque.is_empty());
}

#[test]
fn a_cut_image_says_so() {
    let (_, _, problems) = read("disk.img", &fat()[..3000]);
    assert_eq!(problems.last().unwrap().kind, ProblemKind::Cut);
}

#[test]
fn containers_are_known_by_header_or_by_name() {
    assert_eq!(
        read("evidence", b"EVF\t\r\n\xff\0\x01").0,
        Format::Container
    );
    assert_eq!(read("host.VMEM", [0; 64]).0, Format::Container);
    assert_eq!(read("notes.raw", "just text").0, Format::Text);
    assert_eq!(read("a.rtf", r"{\rtf1 text}").0, Format::Text);
    assert_eq!(read("tool.exe", b"MZ\0\0\0\0").0, Format::Binary);
}

#[test]
fn an_image_of_nothing_but_entries_is_listed_only_so_far() {
    // 250 clusters of 32 KiB in one chain make one folder of 256,000 empty files.
    let mut image = fat()[..1536].to_vec();
    image[13] = 64;
    put(&mut image, 19, (3 + 250 * 64_u16).to_le_bytes());
    for pair in 1..126_u32 {
        let next = (2 * pair + 1) | (2 * pair + 2) << 12;
        put(
            &mut image,
            512 + 3 * pair as usize,
            &next.to_le_bytes()[..3],
        );
    }
    image.extend([&b"EMPTY   TXT"[..], &[0; 21]].concat().repeat(256_000));
    let (_, events, problems) = read("disk.img", image);
    assert_eq!((events.len(), problems.len()), (100_000, 1));
    assert!(problems[0].message.contains("only the first"));
}
