//! Scaled and computed subscripts, of grids and of arrays.

use super::{line, refusal, spelled};
use stencil_runtime::{Grid, Result, stencil};
use stencil_tests::on_every_device;

stencil! {
    fn restrict(coarse: &mut Grid<i32, 2>, fine: &Grid<i32, 2>) -> Result<()> {
        forall (i, j) in coarse { coarse = 100 * fine[2 * i, 2 * j] + fine[2 * i + 1, j + j + 1]; }
        Ok(())
    }

    fn divide(out: &mut Grid<[i32; 3], 1>, #[boundary(periodic)] u: &Grid<i32, 1>, divisor: i64) -> Result<()> {
        forall i in out {
            let toward_zero = (i - 3) / divisor;
            out = [u[(i - 3) / divisor], u[(i - 3) % divisor], u[toward_zero]];
        }
        Ok(())
    }

    fn along_antidiagonals(out: &mut Grid<i32, 2>, u: &Grid<i32, 1>) -> Result<()> {
        forall (i, j) in out {
            let found = u[i + j];
            out = 10 * found[i + 1, j - 1] + found[i - 1, j + 1];
        }
        Ok(())
    }

    fn reverse_from(out: &mut Grid<i32, 1>, u: &Grid<i32, 1>, last: usize) -> Result<()> {
        forall i in out { out = u[last - i]; }
        Ok(())
    }

    fn look_up(out: &mut Grid<i32, 1>, keys: &Grid<u8, 1>, #[boundary((clamp, constant(-1)))] table: &Grid<i32, 1>) -> Result<()> {
        forall i in out.interior(1) {
            let found = table[keys];
            out = found + 1000 * found[i + 1];
        }
        Ok(())
    }

    fn prolong(fine: &mut Grid<i32, 1>, coarse: &Grid<i32, 1>, start: usize) -> Result<()> {
        forall i in coarse {
            fine[2 * i + start] += coarse;
            if coarse > 1 { fine[5 - i * 2] = -coarse; }
        }
        Ok(())
    }

    fn colours(u: &mut Grid<i32, 1>) -> Result<()> {
        for colour in 0..2 {
            forall i in 1..3 { u[2 * i + colour] = u[2 * i + colour - 1] + 1; }
        }
        Ok(())
    }

    fn slide(#[boundary(periodic)] u: &mut Grid<i32, 1>, steps: usize) -> Result<()> {
        for t in 0..steps {
            forall i in u { u = u[i + t]; }
        }
        Ok(())
    }

    fn pick(out: &mut Grid<[i32; 3], 1>, keys: &Grid<i32, 1>, table: [i32; 3]) -> Result<()> {
        forall i in out {
            let local = [keys, -keys];
            out = [table[keys.clamp(0, 2)], table[keys.rem_euclid(3)], local[i & 1]];
        }
        Ok(())
    }
}

#[test]
fn scaled_subscripts_are_checked_before_the_loop() {
    on_every_device(|device| {
        let mut coarse = Grid::zeros(device, [2, 2])?;
        assert!(refusal(restrict(&mut coarse, &spelled(device, [4, 3])?)).contains("`fine`"));
        assert_eq!(coarse.to_vec()?, [0; 4]);
        restrict(&mut coarse, &spelled(device, [4, 4])?)?;
        assert_eq!(coarse.to_vec()?, [11, 213, 2031, 2233]);
        Ok(())
    });
}

#[test]
fn only_the_shifts_that_are_read_are_checked() {
    on_every_device(|device| {
        let mut out = Grid::zeros(device, [2, 2])?;
        along_antidiagonals(&mut out, &spelled(device, [3])?)?;
        assert_eq!(out.to_vec()?, [0, 11, 11, 22]);
        Ok(())
    });
}

#[test]
fn division_rounds_down_between_a_grids_brackets_only() {
    on_every_device(|device| {
        let (mut out, u) = (Grid::zeros(device, [7])?, spelled(device, [10])?);
        for divisor in [2, -2, 3] {
            divide(&mut out, &u, divisor.into())?;
            let cell = |n: i32| {
                let down = (f64::from(n) / f64::from(divisor)).floor() as i32;
                [down, n - down * divisor, n / divisor].map(|index| index.rem_euclid(10))
            };
            assert_eq!(out.to_vec()?, (-3..4).map(cell).collect::<Vec<_>>());
        }
        assert!(refusal(divide(&mut out, &u, 0)).contains("divisor"));
        Ok(())
    });
}

#[test]
fn a_host_value_moves_an_index() {
    on_every_device(|device| {
        let (mut out, mut u) = (line(device, &[0; 3])?, spelled(device, [5])?);
        reverse_from(&mut out, &u, 4)?;
        assert_eq!(out.to_vec()?, [4, 3, 2]);
        assert!(refusal(reverse_from(&mut out, &u, 1)).contains("`u`"));
        slide(&mut u, 4)?;
        assert_eq!(u.to_vec()?, [1, 2, 3, 4, 0]);
        Ok(())
    });
}

#[test]
fn subscripts_from_grid_data_follow_the_rules() {
    on_every_device(|device| {
        let mut out = line(device, &[0; 4])?;
        look_up(&mut out, &line(device, &[0, 2, 0, 255])?, &line(device, &[5, 6, 7])?)?;
        assert_eq!(out.to_vec()?, [0, 5007, -995, 0]);
        Ok(())
    });
}

#[test]
fn a_scaled_write_leaves_the_cells_between() {
    on_every_device(|device| {
        let (mut fine, coarse) = (line(device, &[10; 6])?, line(device, &[1, 2, 3])?);
        assert!(refusal(prolong(&mut fine, &coarse, 2)).contains("`fine`"));
        prolong(&mut fine, &coarse, 0)?;
        assert_eq!(fine.to_vec()?, [11, -3, 12, -2, 13, 10]);

        let mut u = line(device, &[0, 10, 20, 30, 40, 50])?;
        colours(&mut u)?;
        assert_eq!(u.to_vec()?, [0, 10, 11, 12, 31, 32]);
        Ok(())
    });
}

#[test]
fn an_arrays_subscript_may_vary_within_its_length() {
    on_every_device(|device| {
        let mut out = Grid::zeros(device, [3])?;
        pick(&mut out, &line(device, &[-1, 1, 9])?, [10, 20, 30])?;
        assert_eq!(out.to_vec()?, [[10, 30, -1], [20, 20, -1], [30, 10, 9]]);
        Ok(())
    });
}
