//! Chooses the buffers that share a parameter, when a kernel has more than its device takes.
//!
//! Each component of a cell has a buffer, so `forall i in f { f = f[i - 1]; }` on cells of `[f32; 300]` takes 600.
//! Copies cost time, so as few as possible are packed, and first those that need not be copied back.

use super::builder::Lowered;
use crate::gpu::kernel::ParameterKind;
use crate::gpu::schedule::{ArgumentKind, KernelArgument, ScalarArgument, Store};
use stencil_ir::Type;

/// A device may refuse one buffer of over a quarter of its memory, so a pack has no more members unless it must.
const USUAL_MEMBERS: usize = 64;

impl Lowered {
    /// Leaves it at most `limit` parameters that are not numbers, if packs can.
    pub(super) fn limit_buffers(&mut self, limit: usize) {
        let buffers = self.arguments.iter().filter(|it| !matches!(it.kind, ArgumentKind::Number(_))).count();
        if buffers <= limit {
            return;
        }
        let most_members = USUAL_MEMBERS.max((2 * buffers).div_ceil(limit.max(1)));
        let key = |position: usize| {
            let argument = &self.arguments[position];
            (argument.parameter().kind == ParameterKind::Write, argument.ty)
        };
        let mut candidates = Vec::from_iter((0..self.arguments.len()).filter(|&it| may_pack(&self.arguments[it].kind)));
        candidates.sort_by_key(|&position| key(position));

        let (mut excess, mut groups) = (buffers - limit, Vec::new());
        for group in candidates.chunk_by(|&a, &b| key(a) == key(b)).flat_map(|alike| alike.chunks(most_members)) {
            // The pack itself takes one parameter.
            let saved = excess.min(group.len() - 1);
            groups.extend((saved > 0).then(|| (key(group[0]), group[..=saved].to_vec())));
            excess -= saved;
        }

        let (mut starts, mut packs) = ((0..).map(ScalarArgument::Start), Vec::new());
        for ((is_written, ty), positions) in groups {
            let replace = |(&position, start): (&usize, _)| {
                let start = KernelArgument { kind: ArgumentKind::Number(start), ty: Type::I64 };
                std::mem::replace(&mut self.arguments[position], start).kind
            };
            let members = positions.iter().zip(&mut starts).map(replace).collect();
            let pack = KernelArgument { kind: ArgumentKind::Pack { members, is_written }, ty };
            packs.push((pack.parameter(), positions));
            self.arguments.push(pack);
        }
        self.kernel.pack_buffers(&packs);
    }
}

/// A copy will do for these, since a kernel never reads through one parameter what it has written through another.
fn may_pack(kind: &ArgumentKind) -> bool {
    use ArgumentKind::{Input, Output, Overwritable, Patch};
    let is_store = matches!(kind, ArgumentKind::Store(Store::Parts(_) | Store::Table(..)));
    is_store || matches!(kind, Input(_) | Overwritable(_) | Output(_) | Patch(_))
}
