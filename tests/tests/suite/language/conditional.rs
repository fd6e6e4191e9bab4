//! `cfg` means what it does to Rust, wherever it stands.

use super::line;
use stencil_runtime::{Grid, Result, stencil};
use stencil_tests::on_every_device;

stencil! {
    #[cfg(test)]
    const REACH: i64 = 1;
    #[cfg(not(test))]
    const REACH: i64 = 2;

    #[cfg(test)]
    type Cell = i32;
    #[cfg(not(test))]
    type Cell = f32;

    #[cfg(test)]
    #[point]
    fn scaled(x: Cell) -> Cell { 10 * x }

    #[cfg(not(test))]
    #[point]
    fn scaled(x: Cell) -> Cell { x.no_such_method() }

    fn declared_twice(u: &Grid<Cell, 1>) -> Result<Vec<Cell>> {
        #[cfg(test)]
        #[boundary(periodic)]
        let mut v = u.try_clone()?;
        #[cfg(not(test))]
        #[boundary(clamp)]
        let mut v = u.try_clone()?;
        forall i in v { v = v[i - 1]; }
        v.to_vec()
    }

    fn everywhere(
        #[cfg(test)] #[cfg_attr(test, boundary(periodic))] #[cfg_attr(not(test), boundary(clamp))] u: &mut Grid<Cell, 1>,
        #[cfg(not(test))] u: &mut Grid<f64, 2>,
    ) -> Result<()> {
        for _ in 0..1 {
            #[cfg(not(test))]
            forall i in u { u = 0; }
            forall i in u {
                let weights = [#[cfg(not(test))] 5, 1, #[cfg(test)] 1000];
                #[cfg(all(test, not(test)))]
                let weights = [0, 0];
                u = weights[0] * scaled(u[i + REACH]);
                #[cfg(test)]
                { u += weights[1]; }
            }
        }
        Ok(())
    }
}

#[test]
fn a_grid_has_the_rules_of_the_declaration_that_is_on() {
    on_every_device(|device| {
        assert_eq!(declared_twice(&line(device, &[1, 2, 3])?)?, [3, 1, 2]);
        Ok(())
    });
}

#[test]
fn items_parameters_statements_and_elements_can_be_turned_off() {
    on_every_device(|device| {
        let mut u = line(device, &[1, 2, 3])?;
        everywhere(&mut u)?;
        assert_eq!(u.to_vec()?, [1020, 1030, 1010]);
        Ok(())
    });
}
