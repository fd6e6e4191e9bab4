//! One file for a grid of which each rank has a share.

use super::Cluster;
use super::grids::share_of;
use super::link::lock;
use crate::device::Device;
use crate::error::Result;
use crate::grid::part;
use crate::grid::{AnyGrid, CellType, Element, Grid};
use crate::io::draft::Draft;
use crate::io::npy::Sink;
use crate::io::writing;
use std::ffi::OsStr;
use std::fs::OpenOptions;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

impl Cluster {
    /// Each rank writes its share into a draft, which takes the name only when all have.
    pub fn save_npy(&self, components: &[AnyGrid], cell: &CellType, path: &Path) -> Result<()> {
        let (mut link, share) = (lock(&self.link), share_of(components));
        let draft = (self.rank == 0).then(|| Draft::beside(path)).transpose().map_err(writing(path));
        let draft = link.agree(("save_npy", path, share.whole.shape()), draft)?;
        let name = draft.as_ref().map(|draft| draft.file.path().as_os_str().as_bytes().to_vec());
        let name = link.broadcast(0, name.unwrap_or_default());

        let write = || {
            let unseen = |cause: io::Error| {
                io::Error::new(cause.kind(), format!("{cause}\nhelp: save to a folder that all ranks share"))
            };
            let file =
                OpenOptions::new().write(true).open(OsStr::from_bytes(&name)).map_err(unseen).map_err(writing(path))?;
            let sink = Sink::new(&file, path, cell, share.whole.shape());
            if self.rank == 0 {
                sink.write_header()?;
            }
            let origin: Vec<usize> = share.cells.iter().map(|range| range.start).collect();
            sink.write(&origin, components)?;
            file.sync_all().map_err(writing(path))
        };
        link.agree("write shares", if self.rank == 0 || share.partition.is_split() { write() } else { Ok(()) })?;
        link.agree("commit", draft.map_or(Ok(()), Draft::commit).map_err(writing(path)))
    }

    /// Has rank 0 `save` a whole copy of `grid`, for the formats that cannot be written in shares.
    pub fn save_whole<T: Element, const RANK: usize>(
        &self,
        grid: &Grid<T, RANK>,
        save: &dyn Fn(&Grid<T, RANK>) -> Result<()>,
    ) -> Result<()> {
        let (shape, host) = (grid.shape(), Device::open("cpu"));
        let whole = host.and_then(|host| (self.rank == 0).then(|| Grid::<T, RANK>::zeros(&host, shape)).transpose());
        let (mut whole, mut outcome) = (self.agree("gather", whole)?, Ok(()));
        for chunk in part::chunks(&part::whole(&shape), part::CHUNK_BYTES / size_of::<T>()) {
            let chunk: [_; RANK] = std::array::from_fn(|axis| chunk[axis].clone());
            let cells = grid.read_part(chunk.clone())?;
            outcome = outcome.and_then(|()| whole.as_mut().map_or(Ok(()), |whole| whole.write_part(chunk, &cells)));
        }
        self.agree("save", outcome.and_then(|()| whole.as_ref().map_or(Ok(()), save)))
    }

    /// The shares of what every rank can `load` whole.
    pub fn load_whole<T: Element, const RANK: usize>(
        &self,
        device: &Device,
        load: &dyn Fn(&Device) -> Result<Grid<T, RANK>>,
    ) -> Result<Grid<T, RANK>> {
        let whole = Device::open("cpu").and_then(|host| load(&host));
        let (shape, cells) = self.agree("load", whole.and_then(|whole| Ok((whole.shape(), whole.to_vec()?))))?;
        Grid::from_vec(device, shape, cells)
    }
}
