//! Resolves the names and infers the types of bodies, and refuses what is not in the language.
//!
//! In `let x = 0.5; u = x * u;` with a `Grid<f32, 1>`, `x` becomes local 0, `u` the loop's cell, and `0.5` an `f32`.

mod arrays;
mod assignments;
mod calls;
mod cells;
mod classes;
mod expressions;
mod hoisting;
pub mod ir;
mod loops;
mod matches;
mod mismatches;
mod names;
mod operators;
mod patterns;
mod rules;
mod statements;
mod structs;
mod types;
mod widths;

pub use assignments::uses_of;
pub use classes::Class;
pub use types::{Solution, Var};

use crate::error::{Errors, Fallible, Reported, Source, all, each};
use crate::host::{HostType, Place, PointSignature, Scope};
use crate::limits;
use crate::parse::forms;
use crate::scopes::{Key, Scopes};
use crate::tree::Tree;
use indexmap::IndexMap;
use ir::{Block, Body, HostNumber, Kind, LocalId, Pattern, Segment, Statement};
use proc_macro2::TokenStream;
use std::collections::HashMap;
use syn::{ExprForLoop, FnArg, GenericParam, ItemFn, ReturnType};
use types::{Inference, Ty};
use widths::Wrapping;

/// Checks consecutive grid statements, or a loop of them that is to be unrolled.
pub fn statements<'a>(scope: &Scope, statements: &[&'a syn::Expr], errors: &mut Errors) -> Fallible<Segment<'a>> {
    let mut checker = Checker::new(scope, errors);
    let statements = all(statements.iter().map(|statement| Ok(Statement::Expr(checker.expr(statement)?.0))))?;
    checker.finish_segment(Vec::new(), Block { statements, value: None })
}

/// Checks the body of a loop as one time step.
pub fn time_loop<'a>(scope: &Scope, looped: &'a ExprForLoop, errors: &mut Errors) -> Fallible<Segment<'a>> {
    let mut checker = Checker::new(scope, errors);
    let HostType::Number(number) = scope.item_type(&looped.expr) else { return Err(Reported) };
    let counter = checker.types.fresh(number.into());
    checker.require(&Ty::Number(counter), Class::INTEGER, &looped.expr)?;
    let pattern = checker.bind(&looped.pat, Ok(Ty::Number(counter)))?;
    checker.counter = Some(counter);
    let block = checker.unit_block(&looped.body)?;
    let is_adapted = !forms::adapted(&looped.expr).1.is_empty();
    Ok(Segment { is_adapted, ..checker.finish_segment(vec![pattern], block)? })
}

/// Checks expressions of host code together, as the statements of a body. Gives with it the type of a number in each.
///
/// It fails unless they decide the type of each variable that is no integer, since Rust may know better.
pub fn formulas<'a>(scope: &Scope, exprs: &[&'a syn::Expr]) -> Fallible<(Body<'a>, Vec<Option<Var>>)> {
    let mut errors = Errors::default();
    let mut checker = Checker::new(scope, &mut errors);
    let (exprs, types): (Vec<_>, Vec<_>) = all(exprs.iter().map(|expr| checker.expr(expr)))?.into_iter().unzip();
    let variables = Vec::from_iter(checker.captures.values().filter_map(|(_, ty)| ty.number()));
    for variable in variables {
        if !checker.types.is_within(variable, Class::INTEGER) {
            checker.types.name(variable).ok_or(Reported)?;
        }
        checker.types.widen(variable);
    }
    let block = Block { statements: exprs.into_iter().map(Statement::Expr).collect(), value: None };
    Ok((checker.finish(Vec::new(), block)?, types.iter().map(Ty::number).collect()))
}

