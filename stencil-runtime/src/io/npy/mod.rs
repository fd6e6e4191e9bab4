//! NumPy's .npy files, whole or a box at a time. The components of a cell are a file's last axes.

mod header;
mod number;

use super::{draft, ending, for_each_chunk, invalid, reading, writing};
use crate::device::{AnyGrid, Device, Ranks, WriteAt, part};
use crate::error::{Error, Result};
use crate::execute::boxes::{Line, lines};
use crate::grid::{CellType, Element, Grid, cell_type};
use crate::io::draft::Draft;
use crate::io::litter::Litter;
use header::Header;
use number::{Number, Stored};
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::Path;
use stencil_ir::{Cells, Point, Type};

impl<T: Element, const RANK: usize> Grid<T, RANK> {
    /// Reads a NumPy file of any format, order and byte order. Its axes are the grid's, then those of a cell
    /// that is an array.
    ///
    /// Its numbers may be of another type than the grid's. Floats are rounded to the nearest float, and overflow is an
    /// error. Otherwise each number must convert exactly, and the error names the first that does not.
    pub fn load_npy(device: &Device, path: impl AsRef<Path>) -> Result<Self> {
        let source = device.agree("load_npy", Source::open(path.as_ref(), &cell_type::<T>(), RANK))?;
        let mut grid = Self::zeros(device, std::array::from_fn(|axis| source.shape()[axis]))?;
        let origin = grid.components[0].cells().start;
        let mut misfit = device.agree("read shares", source.read(origin, &mut grid.components))?;
        if let Some(ranks) = device.ranks() {
            let first = ranks.least(misfit.as_ref().map_or(usize::MAX, |misfit| misfit.position));
            misfit.take_if(|misfit| misfit.position != first);
        }
        let refusal = misfit.take().map(|misfit| source.refusal(misfit, T::TYPE));
        device.agree("convert", refusal.map_or(Ok(grid), Err))
    }

    /// Writes a NumPy file, which [`Grid::load_npy`] and `numpy.load` read. It is replaced whole, or not at all.
    /// The ending of another format, such as `.npz`, is an error.
    pub fn save_npy(&self, path: impl AsRef<Path>) -> Result<()> {
        let (path, shape) = (path.as_ref(), self.shape());
        let allowed = ending::allow(path, "npy", "NumPy's file of one array");
        let sink = allowed.map(|()| Sink::new(path, &cell_type::<T>(), &shape));
        if let Some(ranks) = self.device().ranks() {
            return save_shares(ranks, &self.components, sink, path);
        }
        sink?.save_whole(&self.components)
    }
}

/// Each rank writes its share into a draft, which takes the name only when all have.
fn save_shares(ranks: &dyn Ranks, components: &[AnyGrid], sink: Result<Sink<'_>>, path: &Path) -> Result<()> {
    let (first, is_root) = (&components[0], ranks.own() == 0);
    let (device, is_split) = (first.device(), first.share.as_ref().is_some_and(|share| share.is_split()));
    let begin = || (is_root && is_split).then(|| Draft::named_beside(path)).transpose();
    let begun = sink.and_then(|sink| Ok((sink, begin().map_err(writing(path))?)));
    let (sink, draft) = device.agree(("save_npy", path, first.shape(), is_split), begun)?;
    if !is_split {
        return device.agree("save whole", if is_root { sink.save_whole(components) } else { Ok(()) });
    }
    let name = ranks.broadcast(draft.as_ref().and_then(Draft::path));
    // Once one rank is interrupted, the launcher may kill the others outright.
    let _litter = Litter::new(&name);
    let unseen = |cause: io::Error| {
        io::Error::new(cause.kind(), format!("{cause}\nhelp: save to a folder that all ranks share"))
    };
    let file =
        device.agree("open draft", File::options().write(true).open(&name).map_err(unseen).map_err(writing(path)))?;
    let written = ranks.write_file((&name, &file), &|write_at| {
        if is_root {
            sink.write_header(write_at)?;
        }
        sink.write(write_at, components[0].cells().start, components)
    });
    device.agree("write shares", written.map_err(writing(path)).flatten())?;
    device.agree("commit", draft.map_or(Ok(()), Draft::commit).map_err(writing(path)))
}

/// A number of a file that a grid cannot hold.
struct Misfit {
    /// In row-major order.
    position: usize,
    number: Stored,
}

/// A file that is known to hold all of a grid.
struct Source<'a> {
    file: File,
    path: &'a Path,
    header: Header,
    /// Where the numbers begin.
    start: u64,
    rank: usize,
}

