use super::*;
use crate::error::Failure;

const BINARY: &[u8] = b"machine code";

#[derive(Debug, PartialEq)]
enum Origin {
    Disk,
    Compiler,
}

fn key() -> Key {
    Key::new(&["source", "options", "compiler", "device"])
}

fn build() -> Result<(Origin, Vec<u8>), Failure> {
    Ok((Origin::Compiler, BINARY.to_vec()))
}

fn fetch(folder: &Path, key: Key) -> Origin {
    let load = |binary: &[u8]| {
        assert_eq!(binary, BINARY);
        Ok(Origin::Disk)
    };
    Cache::in_folder(folder).load_or_build(key, load, build).unwrap()
}

#[test]
fn a_binary_is_built_once_and_leaves_one_file() {
    let parent = tempfile::tempdir().unwrap();
    let folder = parent.path().join("not/yet/there");
    assert_eq!(fetch(&folder, key()), Origin::Compiler);
    assert_eq!(fetch(&folder, key()), Origin::Disk);
    assert_eq!(entries(&folder), 1);
}

#[test]
fn every_part_of_the_key_counts() {
    for other in [
        Key::new(&["other", "options", "compiler", "device"]),
        Key::new(&["source", "other", "compiler", "device"]),
        Key::new(&["source", "options", "other", "device"]),
        Key::new(&["source", "options", "compiler", "other"]),
        Key::new(&["sourceoptions", "", "compiler", "device"]),
    ] {
        assert_ne!(other, key());
    }
}

#[test]
fn a_damaged_file_is_replaced() {
    let folder = tempfile::tempdir().unwrap();
    fetch(folder.path(), key());
    let path = key().path_in(folder.path());
    let sound = fs::read(&path).unwrap();
    for position in 0..sound.len() {
        let mut flipped = sound.clone();
        flipped[position] ^= 1;
        for damaged in [&flipped[..], &sound[..position]] {
            fs::write(&path, damaged).unwrap();
            assert_eq!(fetch(folder.path(), key()), Origin::Compiler);
            assert_eq!(fetch(folder.path(), key()), Origin::Disk);
        }
    }
}

#[test]
fn a_file_under_another_name_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    fetch(folder.path(), key());
    let other = Key::new(&["", "", "", ""]);
    fs::rename(key().path_in(folder.path()), other.path_in(folder.path())).unwrap();
    assert_eq!(fetch(folder.path(), other), Origin::Compiler);
}

#[test]
fn a_binary_that_the_driver_refuses_is_built_again() {
    let folder = tempfile::tempdir().unwrap();
    fetch(folder.path(), key());
    let cache = Cache::in_folder(folder.path());
    let refuse = |_: &[u8]| Err(Failure::Other("invalid image".into()));
    assert_eq!(cache.load_or_build(key(), refuse, build).unwrap(), Origin::Compiler);
}

#[test]
fn an_unwritable_folder_only_costs_compilations() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let folder = file.path().join("below-a-file");
    assert_eq!(fetch(&folder, key()), Origin::Compiler);
    assert_eq!(fetch(&folder, key()), Origin::Compiler);
}

fn entries(folder: &Path) -> usize {
    fs::read_dir(folder).unwrap().filter(|file| file.as_ref().unwrap().file_name() != size::TALLY).count()
}

fn numbered(number: usize) -> Key {
    Key::new(&[&number.to_string()])
}

fn make_older(path: &Path, hours: usize) {
    let time = SystemTime::now() - Duration::from_hours(hours as u64);
    fs::File::options().write(true).open(path).unwrap().set_modified(time).unwrap();
}

fn bytes_in(folder: &Path) -> u64 {
    fs::read_dir(folder).unwrap().map(|file| file.unwrap().metadata().unwrap().len()).sum()
}

#[test]
fn the_least_recently_used_entries_make_room() {
    let folder = tempfile::tempdir().unwrap();
    let cache = Cache { most_bytes: 1 << 20, ..Cache::in_folder(folder.path()) };
    for number in 0..100 {
        cache.put(numbered(number), &[7; 50_000]);
        make_older(&numbered(number).path_in(folder.path()), 100 - number);
        assert!(cache.get(numbered(0)).is_some(), "it is in use");
        assert!(bytes_in(folder.path()) <= 1 << 20);
    }
    let kept = Vec::from_iter((1..100).filter(|&number| cache.get(numbered(number)).is_some()));
    assert!(kept.len() >= 12 && kept[0] == 100 - kept.len(), "{kept:?}");

    cache.put(numbered(100), &[7; 1 << 20]);
    assert_eq!((cache.get(numbered(100)), entries(folder.path())), (None, kept.len() + 1));
}

#[test]
fn only_its_own_files_are_removed() {
    let folder = tempfile::tempdir().unwrap();
    let others = ["results.npy".to_owned(), numbered(1000).0.to_hex().to_string(), ".tmp123".to_owned()];
    let [abandoned, unfinished] = ["old", "new"].map(|name| format!("{}{name}", size::DRAFT));
    for name in others.iter().chain([&abandoned]) {
        fs::write(folder.path().join(name), [1; 400_000]).unwrap();
        make_older(&folder.path().join(name), 1000);
    }
    fs::write(folder.path().join(&unfinished), [1]).unwrap();
    let cache = Cache { most_bytes: 200_000, ..Cache::in_folder(folder.path()) };
    (0..20).for_each(|number| cache.put(numbered(number), &[7; 30_000]));
    assert!(others.iter().chain([&unfinished]).all(|name| folder.path().join(name).exists()));
    assert!(!folder.path().join(abandoned).exists());
    assert!((1_290_000..1_400_000).contains(&bytes_in(folder.path())), "{}", bytes_in(folder.path()));
}

#[test]
fn writers_that_share_a_folder_keep_to_its_size() {
    let folder = tempfile::tempdir().unwrap();
    let cache = Cache { most_bytes: 1 << 20, ..Cache::in_folder(folder.path()) };
    crate::background::in_parallel(&[0, 1000, 2000, 3000], |first| {
        for number in *first..first + 200 {
            cache.put(numbered(number), &[number as u8; 10_000]);
            assert!(cache.get(numbered(number)).is_none_or(|bytes| bytes == [number as u8; 10_000]));
        }
    });
    assert!((1 << 18..=1 << 20).contains(&bytes_in(folder.path())), "{}", bytes_in(folder.path()));
}

#[test]
fn threads_that_want_one_binary_build_it_once() {
    let folder = tempfile::tempdir().unwrap();
    let origins = crate::background::in_parallel(&[(); 8], |()| fetch(folder.path(), key()));
    assert_eq!(origins.iter().filter(|origin| **origin == Origin::Compiler).count(), 1);
}
