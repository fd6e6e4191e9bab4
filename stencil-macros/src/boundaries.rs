//! Attaches the rules of `#[boundary(..)]` to a grid's name.
//!
//! Their numbers are saved where the grid is declared, so that later shadowing or assignment does not change them.

use crate::error::{Errors, Fallible, all, counted};
use crate::expand;
use crate::host::{Binding, GridType, HostType, RuleNumber, Rules, Scope, constants};
use crate::parse::{attributes, forms};

use stencil_ir::Type;
use syn::{Attribute, Expr, FnArg, Ident, Pat, Signature, Stmt, parse_quote};

/// Declares grids in a scope.
pub struct Declarer<'a> {
    pub scope: &'a mut Scope,
    pub saved: &'a mut Saved,
    pub errors: &'a mut Errors,
}

/// The numbers of boundary rules.
#[derive(Default)]
pub struct Saved {
    count: usize,
    /// The `let`s of those that are not yet in the host code.
    pub statements: Vec<Stmt>,
}

impl Declarer<'_> {
    /// Declares the parameters of a function, and takes their rules off them.
    pub fn parameters(&mut self, signature: &mut Signature) {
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
    }

    /// Takes a `#[boundary]` off `attrs`, and gives the grid that `pattern` declares with type `ty`, under those rules.
    pub fn bounded(&mut self, attrs: &mut Vec<Attribute>, pattern: &Pat, ty: HostType) -> Option<(Ident, Binding)> {
        let attribute = &attributes::take(attrs, "boundary", self.errors)?;
        let Some(name) = forms::bound_name(pattern) else {
            let help = "give each grid a `let` or a parameter of its own";
            self.errors.advise(attribute, "`#[boundary]` belongs on the declaration of one grid", help);
            return None;
        };
        let rules = match ty.referent() {
            HostType::Grid(grid) => self.rules(attribute, name, grid),
            HostType::UnsupportedGrid(why) => self.errors.refuse(name, &why.message, why.help),
            _ => {
                let message = format!("`{name}` has a boundary rule, but is not known to be a grid");
                self.errors.refuse(name, message, format!("give its type, as in `{name}: Grid<f64, 2>`"))
            }
        };
        Some((name.clone(), rules.map_or(Binding::Broken, |rules| Binding::Bounded(ty, rules))))
    }

    fn rules(&mut self, attribute: &Attribute, name: &Ident, grid: &GridType) -> Fallible<Rules> {
        let arguments = attributes::boundary_arguments(attribute, self.errors)?;
        let axes = all(arguments.iter().map(|axis| attributes::axis_rules(axis, self.errors)))?;
        if axes.len() != 1 && axes.len() != grid.rank {
            let has = counted(grid.rank, "axis", "axes");
            let message = format!("`{name}` has {has}, but there are rules for {}", axes.len());
            let help = "give one rule for all axes, or one for each; two sides are `(low, high)`";
            return self.errors.refuse(attribute, message, help);
        }
        // A number for both sides is written once, and is evaluated once.
        let mut last: Option<(*const Expr, RuleNumber)> = None;
        let mut number = |expr: &Expr| {
            let known = last.filter(|(earlier, _)| std::ptr::eq(*earlier, expr));
            last.insert(known.unwrap_or_else(|| (std::ptr::from_ref(expr), self.number(expr, grid)))).1
        };
        let axes: Vec<_> = axes.into_iter().map(|sides| sides.map(|rule| rule.map(&mut number))).collect();
        Ok(axes.into_iter().cycle().take(grid.rank).collect())
    }

    fn number(&mut self, expr: &Expr, grid: &GridType) -> RuleNumber {
        let scope = &*self.scope;
        let constant = |real| constants::generic_number(scope, expr, grid.scalar.into(), real);
        if let Some(values) = constant(Type::F32).zip(constant(Type::F64)) {
            let checks = Some(expand::beliefs(scope, expr)).filter(|checks| !checks.is_empty());
            self.saved.statements.extend(checks.map(|checks| Stmt::Expr(Expr::Verbatim(checks), None)));
            return RuleNumber::Constant(values.into());
        }
        self.saved.count += 1;
        let (number, ty) = match scope.type_of(expr) {
            HostType::Array(..) => (RuleNumber::SavedCell(self.saved.count), expand::cell(grid, &scope.generics)),
            _ => (RuleNumber::Saved(self.saved.count), expand::scalar(grid.scalar, &scope.generics)),
        };
        let variable = crate::names::saved_number(self.saved.count);
        self.saved.statements.push(parse_quote!(let #variable: #ty = #expr;));
        number
    }
}
