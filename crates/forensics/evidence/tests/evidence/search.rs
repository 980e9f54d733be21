//! Searching files and folders: windows, places, containers and the cache.

use std::os::unix::fs::FileExt;
use std::path::Path;
use std::time::Duration;

use evidence::indicators::{Ioc, IocType};
use evidence::{At, Place, search, search_own_hashes};

use crate::{gzip, put, utf16, write};

fn ips(values: &[&str]) -> Vec<Ioc> {
    values
        .iter()
        .map(|value| Ioc::new(IocType::Ip, *value))
        .collect()
}

fn place(file: &str, at: At) -> Option<Place> {
    Some(Place {
        file: file.into(),
        at,
    })
}

fn places(evidence: &Path, values: &[Ioc]) -> Vec<Option<Place>> {
    search(evidence, values, None).unwrap().places
}

#[test]
fn the_first_place_of_each_value_is_given() {
    let folder = tempfile::tempdir().unwrap();
    write(folder.path(), "a.log", "x 192.0.2.1 192.0.2.1");
    write(folder.path(), "b/old.log.gz", gzip("192.0.2.1 192.0.2.2"));
    write(folder.path(), "c.txt", utf16("\u{feff}é 192.0.2.3"));
    write(folder.path(), "conn_192.0.2.4.log", "");
    let found = places(
        folder.path(),
        &ips(&[
            "192.0.2.1",
            "192.0.2.2",
            "192.0.2.3",
            "192.0.2.4",
            "192.0.2.5",
        ]),
    );
    let expected = [
        place("a.log", At::Offset(2)),
        place("b/old.log.gz", At::Offset(10)),
        place("c.txt", At::Offset(6)),
        place("conn_192.0.2.4.log", At::Name),
        None,
    ];
    assert_eq!(found, expected);
}

#[test]
fn the_seam_between_two_windows_neither_hides_nor_makes_a_token() {
    const SEAM: usize = 256 << 10;
    let folder = tempfile::tempdir().unwrap();
    let values = ips(&["192.0.2.17", "192.0.2.1", "92.0.2.17"]);
    let spellings = [
        b"192.0.2.17".to_vec(),
        b"192[.]0[.]2[.]17".to_vec(),
        utf16(" 192.0.2.17 "),
    ];
    // A window starts `12 * (10 + 256)` bytes before the seam, and ignores 128 at an open end.
    for edge in [SEAM, SEAM - 128, SEAM - 3192, SEAM - 3192 + 128] {
        for (spelling, back) in spellings
            .iter()
            .flat_map(|spelling| [0, 1, 9, 10, 15, 20].map(|back| (spelling, back)))
        {
            let mut bytes = vec![b' '; SEAM + 1000];
            put(&mut bytes, edge - back, spelling);
            for content in [gzip(&bytes), bytes] {
                let found = places(&write(folder.path(), "log", content).path, &values);
                assert_eq!(
                    Vec::from_iter(found.iter().map(Option::is_some)),
                    [true, false, false],
                    "{edge} - {back}"
                );
            }
        }
    }
}

#[test]
fn a_value_is_still_found_after_near_misses_have_retuned_the_filter() {
    let folder = tempfile::tempdir().unwrap();
    let noise = "10.20.30.41 10.20.30.400\n".repeat(80_000);
    let file = write(
        folder.path(),
        "log",
        format!("{noise}10.20.30.4\n{noise}10.20.30.4"),
    );
    let found = places(
        &file.path,
        &ips(&["10.20.30.41", "10.20.30.4", "10.20.30.40"]),
    );
    assert_eq!(
        found,
        [
            place("log", At::Offset(0)),
            place("log", At::Offset(noise.len() as u64)),
            None
        ]
    );
}

#[test]
fn a_huge_sparse_image_is_opaque_and_its_data_is_searched() {
    let folder = tempfile::tempdir().unwrap();
    let image = std::fs::File::create(folder.path().join("memory.raw")).unwrap();
    image.set_len(200 << 30).unwrap();
    image.write_all_at(b"192.0.2.1", (150 << 30) - 9).unwrap();
    let found = search(folder.path(), &ips(&["192.0.2.1", "192.0.2.2"]), None).unwrap();
    assert_eq!(
        found.places,
        [place("memory.raw", At::Offset((150 << 30) - 9)), None]
    );
    assert_eq!(
        (found.opaque, found.partial),
        (vec!["memory.raw".to_owned()], vec![])
    );
    assert_eq!(
        search_own_hashes(folder.path(), &[], None).unwrap().partial,
        ["memory.raw"]
    );
}

