//! Updates of a small part of a grid, which read cells that they replace.

use super::devices_that_plan_storage;
use crate::cpu::random_device;
use crate::plans::{Trial, compiles_slowly};
use fastrand::Rng;
use stencil_runtime::testing::force_plan;
use stencil_runtime::{Device, Error, Grid, Report, Result, stencil};
use stencil_tests::devices;

/// The rows and columns of a region.
type Part = [usize; 4];

type Program = fn(&mut Grid<f64, 2>, Part) -> Result<()>;

stencil! {
    pub fn knapsack(#[boundary(constant(0.0))] u: &mut Grid<f64, 2>, w: usize) -> Result<()> {
        let [n, m] = u.shape();
        for t in 1..n { forall j in 0..m { u[t, j] = u[t - 1, j].max(u[t - 1, j - w] + 1.0); } }
        Ok(())
    }

    fn smooth_each_row(u: &mut Grid<f64, 2>) -> Result<()> {
        let [n, m] = u.shape();
        for t in 0..n { forall j in 1..m - 1 { u[t, j] = 0.5 * (u[t, j - 1] + u[t, j + 1]); } }
        Ok(())
    }

    fn neighbours(#[boundary(periodic, mirror)] u: &mut Grid<f64, 2>, part: [usize; 4]) -> Result<()> {
        forall (i, j) in (part[0]..part[1], part[2]..part[3]) { u = u[i - 1, j] + u[i + 1, j] - u[i, j - 2] - u[i, j + 1]; }
        Ok(())
    }

    fn edges(#[boundary(clamp)] u: &mut Grid<f64, 2>, part: [usize; 4]) -> Result<()> {
        for _ in 0..3 {
            forall j in part[2]..part[3] { u[part[0], j] = u[part[0], j - 1] + 1.0; }
            forall i in part[0]..part[1] { u[i, part[2]] = u[i + 1, part[2]] - u[i - 1, part[2]]; }
        }
        Ok(())
    }

    fn gathered(#[boundary(periodic)] u: &mut Grid<f64, 2>, part: [usize; 4]) -> Result<()> {
        forall (i, j) in (part[0]..part[1], part[2]..part[3]) { u = u[i - part[0], u as i64] + u[2 * i, i * j]; }
        Ok(())
    }

    fn scaled(#[boundary(clamp)] u: &mut Grid<f64, 2>, part: [usize; 4]) -> Result<()> {
        forall (i, j) in (part[0] / 2..part[1] / 2, part[2]..part[3]) { u[2 * i, j] += u[i, j + 1]; }
        Ok(())
    }

    fn with_a_residual(#[boundary(reflect)] u: &mut Grid<f64, 2>, part: [usize; 4]) -> Result<()> {
        let mut change: f64 = 0.0;
        forall (i, j) in (part[0]..part[1], part[2]..part[3]) {
            let new = u[i - 1, j] + u[i, j + 1];
            change += new - u;
            u = new;
        }
        u[0, 0] = change;
        Ok(())
    }

    fn rows_exchanged(#[boundary(periodic)] u: &mut Grid<f64, 2>, part: [usize; 4]) -> Result<()> {
        for t in 0..3 {
            forall j in part[2]..part[3] {
                let held = u[part[0] + t, j - 1];
                u[part[0], j] = u[part[1], j];
                u[0, j] = held + u[part[0], j + 1];
            }
        }
        Ok(())
    }

    fn blocks_exchanged(#[boundary(reflect)] u: &mut Grid<f64, 2>, part: [usize; 4]) -> Result<()> {
        forall (i, j) in (0..part[1] - part[0], 0..part[3] - part[2]) {
            let held = u[i + part[0], 2 * j - part[2]];
            u[i + part[0], j + part[2]] = u[i, j];
            u[i, j] = held;
        }
        Ok(())
    }

    fn read_before_and_after(#[boundary(mirror)] u: &mut Grid<f64, 2>, part: [usize; 4]) -> Result<()> {
        forall (i, j) in (part[0]..part[1], part[2]..part[3]) {
            let before = u[i - 1, j + 1];
            u = before + 1.0;
            u += u[i + 1, j] - before;
        }
        Ok(())
    }

    fn moving_in_a_large_stage(#[boundary(clamp)] u: &mut Grid<f64, 2>, part: [usize; 4]) -> Result<()> {
        for t in 0..5 {
            forall (i, j) in u { u = 0.5 * (u[i - 1, j] + u[i, j + 1]); }
            forall (i, j) in (part[0] + t..part[1], part[2]..part[3] - t % 2) { u = u[i + 1, j] - u[i - 1, j - 1]; }
            forall j in part[2]..part[3] { u[0, j] += u[0, j - 1]; }
        }
        Ok(())
    }
}

const SMALL: [Program; 8] =
    [neighbours, edges, gathered, scaled, with_a_residual, rows_exchanged, blocks_exchanged, read_before_and_after];

fn rough(device: &Device, shape: [usize; 2]) -> Result<Grid<f64, 2>> {
    Grid::from_fn(device, shape, |[i, j]| ((i * i * 31 + j * j + i * j) % 17) as f64)
}

