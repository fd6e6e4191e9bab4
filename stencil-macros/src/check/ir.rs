//! A checked body: its names are resolved and its types agree.

use super::types::{Solution, Var};
use crate::difference::Difference;
use crate::error::Source;
use crate::host::{self, GridType, Rules, Scalar};
use crate::method::{Distribution, Method};
use crate::parse::forms::Adapter;
use crate::scopes::Key;
use crate::tree::Tree;
use proc_macro2::TokenStream;
use stencil_ir::{MAX_RANK, Op, Rule, Value};

/// A segment, a point function or a constant.
pub struct Body<'a> {
    /// A point function's parameters, or a time loop's counter.
    pub parameters: Vec<Pattern>,
    pub block: Block<'a>,
    pub types: Solution,
    pub local_count: usize,
}

#[derive(Clone, Copy, Debug)]
pub struct LocalId(pub usize);

/// The locals that a value is taken apart into; `None` is `_`.
pub type Pattern = Tree<Option<LocalId>>;

pub struct Block<'a> {
    pub statements: Vec<Statement<'a>>,
    pub value: Option<Box<Expr<'a>>>,
}

pub enum Statement<'a> {
    Let(Pattern, Expr<'a>),
    Expr(Expr<'a>),
}

pub struct Expr<'a> {
    pub kind: Kind<'a>,
    pub source: Source<'a>,
}