/// Checks the types that a point function takes and returns.
pub fn signature(scope: &Scope, function: &ItemFn, position: usize, errors: &mut Errors) -> Fallible<PointSignature> {
    let signature = &function.sig;
    all(signature.generics.params.iter().map(|parameter| match parameter {
        GenericParam::Type(ty) if scope.generics.contains(&ty.ident) => Ok(()),
        GenericParam::Lifetime(_) => Ok(()),
        _ => errors.refuse(parameter, "a point function is generic over floats only", "declare it as `T: Real`"),
    }))?;
    let mut checker = Checker::new(scope, errors);
    checker.refuse_attributes(&function.attrs)?;
    let parameters = all(signature.inputs.iter().map(|input| match input {
        FnArg::Typed(typed) => {
            checker.refuse_attributes(&typed.attrs)?;
            checker.annotation(&typed.ty).map(|_| scope.read_type(&typed.ty))
        }
        FnArg::Receiver(receiver) => {
            checker.errors.refuse(receiver, "a point function takes no `self`", "pass the numbers that it needs")
        }
    }));
    let result = match &signature.output {
        ReturnType::Type(_, ty) => checker.annotation(ty).map(|_| scope.read_type(ty)),
        ReturnType::Default => {
            let help = "declare its type, as in `-> f64`";
            checker.errors.refuse(&signature.ident, "a point function must return a value", help)
        }
    };
    let is_self = |typed: &syn::PatType| forms::bound_name(&typed.pat).is_some_and(|name| name == "self");
    let has_receiver = matches!(signature.inputs.first(), Some(FnArg::Typed(first)) if is_self(first));
    let (generics, parameters, result) = (scope.generics.len(), parameters?, result?);
    Ok(PointSignature { position, generics, outer_generics: 0, parameters, result, owner: None, has_receiver })
}

pub fn point_function<'a>(scope: &Scope, function: &'a ItemFn, errors: &mut Errors) -> Fallible<Body<'a>> {
    let mut checker = Checker::new(scope, errors);
    let parameters = all(function.sig.inputs.iter().map(|input| {
        let FnArg::Typed(typed) = input else { return Err(Reported) };
        let ty = checker.annotation(&typed.ty);
        checker.bind(&typed.pat, ty)
    }));
    let ReturnType::Type(_, result) = &function.sig.output else { return Err(Reported) };
    let expected = checker.annotation(result)?;
    checker.result = Some(expected.clone());
    let (block, found) = checker.block(&function.block)?;
    checker.expect(&found, &expected, block.value.as_ref().map_or(result as Source, |value| value.source))?;
    checker.finish(parameters?, block)
}

pub fn constant<'a>(scope: &Scope, expr: &'a syn::Expr, ty: &HostType, errors: &mut Errors) -> Fallible<Body<'a>> {
    let mut checker = Checker::new(scope, errors);
    let expected = checker.types.import(ty).ok_or(Reported)?;
    let value = checker.expr_of(expr, &expected)?;
    checker.finish(Vec::new(), Block { statements: Vec::new(), value: Some(Box::new(value)) })
}

type Typed<'a> = (ir::Expr<'a>, Ty);

/// What an expression is, and its type.
type Checked<'a> = Fallible<(Kind<'a>, Ty)>;

/// A name that a body declares.
#[derive(Clone)]
struct Local {
    id: LocalId,
    ty: Fallible<Ty>,
    mutable: bool,
    /// The axis, if it is a loop index.
    axis: Option<usize>,
    in_forall: bool,
}

