//! The integer types of cells, and cells that are arrays.

use super::{line, refusal};
use stencil_runtime::{Grid, Result, stencil};
use stencil_tests::on_every_device;

stencil! {
    fn widen(bytes: &mut Grid<u8, 1>, words: &mut Grid<u16, 1>, hashes: &mut Grid<u32, 1>, longs: &mut Grid<i64, 1>, step: u8, factor: u32) -> Result<()> {
        forall i in bytes {
            words = bytes as u16 * 300 - 1;
            hashes = (words as u32 * factor) ^ (u32::MAX >> (bytes % 32));
            longs = -(hashes as i64) << 20;
            bytes += step;
        }
        Ok(())
    }

    fn byte_methods(out: &mut Grid<[u8; 4], 1>, a: &Grid<u8, 1>, b: u8) -> Result<()> {
        forall i in out { out = [a.saturating_add(b), a.saturating_sub(b), a.abs_diff(b), (a as f32 * 1.5 - 9.0) as u8]; }
        Ok(())
    }

    fn signed_methods(out: &mut Grid<[i32; 3], 1>, a: &Grid<i32, 1>, b: i32) -> Result<()> {
        forall i in out { out = [a.saturating_add(b), a.saturating_sub(b), a.div_euclid(b)]; }
        Ok(())
    }

    fn float_methods(out: &mut Grid<[f64; 5], 1>, a: &Grid<f64, 1>, b: f64) -> Result<()> {
        forall i in out {
            let signs = a.is_sign_negative() as i32 + 2 * a.is_sign_positive() as i32;
            out = [b.copysign(a), a.round_ties_even(), a.div_euclid(b), signs as f64, (a.abs() + 1.0).log(3.0)];
        }
        Ok(())
    }

    fn all_but_the_last(u: &mut Grid<i32, 1>, n: usize) -> Result<()> {
        u[n.saturating_sub(1)] = 7;
        Ok(())
    }

    const MOVES: [[i64; 2]; 3] = [[0, 0], [1, 0], [0, -1]];

    fn stream(#[boundary(periodic)] f: &mut Grid<[i32; 3], 2>, #[boundary(periodic)] next: &mut Grid<[i32; 3], 2>, steps: usize) -> Result<()> {
        for _ in 0..steps {
            forall (i, j) in f {
                for q in 0..3 { next[q] = f[i - MOVES[q][0], j - MOVES[q][1]][q] + f[0]; }
            }
            swap(f, next);
        }
        Ok(())
    }

    fn matrices(m: &mut Grid<[[f32; 2]; 2], 1>, trace: &mut Grid<f32, 1>, row: usize) -> Result<()> {
        forall i in m {
            trace = m[i][0][0] + m[i][1][1] + m[i][row][0];
            m[i][0] += [10.0, 20.0];
            m *= 2.0;
        }
        m[0][1][1] = -1.0;
        Ok(())
    }

    fn one_component(f: &mut Grid<[i32; 2], 2>, like: &Grid<i32, 2>) -> Result<()> {
        forall (i, j) in like { f[1] = like; }
        Ok(())
    }

    fn walls(#[boundary((constant(left), constant(9)))] v: &mut Grid<[i32; 2], 1>, left: [i32; 2]) -> Result<()> {
        forall i in v { v = v[i - 1] * 10 + v[i + 1]; }
        Ok(())
    }
}

#[test]
fn integers_of_every_type_wrap() {
    let input = [0_u8, 1, 200, 255];
    let words = input.map(|byte| u16::from(byte).wrapping_mul(300).wrapping_sub(1));
    let hashes = [0, 1, 2, 3].map(|n| u32::from(words[n]).wrapping_mul(2_654_435_761) ^ (u32::MAX >> (input[n] % 32)));
    on_every_device(|device| {
        let (mut a, mut b) = (line(device, &input)?, line(device, &[0; 4])?);
        let (mut c, mut d) = (line(device, &[0; 4])?, line(device, &[0; 4])?);
        widen(&mut a, &mut b, &mut c, &mut d, 100, 2_654_435_761)?;
        assert_eq!(a.to_vec()?, [100, 101, 44, 99]);
        assert_eq!(b.to_vec()?, words);
        assert_eq!(c.to_vec()?, hashes);
        assert_eq!(d.to_vec()?, hashes.map(|hash| -i64::from(hash) << 20));
        Ok(())
    });
}

