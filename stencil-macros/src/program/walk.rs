//! Walks host code, following its scopes, and replaces each segment by a call of the runtime.

use super::constants;
use crate::error::{Errors, Fallible, line};
use crate::expand::{self, Compiled};
use crate::host::{Binding, HostType, Scope};
use crate::lower::PointFunctions;
use crate::parse::{attributes, forms};
use crate::segment::{Context, obstacle};
use crate::shared;
use proc_macro2::TokenTree;
use stencil_ir::{Graph, Obstacle, Program, Subnormals};
use syn::ext::IdentExt;
use syn::visit_mut::{self, VisitMut};
use syn::{Attribute, Block, Expr, FnArg, Ident, Item, Pat, ReturnType, Signature, Stmt, parse_quote};

pub struct Walker<'a> {
    runtime: &'a TokenTree,
    pub scope: Scope,
    functions: &'a PointFunctions<'a>,
    pub errors: &'a mut Errors,
    /// How many numbers of boundary rules have been saved.
    pub saved_so_far: usize,
    /// The `let`s of those that are not yet in the host code.
    pub saved_numbers: Vec<Stmt>,
    function: Function,
}

/// The function that is being walked.
#[derive(Default)]
struct Function {
    name: String,
    is_strict: bool,
    is_reuse_off: bool,
    subnormals: Subnormals,
    /// Those so far of the innermost loop that Rust runs, or else of the body.
    parts: Vec<Program<Graph>>,
    segment_count: usize,
    returns_value: bool,
    /// Neither `const` nor `async`.
    is_plain: bool,
    has_segments: bool,
    has_mistakes: bool,
    /// The name in `#[kernels]`.
    kernels: Option<Ident>,
}

impl<'a> Walker<'a> {
    pub fn new(runtime: &'a TokenTree, scope: Scope, functions: &'a PointFunctions, errors: &'a mut Errors) -> Self {
        let function = Function::default();
        Walker { runtime, scope, functions, errors, saved_so_far: 0, saved_numbers: Vec::new(), function }
    }

    /// An item of the block, and the statics that it defines.
    pub fn item(&mut self, mut item: Item) -> Vec<Item> {
        let mut items = Vec::new();
        if let Item::Fn(function) = &mut item {
            let name = attributes::take_kernels(&mut function.attrs, self.errors);
            items = self.function(&mut function.attrs, &mut function.sig, &mut function.block, name.clone());
            items.extend(name.map(|name| expand::kernels(self.runtime, &name, function, items.len())));
        } else {
            self.visit_item_mut(&mut item);
        }
        items.push(item);
        items
    }

