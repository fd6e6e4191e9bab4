//! Walks the tree of a segment.

use super::leaf::Leaf;
use super::scratch;
use crate::device::lent::Lent;
use crate::error::Result;
use std::ops::Range;
use stencil_ir::{Program, Value};

pub(super) struct Interpreter {
    pub steps: Range<i64>,
}

impl Interpreter {
    pub fn run(&self, program: &Program<Leaf>, lent: &mut [Lent<'_>], hosts: &[Value], is_in_loop: bool) -> Result<()> {
        match program {
            Program::Stages(leaf) => {
                let first = self.steps.start;
                leaf.run(lent, hosts, if is_in_loop { self.steps.clone() } else { first..first + 1 })
            }
            Program::Sequence(parts) => parts.iter().try_for_each(|part| self.run(part, lent, hosts, is_in_loop)),
            Program::For { body, first_step: None } => self.run(body, lent, hosts, true),
            Program::For { body, first_step: Some(position) } => {
                self.run(body, lent, &[&hosts[..*position], &[Value::I64(self.steps.start)]].concat(), true)
            }
            Program::Scratch(wanted, body) => {
                let mut made = scratch::make(&body.graphs()[0].artifact().written, wanted, lent, hosts)?;
                let mut all = Vec::from_iter(lent.iter_mut().map(Lent::reborrow));
                wanted.iter().zip(&mut made).for_each(|(scratch, grid)| all[scratch.grid.0] = Lent::Write(grid));
                self.run(body, &mut all, hosts, is_in_loop)
            }
            Program::Host { .. } => unreachable!("a segment has no host code"),
        }
    }
}
