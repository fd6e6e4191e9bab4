//! Walks host code, following its scopes, and replaces what can be a script by its driver.

use super::constants;
use super::instances::{self, Instance};
use super::locals::Locals;
use crate::boundaries::{Declarer, Saved};
use crate::error::{Errors, Fallible, line};
use crate::host::{Binding, HostType, Scope, error_spelling};
use crate::parse::{attributes, forms};
use crate::scopes::names_among;
use crate::script::Library;
use crate::segment::Modes;
use crate::{expand, shared};
use proc_macro2::TokenTree;
use quote::{ToTokens, quote};
use stencil_ir::Obstacle;
use syn::visit_mut::{self, VisitMut};
use syn::{Attribute, Block, Expr, Ident, Item, Pat, ReturnType, Signature, Stmt, parse_quote};

pub struct Walker<'a> {
    pub(super) runtime: &'a TokenTree,
    pub(super) scope: Scope,
    pub(super) library: Library<'a>,
    pub(super) errors: &'a mut Errors,
    saved: Saved,
    pub(super) function: Function,
}

/// The function that is being walked.
#[derive(Default)]
pub(super) struct Function {
    pub modes: Modes,
    /// How it spells its `Result`.
    pub error: Option<String>,
    /// Why the innermost loop that Rust runs is no time loop.
    pub obstacle: Option<Obstacle>,
    pub is_in_closure: bool,
    /// Whether it has items, or generic parameters that are constants.
    pub has_items: bool,
    /// Those of its scripts so far.
    pub statics: Vec<Item>,
    /// The names of those that serve whatever its type parameters are.
    pub siblings: Vec<Ident>,
    pub returns_value: bool,
    /// Neither `const` nor `async`.
    is_plain: bool,
    pub has_segments: bool,
    /// Whether it calls a program whose errors are its own.
    calls_program: bool,
    pub has_mistakes: bool,
    /// The name in `#[kernels]`.
    pub kernels: Option<Ident>,
}

impl<'a> Walker<'a> {
    pub fn new(runtime: &'a TokenTree, scope: Scope, library: Library<'a>, errors: &'a mut Errors) -> Self {
        Walker { runtime, scope, library, errors, saved: Saved::default(), function: Function::default() }
    }

    /// An item of the block, and the statics that it defines.
    pub fn item(&mut self, mut item: Item) -> Vec<Item> {
        let mut items = Vec::new();
        if let Item::Fn(function) = &mut item {
            let name = attributes::take_kernels(&mut function.attrs, self.errors);
            items = self.function(&mut function.attrs, &mut function.sig, &mut function.block, name.clone());
            // The last lists the others.
            let count = items.len().saturating_sub(1);
            items.extend(name.map(|name| expand::kernels(self.runtime, &name, function, count)));
        } else {
            self.visit_item_mut(&mut item);
        }
        items.push(item);
        items
    }

