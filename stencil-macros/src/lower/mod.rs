//! Runs a checked body at compile time, with nodes of the graph for its numbers.
//!
//! That unrolls loops, inlines point functions, and takes arrays and tuples apart. So
//! `let w = [2.0, 3.0]; v = w[0] * u[i - 1];` leaves one stage, whose value is `Mul(2.0, u[i - 1])`.

mod arithmetic;
mod arrays;
mod bounds;
mod branches;
mod checks;
mod control;
mod formulas;
mod loans;
mod matches;
mod methods;
mod random;
mod regions;
mod returns;
mod rules;
mod scattered;
mod seams;
mod shifts;
mod subscripts;
mod sweeps;
mod unrolling;
mod unsigned;
mod values;
mod writes;

pub use formulas::{Formulas, formulas, function};
pub use loans::{HostValue, Loan, Named, Passed};

use crate::check::ir::{Body, Pattern, Segment};
use crate::check::{Solution, Var};
use crate::error::{Errors, Fallible, Reported, Source};
use crate::host::Scalar;
use crate::limits;
use crate::scopes::Key;
use crate::tree::Tree;
use branches::Made;
use indexmap::IndexMap;
use regions::Loop;
use returns::Return;
use std::collections::{HashMap, HashSet};
use stencil_compiler::Builder;
use stencil_ir::{Element, Fault, Graph, NodeId, Nodes, Op, Scratch, Subnormals, Type, Value};
use sweeps::Uses;

/// The point functions of a block, by position.
pub type PointFunctions<'a> = [Fallible<Body<'a>>];

/// The type that each parameter `T: Real` stands for, where that is chosen.
pub type Reals = [Option<Type>; limits::GENERICS];

/// A number of the graph, or an array or a tuple of them.
type Values = Tree<Element>;

/// What a segment is lowered with.
#[derive(Clone, Copy)]
pub struct Setting<'a> {
    pub program: &'a str,
    pub subnormals: Subnormals,
    pub functions: &'a PointFunctions<'a>,
    /// How many copies of a grid statement unrolling may make.
    pub copies: u64,
}

/// A segment's graph, and what the host must pass to it.
pub struct Lowered {
    pub graph: Graph,
    /// The grids of the graph that the runtime makes.
    pub scratch: Vec<Scratch>,
    pub reals: Reals,
    /// In the order of the graph's grids.
    pub loans: Vec<Loan>,
    /// By position.
    pub hosts: Vec<HostValue>,
    /// Whether some subscript would be a plain offset if the time loop's counter were a constant.
    pub gains_by_unrolling: bool,
}

pub enum Failure {
    /// The time loop's counter stands where only a constant may.
    CounterIsNotConstant,
    Other,
}

/// One graph for each choice of the parameters `T: Real` that the segment uses.
pub fn segment<'a>(
    setting: Setting<'a>,
    segment: &'a Segment<'a>,
    errors: &mut Errors,
) -> Result<Vec<Lowered>, Failure> {
    let (mut open, mut variants) = (vec![Reals::default()], Vec::new());
    while let Some(reals) = open.pop() {
        let mut lowerer = Lowerer::new(setting, reals, &segment.body, errors);
        if let Some(ty) = segment.counter {
            lowerer.is_time_step = true;
            let (counter, ty) = (lowerer.counter(segment.is_adapted), lowerer.resolve(ty));
            let counter = lowerer.nodes().apply(Op::Cast(ty), &[counter]);
            lowerer.bind(&segment.body.parameters[0], Tree::Leaf(counter));
        }
        match (lowerer.block(&segment.body.block), lowerer.guessed) {
            (Err(_), _) if lowerer.counter_is_not_constant => return Err(Failure::CounterIsNotConstant),
            (Err(_), _) => return Err(Failure::Other),
            (Ok(_), Some(position)) => open.extend([Type::F64, Type::F32].map(|ty| {
                let mut chosen = reals;
                chosen[position] = Some(ty);
                chosen
            })),
            (Ok(_), None) => {
                let ((graph, scratch), hosts) = (lowerer.builder.finish(), lowerer.hosts.into_values().collect());
                let (loans, gains_by_unrolling) = (lowerer.loans.into_values().collect(), lowerer.gains_by_unrolling);
                variants.push(Lowered { graph, scratch, reals, loans, hosts, gains_by_unrolling });
            }
        }
    }
    Ok(variants)
}

