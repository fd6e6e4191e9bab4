//! Checks a large calculation, and times it against plain kernels and the ceilings that memory and arithmetic set.

use anyhow::ensure;
use stencil_runtime::testing::plan::{Cut, Mapping, Plain, Plan};
use stencil_runtime::testing::{force_plan, limits};
use stencil_runtime::{Device, Grid, Result, stencil};

use super::Calculation;
use crate::cases::Case;
use crate::check::last_plan;
use crate::field::noise;
use crate::measure::{Bench, Measurement};
use crate::timer::Timer;

/// The time of an evaluation, and the least possible times as shares of it.
#[derive(Clone, Copy, Debug, serde::Serialize)]
pub struct Ceilings {
    /// The time of one evaluation.
    pub seconds: f64,
    /// The share that a copy would take to move [`Calculation::BYTES`] for each cell.
    pub memory_fraction: f64,
    /// The share that its [instructions](stencil_runtime::Kernels::float_instructions) would take, at the rate of a
    /// program of multiply-adds.
    pub arithmetic_fraction: f64,
    /// On a device that runs kernels, how it compares with plain ones.
    #[serde(flatten)]
    pub baselines: Option<Baselines>,
}

/// The times of plain kernels, with one cell for each item and every operand from memory.
#[derive(Clone, Copy, Debug, serde::Serialize)]
pub struct Baselines {
    /// The default plan's speed as a multiple of that of the faster of the two.
    pub gain: f64,
    /// With one kernel for everything.
    pub one_kernel_seconds: f64,
    /// With one kernel for each output.
    pub per_output_seconds: f64,
}

pub(crate) fn case<C: Calculation>() -> Case {
    Case { name: C::NAME, measure: Box::new(measure::<C>) }
}

fn measure<C: Calculation>(bench: &mut Bench) -> anyhow::Result<Measurement> {
    let shape = [bench.side(C::SIDE, 2 * C::BORDER)?; 3];
    let updates = C::updates(shape);
    let copy_rate = bench.copy_rate(updates * C::BYTES)?;
    let arithmetic_rate = arithmetic_rate(&bench.device, shape)?;

    let device = &bench.device;
    let mut timer = Timer::of_case(device, bench.breadth);
    let mut first = C::start(device, shape)?;
    let mut timed = C::start(device, shape)?;
    let [whole, per_output] = baseline_plans();
    let mut plain_seconds = |plan| {
        force_plan(device, Some(plan));
        let mut timer = Timer::new(device);
        timer.run(&mut || timed.evaluate()).and_then(|_| timer.median(&mut || timed.evaluate()))
    };
    let plain = limits(device).map(|_| anyhow::Ok([plain_seconds(per_output)?, plain_seconds(whole)?]));
    let evaluated = first.evaluate();
    force_plan(device, None);
    let plain = evaluated.map(|()| plain)?.transpose()?;
    let check = || check_small::<C>(device).and_then(|()| check_large(&first, device, shape));
    let seconds = timer.checked_median(|| timed.evaluate(), check)?;

    let baselines = plain.map(|[per_output_seconds, one_kernel_seconds]| Baselines {
        gain: per_output_seconds.min(one_kernel_seconds) / seconds,
        one_kernel_seconds,
        per_output_seconds,
    });
    let rate = updates as f64 / seconds;
    let memory_fraction = rate * C::BYTES as f64 / copy_rate;
    let arithmetic_fraction = rate * C::kernels().float_instructions() as f64 / arithmetic_rate;
    Ok(Measurement {
        copy_gcells: copy_rate / C::BYTES as f64 / 1e9,
        fraction: Some(memory_fraction.max(arithmetic_fraction)),
        ceilings: Some(Ceilings { seconds, memory_fraction, arithmetic_fraction, baselines }),
        ..timer.measurement(C::NAME, rate / 1e9, 1)
    })
}

/// The plans of the [`Baselines`]. They know the grids' shapes, as the default plan does, and have the block
/// that suits such stencils best.
fn baseline_plans() -> [Plan; 2] {
    let whole = Plan::uniform(1, Mapping::Plain(Plain { block: [32, 8] }));
    [whole.clone(), Plan { cuts: vec![Cut { pieces: Vec::new(), outputs: Some(1), stored: None }], ..whole }]
}

stencil! {
    /// Enough chains of multiply-adds that none has to be waited for. Cells between -0.2 and 0.2 stay so.
    #[kernels(MULTIPLY_AND_ADD)]
    fn multiply_and_add(u: &mut Grid<f64, 3>) -> Result<()> {
        forall (i, j, k) in u {
            let mut sum = 0.0;
            for chain in 1..=16 {
                let mut x = u + 0.05 * chain as f64;
                for _ in 0..24 {
                    x = x.mul_add(x, -1.5);
                }
                sum += x;
            }
            u = 0.005 * sum;
        }
        Ok(())
    }
}

/// The instructions per second of a program that does little else than multiply and add `f64`.
fn arithmetic_rate(device: &Device, shape: [usize; 3]) -> anyhow::Result<f64> {
    let mut grid = noise(device, shape, 1, 0.1)?;
    let mut call = || multiply_and_add(&mut grid);
    let mut timer = Timer::new(device);
    timer.run(&mut call)?;
    let instructions = shape.iter().product::<usize>() * MULTIPLY_AND_ADD.float_instructions();
    Ok(instructions as f64 / timer.median(&mut call)?)
}

/// On a small grid of odd sizes, the device must equal the interpreter.
fn check_small<C: Calculation>(device: &Device) -> anyhow::Result<()> {
    let results = |device: &Device| {
        let mut calculation = C::start(device, [3, 5, 19].map(|length| length + 2 * C::BORDER))?;
        calculation.evaluate().and_then(|()| calculation.results())
    };
    for (position, (got, wanted)) in results(device)?.into_iter().zip(results(&Device::open("reference")?)?).enumerate()
    {
        ensure!(
            got.is_finite() && got.to_bits() == wanted.to_bits(),
            "result {position} is {got}, but the interpreter gives {wanted}"
        );
    }
    Ok(())
}

/// Later calls may get other kernels than the `first` did, and must give its results. Returns their plan.
fn check_large<C: Calculation>(first: &C, device: &Device, shape: [usize; 3]) -> anyhow::Result<String> {
    let mut later = C::start(device, shape)?;
    later.evaluate()?;
    let plan = last_plan(device);
    let wrong = later.differences(first)?;
    ensure!(wrong == 0, "{wrong} results differ from those of the first call, under the plan {plan}");
    Ok(plan)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::large::{Bssn, Hypterm, Rhs4};

    #[test]
    fn every_result_of_a_missing_evaluation_is_noticed() -> Result<()> {
        fn complaint<C: Calculation>() -> Result<String> {
            let (device, shape) = (Device::open("cpu")?, [1, 2, 5].map(|length| length + 2 * C::BORDER));
            Ok(check_large(&C::start(&device, shape)?, &device, shape).unwrap_err().to_string())
        }
        for (complaint, count) in
            [(complaint::<Hypterm>()?, 50), (complaint::<Rhs4>()?, 30), (complaint::<Bssn>()?, 240)]
        {
            assert!(complaint.starts_with(&format!("{count} results differ")), "{complaint}");
        }
        Ok(())
    }

    #[test]
    fn a_fused_multiply_add_is_one_instruction() {
        assert_eq!(MULTIPLY_AND_ADD.float_instructions(), 16 * (1 + 24 + 1) + 1);
    }
}