#[test]
fn a_cut_gzip_file_is_searched_as_far_as_it_goes() {
    let folder = tempfile::tempdir().unwrap();
    let packed = gzip(String::from_iter(
        (0..250).map(|host| format!("192.0.2.{host}\n")),
    ));
    write(folder.path(), "log.gz", &packed[..packed.len() / 2]);
    let found = search(folder.path(), &ips(&["192.0.2.0", "192.0.2.249"]), None).unwrap();
    assert_eq!(found.places, [place("log.gz", At::Offset(0)), None]);
    assert_eq!(found.partial, ["log.gz"]);
}

#[test]
fn the_hash_of_a_small_file_is_found_and_that_of_a_large_log_on_request() {
    let folder = tempfile::tempdir().unwrap();
    let files = [
        write(folder.path(), "large.log", "line\n".repeat(100_000)),
        write(folder.path(), "small.bin", [0; 99]),
    ];
    let values = files.map(|file| {
        Ioc::new(
            IocType::Hash,
            evidence::hashes(&file).unwrap().sha1.to_uppercase(),
        )
    });
    assert_eq!(
        places(folder.path(), &values),
        [None, place("small.bin", At::File)]
    );
    assert_eq!(
        search_own_hashes(folder.path(), &values, None)
            .unwrap()
            .places[0],
        place("large.log", At::File)
    );
}

#[test]
fn the_cache_answers_for_known_values_until_the_file_changes() {
    let folder = tempfile::tempdir().unwrap();
    let cache = folder.path().join("cache");
    let padding = " ".repeat(64 << 10);
    let log = write(
        folder.path(),
        "log",
        format!("x 192.0.2.1 192.0.2.2{padding}"),
    )
    .path;
    let offsets = |values: &[&str]| {
        // A file that changed within the last clock tick is not cached.
        std::thread::sleep(Duration::from_millis(30));
        let found = search(&log, &ips(values), Some(&cache)).unwrap();
        Vec::from_iter(
            found
                .places
                .into_iter()
                .map(|place| place.map(|place| place.at)),
        )
    };
    assert_eq!(offsets(&["192.0.2.1"]), [Some(At::Offset(2))]);

    // A forged answer shows that the cache, and not the file, was read.
    let entry = std::fs::read_dir(&cache)
        .unwrap()
        .next()
        .unwrap()
        .unwrap()
        .path();
    let forged = std::fs::read_to_string(&entry)
        .unwrap()
        .replace(r#""offset":2"#, r#""offset":99"#);
    std::fs::write(&entry, forged).unwrap();
    assert_eq!(
        offsets(&["192.0.2.1", "192.0.2.2"]),
        [Some(At::Offset(99)), Some(At::Offset(12))]
    );

    let modified = log.metadata().unwrap().modified().unwrap();
    std::fs::write(&log, format!("x 192.0.2.7 192.0.2.2{padding}")).unwrap();
    std::fs::File::open(&log)
        .unwrap()
        .set_modified(modified)
        .unwrap();
    assert_eq!(offsets(&["192.0.2.1"]), [None]);

    std::fs::write(&entry, "{ torn").unwrap();
    assert_eq!(offsets(&["192.0.2.7"]), [Some(At::Offset(2))]);
}

#[test]
fn missing_evidence_is_an_error_that_names_it() {
    let error = search(Path::new("no/such/evidence"), &[], None).unwrap_err();
    assert!(error.to_string().contains("no/such/evidence"), "{error}");
}

#[test]
fn many_small_files_are_all_searched_and_leave_nothing_in_the_cache() {
    let [folder, cache] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let hosts = Vec::from_iter((0..250).map(|host| format!("192.0.2.{host}")));
    let name = |number: usize| format!("{number:03}.log");
    for (number, host) in hosts.iter().enumerate() {
        write(folder.path(), &name(number), format!("{host} 192.0.2.0"));
    }
    let values = ips(&Vec::from_iter(hosts.iter().map(String::as_str)));
    let found = search(folder.path(), &values, Some(cache.path())).unwrap();
    let expected = (0..250).map(|number| place(&name(number), At::Offset(0)));
    assert_eq!(found.places, Vec::from_iter(expected));
    assert_eq!(cache.path().read_dir().unwrap().count(), 0);
}

#[test]
fn gzip_within_gzip_is_opaque() {
    let folder = tempfile::tempdir().unwrap();
    write(
        folder.path(),
        "log.gz.gz",
        gzip(gzip("192.0.2.1\n".repeat(99))),
    );
    let found = search(folder.path(), &ips(&["192.0.2.1"]), None).unwrap();
    assert_eq!(found.opaque, ["log.gz.gz"]);
}
