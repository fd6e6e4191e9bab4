//! The boundary rules, and where they are declared.

use super::{line, spelled};
use stencil_runtime::{Grid, Result, stencil};
use stencil_tests::on_every_device;

/// Tests the three cells on each side of `1 2 4 8` under a rule, whose number may be `$x`, 10.
macro_rules! pads {
    ($($test:ident($x:ident): [$($rule:tt)*] => $left:expr, $right:expr;)*) => {$(
        #[test]
        fn $test() {
            stencil! {
                fn pad(v: &mut Grid<i32, 1>, #[boundary($($rule)*)] u: &Grid<i32, 1>, $x: i32) -> Result<()> {
                    forall i in v { v = u[i - 3]; }
                    Ok(())
                }
            }
            on_every_device(|device| {
                let mut v = Grid::zeros(device, [10])?;
                pad(&mut v, &line(device, &[1, 2, 4, 8])?, 10)?;
                assert_eq!(v.to_vec()?, [&$left[..], &[1, 2, 4, 8], &$right].concat());
                Ok(())
            });
        }
    )*};
}

pads! {
    periodic(_x): [periodic] => [2, 4, 8], [1, 2, 4];
    clamp(_x): [clamp] => [1, 1, 1], [8, 8, 8];
    reflect(_x): [reflect] => [4, 2, 1], [8, 4, 2];
    mirror(_x): [mirror] => [8, 4, 2], [4, 2, 1];
    constant(x): [constant(x)] => [10, 10, 10], [10, 10, 10];
    odd_reflect(x): [odd_reflect(x)] => [16, 18, 19], [12, 16, 18];
    odd_mirror(x): [odd_mirror(x - 5)] => [2, 6, 8], [6, 8, 9];
    a_rule_for_each_side(_x): [(constant(-1), mirror)] => [-1, -1, -1], [4, 2, 1];
}

stencil! {
    fn corner(
        v: &mut Grid<i32, 2>,
        #[boundary((odd_reflect(100), none), (constant(7), none))] u: &Grid<i32, 2>,
    ) -> Result<()> {
        forall (i, j) in v { v = u[i - 1, j - 1]; }
        Ok(())
    }

    fn rules_on_lets(v: &mut Grid<i32, 1>, u: &Grid<i32, 1>) -> Result<()> {
        let mut wall = 50;
        #[boundary(constant(wall))]
        let walled = u;
        wall += 1;
        #[boundary(periodic)]
        let mut ring: Grid<i32, 1> = u.try_clone()?;
        forall i in v {
            ring += wall;
            v = 100 * walled[i - 1] + ring[i + 1];
        }
        v[0] += walled[-4] + ring[-1];
        Ok(())
    }
}

#[test]
fn at_a_corner_axis_0_comes_first() {
    on_every_device(|device| {
        let mut v = Grid::zeros(device, [2, 2])?;
        corner(&mut v, &spelled(device, [2, 2])?)?;
        assert_eq!(v.to_vec()?, [193, 200, 7, 0]);
        Ok(())
    });
}

#[test]
fn a_let_takes_a_rule_whose_number_is_that_of_its_time() {
    on_every_device(|device| {
        let mut v = Grid::zeros(device, [3])?;
        rules_on_lets(&mut v, &line(device, &[1, 2, 3])?)?;
        assert_eq!(v.to_vec()?, [5053 + 50 + 54, 154, 252]);
        Ok(())
    });
}
