//! Grids as pictures.

use super::{Element, Grid};
use crate::error::{Error, Result};
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;

/// The most rows or columns that the format allows.
const LONGEST_SIDE: usize = i32::MAX as usize;

impl<T: Element> Grid<T, 2> {
    /// Writes a PNG file with a pixel for each cell, row 0 at the top.
    ///
    /// The colours are viridis, from the least finite cell to the greatest; a NaN is black. The
    /// file is replaced whole, or not at all.
    pub fn save_png(&self, path: impl AsRef<Path>) -> Result<()> {
        let (path, shape) = (path.as_ref(), self.shape());
        if shape.iter().any(|side| !(1..=LONGEST_SIDE).contains(side)) {
            let problem = format!("a picture has 1 to {LONGEST_SIDE} rows and columns, and the grid has {shape:?}");
            return Err(Error::Shape(format!("cannot write `{}`: {problem}", path.display())));
        }
        let cells = self.to_vec()?;
        replace_file(path, |file| encode(&cells, shape, file)).map_err(|cause| Error::Io { path: path.into(), cause })
    }
}

fn replace_file(path: &Path, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    // Created by hand, so that it has an ordinary file's permissions and not a secret's.
    let draft = tempfile::Builder::new().make_in(path.parent().unwrap_or(path), |path| File::create_new(path))?;
    let mut writer = BufWriter::new(draft);
    write(&mut writer)?;
    writer.into_inner()?.persist(path)?;
    Ok(())
}

fn encode<T: Element>(cells: &[T], [height, width]: [usize; 2], file: &mut dyn Write) -> io::Result<()> {
    let finite = cells.iter().map(|&cell| cell.into()).filter(|x: &f64| x.is_finite());
    let (least, greatest) = finite.fold((f64::MAX, f64::MIN), |(low, high), x| (low.min(x), high.max(x)));
    // Halved, so that the difference of any two finite numbers is finite.
    let span = (greatest / 2.0 - least / 2.0).max(f64::MIN_POSITIVE);
    let colour = |x: f64| match x.is_nan() {
        true => [0; 3],
        false => colorous::VIRIDIS.eval_continuous(((x / 2.0 - least / 2.0) / span).clamp(0.0, 1.0)).into_array(),
    };

    let mut encoder = png::Encoder::new(file, width as u32, height as u32);
    encoder.set_color(png::ColorType::Rgb);
    let mut writer = encoder.write_header()?;
    let mut stream = writer.stream_writer()?;
    for row in cells.chunks(width) {
        stream.write_all(&row.iter().flat_map(|&cell| colour(cell.into())).collect::<Vec<u8>>())?;
    }
    stream.finish()?;
    Ok(writer.finish()?)
}
