//! Conway's Life on a torus, from the R-pentomino: five cells that settle only in generation 1103, as 116.
//!
//! The picture shows the living cells in white, and in grey where any has lived.

use crate::{Output, with_progress};
use stencil_runtime::{Device, Grid, Result, stencil};

#[derive(clap::Args)]
pub struct Options {
    /// Cells along a side.
    #[arg(long, default_value_t = 600)]
    size: usize,
    #[arg(long, default_value_t = 1103)]
    generations: usize,
    #[arg(long, default_value = "life.png")]
    output: Output,
}

stencil! {
    fn live(#[boundary(periodic)] alive: &mut Grid<u8, 2>, picture: &mut Grid<u8, 2>, steps: usize) -> Result<()> {
        for _ in 0..steps {
            forall (i, j) in alive {
                let column = alive[i - 1, j] + alive + alive[i + 1, j];
                let neighbours = column[i, j - 1] + column + column[i, j + 1] - alive;
                alive = (neighbours == 3 || neighbours == 2 && alive == 1) as u8;
                picture = if alive == 1 { 255 } else { picture.min(70) };
            }
        }
        Ok(())
    }

    fn population(alive: &Grid<u8, 2>) -> Result<i64> {
        let mut count: i64 = 0;
        forall (i, j) in alive { count += alive as i64; }
        Ok(count)
    }
}

/// A square with `pattern` in its middle.
fn board(device: &Device, size: usize, pattern: [&str; 3]) -> Result<Grid<u8, 2>> {
    let mark = |[i, j]: [usize; 2]| pattern.get(i.checked_sub(size / 2)?)?.chars().nth(j.checked_sub(size / 2)?);
    Grid::from_fn(device, [size; 2], |index| u8::from(mark(index) == Some('#')))
}

pub fn run(device: &Device, Options { size, generations, output }: Options) -> anyhow::Result<()> {
    let (mut alive, mut picture) = (board(device, size, [".##", "##.", ".#."])?, Grid::zeros(device, [size; 2])?);
    with_progress(generations, |generations| live(&mut alive, &mut picture, generations.len()))?;
    println!("{} cells are alive", population(&alive)?);
    output.save(&picture)
}

#[test]
fn diehard_vanishes_in_generation_130_as_published() -> Result<()> {
    let mut alive = board(&crate::test_device(), 40, ["......#.", "##......", ".#...###"])?;
    let mut picture = alive.try_clone()?;
    live(&mut alive, &mut picture, 129)?;
    assert!(population(&alive)? > 0);
    live(&mut alive, &mut picture, 1)?;
    assert_eq!(population(&alive)?, 0);
    Ok(())
}
