//! Structs of numbers, as values and as cells.

use super::{assert_twins, line};
use stencil_runtime::{Grid, Real, Result, stencil};
use stencil_tests::on_every_device;

mod gas {
    use std::ops::{Add, Mul, Neg, Sub};
    use stencil_runtime::Real;

    stencil_runtime::stencil! {
        #[cell]
        #[derive(Clone, Copy, Debug, PartialEq)]
        pub struct State<T: Real> { pub density: T, pub momentum: [T; 2] }

        impl<T: Real> State<T> {
            #[point]
            pub fn at_rest(density: T) -> Self { Self { density, momentum: [0.0; 2] } }

            #[point]
            pub fn energy(&self) -> T { SHARE as T * self.momentum.map(|m| m * m).sum() / self.density }
        }

        const SHARE: f64 = 0.5;

        impl<T: Real> Add for State<T> {
            type Output = Self;
            #[point]
            fn add(self, State { density, momentum }: Self) -> Self::Output {
                State { density: self.density + density, momentum: self.momentum + momentum }
            }
        }

        impl<T: Real> Neg for State<T> {
            type Output = Self;
            #[point]
            fn neg(self) -> Self { self * -1.0 }
        }

        impl<T: Real> Sub for State<T> {
            type Output = Self;
            #[point]
            fn sub(self, other: Self) -> Self { self + -other }
        }

        impl<T: Real> Mul<T> for State<T> {
            type Output = Self;
            #[point]
            fn mul(mut self, factor: T) -> Self {
                self.density *= factor;
                self.momentum *= factor;
                self
            }
        }

        impl Mul<State<f64>> for f64 {
            type Output = State<f64>;
            #[point]
            fn mul(self, state: State<f64>) -> State<f64> { state * self }
        }
    }
}

mod liquid {
    stencil_runtime::stencil! {
        pub struct State { pub density: f64 }

        impl State {
            #[point]
            pub fn energy(self) -> f64 { -self.density }
        }
    }
}

stencil! {
    #[shared]
    use gas::State;
    #[shared]
    use liquid::State as Liquid;

    const STILL: State<f64> = State { density: 8.0, momentum: [0.0, 0.0] };
    struct Pair(f64, i32);

    fn mix(#[boundary((constant(inflow), constant(STILL)))] u: &mut Grid<State<f64>, 1>, inflow: State<f64>) -> Result<()> {
        forall i in u {
            u += 0.5 * (u[i - 1] - u[i + 1]);
        }
        Ok(())
    }

    fn pieces<T: Real>(u: &mut Grid<State<T>, 1>, out: &mut Grid<[f64; 3], 1>) -> Result<T> {
        let mut total = T::of(0.0);
        u[0].density = 2.0;
        forall i in u {
            u.momentum[1] += d1_forward::<2>(State::at_rest(i as T), i).density;
            let State { momentum: [x, _], .. } = u;
            let moved = State { density: 1.0, ..u };
            let Pair(liquid, count) = Pair(Liquid { density: 3.0 }.energy(), 2);
            out = [x as f64, moved.energy() as f64, liquid * count as f64];
            total += u.energy();
        }
        Ok(total)
    }

    #[kernels(NAMED)]
    fn named(p: &mut Grid<f32, 1>, u: &Grid<State<f32>, 1>) -> Result<()> {
        forall i in p { p = (u + u).energy(); }
        Ok(())
    }

    #[kernels(NUMBERED)]
    fn numbered(p: &mut Grid<f32, 1>, u: &Grid<[f32; 3], 1>) -> Result<()> {
        forall i in p {
            let [density, x, y] = u + u;
            p = 0.5 * ((x * x) + (y * y)) / density;
        }
        Ok(())
    }
}

fn state<T: Real>([density, x, y]: [f64; 3]) -> State<T> {
    State { density: T::of(density), momentum: [x, y].map(T::of) }
}

#[test]
fn operators_are_point_functions_and_a_rule_may_give_a_struct() {
    on_every_device(|device| {
        let mut u = line(device, &[[1.0, 2.0, 3.0], [4.0, 6.0, 8.0]].map(state))?;
        mix(&mut u, state([10.0, 20.0, 30.0]))?;
        assert_eq!(u.to_vec()?, [[4.0, 9.0, 14.0], [0.5, 7.0, 9.5]].map(state));
        Ok(())
    });
}

#[test]
fn fields_are_read_written_and_taken_apart() {
    on_every_device(|device| {
        let (mut u, mut out) = (line(device, &[state::<f32>([1.0, 3.0, 3.0])])?, Grid::zeros(device, [1])?);
        assert_eq!(pieces(&mut u, &mut out)?, 6.25);
        assert_eq!((u.to_vec()?, out.to_vec()?), (vec![state([2.0, 3.0, 4.0])], vec![[3.0, 12.5, -6.0]]));
        Ok(())
    });
}

