//! Makes a script from lifted statements, for each choice of the parameters `T: Real`, and the driver that runs it.

mod emit;
mod variables;

use super::draft::{Declared, Lifted, Remainder, Slots, Step};
use super::lifter::Site;
use super::types;
use crate::check;
use crate::expand::driver::{Arm, Driver, Surroundings};
use crate::host::{Number, Scalar};
use crate::lower::{self, Reals};
use emit::Emitter;
use stencil_ir::script::Script;
use stencil_ir::{Graph, Type};
use syn::{Ident, parse_quote};
use variables::Variables;

/// A script, with what the parameters `T: Real` at some positions stand for in it.
type Variant = (Vec<(usize, Type)>, Script<Graph>);

pub struct Built {
    pub variants: Vec<Variant>,
    /// The blocks of its arms are empty yet.
    pub driver: Driver,
    /// For each arm.
    pub remainders: Vec<Remainder>,
}

/// It is `None` if the types of the variables are not certain. `declared` has those that stay in scope.
pub(super) fn script(
    site: &Site<'_>,
    generics: &[Ident],
    slots: &Slots,
    (Lifted { steps, shadow, witnessed }, surroundings): (Lifted, Surroundings),
    declared: &[Declared],
) -> Option<Built> {
    let (numbers, formulas) = (types::numbers(slots, &steps), types::formulas(&steps));
    let scope = types::scope(slots, &numbers, generics);
    let (body, of_formulas) = check::formulas(&scope, &Vec::from_iter(formulas.iter().map(|(it, _)| &it.expr))).ok()?;
    let is_unsigned = Vec::from_iter(of_formulas.iter().map(|ty| ty.is_some_and(|ty| body.types.is_unsigned(ty))));

    let (mut variables, mut variants) = (Variables::new(slots, &numbers, types::assigned(&steps)), Vec::new());
    for reals in choices(&steps, &numbers) {
        let lowered = lower::formulas(&body, reals)?;
        variables.learn(&lowered, formulas.iter().map(|&(_, role)| role));
        let emitter = Emitter::new(&site.modes.program, reals, &mut variables, (&formulas, &is_unsigned, &lowered));
        variants.push((reals, emitter.script(&steps)?));
    }
    // An input is read once for many statements, so it must not follow from a variable that they change.
    if Step::all(&steps).len() > 1 && variables.has_stale_input() {
        return None;
    }
    let hosts =
        Step::all(&steps).into_iter().filter_map(|step| if let Step::Host(host) = step { Some(&**host) } else { None });
    let remainders = Vec::from_iter(hosts.cloned());
    let arm = |it: &Remainder| Arm {
        exports: variables.exports(&it.declared),
        block: parse_quote!({}),
        is_nested: it.is_nested,
    };
    let (arms, exports) = (remainders.iter().map(arm).collect(), variables.exports(declared));
    let driver = Driver {
        program: site.modes.program.clone(),
        generics: generics.to_vec(),
        is_instance: site.is_instance,
        surroundings,
        shadow,
        witnesses: witnessed.into_iter().map(|slot| (slot.0, variables.conversion(slot))).collect(),
        inputs: variables.inputs(),
        lent: variables.lent(),
        arms,
        exports,
    };
    // In a closure, even a variable of the function outlives an error.
    let keeps_order = driver
        .inputs
        .iter()
        .any(|it| it.is_assigned && (site.is_in_closure || it.place.clone().into_iter().count() > 1));
    let finished = variants.into_iter().map(|(reals, script)| {
        let chosen = reals.iter().enumerate().filter_map(|(position, real)| Some((position, (*real)?))).collect();
        (chosen, Script { keeps_order, ..variables.declare_in(script, reals, &driver) })
    });
    Some(Built { variants: finished.collect(), driver, remainders })
}

/// Each choice of the parameters `T: Real` that `steps` use.
fn choices(steps: &[Step], numbers: &[Number]) -> Vec<Reals> {
    let runs = Step::all(steps).into_iter().filter_map(|step| if let Step::Run(run) = step { Some(run) } else { None });
    let variants = Vec::from_iter(runs.flat_map(|run| &run.variants));
    let is_used = |&position: &usize| {
        variants.iter().any(|it| it.reals[position].is_some()) || numbers.contains(&Scalar::Generic(position).into())
    };
    (0..Reals::default().len()).filter(is_used).fold(vec![Reals::default()], |choices, position| {
        let with = |mut reals: Reals, ty| {
            reals[position] = Some(ty);
            reals
        };
        choices.into_iter().flat_map(|reals| [Type::F32, Type::F64].map(|ty| with(reals, ty))).collect()
    })
}
