//! `let`, `if`, `for`, arrays, tuples, tables, constants and point functions.

use super::{line, refusal, spelled};
use std::f64::consts::PI;
use stencil_runtime::{Grid, Result, stencil};
use stencil_tests::on_every_device;

const OUTSIDE: f64 = 0.5;

stencil! {
    const RADIUS: usize = 1;
    const WIDTH: usize = 2 * RADIUS + 1;
    const RANK: usize = WIDTH - 1;
    const MOVES: [[i64; RANK]; WIDTH] = [[0, 1], [1, 0], [-1, -1]];
    const WEIGHTS: [i32; WIDTH] = [1, 100, MOVES[2][0] as i32 * 10_000];
    const ROOT: f64 = 2f64.sqrt();
    const HALF_TURN: f64 = PI;
    type Real = f64;

    fn gather(v: &mut Grid<i32, RANK>, u: &Grid<i32, RANK>) -> Result<()> {
        forall (i, j) in v.interior(RADIUS) {
            let mut sum = 0;
            for q in 0..MOVES.len() {
                sum += WEIGHTS[q] * u[i + MOVES[q][0], j + MOVES[q][1]];
            }
            v = sum;
        }
        Ok(())
    }

    fn use_constants(u: &mut Grid<Real, 1>) -> Result<()> {
        const LOCAL: Real = ROOT * 2.0;
        u[0] = LOCAL;
        u[1] = HALF_TURN * OUTSIDE;
        u[2] = std::f64::consts::E.min(f64::MAX);
        u[3] = -PI;
        Ok(())
    }

    fn correlate(
        v: &mut Grid<i32, 2>,
        u: &Grid<i32, 2>,
        w: &[[i32; WIDTH]; 2],
        row: usize,
        negate: bool,
    ) -> Result<()> {
        forall (i, j) in v.interior(1) {
            let mut sum = w[row][0];
            for a in 0..2 {
                for b in -1..=1 { sum += w[a][b + 1] * u[i + a, j + b]; }
            }
            v = if negate { -sum } else { sum };
        }
        Ok(())
    }

    fn shifted_lets(u: &mut Grid<i32, 1>, v: &mut Grid<i32, 1>) -> Result<()> {
        forall i in u.interior(1) {
            let flux = i as i32 * (u[i + 1] - u);
            u = 0;
            v = flux - flux[i - 1] + 1000 * (u + i as i32).shift(i, 1);
        }
        Ok(())
    }

    fn masks(u: &mut Grid<i32, 1>, v: &mut Grid<i32, 1>) -> Result<()> {
        forall i in u.interior(1) {
            let mut kind = 0;
            if u > 0 {
                u = -u;
                kind = 1;
                if i % 2 == 0 { kind += 10; }
            } else if u == 0 || i == 4 {
                kind = 2;
            } else {
                u = u[i - 1];
            }
            v += kind;
        }
        Ok(())
    }

    fn rotate(a: &mut Grid<i32, 1>, b: &mut Grid<i32, 1>) -> Result<()> {
        forall i in a.interior(1) { (a, b) = (b[i + 1], a[i - 1]); }
        Ok(())
    }

    fn local_arrays(u: &mut Grid<i32, 1>) -> Result<()> {
        forall i in 1..3 {
            let mut g = [u; 4];
            for q in 0..4 {
                if q > 0 { g[q] += g[q - 1]; }
            }
            let h = 2 * g - [1, 0, 0, 0];
            let mut digits = 0;
            for q in (0..4).rev().step_by(2) { digits = 100 * digits + h[q]; }
            let (mut pair, [first, _, _, _]) = ((digits, 0), h[i - 1]);
            pair.1 = first;
            u = 10 * pair.0 + pair.1;
        }
        Ok(())
    }

    #[point]
    fn minmod(a: f32, b: f32) -> f32 {
        let (low, high) = sorted([a.abs(), b.abs()], 0);
        if a * b > 0.0 && high > 0.0 { low * a.signum() } else { 0.0 }
    }

    #[point]
    fn sorted([a, b]: [f32; 2], unused: usize) -> (f32, f32) {
        (a.min(b), a.max(b))
    }

    fn slopes(s: &mut Grid<f32, 1>, u: &Grid<f32, 1>) -> Result<()> {
        forall i in u.interior(1) { s = minmod(u - u[i - 1], u[i + 1] - u); }
        Ok(())
    }
}

