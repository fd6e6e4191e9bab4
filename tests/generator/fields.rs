//! Expressions that move another: shifts, point functions of a `Field`, and finite differences.

use super::plain::{axes_of, closure, either, shifted};
use super::term::{Binding::*, INDICES, Margins, Term, along};
use super::types::Type;
use super::{Generator, list};

impl Generator {
    pub(super) fn moved(&mut self, ty: Type, x: &Term) -> Term {
        let axis = self.random.usize(..self.rank);
        match self.random.u32(..7) {
            0..3 if ty.is_float() => self.finite_difference(ty, x, axis),
            0 | 3 => self.drift(ty, x),
            1 | 4 if !self.is_smooth() => self.upwind(ty, x, axis),
            _ => x.shift(axis, self.pick(&[-1, 1])),
        }
    }

    pub(super) fn finite_difference(&mut self, ty: Type, x: &Term, axis: usize) -> Term {
        let radius = self.random.i64(1..=self.radius.min(4));
        // The reach behind and ahead, and the most that the weights' magnitudes add up to.
        let (name, kind, reach, weights) = self.pick(&[
            ("d1", "First", [radius, radius], 2.1),
            ("d2", "Second", [radius, radius], 6.6),
            ("laplace", "Second", [radius, radius], 6.6),
            ("d1_forward", "Forward", [radius - 1, radius], 2.6),
            ("d1_backward", "Backward", [radius, radius - 1], 2.6),
        ]);
        let (axes, arguments) = match name {
            "laplace" => (0..self.rank, x.to_string()),
            _ => (axis..axis + 1, format!("{x}, {}", INDICES[axis])),
        };
        let ([field, call], order) = (closure("field", "", &x.text), 2 * radius);
        let along = |axis: usize| format!("&|step| {{ let {0} = {0} + step; {call} }}", INDICES[axis]);
        let fields = list(axes_of(&call).into_iter().filter(|axis| axes.contains(axis)).map(along));
        let plain = match fields.is_empty() {
            true => format!("closed::<{ty}>(0.0)"),
            false => format!("closed({{ let field = {field}; Difference::{kind}.of({order}, &[{fields}]) }})"),
        };
        let (text, sum) =
            (either(format!("{name}::<{order}>({arguments})"), plain), x.summed(axes.len() as f64 * weights));
        Term { text, binding: Atom, margins: widened(x.margins, axes, reach), ..sum }
    }

    /// Passes an array of axes.
    fn drift(&mut self, ty: Type, x: &Term) -> Term {
        let mut axes: Vec<usize> = (0..self.rank).collect();
        self.random.shuffle(&mut axes);
        axes.truncate(2);
        let count = axes.len();
        let name = self.point_function(
            &format!("drift{count}"),
            ty,
            &format!(
                "(f: Field<{ty}>, x: [Axis; {count}]) -> {ty} {{ \
                 let mut sum = f; for d in 0..{count} {{ sum += f.shift(x[d], 1) - f.shift(x[d], -1); }} sum }}"
            ),
        );
        let text = format!("{name}({x}, [{}])", list(axes.iter().map(|&axis| INDICES[axis].into())));
        let [field, call] = closure("field", "", &x.text);
        let [ahead, behind] =
            [1, -1].map(|step| axes.iter().map(|&axis| shifted(&call, along(axis, step))).collect::<Vec<_>>());
        let steps: String =
            ahead.iter().zip(behind).map(|(ahead, behind)| format!("sum += {ahead} - {behind}; ")).collect();
        let text = either(text, format!("closed({{ let field = {field}; let mut sum = {call}; {steps}sum }})"));
        Term { text, binding: Atom, margins: widened(x.margins, axes, [1, 1]), ..x.summed((2 * count + 1) as f64) }
    }

    fn upwind(&mut self, ty: Type, x: &Term, axis: usize) -> Term {
        let name = self.point_function(
            "upwind",
            ty,
            &format!(
                "(f: Field<{ty}>, x: Axis, forward: bool) -> {ty} {{ \
                 if forward {{ f - f.shift(x, -1) }} else {{ f.shift(x, 1) - f }} }}"
            ),
        );
        let forward = self.condition();
        let difference = Term { margins: widened(x.margins, [axis], [1, 1]), ..x.summed(2.0) };
        let [field, own] = closure("field", "", &x.text);
        let [ahead, behind] = [1, -1].map(|step| shifted(&own, along(axis, step)));
        let text = either(
            format!("{name}({x}, {}, {forward})", INDICES[axis]),
            format!(
                "chosen({{ let field = {field}; if {forward} {{ {own} - {behind} }} else {{ {ahead} - {own} }} }})"
            ),
        );
        Term::new(text, Atom, difference.bound, &[&difference, &forward])
    }
}

fn widened(margins: Margins, axes: impl IntoIterator<Item = usize>, [behind, ahead]: [i64; 2]) -> Margins {
    let offsets = axes.into_iter().flat_map(|axis| [along(axis, -behind), along(axis, ahead)]);
    offsets.fold(margins, |all, offset| all.union(margins.shifted(offset)))
}
