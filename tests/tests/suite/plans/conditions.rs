//! Guards, branches, checks on cells and rules on `let`s under random plans.

use super::{MOST_DRAWS, Trial, compiles_slowly};
use fastrand::Rng;
use stencil_runtime::testing::force_plan;
use stencil_runtime::{Device, Error, Grid, Result, stencil};
use stencil_tests::{devices, effort};

type Plane = Grid<i32, 2>;

stencil! {
    fn guarded(u: &mut Grid<i32, 2>, v: &mut Grid<i32, 2>, steps: usize) -> Result<()> {
        let [n, m] = u.shape();
        for t in 0..steps {
            forall (i, j) in u {
                if i > 0 && j < m - 2 { u += u[i - 1, j + 2] ^ v; }
                if i + 1 < n && j != 0 && t != 1 { v[i + 1, j - 1] -= u; }
            }
        }
        Ok(())
    }

    fn branched(#[boundary(periodic)] u: &mut Grid<i32, 2>, v: &mut Grid<i32, 2>, steps: usize) -> Result<()> {
        for _ in 0..steps {
            forall (i, j) in u {
                if v % 3 == 0 {
                    u = u[i - 1, j] + 1;
                    v += u[i, j + 1];
                } else {
                    u -= u[i, j - 1];
                    u ^= u[i + 1, j];
                }
            }
        }
        Ok(())
    }

    fn checked(u: &mut Grid<i32, 2>, v: &mut Grid<i32, 2>, steps: usize) -> Result<()> {
        for _ in 0..steps {
            forall (i, j) in u.interior(1) {
                u = u[i - 1, j] / (u[i, j + 1] | 1) + v[u & 1, j];
                assert!(u % 997 != 500);
            }
        }
        Ok(())
    }

    fn with_rules(u: &mut Grid<i32, 2>, v: &mut Grid<i32, 2>, steps: usize) -> Result<()> {
        for _ in 0..steps {
            forall (i, j) in u {
                #[boundary(constant(7), periodic)]
                let sum = u + v + j as i32;
                #[boundary(clamp)]
                let step = sum[i + 1, j] - sum[i, j - 1];
                u += step[i - 1, j + 1];
            }
        }
        Ok(())
    }
}

#[test]
fn no_plan_changes_their_results_or_their_errors() -> Result<()> {
    type Program = fn(&mut Plane, &mut Plane, usize) -> Result<()>;
    let (interpreter, mut random) = (Device::open("reference")?, Rng::with_seed(16));
    for device in devices().iter().filter(|device| device.name() != "reference") {
        for program in [guarded, branched, checked, with_rules] as [Program; 4] {
            let wanted = effort() * if compiles_slowly(device) { 1 } else { 6 };
            let mut done = 0;
            for _ in 0..MOST_DRAWS * wanted {
                let trial = Trial::draw(&mut random, 2, compiles_slowly(device));
                let run = |device: &Device| {
                    let shape = [trial.shape[0], trial.shape[1]];
                    let grid = |n: usize| Grid::from_fn(device, shape, |[i, j]| (n * i + j * j) as i32 % 89);
                    let (mut u, mut v) = (grid(3)?, grid(5)?);
                    program(&mut u, &mut v, trial.steps)?;
                    Ok([u.to_vec()?, v.to_vec()?])
                };
                force_plan(device, Some(trial.plan.clone()));
                let found: Result<_> = run(device);
                if !matches!(&found, Err(Error::Device(message)) if message.contains("does not fit")) {
                    let [found, expected] = [found, run(&interpreter)].map(|it| it.map_err(|error| error.to_string()));
                    assert!(found == expected, "on {}: {:?}\n{trial:?}", device.name(), found.err());
                    done += 1;
                }
                if done == wanted {
                    break;
                }
            }
            assert_eq!(done, wanted, "too few plans fit");
        }
    }
    Ok(())
}