/// The value of a body, if all of it is known at compile time. Every `T: Real` stands for `real`.
pub fn constant(body: &Body, real: Type) -> Option<Tree<Value>> {
    let mut errors = Errors::default();
    let setting = Setting { program: "", subnormals: Subnormals::Keep, functions: &[], copies: 1 };
    let mut lowerer = Lowerer::new(setting, [Some(real); limits::GENERICS], body, &mut errors);
    let value = lowerer.block(&body.block).ok()?;
    value.try_map(&mut |element| lowerer.nodes().as_constant(element.node).ok_or(())).ok()
}

/// The locals of the segment, or of one call of a point function.
struct Frame<'a> {
    types: &'a Solution,
    /// What its parameters `T: Real` stand for, in the program's terms.
    generics: Vec<Scalar>,
    /// `None` until a local has a value, and after a mistake in that value.
    locals: Vec<Option<Slot>>,
    /// How many masks were in force at the call.
    masks: usize,
}

impl<'a> Frame<'a> {
    fn of(body: &'a Body, generics: Vec<Scalar>) -> Frame<'a> {
        Frame { types: &body.types, generics, locals: vec![None; body.local_count], masks: 0 }
    }

    fn scalar(&self, var: Var) -> Scalar {
        match self.types.of(var) {
            Scalar::Generic(position) => self.generics[position],
            exact => exact,
        }
    }
}

#[derive(Clone)]
struct Slot {
    /// A sum stays open to `+=` here; it is grouped where it is read.
    value: Values,
    /// How many masks were in force at the `let`. Only later ones mask an assignment to it.
    masks: usize,
    uses: Uses,
}

/// A branch that is being lowered: the one in which `condition` is `holds`.
#[derive(Clone, Copy)]
struct Mask {
    condition: Element,
    holds: bool,
}

struct Lowerer<'a, 'e> {
    builder: Builder,
    functions: &'a PointFunctions<'a>,
    reals: Reals,
    /// A parameter that is not chosen, and whose type was needed.
    guessed: Option<usize>,
    errors: &'e mut Errors,
    frame: Frame<'a>,
    /// The point functions that are being inlined.
    calls: Vec<usize>,
    masks: Vec<Mask>,
    returns: Vec<Return>,
    /// Whether the way that is being lowered has ended in a `return`.
    has_left: bool,
    /// The changes to grids within the outermost `if`.
    made: Vec<Made<'a>>,
    forall: Option<Loop<'a>>,
    /// The line of each gather that lacks a rule, and the fault of each divisor that varies.
    gathers: HashMap<NodeId, u32>,
    divisors: HashMap<NodeId, Fault>,
    /// How many expressions so far can fail on the device.
    fallible: usize,
    /// The `let`s whose formulas are said to hold outside the region.
    extended: HashSet<NodeId>,
    /// In a sweep, the grids that the expression being lowered depends on.
    uses: Uses,
    loans: IndexMap<Key, Loan>,
    hosts: IndexMap<(Key, Passed), HostValue>,
    /// The nodes of constant and host tables, by the address of their items.
    tables: HashMap<usize, Values>,
    expressions_left: Fallible<usize>,
    copies_left: u64,
    is_time_step: bool,
    /// Whether the host evaluates all of it, assertions too.
    is_for_host: bool,
    /// All shifts so far, added up: a bound on any offset in the graph.
    travelled: i64,
    depth: usize,
    counter_is_not_constant: bool,
    gains_by_unrolling: bool,
}

impl<'a, 'e> Lowerer<'a, 'e> {
    fn new(setting: Setting<'a>, reals: Reals, body: &'a Body, errors: &'e mut Errors) -> Self {
        Lowerer {
            builder: Builder::new(setting.program, setting.subnormals),
            functions: setting.functions,
            reals,
            guessed: None,
            errors,
            frame: Frame::of(body, (0..limits::GENERICS).map(Scalar::Generic).collect()),
            calls: Vec::new(),
            masks: Vec::new(),
            returns: Vec::new(),
            has_left: false,
            made: Vec::new(),
            forall: None,
            gathers: HashMap::new(),
            divisors: HashMap::new(),
            fallible: 0,
            extended: HashSet::new(),
            uses: Uses::default(),
            loans: IndexMap::new(),
            hosts: IndexMap::new(),
            tables: HashMap::new(),
            expressions_left: Ok(limits::EXPRESSIONS),
            copies_left: setting.copies,
            is_time_step: false,
            is_for_host: false,
            travelled: 0,
            depth: 0,
            counter_is_not_constant: false,
            gains_by_unrolling: false,
        }
    }

