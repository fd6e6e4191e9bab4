//! Finds what the variables of a script are, from all their uses together.

use super::draft::{Formula, Given, Lending, Range, SlotId, Slots, Step};
use crate::host::{Binding, HostType, Number, Scalar, Scope};
use crate::lower::Passed;
use crate::parse::forms::Adapter;
use std::collections::BTreeSet;
use stencil_ir::Type;
use syn::Ident;

/// How a formula's value is used.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Value,
    /// As the end of a range that counts up, which may be any great number.
    Limit,
    /// Only its types matter.
    Link,
}

/// The formulas of `steps`.
pub(super) fn formulas(steps: &[Step]) -> Vec<(&Formula, Role)> {
    fn of_range(range: &Range) -> Vec<(&Formula, Role)> {
        let strides =
            range.adapters.iter().filter_map(|it| if let Adapter::StepBy(stride) = it { Some(stride) } else { None });
        let end = if range.adapters.iter().any(|it| matches!(it, Adapter::Rev)) { Role::Value } else { Role::Limit };
        let own = [(&range.start, Role::Value), (&range.end, end), (&range.link, Role::Link)];
        own.into_iter().chain(strides.map(|stride| (stride, Role::Value))).collect()
    }
    fn of_step(step: &Step) -> Vec<(&Formula, Role)> {
        match step {
            Step::Assign(_, formula) | Step::If(formula, _) => vec![(formula, Role::Value)],
            Step::For(range, ..) => of_range(range),
            Step::Run(run) => run.range.as_deref().map_or(Vec::new(), of_range),
            _ => Vec::new(),
        }
    }
    Step::all(steps).into_iter().flat_map(of_step).collect()
}

/// The variables that `steps` change.
pub(super) fn assigned(steps: &[Step]) -> BTreeSet<SlotId> {
    let mut assigned = BTreeSet::new();
    for step in Step::all(steps) {
        match step {
            Step::Assign(targets, _) => assigned.extend(targets),
            Step::Run(run) => {
                let lendings = run.variants.iter().flat_map(|variant| &variant.grids);
                assigned.extend(
                    lendings.filter_map(|it| if let Lending::Total { slot, .. } = it { Some(*slot) } else { None }),
                );
            }
            _ => {}
        }
    }
    assigned
}

/// What is known of each variable, once the segments have said what they take it for. Rust verifies those beliefs.
pub(super) fn numbers(slots: &Slots, steps: &[Step]) -> Vec<Number> {
    let mut numbers = Vec::from_iter(slots.all.iter().map(|slot| slot.number));
    let runs = Step::all(steps).into_iter().filter_map(|step| if let Step::Run(run) = step { Some(run) } else { None });
    for variant in runs.flat_map(|run| &run.variants) {
        let given = variant.hosts.iter().filter_map(|host| match *host {
            Given::Number(slot, passed, _) => Some((slot, passed, true)),
            _ => None,
        });
        let totals = variant.grids.iter().filter_map(|lending| match *lending {
            Lending::Total { slot, passed, is_converted, .. } => Some((slot, passed, is_converted)),
            Lending::Grids { .. } => None,
        });
        for (SlotId(slot), passed, is_converted) in given.chain(totals) {
            numbers[slot] = match (numbers[slot], passed) {
                (known, _) if !known.is_open() => known,
                (Number::Any, Passed::As(Scalar::Exact(Type::I64)) | Passed::Unsigned) => Number::Integer,
                // Any integer may be passed for one of these.
                (open, Passed::As(Scalar::Exact(Type::I64)) | Passed::Unsigned) if is_converted => open,
                (_, Passed::Unsigned) => Number::Size,
                (_, Passed::As(scalar)) => scalar.into(),
            };
        }
    }
    numbers
}

/// The scope of the formulas.
pub(super) fn scope(slots: &Slots, numbers: &[Number], generics: &[Ident]) -> Scope {
    let mut scope = Scope { generics: generics.to_vec(), ..Scope::new(crate::evaluate::constant) };
    for (position, (slot, &number)) in slots.all.iter().zip(numbers).enumerate() {
        // To Rust, a `usize` may be past `i64::MAX`.
        let number = if number == Number::Size && !slot.is_counter { Number::WrappedSize } else { number };
        scope.values.declare_item(&SlotId(position).name(), Binding::Variable(HostType::Number(number)));
    }
    slots.constants.iter().for_each(|(name, constant)| scope.values.declare_item(name, constant.clone()));
    scope
}
