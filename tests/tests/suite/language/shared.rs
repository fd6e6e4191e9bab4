//! Point functions and constants that one block takes from another.

use super::line;
use stencil_runtime::{Grid, Result, stencil};
use stencil_tests::on_every_device;

mod base {
    stencil_runtime::stencil! {
        type Number = i32;
        const SCALE: Number = 10;
        pub const REACH: i64 = 1;
        pub(crate) const WEIGHTS: [Number; 2] = [SCALE, 2 * SCALE];

        #[point]
        fn helper(x: Number) -> Number { SCALE * x }

        #[point]
        pub fn ahead(f: Field<Number>, x: Axis) -> Number { helper(f.shift(x, REACH)) }
    }
}

stencil! {
    mod middle {
        #[shared]
        use super::base::ahead as step;

        #[point]
        pub fn two_ahead(f: Field<i32>, x: Axis) -> i32 { step(step(f, x), x) }
    }
}

stencil! {
    #[shared]
    use {base::{REACH, WEIGHTS, ahead}, middle::two_ahead};

    // The same names as in `base`, which must keep its own.
    const SCALE: i32 = 7;
    pub const BOTH: i32 = WEIGHTS[0] + WEIGHTS[1];

    #[point]
    fn helper(x: i32) -> i32 { SCALE * x }

    fn mix(#[boundary(periodic)] u: &mut Grid<i32, 1>) -> Result<()> {
        forall i in u { u = helper(u[i - REACH]) + ahead(u, i) + two_ahead(u, i); }
        Ok(())
    }
}

stencil! {
    #[shared]
    use {BOTH, WEIGHTS};
    #[shared]
    use stencil_optimised::cube;

    fn weigh(u: &mut Grid<f32, 1>) -> Result<()> {
        forall i in u { u = cube(u) + (BOTH + WEIGHTS[1]) as f32; }
        Ok(())
    }
}

#[test]
fn shared_definitions_keep_the_names_of_their_own_block() {
    assert_eq!((REACH, BOTH), (1, 30));
    on_every_device(|device| {
        let mut u = line(device, &[0, 0, 1, 0])?;
        mix(&mut u)?;
        assert_eq!(u.to_vec()?, [100, 10, 0, 7]);
        Ok(())
    });
}

#[test]
fn definitions_come_from_the_same_module_and_from_another_crate() {
    on_every_device(|device| {
        let mut u = line(device, &[2.0, -1.0])?;
        weigh(&mut u)?;
        assert_eq!(u.to_vec()?, [58.0, 49.0]);
        Ok(())
    });
}
