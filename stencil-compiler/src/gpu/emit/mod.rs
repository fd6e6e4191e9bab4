//! Prints kernel IR as CUDA C or OpenCL C.
//!
//! Every name is made from a number, so nothing that a user wrote becomes code.

mod dialect;
mod expression;
mod parts;

use crate::gpu::kernel::{
    Address, Dialect, Entry, Expression, Kernel, LaneShift, Memory, Module, Operand, ParameterKind, Scope, Statement,
    Subroutine, Variable,
};
use dialect::{Spelling, fill};
use expression::symbol;
use indexmap::IndexSet;
use std::collections::{BTreeMap, HashMap};
use stencil_ir::{Op, Value};

/// Stands for a function's name until it has one.
const UNNAMED: &str = "@";
/// Ends the name of a function of [`Spelling::flushing`].
const FLUSHING: &str = "_ftz";
/// The function of [`Spelling::arrival`].
const ARRIVE: &str = "arrive";
/// A device has little memory for constants, and a smaller cache.
const MOST_NAMED_F64S: usize = 512;

/// The source of kernels that are fitted to `dialect`, each with a word for its kind.
pub fn module(named: Vec<(&'static str, Kernel)>, dialect: Dialect) -> Module {
    let (kinds, kernels): (Vec<_>, Vec<_>) = named.into_iter().unzip();
    let spelling = Spelling::of(dialect);
    let (mut functions, mut numbers) = (String::new(), IndexSet::new());
    let mut entries = Vec::new();
    let subroutines =
        kernels.iter().flat_map(|kernel| &kernel.subroutines).map(|it| (spelling.subroutine_name(it.op, it.ty), it));
    for subroutine in BTreeMap::from_iter(subroutines).into_values() {
        Printer { spelling, kernel: &subroutine.code, out: &mut functions, numbers: &mut numbers, depth: 0 }
            .subroutine(subroutine);
    }
    // Kernels that differ only in what they are given, as those of two time steps do, are one function.
    let mut names: HashMap<String, String> = HashMap::new();
    for (position, kernel) in kernels.iter().enumerate() {
        let mut text = String::new();
        Printer { spelling, kernel, out: &mut text, numbers: &mut numbers, depth: 0 }.function(UNNAMED);
        let name = names.entry(text).or_insert_with_key(|text| {
            let name = format!("{}{position}", kinds[position]);
            functions += &text.replacen(UNNAMED, &name, 1);
            name
        });
        let name = name.clone();
        entries.push(Entry { name, shared_bytes: kernel.shared_bytes(), parameters: kernel.parameters.clone() });
    }

    let extension = if kernels.iter().any(Kernel::has_f64) { spelling.f64_prelude } else { "" };
    let flushing = if functions.contains(FLUSHING) { spelling.flushing } else { "" };
    let arrival = if functions.contains(ARRIVE) { spelling.arrival } else { "" };
    let declare = |(position, &number): (usize, &Value)| {
        spelling.named_f64.map(|template| fill(template, &[format!("k{position}"), spelling.literal(number)]))
    };
    let numbers = String::from_iter(numbers.iter().enumerate().filter_map(declare));
    Module {
        source: [spelling.prelude, extension, spelling.estimates, flushing, arrival, &numbers, &functions].concat(),
        entries,
        kernels,
    }
}

struct Printer<'a> {
    spelling: &'static Spelling,
    kernel: &'a Kernel,
    out: &'a mut String,
    /// The module's `f64`s that have names.
    numbers: &'a mut IndexSet<Value>,
    depth: usize,
}

