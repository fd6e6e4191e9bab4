//! A read at a point takes each cell around it through the boundary rules, and spreading is its transpose.

use super::plain::Side::{self, Clamp, Constant, Mirror, OddMirror, OddReflect, Periodic, Reflect};
use super::plain::Space;
use crate::language::{line, refusal};
use fastrand::Rng;
use std::array::from_fn;
use stencil_runtime::{Device, Error, Grid, Points, Result, stencil};
use stencil_tests::on_every_device;

type Line = Grid<f64, 1>;

/// Reads `u` at the points into `found`, and spreads each point's number plus one onto `v`, and what it finds in `u` onto `w`.
type Program<const RANK: usize> = fn(
    &Grid<f64, RANK>,
    &mut Grid<f64, RANK>,
    &mut Grid<f64, RANK>,
    &Points<RANK>,
    [f64; RANK],
    &mut Line,
) -> Result<()>;

/// Positions are multiples of a quarter and cells are small whole numbers, so nothing is rounded.
fn compare<const RANK: usize>(
    program: Program<RANK>,
    space: Space<RANK>,
    positions: &[[f64; RANK]],
    shift: [f64; RANK],
) {
    let cells: Vec<f64> = (0..space.shape.iter().product()).map(|n: usize| ((n * n + 3 * n + 1) % 23) as f64).collect();
    let (mut found, mut v, mut w) = (Vec::new(), cells.clone(), cells.clone());
    for (point, position) in positions.iter().enumerate() {
        let moved = from_fn(|axis| position[axis] - shift[axis]);
        found.push(space.read(&cells, moved));
        space.spread(&mut v, moved, point as f64 + 1.0);
        space.spread(&mut w, *position, found[point]);
    }
    on_every_device(|device| {
        let grid = || Grid::from_vec(device, space.shape, cells.clone());
        let (mut counted, mut copied, mut read) = (grid()?, grid()?, Grid::zeros(device, [positions.len()])?);
        program(&grid()?, &mut counted, &mut copied, &Points::from_vec(device, positions.to_vec())?, shift, &mut read)?;
        let case = format!("{:?} at {positions:?} - {shift:?}", space.shape);
        assert_eq!(read.to_vec()?, found, "reading {case}");
        assert_eq!(counted.to_vec()?, v, "spreading on {case}");
        assert_eq!(copied.to_vec()?, w, "spreading what is read on {case}");
        Ok(())
    });
}

fn compare_near_and_far<const RANK: usize>(program: Program<RANK>, rules: [[Side; 2]; RANK], shapes: &[[usize; RANK]]) {
    let mut random = Rng::with_seed(7);
    for &shape in shapes {
        let space = Space { shape, rules };
        for (overhang, shift) in [(1, 0.5), (2, -1.25), (30, 7.0)] {
            let mut coordinate = |n: usize| random.i32(-4 * overhang..4 * (n as i32 + overhang)) as f64 / 4.0;
            let positions: Vec<[f64; RANK]> = (0..40).map(|_| shape.map(&mut coordinate)).collect();
            compare(program, space, &positions, from_fn(|axis| if axis % 2 == 0 { shift } else { -shift }));
        }
        // Reads between two different odd rules never repeat.
        if !rules.iter().any(|sides| matches!(sides, [OddMirror(a), OddReflect(b)] if a != b)) {
            let far = [1e7 + 0.25, 3e15 + 0.5, 1e18, 2.0_f64.powi(62), 2.0_f64.powi(63), 3e19, 1e300, f64::MAX];
            let far: Vec<f64> = far.into_iter().flat_map(|x| [x, -x]).collect();
            let positions: Vec<[f64; RANK]> =
                (0..far.len()).map(|n| from_fn(|axis| far[(n + 3 * axis) % 16])).collect();
            compare(program, space, &positions, [0.0; RANK]);
            [1e300, -3e16]
                .into_iter()
                .for_each(|shift| compare(program, space, &[[0.0; RANK], [3.0; RANK]], [shift; RANK]));
        }
    }
}