#[test]
fn constants_give_offsets_lengths_and_ranks() {
    on_every_device(|device| {
        let mut v = Grid::zeros(device, [3, 4])?;
        gather(&mut v, &spelled(device, [3, 4])?)?;
        assert_eq!([v.get([1, 1])?, v.get([1, 2])?], [12 + 2100, 13 + 2200 - 10_000]);
        Ok(())
    });
}

#[test]
fn constants_are_the_same_to_rust() {
    assert_eq!((WEIGHTS, ROOT), ([1, 100, -10_000], std::f64::consts::SQRT_2));
    on_every_device(|device| {
        let mut u = Grid::zeros(device, [4])?;
        use_constants(&mut u)?;
        assert_eq!(u.to_vec()?, [2.0 * ROOT, PI / 2.0, std::f64::consts::E, -PI]);
        Ok(())
    });
}

#[test]
fn host_tables_take_constant_and_host_subscripts() {
    on_every_device(|device| {
        let (mut v, u) = (Grid::zeros(device, [3, 3])?, spelled(device, [3, 3])?);
        let w = [[1, 2, 3], [-4, 5, 6]];
        let sum = 10 + 2 * 11 + 3 * 12 - 4 * 20 + 5 * 21 + 6 * 22;
        correlate(&mut v, &u, &w, 0, false)?;
        assert_eq!(v.get([1, 1])?, sum + 1);
        correlate(&mut v, &u, &w, 1, true)?;
        assert_eq!(v.get([1, 1])?, 4 - sum);
        assert!(refusal(correlate(&mut v, &u, &w, 2, true)).contains("`w`"));
        Ok(())
    });
}

#[test]
fn a_shifted_let_moves_its_index_and_sees_the_grids_of_its_time() {
    on_every_device(|device| {
        let (mut u, mut v) = (line(device, &[1, 2, 4, 8])?, Grid::zeros(device, [4])?);
        shifted_lets(&mut u, &mut v)?;
        assert_eq!([u.to_vec()?, v.to_vec()?], [[1, 0, 0, 8], [0, 2 + 2000, 8 - 2 + 11_000, 0]]);
        Ok(())
    });
}

#[test]
fn a_condition_is_evaluated_once_and_masks_writes() {
    on_every_device(|device| {
        let (mut u, mut v) = (line(device, &[9, 5, 6, -1, -2, 0, 9])?, line(device, &[100; 7])?);
        masks(&mut u, &mut v)?;
        assert_eq!(u.to_vec()?, [9, -5, -6, 6, -2, 0, 9]);
        assert_eq!(v.to_vec()?, [100, 101, 111, 100, 102, 102, 100]);
        Ok(())
    });
}

#[test]
fn a_tuple_assignment_reads_before_it_writes() {
    on_every_device(|device| {
        let (mut a, mut b) = (line(device, &[1, 2, 3, 4])?, line(device, &[5, 6, 7, 8])?);
        rotate(&mut a, &mut b)?;
        assert_eq!([a.to_vec()?, b.to_vec()?], [[1, 7, 8, 4], [5, 1, 2, 8]]);
        Ok(())
    });
}

#[test]
fn arrays_and_tuples_are_values() {
    on_every_device(|device| {
        let mut u = line(device, &[1, 2, 3])?;
        local_arrays(&mut u)?;
        assert_eq!(u.to_vec()?, [1, 16_081, 24_123]);
        Ok(())
    });
}

#[test]
fn point_functions_are_inlined() {
    on_every_device(|device| {
        let mut s = Grid::zeros(device, [6])?;
        slopes(&mut s, &line(device, &[0.0, 1.0, 4.0, 2.0, -3.0, -3.0])?)?;
        assert_eq!(s.to_vec()?, [0.0, 1.0, 0.0, -2.0, 0.0, 0.0]);
        Ok(())
    });
}
