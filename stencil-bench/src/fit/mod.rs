//! Fits the constants of the performance model to timings of plans.

mod timings;

pub use timings::Timings;

use anyhow::{Result, anyhow, ensure};
use rmpfit::{MPFitter, MPResult};
use serde_json::Value;
use stencil_runtime::testing::cost::Calibration;

use crate::model::Summary;
use timings::Program;

/// Errors of the logarithm beyond this count linearly, so that a few odd plans do not decide.
const OUTLIER: f64 = 0.1;
/// What it weighs to rank a program's fast plans wrongly, beside being wrong about their times.
const RANKING_WEIGHT: f64 = 3.0;
/// What holds a constant that the timings say little about near its present value.
const PRIOR_WEIGHT: f64 = 0.5;

/// How well some constants predict some programs.
#[derive(Clone, Copy, Debug, serde::Serialize)]
pub struct Accuracy {
    /// How many plans were timed.
    pub plans: usize,
    /// The mean of `|predicted / measured - 1|`.
    pub mean_absolute_error: f64,
    /// The geometric mean of the speed of the plan that is predicted best, as a share of that of the fastest.
    pub chosen_share: f64,
}

impl Timings {
    /// The constants that suit the training programs best, found by Levenberg-Marquardt from the present ones.
    /// A constant keeps its sign, and zero stays zero.
    pub fn fit(&self) -> Result<Calibration> {
        let mut fit =
            Fit { programs: self.programs(false).collect(), start: serde_json::to_value(Calibration::FITTED)? };
        ensure!(!fit.programs.is_empty(), "there are no timings of training programs");
        let mut logarithms = vec![0.0; numbers(&mut fit.start).count()];
        fit.mpfit(&mut logarithms).map_err(|error| anyhow!("the fit failed: {error}"))?;
        // More digits would mean nothing.
        Ok(fit.calibration(&logarithms, |number| format!("{number:.2e}").parse().unwrap_or(number)))
    }

    /// That on the training programs, or on those that are held out.
    pub fn accuracy(&self, calibration: &Calibration, held_out: bool) -> Accuracy {
        let by_prediction = |program: &Program| {
            let mut plans =
                Vec::from_iter(program.plans.iter().map(|plan| [plan.sample.seconds(calibration), plan.measured]));
            plans.sort_by(|a, b| a[0].total_cmp(&b[0]));
            plans
        };
        let Summary { plans, mean_absolute_error, default_share, .. } =
            Summary::of(&Vec::from_iter(self.programs(held_out).map(by_prediction)));
        Accuracy { plans, mean_absolute_error, chosen_share: default_share }
    }
}

/// The unknowns are the logarithms of the factors by which the constants change. Each plan has three residuals: of its
/// time, of its rank and of its registers.
struct Fit<'a> {
    programs: Vec<&'a Program>,
    start: Value,
}

fn numbers(calibration: &mut Value) -> impl Iterator<Item = &mut Value> {
    calibration.as_object_mut().into_iter().flat_map(|fields| fields.values_mut()).flat_map(|field| match field {
        Value::Array(by_kind) => by_kind.as_mut_slice(),
        one => std::slice::from_mut(one),
    })
}

impl Fit<'_> {
    fn calibration(&self, logarithms: &[f64], rounded: impl Fn(f64) -> f64) -> Calibration {
        let mut calibration = self.start.clone();
        for (number, logarithm) in numbers(&mut calibration).zip(logarithms) {
            *number = number.as_f64().map(|old| rounded(old * logarithm.clamp(-5.0, 5.0).exp())).into();
        }
        serde_json::from_value(calibration).expect("only its numbers have changed")
    }
}

impl MPFitter for Fit<'_> {
    fn eval(&mut self, logarithms: &[f64], residuals: &mut [f64]) -> MPResult<()> {
        let calibration = self.calibration(logarithms, |number| number);
        let softened = |error: f64| error / (1.0 + error.abs() / OUTLIER).sqrt();
        let of_program = |program: &&Program| {
            let fastest = program.fastest();
            // Only plans near the fastest can be chosen, so only their order matters.
            let plans = Vec::from_iter(program.plans.iter().map(|plan| {
                ((plan.sample.seconds(&calibration) / plan.measured).ln(), (fastest / plan.measured).powi(4))
            }));
            let [errors, weights] = plans
                .iter()
                .fold([0.0; 2], |[errors, weights], (error, weight)| [errors + error * weight, weights + weight]);
            plans.into_iter().flat_map(move |(error, weight)| {
                [softened(error), RANKING_WEIGHT * weight.sqrt() * softened(error - errors / weights)]
            })
        };
        let plans = self.programs.iter().flat_map(|program| &program.plans);
        let registers = plans.map(|plan| softened(plan.sample.register_ratio(&calibration).ln()));
        let all = self
            .programs
            .iter()
            .flat_map(of_program)
            .chain(registers)
            .chain(logarithms.iter().map(|logarithm| PRIOR_WEIGHT * logarithm));
        residuals.iter_mut().zip(all).for_each(|(residual, value)| *residual = value);
        Ok(())
    }

    fn number_of_points(&self) -> usize {
        numbers(&mut self.start.clone()).count()
            + 3 * self.programs.iter().map(|program| program.plans.len()).sum::<usize>()
    }
}
