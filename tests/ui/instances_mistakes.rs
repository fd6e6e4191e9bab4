use stencil_runtime::{Grid, Result, stencil};

stencil! {
    #[instances(ORDER = [2, 3])]
    pub fn odd<const ORDER: usize>(#[boundary(clamp)] u: &mut Grid<f64, 1>) -> Result<()> {
        forall i in u { u = d1::<ORDER>(u, i); }
        Ok(())
    }

    #[instances(M = [1], N = 2)]
    pub fn misspelt<const N: usize>() {}

    pub fn unlisted<const N: usize>(u: &mut Grid<[f64; N], 1>) -> Result<()> {
        forall i in u { u *= 2.0; }
        Ok(())
    }

    pub fn of_no_rank<const RANK: usize>(u: &mut Grid<f64, RANK>) -> Result<()> {
        forall p in u { u = p as f64; }
        Ok(())
    }
}

fn main() {}