struct Checker<'a, 's> {
    scope: &'s Scope,
    errors: &'s mut Errors,
    types: Inference,
    locals: Scopes<Local>,
    local_count: usize,
    /// The host's values, by name: all uses of one have one type.
    captures: HashMap<Key, (Tree<HostNumber>, Ty)>,
    /// Constants from outside the block, whose types only their uses can tell.
    outsiders: Vec<(Source<'a>, Var)>,
    mentions: IndexMap<Key, TokenStream>,
    /// The rank of the `forall` that is being checked.
    rank: Option<usize>,
    /// What a `return` must give, where one may stand.
    result: Option<Ty>,
    /// The discriminants of the enums that patterns test, by the types of those numbers.
    variants: HashMap<Var, Vec<i64>>,
    /// Whether the pattern of an arm is being checked.
    is_in_arm: bool,
    /// Whether a region or a subscript is being checked, parts of which Rust may evaluate.
    may_hoist: bool,
    /// Whether the subscripts of a grid are being checked, where `/` rounds down.
    rounds_down: bool,
    /// Whether what is being checked is Rust to the user: a constant, or a `let` between grid statements.
    is_host_code: bool,
    wrapping: Vec<Wrapping<'a>>,
    /// The time loop's counter.
    counter: Option<Var>,
    host_calls: Vec<Source<'a>>,
    /// Each use of the value of a host variable, and each reduction to one.
    reads: Vec<Place>,
    reduces: Vec<Place>,
    grid_statements: usize,
    depth: usize,
}

impl<'a, 's> Checker<'a, 's> {
    fn new(scope: &'s Scope, errors: &'s mut Errors) -> Self {
        Checker {
            scope,
            errors,
            types: Inference::new(&scope.generics),
            locals: Scopes::default(),
            local_count: 0,
            captures: HashMap::new(),
            outsiders: Vec::new(),
            mentions: IndexMap::new(),
            rank: None,
            result: None,
            variants: HashMap::new(),
            is_in_arm: false,
            may_hoist: false,
            rounds_down: false,
            is_host_code: !scope.is_in_point_function,
            wrapping: Vec::new(),
            counter: None,
            host_calls: Vec::new(),
            reads: Vec::new(),
            reduces: Vec::new(),
            grid_statements: 0,
            depth: 0,
        }
    }

    fn finish(&mut self, parameters: Vec<Pattern>, block: Block<'a>) -> Fallible<Body<'a>> {
        self.refuse_unknown_widths()?;
        let mut undecided = std::mem::take(&mut self.outsiders);
        undecided.retain(|&(_, ty)| self.types.class(ty).fallback().is_none());
        each(undecided.into_iter().map(|(name, _)| Err(self.refuse_host(name, &HostType::Unknown))))?;
        Ok(Body { parameters, block, types: self.types.solve(), local_count: self.local_count })
    }

    fn finish_segment(mut self, parameters: Vec<Pattern>, block: Block<'a>) -> Fallible<Segment<'a>> {
        let body = self.finish(parameters, block)?;
        let counter = self.counter.map(|counter| body.types.of(counter));
        let (mentions, host_call) = (self.mentions.into_values().collect(), self.host_calls.first().copied());
        Ok(Segment { body, counter, is_adapted: false, mentions, host_call, reads: self.reads, reduces: self.reduces })
    }

    fn expr_of(&mut self, expr: &'a syn::Expr, expected: &Ty) -> Fallible<ir::Expr<'a>> {
        let (checked, found) = self.expr(expr)?;
        self.expect(&found, expected, expr).map(|()| checked)
    }

    fn expr_in(&mut self, expr: &'a syn::Expr, class: Class) -> Fallible<ir::Expr<'a>> {
        let expected = self.types.number(class);
        self.expr_of(expr, &expected)
    }

    /// A type that is written in a body, or in a point function's signature.
    fn annotation(&mut self, ty: &syn::Type) -> Fallible<Ty> {
        let host = self.scope.read_type(ty);
        match (self.types.import(&host), host.unusable_part()) {
            (Some(imported), _) => self.bounded(imported, ty),
            (None, Some(HostType::Unsupported(why))) => self.errors.refuse(ty, &why.message, why.help),
            (None, _) => {
                let help = "it has numbers, `bool`, tuples, arrays of a known length, and the block's structs of those";
                self.errors.refuse(ty, "a body cannot hold a value of this type", help)
            }
        }
    }

    fn bounded(&mut self, ty: Ty, at: Source) -> Fallible<Ty> {
        if ty.size() > limits::COMPONENTS + 1 {
            let message = format!("a value may have at most {} components", limits::COMPONENTS);
            return self.errors.refuse(at, message, "keep this many numbers in a grid");
        }
        Ok(ty)
    }
}
