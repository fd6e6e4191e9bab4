//! Exact solutions, and the evolved fields that stand for them.

use std::array::from_fn;
use std::f64::consts::TAU;

use stencil_runtime::{Device, Grid, Result};

use super::{A, DRIVER, FIELDS, G, GAMMA, K, LAPSE, SHIFT, Settings, W, evolve};

type Matrix = [[f64; 3]; 3];

/// A spacetime's metric at one event, split into space and time.
#[derive(Clone, Copy, Debug)]
pub struct Slice {
    /// The proper time that passes in a unit of coordinate time.
    pub lapse: f64,
    /// The velocity of the coordinates, with its index up.
    pub shift: [f64; 3],
    /// The metric of space.
    pub metric: Matrix,
}

/// A solution of Einstein's equations. An event is three coordinates of space, and then the time.
pub trait Spacetime {
    /// The metric at an event.
    fn slice(&self, event: [f64; 4]) -> Slice;

    /// The evolved fields at an event, to about twelve digits. The shift's driver is zero.
    fn fields(&self, event: [f64; 4]) -> [f64; FIELDS] {
        let Slice { lapse, shift, metric } = self.slice(event);
        // The metric, the inverse of the conformal metric, and the shift.
        let differentiated = |event| {
            let Slice { shift, metric, .. } = self.slice(event);
            let (inverse, determinant) = invert(metric);
            from_fn::<f64, 21, _>(|n| match n {
                0..9 => metric[n / 3][n % 3],
                9..18 => inverse[n / 3 - 3][n % 3] * determinant.cbrt(),
                _ => shift[n - 18],
            })
        };
        let d: [_; 4] = from_fn(|axis| derivative(differentiated, event, axis));
        let extrinsic: Matrix = from_fn(|i| {
            from_fn(|j| {
                let lie =
                    |l: usize| shift[l] * d[l][3 * i + j] + metric[i][l] * d[j][18 + l] + metric[j][l] * d[i][18 + l];
                (sum(lie) - d[3][3 * i + j]) / (2.0 * lapse)
            })
        });
        let (inverse, determinant) = invert(metric);
        let (w, k) = (determinant.powf(-1.0 / 6.0), sum(|i| sum(|j| inverse[i][j] * extrinsic[i][j])));

        let mut fields = [0.0; FIELDS];
        (fields[W], fields[K], fields[LAPSE]) = (w, k, lapse);
        for i in 0..3 {
            for j in i..3 {
                fields[G[i][j]] = w * w * metric[i][j];
                fields[A[i][j]] = w * w * (extrinsic[i][j] - metric[i][j] * k / 3.0);
            }
            fields[GAMMA[i]] = -sum(|j| d[j][9 + 3 * i + j]);
            fields[SHIFT[i]] = shift[i];
        }
        fields
    }
}

fn sum(term: impl Fn(usize) -> f64) -> f64 {
    (0..3).map(term).sum()
}

/// The inverse and the determinant of a symmetric matrix.
pub(super) fn invert(m: Matrix) -> (Matrix, f64) {
    let at = |i: usize, j: usize| m[i % 3][j % 3];
    let cofactor = |i, j| at(i + 1, j + 1) * at(i + 2, j + 2) - at(i + 1, j + 2) * at(i + 2, j + 1);
    let determinant = sum(|j| m[0][j] * cofactor(0, j));
    (from_fn(|i| from_fn(|j| cofactor(i, j) / determinant)), determinant)
}

/// A difference of sixth order, for functions that change over lengths of about 1.
pub(super) fn derivative<const N: usize>(f: impl Fn([f64; 4]) -> [f64; N], event: [f64; 4], axis: usize) -> [f64; N] {
    const STEP: f64 = 1.0 / 1024.0;
    let moved = |steps: f64| f(from_fn(|of| event[of] + if of == axis { steps * STEP } else { 0.0 }));
    let [near, middle, far] = [1.0, 2.0, 3.0].map(|steps| (moved(steps), moved(-steps)));
    let change = |(ahead, behind): &([f64; N], [f64; N]), n: usize| ahead[n] - behind[n];
    from_fn(|n| (45.0 * change(&near, n) - 9.0 * change(&middle, n) + change(&far, n)) / (60.0 * STEP))
}

/// Flat spacetime in coordinates that wave along a diagonal of the unit cube, and drift. The metric has entries off its
/// diagonal, and there is a shift.
#[derive(Clone, Copy, Debug)]
pub struct GaugeWave {
    /// By what share the metric swings; less than 1.
    pub amplitude: f64,
    /// The whole waves along each axis; not all zero.
    pub waves: [usize; 3],
    /// The shift.
    pub drift: [f64; 3],
}

impl Spacetime for GaugeWave {
    fn slice(&self, event: [f64; 4]) -> Slice {
        let (waves, time) = (self.waves.map(|count| count as f64), event[3]);
        let squared = sum(|i| waves[i] * waves[i]);
        let phase = sum(|i| waves[i] * (event[i] + self.drift[i] * time)) - squared.sqrt() * time;
        let swing = self.amplitude * (TAU * phase).sin();
        let metric = from_fn(|i| from_fn(|j| f64::from(i == j) - swing * waves[i] * waves[j] / squared));
        Slice { lapse: (1.0 - swing).sqrt(), shift: self.drift, metric }
    }
}

impl GaugeWave {
    /// Evolves the wave for some `time`, with `cells` cells along each axis that it varies along, and one along the
    /// others. Gives the largest error of any field.
    pub fn error_after(&self, time: f64, device: &Device, cells: usize) -> Result<f64> {
        /// The most that a time step may be, in cells.
        const COURANT: f64 = 0.25;
        let spacing = 1.0 / cells as f64;
        // It solves the equations in this gauge, where the driver has no effect.
        let settings = Settings { harmonic_slicing: true, drive: 0.0, ..Settings::moving_punctures(spacing) };
        let shape = self.waves.map(|count| if count == 0 { 1 } else { cells });
        let steps = (time / (COURANT * spacing)).ceil().max(1.0);

        let mut u = Grid::from_fn(device, shape, self.sampled(0.0, cells))?;
        evolve(&mut u, &settings, time / steps, steps as usize)?;

        let exact = Grid::from_fn(device, shape, self.sampled(time, cells))?;
        let errors = u.to_vec()?.into_iter().zip(exact.to_vec()?).flat_map(|(got, wanted)| {
            (0..FIELDS).filter(|n| !DRIVER.contains(n)).map(move |n| (got[n] - wanted[n]).abs())
        });
        // In this order a NaN is the largest, so that it shows.
        Ok(errors.max_by(f64::total_cmp).unwrap_or(0.0))
    }

    /// The fields at each cell. They repeat along the wave fronts, so each phase is computed once.
    fn sampled(&self, time: f64, cells: usize) -> impl Fn([usize; 3]) -> [f64; FIELDS] {
        let (axis, most) =
            (0..3).map(|axis| (axis, self.waves[axis])).max_by_key(|&(_, count)| count).unwrap_or((0, 1));
        let at_phase = |phase: usize| {
            let mut event = [0.0, 0.0, 0.0, time];
            event[axis] = phase as f64 / (cells * most) as f64;
            self.fields(event)
        };
        let (table, waves): (Vec<_>, _) = ((0..cells).map(at_phase).collect(), self.waves);
        move |cell| table[(0..3).map(|axis| waves[axis] * cell[axis]).sum::<usize>() % cells]
    }
}
