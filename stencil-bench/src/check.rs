//! A wrong result is not worth timing.
//!
//! Plain loops can afford one step at some cells of a large grid, but not the cone of cells behind a hundred steps. So
//! they check a single step, and many steps in one call must equal, at every cell, as many calls of a single step.

use std::array;

use anyhow::{Result, ensure};
use stencil_runtime::{Device, Grid};

use crate::field::{Field, Real};
use crate::problem::{Problem, State};
use crate::weights::indices;

impl<T: Real, const RANK: usize> Problem<T, RANK>
where
    Grid<T, RANK>: Field,
{
    /// On a small grid of odd sizes, the device must equal the interpreter, whose every step must match plain loops.
    pub fn check_small(&self, device: &Device) -> Result<()> {
        const STEPS: usize = 3;
        let shape = array::from_fn(|axis| [5, 7, 29][3 - RANK + axis] + 2 * self.weights.radius.max(4));
        let mut interpreted = self.start(&Device::open("reference")?, shape)?;
        for _ in 0..STEPS {
            self.checked_step(&mut interpreted, indices(shape))?;
        }
        let mut computed = self.start(device, shape)?;
        self.advance(&mut computed, STEPS)?;
        let cells = computed.u.to_vec()?.into_iter().zip(interpreted.u.to_vec()?);
        for (cell, (got, wanted)) in indices(shape).zip(cells) {
            let (got, wanted): (f64, f64) = (got.into(), wanted.into());
            ensure!(got.to_bits() == wanted.to_bits(), "cell {cell:?} is {got}, but the interpreter gives {wanted}");
        }
        Ok(())
    }

    /// Checks the very call that is timed, since a large job gets other kernels than a small one. Returns its plan.
    pub fn check_large(&self, device: &Device, shape: [usize; RANK], steps: usize) -> Result<String> {
        let mut stepwise = self.start(device, shape)?;
        for step in 0..steps {
            // The first step has the roughest data.
            let is_probed = step == 0 || step == steps - 1;
            self.checked_step(&mut stepwise, probes(shape, self.weights.radius).filter(|_| is_probed))?;
        }
        if steps == 1 {
            return Ok(last_plan(device));
        }
        let mut at_once = self.start(device, shape)?;
        self.advance(&mut at_once, steps)?;
        let plan = last_plan(device);
        let wrong = at_once.u.differences(&stepwise.u)?;
        ensure!(wrong == 0, "{wrong} cells differ between {steps} steps at once and one by one, under the plan {plan}");
        Ok(plan)
    }

    /// Takes one step, and compares `cells` with plain loops.
    fn checked_step(&self, state: &mut State<T, RANK>, cells: impl Iterator<Item = [usize; RANK]>) -> Result<()> {
        let expected: Vec<_> = cells.map(|cell| Ok((cell, self.expected(state, cell)?))).collect::<Result<_>>()?;
        self.advance(state, 1)?;
        for (cell, expected) in expected {
            expected.compare(format_args!("cell {cell:?}"), state.u.get(cell)?)?;
        }
        Ok(())
    }
}

pub(crate) fn last_plan(device: &Device) -> String {
    device.last_report().map(|report| report.plan().to_owned()).unwrap_or_default()
}

/// Cells on both sides of the border, at every corner, edge and face, and more at random.
pub(crate) fn probes<const RANK: usize>(shape: [usize; RANK], radius: usize) -> impl Iterator<Item = [usize; RANK]> {
    let landmarks = shape.map(|length| [radius - 1, radius, length / 2, length - radius - 1, length - 1]);
    let mut random = fastrand::Rng::with_seed(1);
    indices([5; RANK])
        .map(move |choice| array::from_fn(|axis| landmarks[axis][choice[axis]]))
        .chain((0..64).map(move |_| shape.map(|length| random.usize(..length))))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::problem::Program;
    use crate::programs::{box2d_r1_f64, star2d_r1_f64};
    use crate::weights::Pattern;

    fn complaints(program: Program<f64, 2>) -> [String; 2] {
        let (problem, device) = (Problem::new(Pattern::Box, 1, program), Device::open("cpu").unwrap());
        let outcomes = [problem.check_small(&device), problem.check_large(&device, [20, 20], 12).map(drop)];
        outcomes.map(|outcome| outcome.unwrap_err().to_string())
    }

    #[test]
    fn missing_terms_are_noticed() {
        for complaint in complaints(|state, weights, steps| star2d_r1_f64(&mut state.u, weights.table(), steps)) {
            assert!(complaint.contains("plain loops give"), "{complaint}");
        }
    }

    #[test]
    fn missing_steps_are_noticed() {
        let [small, large] = complaints(|state, weights, _| box2d_r1_f64(&mut state.u, weights.table(), 1));
        assert!(small.contains("the interpreter gives"), "{small}");
        assert!(large.starts_with("324 cells differ"), "{large}");
    }
}
