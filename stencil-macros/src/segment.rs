//! Decides which statements form a segment, and lowers each.
//!
//! `for _ in 0..n { forall .. forall .. }` is one segment. With a `println!` between the two, each `forall` is one.

use crate::check::ir::Segment;
use crate::error::{Errors, Fallible, Reported, Source, line};
use crate::host::{HostType, Number, Scalar, Scope, constants};
use crate::lower::{self, Failure, Lowered, PointFunctions, Setting};
use crate::parse::{attributes, forms};
use crate::{check, expand, limits};
use proc_macro2::TokenStream;
use quote::quote;
use stencil_ir::{Obstacle, Subnormals, Type};
use syn::ext::IdentExt;
use syn::{Attribute, Block, Expr, ExprForLoop, Ident, Stmt};

/// A program's name, and what its attributes say of its arithmetic.
#[derive(Clone, Default)]
pub struct Modes {
    pub program: String,
    is_strict: bool,
    is_reuse_off: bool,
    subnormals: Subnormals,
}

impl Modes {
    /// Takes those attributes off a function.
    pub fn take(name: &Ident, attrs: &mut Vec<Attribute>, errors: &mut Errors) -> Modes {
        Modes {
            program: name.unraw().to_string(),
            is_strict: attributes::take_flag(attrs, "strict", errors),
            is_reuse_off: attributes::take_reuse_off(attrs, errors),
            subnormals: attributes::take_subnormals(attrs, errors),
        }
    }
}

/// What surrounds a segment.
pub struct Context<'a> {
    pub modes: &'a Modes,
    pub scope: &'a Scope,
    pub functions: &'a PointFunctions<'a>,
}

/// A segment, in the names of its program.
pub struct Leaf {
    /// One for each choice of the parameters `T: Real` that it uses.
    pub variants: Vec<Lowered>,
    /// The type of the counter, if it is a time loop.
    pub counter: Option<Scalar>,
    /// Statements that let Rust see its uses of names, and verify what they mean.
    pub mentions: TokenStream,
}

/// Why a loop that has more than grid statements is no time loop.
pub const OTHER_STATEMENT: &str = "other statements come between the steps";

/// Why a `while` or a `loop` is none.
pub const CONDITION: &str = "the loop may end after any step";

pub fn obstacle(at: Source, reason: impl Into<String>) -> Obstacle {
    Obstacle { line: line(at), reason: reason.into() }
}

