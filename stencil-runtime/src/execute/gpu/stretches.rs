//! Adds up the reports on the stretches of a call.

use crate::report::Execution;
use std::sync::Arc;

#[derive(Default)]
pub(super) struct Stretches {
    sum: Option<Execution>,
    /// A plan that runs several stretches is named once.
    plans: Vec<Arc<str>>,
}

impl Stretches {
    pub fn add(&mut self, mut next: Execution) {
        let is_new = !self.plans.contains(&next.plan);
        self.plans.extend(is_new.then(|| std::mem::take(&mut next.plan)));
        let Some(sum) = &mut self.sum else { return self.sum = Some(next) };
        sum.add(&next);
        if is_new {
            sum.kernels = [&*sum.kernels, &next.kernels].concat().into();
            sum.obstacle = next.obstacle;
        }
    }

    pub fn execution(self) -> Execution {
        Execution { plan: self.plans.join(", then ").into(), ..self.sum.unwrap_or_default() }
    }
}

/// A report names the rivals of a runoff together, and has no rows for their few launches.
pub(super) fn of_heat(execution: Execution) -> Execution {
    Execution { plan: "a runoff".into(), kernels: Arc::default(), table: Vec::new(), ..execution }
}
