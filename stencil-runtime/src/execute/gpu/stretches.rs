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
        if is_new {
            sum.kernels = [&*sum.kernels, &next.kernels].concat().into();
            sum.obstacle = next.obstacle;
        }
        sum.bytes = sum.bytes.saturating_add(next.bytes);
        sum.compile_time += next.compile_time;
        sum.predicted_time = sum.predicted_time.zip(next.predicted_time).map(|(a, b)| a.saturating_add(b));
        sum.trials.append(&mut next.trials);
    }

    pub fn execution(self) -> Execution {
        Execution { plan: self.plans.join(", then ").into(), ..self.sum.unwrap_or_default() }
    }
}
