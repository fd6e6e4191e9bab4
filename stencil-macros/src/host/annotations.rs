//! Reads the types that are written in host code.

use super::types::Refusal;
use super::{GridType, HostType, Number, Scope, constants};
use crate::error::text;
use crate::limits;
use crate::parse::forms;
use std::rc::Rc;
use stencil_ir::MAX_RANK;
use syn::{GenericArgument, PathSegment};

const CELLS: &str = "the cells may be `f32`, `f64`, `u8`, `u16`, `u32`, `i32`, `i64`, a `T: Real`, a `Complex`, a `#[cell]` \
                     struct, or arrays of one";
const MOVE_IT: &str =
    "write the number, move its `const` into the `stencil!` block, or list a parameter's `#[instances]`";

impl Scope {
    pub fn read_type(&self, ty: &syn::Type) -> HostType {
        match ty {
            syn::Type::Paren(inner) => self.read_type(&inner.elem),
            syn::Type::Group(inner) => self.read_type(&inner.elem),
            syn::Type::Reference(to) => self.read_type(&to.elem).behind_reference(to.mutability.is_some()),
            syn::Type::Array(array) => {
                HostType::Array(Rc::new(self.read_type(&array.elem)), constants::length(self, &array.len))
            }
            syn::Type::Slice(slice) => HostType::Array(Rc::new(self.read_type(&slice.elem)), None),
            syn::Type::Tuple(tuple) => HostType::Tuple(tuple.elems.iter().map(|ty| self.read_type(ty)).collect()),
            syn::Type::Path(path) if path.qself.is_none() => {
                if let Some(record) = self.record_in(&path.path, path.path.segments.len()) {
                    return record.if_complete();
                }
                let alias = path.path.get_ident().and_then(|name| self.aliases.get(name)).cloned();
                let alias = alias.filter(|ty| !matches!(ty, HostType::Struct(_) | HostType::Enum(_)));
                let named = || path.path.segments.last().map_or(HostType::Unknown, |last| self.named_type(last));
                alias.unwrap_or_else(named)
            }
            _ => HostType::Unknown,
        }
    }

    pub(super) fn named_type(&self, segment: &PathSegment) -> HostType {
        let arguments = forms::generic_arguments(segment);
        match (segment.ident.to_string().as_str(), &arguments[..]) {
            ("Grid", [GenericArgument::Type(element), rank]) => self.grid_type(element, rank),
            ("Vec", [GenericArgument::Type(element)]) => HostType::Array(Rc::new(self.read_type(element)), None),
            (name @ ("Range" | "RangeInclusive"), [GenericArgument::Type(item)]) => match self.read_type(item) {
                HostType::Number(item) if item.is_integer() => HostType::Range { item, inclusive: name != "Range" },
                _ => HostType::Unknown,
            },
            ("Points", [rank]) => self.rank(rank).map_or_else(HostType::Unsupported, HostType::Points),
            // Every value is a function of the point.
            ("Field", [GenericArgument::Type(value)]) if self.is_in_point_function => self.read_type(value),
            ("Axis", []) if self.is_in_point_function => HostType::Number(Number::Axis),
            (name, _) => HostType::primitive(name).unwrap_or(HostType::Unknown),
        }
    }

    fn rank(&self, rank: &GenericArgument) -> Result<usize, Rc<Refusal>> {
        let help = "merge two axes, or make one the components of a cell";
        match constants::argument(self, rank) {
            Some(rank @ 1..=MAX_RANK) => Ok(rank),
            Some(_) => Err(Refusal::new(format!("a grid has 1 to {MAX_RANK} axes"), help)),
            None => Err(Refusal::new("a rank must be a number, or a constant of this block", MOVE_IT)),
        }
    }

    fn grid_type(&self, element: &syn::Type, rank: &GenericArgument) -> HostType {
        if matches!(element, syn::Type::Infer(_)) || matches!(rank, GenericArgument::Type(syn::Type::Infer(_))) {
            return HostType::Unknown;
        }
        let has_generic_rank = forms::argument_name(rank).is_some_and(|name| self.instantiated.contains(name));
        let grid = self.rank(rank).and_then(|rank| self.grid_of(element, rank));
        let grid = grid.map(|grid| GridType { has_generic_rank, ..grid });
        grid.map_or_else(HostType::UnsupportedGrid, HostType::Grid)
    }

    fn grid_of(&self, element: &syn::Type, rank: usize) -> Result<GridType, Rc<Refusal>> {
        let cell = self.read_type(element);
        let Some(scalar) = cell.cell_scalar() else {
            let message = format!("a grid cannot hold `{}`", text(element));
            return Err(match cell.innermost() {
                inner if inner.cell_scalar().is_some() => {
                    Refusal::new("the length of a cell must be a number, or a constant of this block", MOVE_IT)
                }
                HostType::Struct(_) => Refusal::new(message, "mark the struct with `#[cell]`"),
                _ => Refusal::new(message, CELLS),
            });
        };
        let grid = GridType { scalar, cell: Rc::new(cell), rank, has_generic_rank: false };
        if !(1..=limits::CELL_COMPONENTS).contains(&grid.components()) {
            let message = format!("a cell has 1 to {} components", limits::CELL_COMPONENTS);
            return Err(Refusal::new(message, "make the array an axis of the grid"));
        }
        Ok(grid)
    }
}