    fn nodes(&mut self) -> &mut Nodes {
        self.builder.nodes()
    }

    /// The time loop's counter, as an `i64`.
    fn counter(&mut self, is_adapted: bool) -> Element {
        let step = self.nodes().counter();
        if !is_adapted {
            return step;
        }
        let host =
            |name: syn::Ident| self.host(Key::of(&name), quote::quote!(#name), Passed::As(Scalar::Exact(Type::I64)));
        let [first, stride] = crate::names::progression().map(host);
        let distance = self.nodes().apply(Op::Mul, &[stride, step]);
        let counter = self.nodes().apply(Op::Add, &[first, distance]);
        self.builder.set_counter(counter.node);
        counter
    }

    fn resolve(&mut self, scalar: Scalar) -> Type {
        match scalar {
            Scalar::Exact(ty) => ty,
            Scalar::Generic(position) => self.reals[position].unwrap_or_else(|| {
                self.guessed = Some(position);
                Type::F64
            }),
        }
    }

    fn type_of(&mut self, var: Var) -> Type {
        self.resolve(self.frame.scalar(var))
    }

    fn is_unsigned(&self, var: Var) -> bool {
        self.frame.types.is_unsigned(var)
    }

    fn integer(&mut self, n: i64) -> Element {
        self.nodes().constant(Value::I64(n))
    }

    fn known_integer(&self, element: Element) -> Option<i64> {
        self.builder.graph().nodes.as_constant(element.node).map(Value::as_i64)
    }

    fn bind(&mut self, pattern: &Pattern, value: Values) {
        self.bind_using(pattern, value, &Uses::default());
    }

    fn bind_using(&mut self, pattern: &Pattern, value: Values, uses: &Uses) {
        match pattern {
            Tree::Leaf(Some(local)) => {
                self.frame.locals[local.0] = Some(Slot { value, masks: self.masks.len(), uses: uses.clone() });
            }
            Tree::Leaf(None) => {}
            Tree::List(parts) => {
                parts.iter().zip(value.items()).for_each(|(part, item)| self.bind_using(part, item.clone(), uses));
            }
        }
    }

    /// Counts work against the segment's limit. Once that is passed, everything fails silently.
    fn spend(&mut self, expressions: usize, at: Source) -> Fallible<()> {
        self.expressions_left = self.expressions_left?.checked_sub(expressions).ok_or_else(|| {
            let message =
                format!("unrolled and inlined, this segment has more than {} expressions", limits::EXPRESSIONS);
            self.errors.advise(at, message, "shorten the loops in its bodies, or split the work among segments")
        });
        self.expressions_left.map(drop)
    }

    /// Reports that another of the segment's limits is passed, after which everything fails silently too.
    fn give_up(&mut self, at: Source, message: &str, help: &str) -> Reported {
        self.expressions_left = Err(Reported);
        self.errors.advise(at, message, help)
    }

    /// Notes that `element` is needed as a constant, which it is not.
    fn miss_constant(&mut self, element: Element) {
        self.counter_is_not_constant |= self.nodes().uses_counter(element.node);
    }
}
