//! The lines of segments, and why Rust runs the loops around them.

use super::line;
use stencil_runtime::{Device, Grid, Report, Result, stencil};

const FIRST_LINE: u32 = line!();
stencil! {
    fn loops(u: &mut Grid<i32, 1>, mut seen: impl FnMut()) -> Result<()> {
        for _ in 0..2 {
            forall i in u { u += 1; }
            seen();
        }
        while u.get([0])? < 4 {
            forall i in u { u += 1; }
        }
        for t in [1, 0] {
            u[0] += t;
        }
        let mut total = 0;
        for _ in 0..2 {
            forall i in u { u -= total; }
            forall i in u { total += u; }
        }
        for _ in 0..2 {
            forall i in u { u += 1; }
        }
        Ok(())
    }
}

#[test]
fn a_report_names_the_line_that_keeps_a_loop_on_the_host() -> Result<()> {
    let mut u = line(&Device::open("reference")?, &[0])?;
    let (outcome, report) = Report::of(|| loops(&mut u, || ()));
    outcome?;
    let found = report.segments().iter().map(|segment| {
        let obstacle = segment.obstacle().map(|obstacle| (obstacle.line - FIRST_LINE, obstacle.reason.as_str()));
        (segment.line().map(|line| line - FIRST_LINE), obstacle)
    });
    let expected = [
        (Some(4), Some((5, "other statements come between the steps"))),
        (Some(8), Some((7, "the loop may end after any step"))),
        (Some(11), Some((10, "the loop is not over a range with two ends"))),
        (Some(15), Some((15, "the loop uses `total`, which it reduces to"))),
        (Some(19), None),
    ];
    assert_eq!(found.collect::<Vec<_>>(), expected);
    Ok(())
}

const SECOND_LINE: u32 = line!();
stencil! {
    fn add(u: &mut Grid<i32, 1>) -> Result<()> {
        forall i in u { u += 1; }
        Ok(())
    }

    fn double(u: &mut Grid<i32, 1>) -> Result<()> {
        forall i in u { u *= 2; }
        Ok(())
    }

    fn calls(u: &mut Grid<i32, 1>) -> Result<()> {
        for _ in 0..3 {
            add(u)?;
            std::hint::black_box(double)(u)?;
        }
        Ok(())
    }

    fn long_inner_loop(u: &mut Grid<i32, 1>, steps: usize) -> Result<()> {
        for _ in 0..steps {
            for _ in 0..50 { forall i in u { u += 1; } }
            forall i in u { u *= 2; }

        }
        Ok(())
    }
}

fn obstacles(call: impl FnOnce(&mut Grid<i32, 1>) -> Result<()>) -> Vec<Option<(u32, String)>> {
    let (outcome, report) = Report::of(|| call(&mut line(&Device::open("cpu")?, &[0])?));
    outcome.unwrap();
    let obstacles = report.segments().iter().map(|segment| segment.obstacle());
    obstacles.map(|obstacle| obstacle.map(|it| (it.line - SECOND_LINE, it.reason.clone()))).collect()
}

#[test]
fn a_loop_that_calls_programs_is_their_obstacle() {
    let in_a_block = Some((14, "the loop calls a program, and steps are not fused across calls".to_owned()));
    assert_eq!(obstacles(calls), [in_a_block.clone(), in_a_block]);
    assert_eq!(obstacles(add), [None]);
    let outside = "the host calls this once for each step, and steps are not fused across calls";
    let found = obstacles(|u| (0..2).try_for_each(|_| add(u).and_then(|()| double(u))));
    assert_eq!(found, [3, 8].map(|line| Some((line, outside.to_owned()))));
}

#[test]
fn a_long_inner_loop_is_an_obstacle_only_to_the_statements_beside_it() {
    let reason = "inner loops repeat a grid statement more than 32 times in a step".to_owned();
    assert_eq!(obstacles(|u| long_inner_loop(u, 2)), [None, Some((22, reason))]);
}