/// The bytes that `program` moves, and those that it takes beside its grid. Its cells must be the interpreter's.
fn cost(device: &Device, shape: [usize; 2], program: impl Fn(&mut Grid<f64, 2>) -> Result<()>) -> Result<(u64, usize)> {
    let (mut u, mut expected) = (rough(device, shape)?, rough(&Device::open("reference")?, shape)?);
    let before = device.memory_in_use();
    let (outcome, report) = Report::of(|| program(&mut u));
    outcome.and(program(&mut expected))?;
    assert!(u.to_vec()? == expected.to_vec()?, "{report}");
    Ok((report.segments().iter().map(|segment| segment.bytes()).sum(), device.memory_in_use() - before))
}

#[test]
fn filling_a_table_row_by_row_is_linear_in_its_rows() -> Result<()> {
    const ROW_BYTES: usize = 64 * size_of::<f64>();
    let programs = [|u: &mut Grid<f64, 2>| knapsack(u, 3), smooth_each_row];
    for device in devices_that_plan_storage() {
        for (program, rows) in programs.into_iter().flat_map(|program| [(program, 32), (program, 256)]) {
            let (bytes, taken) = cost(&device, [rows, 64], program)?;
            assert!(bytes <= (4 * rows * ROW_BYTES) as u64, "{bytes} bytes for {rows} rows on {device:?}");
            assert!(taken <= rows * ROW_BYTES / 32, "{taken} bytes for {rows} rows on {device:?}");
        }
    }
    Ok(())
}

#[test]
fn a_small_update_costs_the_same_in_any_grid() -> Result<()> {
    for device in devices_that_plan_storage() {
        for (number, program) in SMALL.into_iter().enumerate() {
            let [small, large] = [48, 300].map(|side| cost(&device, [side; 2], |u| program(u, [4, 12, 4, 12])));
            let (small, large) = (small?, large?);
            assert_eq!(small.0, large.0, "program {number} on {device:?}");
            // The last three hold two versions of the grid at once.
            assert!(number >= 5 || large.1 <= 1024, "program {number} took {} bytes on {device:?}", large.1);
        }
    }
    Ok(())
}

#[test]
fn the_copy_around_a_large_update_is_counted() -> Result<()> {
    for device in devices_that_plan_storage() {
        assert_eq!(cost(&device, [20, 32], |u| neighbours(u, [0, 10, 0, 32]))?, (2 * 640 * 8, 640 * 8), "{device:?}");
    }
    Ok(())
}

#[test]
fn no_room_for_a_patch_is_an_error_before_the_first_write() -> Result<()> {
    for device in devices() {
        let mut u = rough(&device, [48, 48])?;
        let before = u.to_vec()?;
        device.set_memory_limit(device.memory_in_use());
        assert!(matches!(edges(&mut u, [4, 12, 4, 12]), Err(Error::OutOfMemory(_))), "{device:?}");
        assert!(u.to_vec()? == before, "{device:?}");
    }
    Ok(())
}

/// Runs every program on a random part, mostly small, of a grid of random shape. `prepare` gives the device for each.
pub fn compare_random_parts(random: &mut Rng, mut prepare: impl FnMut(&mut Rng) -> Result<Device>) -> Result<()> {
    let others: [Program; 3] = [moving_in_a_large_stage, |u, part| knapsack(u, part[2]), |u, _| smooth_each_row(u)];
    for (number, program) in SMALL.into_iter().chain(others).enumerate() {
        let shape = [random.usize(12..70), random.choice([3, 10, 17, 40, 70]).unwrap()];
        let [[a, b], [c, d]] = shape.map(|length| {
            let start = random.choice([0, length - 1, random.clone().usize(..length)]).unwrap();
            [start, length.min(start + random.choice([0, 1, 2, 5, 8, 8, length]).unwrap())]
        });
        let run = |device: &Device| {
            let mut u = rough(device, shape)?;
            program(&mut u, [a, b, c, d]).and_then(|()| u.to_vec())
        };
        let device = prepare(random)?;
        match run(&device) {
            Err(Error::Device(message)) if message.contains("does not fit") => {}
            cells => assert!(
                cells? == run(&Device::open("reference")?)?,
                "program {number} on {:?} of {shape:?}: {:?}",
                [a..b, c..d],
                device.last_report()
            ),
        }
    }
    Ok(())
}

#[test]
fn random_parts_under_random_plans() -> Result<()> {
    let mut random = Rng::with_seed(16);
    for device in devices_that_plan_storage() {
        let is_slow = compiles_slowly(&device);
        for round in 0..if is_slow { 1 } else { 12 } {
            compare_random_parts(&mut random, |random| {
                force_plan(&device, (round % 3 > 0).then(|| Trial::draw(random, 2, true).plan));
                Ok(device.clone())
            })?;
        }
    }
    Ok(())
}

#[test]
fn random_parts_under_random_blockings() -> Result<()> {
    let mut random = Rng::with_seed(17);
    (0..100).try_for_each(|_| compare_random_parts(&mut random, |random| Ok(random_device(random).0)))
}
