//! Short programs that go wrong if anything means other than in Rust: tiny guards, large offsets and factors, counters
//! of every integer type, shadowed names and `cfg`. Each formula has a grid of its own, so none blurs another.

use super::loops::Scope;
use super::plain::{Place, either};
use super::term::{Binding::*, INDICES, Margins, Offset, Term};
use super::types::Type;
use super::{Generator, block, list};

const COUNTERS: [&str; 12] = ["usize", "u8", "i32", "u16", "i64", "u32", "i8", "u64", "i16", "isize", "u128", "i128"];
const FORMULAS: u64 = 10;

impl Generator {
    /// The statements of a delicate program.
    pub(super) fn delicate_body(&mut self) -> Vec<String> {
        let ty = self.types[0];
        let guard = self.pick(&["1e-10", "1e-20", "1e-30"]);
        let [on, off] = self.conditions();
        self.items.insert(format!("{on} const GUARD: {ty} = {guard};"));
        self.items.insert(format!("{off} const GUARD: {ty} = 0.5;"));
        self.items.insert(format!("const RATE: {ty} = 0.1;"));
        self.items.insert(format!("mod finer {{ {}pub const RATE: {ty} = 0.001; }}", either("", "use super::*; ")));
        let mut body =
            vec![self.pick(&["use finer::RATE;".into(), format!("const RATE: {ty} = 0.02;"), String::new()])];

        let counter = COUNTERS[self.number as usize % COUNTERS.len()];
        // The bounds of a time loop must fit an `i64`.
        let most = if counter == "usize" { "usize::MAX / 2".into() } else { format!("{counter}::MAX") };
        let firsts = ["0".into(), format!("{most} - 100"), format!("{counter}::MIN + 1")];
        body.push(format!("let first: {counter} = {};", self.pick(&firsts)));
        body.push(format!("let end: {counter} = first + steps as {counter};"));
        let step = [self.counted(counter), self.formulas(ty), self.shadowing(ty), self.averaging()];
        body.extend(block("for t in first..end", step.concat()));
        body
    }

    /// An attribute that leaves what follows in, and one that takes it out.
    fn conditions(&mut self) -> [&'static str; 2] {
        [self.pick(&["#[cfg(all())]", "#[cfg(not(any()))]"]), self.pick(&["#[cfg(any())]", "#[cfg(not(all()))]"])]
    }

    /// The current cell of a new grid.
    fn result(&mut self, ty: Type) -> Place {
        self.scope.require(Margins::inside(0..self.rank));
        let grid = self.output_grid("result", ty, (0..self.rank).map(|axis| format!("shape[{axis}]")).collect());
        Place::new(&grid, list(INDICES[..self.rank].iter().map(|&index| index.into())), String::new())
    }

    fn record(&mut self, ty: Type, value: &Term) -> String {
        self.scope.require(value.margins);
        let place = self.result(ty);
        self.assignment(&place, "=", &value.text)
    }

    /// Arithmetic on the counter that depends on its width and its sign.
    fn counted(&mut self, counter: &str) -> Vec<String> {
        self.scope = Scope::default();
        let narrow = self.pick(&["u8", "u16", "i32", "u32"]);
        let mut forms = vec![
            "t.wrapping_sub(2) % 7".into(),
            "t.wrapping_mul(101).wrapping_sub(77) >> 1".into(),
            "!t / 3".into(),
            "t.wrapping_shl(63).max(t)".into(),
            "t.wrapping_add(120).wrapping_mul(t).min(99)".into(),
            format!("(t as {narrow}).wrapping_sub(1) as {counter} / 5"),
        ];
        self.random.shuffle(&mut forms);
        let (mut lines, mut body) = (Vec::new(), Vec::new());
        for form in &forms[..3] {
            let (name, place) = (self.fresh_name("count"), self.result(Type::I64));
            // A body cannot use the other types.
            let is_usable = COUNTERS[..6].contains(&counter);
            lines.push(if is_usable {
                format!("let {name} = {form};")
            } else {
                format!("let {name} = ({form}) as i64;")
            });
            body.push(self.assignment(&place, "=", &format!("3 * {} + {name} as i64", place.text())));
        }
        [lines, self.forall(&self.grids[0].clone(), body)].concat()
    }

