//! Finds the scripts in host code, compiles them, and puts their drivers in their places.

use super::locals::Locals;
use super::walk::Walker;
use crate::error::{Errors, Fallible};
use crate::expand;
use crate::script::{self, Built, Remainder, Site};
use crate::segment::{CONDITION, Context, Leaf, obstacle};
use proc_macro2::TokenStream;
use quote::quote;
use stencil_ir::Obstacle;
use syn::{Expr, ExprForLoop, Stmt, parse_quote};

impl<'a> Walker<'a> {
    fn context(&mut self) -> (Context<'_>, &mut Errors) {
        (Context { modes: &self.function.modes, scope: &self.scope, functions: self.library.points }, self.errors)
    }

    fn site(&self) -> Site<'a> {
        let function = &self.function;
        Site {
            runtime: self.runtime,
            library: self.library,
            modes: function.modes.clone(),
            error: function.error.clone(),
            is_in_closure: function.is_in_closure,
            has_items: function.has_items,
            is_instance: !self.scope.instantiated.is_empty(),
            obstacle: function.obstacle.clone(),
        }
    }

    /// What stands for the first of `statements`, if they are a script, and how many those are.
    pub(super) fn leading_script(&mut self, statements: &[Stmt], locals: &Locals) -> Option<(Stmt, usize)> {
        let verbatim = |tokens| Stmt::Expr(Expr::Verbatim(tokens), None);
        if let Some((built, count)) = script::several(self.site(), &mut self.scope, statements) {
            for export in &built.driver.exports {
                let name = &export.name;
                self.scope.declare(&parse_quote!(#name), export.ty.clone());
            }
            let declaration = built.driver.declaration();
            let driver = self.driver(Some(built), &locals.unused_in(&statements[count..]));
            return Some((verbatim(quote!(#declaration #driver;)), count));
        }
        let (context, errors) = self.context();
        let segment = context.leading(statements);
        let leaf = (!segment.is_empty()).then(|| context.statements(&segment, errors))?;
        let driver = self.segment(leaf, None, &locals.unused_in(&statements[segment.len()..]));
        Some((verbatim(quote!(#driver;)), segment.len()))
    }

    /// What stands for a grid statement or a loop; or why Rust has to run that loop. Nothing after it uses the `locals`.
    pub(super) fn script_of(&mut self, expr: &Expr, locals: &Locals) -> Option<Result<Expr, Obstacle>> {
        let (context, errors) = self.context();
        let (leaf, looped) = match expr {
            _ if context.is_grid_statement(expr) => (Ok(context.statements(&[expr], errors)), None),
            Expr::ForLoop(looped) => (context.whole_loop(expr, looped, errors), Some(looped)),
            Expr::While(_) | Expr::Loop(_) => (Err(obstacle(expr, CONDITION)), None),
            _ => return None,
        };
        let driver = leaf.map(|leaf| self.segment(leaf, looped, locals)).or_else(|obstacle| {
            let built = script::whole_loop(self.site(), &mut self.scope, expr, obstacle.clone()).ok_or(obstacle)?;
            Ok(self.driver(Some(built), locals))
        });
        Some(driver.map(Expr::Verbatim))
    }

    fn segment(&mut self, leaf: Fallible<Leaf>, looped: Option<&ExprForLoop>, locals: &Locals) -> TokenStream {
        let built = leaf.ok().and_then(|leaf| script::segment(self.site(), &mut self.scope, leaf, looped));
        if built.is_none() && self.errors.count() == 0 {
            let (program, help) = (&self.function.modes.program, "please report it, with this program");
            self.errors.advise(program, "a bug in stencil!: a segment failed, and nothing says why", help);
        }
        self.driver(built, locals)
    }

    fn driver(&mut self, mut built: Option<Built>, locals: &Locals) -> TokenStream {
        self.function.has_segments = true;
        // A macro of the function could use any variable without naming it.
        built.iter_mut().filter(|_| !self.function.has_items).for_each(|built| locals.mark(built));
        let Some(Built { variants, mut driver, remainders }) = built.filter(|_| self.function.returns_value) else {
            self.function.has_mistakes = true;
            return quote!({});
        };
        let (siblings, is_generic) = (
            expand::siblings_name(self.function.kernels.as_ref()),
            variants.len() > 1 || !self.scope.instantiated.is_empty(),
        );
        let statics = variants.into_iter().map(|(reals, script)| {
            let name = expand::script_name(self.function.kernels.as_ref(), self.function.statics.len());
            self.function.statics.push(expand::embedded(self.runtime, [&name, &siblings], script));
            self.function.siblings.extend((!is_generic).then(|| name.clone()));
            (reals, name)
        });
        let statics = Vec::from_iter(statics);
        for (arm, Remainder { statements, scope, .. }) in driver.arms.iter_mut().zip(remainders) {
            let outer = std::mem::replace(&mut self.scope, scope);
            arm.block.stmts = self.statements(statements);
            self.scope = outer;
        }
        driver.expression(self.runtime, &statics)
    }
}
