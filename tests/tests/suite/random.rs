//! Random programs give the same bits on every device and are worth comparing.

use std::collections::HashSet;

use crate::plans::compiles_slowly;
use stencil_runtime::Device;
use stencil_tests::devices;
use stencil_tests::random::{Numbers, RandomProgram, programs};

/// Large enough for a program's regions to have cells.
fn roomy_shape(rank: usize) -> &'static [usize] {
    [&[131][..], &[29, 37], &[15, 14, 17], &[7, 8, 7, 9]][rank - 1]
}

fn run(program: &RandomProgram, device: &Device, shape: &[usize], steps: usize) -> Vec<Numbers> {
    (program.run)(device, shape, steps, 7).unwrap_or_else(|error| {
        panic!("{} on {} at {shape:?}: {error}\n{}", program.name, device.name(), program.source)
    })
}

#[test]
fn every_device_gives_the_bits_of_the_interpreter() {
    let (interpreter, devices) = (Device::open("reference").unwrap(), devices());
    for (number, program @ RandomProgram { name, source, rank, .. }) in programs().iter().enumerate() {
        for shape in [roomy_shape(*rank), &[0, 3, 2, 2][..*rank], &[1; 4][..*rank], &[2, 9, 1, 3][..*rank]] {
            let expected = run(program, &interpreter, shape, 3);
            for device in devices.iter().filter(|device| number % 3 == 2 || !compiles_slowly(device)) {
                assert!(run(program, device, shape, 3) == expected, "{name} on {device:?} at {shape:?}\n{source}");
            }
        }
    }
}

#[test]
fn the_programs_draw_every_construct() {
    let cells = ["f32", "f64", "T", "i32", "u32", "i64", "u16", "u8", "["].map(|cell| format!("&mut Grid<{cell}"));
    let constructs = [
        ["#[strict]", "swap(", "= sort_", "pulled"],
        ["Axis,", "[Axis;", "d1", "laplace::<"],
        ["fine", " / 2,", " % 5", "- 2 * "],
        ["let mut total", "marginal", "trace", "wavelet"],
    ];
    for mark in cells.iter().map(String::as_str).chain(constructs.into_iter().flatten()).chain(["#[subnormals(flush)]"])
    {
        assert!(programs().iter().any(|program| program.source.contains(mark)), "no program has `{mark}`");
    }
    assert!(2 * programs().iter().filter(|program| program.fusable).count() >= programs().len());
}

#[test]
fn values_stay_finite_varied_and_changing() {
    let device = Device::open("cpu").unwrap();
    let mut lively = 0;
    for program @ RandomProgram { name, source, rank, .. } in programs() {
        let [before, after] = [19, 20].map(|steps| run(program, &device, roomy_shape(*rank), steps));
        let tiny = run(program, &device, &[2, 1, 3, 2][..*rank], 20);
        let mut cells = after.iter().chain(&tiny).flat_map(Numbers::values);
        assert!(cells.all(f64::is_finite), "{name}\n{source}");
        let new_values =
            before[0].bits().iter().zip(after[0].bits()).filter(|(old, new)| old != new).map(|(_, new)| new);
        lively += usize::from(new_values.collect::<HashSet<_>>().len() >= 20);
    }
    // Now and then a program has a region that is empty at this shape, or settles down.
    assert!(lively >= programs().len() * 4 / 5, "only {lively} programs still change after 20 steps");
}