impl<'a> Source<'a> {
    /// Reads the header, and checks it against a grid of such cells and against the file's length.
    fn open(path: &'a Path, cell: &CellType, rank: usize) -> Result<Source<'a>> {
        let open = || {
            let mut file = File::open(path)?;
            let header = Header::read(&mut file)?;
            let start = file.stream_position()?;
            check_length(&header, file.metadata()?.len().saturating_sub(start))?;
            check_shape(&header, cell, rank)?;
            Ok(Source { file, path, header, start, rank })
        };
        open().map_err(reading(path))
    }

    /// The shape of the grid.
    fn shape(&self) -> &[usize] {
        &self.header.shape[..self.rank]
    }

    /// Fills `components`, whose cell 0 is the file's cell `origin`, or gives the first number that they cannot hold.
    fn read(&self, origin: Point, components: &mut [AnyGrid]) -> Result<Option<Misfit>> {
        let whole = Cells::whole(&self.in_file_order(components[0].layout().shape()));
        let (ty, most) = (components[0].layout().ty(), part::CHUNK_BYTES / part::cell_bytes(components));
        let (strides, mut first) = (packed_strides(&self.header.shape), None);
        for chunk in whole.chunks(most) {
            let chunk = Cells::from_iter(self.in_file_order(&Vec::from_iter(chunk.ranges())));
            let numbers = in_file(&chunk, origin, &self.header.shape);
            match self.header.number.convert(self.numbers(&numbers).map_err(reading(self.path))?, ty) {
                Ok(cells) => part::write(components, &chunk, &cells)?,
                // In Fortran's order a later chunk may have an earlier number.
                Err((place, number)) => {
                    let index = index_in(&numbers, place);
                    let position = index.iter().zip(&strides).map(|(index, stride)| index * stride).sum();
                    first = first.into_iter().chain([Misfit { position, number }]).min_by_key(|own| own.position);
                }
            }
        }
        Ok(first)
    }

    fn refusal(&self, Misfit { position, number }: Misfit, ty: Type) -> Error {
        let index = index_in(&whole(&self.header.shape), position);
        let index = self.header.shown(&index);
        reading(self.path)(invalid(format!("its {} at {index:?} is {}", self.header.number, number.problem(ty))))
    }

    /// Turns a list of axes so that the file's slowest is first, or back.
    fn in_file_order<A: Clone>(&self, axes: &[A]) -> Vec<A> {
        if self.header.is_fortran_order { axes.iter().rev().cloned().collect() } else { axes.to_vec() }
    }

    /// A box of the file's numbers, in row-major order.
    fn numbers(&self, part: &Part) -> io::Result<Vec<u8>> {
        let (header, mut file) = (&self.header, &self.file);
        let (part, shape) = (header.shown(part), header.shown(&header.shape));
        let size = header.number.size << u8::from(header.number.is_complex);
        let mut stored = vec![0; lengths(part).iter().product::<usize>() * size];
        for (position, bytes) in runs(&self.in_file_order(part), &self.in_file_order(shape), size) {
            file.seek(SeekFrom::Start(self.start + position))?;
            file.read_exact(&mut stored[bytes])?;
        }
        if !self.header.is_fortran_order {
            return Ok(stored);
        }
        let lengths = lengths(part);
        let strides = self.in_file_order(&packed_strides(&self.in_file_order(&lengths)));
        let mut turned = vec![0; stored.len()];
        for (number, Line { start, count, stride }) in lines(0, &lengths, &strides).enumerate() {
            let row = &mut turned[number * count * size..][..count * size];
            part::copy_numbers(size, (&stored[start * size..], stride), (row, 1));
        }
        Ok(turned)
    }
}

/// Comes before any memory is taken on the header's word.
fn check_length(header @ Header { number, shape, .. }: &Header, present: u64) -> io::Result<()> {
    let needed = shape.iter().fold(number.size as u128, |bytes, &length| bytes.saturating_mul(length as u128));
    if needed <= present.into() {
        return Ok(());
    }
    let shape = header.shown(shape);
    Err(invalid(format!(
        "it is truncated, or its header is wrong: the shape {shape:?} of {number} needs {needed} bytes, \
         and only {present} follow"
    )))
}

fn check_shape(header: &Header, cell: &CellType, rank: usize) -> io::Result<()> {
    if header.number.is_complex && !cell.is_complex {
        return Err(invalid(format!("it holds complex numbers, and `{}` is none; load it as a `Complex`", cell.name)));
    }
    if header.shape.get(rank..) == Some(&cell.lengths) {
        return Ok(());
    }
    let wanted = [vec!["_".to_owned(); rank], cell.lengths.iter().map(usize::to_string).collect()].concat();
    let (shape, wanted) = (header.shown(&header.shape), header.shown(&wanted));
    Err(invalid(format!(
        "it has rank {} and the shape {shape:?}, but a `Grid<{}, {rank}>` needs the shape [{}]",
        shape.len(),
        cell.name,
        wanted.join(", ")
    )))
}

/// A file that is being written, perhaps by several processes that each have a box of the grid.
struct Sink<'a> {
    path: &'a Path,
    header: Header,
}

