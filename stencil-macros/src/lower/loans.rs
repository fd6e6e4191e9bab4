//! What the host lends to a segment, and the grids and host values of the graph that stand for it.

use super::Lowerer;
use crate::check::ir::{Grid, HostNumber, Points};
use crate::host::{GridType, RuleNumber, Scalar};
use crate::scopes::Key;
use crate::tree::Tree;
use proc_macro2::TokenStream;
use quote::quote;
use stencil_compiler::PointSet;
use stencil_ir::{Element, GridId, NodeId, Rule, Type};
use syn::Ident;

/// What stands for consecutive grids of the graph.
pub enum Loan {
    /// Each component of a cell is a grid of the graph.
    Grid(Named, GridType, Tree<GridId>),
    /// A number that is reduced to, which is a grid of one cell.
    Total(HostNumber, Passed, GridId),
    Points(Named, PointSet),
}

/// A grid or a set of points.
#[derive(Clone)]
pub struct Named {
    pub name: Ident,
    /// How many references lie between the name and it.
    pub indirections: usize,
}

/// How the graph holds a number of the host.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Passed {
    As(Scalar),
    /// A `usize` of any size, in the bits of an `i64`. A total is [biased](Lowerer::biased), to keep its order.
    Unsigned,
}

pub enum HostValue {
    Number(Key, TokenStream, Passed),
    /// The number at this position among those that describe the points.
    OfPoints(Named, usize),
}

impl<'a> Lowerer<'a, '_> {
    pub(super) fn components(&mut self, grid: &Grid<'a>) -> Tree<GridId> {
        let name = Key::of(grid.name);
        if let Some(Loan::Grid(.., components)) = self.loans.get(&name) {
            return components.clone();
        }
        let ty = self.resolve(grid.ty.scalar);
        let components = Tree::nested(&grid.ty.lengths, |path| {
            let mut number = |number| self.rule_number(number, grid.ty.scalar, path);
            let rules = match &grid.rules {
                Some(rules) => rules.iter().map(|sides| sides.map(|rule| rule.map(&mut number))).collect(),
                None => vec![[Rule::None; 2]; grid.ty.rank],
            };
            let name = path.iter().fold(name.to_string(), |name, position| format!("{name}[{position}]"));
            self.builder.grid(&name, ty, rules)
        });
        let leaves = components.leaves();
        leaves.iter().for_each(|&&component| self.builder.set_first_component(component, *leaves[0]));
        let named = Named { name: grid.name.clone(), indirections: grid.indirections };
        self.loans.insert(name, Loan::Grid(named, grid.ty.clone(), components.clone()));
        components
    }

    /// The first component. It stands for the whole grid where only the shape matters.
    pub(super) fn grid(&mut self, grid: &Grid<'a>) -> GridId {
        *self.components(grid).leaves()[0]
    }

    /// The number of a rule, for the component at `path`.
    fn rule_number(&mut self, number: RuleNumber, scalar: Scalar, path: &[usize]) -> NodeId {
        let (serial, path) = match number {
            RuleNumber::Constant([single, double]) => {
                let value = if self.resolve(scalar) == Type::F32 { single } else { double };
                return self.nodes().constant(value).node;
            }
            RuleNumber::Saved(serial) => (serial, &[][..]),
            RuleNumber::SavedCell(serial) => (serial, path),
        };
        let variable = crate::names::saved_number(serial);
        let tokens = quote!(#variable #([#path])*);
        self.host(Key::of(&tokens), tokens, Passed::As(scalar)).node
    }

    pub(super) fn host_number(&mut self, number: &HostNumber) -> Element {
        let passed = self.passed(number, self.is_unsigned(number.ty));
        self.host(number.key.clone(), number.tokens.clone(), passed)
    }

    fn passed(&self, number: &HostNumber, is_unsigned: bool) -> Passed {
        if is_unsigned { Passed::Unsigned } else { Passed::As(self.frame.scalar(number.ty)) }
    }

    pub(super) fn host(&mut self, key: Key, tokens: TokenStream, passed: Passed) -> Element {
        let position = self.hosts.insert_full((key.clone(), passed), HostValue::Number(key, tokens, passed)).0;
        let ty = match passed {
            Passed::As(scalar) => self.resolve(scalar),
            Passed::Unsigned => Type::I64,
        };
        self.nodes().host(position, ty)
    }

    /// The grid of a total, and how that holds it.
    pub(super) fn total(&mut self, number: &HostNumber) -> (GridId, Passed) {
        if let Some(Loan::Total(_, passed, grid)) = self.loans.get(&number.key) {
            return (*grid, *passed);
        }
        let is_size = number.is_converted && self.frame.types.is_size(number.ty);
        let (ty, passed) = (self.type_of(number.ty), self.passed(number, is_size || self.is_unsigned(number.ty)));
        let grid = self.builder.grid(&number.key.to_string(), ty, vec![[Rule::None; 2]]);
        self.loans.insert(number.key.clone(), Loan::Total(number.clone(), passed, grid));
        (grid, passed)
    }

    pub(super) fn point_set(&mut self, points: Points<'a>) -> PointSet {
        let name = Key::of(points.name);
        if let Some(Loan::Points(_, set)) = self.loans.get(&name) {
            return set.clone();
        }
        let set = self.builder.points(&name.to_string(), points.rank, self.hosts.len());
        let named = Named { name: points.name.clone(), indirections: points.indirections };
        for position in 0..=2 * points.rank {
            let key = (Key::made_up(format!("#{}", self.hosts.len())), Passed::Unsigned);
            self.hosts.insert(key, HostValue::OfPoints(named.clone(), position));
        }
        self.loans.insert(name, Loan::Points(named, set.clone()));
        set
    }
}
