//! Attaches the rules of `#[boundary(..)]` to a grid's name, or to a field.
//!
//! A name's numbers are saved where it is declared, so that later shadowing or assignment does not change them.

use crate::error::{Errors, Fallible, Source, all, counted, text};
use crate::expand;
use crate::host::{Binding, Field, GridType, HostType, Place, RuleNumber, Rules, Scope, with_numbers};
use crate::parse::{attributes, forms};
use indexmap::IndexMap;
use stencil_ir::Type;
use syn::{Attribute, Expr, FnArg, Ident, Pat, ReceiverKind, Signature, Stmt, parse_quote};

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
        if let Some(receiver) = signature.receiver() {
            let own = self.scope.read_type(&parse_quote!(Self));
            let ty = match &receiver.kind {
                ReceiverKind::Value => own,
                ReceiverKind::Reference(_, _, mutable) => own.behind_reference(mutable.is_some()),
                _ => HostType::Unknown,
            };
            self.scope.declare_variable(&Ident::new("self", receiver.self_token.span), ty);
        }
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
        let Declarer { scope, saved, errors } = self;
        let rules = rules(attribute, (name, &ty), errors, |expr, grid, _| Ok(saved.number(scope, expr, grid)));
        Some((name.clone(), rules.map_or(Binding::Broken, |rules| Binding::Bounded(ty, rules))))
    }
}

impl Saved {
    fn number(&mut self, scope: &Scope, expr: &Expr, grid: &GridType) -> RuleNumber {
        if let Some(constant) = constant(scope, expr, &HostType::Number(grid.scalar.into())) {
            let checks = Some(expand::beliefs(scope, expr)).filter(|checks| !checks.is_empty());
            self.statements.extend(checks.map(|checks| Stmt::Expr(Expr::Verbatim(checks), None)));
            return constant;
        }
        self.count += 1;
        let is_cell = matches!(scope.type_of(expr), HostType::Array(..) | HostType::Struct(_))
            || (grid.cell.has_records() && constant(scope, expr, &grid.cell).is_some());
        let ty = if is_cell {
            if scope.instantiated.is_empty() { expand::cell(&grid.cell, &scope.generics) } else { quote::quote!(_) }
        } else {
            expand::scalar(grid.scalar, &scope.generics)
        };
        let variable = crate::names::saved_number(self.count);
        self.statements.push(parse_quote!(let #variable: #ty = #expr;));
        RuleNumber::Host(Place::of(&variable), is_cell)
    }
}

/// Takes a `#[boundary]` off the `attrs` of the field at `position`, and gives its rules.
pub fn of_field(
    scope: &Scope,
    attrs: &mut Vec<Attribute>,
    (fields, position): (&[Field], usize),
    errors: &mut Errors,
) -> Option<Fallible<Rules>> {
    let (attribute, Field { member, ty, .. }) = (attributes::take(attrs, "boundary", errors)?, &fields[position]);
    Some(rules(&attribute, (member, ty), errors, |expr, grid, errors| {
        if let Expr::Field(field) = forms::unwrapped(expr)
            && forms::name(&field.base).is_some_and(|name| name == "self")
            && let Some(sibling) = fields.iter().find(|sibling| sibling.member == field.member)
            && (sibling.ty.scalar() == Some(grid.scalar) || sibling.ty.is_like(&grid.cell))
        {
            return Ok(RuleNumber::Sibling(field.member.clone(), sibling.ty.scalar().is_none()));
        }
        let constant =
            [&HostType::Number(grid.scalar.into()), &grid.cell].into_iter().find_map(|ty| constant(scope, expr, ty));
        constant.ok_or_else(|| {
            let message = "the number of a field's rule is a constant, or another field of the cells' type";
            errors.advise(expr, message, "write it as in `constant(0.0)` or `constant(self.wall)`")
        })
    }))
}

fn constant(scope: &Scope, expr: &Expr, ty: &HostType) -> Option<RuleNumber> {
    let [single, double] = [Type::F32, Type::F64].map(|real| (scope.evaluate)(scope, expr, ty, real));
    Some(RuleNumber::Constant([single?, double?]))
}

/// Those of a grid with this name and type. `number` tells where each of their numbers is.
fn rules(
    attribute: &Attribute,
    (name, ty): (Source, &HostType),
    errors: &mut Errors,
    mut number: impl FnMut(&Expr, &GridType, &mut Errors) -> Fallible<RuleNumber>,
) -> Fallible<Rules> {
    let spelling = text(name);
    let grid = match ty.referent() {
        HostType::Grid(grid) => grid,
        HostType::UnsupportedGrid(why) => return errors.refuse(name, &why.message, why.help),
        _ => {
            let message = format!("`{spelling}` has a boundary rule, but is not known to be a grid");
            return errors.refuse(name, message, format!("give its type, as in `{spelling}: Grid<f64, 2>`"));
        }
    };
    let arguments = attributes::boundary_arguments(attribute, errors)?;
    let axes = all(arguments.iter().map(|axis| attributes::axis_rules(axis, grid.components(), errors)))?;
    if axes.len() != 1 && axes.len() != grid.rank {
        let has = counted(grid.rank, "axis", "axes");
        let message = format!("`{spelling}` has {has}, but there are rules for {}", axes.len());
        let help = "give one rule for all axes, or one for each; two sides are `(low, high)`";
        return errors.refuse(attribute, message, help);
    }
    // A number for both sides is written once, and is evaluated once.
    let mut written = IndexMap::new();
    let mut position = |expr: &'_ Expr| written.insert_full(std::ptr::from_ref(expr), expr.clone()).0;
    let axes = Vec::from_iter(axes.into_iter().map(|sides| with_numbers(sides, &mut position)));
    let numbers = all(written.values().map(|expr| number(expr, grid, errors)))?;
    let axes = axes.into_iter().map(|sides| with_numbers(sides, &mut |position| numbers[position].clone()));
    Ok(axes.cycle().take(grid.rank).collect())
}
