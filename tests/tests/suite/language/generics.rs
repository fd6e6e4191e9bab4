//! Programs and point functions that are generic over `T: Real`.

use super::line;
use stencil_runtime::{Device, Grid, Real, Result, stencil};
use stencil_tests::on_every_device;

stencil! {
    #[point]
    fn square<T: Real>(x: T) -> T { x * x }

    #[point]
    fn tenth<T: Real>() -> T { 0.1 }

    #[strict]
    fn relax<T: Real>(#[boundary((constant(0.1), constant(wall)))] u: &mut Grid<T, 1>, wall: T) -> Result<T> {
        let half = T::of(0.5);
        let mut top = T::of(0.0);
        for t in 0..2 {
            forall i in u {
                u = half * (u[i - 1] + square(u[i + 1])) + tenth() * (i + t) as T;
                top = top.max(u);
            }
        }
        Ok(top)
    }

    fn convert<A, B: Real>(to: &mut Grid<[B; 2], 1>, from: &Grid<A, 1>) -> Result<()> where A: Real {
        forall i in to { to = [square(from) as B, tenth::<f32>() as B]; }
        Ok(())
    }
}

struct Scale<T>(T);

stencil! {
    impl<T: Real> Scale<T> {
        fn apply(&self, u: &mut Grid<T, 1>) -> Result<()> {
            let factor: T = self.0;
            forall i in u { u *= factor; }
            Ok(())
        }
    }
}

fn check_relax<T: Real>(device: &Device) -> Result<()> {
    let [half, tenth, wall] = [0.5, 0.1, 0.3].map(T::of);
    let (mut cells, mut top) = ([0.7, 1.9].map(T::of), T::zero());
    let mut u = line(device, &cells)?;
    for t in [0.0, 1.0] {
        let cell = |left: T, right: T, i: f64| half * (left + right * right) + tenth * T::of(i + t);
        cells = [cell(tenth, cells[1], 0.0), cell(cells[0], wall, 1.0)];
        top = top.max(cells[0]).max(cells[1]);
    }
    assert_eq!(relax(&mut u, wall)?, top);
    assert_eq!(u.to_vec()?, cells);
    Ok(())
}

#[test]
fn a_generic_program_computes_in_the_type_that_it_is_given() {
    on_every_device(|device| check_relax::<f32>(device).and(check_relax::<f64>(device)));
}

fn check_convert<A: Real, B: Real>(device: &Device) -> Result<()> {
    let (x, mut to) = (A::of(1.1), Grid::<[B; 2], 1>::zeros(device, [1])?);
    convert(&mut to, &line(device, &[x])?)?;
    assert_eq!(to.to_vec()?, [[B::of((x * x).into()), B::of(0.1_f32.into())]]);
    Ok(())
}

#[test]
fn two_parameters_are_chosen_apart() {
    on_every_device(|device| {
        check_convert::<f32, f32>(device)?;
        check_convert::<f32, f64>(device)?;
        check_convert::<f64, f32>(device)?;
        check_convert::<f64, f64>(device)
    });
}

#[test]
fn a_method_uses_the_parameter_of_its_impl() {
    on_every_device(|device| {
        let mut u = line(device, &[2.0_f32])?;
        Scale(1.5).apply(&mut u)?;
        assert_eq!(u.to_vec()?, [3.0]);
        Ok(())
    });
}
