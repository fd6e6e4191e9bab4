//! Expressions that move another: shifts, point functions of a `Field`, and finite differences.

use super::term::{Binding::*, INDICES, Margins, Term, along};
use super::types::Type;
use super::{Generator, list};

impl Generator {
    pub(super) fn moved(&mut self, ty: Type, x: &Term) -> Term {
        let axis = self.random.usize(..self.rank);
        match self.random.u32(..7) {
            0..3 if ty.is_float() => self.finite_difference(x, axis),
            0 | 3 => self.drift(ty, x),
            1 | 4 if !self.is_smooth() => self.upwind(ty, x, axis),
            _ => {
                let distance = self.pick(&[-1, 1]);
                let margins = x.margins.shifted(along(axis, distance));
                Term { margins, ..x.method(&format!("shift({}, {distance})", INDICES[axis])) }
            }
        }
    }

    fn finite_difference(&mut self, x: &Term, axis: usize) -> Term {
        let radius = self.random.i64(1..=self.radius.min(4));
        // The reach behind and ahead, and the most that the weights' magnitudes add up to.
        let (name, reach, weights) = self.pick(&[
            ("d1", [radius, radius], 2.1),
            ("d2", [radius, radius], 6.6),
            ("laplace", [radius, radius], 6.6),
            ("d1_forward", [radius - 1, radius], 2.6),
            ("d1_backward", [radius, radius - 1], 2.6),
        ]);
        let (axes, arguments) = match name {
            "laplace" => (0..self.rank, x.to_string()),
            _ => (axis..axis + 1, format!("{x}, {}", INDICES[axis])),
        };
        let sum = x.summed(axes.len() * (2 * radius as usize + 1), axes.len() as f64 * weights);
        let text = format!("{name}::<{}>({arguments})", 2 * radius);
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
        let (margins, terms) = (widened(x.margins, axes, [1, 1]), 2 * count + 1);
        Term { text, binding: Atom, margins, ..x.summed(terms, terms as f64) }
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
        let difference = Term { margins: widened(x.margins, [axis], [1, 1]), ..x.summed(2, 2.0) };
        Term::new(
            format!("{name}({x}, {}, {forward})", INDICES[axis]),
            Atom,
            difference.bound,
            &[&difference, &forward],
        )
    }
}

fn widened(margins: Margins, axes: impl IntoIterator<Item = usize>, [behind, ahead]: [i64; 2]) -> Margins {
    let offsets = axes.into_iter().flat_map(|axis| [along(axis, -behind), along(axis, ahead)]);
    offsets.fold(margins, |all, offset| all.union(margins.shifted(offset)))
}
