//! The sizes of the processor's caches.

use std::path::Path;
use std::sync::LazyLock;

/// In bytes.
#[derive(Clone, Copy, Debug)]
pub(super) struct Caches {
    /// What one thread can count on in the second level.
    pub near: usize,
    /// The same for the last level.
    pub far: usize,
    /// All of the last level that one thread can reach.
    pub last: usize,
}

impl Caches {
    /// For where the system does not tell.
    pub const USUAL: Caches = Caches { near: 512 << 10, far: 2 << 20, last: 32 << 20 };

    pub fn of_this_machine() -> Caches {
        static FOUND: LazyLock<Caches> = LazyLock::new(|| {
            Caches::listed_in(Path::new("/sys/devices/system/cpu/cpu0/cache")).unwrap_or(Caches::USUAL)
        });
        *FOUND
    }

    /// From Linux's description of one processor.
    fn listed_in(folder: &Path) -> Option<Caches> {
        let describe = |number: usize| {
            let read = |name: &str| std::fs::read_to_string(folder.join(format!("index{number}/{name}"))).ok();
            let level: u32 = read("level")?.trim().parse().ok()?;
            let bytes = read("size")?.trim().strip_suffix('K')?.parse::<usize>().ok()? << 10;
            let users: u32 =
                read("shared_cpu_map")?.chars().filter_map(|digit| digit.to_digit(16)).map(u32::count_ones).sum();
            Some((level, bytes, bytes / users.max(1) as usize))
        };
        let mut levels = (0..).map_while(describe).filter(|&(level, bytes, _)| level >= 2 && bytes > 0);
        let second @ (_, _, near) = levels.next()?;
        let (_, last, far) = levels.last().unwrap_or(second);
        Some(Caches { near, far: far.max(near), last })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shared_cache_is_divided_among_its_users() {
        let folder = tempfile::tempdir().unwrap();
        assert!(Caches::listed_in(folder.path()).is_none());
        let levels = [["1", "48K", "0101"], ["1", "32K", "0101"], ["2", "1024K", "0101"], ["3", "32768K", "00ff,00ff"]];
        for (number, level) in levels.iter().enumerate() {
            let index = folder.path().join(format!("index{number}"));
            std::fs::create_dir(&index).unwrap();
            for (name, text) in ["level", "size", "shared_cpu_map"].iter().zip(level) {
                std::fs::write(index.join(name), format!("{text}\n")).unwrap();
            }
        }
        let Caches { near, far, last } = Caches::listed_in(folder.path()).unwrap();
        assert_eq!([near, far, last], [512 << 10, 2 << 20, 32 << 20]);
    }
}
