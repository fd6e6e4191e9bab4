//! Loops over scattered points.

use super::grids::Grid;
use super::module::drawing;
use super::plain::{Place, either};
use super::{Generator, block, list};

impl Generator {
    /// Samples a grid of floats at new points, spreads onto it, or both. Nothing if no such grid is written.
    pub(super) fn point_loops(&mut self) -> Option<Vec<String>> {
        let floats: Vec<Grid> = self.full_targets().into_iter().filter(|grid| grid.ty.is_float()).collect();
        let grid = self.random.choice(floats)?;
        let shift: Vec<f64> = (0..self.rank).map(|_| self.pick(&[0.0, 0.0, 0.5, -0.5, 1.0, -0.25])).collect();
        let drawn = drawing(&format!("points(shape, {shift:?})"));
        let argument =
            either(format!("&{drawn}"), format!("&inputs.positions(shape, {shift:?}.map(|step| step.value))"));
        let points = self.parameter("points", either(format!("&Points<{}>", self.rank), "&[_]"), &argument);
        let own = format!("{points}[{}]", either("s", "s as usize"));
        let back = list(shift.iter().map(|step| format!("{:?}", 0.0 - step)));
        let positions = [
            own.clone(),
            either(format!("{own} + {shift:?}"), format!("moved({own}, {shift:?})")),
            either(format!("{own} - [{back}]"), format!("moved({own}, [{back}].map(|step| -step))")),
        ];
        // In the plain form, the arguments of `interpolate` and `spread`.
        let place = |this: &mut Self| {
            let (position, component) = (this.pick(&positions), this.component(&grid));
            either(
                format!("{}[{position}]{component}", grid.name),
                format!("{position}, |cell| &mut (*cell){component}"),
            )
        };
        let sample = |place: String| either(&place, format!("{}.interpolate({place})", grid.name));
        let each = format!("for s in 0..{points}.len() as i64");
        let (shape, step) = (vec!["steps + 1".to_owned(), "POINTS".to_owned()], self.step());

        let mut statements = Vec::new();
        // Spreading takes cells past 1.
        if !self.is_smooth() && self.chance(0.8) {
            let wavelet = self.input_grid("wavelet", grid.ty, shape.clone());
            let strength = Place::new(&wavelet, format!("{step}, s"), String::new()).text();
            let amount = match self.random.u32(..3) {
                0 => format!("0.03 * ({strength} - {})", sample(place(self))),
                _ => format!("0.03 * {strength}"),
            };
            let place = place(self);
            let spread = vec![either(format!("{place} += {amount};"), format!("next.spread({place}, {amount});"))];
            let spread = if self.chance(0.2) { block("if s % 3 != 1", spread) } else { spread };
            let before = either("", format!("let mut next = {}.clone(); {each} {{", grid.name));
            statements.push([vec![before], spread, vec![either("", format!("}} {} = next;", grid.name))]].concat());
        }
        if statements.is_empty() || self.chance(0.7) {
            let (trace, value) = (self.output_grid("trace", grid.ty, shape), sample(place(self)));
            statements.push(vec![either(
                format!("{trace}[{step}, s] = {value};"),
                format!("{each} {{ {trace}.update([{step}, s], true, &|cell| *cell = {value}); }}"),
            )]);
        }
        self.random.shuffle(&mut statements);
        if self.chance(0.3) {
            statements = vec![statements.concat()];
        }
        Some(
            statements.into_iter().flat_map(|body| block(&either(format!("forall s in {points}"), ""), body)).collect(),
        )
    }
}
