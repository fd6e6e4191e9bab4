//! Ranks plans for a call.

use super::Plan;
use crate::call::Call;
use crate::frozen::Frozen;
use crate::kernel::Limits;

/// Plans of at most `max_depth` steps, the most promising first.
pub fn candidates(_graph: &Frozen, _call: &Call, _limits: &Limits, _steps: u64) -> Vec<Plan> {
    Vec::new()
}