    /// The statics of its segments go into its body, unless it has `kernels`; then they are returned.
    fn function(
        &mut self,
        attrs: &mut Vec<Attribute>,
        signature: &mut Signature,
        body: &mut Block,
        kernels: Option<Ident>,
    ) -> Vec<Item> {
        let errors_before = self.errors.count();
        self.refuse_attributes(attrs);
        let inner = Function {
            name: signature.ident.unraw().to_string(),
            is_strict: attributes::take_flag(attrs, "strict", self.errors),
            is_reuse_off: attributes::take_reuse_off(attrs, self.errors),
            subnormals: attributes::take_subnormals(attrs, self.errors),
            returns_value: matches!(signature.output, ReturnType::Type(..)),
            is_plain: signature.constness.is_none() && signature.asyncness.is_none(),
            kernels,
            ..Function::default()
        };
        let outer = std::mem::replace(&mut self.function, inner);
        self.scoped(|walker| {
            walker.scope.is_in_function = true;
            walker.scope.declare_generics(&signature.generics);
            let saved = walker.declare_parameters(signature);
            walker.visit_block_mut(body);
            if !saved.is_empty() {
                // Outside the body, whose items would shadow the names in the rules.
                let inner = Stmt::Expr(Expr::Verbatim(quote::quote!(#body)), None);
                *body = Block { brace_token: Default::default(), stmts: saved.into_iter().chain([inner]).collect() };
            }
        });
        let walked = std::mem::replace(&mut self.function, outer);
        if walked.has_segments && !walked.returns_value {
            let help = "declare it `-> Result<()>`, and end it with `Ok(())`";
            self.errors.advise(&signature.ident, "a function with grid statements must return a `Result`", help);
        }
        if walked.has_mistakes || self.errors.count() > errors_before {
            // The uses in the segments that failed are gone.
            attrs.insert(0, parse_quote!(#[allow(unused)]));
        } else if walked.has_segments && walked.is_plain {
            expand::within_call(self.runtime, body);
        }
        let program = Program::Host { obstacle: None, parts: walked.parts };
        let statics = expand::segments(self.runtime, walked.kernels.as_ref(), program);
        if walked.kernels.is_some() {
            return statics;
        }
        body.stmts.splice(..0, statics.into_iter().map(Stmt::Item));
        Vec::new()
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

    /// Walks a loop that Rust runs.
    fn host_loop(&mut self, obstacle: Obstacle, looped: &mut Expr) {
        let call = forms::first_tried_call(looped).filter(|_| self.function.is_plain).map(|call| line(call));
        let outer = std::mem::take(&mut self.function.parts);
        visit_mut::visit_expr_mut(self, looped);
        let parts = std::mem::replace(&mut self.function.parts, outer);
        self.function.parts.push(Program::Host { obstacle: Some(obstacle), parts });
        if let Some(line) = call {
            *looped = expand::host_loop(self.runtime, line, looped);
        }
    }

    /// Gives the statements that save the numbers of the parameters' rules.
    fn declare_parameters(&mut self, signature: &mut Signature) -> Vec<Stmt> {
        let typed = signature.inputs.iter_mut().filter_map(|input| match input {
            FnArg::Typed(typed) => Some(typed),
            FnArg::Receiver(_) => None,
        });
        let mut typed: Vec<_> = typed.collect();
        for parameter in &typed {
            self.scope.declare(&parameter.pat, self.scope.read_type(&parameter.ty));
        }
        // A rule may use a parameter that comes after its grid.
        for parameter in &mut typed {
            let ty = self.scope.read_type(&parameter.ty);
            if let Some((name, binding)) = self.bounded(&mut parameter.attrs, &parameter.pat, ty) {
                self.scope.values.declare_variable(&name, binding);
            }
        }
        std::mem::take(&mut self.saved_numbers)
    }

    fn context(&mut self) -> (Context<'_>, &mut Errors) {
        let Function { name: ref program, is_strict, is_reuse_off, subnormals, .. } = self.function;
        let (runtime, scope, functions) = (self.runtime, &self.scope, self.functions);
        (Context { runtime, program, is_strict, is_reuse_off, subnormals, scope, functions }, self.errors)
    }

    /// What stands in a segment's place.
    fn call(&mut self, compiled: Fallible<Compiled>) -> Expr {
        if compiled.is_err() && self.errors.count() == 0 {
            let help = "please report it, with this program";
            self.errors.advise(&self.function.name, "a bug in stencil!: a segment failed, and nothing says why", help);
        }
        let function = &mut self.function;
        function.has_segments = true;
        match compiled {
            Ok(compiled) if function.returns_value => compiled.call(|program| {
                function.parts.push(program);
                function.segment_count += 1;
                expand::segment_name(function.kernels.as_ref(), function.segment_count - 1)
            }),
            _ => {
                function.has_mistakes = true;
                parse_quote!({})
            }
        }
    }

    fn statements(&mut self, mut statements: Vec<Stmt>) -> Vec<Stmt> {
        self.scope.may_be_shadowed |= statements.iter().any(|statement| matches!(statement, Stmt::Macro(_)));
        let items = statements.iter_mut().filter_map(|statement| match statement {
            Stmt::Item(item) => Some(item),
            _ => None,
        });
        let items: Vec<&mut Item> = items.collect();
        self.scope.shadow(items.iter().map(|item| &**item));
        constants::declare(&mut self.scope, items);
        let mut walked = Vec::new();
        let mut rest = statements.into_iter();
        loop {
            let (context, errors) = self.context();
            let segment = context.leading(rest.as_slice());
            if let Some(last) = segment.len().checked_sub(1) {
                let compiled = context.statements(&segment, errors);
                rest.nth(last);
                walked.push(Stmt::Expr(self.call(compiled), Some(Default::default())));
                continue;
            }
            let Some(mut statement) = rest.next() else { return walked };
            self.visit_stmt_mut(&mut statement);
            walked.append(&mut self.saved_numbers);
            walked.push(statement);
        }
    }

    /// Refuses, in host code, what only a body can do.
    fn refuse_body_syntax(&mut self, expr: &Expr) -> Fallible<()> {
        let is_point = |callee| {
            matches!(forms::name(callee).and_then(|name| self.scope.values.get(name)), Some(Binding::Point(_)))
        };
        match expr {
            Expr::Index(index) if forms::has_subscript_list(index) || self.scope.names_grid(&index.expr) => {
                self.errors.refuse(expr, "host code cannot read a grid by subscripts", "write `u.get([i, j])?`")
            }
            Expr::Call(call) if is_point(&call.func) => {
                self.errors.refuse(&call.func, "host code cannot call a point function", "call it in a `forall`")
            }
            _ => Ok(()),
        }
    }
}

impl VisitMut for Walker<'_> {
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
            visit_mut::visit_item_impl_mut(walker, block);
        });
    }

    /// A module sees none of the names around it, so it is a block of its own.
    fn visit_item_mod_mut(&mut self, module: &mut syn::ItemMod) {
        let (runtime, Some((_, items))) = (self.runtime, &mut module.content) else { return };
        *items = match shared::has_requests(items) {
            // Its paths are resolved from inside it.
            true => vec![Item::Verbatim(quote::quote!(#runtime::stencil! { #(#items)* }))],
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
        match self.bounded(&mut local.attrs, &local.pat, ty.clone()) {
            Some((name, binding)) => self.scope.values.declare_variable(&name, binding),
            None => self.scope.declare(&local.pat, ty),
        }
    }

    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        let (context, errors) = self.context();
        let segment = match &*expr {
            _ if context.is_grid_statement(expr) => Ok(context.statements(&[expr], errors)),
            Expr::ForLoop(looped) => context.whole_loop(expr, looped, errors),
            Expr::While(looped) => Err(obstacle(&looped.while_token, "the host tests the condition of a `while`")),
            Expr::Loop(looped) => Err(obstacle(&looped.loop_token, "the host decides when a `loop` ends")),
            _ if self.refuse_body_syntax(expr).is_err() => return *expr = parse_quote!(::core::unreachable!()),
            _ => return visit_mut::visit_expr_mut(self, expr),
        };
        match segment {
            Ok(compiled) => *expr = self.call(compiled),
            Err(obstacle) => self.host_loop(obstacle, expr),
        }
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
        self.scoped(|walker| {
            closure.inputs.iter().for_each(|input| walker.scope.declare(input, HostType::Unknown));
            walker.visit_expr_mut(&mut closure.body);
        });
    }
}
