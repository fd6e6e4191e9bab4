//! Saves the register that would hold a border cell's old value.
//!
//! Choosing between the new value and the old one at the end would hold the old one for as many rows as the sum takes.
//! Border cells are not updated, so their accumulator is free. It carries the old value to the output instead.

use super::{Pipeline, Shift, Step, Use, Work};
use std::collections::HashMap;

impl Pipeline {
    /// Puts a [`Work::Keep`] after each partial sum that waits for a row while the old value is gone.
    pub(super) fn carry_borders(self) -> Pipeline {
        let holds = self.holds(Step::interior_operands);
        let mut users = vec![0; self.steps.len()];
        self.steps.iter().flat_map(|step| &step.operands).for_each(|operand| users[operand.step] += 1);

        // For each carrier, the version that it works for.
        let mut carriers: HashMap<usize, usize> = HashMap::new();
        for (position, step) in self.steps.iter().enumerate().filter(|(_, step)| matches!(step.work, Work::Keep(_))) {
            let old = step.operands[1].step;
            let (arrives, leaves) = (self.steps[old].delay, self.steps[old].delay + holds[old]);
            let mut link = step;
            while link.delay > leaves
                && let Some(next) = self.running_sum(link, &users).filter(|&next| self.steps[next].delay >= arrives)
            {
                if self.steps[next].delay < link.delay {
                    carriers.insert(next, position);
                }
                link = &self.steps[next];
            }
        }

        let mut steps: Vec<Step> = Vec::new();
        let mut moved: Vec<usize> = Vec::new();
        let mut latest_carrier: HashMap<usize, usize> = HashMap::new();
        for (position, step) in self.steps.iter().enumerate() {
            let mut step = step.clone();
            step.operands.iter_mut().for_each(|operand| operand.step = moved[operand.step]);
            if let Some(&carrier) = latest_carrier.get(&position) {
                step.operands[1] = carrier.into();
            }
            steps.push(step.clone());
            if let Some(&version) = carriers.get(&position) {
                let keep = &self.steps[version];
                // The old value may come later in the list than the first partial sums, which then carry nothing.
                if let Some(&old) = latest_carrier.get(&version).or(moved.get(keep.operands[1].step)) {
                    steps.push(Step { work: keep.work, operands: vec![(steps.len() - 1).into(), old.into()], ..step });
                    latest_carrier.insert(version, steps.len() - 1);
                }
            }
            moved.push(steps.len() - 1);
        }
        let outputs = self.outputs.iter().map(|&(version, step)| (version, moved[step])).collect();
        Pipeline { steps, outputs, terms: self.terms.iter().map(|&step| moved[step]).collect(), ..self }
    }

    /// The earliest operand of `user` that is computed for it alone, at its own cell.
    fn running_sum(&self, user: &Step, users: &[usize]) -> Option<usize> {
        let is_private = |operand: &&Use| {
            let step = &self.steps[operand.step];
            matches!(step.work, Work::Apply(_))
                && users[operand.step] == 1
                && operand.shift == Shift::default()
                && (step.ty, step.batch) == (user.ty, user.batch)
        };
        let private = user.interior_operands().iter().filter(is_private).map(|operand| operand.step);
        private.min_by_key(|&step| (self.steps[step].delay, std::cmp::Reverse(step)))
    }
}
