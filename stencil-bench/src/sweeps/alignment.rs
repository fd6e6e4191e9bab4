//! The Needleman-Wunsch table of scores for aligning two sequences.

use anyhow::ensure;
use stencil_runtime::{Device, Grid, Result, stencil};

use super::Sweeping;

const GAP: i32 = 3;

stencil! {
    fn align(score: &mut Grid<i32, 2>, similarity: &Grid<i32, 2>, gap: i32) -> Result<()> {
        let [n, m] = score.shape();
        sweep (i, j) in (1..n, 1..m) {
            score = (score[i - 1, j - 1] + similarity).max(score[i, j - 1] - gap).max(score[i - 1, j] - gap);
        }
        Ok(())
    }

    fn fill(score: &mut Grid<i32, 2>, similarity: &mut Grid<i32, 2>, gap: i32) -> Result<()> {
        forall (i, j) in score {
            score = -gap * (i + j) as i32;
            similarity = ((((i * 7919 + j) * (j * 104_729 + i)) >> 7) % 11) as i32 - 6;
        }
        Ok(())
    }

    fn count_unequal(a: &Grid<i32, 2>, b: &Grid<i32, 2>) -> Result<i64> {
        let mut count: i64 = 0;
        forall (i, j) in a { count += (a != b) as i64; }
        Ok(count)
    }
}

pub(super) struct Alignment {
    score: Grid<i32, 2>,
    similarity: Grid<i32, 2>,
}

impl Sweeping for Alignment {
    const NAME: &'static str = "nw";
    const SIDE: usize = 16384;

    fn start(device: &Device, side: usize) -> anyhow::Result<Alignment> {
        let (mut score, mut similarity) = (Grid::zeros(device, [side; 2])?, Grid::zeros(device, [side; 2])?);
        fill(&mut score, &mut similarity, GAP)?;
        Ok(Alignment { score, similarity })
    }

    fn updates(&self) -> usize {
        self.score.shape().iter().map(|length| length - 1).product()
    }

    fn call(&mut self) -> Result<()> {
        align(&mut self.score, &self.similarity, GAP)
    }

    fn checked_call(&mut self) -> anyhow::Result<()> {
        let ([n, _], mut wanted, similarity) = (self.score.shape(), self.score.to_vec()?, self.similarity.to_vec()?);
        for cell in (1..n).flat_map(|i| (1..n).map(move |j| i * n + j)) {
            wanted[cell] = (wanted[cell - n - 1] + similarity[cell]).max(wanted[cell - 1].max(wanted[cell - n]) - GAP);
        }
        self.call()?;
        ensure!(self.score.to_vec()? == wanted, "the scores differ from those of plain loops");
        Ok(())
    }

    fn differences(&self, other: &Alignment) -> Result<i64> {
        count_unequal(&self.score, &other.score)
    }
}
