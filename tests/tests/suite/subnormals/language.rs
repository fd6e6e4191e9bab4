//! Where else in a program numbers are computed, and where they are only moved.

use super::on_every_engine;
use crate::language::line;
use stencil_runtime::{Device, Grid, Points, Result, stencil};
use stencil_tests::{float_bits, on_every_device};

const LEAST: f32 = f32::MIN_POSITIVE;
const TINY: f32 = LEAST / 4.0;

stencil! {
    #[point]
    fn halved(x: f32) -> f32 { 0.5 * x }

    fn halve(u: &mut Grid<f32, 1>) -> Result<()> {
        forall i in u { u = halved(u); }
        Ok(())
    }

    #[subnormals(flush)]
    fn halve_some(u: &mut Grid<f32, 1>, steps: usize) -> Result<()> {
        for _ in 0..steps {
            forall i in u.interior(1) { if i != 2 { u = halved(u); } }
        }
        Ok(())
    }

    #[subnormals(flush)]
    fn identities(out: &mut Grid<[f32; 8], 1>, u: &Grid<f32, 1>, x: f32, y: f32) -> Result<()> {
        forall i in u {
            out = [1.0 * u, u.min(u), u.powi(1), (0.0 + u).abs(), 1e-40, 1e-30 * 1e-10 * 1e30, x, y * 0.5 * 4.0];
        }
        Ok(())
    }

    #[subnormals(flush)]
    fn beyond(
        out: &mut Grid<[f32; 4], 1>,
        #[boundary((odd_reflect(x), constant(TINY)))] u: &Grid<f32, 1>,
        at: &Grid<i64, 1>,
        x: f32,
    ) -> Result<()> {
        forall i in out { out = [u[i - 1], u[i - 2], u[i + 2], u[at]]; }
        Ok(())
    }

    #[subnormals(flush)]
    fn totals(u: &Grid<f32, 1>, start: f32) -> Result<[f32; 3]> {
        let [mut sum, mut top, mut low]: [f32; 3] = [start; 3];
        forall i in u {
            sum += u;
            top = top.max(u);
            low = low.min(u);
        }
        Ok([sum, top, low])
    }

    #[subnormals(flush)]
    fn decay(#[boundary((odd_reflect(0.0), clamp))] u: &mut Grid<f32, 1>) -> Result<()> {
        sweep i in u { u -= 0.5 * u[i - 1]; }
        Ok(())
    }

    #[subnormals(flush)]
    fn spread(#[boundary(periodic)] u: &mut Grid<f32, 1>, at: &Points<1>, found: &mut Grid<f32, 1>, x: f32) -> Result<()> {
        forall s in at { found[s] = u[at[s]]; }
        forall s in at { u[at[s]] += x; }
        Ok(())
    }

    #[subnormals(flush)]
    fn guarded(u: &mut Grid<f32, 1>, x: f32) -> Result<()> {
        forall i in u { if (i + 1) as f32 * x * 1e-10 == 0.0 { u = u[i + 1]; } }
        Ok(())
    }

    #[subnormals(flush)]
    fn functions(out: &mut Grid<[f32; 4], 1>, u: &Grid<f32, 1>) -> Result<()> {
        forall i in u { out = [u.ln(), u.sin(), u.cbrt(), (u - 90.0).exp()]; }
        Ok(())
    }
}

#[track_caller]
fn assert_bits(got: &[f32], wanted: &[f32]) {
    let bits = |numbers: &[f32]| Vec::from_iter(numbers.iter().map(|&x| float_bits(x)));
    assert!(bits(got) == bits(wanted), "{got:?} is not {wanted:?}");
}

#[test]
fn a_point_function_follows_its_program_and_cells_that_are_not_assigned_keep_their_bits() {
    on_every_engine(|device| {
        let mut u = line(device, &[TINY, -2.0 * LEAST, TINY, 4.0 * LEAST, -TINY])?;
        halve_some(&mut u, 2)?;
        assert_bits(&u.to_vec()?, &[TINY, -0.0, TINY, LEAST, -TINY]);
        Ok(())
    });
    on_every_device(|device| {
        let mut u = line(device, &[LEAST, -TINY])?;
        halve(&mut u)?;
        assert_bits(&u.to_vec()?, &[LEAST / 2.0, -TINY / 2.0]);
        Ok(())
    });
}