#[test]
fn a_struct_is_stored_and_computed_as_an_array_is() {
    assert_twins(&NAMED, &NUMBERED);
    let file = tempfile::NamedTempFile::new().unwrap();
    on_every_device(|device| {
        let (u, [mut a, mut b]) =
            (line(device, &[state::<f32>([2.0, 3.0, 4.0])])?, [line(device, &[0.0])?, line(device, &[0.0])?]);
        u.save_npy(&file)?;
        named(&mut a, &Grid::load_npy(device, &file)?).and(numbered(&mut b, &Grid::load_npy(device, &file)?))?;
        assert_eq!([a.get([0])?, b.get([0])?], [12.5; 2]);
        Ok(())
    });
}

stencil! {
    #[derive(Clone, Copy, Debug, PartialEq)]
    enum Regime { Slow, Fast }

    #[point]
    fn classify([a, b]: [f64; 2], which: usize, limit: &f64) -> (Regime, f64, usize) {
        assert!(limit > 0.0, "the limit is not positive");
        let speed = [a, b][which].exp().erf();
        (if speed > limit { Regime::Fast } else { Regime::Slow }, speed, 6 / (which + 1))
    }

    #[strict]
    fn speeds(u: &mut Grid<f64, 1>) -> Result<()> {
        forall i in u { u = classify([0.0, u], 1, 0.5).1; }
        Ok(())
    }
}

#[test]
fn host_code_calls_point_functions_and_gets_the_bits_of_a_body() {
    let sum = State::<f32>::at_rest(1.0) + state([1.0, 3.0, 4.0]);
    assert_eq!((sum, sum.energy(), Liquid { density: 2.0 }.energy()), (state([2.0, 3.0, 4.0]), 6.25, -2.0));
    assert_eq!(-(2.0 * STILL), state([-16.0, 0.0, 0.0]));
    on_every_device(|device| {
        let mut u = line(device, &[0.3])?;
        speeds(&mut u)?;
        assert_eq!(classify([0.0, 0.3], 1, &0.5), (Regime::Fast, u.get([0])?, 3));
        Ok(())
    });
}

#[test]
fn they_panic_where_rust_would() {
    for (which, limit, problem) in [(0, 0.0, "the limit is not positive"), (2, 1.0, "a subscript is outside `[a, b]`")]
    {
        let panic = std::panic::catch_unwind(|| classify([0.0; 2], which, &limit)).unwrap_err();
        assert_eq!(panic.downcast_ref::<String>().unwrap(), problem);
    }
}

/// It imports nothing, and has types with the names that point functions keep for the language's.
mod bare {
    stencil_runtime::stencil! {
        pub struct Field { pub early: i32, pub late: i32 }
        #[derive(Clone, Copy)]
        pub enum Axis { Only }

        #[point]
        pub fn half<T: Real>(x: T) -> T { 0.5 * x }

        #[point]
        fn next(f: Field<i32>, x: Axis) -> i32 { f.shift(x, 1) }

        pub fn count(u: &mut stencil_runtime::Grid<i32, 1>) -> stencil_runtime::Result<()> {
            forall i in 0..1 {
                let mut n = next(u, i);
                let both = Field { late: { n += 1; n }, early: { n *= 10; n } };
                u = both.early + both.late + Axis::Only as i32;
            }
            Ok(())
        }
    }
}

#[test]
fn names_keep_their_meanings_and_fields_are_evaluated_as_written() {
    assert_eq!(bare::half(3.0_f32), 1.5);
    on_every_device(|device| {
        let mut u = line(device, &[0, 4])?;
        bare::count(&mut u)?;
        assert_eq!(u.get([0])?, 55);
        Ok(())
    });
}

mod other {
    stencil_runtime::stencil! {
        #[cell]
        #[derive(Clone, Copy)]
        pub struct Twins { pub a: f32 }
    }
}

stencil! {
    #[cell]
    #[derive(Clone, Copy)]
    struct Twins { a: f64, b: f64 }

    fn hidden(device: &stencil_runtime::Device) -> Result<()> {
        use other::*;
        let mut pairs: Grid<Twins, 1> = Grid::zeros(device, [3])?;
        forall i in pairs { pairs.a = 1.0; }
        pairs.to_vec().map(drop)
    }
}

#[test]
fn a_cell_that_a_glob_hides_is_an_error() -> Result<()> {
    let device = stencil_runtime::Device::open("cpu")?;
    assert!(hidden(&device).is_err_and(|error| error.to_string().contains("does a `use` hide it?")));
    assert_eq!(Grid::<Twins, 1>::zeros(&device, [1])?.get([0]).map(|Twins { a, b }| [a, b])?, [0.0; 2]);
    Ok(())
}
