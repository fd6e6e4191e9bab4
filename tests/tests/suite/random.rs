//! Random programs give the same bits on every device, and are worth comparing.

use std::collections::HashSet;

use stencil_runtime::Device;
use stencil_tests::devices;
use stencil_tests::random::{RandomProgram, programs};

/// Large enough for a program's regions to have cells.
fn roomy_shape(rank: usize) -> &'static [usize] {
    [&[131][..], &[29, 37], &[15, 14, 17], &[7, 8, 7, 9]][rank - 1]
}

fn run(program: &RandomProgram, device: &Device, shape: &[usize], steps: usize) -> Vec<Vec<u64>> {
    (program.run)(device, shape, steps, 7).unwrap_or_else(|error| {
        panic!("{} on {} at {shape:?}: {error}\n{}", program.name, device.name(), program.source)
    })
}

#[test]
fn every_device_gives_the_bits_of_the_interpreter() {
    let (interpreter, devices) = (Device::open("reference").unwrap(), devices());
    for program @ RandomProgram { name, source, rank, .. } in programs() {
        for shape in [roomy_shape(*rank), &[0, 3, 2, 2][..*rank], &[1; 4][..*rank], &[2, 9, 1, 3][..*rank]] {
            let expected = run(program, &interpreter, shape, 3);
            for device in &devices {
                assert!(run(program, device, shape, 3) == expected, "{name} on {device:?} at {shape:?}\n{source}");
            }
        }
    }
}

#[test]
fn values_stay_finite_varied_and_changing() {
    let device = Device::open("cpu").unwrap();
    let mut lively = 0;
    for program @ RandomProgram { name, source, rank, .. } in programs() {
        let [before, after] = [19, 20].map(|steps| run(program, &device, roomy_shape(*rank), steps));
        let tiny = run(program, &device, &[2, 1, 3, 2][..*rank], 20);
        let mut cells = after.iter().chain(&tiny).flatten();
        assert!(cells.all(|&bits| f64::from_bits(bits).is_finite()), "{name}\n{source}");
        let new_values = before[0].iter().zip(&after[0]).filter(|(old, new)| old != new).map(|(_, new)| new);
        lively += usize::from(new_values.collect::<HashSet<_>>().len() >= 20);
    }
    // Now and then a program has a region that is empty at this shape, or settles down.
    assert!(lively >= programs().len() * 4 / 5, "only {lively} programs still change after 20 steps");
}
