//! A change of plan in the middle of a call changes no bit.

use super::{MOST_DRAWS, Trial, compiles_slowly};
use fastrand::Rng;
use stencil_runtime::testing::plan::Plan;
use stencil_runtime::testing::{force_changes, limits};
use stencil_runtime::{Device, Error, Report};
use stencil_tests::random::programs;
use stencil_tests::{devices, effort};

/// Runs one in `every` programs under plans that take turns, against its plain loops and the interpreter. Each rank draws
/// its own plans. Gives how many programs ran, and how many ranks refused.
pub fn compare_changing(device: &Device, every: usize, seed: u64) -> [usize; 2] {
    let (interpreter, is_brief) = (Device::open("reference").unwrap(), compiles_slowly(device));
    let (mut random, mut own) = (Rng::with_seed(seed), Rng::with_seed(seed + 1 + device.rank() as u64));
    let (mut counts, mut changes) = ([0; 2], 0);
    for (program, plain) in programs().iter().zip(stencil_plain::PROGRAMS).step_by(every.div_ceil(effort())) {
        let fits = (0..MOST_DRAWS).any(|_| {
            let Trial { shape, seed, .. } = Trial::draw(&mut random, program.rank, true);
            let (shape, steps) = (Vec::from_iter(shape.iter().map(|&cells| cells.min(40))), random.usize(4..=7));
            let mut drawn = || (Trial::draw(&mut own, program.rank, is_brief).plan, own.u64(1..=3));
            let mut plans = vec![drawn(), drawn(), (Plan::baseline(), own.u64(1..=2))];
            own.shuffle(&mut plans);
            let case = format!("{steps} steps of {shape:?} from seed {seed} under {plans:?}\n{}", program.source);

            force_changes(device, plans);
            let (found, report) = match Report::of(|| (program.run)(device, &shape, steps, seed)) {
                (Err(Error::Device(message)), _) if message.contains("does not fit") => return false,
                (Err(Error::Distribution(_)), _) if device.rank_count() > 1 => {
                    counts[1] += 1;
                    return true;
                }
                (outcome, report) => (outcome.unwrap_or_else(|error| panic!("{error}: {case}")), report),
            };
            assert!(found == (program.run)(&interpreter, &shape, steps, seed).unwrap(), "the bits differ: {case}");
            for (found, expected) in found.iter().zip(plain.run(&shape, steps, seed)) {
                assert!(found.bits().iter().zip(expected).all(|(&bits, it)| it.admits(bits)), "unlike Rust: {case}");
            }
            changes += usize::from(report.segments().iter().any(|segment| segment.plan().contains(", then ")));
            counts[0] += 1;
            true
        });
        assert!(fits, "too few plans fit {}", program.name);
    }
    // Ranks report only their first time tile.
    assert!(changes > 0 || device.rank_count() > 1, "no call changed its plan");
    counts
}

#[test]
fn on_every_device() {
    for device in devices().iter().filter(|device| limits(device).is_some()) {
        let every = if device.name() == "emulator" { 1 } else { 4 };
        compare_changing(device, if compiles_slowly(device) { 16 } else { every }, 700);
    }
}