#[test]
fn methods_of_integers_are_rusts() {
    on_every_device(|device| {
        let (bytes, mut out) = ([0_u8, 99, 101, 255], Grid::zeros(device, [4])?);
        byte_methods(&mut out, &line(device, &bytes)?, 100)?;
        let of_byte =
            |a: u8| [a.saturating_add(100), a.saturating_sub(100), a.abs_diff(100), (a as f32 * 1.5 - 9.0) as u8];
        assert_eq!(out.to_vec()?, bytes.map(of_byte));

        let (numbers, mut out) = ([i32::MIN, -8, 8, i32::MAX], Grid::zeros(device, [4])?);
        for b in [-3, 3] {
            signed_methods(&mut out, &line(device, &numbers)?, b)?;
            assert_eq!(out.to_vec()?, numbers.map(|a| [a.saturating_add(b), a.saturating_sub(b), a.div_euclid(b)]));
        }
        Ok(())
    });
}

#[test]
fn methods_of_floats_are_rusts() {
    let numbers = [-7.5_f64, -0.0, 0.5, 2.5, 8.0];
    on_every_device(|device| {
        for b in [-2.0_f64, 2.0] {
            let mut out = Grid::zeros(device, [5])?;
            float_methods(&mut out, &line(device, &numbers)?, b)?;
            for (a, found) in numbers.into_iter().zip(out.to_vec()?) {
                let signs = if a.is_sign_negative() { 1.0 } else { 2.0 };
                assert_eq!(found[..4], [b.copysign(a), a.round_ties_even(), a.div_euclid(b), signs]);
                assert!((found[4] - (a.abs() + 1.0).log(3.0)).abs() < 1e-14);
            }
        }
        Ok(())
    });
}

#[test]
fn a_usize_saturates_at_zero() {
    on_every_device(|device| {
        let mut u = line(device, &[0, 0])?;
        all_but_the_last(&mut u, 0)?;
        assert_eq!(u.to_vec()?, [7, 0]);
        Ok(())
    });
}

#[test]
fn components_move_apart_and_are_swapped_together() {
    let start = |[i, j]: [usize; 2]| [1, 10, 100].map(|scale| scale * (4 * i + j) as i32);
    let mut expected: Vec<[i32; 3]> = (0..12).map(|n| start([n / 4, n % 4])).collect();
    for _ in 0..3 {
        let from = |n: i64, [di, dj]: [i64; 2]| ((n / 4 - di).rem_euclid(3) * 4 + (n % 4 - dj).rem_euclid(4)) as usize;
        let cell = |n: i64| [0, 1, 2].map(|q| expected[from(n, MOVES[q])][q] + expected[n as usize][0]);
        expected = (0..12).map(cell).collect();
    }
    on_every_device(|device| {
        let mut f = Grid::from_fn(device, [3, 4], start)?;
        stream(&mut f, &mut Grid::zeros(device, [3, 4])?, 3)?;
        assert_eq!(f.to_vec()?, expected);
        Ok(())
    });
}

#[test]
fn nested_arrays_are_read_and_written_at_any_depth() {
    on_every_device(|device| {
        let (mut m, mut trace) = (line(device, &[[[1.0, 2.0], [3.0, 4.0]]; 2])?, line(device, &[0.0; 2])?);
        matrices(&mut m, &mut trace, 1)?;
        assert_eq!(trace.to_vec()?, [8.0; 2]);
        assert_eq!(m.to_vec()?, [[[22.0, 44.0], [6.0, -1.0]], [[22.0, 44.0], [6.0, 8.0]]]);
        Ok(())
    });
}

#[test]
fn the_components_that_are_not_written_keep_their_values() {
    on_every_device(|device| {
        let mut f = Grid::from_vec(device, [1, 2], vec![[1, 2], [3, 4]])?;
        one_component(&mut f, &Grid::from_vec(device, [1, 2], vec![8, 9])?)?;
        assert_eq!(f.to_vec()?, [[1, 8], [3, 9]]);
        assert!(refusal(one_component(&mut f, &Grid::zeros(device, [1, 1])?)).contains("`f"));
        Ok(())
    });
}

#[test]
fn a_rule_has_one_number_or_one_for_each_component() {
    on_every_device(|device| {
        let mut v = line(device, &[[1, 2], [3, 4]])?;
        walls(&mut v, [5, 6])?;
        assert_eq!(v.to_vec()?, [[53, 64], [19, 29]]);
        Ok(())
    });
}
