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
        for t in (0..2).rev() {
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
        (Some(4), Some((5, "only the host can run this statement"))),
        (Some(8), Some((7, "the host tests the condition of a `while`"))),
        (Some(11), Some((10, "the loop is not over `a..b` or `a..=b`"))),
        (Some(15), Some((15, "the loop uses `total`, which it reduces to"))),
        (Some(19), None),
    ];
    assert_eq!(found.collect::<Vec<_>>(), expected);
    Ok(())
}
