//! Lifts blocks, `let`s, assignments, branches and jumps.

use super::draft::{Lifted, Remainder, SlotId, Step};
use super::lifter::{Lifter, Name};
use super::numbers::{formula, spelled};
use crate::error::Errors;
use crate::host::{Binding, HostType, Known, constants};
use crate::parse::{attributes, forms};
use crate::scopes::Key;
use crate::tree::Tree;
use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::{Block, Expr, ExprIf, Lifetime, Local, Pat, Stmt};

impl Lifter<'_> {
    /// Whether the first of `statements` is a grid statement, or has the call of a program.
    pub(super) fn begins_with_work(&self, statements: &[Stmt]) -> bool {
        let is_call = |expr: &Expr| match forms::unwrapped(expr) {
            Expr::Try(attempt) => {
                matches!(forms::unwrapped(&attempt.expr), Expr::Call(call) if self.scope.called(call).is_some())
            }
            _ => false,
        };
        match statements.first() {
            Some(Stmt::Expr(expr, _)) => self.context().is_grid_statement(expr) || is_call(expr),
            Some(Stmt::Local(local)) => local.init.as_ref().is_some_and(|init| is_call(&init.expr)),
            _ => false,
        }
    }

    /// As many of the first `statements` as can be lifted, up to the last that runs a segment; and their number.
    pub(super) fn working_part(&mut self, statements: &[Stmt], most_segments: usize) -> (Lifted, usize) {
        let (mut done, mut idle, mut counts) = (Lifted::default(), Lifted::default(), [0, 0]);
        let (mut marks, mut segments) = ((self.scope.enter(), self.names.enter()), 0);
        while let Some((next, count)) =
            (segments < most_segments).then(|| self.next(&statements[counts[1]..])).flatten()
        {
            let works = next.segments();
            idle.append(next);
            (counts[1], segments) = (counts[1] + count, segments + works);
            if works > 0 {
                done.append(std::mem::take(&mut idle));
                (counts[0], marks) = (counts[1], (self.scope.enter(), self.names.enter()));
            }
        }
        self.scope.leave(marks.0);
        self.names.leave(marks.1);
        (done, counts[0])
    }

    /// All of `statements`, whose names stay in scope.
    pub(super) fn all(&mut self, mut statements: &[Stmt]) -> Option<Lifted> {
        let mut done = Lifted::default();
        while !statements.is_empty() {
            let (next, count) = self.next(statements)?;
            done.append(next);
            statements = &statements[count..];
        }
        Some(done)
    }

    /// The first of `statements`, or the first that form a segment; and how many those are.
    fn next(&mut self, statements: &[Stmt]) -> Option<(Lifted, usize)> {
        let segment = self.context().leading(statements);
        if !segment.is_empty() {
            let leaf = self.context().statements(&segment, &mut Errors::default()).ok()?;
            return Some((self.leaf(leaf, None)?, segment.len()));
        }
        let lifted = match statements.first()? {
            Stmt::Local(local) => self.declaration(local),
            Stmt::Expr(expr, end) => self.statement(expr, end.is_some()),
            Stmt::Item(_) | Stmt::Macro(_) => None,
        };
        self.is_first = false;
        Some((lifted?, 1))
    }

    fn statement(&mut self, expr: &Expr, drops_value: bool) -> Option<Lifted> {
        self.is_first = false;
        if expr.to_token_stream().into_iter().next()?.to_string() == "#" {
            return None;
        }
        let (mut lifted, step) = (Lifted::default(), |step| Some(Lifted { steps: vec![step], ..Lifted::default() }));
        match expr {
            Expr::Group(inner) => return self.statement(&inner.expr, drops_value),
            Expr::Assign(assignment) => {
                let value = self.number(&assignment.right, Some(&mut lifted))?;
                self.assignment(&assignment.left, value, expr, &mut lifted)?;
            }
            Expr::Binary(binary) if forms::is_compound_assignment(&binary.op) => {
                let op: TokenStream = binary.op.to_token_stream().to_string().strip_suffix('=')?.parse().ok()?;
                let (right, left) = (self.number(&binary.right, Some(&mut lifted))?, self.number(&binary.left, None)?);
                self.assignment(&binary.left, quote!(#left #op (#right)), expr, &mut lifted)?;
            }
            Expr::Try(attempt) => {
                let (slots, _) = self.call(&attempt.expr, &mut lifted)?;
                (drops_value || slots.leaves().is_empty()).then_some(())?;
            }
            Expr::If(choice) => return self.choice(choice),
            Expr::Block(block) if block.label.is_none() => return self.inner_block(&block.block),
            Expr::ForLoop(_) | Expr::While(_) | Expr::Loop(_) => return self.inner_loop(expr),
            Expr::Break(jump) if jump.expr.is_none() => return step(Step::Break(self.depth_of(&jump.label)?)),
            Expr::Continue(jump) => return step(Step::Continue(self.depth_of(&jump.label)?)),
            Expr::Return(jump) => {
                let mut lifted = self.result(jump.expr.as_deref()?)?;
                lifted.steps.push(Step::Break(self.loops.len()));
                return Some(lifted);
            }
            _ => return None,
        }
        lifted.shadow = quote!(#expr;);
        Some(lifted)
    }

    /// How many lifted loops lie between here and the one that a jump names.
    fn depth_of(&self, label: &Option<Lifetime>) -> Option<usize> {
        let key = label.as_ref().map(|label| Key::of(&label.ident));
        self.loops.iter().rev().position(|own| key.is_none() || *own == key)
    }

    /// The step that gives the `slots` of type `ty` a `value`.
    pub(super) fn assign(
        slots: &Tree<SlotId>,
        ty: &HostType,
        value: &TokenStream,
        source: &dyn ToTokens,
    ) -> Option<Step> {
        let (targets, spelled) = (slots.leaves().into_iter().copied().collect(), spelled(slots, ty));
        Some(Step::Assign(targets, formula(quote!([#value, #spelled]), source)?))
    }

    fn assignment(&mut self, left: &Expr, value: TokenStream, whole: &Expr, lifted: &mut Lifted) -> Option<()> {
        let slots = self.assignable(left)?;
        lifted.steps.push(Lifter::assign(&slots, &self.scope.type_of(left), &value, whole)?);
        Some(())
    }

    fn assignable(&mut self, left: &Expr) -> Option<Tree<SlotId>> {
        match forms::unwrapped(left) {
            Expr::Tuple(tuple) => {
                tuple.elems.iter().map(|part| self.assignable(part)).collect::<Option<_>>().map(Tree::list)
            }
            Expr::Unary(unary) if matches!(self.scope.type_of(&unary.expr), HostType::Reference { .. }) => {
                self.assignable(&unary.expr)
            }
            Expr::Index(index) => {
                let position = constants::length(self.scope, &index.index).filter(|_| !self.scope.may_be_shadowed)?;
                self.assignable(&index.expr)?.items().get(position).cloned()
            }
            Expr::Field(_) if let Some(Known { place, ty, is_writable, .. }) = self.scope.place(left) => {
                (is_writable && self.scope.unset.get(&place.root) == Some(&false)).then_some(())?;
                self.slots_at(&place.to_token_stream(), &ty)
            }
            Expr::Field(syn::ExprField { base, member: syn::Member::Unnamed(member), .. }) => {
                self.assignable(base)?.items().get(member.index as usize).cloned()
            }
            _ => {
                let name = forms::name(left)?;
                // Rust could not pass a variable that has no value yet, and would move a reference that is assigned to.
                match (self.scope.values.get(name)?.clone(), self.scope.unset.get(name)?) {
                    (Binding::Variable(ty), false) if ty.references().all(|is_mutable| is_mutable) => {
                        self.slots_at(&quote!(#name), &ty)
                    }
                    _ => None,
                }
            }
        }
    }

    fn declaration(&mut self, local: &Local) -> Option<Lifted> {
        let init = local
            .init
            .as_ref()
            .filter(|init| init.diverge.is_none() && local.attrs.iter().all(attributes::is_inert))?;
        let (mut ty, mut lifted) = (self.scope.type_of(&init.expr), Lifted::default());
        if let Pat::Type(typed) = &local.pat {
            ty = self.scope.read_type(&typed.ty).or(ty);
        }
        self.is_first = false;
        if self.inlining.is_some()
            && matches!(ty.referent(), HostType::Grid(_) | HostType::Points(_) | HostType::Struct(_))
            && ty.references().count() == 1
        {
            let (name, place) = (forms::bound_name(&local.pat)?, self.referent(&init.expr)?);
            self.names.declare_variable(name, Name::Alias(place));
        } else {
            // To Rust, the length of an instance's array may be generic.
            let may_have_arrays = !self.site.is_instance || self.inlining.is_some();
            let slots = is_plain(&ty, may_have_arrays).then(|| self.locals(&ty))??;
            let value = self.number(&init.expr, Some(&mut lifted))?;
            lifted.steps.push(Lifter::assign(&slots, &ty, &value, local)?);
            lifted.shadow = quote!(#local);
            self.bind(&local.pat, &ty, &slots, &mut lifted)?;
        }
        self.scope.declare(&local.pat, ty);
        Some(lifted)
    }

    fn choice(&mut self, choice: &ExprIf) -> Option<Lifted> {
        let (mut lifted, source) = (Lifted::default(), &choice.cond);
        let condition = formula(self.number(source, Some(&mut lifted))?, source)?;
        let then = self.branch_or_remainder(&choice.then_branch.stmts)?;
        let otherwise = match choice.else_branch.as_ref().map(|(_, otherwise)| &**otherwise) {
            None => Lifted::default(),
            Some(Expr::Block(block)) => self.branch_or_remainder(&block.block.stmts)?,
            Some(other) => self.branch_or_remainder(&[Stmt::Expr(other.clone(), None)])?,
        };
        let (first, second) = (then.shadow, otherwise.shadow);
        lifted.shadow = quote!(if #source { #first } else { #second });
        lifted.witnessed.extend(then.witnessed.into_iter().chain(otherwise.witnessed));
        lifted.steps.push(Step::If(condition, [then.steps, otherwise.steps]));
        Some(lifted)
    }

    /// A block all of which is lifted.
    pub(super) fn inner_block(&mut self, block: &Block) -> Option<Lifted> {
        let lifted = self.scoped(|lifter| lifter.all(&block.stmts))?;
        let shadow = lifted.shadow;
        Some(Lifted { shadow: quote!({ #shadow }), ..lifted })
    }

    /// A branch, whose end is left to Rust if it has to be.
    fn branch_or_remainder(&mut self, statements: &[Stmt]) -> Option<Lifted> {
        let inlined = self.slots.inlined;
        let whole = self.scoped(|lifter| lifter.all(statements));
        // Rust's stand-in for an inner loop has no label.
        if whole.is_some() || !self.may_yield || self.loops[1..].iter().any(Option::is_some) {
            return whole;
        }
        self.slots.inlined = inlined;
        self.scoped(|lifter| {
            // An item is seen by the statements before it too.
            let has_items = statements.iter().any(|it| matches!(it, Stmt::Item(_)) || forms::may_declare(it));
            let (mut lifted, count) = lifter.working_part(statements, if has_items { 0 } else { usize::MAX });
            let statements = statements[count..].to_vec();
            // A format string may name a variable.
            let (text, mut declared) = (quote!(#(#statements)*).to_string(), lifter.visible());
            declared.retain(|it| text.contains(it.name.to_string().trim_start_matches("r#")));
            let (scope, is_nested) = (lifter.scope.clone(), lifter.loops.len() > 1);
            lifted.steps.push(Step::Host(Box::new(Remainder { statements, scope, declared, is_nested })));
            Some(lifted)
        })
    }
}

/// Whether a value of this type is just numbers, which Rust can put together again.
fn is_plain(ty: &HostType, may_have_arrays: bool) -> bool {
    match ty {
        HostType::Array(item, _) => may_have_arrays && is_plain(item, true),
        HostType::Tuple(members) => members.iter().all(|member| is_plain(member, may_have_arrays)),
        other => matches!(other, HostType::Number(_)),
    }
}
