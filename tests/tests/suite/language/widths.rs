//! Integers wrap at the width that they have to Rust, `usize` too.

use super::{line, refusal};
use stencil_runtime::{Grid, Report, Result, stencil};
use stencil_tests::on_every_device;

struct Settings {
    steps: u8,
}

const SEED: usize = 0x9E37_79B9_7F4A_7C15;

stencil! {
    const HALF: usize = !0 / 2;
    const TOP: usize = !0 >> 60;

    fn ring(u: &mut Grid<f64, 1>, steps: usize) -> Result<()> {
        for t in 0..steps {
            let p = t.wrapping_sub(1) % 4;
            u[t] = p as f64;
        }
        Ok(())
    }

    fn narrow_counters(u: &mut Grid<i64, 2>, settings: &Settings, short: i16, long: u64) -> Result<()> {
        for t in 0..settings.steps {
            let p = t.wrapping_sub(1);
            u[0, t] = p as i64;
        }
        for t in 0..short {
            let p = t << 15;
            u[1, t] = p as i64;
        }
        for t in 0..long {
            let p = !t % 10;
            u[2, t] = p as i64;
        }
        for t in 0..2 {
            let p = t << 31;
            u[3, t] = p as i64;
        }
        Ok(())
    }

    fn constants(u: &mut Grid<i64, 1>) -> Result<()> {
        u[0] = HALF as i64;
        u[1] = TOP as i64;
        u[2] = (usize::MAX / 3) as i64;
        Ok(())
    }

    fn every_operation(out: &mut Grid<[i64; 9], 2>, floats: &mut Grid<[f64; 2], 2>, x: &Grid<i64, 1>, seed: usize) -> Result<()> {
        forall (i, j) in out {
            let (a, b) = (x[i] as usize, x[j] as usize);
            let divisor = seed | 1 << 2;
            out = [
                (a < b) as i64 + 2 * (a >= b) as i64,
                a.min(b) as i64,
                a.max(b) as i64,
                (a >> (b & 63)) as i64,
                (a / divisor) as i64,
                (a % 1000) as i64,
                (a.wrapping_mul(SEED) ^ 0xFFFF_0000_0000_0001).rem_euclid(divisor) as i64,
                a.clamp(5, SEED) as i64,
                [7, 8, 9][a % 3],
            ];
            floats = [a as f64, a as f32 as f64];
        }
        Ok(())
    }

    /// The first and the last positive cell, and how many there are.
    fn positives(u: &Grid<f64, 1>) -> Result<[usize; 3]> {
        let mut first = usize::MAX;
        let (mut last, mut count): (usize, usize) = (0, 0);
        forall i in u {
            if u > 0.0 {
                first = first.min(i as usize);
                last = last.max(i);
                count += 1;
            }
        }
        Ok([first, last, count])
    }

    fn least(u: &Grid<i64, 1>) -> Result<usize> {
        let mut least = usize::MAX;
        forall i in u { least = least.min(u); }
        Ok(least)
    }

    fn in_the_language(u: &mut Grid<f64, 1>, n: usize) -> Result<()> {
        for t in 0..1_usize {
            let ring = t.wrapping_sub(1) % 4;
            u[0] = (n - 1) as f64 + (t - 2) as f64 + 10.0 * ring as f64;
        }
        Ok(())
    }
}

#[test]
fn a_usize_counter_wraps_in_a_time_loop() {
    on_every_device(|device| {
        let mut u = Grid::zeros(device, [4])?;
        let (outcome, report) = Report::of(|| ring(&mut u, 4));
        outcome?;
        assert_eq!(u.to_vec()?, [3.0, 0.0, 1.0, 2.0]);
        assert_eq!(report.segments()[0].runs(), 1);
        Ok(())
    });
}

#[test]
fn counters_whose_types_only_rust_knows_are_left_to_it() {
    on_every_device(|device| {
        let mut u = Grid::zeros(device, [4, 2])?;
        narrow_counters(&mut u, &Settings { steps: 2 }, 2, 2)?;
        assert_eq!(u.to_vec()?, [255, 0, 0, i16::MIN.into(), 5, 4, 0, i32::MIN.into()]);
        Ok(())
    });
}

#[test]
fn usize_constants_have_rusts_values() {
    on_every_device(|device| {
        let mut u = Grid::zeros(device, [3])?;
        constants(&mut u)?;
        assert_eq!(u.to_vec()?, [HALF, TOP, usize::MAX / 3].map(|n| n as i64));
        Ok(())
    });
}

#[test]
fn a_usize_in_a_body_has_no_sign() {
    let numbers = [0, 1, 63, -1, -2, i64::MIN, i64::MAX, SEED as i64, i64::MIN + 1025, i64::MIN + (1 << 39) + 1];
    on_every_device(|device| {
        let (x, shape) = (line(device, &numbers)?, [numbers.len(); 2]);
        let (mut out, mut floats) = (Grid::zeros(device, shape)?, Grid::zeros(device, shape)?);
        for seed in [0, 3, usize::MAX / 2, SEED, usize::MAX] {
            every_operation(&mut out, &mut floats, &x, seed)?;
            let pairs = numbers.iter().flat_map(|&a| numbers.map(|b| (a as usize, b as usize)));
            for (((a, b), out), floats) in pairs.zip(out.to_vec()?).zip(floats.to_vec()?) {
                let divisor = seed | 1 << 2;
                let mixed = (a.wrapping_mul(SEED) ^ 0xFFFF_0000_0000_0001) % divisor;
                let order = if a < b { 1 } else { 2 };
                let expected = [
                    order,
                    a.min(b),
                    a.max(b),
                    a >> (b & 63),
                    a / divisor,
                    a % 1000,
                    mixed,
                    a.clamp(5, SEED),
                    7 + a % 3,
                ];
                assert_eq!(out.map(|n| n as usize), expected, "{a}, {b}, {seed}");
                assert_eq!(floats, [a as f64, (a as f32).into()], "{a}");
            }
        }
        Ok(())
    });
}

#[test]
fn a_usize_total_may_start_from_the_greatest() {
    on_every_device(|device| {
        assert_eq!(positives(&line(device, &[0.0, 0.0, 1.0, 0.0, 2.0, 0.0])?)?, [2, 4, 2]);
        assert_eq!(positives(&line(device, &[0.0; 3])?)?, [usize::MAX, 0, 0]);
        assert_eq!(least(&line(device, &[7, 3])?)?, 3);
        assert!(refusal(least(&line(device, &[7, -3])?).map(drop)).contains("a term is negative"));
        Ok(())
    });
}

#[test]
fn in_a_grid_statement_a_host_usize_that_nothing_wraps_is_an_i64() {
    on_every_device(|device| {
        let mut u = Grid::zeros(device, [1])?;
        in_the_language(&mut u, 0)?;
        assert_eq!(u.to_vec()?, [27.0]);
        Ok(())
    });
}
