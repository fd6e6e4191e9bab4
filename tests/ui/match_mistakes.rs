use stencil_runtime::{Grid, Result, stencil};

pub const OUTSIDE: u8 = 1;

stencil! {
    #[derive(Clone, Copy)]
    pub enum Side { Low, High }
    pub enum Shape { Point, Disc(f64) }

    pub fn program(u: &mut Grid<f64, 1>, k: &Grid<u8, 1>, side: Side, shape: Shape) -> Result<()> {
        forall i in u {
            u = match k { 0 => 1.0, 2.. => 0.0 };
            u = match side { Side::Low => 1.0 };
            u = match k { OUTSIDE => 1.0, _ => 0.0 };
            u = match u { 0.5 => 1.0, _ => 0.0 };
            u = match (k, k) { (0, n) | (n, 0) => n as f64, _ => 0.0 };
            u = match k { 3..3 => 1.0, _ => 0.0 };
            u = match shape { _ => 0.0 };
            if side == Side::High { u = 0.0; }
            let (0, _) = (k, k);
        }
        Ok(())
    }
}

fn main() {}
