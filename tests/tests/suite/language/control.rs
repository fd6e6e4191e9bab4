//! `return`, `match`, and the methods of arrays.

use super::{assert_twins, line, refusal};
use stencil_runtime::{Grid, Result, stencil};
use stencil_tests::on_every_device;

/// Gives the functions to Rust, in `plain`, and to `stencil!` as point functions. `all` applies them to each cell.
macro_rules! compared {
    ($(fn $name:ident($k:ident) $body:block)*) => {
        stencil! {
            const THREE: i32 = 3;
            const COUNT: usize = 10;
            #[derive(Clone, Copy, PartialEq)]
            enum Phase { Ice = -1, Water, Steam = 7 }
            const COLD: Phase = Phase::Ice;

            $(#[point] fn $name($k: i32) -> i32 $body)*

            fn all(out: &mut Grid<[i32; COUNT], 1>, k: &Grid<i32, 1>) -> Result<()> {
                forall i in k { out = [$($name(k)),*]; }
                Ok(())
            }
        }

        #[allow(clippy::needless_range_loop, reason = "a body has no iterators")]
        fn plain(k: i32) -> [i32; COUNT] {
            $(fn $name($k: i32) -> i32 $body)*
            [$($name(k)),*]
        }

        fn on_the_host(k: i32) -> [i32; COUNT] {
            [$($name(k)),*]
        }
    };
}

compared! {
    fn early(k) {
        if k == 0 {
            return -1;
        }
        assert!(k != 0);
        100 / k
    }

    fn nested(k) {
        let mut sum = 1;
        if k != 2 {
            if 12 / (k - 2) > 3 {
                return sum;
            }
            sum += 10;
        }
        let half = if k % 2 != 0 { return sum + 100 } else { k / 2 };
        sum + half
    }

    fn first_above(k) {
        let limits = [-3, 0, 4];
        for q in 0..4 {
            if q == 3 {
                return 99;
            }
            if limits[q] > k {
                return q as i32;
            }
        }
        0
    }

    fn both_ways(k) {
        let is_big = k > 0 && { if k > 8 { return 8; } k > 4 };
        if is_big { return 1; } else if k < -5 { return 2; }
        3
    }

    fn ranges(k) {
        match k {
            -2 | THREE => 1,
            ..0 => 2,
            n @ 0..5 if n % 2 == 0 => 10 + n,
            0..=7 => 3,
            8.. => return 4,
        }
    }

    fn pairs(k) {
        match (k > 0, k.rem_euclid(3)) {
            (true, 0) => 1,
            (false, rest) if rest != 0 => 6 / rest,
            (true, 1 | 2) => 3,
            (false, _) => 4,
            (_, other) => other,
        }
    }

    fn bytes(k) {
        match (40 * k) as u8 {
            0..=99 => 0,
            100..200 => 1,
            200..=255 => 2,
        }
    }

    fn phases(k) {
        let phase = if k < 0 { Phase::Ice } else if k < 5 { Phase::Water } else { Phase::Steam };
        let factor = match phase {
            COLD => 2,
            Phase::Water | Phase::Steam => 3,
        };
        factor * phase as i32 + if phase == Phase::Water { 50 } else { 0 }
    }

    fn statements(k) {
        let mut x = k;
        match k {
            1 => x += 5,
            2 => {}
            _ => x *= 2,
        }
        x
    }

    fn mapped(k) {
        let [a, b] = [(k, 1), (2 * k, -1)].map(|(x, sign)| sign * x * x).map(early);
        a + 3 * b
    }
}

#[test]
fn jumps_and_matches_mean_what_they_do_in_rust() {
    let cells = Vec::from_iter(-9..=12);
    cells.iter().for_each(|&k| assert_eq!(on_the_host(k), plain(k)));
    on_every_device(|device| {
        let mut out = Grid::zeros(device, [cells.len()])?;
        all(&mut out, &line(device, &cells)?)?;
        assert_eq!(out.to_vec()?, Vec::from_iter(cells.iter().map(|&k| plain(k))));
        Ok(())
    });
}

stencil! {
    #[derive(Clone, Copy)]
    enum Mean { Arithmetic, Harmonic, Least }

    fn average(u: &mut Grid<f64, 1>, mean: Mean, other: &Mean) -> Result<()> {
        forall i in u.interior(1) {
            let near = [u[i - 1], u[i + 1]];
            u = match mean {
                Mean::Arithmetic => near.sum() / 2.0,
                Mean::Harmonic => 2.0 / near.map(|x| x.recip()).sum::<f64>(),
                Mean::Least => near.min(),
            };
            if is_least(other) { u += [[1.0, 5.0], [3.0, 2.0]].max()[1]; }
        }
        Ok(())
    }

    #[point]
    fn is_least(mean: &Mean) -> bool {
        match mean { Mean::Least => true, _ => false }
    }

    fn by_material(u: &mut Grid<i32, 1>, material: &Grid<u8, 1>, table: &Grid<i32, 1>, steps: usize) -> Result<()> {
        for t in 0..steps {
            forall i in u {
                match (material, t) {
                    (0, _) => u += table[match material { 0 => 1, _ => 9 }],
                    (_, 0) => u = 7,
                    _ => {}
                }
            }
        }
        Ok(())
    }

    #[point]
    fn ahead(q: Field<f32>, k: Axis, n: usize, w: [f32; 2], which: usize) -> f32 {
        if which > 1 { return 0.0; }
        if k == n - 1 { return q; }
        assert!(q >= 0.0, "negative");
        w[which] * q.shift(k, 1)
    }

    fn pull(q: &mut Grid<f32, 1>, which: usize) -> Result<()> {
        let [n] = q.shape();
        forall k in q { q = ahead(q, k, n, [1.0, 2.0], which); }
        Ok(())
    }

    #[point]
    fn minmod(a: f32, b: f32) -> f32 {
        if a * b <= 0.0 { return 0.0; }
        if a.abs() < b.abs() { return a; }
        b
    }

    #[kernels(SHORT)]
    fn short(u: &mut Grid<f32, 1>, k: &Grid<i32, 1>) -> Result<()> {
        forall i in u { u = match k { 0 => minmod(u, 2.0), _ => [u, 3.0].map(|x| x.sqrt()).max() }; }
        Ok(())
    }

    #[kernels(SPELLED)]
    fn spelled(u: &mut Grid<f32, 1>, k: &Grid<i32, 1>) -> Result<()> {
        forall i in u {
            u = if k == 0 {
                if u * 2.0 <= 0.0 { 0.0 } else if u.abs() < 2.0 { u } else { 2.0 }
            } else {
                u.sqrt().max(3.0f32.sqrt())
            };
        }
        Ok(())
    }
}

#[test]
fn the_host_chooses_by_an_enum() {
    on_every_device(|device| {
        for (mean, expected) in [(Mean::Arithmetic, 2.5), (Mean::Harmonic, 1.6), (Mean::Least, 6.0)] {
            let mut u = line(device, &[1.0, 0.0, 4.0])?;
            average(&mut u, mean, &mean)?;
            assert_eq!(u.get([1])?, expected);
        }
        Ok(())
    });
}

#[test]
fn arms_write_to_grids() {
    on_every_device(|device| {
        let mut u = line(device, &[1, 1])?;
        by_material(&mut u, &line(device, &[0, 3])?, &line(device, &[0, 10])?, 3)?;
        assert_eq!(u.to_vec()?, [31, 7]);
        Ok(())
    });
}

#[test]
fn nothing_is_checked_past_a_return() {
    on_every_device(|device| {
        for (which, expected) in [(1, [4.0, -6.0, -3.0]), (5, [0.0; 3])] {
            let mut q = line(device, &[1.0, 2.0, -3.0])?;
            pull(&mut q, which)?;
            assert_eq!(q.to_vec()?, expected);
        }
        assert!(refusal(pull(&mut line(device, &[-1.0, 2.0])?, 0)).contains("negative"));
        Ok(())
    });
}

#[test]
fn they_cost_what_if_and_else_do() {
    assert_twins(&SHORT, &SPELLED);
    on_every_device(|device| {
        let [mut a, mut b] = [line(device, &[1.0, 16.0])?, line(device, &[1.0, 16.0])?];
        short(&mut a, &line(device, &[0, 1])?).and(spelled(&mut b, &line(device, &[0, 1])?))?;
        assert_eq!([a.to_vec()?, b.to_vec()?], [[1.0, 4.0]; 2]);
        Ok(())
    });
}
