//! What the host lends to a segment, and the grids and host values of the graph that stand for it.

use super::Lowerer;
use crate::check::ir::{Grid, HostNumber, Points};
use crate::host::{GridType, Place, RuleNumber, Scalar};
use crate::scopes::Key;
use crate::tree::Tree;
use proc_macro2::TokenStream;
use quote::ToTokens;
use std::convert::Infallible;
use stencil_compiler::PointSet;
use stencil_ir::{Element, GridId, NodeId, Rule, Type};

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
    pub place: Place,
    /// How many references lie between the place and it.
    pub indirections: usize,
}

/// How the graph holds a number of the host.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Passed {
    As(Scalar),
    /// A `usize` of any size, in the bits of an `i64`. A total is [biased](Lowerer::biased), to keep its order.
    Unsigned,
}

impl Passed {
    pub fn scalar(self) -> Scalar {
        if let Passed::As(scalar) = self { scalar } else { Scalar::Exact(Type::I64) }
    }
}

pub enum HostValue {
    Number(Key, TokenStream, Passed),
    /// The number at this position among those that describe the points.
    OfPoints(Named, usize),
}

impl Lowerer<'_, '_> {
    pub(super) fn components(&mut self, grid: &Grid) -> Tree<GridId> {
        let name = Key::of(&grid.place);
        if let Some(Loan::Grid(.., components)) = self.loans.get(&name) {
            return components.clone();
        }
        let (ty, mut positions) = (self.resolve(grid.ty.scalar), 0..);
        let places = grid.ty.cell.places(&grid.place.to_token_stream()).expect("a cell holds only numbers");
        let Ok(components) = places.try_map(&mut |(place, _)| {
            let component = positions.next().unwrap_or_default();
            let mut own = |side: &Vec<Rule<RuleNumber>>| {
                side[component % side.len()].clone().map(|number| self.rule_number(number, &grid.ty, component))
            };
            let rules = match &grid.rules {
                Some(rules) => rules.iter().map(|sides| sides.each_ref().map(&mut own)).collect(),
                None => vec![[Rule::None; 2]; grid.ty.rank],
            };
            Ok::<_, Infallible>(self.builder.grid(&Key::of(place).to_string(), ty, rules))
        });
        let leaves = components.leaves();
        leaves.iter().for_each(|&&component| self.builder.set_first_component(component, *leaves[0]));
        let named = Named { place: grid.place.clone(), indirections: grid.indirections };
        self.loans.insert(name, Loan::Grid(named, grid.ty.clone(), components.clone()));
        components
    }

    /// The first component. It stands for the whole grid where only the shape matters.
    pub(super) fn grid(&mut self, grid: &Grid) -> GridId {
        *self.components(grid).leaves()[0]
    }

    /// The number of a rule, for the component at this position.
    fn rule_number(&mut self, number: RuleNumber, grid: &GridType, component: usize) -> NodeId {
        let tokens = match number {
            RuleNumber::Constant([single, double]) => {
                let values = if self.resolve(grid.scalar) == Type::F32 { single } else { double };
                let values = values.leaves();
                return self.nodes().constant(*values[component % values.len()]).node;
            }
            RuleNumber::Host(place, false) => place.to_token_stream(),
            RuleNumber::Host(place, true) => {
                let places = grid.cell.places(&place.to_token_stream()).expect("a cell holds only numbers");
                places.leaves()[component].0.clone()
            }
            RuleNumber::Sibling(..) => unreachable!("the place of a field tells those of its siblings"),
        };
        self.host(Key::of(&tokens), tokens, Passed::As(grid.scalar)).node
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
        let ty = self.resolve(passed.scalar());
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

    pub(super) fn point_set(&mut self, points: &Points) -> PointSet {
        let name = Key::of(&points.place);
        if let Some(Loan::Points(_, set)) = self.loans.get(&name) {
            return set.clone();
        }
        let set = self.builder.points(&name.to_string(), points.rank, self.hosts.len());
        let named = Named { place: points.place.clone(), indirections: points.indirections };
        for position in 0..=2 * points.rank {
            let key = (Key::made_up(format!("#{}", self.hosts.len())), Passed::Unsigned);
            self.hosts.insert(key, HostValue::OfPoints(named.clone(), position));
        }
        self.loans.insert(name, Loan::Points(named, set.clone()));
        set
    }
}