impl Context<'_> {
    pub fn is_grid_statement(&self, expr: &Expr) -> bool {
        match expr {
            Expr::ForLoop(looped) => forms::grid_loop_keyword(looped).is_some(),
            Expr::Call(call) => {
                self.scope.swapped(call).is_some_and(|both| both.iter().any(|one| self.scope.names_grid(one)))
            }
            Expr::Assign(assignment) => self.is_cell(&assignment.left),
            Expr::Binary(binary) => forms::is_compound_assignment(&binary.op) && self.is_cell(&binary.left),
            _ => false,
        }
    }

    fn is_cell(&self, left: &Expr) -> bool {
        match forms::unwrapped(left) {
            Expr::Index(index) => {
                forms::has_subscript_list(index) || self.scope.names_grid(&index.expr) || self.is_cell(&index.expr)
            }
            Expr::Field(field) => self.is_cell(&field.base),
            Expr::Tuple(tuple) => tuple.elems.iter().any(|part| self.is_cell(part)),
            _ => false,
        }
    }

    /// The grid statements at the start of `statements` that form one segment.
    pub fn leading<'s>(&self, statements: &'s [Stmt]) -> Vec<&'s Expr> {
        let (mut joined, mut totals) = (Vec::new(), Vec::new());
        for statement in statements {
            let Stmt::Expr(expr, _) = statement else { break };
            if !self.is_grid_statement(expr) {
                break;
            }
            if let Ok(checked) = check::statements(self.scope, &[expr], &mut Errors::default()) {
                // The host can make a call, or use a total, only once the statements before have run.
                let waits = checked.host_call.is_some() || check::uses_of(&totals, &checked.reads).next().is_some();
                if waits && !joined.is_empty() {
                    break;
                }
                totals.extend(checked.reduces);
            }
            joined.push(expr);
        }
        joined
    }

    pub fn statements(&self, statements: &[&Expr], errors: &mut Errors) -> Fallible<Leaf> {
        self.unrolled(statements, limits::COPIES_IN_A_SEGMENT, errors)
    }

    fn unrolled(&self, statements: &[&Expr], copies: u64, errors: &mut Errors) -> Fallible<Leaf> {
        let checked = check::statements(self.scope, statements, errors)?;
        let variants = lower::segment(self.setting(copies), &checked, errors).map_err(|_| Reported)?;
        Ok(self.leaf(variants, &checked, &quote!(#(#statements)*)))
    }

    fn setting(&self, copies: u64) -> Setting<'_> {
        Setting { program: &self.modes.program, subnormals: self.modes.subnormals, functions: self.functions, copies }
    }

    fn leaf(&self, mut variants: Vec<Lowered>, checked: &Segment, source: Source) -> Leaf {
        for Lowered { graph, .. } in &mut variants {
            (graph.is_strict, graph.is_reuse_off) = (self.modes.is_strict, self.modes.is_reuse_off);
        }
        let (beliefs, names) = (expand::beliefs(self.scope, source), &checked.mentions);
        Leaf { variants, counter: checked.counter, mentions: quote!(#beliefs #(let _ = &#names;)*) }
    }

    /// The loop `whole` as one segment, or why it is none. Its statements are then
    /// compiled on their own, which also reports their mistakes.
    pub fn whole_loop(
        &self,
        whole: &Expr,
        looped: &ExprForLoop,
        errors: &mut Errors,
    ) -> Result<Fallible<Leaf>, Obstacle> {
        let mut mistakes = Errors::default();
        let checked = self.time_step(looped, &mut mistakes)?;
        match lower::segment(self.setting(limits::COPIES_IN_A_STEP), &checked, &mut mistakes) {
            Ok(variants) => {
                if variants.iter().any(|variant| variant.gains_by_unrolling)
                    && self.has_constant_range(looped)
                    && let Ok(unrolled) = self.unrolled(&[whole], limits::COPIES_IN_A_STEP, &mut mistakes)
                {
                    return Ok(Ok(unrolled));
                }
                let range = forms::adapted(&looped.expr).0;
                let is_range =
                    forms::bounds(range).is_some() || matches!(self.scope.type_of(range), HostType::Range { .. });
                if is_range { Ok(Ok(self.leaf(variants, &checked, whole))) } else { Err(no_range(looped)) }
            }
            Err(Failure::CounterIsNotConstant) if self.has_constant_range(looped) => {
                Ok(self.statements(&[whole], errors))
            }
            Err(_) => Err(first_mistake(&mistakes, looped)),
        }
    }

    fn time_step<'s>(&self, looped: &'s ExprForLoop, mistakes: &mut Errors) -> Result<Segment<'s>, Obstacle> {
        if let Some(attribute) = looped.attrs.iter().find(|attribute| !attributes::is_inert(attribute)) {
            return Err(obstacle(attribute, "the loop has an attribute"));
        }
        if self.count_grid_statements(&looped.body)? == 0 {
            return Err(obstacle(&looped.for_token, OTHER_STATEMENT));
        }
        let checked = check::time_loop(self.scope, looped, mistakes).map_err(|_| first_mistake(mistakes, looped))?;
        if let Some(call) = checked.host_call {
            return Err(obstacle(call, "a region or a subscript calls host code"));
        }
        let used = check::uses_of(&checked.reduces, &checked.reads).next();
        match used {
            Some(total) => Err(obstacle(total, format!("the loop uses `{total}`, which it reduces to"))),
            None => Ok(checked),
        }
    }

    /// How many grid statements a loop's body has, if it has nothing that a time loop cannot hold.
    fn count_grid_statements(&self, body: &Block) -> Result<usize, Obstacle> {
        let counts = body.stmts.iter().map(|statement| match statement {
            Stmt::Local(_) => Ok(0),
            Stmt::Expr(expr, _) if self.is_grid_statement(expr) => Ok(1),
            Stmt::Expr(Expr::ForLoop(inner), _) => self.count_grid_statements(&inner.body),
            _ => Err(obstacle(statement, OTHER_STATEMENT)),
        });
        counts.sum()
    }

    fn has_constant_range(&self, looped: &ExprForLoop) -> bool {
        let mut iterated = forms::unwrapped(&looped.expr);
        while let Expr::MethodCall(adapter) = iterated {
            iterated = forms::unwrapped(&adapter.receiver);
        }
        let is_constant = |bound| {
            [Type::I64, Type::I32].iter().any(|&ty| constants::number(self.scope, bound, Number::Exact(ty)).is_some())
        };
        forms::bounds(iterated).is_some_and(|bounds| is_constant(bounds.start) && is_constant(bounds.end))
    }
}

fn no_range(looped: &ExprForLoop) -> Obstacle {
    obstacle(&looped.expr, "the loop is not over a range with two ends")
}

/// What kept a loop's body from being compiled as one step.
fn first_mistake(mistakes: &Errors, looped: &ExprForLoop) -> Obstacle {
    mistakes.first().map_or_else(|| no_range(looped), |(line, reason)| Obstacle { line, reason })
}