#[test]
fn constants_host_values_and_operations_that_change_no_normal_number_flush() {
    on_every_engine(|device| {
        let mut out = Grid::zeros(device, [1])?;
        identities(&mut out, &line(device, &[-TINY])?, -TINY, LEAST)?;
        assert_bits(&out.get([0])?, &[-0.0, -0.0, -0.0, 0.0, 0.0, 0.0, -0.0, 0.0]);
        Ok(())
    });
}

#[test]
fn boundary_rules_flush() {
    on_every_engine(|device| {
        let mut out = Grid::zeros(device, [1])?;
        beyond(&mut out, &line(device, &[2.5 * LEAST, TINY])?, &line(device, &[-1])?, LEAST)?;
        assert_bits(&out.get([0])?, &[-0.0, 2.0 * LEAST, 0.0, -0.0]);
        Ok(())
    });
}

#[test]
fn a_reduction_flushes_its_terms_and_nothing_else() {
    on_every_engine(|device| {
        assert_bits(&totals(&line(device, &[TINY; 100])?, 0.0)?, &[0.0; 3]);
        assert_bits(&totals(&line(device, &[TINY, -TINY])?, TINY)?, &[TINY, TINY, -0.0]);
        assert_bits(&totals(&line(device, &[LEAST, -1.75 * LEAST])?, TINY)?, &[-LEAST / 2.0, LEAST, -1.75 * LEAST]);
        assert_bits(&totals(&line(device, &[])?, -TINY)?, &[-TINY; 3]);
        Ok(())
    });
}

#[test]
fn a_sweep_flushes() {
    on_every_engine(|device| {
        let mut u = line(device, &[2.0 * LEAST, 2.0 * LEAST, TINY, 2.0 * LEAST, TINY])?;
        decay(&mut u)?;
        assert_bits(&u.to_vec()?, &[3.0 * LEAST, 0.0, 0.0, 2.0 * LEAST, -LEAST]);
        Ok(())
    });
}

#[test]
fn scattered_points_flush() {
    on_every_engine(|device| {
        let (mut u, mut found) = (line(device, &[TINY, -1.5 * LEAST, LEAST, 1.0])?, line(device, &[1.0; 3])?);
        spread(&mut u, &Points::from_vec(device, vec![[-1e-320], [1.0], [1.75]])?, &mut found, 2.0 * LEAST)?;
        assert_bits(&found.to_vec()?, &[0.0, -1.5 * LEAST, 0.0]);
        assert_bits(&u.to_vec()?, &[2.0 * LEAST, 0.0, 2.5 * LEAST, 1.0]);
        Ok(())
    });
}

#[test]
fn the_checks_of_a_call_know_what_is_flushed() -> Result<()> {
    let mut u = line(&Device::open("cpu")?, &[1.0; 3])?;
    guarded(&mut u, 1e-20)?;
    assert!(guarded(&mut u, 1e-30).is_err());
    Ok(())
}

#[test]
fn elementary_functions_flush() {
    on_every_engine(|device| {
        let mut out = Grid::zeros(device, [1])?;
        functions(&mut out, &line(device, &[-TINY])?)?;
        assert_bits(&out.get([0])?, &[f32::NEG_INFINITY, -0.0, -0.0, 0.0]);
        Ok(())
    });
}

#[test]
fn the_threads_of_the_host_are_left_as_they_were() -> Result<()> {
    let (pool, device) = (rayon::ThreadPoolBuilder::new().num_threads(3).build().unwrap(), Device::open("cpu")?);
    let half = || std::hint::black_box(LEAST) / 2.0;
    pool.install(|| halve_some(&mut line(&device, &vec![LEAST; 1 << 18])?, 1))?;
    halve_some(&mut line(&device, &[LEAST; 9])?, 1)?;
    assert_bits(&[pool.broadcast(|_| half()), vec![half()]].concat(), &[2.0 * TINY; 4]);
    Ok(())
}
