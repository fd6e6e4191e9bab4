//! Draws random sweeps.

use fastrand::Rng;

use super::grids::plain_rule;
use super::module::drawing;
use super::plain::{Place, either, plain, source};
use super::{Drawn, FLUSH};

const INDICES: [&str; 3] = ["i", "j", "k"];
const RULES: [&str; 6] = ["clamp", "reflect", "mirror", "constant", "odd_reflect", "odd_mirror"];
/// The farthest that a read or a write is from its point.
const REACH: i32 = 2;

/// The modules of `count` sweeps, and their list.
pub fn sweeps(seed: u64, count: u64) -> Drawn {
    let module = |number| (format!("sweep_{number}"), Sweep::draw(seed, number).module(seed, number));
    Drawn::listed("SWEEPS", ["RandomSweep", "Plain"], (0..count).map(module).collect())
}

struct Grid {
    name: &'static str,
    ty: &'static str,
    /// The loop's axis that each of its own follows.
    axes: Vec<usize>,
    /// For each side of each of its axes, a rule and its number.
    rules: Vec<[(&'static str, i32); 2]>,
}

struct Sweep {
    random: Rng,
    /// All but the last are swept.
    grids: Vec<Grid>,
    /// For each axis, the cells that the region leaves out at each side.
    margins: Vec<i32>,
    /// The axes along which swept grids are used at offsets.
    carrying: Vec<bool>,
    /// Whether it is drawn with nothing that keeps tiles from spanning steps, but for its rules.
    is_alone: bool,
}

impl Sweep {
    fn draw(seed: u64, number: u64) -> Sweep {
        let mut random = Rng::with_seed(seed << 32 | number);
        let rank = [2, 3, 2, 1, 2, 3][number as usize % 6];
        let (is_exact, column) = (number % 4 < 2, (number % 5 >= 3).then(|| random.usize(..rank)));
        let margins: Vec<i32> = (0..rank).map(|_| [0, 0, 1, REACH][random.usize(..4)]).collect();
        let names = [&["a", "c"][..], &["a", "b", "c"]][random.usize(..2)];
        let grids = names.iter().map(|&name| {
            let mut axes: Vec<usize> = (0..rank).collect();
            if random.u32(..5) == 0 {
                random.shuffle(&mut axes);
            }
            let mut sides = |&axis: &usize| match random.u32(..8) {
                1..7 if margins[axis] == REACH => [("none", 0); 2],
                0 => [("periodic", 0); 2],
                _ => [(); 2].map(|()| (RULES[random.usize(..RULES.len())], random.i32(0..3))),
            };
            let rules = axes.iter().map(&mut sides).collect();
            let ty = if is_exact { "i64" } else { ["f32", "f64", "f64", "i32", "u8"][random.usize(..5)] };
            Grid { name, ty, axes, rules }
        });
        let (grids, carrying) =
            (grids.collect(), (0..rank).map(|axis| column.is_none_or(|only| only == axis)).collect());
        Sweep { is_alone: random.u32(..3) > 0, random, grids, margins, carrying }
    }

    fn swept(&self) -> usize {
        self.grids.len() - 1
    }

    fn subscripts(&mut self, grid: usize, is_write: bool) -> String {
        let reach = if self.random.u32(..4) == 0 { REACH } else { 1 };
        let is_moved = !is_write || self.random.u32(..3) == 0;
        let subscript = |axis: usize| {
            let reach = if is_write { reach.min(self.margins[axis]) } else { reach };
            let may_move = is_moved && (self.carrying[axis] || grid == self.grids.len() - 1);
            format!("{} + {}", INDICES[axis], if may_move { self.random.i32(-reach..=reach) } else { 0 })
        };
        self.grids[grid].axes.clone().into_iter().map(subscript).collect::<Vec<_>>().join(", ").replace("+ -", "- ")
    }

    fn read(&mut self, ty: &str) -> String {
        let grid = self.random.usize(..2 * self.swept() + 1) / 2;
        cast(&Place::new(self.grids[grid].name, self.subscripts(grid, false), String::new()).text(), ty)
    }

    /// A weighted sum. One of floats is no greater than its terms.
    fn value(&mut self, ty: &str) -> String {
        let count = self.random.usize(2..=5);
        let mut terms: Vec<String> = (0..count).map(|_| self.read(ty)).collect();
        let index = if self.is_alone { INDICES[self.random.usize(..self.margins.len())] } else { "t" };
        if self.random.bool() {
            terms.push(cast(index, ty));
        }
        let weighted = |term: String| match self.random.i32(1..=3) {
            weight if ty.starts_with('f') => format!("0.0{} * {term}", 3 * weight),
            weight => format!("{weight} * {term}"),
        };
        Vec::from_iter(terms.into_iter().map(weighted)).join(" + ")
    }

    fn statement(&mut self, grid: usize) -> String {
        let (name, ty, subscripts) = (self.grids[grid].name, self.grids[grid].ty, self.subscripts(grid, true));
        let value = self.value(ty);
        let condition = (self.random.u32(..4) == 0).then(|| format!("{} < {}", self.read(ty), self.read(ty)));
        let assignment = format!("{name}[{subscripts}] = {value};");
        let is_on = condition.as_deref().unwrap_or("true");
        either(
            condition.as_ref().map_or(assignment.clone(), |condition| format!("if {condition} {{ {assignment} }}")),
            format!(
                "let (value, is_on) = ({value}, {is_on}); {name}.update([{subscripts}], is_on, &|cell| *cell = value);"
            ),
        )
    }

    /// The body of the time loop.
    fn step(&mut self) -> String {
        let swept = self.swept();
        let mut body: Vec<String> =
            (0..swept + self.random.usize(..2)).map(|turn| self.statement(turn % swept)).collect();
        if !self.is_alone && self.random.bool() {
            let term = self.read("i64");
            let sum = either(format!("total += {term};"), format!("total.update([0], true, &|cell| *cell += {term});"));
            body.insert(self.random.usize(..=body.len()), sum);
        }
        let range = |(axis, margin): (usize, &i32)| {
            let start = if self.is_alone || self.random.u32(..4) > 0 { "" } else { " + t % 2" };
            let range = format!("{margin}{start}..n{axis} - {margin}");
            if self.random.u32(..3) == 0 { format!("({range}).rev()") } else { range }
        };
        let ranges: Vec<String> = self.margins.iter().enumerate().map(range).collect();
        let body: String = body.iter().map(|statement| format!("    {statement}\n")).collect();
        let (indices, ty) = (INDICES[..ranges.len()].join(", "), self.grids[0].ty);
        let nest = |inner, (range, index)| format!("for {index} in {range} {{\n{inner}}}");
        let loops = ranges.iter().zip(INDICES).rfold(body.clone(), nest);
        let mut step = either(format!("sweep ({indices},) in ({},) {{\n{body}}}", ranges.join(", ")), loops);
        if !self.is_alone && self.random.bool() {
            let half = format!("*cell = *cell / {}", if ty.starts_with('f') { "2.0" } else { "2" });
            step += &either(
                format!("\nforall ({indices},) in a {{ a = a / 2 as {ty}; }}"),
                format!(
                    "\nfor point in region(a.shape().map(|n| Vec::from_iter(0..n))) {{ a.update(point, true, &|cell| {half}); }}"
                ),
            );
        }
        step
    }

    fn module(mut self, seed: u64, number: u64) -> Drawn {
        let (rank, step) = (self.margins.len(), self.step());
        let lengths: String = (0..rank).map(|axis| format!("let n{axis}: i64 = shape[{axis}] as i64; ")).collect();
        let each = |text: &dyn Fn(&Grid) -> String| self.grids.iter().map(text).collect::<String>();
        let parameters = each(&|grid| {
            let rules: String = grid.sides().map(|sides| format!("({}), ", sides.join(", "))).collect();
            format!("#[boundary({rules})] {}: &mut Grid<{}, {rank}>,\n", grid.name, grid.ty)
        });
        // Half of those that may have floats.
        let flushes = number % 4 == 2;
        let attribute = if flushes { FLUSH } else { "" };
        let program = source(&format!(
            "stencil! {{ {attribute} fn program({parameters}shape: &[usize], steps: i64) -> Result<i64> {{\n\
             {lengths}let mut total: i64 = 0;\nfor t in 0..steps {{\n{step}\n}}\nOk(total)\n}} }}"
        ));
        let made = each(&|Grid { name, ty, axes, .. }| {
            let shape: String = axes.iter().map(|axis| format!("shape[{axis}], ")).collect();
            format!("let mut {name}: Grid<{ty}, {rank}> = {};\n", drawing(&format!("grid([{shape}])")))
        });
        let (lent, results) = (
            each(&|grid| format!("&mut {}, ", grid.name)),
            each(&|grid| format!("numbers({}.to_vec()?), ", grid.name)),
        );
        let items = format!(
            "use super::super::*;\nuse stencil_runtime::{{Grid, Result, stencil}};\n{program}\n\
             pub const PROGRAM: RandomSweep = RandomSweep {{\nname: \"sweep {number} of seed {seed}\", source: {program:?}, rank: {rank},\n\
             run: |device, shape, steps, seed| {{\nlet mut inputs = Inputs::new(device, seed, {flushes});\n{made}\
             let total = program({lent}shape, steps as i64)?;\nOk(vec![{results}numbers([total])])\n}},\n}};\n"
        );
        let rules = each(&|grid| {
            let pair = |sides: [String; 2]| format!("[{}], ", sides.map(|rule| plain_rule(&rule)).join(", "));
            format!("{}.rules = [{}];\n", grid.name, String::from_iter(grid.sides().map(pair)))
        });
        let statements = format!(
            "{made}{rules}{lengths}let mut total = Grid::total(0_i64);\nfor t in 0..steps as i64 {{\n{step}\n}}\n\
             vec![{}total.expected()]",
            each(&|grid| format!("{}.expected(), ", grid.name))
        );
        Drawn::of(source(&items), &plain(&statements), false, false)
    }
}

impl Grid {
    /// The rules of each axis, as text.
    fn sides(&self) -> impl Iterator<Item = [String; 2]> {
        let side = |(rule, number): (&str, i32)| match rule.starts_with("odd") || rule == "constant" {
            true => format!("{rule}{}", either(format!("({number} as {})", self.ty), format!("(cast({number}))"))),
            false => rule.to_owned(),
        };
        self.rules.iter().map(move |sides| sides.map(side))
    }
}

fn cast(number: &str, ty: &str) -> String {
    either(format!("({number} as {ty})"), format!("cast::<{ty}>({number})"))
}
