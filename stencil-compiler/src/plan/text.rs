//! Plans in words for people.

use super::{Mapping, March, Plain, Plan, Strategy, Stream};
use crate::sweep::SweepPlan;
use std::fmt;

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (position, part) in self.parts.iter().enumerate() {
            let (kind, sizes) = part.mapping.words();
            match position {
                0 => write!(f, "{kind} depth={} {sizes}", self.depth)?,
                _ => write!(f, "; {kind} {sizes}")?,
            }
        }
        if self.is_framed {
            write!(f, "; frame")?;
        }
        for (stage, cut) in self.cuts.iter().enumerate().filter(|(_, cut)| **cut != Default::default()) {
            write!(f, "; cut stage={stage}")?;
            if !cut.pieces.is_empty() {
                write!(f, " pieces={}", cut.pieces.iter().map(u8::to_string).collect::<Vec<_>>().join(","))?;
            }
            cut.outputs.iter().try_for_each(|outputs| write!(f, " outputs={outputs}"))?;
        }
        for (stage, SweepPlan { steps, tile, items, .. }) in &self.sweeps {
            write!(f, "; sweep stage={stage} steps={steps} tile={tile:?} items={items}")?;
        }
        Ok(())
    }
}

impl Mapping {
    fn words(&self) -> (&'static str, String) {
        match self {
            Mapping::Plain(Plain { group: [x, y] }) => ("plain", format!("group={x}x{y}")),
            Mapping::March(March { cells, rows, group: [x, y], resident, unroll, chunk, prefetch, buffering }) => {
                let sizes = format!("cells={cells} rows={rows} group={x}x{y} resident={resident} unroll={unroll}");
                ("march", format!("{sizes} chunk={chunk} prefetch={prefetch} buffering={}", strategies(buffering)))
            }
            Mapping::Stream(Stream { cells, rows, warps, resident, ahead, unroll, chunk, timing, homes }) => {
                let sizes = format!("cells={cells} rows={rows} warps={warps} resident={resident} ahead={ahead}");
                ("stream", format!("{sizes} unroll={unroll} chunk={chunk} timing={timing:?} homes={homes}"))
            }
        }
    }
}

/// Such as `3*queue,planes`.
fn strategies(buffering: &[Strategy]) -> String {
    let run = |equal: &[Strategy]| {
        let name = ["loads", "read-only", "queue", "planes", "plane+queue"][equal[0] as usize];
        if equal.len() > 1 { format!("{}*{name}", equal.len()) } else { name.to_owned() }
    };
    buffering.chunk_by(Strategy::eq).map(run).collect::<Vec<_>>().join(",")
}
