//! Lifted statements, whose variables have no types yet.

use crate::host::{Binding, GridType, HostType, Number, Scope};
use crate::lower::{Passed, Reals};
use crate::names::hidden;
use crate::parse::forms::Adapter;
use crate::scopes::Key;
use crate::tree::Tree;
use proc_macro2::TokenStream;
use std::collections::HashMap;
use stencil_ir::script::Segment;
use stencil_ir::{Graph, GridId};
use syn::{Expr, Ident, Stmt};

/// A number of the host that lifted statements use.
pub struct Slot {
    /// What is known of its type.
    pub number: Number,
    /// Where Rust holds it, unless a lifted statement declares it.
    pub home: Option<TokenStream>,
    /// Whether it is that of a `for`, and so fits an `i64`.
    pub is_counter: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct SlotId(pub usize);

impl SlotId {
    /// What formulas call it.
    pub fn name(self) -> Ident {
        hidden(&format!("variable_{}", self.0))
    }
}

/// All that formulas can name.
#[derive(Default)]
pub struct Slots {
    pub all: Vec<Slot>,
    by_home: HashMap<Key, SlotId>,
    pub constants: Vec<(Ident, Binding)>,
    /// How many segments have been inlined.
    pub inlined: usize,
}

impl Slots {
    pub fn local(&mut self, number: Number) -> SlotId {
        self.all.push(Slot { number, home: None, is_counter: false });
        SlotId(self.all.len() - 1)
    }

    pub fn at(&mut self, key: Key, home: TokenStream, number: Number) -> SlotId {
        *self.by_home.entry(key).or_insert_with(|| {
            self.all.push(Slot { number, home: Some(home), is_counter: false });
            SlotId(self.all.len() - 1)
        })
    }
}

/// An expression of host code over [`Slots`], whose meaning depends on no scope.
pub struct Formula {
    pub expr: Expr,
    pub line: u32,
}

pub enum Step {
    Run(Run),
    /// The formula is an array of the value and the targets, which gives them one type.
    Assign(Vec<SlotId>, Formula),
    If(Formula, [Vec<Step>; 2]),
    For(Box<Range>, SlotId, Vec<Step>),
    Loop(Vec<Step>),
    Break(usize),
    Continue(usize),
    Host(Box<Remainder>),
}

/// What a `for` goes over.
pub struct Range {
    pub start: Formula,
    pub end: Formula,
    pub inclusive: bool,
    pub adapters: Vec<Adapter<Formula>>,
    /// It ties their types to the counter's.
    pub link: Formula,
}

pub struct Run {
    /// One for each choice of the parameters `T: Real` that it uses.
    pub variants: Vec<Variant>,
    /// That of a time loop.
    pub range: Option<Box<Range>>,
}

pub struct Variant {
    pub reals: Reals,
    pub segment: Segment<Graph>,
    pub grids: Vec<Lending>,
    pub hosts: Vec<Given>,
}

pub enum Lending {
    /// A grid, or without a type a set of points.
    Grids { place: TokenStream, ty: Option<GridType>, components: Vec<GridId> },
    /// `is_converted` as in [`HostNumber`](crate::check::ir::HostNumber).
    Total { slot: SlotId, passed: Passed, is_converted: bool, grid: GridId },
}

/// A host value of a segment.
pub enum Given {
    /// With the user's text for it.
    Number(SlotId, Passed, String),
    OfPoints(TokenStream, usize),
    /// The one at this position in [`progression`](crate::names::progression).
    Progression(usize),
}

/// A variable that a lifted statement declares.
#[derive(Clone)]
pub struct Declared {
    pub name: Ident,
    pub is_mutable: bool,
    pub ty: HostType,
    pub slots: Tree<SlotId>,
}

/// The end of a branch, which stays Rust.
#[derive(Clone)]
pub struct Remainder {
    pub statements: Vec<Stmt>,
    /// The names around it.
    pub scope: Scope,
    /// Those among them that it may use.
    pub(super) declared: Vec<Declared>,
    /// Whether it is in an inner loop.
    pub(super) is_nested: bool,
}

/// Steps, with the Rust that stands for them in the driver's shadow.
#[derive(Default)]
pub struct Lifted {
    pub steps: Vec<Step>,
    pub shadow: TokenStream,
    /// The variables that have witnesses there.
    pub witnessed: Vec<SlotId>,
}

impl Lifted {
    pub fn append(&mut self, other: Lifted) {
        self.steps.extend(other.steps);
        self.shadow.extend(other.shadow);
        self.witnessed.extend(other.witnessed);
    }

    pub fn segments(&self) -> usize {
        Step::all(&self.steps).into_iter().filter(|step| matches!(step, Step::Run(_))).count()
    }
}

impl Step {
    /// All of `steps`, each before those inside it.
    pub fn all(steps: &[Step]) -> Vec<&Step> {
        fn with_inner(step: &Step) -> Vec<&Step> {
            let inner = match step {
                Step::If(_, branches) => &branches[..],
                Step::For(.., body) | Step::Loop(body) => std::slice::from_ref(body),
                _ => &[],
            };
            [step].into_iter().chain(inner.iter().flat_map(|block| Step::all(block))).collect()
        }
        steps.iter().flat_map(with_inner).collect()
    }

    /// Whether any of `steps` leaves the loop that is so many loops around them.
    pub fn breaks(steps: &[Step], depth: usize) -> bool {
        steps.iter().any(|step| match step {
            Step::Break(own) => *own == depth,
            Step::If(_, branches) => branches.iter().any(|branch| Step::breaks(branch, depth)),
            Step::For(.., body) | Step::Loop(body) => Step::breaks(body, depth + 1),
            _ => false,
        })
    }
}
