use stencil_runtime::{Grid, Result, stencil};

stencil! {
    #[subnormals(zero)]
    pub fn unknown(u: &mut Grid<f64, 1>) -> Result<()> {
        forall i in u { u = 0.0; }
        Ok(())
    }

    #[subnormals]
    pub fn bare(u: &mut Grid<f64, 1>) -> Result<()> {
        forall i in u { u = 0.0; }
        Ok(())
    }

    #[subnormals(flush)]
    #[subnormals(flush)]
    pub fn twice(u: &mut Grid<f64, 1>) -> Result<()> {
        forall i in u { u = 0.0; }
        Ok(())
    }

    #[point]
    #[subnormals(flush)]
    pub fn on_a_point_function(x: f64) -> f64 { x }

    pub fn on_a_statement(u: &mut Grid<f64, 1>) -> Result<()> {
        #[subnormals(flush)]
        forall i in u { u = 0.0; }
        Ok(())
    }
}

fn main() {}