    /// The statics of its scripts go into its body, unless it has `kernels`; then they are returned.
    fn function(
        &mut self,
        attrs: &mut Vec<Attribute>,
        signature: &mut Signature,
        body: &mut Block,
        kernels: Option<Ident>,
    ) -> Vec<Item> {
        let errors_before = self.errors.count();
        self.refuse_attributes(attrs);
        let instances = instances::take(&self.scope, attrs, (signature, body), self.errors);
        let inner = Function {
            modes: Modes::take(&signature.ident, attrs, self.errors),
            error: error_spelling(signature),
            has_items: self.function.has_items || signature.generics.const_params().next().is_some(),
            returns_value: matches!(signature.output, ReturnType::Type(..)),
            is_plain: signature.constness.is_none() && signature.asyncness.is_none(),
            kernels,
            ..Function::default()
        };
        let outer = std::mem::replace(&mut self.function, inner);
        match &instances.all[..] {
            [only] if only.0.is_empty() => self.body(signature, body, only),
            _ => self.bodies(signature, body, &instances),
        }
        let mut walked = std::mem::replace(&mut self.function, outer);
        if walked.has_segments && !walked.returns_value {
            let help = "declare it `-> Result<()>`, and end it with `Ok(())`";
            self.errors.advise(&signature.ident, "a function with grid statements must return a `Result`", help);
        }
        if walked.has_mistakes || self.errors.count() > errors_before {
            // The uses in the segments that failed are gone.
            attrs.insert(0, parse_quote!(#[allow(unused)]));
        } else if (walked.has_segments || walked.calls_program) && walked.is_plain {
            expand::within_call(self.runtime, body);
        }
        if !walked.statics.is_empty() {
            walked.statics.push(expand::siblings(self.runtime, walked.kernels.as_ref(), &walked.siblings));
        }
        if walked.kernels.is_some() {
            return walked.statics;
        }
        body.stmts.splice(..0, walked.statics.into_iter().map(Stmt::Item));
        Vec::new()
    }

    pub(super) fn body(&mut self, signature: &mut Signature, body: &mut Block, instance: &Instance) {
        self.scoped(|walker| {
            walker.scope.is_in_function = true;
            walker.scope.declare_generics(&signature.generics);
            instance.0.iter().for_each(|(name, value)| walker.scope.instantiate(name, *value));
            walker.declarer().parameters(signature);
            let saved = std::mem::take(&mut walker.saved.statements);
            walker.visit_block_mut(body);
            if !saved.is_empty() {
                // Outside the body, whose items would shadow the names in the rules.
                let inner = Stmt::Expr(Expr::Verbatim(quote!(#body)), None);
                *body = Block { brace_token: Default::default(), stmts: saved.into_iter().chain([inner]).collect() };
            }
        });
    }

    fn refuse_attributes(&mut self, attrs: &mut Vec<Attribute>) {
        let mut refuse = |name, message: &str, help: &str| {
            if let Some(attribute) = attributes::take(attrs, name, self.errors) {
                self.errors.advise(&attribute, message, help);
            }
        };
        refuse("point", "a point function must stand directly in the `stencil!` block", "move it out");
        let message = "`#[kernels]` belongs on a program that stands directly in the `stencil!` block";
        refuse("kernels", message, "move the program out");
        let message = "`#[boundary]` belongs on a grid's parameter or `let`";
        refuse("boundary", message, "write `#[boundary(..)] u: &Grid<..>`");
    }

    fn scoped(&mut self, walk: impl FnOnce(&mut Self)) {
        let marks = self.scope.enter();
        walk(self);
        self.scope.leave(marks);
    }

    fn declarer(&mut self) -> Declarer<'_> {
        Declarer { scope: &mut self.scope, saved: &mut self.saved, errors: self.errors }
    }

    /// Walks a loop that Rust runs.
    fn host_loop(&mut self, obstacle: Obstacle, looped: &mut Expr) {
        let call = forms::first_tried_call(looped).filter(|_| self.function.is_plain).map(|call| line(call));
        let outer = self.function.obstacle.replace(obstacle);
        visit_mut::visit_expr_mut(self, looped);
        self.function.obstacle = outer;
        if let Some(line) = call {
            *looped = expand::host_loop(self.runtime, line, looped);
        }
    }

    /// Walks a closure or an `async` block.
    fn apart(&mut self, walk: impl FnOnce(&mut Self)) {
        let outer = std::mem::replace(&mut self.function.is_in_closure, true);
        self.scoped(walk);
        self.function.is_in_closure = outer;
    }

    pub(super) fn statements(&mut self, mut statements: Vec<Stmt>) -> Vec<Stmt> {
        self.scope.may_be_shadowed |= statements.iter().any(forms::may_declare);
        let items = statements.iter_mut().filter_map(|statement| match statement {
            Stmt::Item(item) => Some(item),
            _ => None,
        });
        let items: Vec<&mut Item> = items.collect();
        self.function.has_items |= !items.is_empty();
        self.scope.shadow(items.iter().map(|item| &**item));
        constants::declare(&mut self.scope, items, self.errors);

        let (mut walked, mut locals) = (Vec::new(), Locals::default());
        let mut rest = statements.into_iter();
        loop {
            if let Some((statement, count)) = self.leading_script(rest.as_slice(), &locals) {
                rest.nth(count - 1);
                walked.push(statement);
                continue;
            }
            let Some(mut statement) = rest.next() else { return walked };
            match &mut statement {
                Stmt::Expr(expr, _) => self.expr(expr, &locals.unused_in(rest.as_slice())),
                other => self.visit_stmt_mut(other),
            }
            locals.declare(&statement, &self.scope);
            walked.append(&mut self.saved.statements);
            walked.push(statement);
        }
    }

    /// Nothing after it uses the `locals`.
    fn expr(&mut self, expr: &mut Expr, locals: &Locals) {
        match self.script_of(expr, locals) {
            Some(Ok(driver)) => *expr = driver,
            Some(Err(obstacle)) => self.host_loop(obstacle, expr),
            None if self.refuse_body_syntax(expr).is_err() => *expr = parse_quote!(::core::unreachable!()),
            None => visit_mut::visit_expr_mut(self, expr),
        }
    }

    /// Refuses, in host code, what only a body can do.
    fn refuse_body_syntax(&mut self, expr: &Expr) -> Fallible<()> {
        let is_point = |callee| matches!(self.scope.function(callee), Some(Binding::Point(it)) if self.library.only_for_bodies.contains(&it.position));
        match expr {
            Expr::Index(index) if forms::has_subscript_list(index) || self.scope.names_grid(&index.expr) => {
                self.errors.refuse(expr, "host code cannot read a grid by subscripts", "write `u.get([i, j])?`")
            }
            Expr::Call(call) if is_point(&call.func) => {
                let message =
                    "host code cannot call a point function that needs an axis or a constant, or has a mistake";
                self.errors.refuse(&call.func, message, "call it in a `forall`")
            }
            _ => Ok(()),
        }
    }
}

impl VisitMut for Walker<'_> {
    fn visit_item_mut(&mut self, item: &mut Item) {
        match item {
            Item::Struct(declared) if matches!(self.scope.aliases.get(&declared.ident), Some(HostType::Struct(it)) if it.is_cell) =>
            {
                *item = expand::cell_struct(self.runtime, declared.clone());
            }
            _ => visit_mut::visit_item_mut(self, item),
        }
    }

    fn visit_item_trait_mut(&mut self, item: &mut syn::ItemTrait) {
        self.scoped(|walker| {
            walker.scope.declare_self(&parse_quote!(_));
            visit_mut::visit_item_trait_mut(walker, item);
        });
    }

    fn visit_item_fn_mut(&mut self, function: &mut syn::ItemFn) {
        self.function(&mut function.attrs, &mut function.sig, &mut function.block, None);
    }

    fn visit_impl_item_fn_mut(&mut self, function: &mut syn::ImplItemFn) {
        self.function(&mut function.attrs, &mut function.sig, &mut function.block, None);
    }

    fn visit_trait_item_fn_mut(&mut self, function: &mut syn::TraitItemFn) {
        if let Some(body) = &mut function.default {
            self.function(&mut function.attrs, &mut function.sig, body, None);
        }
    }

    fn visit_item_impl_mut(&mut self, block: &mut syn::ItemImpl) {
        self.scoped(|walker| {
            walker.scope.declare_generics(&block.generics);
            walker.scope.declare_self(&block.self_ty);
            visit_mut::visit_item_impl_mut(walker, block);
        });
    }

    /// A module sees none of the names around it, so it is a block of its own.
    fn visit_item_mod_mut(&mut self, module: &mut syn::ItemMod) {
        let (runtime, Some((_, items))) = (self.runtime, &mut module.content) else { return };
        *items = match shared::has_requests(items) {
            // Its paths are resolved from inside it.
            true => vec![Item::Verbatim(quote!(#runtime::stencil! { #(#items)* }))],
            false => super::compile_items(runtime, std::mem::take(items), &[], self.errors),
        };
    }

    fn visit_item_use_mut(&mut self, import: &mut syn::ItemUse) {
        if let Some(attribute) = attributes::take(&mut import.attrs, "shared", self.errors) {
            let help = "move it out";
            self.errors.advise(&attribute, "`#[shared] use` must stand directly in the `stencil!` block", help);
        }
    }

    fn visit_block_mut(&mut self, block: &mut Block) {
        self.scoped(|walker| block.stmts = walker.statements(std::mem::take(&mut block.stmts)));
    }

    fn visit_local_mut(&mut self, local: &mut syn::Local) {
        let mut ty = HostType::Unknown;
        if let Some(init) = &mut local.init {
            ty = self.scope.type_of(&init.expr);
            self.visit_local_init_mut(init);
        }
        if let Pat::Type(typed) = &local.pat {
            ty = self.scope.read_type(&typed.ty).or(ty);
        }
        match self.declarer().bounded(&mut local.attrs, &local.pat, ty.clone()) {
            Some((name, binding)) => self.scope.values.declare_variable(&name, binding),
            None => self.scope.declare(&local.pat, ty),
        }
        let unset = local.init.is_none().then(|| names_among(forms::untyped(&local.pat).to_token_stream()));
        unset.iter().flatten().for_each(|name| self.scope.unset.declare_variable(name, true));
    }

    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        self.expr(expr, &Locals::default());
    }

    fn visit_expr_call_mut(&mut self, call: &mut syn::ExprCall) {
        let error = self.scope.called(call).map(|program| &program.error);
        self.function.calls_program |= error.is_some() && error == self.function.error.as_ref();
        visit_mut::visit_expr_call_mut(self, call);
    }

    fn visit_expr_async_mut(&mut self, block: &mut syn::ExprAsync) {
        self.apart(|walker| walker.visit_block_mut(&mut block.block));
    }

    fn visit_expr_for_loop_mut(&mut self, looped: &mut syn::ExprForLoop) {
        let item = self.scope.item_type(&looped.expr);
        self.visit_expr_mut(&mut looped.expr);
        self.scoped(|walker| {
            walker.scope.declare(&looped.pat, item);
            walker.visit_block_mut(&mut looped.body);
        });
    }

    fn visit_expr_let_mut(&mut self, test: &mut syn::ExprLet) {
        let ty = self.scope.type_of(&test.expr);
        self.visit_expr_mut(&mut test.expr);
        self.scope.declare(&test.pat, ty);
    }

    fn visit_expr_if_mut(&mut self, choice: &mut syn::ExprIf) {
        self.scoped(|walker| {
            walker.visit_expr_mut(&mut choice.cond);
            walker.visit_block_mut(&mut choice.then_branch);
        });
        if let Some((_, otherwise)) = &mut choice.else_branch {
            self.visit_expr_mut(otherwise);
        }
    }

    fn visit_expr_while_mut(&mut self, looped: &mut syn::ExprWhile) {
        self.scoped(|walker| visit_mut::visit_expr_while_mut(walker, looped));
    }

    fn visit_arm_mut(&mut self, arm: &mut syn::Arm) {
        self.scoped(|walker| {
            walker.scope.declare(&arm.pat, HostType::Unknown);
            visit_mut::visit_arm_mut(walker, arm);
        });
    }

    fn visit_expr_closure_mut(&mut self, closure: &mut syn::ExprClosure) {
        self.apart(|walker| {
            closure.inputs.iter().for_each(|input| walker.scope.declare(input, HostType::Unknown));
            walker.visit_expr_mut(&mut closure.body);
        });
    }
}
