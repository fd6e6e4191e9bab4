//! A user's lock file may hold the least version that a manifest admits, so that must be the one that is tested.

use std::fs;
use std::path::Path;

#[test]
fn each_dependency_asks_for_at_least_its_locked_version() {
    let read = |path: &str| fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)).unwrap();
    let (lock, mut checked) = (read("Cargo.lock").replace('\r', ""), 0);
    for library in ["stencil-ir", "stencil-compiler", "stencil-macros", "stencil-runtime"] {
        let manifest = read(&format!("{library}/Cargo.toml"));
        let is_for_users = |heading: &str| heading.ends_with("dependencies]") && !heading.starts_with("dev-");
        let tables = manifest.split("\n[").map(str::lines);
        for line in tables.filter_map(|mut lines| is_for_users(lines.next()?).then_some(lines)).flatten() {
            let Some((name, version)) = line.split_once(" = ").zip(line.split('"').nth(1)).map(|(it, v)| (it.0, v))
            else {
                continue;
            };
            let is_locked =
                ['"', '+'].iter().any(|end| lock.contains(&format!("\"{name}\"\nversion = \"{version}{end}")));
            assert!(is_locked, "{library} admits {name} {version}: ask for the version in Cargo.lock");
            checked += 1;
        }
    }
    assert!(checked > 20, "only {checked} dependencies were found");
}
