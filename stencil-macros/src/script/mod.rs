//! Takes the loops, branches, arithmetic and calls around segments out of Rust, and makes a script of them.
//!
//! A statement is *lifted* if the runtime can do just what Rust would. A loop is lifted as a whole or not at all, but
//! the end of an `if` in it may stay Rust. What is not lifted costs waits for the device, and changes no result.
//!
//! | file | its job |
//! |---|---|
//! | `draft` | what lifting gives |
//! | `lifter` | the names in scope, and what they stand for in the script |
//! | `numbers`, `leaves`, `statements`, `loops`, `calls` | lift expressions, segments, statements, loops and calls |
//! | `types` | finds the types of the variables |
//! | `build` | makes the script, and its driver |

mod build;
mod calls;
mod draft;
mod leaves;
mod lifter;
mod loops;
mod numbers;
mod statements;
mod types;

pub use build::Built;
pub use draft::Remainder;
pub use lifter::{Callee, Library, Site};

use crate::expand::driver::Surroundings;
use crate::host::Scope;
use crate::limits;
use crate::segment::Leaf;
use draft::{Lifted, Slots, Step};
use lifter::Lifter;
use stencil_ir::Obstacle;
use syn::{Expr, ExprForLoop, Stmt};

/// Lifts by `lift`, and leaves `scope` as it was.
fn attempt(
    site: Site<'_>,
    scope: &mut Scope,
    lift: impl FnOnce(&mut Lifter<'_>) -> Option<(Lifted, Surroundings)>,
) -> Option<Built> {
    let (mut slots, marks, generics) = (Slots::default(), scope.enter(), scope.generics.clone());
    let mut lifter = Lifter::new(site.clone(), scope, &mut slots);
    let (lifted, declared) = (lift(&mut lifter), lifter.visible());
    scope.leave(marks);
    let (lifted, surroundings) = lifted?;
    build::script(&site, &generics, &slots, (lifted, surroundings), &declared)
}

/// The script of one segment, which may be the time loop `looped`.
pub fn segment(site: Site<'_>, scope: &mut Scope, leaf: Leaf, looped: Option<&ExprForLoop>) -> Option<Built> {
    attempt(site, scope, |lifter| {
        let mut surroundings = Surroundings::default();
        let lifted = lifter.time_loop_or_not(leaf, looped, Some(&mut surroundings))?;
        Some((lifted, surroundings))
    })
}

/// The script of a whole loop that is no time loop, because of `obstacle`.
pub fn whole_loop(site: Site<'_>, scope: &mut Scope, looped: &Expr, obstacle: Obstacle) -> Option<Built> {
    attempt(site, scope, |lifter| {
        let mut surroundings = Surroundings::default();
        let lifted = lifter.any_loop(looped, obstacle, Some(&mut surroundings))?;
        (lifted.segments() > 0).then_some((lifted, surroundings))
    })
}

/// The script of the first `statements`, and how many it takes, if that has several segments which gain by it.
pub fn several(site: Site<'_>, scope: &mut Scope, statements: &[Stmt]) -> Option<(Built, usize)> {
    let mut count = 0;
    let built = attempt(site, scope, |lifter| {
        let lifted;
        (lifted, count) =
            lifter.begins_with_work(statements).then(|| lifter.working_part(statements, limits::JOINED_SEGMENTS))?;
        let single_steps =
            Step::all(&lifted.steps).into_iter().filter(|step| matches!(step, Step::Run(run) if run.range.is_none()));
        (single_steps.count() > 1).then(|| (lifted, Surroundings::default()))
    });
    Some((built?, count))
}
