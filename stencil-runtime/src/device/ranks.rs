//! What a device that several processes share does differently. Every rank calls each method together.

use super::lent::Lent;
use super::{AnyGrid, Device};
use crate::error::{Error, Result};
use crate::execute::executable::Executable;
use crate::report::Execution;
use std::any::Any;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use stencil_ir::{Call, Cells, Layout, Type};

/// Writes bytes at a position in a file.
pub(crate) type WriteAt<'a> = &'a dyn Fn(u64, &[u8]) -> io::Result<()>;

pub(crate) trait Ranks: Any + Send + Sync {
    /// This process's number, and how many there are.
    fn own(&self) -> usize;
    fn count(&self) -> usize;

    /// An error if the ranks are about different tasks, or if only some have a `failure`.
    fn verdict(&self, task: u64, failure: Option<&Error>) -> Result<()>;

    /// The least `number` of any rank.
    fn least(&self, number: usize) -> usize;

    /// The `path` of rank 0.
    fn broadcast(&self, path: Option<&Path>) -> PathBuf;

    /// Has `write` put this rank's bytes into the file at a path, which all ranks have opened.
    fn write_file(&self, file: (&Path, &File), write: &dyn Fn(WriteAt<'_>) -> Result<()>) -> io::Result<Result<()>>;

    /// This rank's shares of so many grids of zeros; or all of each, if it `replicates`.
    fn zeros(&self, device: &Device, cell: (Type, usize), shape: &[usize], replicates: bool) -> Result<Vec<AnyGrid>>;

    /// Like [`part::read`](super::part::read), for a box of the whole grid. It replaces the `zeros` of every rank.
    fn read(&self, components: &[AnyGrid], cells: &Cells, zeros: Result<&mut [u8]>) -> Result<()>;

    /// Like [`part::write`](super::part::write), for a box of the whole grid. Each rank keeps the cells of its share.
    fn write(&self, components: &mut [AnyGrid], cells: &Cells, bytes: &[u8]) -> Result<()>;

    /// Checks and runs a call, whose layouts are those of this rank's shares.
    fn run(&self, device: &Device, segment: &Executable, lent: &mut [Lent<'_>], call: &Call) -> Result<Execution>;
}

/// Which cells of a whole grid an [`AnyGrid`] holds.
pub(crate) trait Share: Any + Send + Sync {
    fn whole(&self) -> &Layout;
    fn cells(&self) -> Cells;
    fn is_split(&self) -> bool;

    /// Of `bytes` that are written to it, if several ranks hold all of it. Ranks that were given different ones, such
    /// as random numbers, would silently compute with different grids.
    fn digest(&self, bytes: &[u8]) -> Option<[u8; 32]>;

    /// The same share, of a grid with other contents.
    fn renewed(&self) -> Box<dyn Share>;
}
