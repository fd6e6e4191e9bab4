//! Which loops become one segment, and that they mean what Rust's loops do.

use super::{line, refusal};
use stencil_runtime::{Grid, Kernels, Result, stencil};
use stencil_tests::on_every_device;

fn segment_count(kernels: Kernels) -> usize {
    kernels.rust().matches("// Segment ").count()
}

stencil! {
    const MOVES: [i64; 3] = [1, -1, 1];

    #[kernels(COLOURS)]
    fn colours(#[boundary(periodic)] u: &mut Grid<i32, 1>, source: [i32; 2], last: i32) -> Result<()> {
        for t in 1..=last {
            let kick = if t < 3 { source[t - 1] } else { t };
            u[0] += kick;
            for colour in 0..2 {
                forall i in u {
                    if i % 2 == colour { u += u[i + 2 * colour - 1]; }
                }
            }
        }
        Ok(())
    }

    #[kernels(WALK)]
    fn walk(#[boundary(periodic)] u: &mut Grid<i32, 1>) -> Result<()> {
        for s in 0..3 {
            forall i in u { u = 10 * u[i + MOVES[s]] + s as i32; }
        }
        Ok(())
    }

    fn triangle(u: &mut Grid<i32, 1>, lengths: &[usize]) -> Result<()> {
        for round in 0..4 {
            for t in 0..round { forall i in t..4 { u += 1; } }
        }
        for _ in 0..2 {
            for _ in 0..1000 { u[3] += 10; }
        }
        for t in (0..lengths.len()).rev() { u[0] = 10 * u[0] + t as i32; }
        for t in 0..lengths.len() {
            let length = lengths[1 - t];
            forall i in 1..length { u += 100 + t as i32; }
        }
        Ok(())
    }

    #[kernels(PARTS)]
    fn parts(u: &mut Grid<i32, 1>, steps: usize) -> Result<()> {
        u[0] = 1;
        forall i in 1..2 { u = 2; }
        for t in 0..steps { u[t] *= 3; }
        let scale = 2;
        forall i in u { u *= scale; }
        Ok(())
    }

    fn with_host_arithmetic(u: &mut Grid<f32, 1>, x: f32, square: f32) -> Result<()> {
        for t in 0..1 {
            let rest = x * x + t as f32 - square;
            let other = -square + x * x;
            forall i in u { u = u * rest + other; }
        }
        Ok(())
    }

    fn overrun(u: &mut Grid<i32, 1>, lengths: &[usize], steps: usize) -> Result<()> {
        for t in 0..steps {
            forall i in 0..lengths[0] { u[i] += 1; }
            u[t] += 10;
        }
        Ok(())
    }
}

#[test]
fn lets_and_short_loops_join_the_time_step() {
    assert_eq!(segment_count(COLOURS), 1);
    let mut expected = [1, 2, 3, 4];
    for kick in [5, 7, 3, 4] {
        expected[0] += kick;
        for (i, neighbour) in [(0, 3), (2, 1), (1, 2), (3, 0)] {
            expected[i] += expected[neighbour];
        }
    }
    on_every_device(|device| {
        let mut u = line(device, &[1, 2, 3, 4])?;
        colours(&mut u, [5, 7], 4)?;
        assert_eq!(u.to_vec()?, expected);
        Ok(())
    });
}

#[test]
fn a_loop_whose_counter_must_be_a_constant_is_unrolled() {
    assert_eq!(segment_count(WALK), 1);
    on_every_device(|device| {
        let mut u = line(device, &[1, 2, 3])?;
        walk(&mut u)?;
        assert_eq!(u.to_vec()?, [2012, 3012, 1012]);
        Ok(())
    });
}

#[test]
fn other_loops_stay_with_rust() {
    on_every_device(|device| {
        let mut u = Grid::zeros(device, [4])?;
        triangle(&mut u, &[2, 3])?;
        assert_eq!(u.to_vec()?, [310, 206, 106, 20_006]);
        Ok(())
    });
}

#[test]
fn host_statements_and_time_loops_end_a_segment() {
    assert_eq!(segment_count(PARTS), 3);
    on_every_device(|device| {
        let mut u = line(device, &[0, 0, 5])?;
        parts(&mut u, 2)?;
        assert_eq!(u.to_vec()?, [6, 12, 10]);
        Ok(())
    });
}

#[test]
fn a_time_loop_is_checked_as_a_whole_and_an_empty_one_evaluates_nothing() {
    on_every_device(|device| {
        let mut u = line(device, &[0, 0])?;
        overrun(&mut u, &[], 0)?;
        assert!(refusal(overrun(&mut u, &[1], 3)).contains("`u`"));
        assert_eq!(u.to_vec()?, [0, 0]);
        overrun(&mut u, &[1], 2)?;
        assert_eq!(u.to_vec()?, [12, 10]);
        Ok(())
    });
}

#[test]
fn the_lets_of_a_time_loop_round_as_rust_does() {
    on_every_device(|device| {
        let mut u = line(device, &[1.0])?;
        with_host_arithmetic(&mut u, 0.1, 0.1 * 0.1)?;
        assert_eq!(u.to_vec()?, [0.0]);
        Ok(())
    });
}