macro_rules! rules {
    ($($test:ident: $rank:tt, [$($rule:tt)*] => $sides:expr, $shapes:expr;)*) => {$(
        #[test]
        fn $test() {
            stencil! {
                fn program(
                    #[boundary($($rule)*)] u: &Grid<f64, $rank>,
                    #[boundary($($rule)*)] v: &mut Grid<f64, $rank>,
                    #[boundary($($rule)*)] w: &mut Grid<f64, $rank>,
                    at: &Points<$rank>,
                    shift: [f64; $rank],
                    found: &mut Grid<f64, 1>,
                ) -> Result<()> {
                    forall s in at { found[s] = u[at[s] - shift]; }
                    forall s in at { v[at[s] - shift] += s as f64 + 1.0; }
                    forall s in at { w[at[s]] += u[at[s] - shift]; }
                    Ok(())
                }
            }
            compare_near_and_far(program, $sides, &$shapes);
        }
    )*};
}

const LINES: [[usize; 1]; 3] = [[1], [2], [9]];

rules! {
    periodic: 1, [periodic] => [[Periodic; 2]], LINES;
    clamp: 1, [clamp] => [[Clamp; 2]], LINES;
    reflect: 1, [reflect] => [[Reflect; 2]], LINES;
    mirror: 1, [mirror] => [[Mirror; 2]], LINES;
    constant: 1, [constant(5.0)] => [[Constant(5.0); 2]], LINES;
    odd_reflect: 1, [odd_reflect(3.0)] => [[OddReflect(3.0); 2]], LINES;
    odd_mirror: 1, [odd_mirror(3.0)] => [[OddMirror(3.0); 2]], LINES;
    odd_and_even: 1, [(odd_mirror(2.0), reflect)] => [[OddMirror(2.0), Reflect]], LINES;
    two_odd_numbers: 1, [(odd_mirror(2.0), odd_reflect(-1.0))] => [[OddMirror(2.0), OddReflect(-1.0)]], LINES;
    a_plane: 2, [(odd_reflect(1.0), constant(4.0)), periodic] => [[OddReflect(1.0), Constant(4.0)], [Periodic; 2]], [[8, 7]];
    a_solid: 3, [periodic, odd_mirror(2.0), (clamp, mirror)] => [[Periodic; 2], [OddMirror(2.0); 2], [Clamp, Mirror]], [[6, 5, 2]];
    four_axes: 4, [reflect, periodic, constant(1.0), clamp] => [[Reflect; 2], [Periodic; 2], [Constant(1.0); 2], [Clamp; 2]], [[4, 3, 5, 2]];
}

stencil! {
    fn around_a_ring(#[boundary(periodic)] u: &mut Grid<f32, 1>, at: &Points<1>, found: &mut Grid<f32, 1>) -> Result<()> {
        forall s in at { found[s] = u[at[s]]; }
        forall s in at { u[at[s]] += 8.0; }
        Ok(())
    }

    fn staggered(#[boundary(clamp)] u: &Grid<f64, 1>, at: &Points<1>, by: f64) -> Result<f64> {
        let mut total = 0.0;
        forall s in at { total += u[at[s] - [0.5] + [by]]; }
        Ok(total)
    }

    fn one_wall(#[boundary((mirror, none))] u: &mut Grid<f64, 1>, at: &Points<1>) -> Result<()> {
        forall i in u { u += 1.0; }
        forall s in at { u[at[s]] += 4.0; }
        Ok(())
    }

    fn nowhere(#[boundary(constant(3.0))] u: &mut Grid<f64, 1>, at: &Points<1>) -> Result<f64> {
        let mut total = 0.0;
        forall s in at { u[at[s]] += f64::INFINITY; }
        forall s in at { total += u[at[s]]; }
        Ok(total)
    }

    fn shot(
        #[boundary(periodic, (odd_reflect(0.5), mirror))] u: &mut Grid<f64, 2>,
        at: &Points<2>,
        trace: &mut Grid<f64, 2>,
    ) -> Result<()> {
        for t in 0..trace.shape()[0] {
            forall (i, j) in u { u += 0.2 * laplace::<2>(u); }
            forall s in at { u[at[s]] += 1.0 - 0.1 * u[at[s] + [0.5, -1.0]]; }
            forall s in at { trace[t, s] = u[at[s] - [0.25 * t as f64, 0.5]]; }
        }
        Ok(())
    }

    fn drift(#[boundary(periodic)] u: &mut Grid<f64, 1>, at: &Points<1>, steps: usize) -> Result<()> {
        for t in 0..steps {
            forall s in at { u[at[s] + [0.75 * t as f64]] += 4.0; }
            u[at[t % 3]] -= 64.0;
        }
        Ok(())
    }
}

