//! Random scripts against their plain Rust.

use crate::plans::compiles_slowly;
use stencil_plain::Plane;
use stencil_runtime::{Device, Grid, Result};
use stencil_tests::random::scripts::{RandomScript, scripts};
use stencil_tests::{effort, on_every_device};

/// Runs the script with this `number` in both forms.
pub fn compare(number: usize, device: &Device, shape: [usize; 2], iterations: usize, seed: u64) -> Result<()> {
    let (RandomScript { source, program }, mut random) = (scripts()[number], fastrand::Rng::with_seed(seed));
    let mut planes = [(); 2].map(|()| Plane {
        shape: shape.map(|length| length as i64),
        cells: (0..shape[0] * shape[1]).map(|_| 2.0 * random.f64() - 1.0).collect(),
    });
    let [a, b] = planes.each_ref().map(|plane| Grid::from_vec(device, shape, plane.cells.clone()));
    let (mut a, mut b, mut log, mut plain_log) = (a?, b?, Vec::new(), Vec::new());
    let variables = program(&mut a, &mut b, iterations, &mut log)?;
    let [p, q] = &mut planes;
    let Ok(expected) = stencil_plain::SCRIPTS[number](p, q, iterations, &mut plain_log);
    let case = format!("script {number} on {device:?} at {shape:?}, {iterations} iterations, seed {seed}\n{source}");
    assert_eq!((variables, log), (expected, plain_log), "{case}");
    assert!([a.to_vec()?, b.to_vec()?] == planes.map(|plane| plane.cells), "the grids differ: {case}");
    Ok(())
}

#[test]
fn they_equal_their_plain_rust_on_every_device() {
    on_every_device(|device| {
        let thinning = if compiles_slowly(device) { 4 } else { 1 };
        for (number, seed) in
            (0..scripts().len()).step_by(thinning).flat_map(|it| (0..4 * effort()).map(move |seed| (it, seed)))
        {
            compare(number, device, [[3, 4], [2, 17]][seed % 2], [9, 30, 0, 2][seed % 4], seed as u64)?;
        }
        assert_eq!(device.memory_in_use(), 0);
        Ok(())
    });
}

#[test]
fn they_draw_every_construct() {
    let marks = [
        "while ",
        "loop {",
        ".rev()",
        ".step_by(",
        "break '",
        "continue",
        "return Ok([",
        "log.push",
        "settle(a, 0",
        "sweep",
    ];
    for mark in marks {
        assert!(scripts().iter().any(|script| script.source.contains(mark)), "no script has `{mark}`");
    }
}