pub enum Kind<'a> {
    /// Decimal digits, kept as text until their type is known.
    Literal(String, Var),
    /// A value that the macro has evaluated.
    Constant(Tree<Value>),
    /// A value that Rust computes before the segment runs.
    Host(Tree<HostNumber>),
    /// A name that the body declares.
    Local(LocalId),
    /// `u[i, j]`, or a bare `u`.
    Read(Box<Cell<'a>>),
    /// `u.shape()`.
    Shape(Box<Grid>),
    /// Nothing is regrouped across it.
    Parenthesised(Box<Expr<'a>>),
    /// `-x` or `!x`.
    Unary(Op, Box<Expr<'a>>),
    /// From the first type to the second.
    Cast(Box<Expr<'a>>, [Var; 2]),
    /// A loop index, or an array of them, that is passed as an `Axis`.
    Axes(Box<Expr<'a>>),
    /// Operators applied from left to right. A long sum is a list, and takes no stack.
    Chain(Box<Expr<'a>>, Vec<(Operator<'a>, Expr<'a>)>),
    /// With the type that it computes in; the receiver, then the arguments.
    Method(Method, Var, Vec<Expr<'a>>),
    /// An array or a tuple.
    List(Vec<Expr<'a>>),
    /// `[x; n]`.
    Repeat(Box<Expr<'a>>, usize),
    /// An array or a tuple, and the position of one of its components.
    Component(Box<Expr<'a>>, Box<Expr<'a>>),
    /// A value at the point with these subscripts.
    AtPoint(Box<Expr<'a>>, Vec<Expr<'a>>),
    /// `value.shift(axis, distance)`.
    Shift { value: Box<Expr<'a>>, axis: Box<Expr<'a>>, distance: Box<Expr<'a>> },
    /// `d1::<2>(value, axis)` and the like.
    Derivative(Box<Derivative<'a>>),
    /// `random_uniform(seed, step, point)` and the like.
    Random(Box<Random<'a>>),
    /// A call of the point function at position `function`, whose parameters `T: Real` stand for `generics`.
    Call { function: usize, generics: Vec<Var>, arguments: Vec<Expr<'a>> },
    /// `if`, with or without an `else`.
    If { condition: Box<Expr<'a>>, then: Block<'a>, otherwise: Option<Box<Expr<'a>>> },
    /// Whether the numbers of a value are within all the bounds of one of the lists.
    Matches(Box<Expr<'a>>, Vec<Vec<Bound>>),
    /// `return value`.
    Return(Box<Expr<'a>>),
    /// `array.map(|item| body)`.
    Map(Box<Map<'a>>),
    /// An operator between the items of an array, from left to right.
    Fold(Box<Expr<'a>>, Operator<'a>),
    /// `{ .. }`.
    Block(Block<'a>),
    /// `place = value`, or `place += value` and the like.
    Assign(Place<'a>, Box<Expr<'a>>),
    /// A loop that is unrolled.
    For(Box<For<'a>>),
    /// A `forall` or a `sweep`.
    Forall(Box<Forall<'a>>),
    /// `swap(a, b)`.
    Swap(Box<[Grid; 2]>),
    /// A condition, and what is wrong where it fails.
    Assertion(Box<Expr<'a>>, String),
    /// The value of a `let` with `#[boundary]`.
    Bounded(Box<Bounded<'a>>),
}

/// The least and the greatest value that a pattern lets one of a value's numbers have.
#[derive(Clone, Copy)]
pub struct Bound {
    pub position: usize,
    pub ty: Var,
    pub ends: [i64; 2],
}

pub struct Map<'a> {
    pub array: Expr<'a>,
    pub item: Pattern,
    pub body: Expr<'a>,
}

pub struct Derivative<'a> {
    pub difference: Difference,
    pub order: usize,
    pub value: Expr<'a>,
    /// One, or an array of them; `None` for all those of the loop.
    pub axes: Option<Expr<'a>>,
}

pub struct Random<'a> {
    pub distribution: Distribution,
    /// That of the numbers that it gives.
    pub ty: Var,
    /// The seed and the step.
    pub key: [Expr<'a>; 2],
    pub point: Expr<'a>,
}

pub struct Bounded<'a> {
    pub value: Expr<'a>,
    /// The `let`'s pattern.
    pub name: String,
    pub attribute: Source<'a>,
    /// For each axis, or one for all. `None` is `extend`: the formula holds outside the region too.
    pub rules: Option<Vec<[Vec<Rule<usize>>; 2]>>,
    /// The rules' numbers, which they refer to by position.
    pub numbers: Vec<Expr<'a>>,
}

/// A number that Rust computes before the segment runs.
#[derive(Clone)]
pub struct HostNumber {
    pub tokens: TokenStream,
    /// Numbers with one key are the same number.
    pub key: Key,
    pub ty: Var,
    /// Whether a body holds it as an `i64`, though to Rust it is another integer.
    pub is_converted: bool,
}

#[derive(Clone, Copy)]
pub struct Operator<'a> {
    pub op: Op,
    pub form: Form,
    /// The type that it computes in.
    pub ty: Var,
    pub source: Source<'a>,
    /// The operand on its right.
    pub right: Source<'a>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    Plain,
    /// `>` and `>=`, whose operands change places.
    Reversed,
    /// `&&` and `||`.
    Lazy,
    /// `/` and `%` in a grid's subscripts, where an integer quotient rounds down.
    Floored,
}

#[derive(Clone)]
pub struct Grid {
    pub place: host::Place,
    pub ty: GridType,
    pub rules: Option<Rules>,
    /// How many references lie between the place and the grid.
    pub indirections: usize,
}

/// Scattered points.
#[derive(Clone)]
pub struct Points {
    pub place: host::Place,
    pub rank: usize,
    pub indirections: usize,
}

pub struct Cell<'a> {
    pub grid: Grid,
    pub location: Location<'a>,
    pub source: Source<'a>,
}

pub enum Location<'a> {
    /// The loop's point.
    Bare,
    Subscripts(Vec<Expr<'a>>),
    /// An array of them.
    Point(Box<Expr<'a>>),
    Scattered(Box<Position<'a>>),
}

/// `points[which]`, plus or minus some arrays.
pub struct Position<'a> {
    pub points: Points,
    pub which: Expr<'a>,
    pub shifts: Vec<(Op, Expr<'a>)>,
}

pub enum Place<'a> {
    /// With the operator of a compound assignment.
    One(Box<Part<'a>>, Option<Operator<'a>>),
    List(Vec<Place<'a>>),
    Ignored,
}

/// What is assigned to: `whole`, or the component of it that the positions in `path` lead to.
pub struct Part<'a> {
    pub whole: Assignable<'a>,
    pub path: Vec<Expr<'a>>,
    pub source: Source<'a>,
}

pub enum Assignable<'a> {
    Local(LocalId),
    Cell(Cell<'a>),
    /// A variable of the host, which the loop reduces to.
    Total(Tree<HostNumber>),
}

pub struct Range<'a> {
    pub start: Expr<'a>,
    pub end: Expr<'a>,
    pub inclusive: bool,
    pub adapters: Vec<Adapter<Expr<'a>>>,
}

pub struct For<'a> {
    pub counter: Pattern,
    pub range: Range<'a>,
    pub iterated: Source<'a>,
    pub body: Block<'a>,
    pub repeats_grid_statements: bool,
}

pub struct Forall<'a> {
    pub indices: Pattern,
    /// The indices as they were written.
    pub pattern: Source<'a>,
    pub region: Region<'a>,
    /// For a `sweep`, the axes whose ranges are reversed.
    pub sweep: Option<[bool; MAX_RANK]>,
    pub body: Block<'a>,
}

pub enum Region<'a> {
    /// A grid, less a border of one width or of one for each axis.
    Interior(Grid, Option<Box<Expr<'a>>>),
    Box(Vec<Range<'a>>),
    Points(Points),
}

/// A checked segment.
pub struct Segment<'a> {
    pub body: Body<'a>,
    /// The type of the counter, if the body is that of a time loop.
    pub counter: Option<Scalar>,
    /// Whether that counter has another value than the number of its step.
    pub is_adapted: bool,
    /// The host's names in the body. The expansion mentions each, so that Rust sees it used.
    pub mentions: Vec<TokenStream>,
    /// The first call of host code in a region or a subscript. It may depend on earlier statements.
    pub host_call: Option<Source<'a>>,
    /// The host's variables whose values it uses.
    pub reads: Vec<host::Place>,
    /// Those that it reduces to.
    pub reduces: Vec<host::Place>,
}
