//! Loops over scattered points.

use super::grids::Grid;
use super::rounding::Rounding;
use super::{Generator, block, list};

impl Generator {
    /// Samples a grid of floats at new points, spreads onto it, or both. Nothing if no such grid is written.
    pub(super) fn point_loops(&mut self) -> Option<Vec<String>> {
        let floats: Vec<Grid> = self.full_targets().into_iter().filter(|grid| grid.ty.is_float()).collect();
        let grid = self.random.choice(floats)?;
        let shift: Vec<f64> = (0..self.rank).map(|_| self.pick(&[0.0, 0.0, 0.5, -0.5, 1.0, -0.25])).collect();
        let argument = format!("&inputs.points(shape, {shift:?})?");
        let points = self.parameter("points", format!("&Points<{}>", self.rank), &argument);
        let positions = [
            format!("{points}[s]"),
            format!("{points}[s] + {shift:?}"),
            format!("{points}[s] - [{}]", list(shift.iter().map(|step| format!("{:?}", 0.0 - step)))),
        ];
        let place = |this: &mut Self| format!("{}[{}]{}", grid.name, this.pick(&positions), this.component(&grid));
        let (shape, step) = (vec!["steps + 1".to_owned(), "POINTS".to_owned()], self.step());

        let mut statements = Vec::new();
        // Spreading takes cells past 1, which the bound on rounding does not allow for.
        if !self.is_smooth() && self.chance(0.8) {
            let wavelet = self.input_grid("wavelet", grid.ty, shape.clone());
            let amount = match self.random.u32(..3) {
                0 => format!("({wavelet}[{step}, s] - {})", place(self)),
                _ => format!("{wavelet}[{step}, s]"),
            };
            let spread = vec![format!("{} += 0.03 * {amount};", place(self))];
            statements.push(if self.chance(0.2) { block("if s % 3 != 1", spread) } else { spread });
        }
        if statements.is_empty() || self.chance(0.7) {
            let trace = self.output_grid("trace", grid.ty, shape);
            statements.push(vec![format!("{trace}[{step}, s] = {};", place(self))]);
            self.rounding = self.rounding.then(Rounding { gain: 1.0, operations: f64::from(2 << self.rank) });
        }
        self.random.shuffle(&mut statements);
        if self.chance(0.3) {
            statements = vec![statements.concat()];
        }
        Some(statements.into_iter().flat_map(|body| block(&format!("forall s in {points}"), body)).collect())
    }
}
