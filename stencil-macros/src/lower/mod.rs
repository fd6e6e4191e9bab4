//! Runs a checked body at compile time, with nodes of the graph for its numbers.
//!
//! That unrolls loops, inlines point functions, and takes arrays and tuples apart.

mod arithmetic;
mod bounds;
mod control;
mod grids;
mod values;

use crate::check::Solution;
use crate::check::ir::{Body, Grid, Pattern, Segment};
use crate::error::{Errors, Fallible, Source};
use crate::limits;
use crate::tree::Tree;
use grids::Loop;
use indexmap::IndexMap;
use proc_macro2::TokenStream;
use std::collections::HashMap;
use stencil_compiler::graph::{Builder, Element, Graph, Nodes};
use stencil_compiler::number::{Op, Type, Value};

/// The point functions of a block, by position.
pub type Points<'a> = [Fallible<Body<'a>>];

/// A segment's graph, and what the host must pass to it.
pub struct Lowered<'a> {
    pub graph: Graph,
    /// By `GridId`.
    pub grids: Vec<Grid<'a>>,
    /// By position.
    pub hosts: Vec<(TokenStream, Type)>,
}

pub enum Failure {
    /// The time loop's counter stands where only a constant may.
    CounterIsNotConstant,
    Other,
}

pub fn segment<'a>(
    program: &str,
    segment: &'a Segment<'a>,
    points: &'a Points<'a>,
    errors: &mut Errors,
) -> Result<Lowered<'a>, Failure> {
    let mut lowerer = Lowerer::new(program, &segment.body, points, errors);
    if let Some(ty) = segment.counter {
        let counter = lowerer.nodes().counter();
        let counter = lowerer.nodes().apply(Op::Cast(ty), &[counter]);
        lowerer.bind(&segment.body.parameters[0], Tree::Leaf(counter));
        lowerer.copies_left = limits::COPIES_IN_A_STEP;
    }
    match lowerer.block(&segment.body.block) {
        Ok(_) => Ok(Lowered {
            graph: lowerer.builder.finish(),
            grids: lowerer.grids.into_values().collect(),
            hosts: lowerer.hosts.into_iter().map(|((_, ty), tokens)| (tokens, ty)).collect(),
        }),
        Err(_) if lowerer.counter_is_not_constant => Err(Failure::CounterIsNotConstant),
        Err(_) => Err(Failure::Other),
    }
}

/// The value of a body, if all of it is known at compile time.
pub fn constant(body: &Body) -> Option<Tree<Value>> {
    let mut errors = Errors::default();
    let mut lowerer = Lowerer::new("", body, &[], &mut errors);
    let value = lowerer.block(&body.block).ok()?;
    value.try_map(&mut |element| lowerer.nodes().as_constant(element.node).ok_or(())).ok()
}

/// The locals of the segment, or of one call of a point function.
struct Frame<'a> {
    types: &'a Solution,
    /// `None` until a local has a value, and after a mistake in that value.
    locals: Vec<Option<Slot>>,
}

impl<'a> Frame<'a> {
    fn of(body: &'a Body) -> Frame<'a> {
        Frame { types: &body.types, locals: vec![None; body.local_count] }
    }
}

#[derive(Clone)]
struct Slot {
    /// A sum stays open to `+=` here; it is grouped where it is read.
    value: Tree<Element>,
    /// How many masks were in force at the `let`. Only later ones mask an assignment to it.
    masks: usize,
}

/// A branch that is being lowered: the one in which `condition` is `holds`.
#[derive(Clone, Copy)]
struct Mask {
    condition: Element,
    holds: bool,
}

struct Lowerer<'a, 'e> {
    builder: Builder,
    points: &'a Points<'a>,
    errors: &'e mut Errors,
    frame: Frame<'a>,
    /// The point functions that are being inlined.
    calls: Vec<usize>,
    masks: Vec<Mask>,
    forall: Option<Loop<'a>>,
    grids: IndexMap<String, Grid<'a>>,
    hosts: IndexMap<(String, Type), TokenStream>,
    /// The nodes of constant and host tables, by the address of their items.
    tables: HashMap<usize, Tree<Element>>,
    expressions_left: Fallible<usize>,
    copies_left: u64,
    /// All shifts so far, added up: a bound on any offset in the graph.
    travelled: i64,
    depth: usize,
    counter_is_not_constant: bool,
}

impl<'a, 'e> Lowerer<'a, 'e> {
    fn new(program: &str, body: &'a Body, points: &'a Points<'a>, errors: &'e mut Errors) -> Self {
        Lowerer {
            builder: Builder::new(program),
            points,
            errors,
            frame: Frame::of(body),
            calls: Vec::new(),
            masks: Vec::new(),
            forall: None,
            grids: IndexMap::new(),
            hosts: IndexMap::new(),
            tables: HashMap::new(),
            expressions_left: Ok(limits::EXPRESSIONS),
            copies_left: limits::COPIES_IN_A_SEGMENT,
            travelled: 0,
            depth: 0,
            counter_is_not_constant: false,
        }
    }

    fn nodes(&mut self) -> &mut Nodes {
        self.builder.nodes()
    }

    fn integer(&mut self, n: i64) -> Element {
        self.nodes().constant(Value::I64(n))
    }

    fn known_integer(&self, element: Element) -> Option<i64> {
        self.builder.graph().nodes.as_constant(element.node).map(Value::as_i64)
    }

    fn bind(&mut self, pattern: &Pattern, value: Tree<Element>) {
        match pattern {
            Tree::Leaf(Some(local)) => self.frame.locals[local.0] = Some(Slot { value, masks: self.masks.len() }),
            Tree::Leaf(None) => {}
            Tree::List(parts) => parts.iter().zip(value.items()).for_each(|(part, item)| self.bind(part, item.clone())),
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

    /// Notes that `element` is needed as a constant, which it is not.
    fn miss_constant(&mut self, element: Element) {
        self.counter_is_not_constant |= self.nodes().uses_counter(element.node);
    }
}