impl Printer<'_> {
    fn line(&mut self, text: impl AsRef<str>) {
        self.out.extend(std::iter::repeat_n("  ", self.depth).chain([text.as_ref(), "\n"]));
    }

    fn function(&mut self, name: &str) {
        let Printer { spelling, kernel, .. } = *self;
        let bounds = kernel.block.map_or(String::new(), |block| {
            fill(spelling.fixed_block, &[block.size[0], block.size[1], block.resident].map(|n| n.to_string()))
        });
        self.line(format!("\n{}{bounds} {name}(", spelling.entry));
        self.depth += 1;
        for (position, parameter) in kernel.parameters.iter().enumerate() {
            let (global, ty) = (spelling.global, spelling.scalar(parameter.ty));
            let declaration = match parameter.kind {
                ParameterKind::Constant => format!("{global}const {ty}* {}", spelling.restrict),
                ParameterKind::Read => format!("{global}const {ty}*"),
                ParameterKind::Write => format!("{global}{ty}*"),
                ParameterKind::SharedMemory => spelling.dynamic_shared.to_owned(),
                ParameterKind::Number => format!("const {ty}"),
            };
            let end = if position + 1 < kernel.parameters.len() { "," } else { "" };
            self.line(format!("{declaration} p{position}{end}"));
        }
        self.depth -= 1;
        self.line(") {");
        let arrays = kernel.shared_arrays.iter().zip(kernel.shared_offsets());
        for (position, (&(ty, length), offset)) in arrays.enumerate() {
            let (ty, name) = (spelling.scalar(ty), format!("s{position}"));
            let declaration = match kernel.dynamic_shared() {
                Some(parameter) => fill(spelling.shared_view, &[ty, &name, &format!("p{parameter}")]),
                None => fill(spelling.shared_array, &[ty, &name, &length.to_string(), &offset.to_string()]),
            };
            self.line(format!("  {declaration}"));
        }
        self.statements(&kernel.body);
        self.line("}");
    }

    fn subroutine(&mut self, Subroutine { op, ty, code, result }: &Subroutine) {
        let (name, ty) = (self.spelling.subroutine_name(*op, *ty), self.spelling.scalar(*ty));
        let parameters = Vec::from_iter((0..code.parameters.len()).map(|position| format!("const {ty} p{position}")));
        self.line(format!("\n{} {ty} {name}({}) {{", self.spelling.subroutine, parameters.join(", ")));
        self.statements(&code.body);
        self.line(format!("  return {};\n}}", self.operand(*result)));
    }

    fn statements(&mut self, statements: &[Statement]) {
        self.depth += 1;
        statements.iter().for_each(|statement| self.statement(statement));
        self.depth -= 1;
    }

    fn operand(&self, operand: Operand) -> String {
        match operand {
            Operand::Constant(value) => self.spelling.literal(value),
            Operand::Variable(variable) => format!("v{}", variable.0),
            Operand::Parameter(position) => format!("p{position}"),
        }
    }

    fn declared(&self, variable: Variable) -> String {
        format!("{} v{}", self.spelling.scalar(self.kernel.variables[variable.0]), variable.0)
    }

    /// An operand of a sum or a product. An instruction holds only the leading half of an `f64`, and takes two more to
    /// make any other.
    fn factor(&mut self, operand: Operand) -> String {
        let has_room = self.spelling.named_f64.is_some() && self.numbers.len() < MOST_NAMED_F64S;
        match operand {
            Operand::Constant(number @ Value::F64(x)) if has_room && x.is_finite() && number.bits() as u32 != 0 => {
                format!("k{}", self.numbers.insert_full(number).0)
            }
            _ => self.operand(operand),
        }
    }

    fn expression(&mut self, expression: &Expression) -> String {
        if let Expression::Apply(op @ (Op::Add | Op::Sub | Op::Mul | Op::Fma), operands) = expression {
            let names = Vec::from_iter(operands.iter().map(|&operand| self.factor(operand)));
            return self.spelling.operation(*op, self.kernel.type_of(operands[0]), &names);
        }
        let names = |operands: &[Operand]| Vec::from_iter(operands.iter().map(|&operand| self.operand(operand)));
        match expression {
            Expression::Apply(op, operands) => {
                self.spelling.operation(*op, self.kernel.type_of(operands[0]), &names(operands))
            }
            Expression::Rare(op, operands) => {
                self.spelling.call(*op, self.kernel.type_of(operands[0]), &names(operands))
            }
            &Expression::Index(op, [a, b]) => format!("{} {} {}", self.operand(a), symbol(op), self.operand(b)),
            Expression::Estimate(estimate, of) => fill(
                self.spelling.estimate[*estimate as usize],
                &[self.operand(*of), self.kernel.type_of(*of).to_string()],
            ),
            Expression::Keeping(..) => unreachable!("the kernel has been fitted"),
            Expression::Flushing(op, operands) => {
                format!("{}{FLUSHING}({})", format!("{op:?}").to_lowercase(), names(operands).join(", "))
            }
            Expression::Coordinate(coordinate, axis) => self.spelling.place(*coordinate, *axis),
        }
    }

    fn pointer(&self, address: &Address) -> String {
        let array = match address.memory {
            Memory::Global(position) => format!("p{position}"),
            Memory::Shared(position) => format!("s{position}"),
        };
        match address.offset {
            0 => format!("{array} + {}", self.operand(address.index)),
            offset => format!("{array} + {} + {}", self.operand(address.index), self.operand(offset.into())),
        }
    }

    /// The type of `cells` cells at `address`, and a pointer to them.
    fn cells(&self, address: &Address, cells: usize, qualifier: &str) -> (String, String) {
        let (space, ty) = match address.memory {
            Memory::Global(position) => (self.spelling.global, self.kernel.parameters[position].ty),
            Memory::Shared(position) => (self.spelling.shared, self.kernel.shared_arrays[position].0),
        };
        let pack = self.spelling.pack(ty, cells);
        let cast = if cells == 1 { String::new() } else { format!("({space}{qualifier}{pack}*)") };
        (pack, format!("{cast}({})", self.pointer(address)))
    }

    fn packed(&self, pack: &str, values: &[Operand]) -> String {
        let components = values.iter().map(|&value| self.operand(value)).collect::<Vec<_>>().join(", ");
        if values.len() == 1 { components } else { fill(self.spelling.vector, &[pack, &components]) }
    }

    fn define(&mut self, variable: Variable, value: &str) {
        self.line(format!("const {} = {value};", self.declared(variable)));
    }

    fn load(&mut self, into: &[Variable], from: &Address, when: Operand) {
        let (pack, pointer) = self.cells(from, into.len(), "const ");
        let mut source = format!("*{pointer}");
        if when != true.into() {
            let zeros = vec![Operand::Constant(self.kernel.variables[into[0].0].of(0)); into.len()];
            source = format!("{} ? {source} : {}", self.operand(when), self.packed(&pack, &zeros));
        }
        if let [only] = into {
            return self.define(*only, &source);
        }
        let name = format!("w{}", into[0].0);
        self.line(format!("const {pack} {name} = {source};"));
        for (variable, component) in into.iter().zip(["x", "y", "z", "w"]) {
            self.define(*variable, &format!("{name}.{component}"));
        }
    }

    fn store(&mut self, values: &[Operand], to: &Address, when: Operand) {
        let (pack, pointer) = self.cells(to, values.len(), "");
        let cells = self.packed(&pack, values);
        let is_vector = values.len() > 1 && matches!(to.memory, Memory::Global(_));
        self.line(match self.spelling.vector_store.filter(|_| is_vector) {
            Some(template) => fill(template, &[pointer, cells, self.operand(when)]),
            None if when == true.into() => format!("*{pointer} = {cells};"),
            None => format!("if ({}) *{pointer} = {cells};", self.operand(when)),
        });
    }

    fn statement(&mut self, statement: &Statement) {
        match statement {
            Statement::Define(variable, expression) => {
                let value = self.expression(expression);
                self.define(*variable, &value);
            }
            Statement::Declare(variable, value) => {
                self.line(format!("{} = {};", self.declared(*variable), self.operand(*value)));
            }
            Statement::Assign(variable, value) => self.line(format!("v{} = {};", variable.0, self.operand(*value))),
            Statement::Load { into, from, when } => self.load(into, from, *when),
            Statement::Store { values, to } => self.store(values, to, true.into()),
            Statement::Fetch { from, to, cells, when } => {
                let Memory::Shared(array) = to.memory else { unreachable!("a fetch fills shared memory") };
                let bytes = cells * self.kernel.shared_arrays[array].0.size();
                let [to, from] = [to, from].map(|address| self.pointer(address));
                self.line(fill(self.spelling.fetch, &[bytes.to_string(), to, from, self.operand(*when)]));
            }
            Statement::Atomic { op, value, to } => {
                let templates = self.spelling.atomics[usize::from(matches!(to.memory, Memory::Global(_)))];
                self.line(fill(templates[usize::from(*op == Op::Or)], &[self.pointer(to), self.operand(*value)]));
            }
            Statement::Arrive(earlier, at) => self.define(*earlier, &format!("{ARRIVE}({})", self.pointer(at))),
            Statement::Commit => self.line("commit();"),
            Statement::Await(unfinished) => self.line(fill(self.spelling.wait, &[unfinished.to_string()])),
            Statement::Barrier(Scope::Warp) => self.line(self.spelling.warp_barrier),
            Statement::Barrier(Scope::Block) => self.line(self.spelling.block_barrier),
            Statement::Barrier(Scope::Global) => self.line(self.spelling.global_barrier),
            Statement::Shuffle(shifts) => {
                for &LaneShift { into, value, distance } in shifts {
                    let moved = self.spelling.shuffle(self.kernel.variables[into.0], &self.operand(value), distance);
                    self.define(into, &moved);
                }
            }
            Statement::Vote(into, holds) => self.define(*into, &fill(self.spelling.vote, &[self.operand(*holds)])),
            Statement::If { condition, then, otherwise } => {
                if let ([Statement::Store { values, to }], []) = (&then[..], &otherwise[..]) {
                    return self.store(values, to, *condition);
                }
                self.line(format!("if ({}) {{", self.operand(*condition)));
                self.statements(then);
                if !otherwise.is_empty() {
                    self.line("} else {");
                    self.statements(otherwise);
                }
                self.line("}");
            }
            Statement::For { counter, from, to, step, unroll, body } => {
                let [from, to, step] = [from, to, step].map(|operand| self.operand(*operand));
                let name = self.operand(Operand::Variable(*counter));
                self.line(format!("#pragma unroll {unroll}"));
                self.line(format!("for ({} = {from}; {name} < {to}; {name} += {step}) {{", self.declared(*counter)));
                self.statements(body);
                self.line("}");
            }
        }
    }
}
