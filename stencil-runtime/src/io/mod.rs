//! Grids in files.

pub(crate) mod draft;
mod ending;
#[cfg(unix)]
pub(crate) mod litter;
pub(crate) mod npy;
mod png;
mod shares;
mod vtk;

use crate::device::{AnyGrid, part};
use crate::error::{Error, Result};
use std::io;
use std::path::Path;
use stencil_ir::Cells;

/// Elsewhere an interrupted save leaves its draft.
#[cfg(not(unix))]
mod litter {
    pub struct Litter;

    impl Litter {
        pub fn new(_path: &std::path::Path) -> Litter {
            Litter
        }
    }
}

// Files are written as the cells lie in memory, and say that they are little-endian.
const _: () = assert!(cfg!(target_endian = "little"));

/// Says what is wrong with a file's contents, or with a grid for a format.
fn invalid(problem: impl Into<String>) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, problem.into())
}

fn reading(path: &Path) -> impl Fn(io::Error) -> Error {
    |cause| Error::Read { path: path.into(), cause }
}

pub(crate) fn writing(path: &Path) -> impl Fn(io::Error) -> Error {
    |cause| Error::Write { path: path.into(), cause }
}

/// Hands `take` the cells of `components` in row-major order, a box of bounded size at a time.
fn for_each_chunk(components: &[AnyGrid], mut take: impl FnMut(&Cells, &mut [u8]) -> Result<()>) -> Result<()> {
    let (cell, mut cells) = (part::cell_bytes(components), Vec::new());
    Cells::whole(components[0].layout().shape()).chunks(part::CHUNK_BYTES / cell).try_for_each(|chunk| {
        cells.resize(chunk.count() * cell, 0);
        part::read(components, &chunk, &mut cells)?;
        take(&chunk, &mut cells)
    })
}
