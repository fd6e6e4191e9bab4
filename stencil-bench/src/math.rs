//! The suite `math`: kernels that are bound by one elementary function, against the same with the device's own.

use anyhow::{Context, Result, ensure};
use stencil_runtime::{Grid, stencil};

use crate::cases::Case;
use crate::field::{Field, Real, noise};
use crate::measure::{Bench, Measurement};
use crate::timer::Timer;

/// How a kernel compares with the one that calls the device's library, which on the CPU is Rust's.
#[derive(Clone, Copy, Debug, serde::Serialize)]
pub struct OverLibrary {
    /// Its speed as a multiple of the other's.
    pub gain: f64,
    /// The other's rate of updates.
    pub library_gcells: f64,
}

type Program<T> = fn(&mut Grid<T, 2>, &Grid<T, 2>, T) -> stencil_runtime::Result<()>;

/// A cell is the sum of a series with this many terms, each of which is one call.
const TERMS: usize = 16;

macro_rules! case {
    ($name:literal, $real:ident, $ours:ident, $theirs:ident) => {
        Case {
            name: $name,
            measure: Box::new(|bench| measure(bench, $name, [case!($real, $ours), case!($real, $theirs)], f64::$ours)),
        }
    };
    ($real:ident, $method:ident) => {{
        stencil! {
            fn series(sum: &mut Grid<$real, 2>, x: &Grid<$real, 2>, phase: $real) -> stencil_runtime::Result<()> {
                forall (i, j) in sum {
                    let mut total: $real = 0.0;
                    for n in 1..=16 { total += x.mul_add(0.375 * n as $real, phase).$method(); }
                    sum = total;
                }
                Ok(())
            }
        }
        series
    }};
}

pub(crate) fn cases() -> Vec<Case> {
    vec![
        case!("exp-f32", f32, exp, library_exp),
        case!("exp-f64", f64, exp, library_exp),
        case!("ln-f32", f32, ln, library_ln),
        case!("ln-f64", f64, ln, library_ln),
        case!("sin-f32", f32, sin, library_sin),
        case!("sin-f64", f64, sin, library_sin),
    ]
}

fn measure<T: Real>(
    bench: &mut Bench,
    name: &'static str,
    programs: [Program<T>; 2],
    function: fn(f64) -> f64,
) -> Result<Measurement>
where
    Grid<T, 2>: Field,
{
    const PHASE: f64 = 0.5;
    let is_gpu = stencil_runtime::testing::limits(&bench.device).is_some_and(|limits| limits.is_gpu);
    let side = bench.side(if is_gpu { 16384 } else { 2048 }, 0)?;
    let (billions, copy_time) = ((side * side) as f64 / 1e9, bench.copy_time::<T, 2>([side; 2])?);
    let device = &bench.device;
    let (x, mut sum) = (noise::<T, 2>(device, [side; 2], 1, 1.0)?, Grid::zeros(device, [side; 2])?);
    let [ours, theirs] = programs.map(|program| {
        let check = || {
            let mut sum = Grid::zeros(device, [side; 2])?;
            program(&mut sum, &x, T::nearest(PHASE))?;
            let plan = device.last_report().context("the program left no report")?.plan().to_owned();
            for cell in (0..64).map(|n| [n * (side - 1) / 63, n * 7919 % side]) {
                let (x, got): (f64, f64) = (x.get(cell)?.into(), sum.get(cell)?.into());
                let terms = (1..=TERMS).map(|n| function(T::nearest(x.mul_add(0.375 * n as f64, PHASE)).into()));
                let (wanted, size) = terms.fold((0.0, 0.0), |(sum, size), term| (sum + term, size + term.abs()));
                let is_near = (got - wanted).abs() <= TERMS as f64 * T::EPSILON * size;
                ensure!(is_near, "the cell {cell:?} is {got}, but plain loops give {wanted}");
            }
            Ok(plan)
        };
        let mut timer = Timer::new(device);
        let time = timer.checked_median(|| program(&mut sum, &x, T::nearest(PHASE)), check)?;
        anyhow::Ok(timer.measurement(name, billions / time, 1))
    });
    let (ours, library_gcells) = (ours?, theirs?.gcells);
    let over_library = Some(OverLibrary { gain: ours.gcells / library_gcells, library_gcells });
    Ok(Measurement { copy_gcells: billions / copy_time, over_library, ..ours })
}