#[test]
fn a_ring_has_no_ends() {
    on_every_device(|device| {
        let (mut u, mut found) = (line(device, &[10.0, 20.0, 30.0, 50.0])?, line(device, &[0.0; 2])?);
        around_a_ring(&mut u, &Points::from_vec(device, vec![[3.5], [-0.25]])?, &mut found)?;
        assert_eq!(found.to_vec()?, [30.0, 20.0]);
        let mut u = line(device, &[0.0; 4])?;
        around_a_ring(&mut u, &Points::from_vec(device, vec![[3.25]])?, &mut line(device, &[0.0])?)?;
        assert_eq!(u.to_vec()?, [2.0, 0.0, 0.0, 6.0]);
        Ok(())
    });
}

#[test]
fn a_shift_may_leave_the_grid_but_must_be_finite() {
    on_every_device(|device| {
        let (u, at) = (line(device, &[10.0, 20.0, 30.0, 50.0])?, Points::from_vec(device, vec![[0.0]])?);
        assert_eq!(staggered(&u, &at, 0.0)?, 10.0);
        for by in [f64::NAN, f64::INFINITY, f64::NEG_INFINITY] {
            assert!(refusal(staggered(&u, &at, by).map(drop)).contains(&format!("`at` reaches from {by} to {by}")));
        }
        Ok(())
    });
}

#[test]
fn a_position_that_no_rule_covers_is_refused_before_anything_is_written() {
    on_every_device(|device| {
        let mut u = line(device, &[0.0; 4])?;
        // The image of the first lies past the side that has no rule.
        for outside in [-3.25, 3.25] {
            let outcome = one_wall(&mut u, &Points::from_vec(device, vec![[1.0], [outside]])?);
            assert!(matches!(outcome, Err(Error::OutOfBounds(_))), "{outcome:?}");
        }
        one_wall(&mut u, &Points::from_vec(device, vec![[-3.0], [-0.25]])?)?;
        assert_eq!(u.to_vec()?, [4.0, 2.0, 1.0, 5.0]);
        let (empty, at) = (line(device, &[])?, Points::from_vec(device, vec![[0.5]])?);
        assert!(matches!(staggered(&empty, &at, 0.0), Err(Error::OutOfBounds(_))));
        Ok(())
    });
}

#[test]
fn what_falls_beyond_a_constant_is_dropped_even_if_it_is_infinite() {
    on_every_device(|device| {
        let at = Points::from_vec(device, vec![[-1.0], [2.5], [1e30]])?;
        for cells in [&[][..], &[1.0, 2.0]] {
            let mut u = line(device, cells)?;
            assert_eq!((nowhere(&mut u, &at)?, &u.to_vec()?[..]), (9.0, cells));
        }
        Ok(())
    });
}

#[test]
fn points_may_move_with_the_counter() {
    let (space, positions) = (Space { shape: [5], rules: [[Periodic; 2]] }, [0.0, 1.5, -0.75]);
    let mut expected = [0.0; 5];
    for t in 0..20 {
        positions.iter().for_each(|x| space.spread(&mut expected, [x + 0.75 * t as f64], 4.0));
        space.spread(&mut expected, [positions[t % 3]], -64.0);
    }
    on_every_device(|device| {
        let mut u = line(device, &[0.0; 5])?;
        drift(&mut u, &Points::from_vec(device, positions.map(|x| [x]).to_vec())?, 20)?;
        assert_eq!(u.to_vec()?, expected);
        Ok(())
    });
}

#[test]
fn sources_and_receivers_by_the_edges_work_inside_a_time_loop() -> Result<()> {
    let run = |device: &Device| {
        let mut u = Grid::from_fn(device, [90, 70], |[i, j]| ((i * i + 7 * j) % 13) as f64)?;
        let at = vec![[-0.3, -0.6], [89.4, 69.8], [44.7, -2.2], [91.1, 34.5], [-1.5, 71.0], [30.2, 35.1]];
        let mut trace = Grid::zeros(device, [9, at.len()])?;
        shot(&mut u, &Points::from_vec(device, at)?, &mut trace)?;
        Ok([u.to_vec()?, trace.to_vec()?])
    };
    let expected = run(&Device::open("reference")?)?;
    on_every_device(|device| run(device).map(|cells| assert!(cells == expected)));
    Ok(())
}
