//! Random plans under Oclgrind's race check. `tests/run` starts this binary inside it.

use crate::plans::compare;
use crate::sweeps::Tiles;
use stencil_runtime::Device;
use stencil_runtime::testing::sweep::Variant;
use stencil_tests::random::programs;
use stencil_tests::random::sweeps::sweeps;

#[track_caller]
fn assert_logs_nothing(work: impl FnOnce(&Device)) {
    let log = std::env::var("STENCIL_OCLGRIND_LOG").expect("STENCIL_OCLGRIND_LOG names Oclgrind's log");
    let device = Device::open("opencl").unwrap();
    assert!(device.name().contains("Oclgrind"), "this is {}", device.name());
    work(&device);
    assert_eq!(std::fs::read_to_string(log).unwrap(), "");
}

#[test]
#[ignore = "must run inside Oclgrind, with its log in STENCIL_OCLGRIND_LOG"]
fn finds_no_race_and_no_stray_access() {
    assert_logs_nothing(|device| {
        let sample = programs().iter().filter(|program| program.fusable && program.rank < 4).step_by(2);
        compare(device, sample, 1, 300).unwrap_or_else(|problem| panic!("{problem}"));
    });
}

#[test]
#[ignore = "must run inside Oclgrind, with its log in STENCIL_OCLGRIND_LOG"]
fn finds_no_race_in_sweeps() {
    assert_logs_nothing(|device| {
        crate::sweeps::compare(
            device,
            sweeps().iter().step_by(2),
            &[Tiles::Small, Tiles::TooLarge],
            Variant::Parametric,
        );
    });
}