    fn formulas(&mut self, ty: Type) -> Vec<String> {
        self.scope = Scope::default();
        let mut body = Vec::new();
        for kind in 4 * self.number..4 * self.number + 4 {
            let value = self.formula(ty, kind % FORMULAS, &mut body);
            body.push(self.record(ty, &value));
        }
        self.forall(&self.grids[0].clone(), body)
    }

    /// It may add `let`s to `body`.
    fn formula(&mut self, ty: Type, kind: u64, body: &mut Vec<String>) -> Term {
        let (x, y, axis) = (self.small_term(ty), self.small_term(ty), self.random.usize(..self.rank));
        let [behind, ahead, left, right] =
            [(&x, axis, -1), (&x, axis, 1), (&y, self.rank - 1, -1), (&y, self.rank - 1, 1)]
                .map(|(value, axis, distance)| value.shift(axis, distance));
        let (large, small) = if ty == Type::F32 { ("1e30", "1e-25") } else { ("1e300", "1e-250") };
        let mut named = |this: &mut Self, text: String| {
            let name = this.fresh_name("part");
            let (line, local) = this.named(&name, &Term::new(text, Sum, 1.0, &[]));
            body.push(line);
            local
        };
        let text = match kind {
            0 => format!("({x} - {behind}) / ({ahead} - {x} + GUARD)"),
            1 => format!("GUARD / (1.0 - {x}.max(1.0) + GUARD) + {y}"),
            2 => format!("{x} * {large} * {small} * {} * {small}", self.host_value(ty, &[])),
            3 => format!("{ahead} - {behind} + {right} - {left}"),
            4 => format!("{} - {x} - GUARD", named(self, format!("{x} + GUARD"))),
            5 => format!("({} - {x} * {y}) * {large}", named(self, format!("{x} * {y}"))),
            6 => self.pick(&[format!("0.0 - {x} * 2.0"), format!("-{x} - {x}.abs()")]),
            7 => format!("{x} + 1000.0 - {y} - 1000.0"),
            8 => format!("{ahead} + GUARD - {x} + {behind}.abs() - {behind}"),
            _ => return self.finite_difference(ty, &x, axis).join('+', &Term::new("GUARD".into(), Atom, 0.0, &[])),
        };
        Term::new(text, Sum, 1.0, &[&x, &y, &behind, &ahead, &left, &right])
    }

    /// A host value and a local that are each declared anew, and statements under `cfg`.
    fn shadowing(&mut self, ty: Type) -> Vec<String> {
        self.scope = Scope::default();
        let (host, [on, off]) = (self.host_value(ty, &[]), self.conditions());
        let lines = vec![format!("{on} let {host} = {host} / 3.0;"), format!("{off} let {host} = 7.0 * {host};")];
        let (x, y, axis) = (self.small_term(ty), self.small_term(ty), self.random.usize(..self.rank));
        let name = self.pick(&["x", "first", "t", &host]).to_owned();

        let (first, local) = self.named(&name, &Term::new(format!("{x} / {host}"), Product, 1.0, &[&x]));
        let (never, _) = self.named(&name, &y);
        let moved = local.shift(axis, 1);
        let (second, local) = self.named(&name, &Term::new(format!("{moved} / RATE - {y}"), Sum, 1.0, &[&moved, &y]));
        let (place, value) = (self.result(ty), local.join('-', &local.shift(axis, -1)));
        self.scope.require(value.margins.union(x.margins).union(y.margins));
        let body = vec![
            first,
            format!("{off} {never}"),
            format!("{on} {second}"),
            self.assignment(&place, "=", &value.text),
            format!("{off} {{ {} }}", self.assignment(&place, "=", "RATE")),
            format!("{on} {{ {} }}", self.assignment(&place, "-=", "RATE")),
        ];
        [lines, self.forall(&self.grids[0].clone(), body)].concat()
    }

    /// A step that rounds in only one way, and leaves most of a flat region flat.
    fn averaging(&mut self) -> Vec<String> {
        self.scope = Scope::default();
        let grid = self.grids[0].clone();
        let (place, own) = self.place(&grid, Offset::default());
        let sum = own.join('+', &own.shift(self.random.usize(..self.rank), 1));
        self.scope.require(sum.margins);
        let body = vec![self.assignment(&place, "=", &format!("({sum}) / 2.0"))];
        self.forall(&grid, body)
    }
}
