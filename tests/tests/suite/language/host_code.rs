//! Grid statements among ordinary Rust: scopes, control flow, and host expressions in regions.

use super::line;
use std::error::Error;
use stencil_runtime::{Grid, Result, stencil};
use stencil_tests::on_every_device;

struct Level {
    cells: Grid<i32, 1>,
    used: usize,
}

stencil! {
    fn nested(u: &mut Grid<i32, 1>, mut report: impl FnMut(i32)) -> Result<i32, Box<dyn Error>> {
        let mut round: i32 = 0;
        'rounds: loop {
            round += 1;
            match round {
                1 => forall i in u { u += round; },
                2 => u[0] *= 10,
                3 if u.get([0])? > 0 => {
                    while u.get([1])? < 20 { forall i in 1..2 { u *= 2; } }
                }
                _ => break 'rounds,
            }
            report(u.get([0])? + u.get([1])?);
        }
        let mut add = |amount: i32| -> Result<()> {
            forall i in u { u += amount; }
            Ok(())
        };
        add("100".parse()?)?;
        Ok(round)
    }

    fn shadows(u: &mut Grid<f32, 1>, x: f32, other: Option<bool>) -> Result<()> {
        {
            let x = 3usize;
            u[0] = x as f32;
        }
        if let Some(x) = other {
            let x: bool = x;
            u[1] = if x { 1.0 } else { 2.0 };
        } else {
            u[1] = x;
        }
        forall x in 2..3 {
            let x = { let u = x + 10; u } as f32;
            u = x;
        }
        u[3] = x;
        Ok(())
    }

    fn ordinary_swaps_and_subscripts() -> [usize; 2] {
        use std::mem::swap;
        let [mut a, mut b] = [1, 2];
        swap(&mut a, &mut b);
        let mut u = [a, b];
        u[0] += 10;
        u
    }

    impl Level {
        fn coarsen(&mut self, skipped: &[u8]) -> Result<Grid<i32, 1>> {
            let fine: &mut Grid<i32, 1> = &mut self.cells;
            let mut coarse = Grid::<i32, 1>::zeros(fine.device(), [fine.shape()[0] / 2])?;
            forall i in skipped.len()..self.used - 1 { fine += 10; }
            forall i in coarse { coarse = fine[i] + fine[fine.shape()[0] - 1]; }
            Ok(coarse)
        }
    }

    fn follow(u: &mut Grid<i32, 1>) -> Result<()> {
        for _ in 0..2 {
            u[0] += 1;
            u[u.get([0])? as usize] = 9;
        }
        Ok(())
    }

    #[allow(non_snake_case)]
    fn awkward_names(
        rt: &mut Grid<i32, 1>,
        steps: i32,
        numbers: &i32,
        SEGMENT: (i32, [i32; 1]),
        Value: i32,
    ) -> Result<()> {
        for ends in 0..steps {
            forall r#in in rt { rt += *numbers + SEGMENT.0 + SEGMENT.1[0] + Value + ends + r#in as i32; }
        }
        Ok(())
    }
}

#[test]
fn grid_statements_stand_anywhere_in_control_flow() {
    on_every_device(|device| {
        let (mut u, mut reports) = (line(device, &[1, 2])?, Vec::new());
        assert_eq!(nested(&mut u, |sum| reports.push(sum)).unwrap(), 4);
        assert_eq!((u.to_vec()?, reports), (vec![120, 124], vec![5, 23, 44]));
        Ok(())
    });
}

#[test]
fn names_are_scoped_as_in_rust() {
    on_every_device(|device| {
        let mut u = Grid::zeros(device, [4])?;
        shadows(&mut u, 0.5, Some(true))?;
        assert_eq!(u.to_vec()?, [3.0, 1.0, 12.0, 0.5]);
        shadows(&mut u, 0.25, None)?;
        assert_eq!(u.to_vec()?, [3.0, 0.25, 12.0, 0.25]);
        Ok(())
    });
}

#[test]
fn other_functions_pass_through() {
    assert_eq!(ordinary_swaps_and_subscripts(), [12, 1]);
}

#[test]
fn regions_take_host_expressions_and_subtract_in_i64() {
    on_every_device(|device| {
        let mut level = Level { cells: line(device, &[1, 2, 3, 4])?, used: 0 };
        assert_eq!(level.coarsen(&[])?.to_vec()?, [5, 6]);
        level.used = 4;
        assert_eq!(level.coarsen(&[0])?.to_vec()?, [5, 16]);
        assert_eq!(level.cells.to_vec()?, [1, 12, 13, 4]);
        Ok(())
    });
}

#[test]
fn a_call_in_a_subscript_sees_the_statements_before_it() {
    on_every_device(|device| {
        let mut u = Grid::zeros(device, [4])?;
        follow(&mut u)?;
        assert_eq!(u.to_vec()?, [2, 9, 9, 0]);
        Ok(())
    });
}

#[test]
fn the_expansion_is_hygienic() {
    on_every_device(|device| {
        let mut u = Grid::zeros(device, [2])?;
        awkward_names(&mut u, 2, &10, (100, [1000]), 10_000)?;
        assert_eq!(u.to_vec()?, [22_221, 22_223]);
        Ok(())
    });
}

stencil! {
    #[kernels(r#RAW)]
    fn r#loop(u: &mut Grid<i32, 1>) -> Result<()> {
        forall i in u { u += 1; }
        Ok(())
    }
}

#[test]
fn a_program_and_its_kernels_may_have_raw_names() -> Result<()> {
    let mut u = Grid::zeros(&stencil_runtime::Device::open("cpu")?, [2])?;
    r#loop(&mut u)?;
    assert_eq!((u.to_vec()?, r#RAW.operations().written), (vec![1, 1], 1));
    Ok(())
}
