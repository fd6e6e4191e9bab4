//! What stands for each of a graph's grids in a call.

use super::AnyGrid;
use crate::error::Result;
use crate::execute::engine::Executor;
use crate::execute::grids::Loan;
use crate::execute::memory::Buffer;
use crate::transfer::Rows;
use std::ops::Range;
use stencil_ir::{Call, Graph, Layout, Type, Value};

pub(crate) enum Lent<'a> {
    Read(&'a AnyGrid),
    Write(&'a mut AnyGrid),
    /// The bytes of a number. To the graph it is a grid of one cell.
    Total(Type, &'a mut [u8]),
    /// A scratch grid or a flag, outside its life.
    Absent,
}

impl<'a> Lent<'a> {
    /// The same, for a graph that has the only use of it if it `is_written`. Any number may read it otherwise.
    pub fn pass_on(&mut self, is_written: bool) -> Lent<'a> {
        let grid: &AnyGrid = match std::mem::replace(self, Lent::Absent) {
            Lent::Read(grid) => grid,
            Lent::Write(grid) if !is_written => grid,
            whole => return whole,
        };
        *self = Lent::Read(grid);
        Lent::Read(grid)
    }

    /// The same, for a shorter time.
    pub fn reborrow(&mut self) -> Lent<'_> {
        match self {
            Lent::Read(grid) => Lent::Read(grid),
            Lent::Write(grid) => Lent::Write(grid),
            Lent::Total(ty, bytes) => Lent::Total(*ty, bytes),
            Lent::Absent => Lent::Absent,
        }
    }

    pub fn grid(&self) -> Option<&AnyGrid> {
        match self {
            Lent::Read(grid) => Some(grid),
            Lent::Write(grid) => Some(grid),
            Lent::Total(..) | Lent::Absent => None,
        }
    }

    pub fn layout(&self) -> Option<Layout> {
        if let Lent::Total(ty, _) = *self {
            Layout::new(ty, &[1])
        } else {
            self.grid().map(|grid| grid.layout().clone())
        }
    }
}

/// The cells that stand in for host variables while a graph runs.
pub(crate) struct Totals<'a> {
    executor: &'a Executor,
    program: &'a str,
    buffers: Vec<Buffer>,
}

impl<'a> Totals<'a> {
    pub fn upload(executor: &'a Executor, graph: &'a Graph, lent: &[Lent<'_>]) -> Result<Totals<'a>> {
        let (program, mut buffers) = (&graph.program, Vec::new());
        for (lent, info) in lent.iter().zip(&graph.grids) {
            let Lent::Total(_, bytes) = lent else { continue };
            let size = lent.layout().expect("one cell can be addressed").bytes();
            let mut buffer = executor.reuse(size, format_args!("in `{program}`: `{}`", info.name))?;
            let outcome = executor.engine.send(bytes, &mut buffer);
            outcome.map_err(|failure| executor.error_in(program, failure))?;
            buffers.push(buffer);
        }
        Ok(Totals { executor, program, buffers })
    }

    /// The buffer of each of the graph's grids, of which none is blank.
    pub fn loans<'b>(&'b mut self, lent: &'b mut [Lent<'_>]) -> Vec<Loan<'b>> {
        let mut totals = self.buffers.iter_mut();
        let loans = lent.iter_mut().map(|lent| match lent {
            Lent::Read(grid) => Loan::Read(grid.buffer().expect("it is not blank")),
            Lent::Write(grid) => Loan::Write(grid.buffer_mut(false).expect("it is not blank")),
            _ => Loan::Write(totals.next().expect("each total has a buffer")),
        });
        loans.collect()
    }

    pub fn download(self, lent: &mut [Lent<'_>]) -> Result<()> {
        let variables =
            lent.iter_mut().filter_map(|lent| if let Lent::Total(_, bytes) = lent { Some(bytes) } else { None });
        for (bytes, buffer) in variables.zip(self.buffers) {
            let outcome = self.executor.engine.download(&buffer, Rows::first_bytes(bytes.len()), bytes);
            outcome.map_err(|failure| self.executor.error_in(self.program, failure))?;
            self.executor.memory.keep_temporary(buffer);
        }
        Ok(())
    }
}

/// The call of `graph` on whole grids, even if this rank has only shares of them. What is not lent has one cell.
pub(crate) fn whole_call(graph: &Graph, lent: &[Lent<'_>], hosts: &[Value], steps: Range<i64>) -> Call {
    let layouts = graph.grids.iter().enumerate().map(|(position, info)| {
        let shape =
            lent.get(position).and_then(Lent::grid).map_or_else(|| vec![1; info.rank()], |grid| grid.shape().to_vec());
        Layout::new(info.ty, &shape).expect("such a grid exists")
    });
    Call { layouts: layouts.collect(), hosts: hosts.to_vec(), steps }
}
