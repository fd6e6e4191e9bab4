//! Regions, subscripts, edges and `swap`.

use super::{line, refusal, spelled};
use stencil_runtime::{Grid, Result, stencil};
use stencil_tests::on_every_device;

stencil! {
    fn heat(u: &mut Grid<f64, 2>, r: f64, steps: usize) -> Result<()> {
        for _ in 0..steps {
            forall (i, j) in u.interior(1) {
                u += r * (u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1] - 4.0 * u);
            }
        }
        Ok(())
    }

    fn mark_regions(u: &mut Grid<i32, 2>, width: usize, last: i32) -> Result<()> {
        let [n, m] = u.shape();
        forall (_, _) in u { u += 1; }
        forall (i, j) in u.interior(width) { u += 2; }
        forall (i, j) in u.interior([2, 0]) { u += 4; }
        forall (i, j) in (1..n - 1, 0..=last) { u += 8; }
        forall (i, j) in (m..n - 100, 0..m) { u += 16; }
        Ok(())
    }

    fn mix_ranks(u: &mut Grid<i32, 4>, a: &Grid<i32, 1>, b: &Grid<i32, 2>, c: &Grid<i32, 3>) -> Result<()> {
        forall (i, j, k, l) in u { u = a[l + 1] + 10 * b[k, i] + 1000 * c[j, 1, l] - i as i32; }
        Ok(())
    }

    fn transpose_and_move(to: &mut Grid<i32, 2>, from: &Grid<i32, 2>) -> Result<()> {
        forall (i, j) in from { to[j + 1, i] = from + 100 * j as i32; }
        Ok(())
    }

    fn set_edges(u: &mut Grid<i32, 2>) -> Result<()> {
        let [n, m] = u.shape();
        forall j in 0..m { u[0, j] = u[1, j]; }
        forall i in 0..n { u[i, m - 1] += 100 * i as i32; }
        u[n - 1, 0] = -u[0, 1];
        (u[1, 0], u[1, 1]) = (u[1, 1], u[1, 0]);
        Ok(())
    }

    fn jacobi(
        #[boundary(constant(100))] a: &mut Grid<i32, 1>,
        #[boundary(periodic)] b: &mut Grid<i32, 1>,
        steps: u8,
    ) -> Result<()> {
        for _ in 0..steps {
            forall i in 0..2 { b[i] = a[i - 1]; }
            swap(a, b);
        }
        Ok(())
    }

    fn copy_box(to: &mut Grid<i32, 1>, from: &Grid<i32, 1>, n: usize) -> Result<()> {
        to[0] = -1;
        forall i in 0..n { to = from[i + 1]; }
        Ok(())
    }
}

#[test]
fn heat_equals_plain_loops() {
    let start = |[i, j]: [usize; 2]| ((i * 7 + j * 13) % 16) as f64;
    let mut expected: [[f64; 9]; 6] = std::array::from_fn(|i| std::array::from_fn(|j| start([i, j])));
    for _ in 0..5 {
        let u = expected;
        for (i, j) in (1..5).flat_map(|i| (1..8).map(move |j| (i, j))) {
            expected[i][j] += 0.125 * (u[i - 1][j] + u[i + 1][j] + u[i][j - 1] + u[i][j + 1] - 4.0 * u[i][j]);
        }
    }
    on_every_device(|device| {
        let mut u = Grid::from_fn(device, [6, 9], start)?;
        heat(&mut u, 0.125, 5)?;
        assert_eq!(u.to_vec()?, expected.as_flattened());
        Ok(())
    });
}

#[test]
fn each_kind_of_region_covers_its_cells() {
    on_every_device(|device| {
        let mut u = Grid::zeros(device, [5, 4])?;
        mark_regions(&mut u, 1, 1)?;
        let rows = [[1, 1, 1, 1], [9, 11, 3, 1], [13, 15, 7, 5], [9, 11, 3, 1], [1, 1, 1, 1]];
        assert_eq!(u.to_vec()?, rows.as_flattened());
        Ok(())
    });
}

#[test]
fn grids_of_every_rank_meet_in_one_loop() {
    on_every_device(|device| {
        let mut u = Grid::zeros(device, [2, 3, 2, 3])?;
        mix_ranks(&mut u, &spelled(device, [4])?, &spelled(device, [2, 2])?, &spelled(device, [3, 2, 3])?)?;
        let expected = Grid::from_fn(device, u.shape(), |[i, j, k, l]| {
            (l + 1 + 10 * (10 * k + i) + 1000 * (100 * j + 10 + l) - i) as i32
        })?;
        assert_eq!(u.to_vec()?, expected.to_vec()?);
        Ok(())
    });
}

#[test]
fn the_left_may_be_transposed_and_moved() {
    on_every_device(|device| {
        let mut to = Grid::zeros(device, [4, 2])?;
        transpose_and_move(&mut to, &spelled(device, [2, 3])?)?;
        assert_eq!(to.to_vec()?, [0, 0, 0, 10, 101, 111, 202, 212]);
        Ok(())
    });
}

#[test]
fn edges_and_single_cells_are_written_in_order() {
    on_every_device(|device| {
        let mut u = spelled(device, [3, 3])?;
        set_edges(&mut u)?;
        assert_eq!(u.to_vec()?, [10, 11, 12, 11, 10, 112, -11, 21, 222]);
        Ok(())
    });
}

#[test]
fn swap_exchanges_borders_but_not_rules() {
    on_every_device(|device| {
        let (mut a, mut b) = (line(device, &[1, 2, 3])?, line(device, &[4, 5, 6])?);
        jacobi(&mut a, &mut b, 1)?;
        assert_eq!([a.to_vec()?, b.to_vec()?], [[100, 1, 6], [1, 2, 3]]);
        jacobi(&mut a, &mut b, 3)?;
        assert_eq!([a.to_vec()?, b.to_vec()?], [[100, 100, 3], [100, 100, 6]]);
        Ok(())
    });
}

#[test]
fn a_refused_segment_writes_nothing() {
    on_every_device(|device| {
        let (mut to, from) = (line(device, &[7, 7, 7])?, line(device, &[1, 2, 3])?);
        assert!(refusal(copy_box(&mut to, &from, 3)).contains("`from`"));
        assert!(refusal(copy_box(&mut to, &from, usize::MAX)).contains("`n`"));
        assert_eq!(to.to_vec()?, [7, 7, 7]);
        copy_box(&mut to, &from, 2)?;
        assert_eq!(to.to_vec()?, [2, 3, 7]);
        Ok(())
    });
}
