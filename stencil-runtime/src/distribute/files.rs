//! One file for a grid of which each rank has a share.

use super::Cluster;
use super::environment::lock;
use super::grids::share_of;
use crate::device::Device;
use crate::error::Result;
use crate::grid::part;
use crate::grid::{AnyGrid, Element, Grid};
use crate::io::draft::Draft;
use crate::io::litter::Litter;
use crate::io::npy::Sink;
use crate::io::writing;
use std::ffi::OsString;
use std::fs::OpenOptions;
use std::io;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

impl Cluster {
    /// Each rank writes its share into a draft, which takes the name only when all have.
    pub fn save_npy(&self, components: &[AnyGrid], sink: Result<Sink<'_>>, path: &Path) -> Result<()> {
        let (mut link, share) = (lock(&self.link), share_of(components));
        let is_split = share.partition.is_split();
        let begin = || (self.rank == 0 && is_split).then(|| Draft::named_beside(path)).transpose();
        let begun = sink.and_then(|sink| Ok((sink, begin().map_err(writing(path))?)));
        let (sink, draft) = link.agree(("save_npy", path, share.whole.shape(), is_split), begun)?;
        if !is_split {
            return link.agree("save whole", if self.rank == 0 { sink.save_whole(components) } else { Ok(()) });
        }
        let name = draft.as_ref().and_then(Draft::path).map(|name| name.as_os_str().as_bytes().to_vec());
        let name = PathBuf::from(OsString::from_vec(link.broadcast(0, name.unwrap_or_default())));
        // Once one rank is interrupted, the launcher may kill the others outright.
        let _litter = Litter::new(&name);

        let unseen = |cause: io::Error| {
            io::Error::new(cause.kind(), format!("{cause}\nhelp: save to a folder that all ranks share"))
        };
        let file = OpenOptions::new().write(true).open(&name).map_err(unseen).map_err(writing(path));
        let file = link.agree("open draft", file)?;
        let written = link.write_file((&name, &file), |write_at| {
            if self.rank == 0 {
                sink.write_header(write_at)?;
            }
            let origin: Vec<usize> = share.cells.iter().map(|range| range.start).collect();
            sink.write(write_at, &origin, components)
        });
        link.agree("write shares", written.map_err(writing(path)).flatten())?;
        link.agree("commit", draft.map_or(Ok(()), Draft::commit).map_err(writing(path)))
    }

    /// The least `number` of all ranks.
    pub fn least(&self, number: usize) -> usize {
        let [negated] = lock(&self.link).greatest([-i64::try_from(number).unwrap_or(i64::MAX)]);
        negated.unsigned_abs() as usize
    }

    /// Has rank 0 `save` a whole copy of `grid`, for the formats that cannot be written in shares.
    pub fn save_whole<T: Element, const RANK: usize>(
        &self,
        grid: &Grid<T, RANK>,
        path: &Path,
        save: &dyn Fn(&Grid<T, RANK>) -> Result<()>,
    ) -> Result<()> {
        let (shape, host) = (grid.shape(), Device::open("cpu"));
        let whole = host.and_then(|host| (self.rank == 0).then(|| Grid::<T, RANK>::zeros(&host, shape)).transpose());
        let (mut whole, mut outcome) = (self.agree(("gather", path), whole)?, Ok(()));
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
