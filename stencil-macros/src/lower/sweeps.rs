//! What a `sweep` may not do to the grids that it writes.
//!
//! `u = u[i - 1] + u[i + 1]` is fine. `u = u[2 * i]` is refused, as its dependences have no constant distance. So is
//! `let x = 2.0 * u; u = x[i - 1];`, which could mean the neighbour before or after its update.

use super::regions::Loop;
use super::subscripts::Access;
use super::writes::Change;
use super::{Lowerer, Values};
use crate::error::{Fallible, Reported, Source, each, text};
use std::collections::{BTreeMap, BTreeSet};
use stencil_ir::{Element, GridId, Subscript, Write};

/// The grids that a value in a sweep depends on, each by its first component.
#[derive(Clone, Default)]
pub(super) struct Uses {
    directly: BTreeSet<GridId>,
    through_lets: BTreeSet<GridId>,
}

impl Uses {
    pub fn read(&mut self, grid: GridId) {
        self.directly.insert(grid);
    }

    pub fn add(&mut self, other: &Uses) {
        self.directly.extend(&other.directly);
        self.through_lets.extend(&other.through_lets);
    }

    /// Those of a `let` with this value.
    pub fn named(mut self) -> Uses {
        self.through_lets.append(&mut self.directly);
        self
    }
}

/// What the subscripts of a swept grid must agree in.
fn pattern(access: &Access) -> Option<Vec<Subscript>> {
    let without_offset = |subscript: &Option<Subscript>| match (*subscript)? {
        Subscript::Along { axis, .. } => Some(Subscript::Along { axis, offset: 0 }),
        fixed => Some(fixed),
    };
    access.subscripts.iter().map(without_offset).collect()
}

impl<'a> Lowerer<'a, '_> {
    /// What `lower` gives, and the grids that this depends on.
    pub(super) fn tracing<T>(&mut self, lower: impl FnOnce(&mut Self) -> Fallible<T>) -> Fallible<(T, Uses)> {
        let outer = std::mem::take(&mut self.uses);
        let lowered = lower(self);
        let inner = std::mem::replace(&mut self.uses, outer);
        self.uses.add(&inner);
        Ok((lowered?, inner))
    }

    pub(super) fn note_shift(&mut self, moved: &Values, uses: Uses, at: Source<'a>) {
        if let Some(looped) = &mut self.forall {
            looped.shifts.push((moved.leaves().into_iter().copied().collect(), at));
            looped.shifted_lets.extend(uses.through_lets.into_iter().map(|grid| (grid, at)));
        }
    }

    pub(super) fn write_in_sweep(
        &mut self,
        grid: GridId,
        access: &Access,
        (value, is_guarded): (Element, bool),
        change: Change,
    ) -> Fallible<Element> {
        let Some(subscripts) = access.subscripts.iter().copied().collect::<Option<Vec<_>>>() else {
            return Err(self.refuse_swept_subscripts(access.source, "written"));
        };
        let old = self.builder.read(grid, &subscripts);
        let value = self.changed(old, value, change)?;
        self.builder.write(grid, Write { subscripts, value, is_guarded });
        Ok(value)
    }

    pub(super) fn refuse_swept_subscripts(&mut self, at: Source, verb: &str) -> Reported {
        self.counter_is_not_constant |= self.gains_by_unrolling;
        let message = format!("a grid that a `sweep` writes can be {verb} there only at constant offsets");
        let help = match verb {
            "read" => "use a loop index plus a constant, or read a copy that is made before the sweep",
            _ => "use a loop index plus a constant, or move this to a `forall`",
        };
        self.errors.advise(at, message, help)
    }

    pub(super) fn check_sweep(&mut self, looped: &Loop<'a>) -> Fallible<()> {
        let writes =
            looped.writes.iter().filter(|write| looped.is_sweep && !write.is_reduction).map(|write| &write.access);
        let firsts: BTreeMap<GridId, &Access> = writes.clone().rev().map(|write| (write.grid, write)).collect();
        let accesses = each(writes.chain(&looped.reads).map(|access| {
            let Some(first) = firsts.get(&access.grid).filter(|first| pattern(first) != pattern(access)) else {
                return Ok(());
            };
            if pattern(access).is_none_or(|subscripts| subscripts.is_empty()) {
                return Err(self.refuse_swept_subscripts(access.source, "read"));
            }
            let message =
                format!("this is not at a constant offset from `{}`, which the `sweep` writes", text(first.source));
            let help =
                "give each axis the same index or host value in both, or use a copy that is made before the sweep";
            self.errors.refuse(access.source, message, help)
        }));
        let shifts =
            each(looped.shifted_lets.iter().filter(|(grid, _)| firsts.contains_key(grid)).map(|&(grid, at)| {
                let name = self.name_of(grid);
                let message = format!("this shifts a `let` that depends on `{name}`, which the `sweep` writes");
                let help = format!("write the value out with `{name}` at that offset, or keep it in a grid");
                self.errors.refuse(at, message, help)
            }));
        accesses.and(shifts)
    }
}
