//! Whole applications, each limited by the bytes that it must move.

mod dot;
mod himeno;
mod lattice;
mod shot;

use std::ops::Range;

use anyhow::{Result, ensure};
use stencil_runtime::Device;

use self::dot::Dot;
use self::himeno::Himeno;
use self::lattice::{D2Q9, D3Q19};
use self::shot::Shot;
use crate::cases::Case;
use crate::check::last_plan;
use crate::measure::{Bench, Measurement};
use crate::timer::Timer;

/// The state of an application.
pub(crate) trait App: Sized {
    /// The cells along each axis that take its state far past any cache.
    const SIDE: usize;
    /// The width of the border that it leaves alone.
    const BORDER: usize = 0;
    /// The least bytes read and written for one cell in one step.
    const BYTES: usize;
    /// The time steps in a timed call.
    const STEPS: usize = 24;

    /// The same state every time, and on every device.
    fn start(device: &Device, side: usize) -> Result<Self>;

    /// How many cells a step updates.
    fn updates(&self) -> usize;

    /// Takes these of the first [`App::STEPS`] steps, in one call.
    fn advance(&mut self, steps: Range<usize>) -> stencil_runtime::Result<()>;

    /// Takes one step, and compares it with plain Rust: its sums whole, and its cells at some places.
    fn checked_step(&mut self, step: usize) -> Result<()>;

    /// All results that no plan may change.
    fn cells(&self) -> Result<Vec<f32>>;

    /// How many of the [`App::cells`] differ from those of `other`, without copying large grids to the host.
    fn differences(&self, other: &Self) -> Result<i64>;

    /// The results that are sums over a region.
    fn sums(&self) -> Result<Vec<f64>> {
        Ok(Vec::new())
    }
}

pub(crate) fn cases() -> Vec<Case> {
    vec![
        case::<D2Q9>("d2q9"),
        case::<D3Q19>("d3q19"),
        case::<Himeno>("himeno"),
        case::<Shot>("wave-shot"),
        case::<Dot>("dot"),
    ]
}

pub(crate) fn case<A: App>(name: &'static str) -> Case {
    Case { name, measure: Box::new(move |bench| measure::<A>(bench, name)) }
}

fn measure<A: App>(bench: &mut Bench, case: &'static str) -> Result<Measurement> {
    let side = bench.side(A::SIDE, 2 * A::BORDER)?;
    let device = &bench.device.clone();
    let mut app = A::start(device, side)?;
    let updates = app.updates();
    let copy_gcells = bench.copy_rate(updates * A::BYTES)? / A::BYTES as f64 / 1e9;

    let mut timer = Timer::of_case(device, bench.breadth);
    let check = || check_small::<A>(device).and_then(|()| check_large::<A>(device, side));
    let time = timer.checked_median(|| app.advance(0..A::STEPS), check)?;
    let gcells = (updates * A::STEPS) as f64 / time / 1e9;
    Ok(Measurement { copy_gcells, fraction: Some(gcells / copy_gcells), ..timer.measurement(case, gcells, A::STEPS) })
}

/// On a small grid, the device must equal the interpreter, whose every step must match plain Rust.
fn check_small<A: App>(device: &Device) -> Result<()> {
    const SIDE: usize = 13;
    let steps = 0..A::STEPS.min(3);
    let mut interpreted = A::start(&Device::open("reference")?, SIDE)?;
    steps.clone().try_for_each(|step| interpreted.checked_step(step))?;
    let mut computed = A::start(device, SIDE)?;
    computed.advance(steps)?;
    for (position, (got, wanted)) in computed.cells()?.into_iter().zip(interpreted.cells()?).enumerate() {
        ensure!(got.to_bits() == wanted.to_bits(), "result {position} is {got}, but the interpreter gives {wanted}");
    }
    compare_sums(&computed, &interpreted, "the interpreter gives")
}

/// The very call that is timed must equal single steps, the last of which must match plain Rust. Returns its plan.
fn check_large<A: App>(device: &Device, side: usize) -> Result<String> {
    let mut stepwise = A::start(device, side)?;
    (1..A::STEPS).try_for_each(|end| stepwise.advance(end - 1..end))?;
    stepwise.checked_step(A::STEPS - 1)?;
    let mut at_once = A::start(device, side)?;
    at_once.advance(0..A::STEPS)?;
    let plan = last_plan(device);
    let wrong = at_once.differences(&stepwise)?;
    ensure!(wrong == 0, "{wrong} results differ between steps at once and one by one, under the plan {plan}");
    compare_sums(&at_once, &stepwise, "single steps give")?;
    Ok(plan)
}

fn compare_sums<A: App>(tested: &A, trusted: &A, whose: &str) -> Result<()> {
    for (position, (got, wanted)) in tested.sums()?.into_iter().zip(trusted.sums()?).enumerate() {
        ensure!(got.to_bits() == wanted.to_bits(), "sum {position} is {got}, but {whose} {wanted}");
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `A`, except that a call leaves out its last step.
    struct Hasty<A>(A);

    impl<A: App> App for Hasty<A> {
        const SIDE: usize = A::SIDE;
        const BYTES: usize = A::BYTES;
        const STEPS: usize = if A::STEPS > 1 { 3 } else { 1 };

        fn start(device: &Device, side: usize) -> Result<Self> {
            A::start(device, side).map(Hasty)
        }

        fn updates(&self) -> usize {
            self.0.updates()
        }

        fn advance(&mut self, steps: Range<usize>) -> stencil_runtime::Result<()> {
            self.0.advance(steps.start..steps.end.min(Self::STEPS - 1))
        }

        fn checked_step(&mut self, step: usize) -> Result<()> {
            self.0.checked_step(step)
        }

        fn cells(&self) -> Result<Vec<f32>> {
            self.0.cells()
        }

        fn differences(&self, other: &Self) -> Result<i64> {
            self.0.differences(&other.0)
        }

        fn sums(&self) -> Result<Vec<f64>> {
            self.0.sums()
        }
    }

    #[test]
    fn a_missing_step_is_noticed() {
        fn complaints<A: App>() -> [String; 2] {
            let device = Device::open("cpu").unwrap();
            let outcomes = [check_small::<Hasty<A>>(&device), check_large::<Hasty<A>>(&device, 10).map(drop)];
            outcomes.map(|outcome| outcome.unwrap_err().to_string())
        }
        for complain in
            [complaints::<D2Q9>, complaints::<D3Q19>, complaints::<Himeno>, complaints::<Shot>, complaints::<Dot>]
        {
            let [small, large] = complain();
            assert!(small.contains("the interpreter gives"), "{small}");
            assert!(large.contains("one by one") || large.contains("single steps give"), "{large}");
        }
    }
}
