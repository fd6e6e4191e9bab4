use stencil_runtime::{Grid, Result, stencil};

pub struct Outside { pub x: f64 }

stencil! {
    #[derive(Clone, Copy)]
    pub struct State { pub density: f64, pub energy: f64 }

    #[cell]
    pub struct Mixed { pub a: f64, pub b: f32 }

    pub struct Model { pub u: Grid<f64, 1>, pub rate: f64 }

    impl State {
        #[point]
        fn heat(&mut self) -> f64 { self.energy }
    }

    impl Default for State {
        #[point]
        fn default() -> State { State { density: 0.0, energy: 0.0 } }
    }

    impl Outside {
        #[point]
        fn zero() -> f64 { 0.0 }
    }

    pub fn values(u: &mut Grid<f64, 1>, s: State, model: &Model, outside: Outside) -> Result<()> {
        forall i in u {
            u = s.densty;
            u = (s + s).energy;
            u = s.pressure();
            u = State { density: 1.0 }.energy;
            u = State { density: 1.0, density: 2.0, ..s }.energy;
            u = Outside { x: 1.0 }.x;
            u = outside.x;
            let State { energy } = s;
            let whole = model;
            model.u = 0.0;
        }
        Ok(())
    }

    pub fn cells(u: &mut Grid<f64, 1>, s: &Grid<State, 1>, model: &mut Model) -> Result<()> {
        forall i in u { u = s.density; }
        forall i in model.u { model.rate += model.rate * model.u; }
        Ok(())
    }
}

fn main() {}
