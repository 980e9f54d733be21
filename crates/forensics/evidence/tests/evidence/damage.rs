//! No damage makes a parser panic or run without end.

use evidence::{EvidenceFile, amcache, registry, shimcache};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::{captures, images, windows, write};

/// Damages copies of `original`, and reads each as the format that the original has.
pub fn survives(original: &[u8], rounds: usize) {
    let folder = tempfile::tempdir().unwrap();
    let format = write(folder.path(), "file", original).format;
    let mut random = ChaCha8Rng::seed_from_u64(original.len() as u64);
    for _ in 0..rounds {
        let mut bytes = original.to_vec();
        for _ in 0..random.random_range(1..=8 + bytes.len() / 500) {
            let at = random.random_range(0..bytes.len());
            bytes[at] = [0, 0xff, 0x80, random.random()][random.random_range(0..4)];
        }
        if random.random_ratio(1, 4) {
            bytes.truncate(random.random_range(0..bytes.len()));
        }
        let file = EvidenceFile {
            format,
            ..write(folder.path(), "file", &bytes)
        };
        let records = file.events().count()
            + registry::persistence(&file).count()
            + registry::services(&file).count()
            + shimcache::entries(&file).count()
            + amcache::entries(&file).count();
        assert!(
            records <= original.len(),
            "{format:?} gave {records} records"
        );
    }
}

#[test]
fn built_files_survive_damage() {
    let files = [
        captures::classic(),
        captures::next_generation(),
        images::fat(),
        windows::user_hive(),
        windows::prefetch_23(),
        windows::mft_entry("a.exe", 1, 2).repeat(8),
    ];
    for file in files.iter().chain(&windows::system_hives()) {
        survives(file, 300);
    }
}
