//! Random calls of elementary functions, on arguments where they are finite and not steep.

use super::Generator;
use super::plain::either;
use super::term::{Binding::*, Term};

impl Generator {
    pub(super) fn elementary(&mut self, x: &Term, y: &Term) -> Term {
        let raised = |term: &Term| Term::float(1.5).join('+', &term.method("abs()").method("min(2.0)"));
        match self.random.u32(..8) {
            0 | 1 => x.method(self.pick(&["sin()", "cos()", "tanh()", "erf()"])).with_bound(1.0),
            2 => x.method(self.pick(&["atan()", "erfc()"])).with_bound(2.0),
            3 | 4 => {
                let calls = ["exp", "exp", "exp2", "exp_m1", "sinh", "cosh", "tan", "asin", "acos", "asinh", "atanh"];
                x.method("clamp(-0.75, 0.75)").method(&format!("{}()", self.pick(&calls))).with_bound(2.5)
            }
            5 => {
                let calls = ["ln()", "ln()", "ln_1p()", "log2()", "log10()", "acosh()", "cbrt()"];
                raised(x).method(self.pick(&calls)).with_bound(2.0)
            }
            6 => {
                let (name, bound) = self.pick(&[("powf", 81.0), ("hypot", 5.0), ("atan2", 1.6), ("log", 3.1)]);
                let [x, y] = [x, y].map(raised);
                Term::new(format!("{}.{name}({y})", x.at(Atom)), Atom, bound, &[&x, &y])
            }
            _ => {
                let text = format!("{{ let (sine, cosine) = {}; sine * cosine }}", x.method("sin_cos()"));
                Term::new(either(&text, format!("closed({text})")), Loose, 0.5, &[x])
            }
        }
    }
}