impl<'a> Sink<'a> {
    fn new(path: &'a Path, cell: &CellType, shape: &[usize]) -> Sink<'a> {
        let shape = [shape, &cell.lengths].concat();
        Sink {
            path,
            header: Header {
                number: Number::of(cell.number).paired_if(cell.is_complex),
                is_fortran_order: false,
                shape,
            },
        }
    }

    /// Replaces the file by `components`, which are all of the grid.
    fn save_whole(&self, components: &[AnyGrid]) -> Result<()> {
        draft::replace(self.path, |file| {
            let write_at = |position, bytes: &[u8]| {
                let mut file = file;
                file.seek(SeekFrom::Start(position)).and_then(|_| file.write_all(bytes))
            };
            self.write_header(&write_at)?;
            self.write(&write_at, Point::default(), components)
        })
    }

    fn write_header(&self, write_at: WriteAt<'_>) -> Result<()> {
        write_at(0, &self.header.to_bytes()).map_err(writing(self.path))
    }

    /// Writes `components`, whose cell 0 is the file's cell `origin`.
    fn write(&self, write_at: WriteAt<'_>, origin: Point, components: &[AnyGrid]) -> Result<()> {
        let (start, Header { number, shape, .. }) = (self.header.to_bytes().len() as u64, &self.header);
        for_each_chunk(components, |chunk, cells| {
            runs(&in_file(chunk, origin, shape), shape, number.size)
                .try_for_each(|(position, bytes)| write_at(start + position, &cells[bytes]))
                .map_err(writing(self.path))
        })
    }
}

/// A box of a file's numbers. It has the axes of a cell too, so it may have more than a grid.
type Part = [Range<usize>];

fn whole(shape: &[usize]) -> Vec<Range<usize>> {
    shape.iter().map(|&length| 0..length).collect()
}

fn lengths(part: &Part) -> Vec<usize> {
    part.iter().map(Range::len).collect()
}

fn packed_strides(shape: &[usize]) -> Vec<usize> {
    (1..=shape.len()).map(|later| shape[later..].iter().product()).collect()
}

/// The index that is at `place` in a box, in row-major order.
fn index_in(part: &Part, place: usize) -> Vec<usize> {
    let strides = packed_strides(&lengths(part));
    part.iter().zip(strides).map(|(range, stride)| range.start + place / stride % range.len()).collect()
}

/// The numbers of a box of cells, along all axes of a file of `shape`.
fn in_file(cells: &Cells, origin: Point, shape: &[usize]) -> Vec<Range<usize>> {
    let moved =
        cells.ranges().zip(origin).map(|(range, first)| (first + range.start) as usize..(first + range.end) as usize);
    moved.chain(whole(&shape[cells.rank()..])).collect()
}

/// The unbroken stretches of `part` in a row-major array: where each begins, and its bytes in a packed copy.
fn runs(part: &Part, shape: &[usize], size: usize) -> impl Iterator<Item = (u64, Range<usize>)> + use<> {
    let strides = packed_strides(shape);
    let first = part.iter().zip(&strides).map(|(range, stride)| range.start * stride).sum();
    let stretches = lines(first, &lengths(part), &strides).flat_map(|Line { start, count, stride }| {
        let (runs, length) = if stride == 1 { (1, count) } else { (count, 1) };
        (0..runs).map(move |run| (start + run * stride, length))
    });
    let bytes =
        move |(number, (start, length))| ((start * size) as u64, number * length * size..(number + 1) * length * size);
    stretches.enumerate().map(bytes)
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;
    use std::os::unix::fs::FileExt;

    #[test]
    fn boxes_that_are_written_apart_make_one_file_and_are_read_apart() -> Result<()> {
        let (device, file) = (Device::open("cpu")?, tempfile::NamedTempFile::new().unwrap());
        let (cell, value) = (cell_type::<i32>(), |[i, j]: [usize; 2]| (10 * i + j) as i32);
        let sink = Sink::new(file.path(), &cell, &[3, 4]);
        let write_at = |position, bytes: &[u8]| file.as_file().write_all_at(bytes, position);
        let right = Grid::from_fn(&device, [3, 1], |[i, j]| value([i, j + 3]))?;
        sink.write(&write_at, [0, 3, 0, 0], &right.components)?;
        sink.write(&write_at, [0, 0, 0, 0], &Grid::from_fn(&device, [3, 3], value)?.components)?;
        sink.write_header(&write_at)?;
        assert_eq!(Grid::<i32, 2>::load_npy(&device, &file)?.to_vec()?, [0, 1, 2, 3, 10, 11, 12, 13, 20, 21, 22, 23]);

        let mut corner: Grid<i32, 2> = Grid::zeros(&device, [2, 2])?;
        Source::open(file.path(), &cell, 2)?.read([1, 2, 0, 0], &mut corner.components)?;
        assert_eq!(corner.to_vec()?, [12, 13, 22, 23]);
        Ok(())
    }
}
