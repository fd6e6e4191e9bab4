//! Grids as pictures.

use super::{Element, Grid};
use crate::error::{Error, Result};
use png::ColorType;
use std::any::type_name;
use std::borrow::Cow;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;
use stencil_compiler::number::{Type, Value};

/// The most rows or columns that the format allows.
const LONGEST_SIDE: usize = i32::MAX as usize;

impl<T: Element> Grid<T, 2> {
    /// Writes a PNG file with a pixel for each cell, row 0 at the top.
    ///
    /// Bytes are written as they are: `u8` is grey, `[u8; 2]` grey with alpha, `[u8; 3]` RGB and
    /// `[u8; 4]` RGBA. Other numbers are coloured with viridis, from the least finite cell to the
    /// greatest; a NaN is black. Other arrays are an error. The file is replaced whole, or not at all.
    pub fn save_png(&self, path: impl AsRef<Path>) -> Result<()> {
        let (path, shape) = (path.as_ref(), self.shape());
        let refuse = |problem: String| Err(Error::Shape(format!("cannot write `{}`: {problem}", path.display())));
        if shape.iter().any(|side| !(1..=LONGEST_SIDE).contains(side)) {
            return refuse(format!("a picture has 1 to {LONGEST_SIDE} rows and columns, and the grid has {shape:?}"));
        }
        let colours = match (T::TYPE, T::COMPONENTS) {
            (Type::U8, 1) => ColorType::Grayscale,
            (Type::U8, 2) => ColorType::GrayscaleAlpha,
            (Type::U8, 3) | (_, 1) => ColorType::Rgb,
            (Type::U8, 4) => ColorType::Rgba,
            _ => return refuse(format!("a pixel is a number or up to four bytes, not `{}`", type_name::<T>())),
        };
        let cells = self.to_vec()?;
        let bytes: &[u8] = bytemuck::cast_slice(&cells);
        let pixels = if T::TYPE == Type::U8 { Cow::Borrowed(bytes) } else { Cow::Owned(viridis(T::TYPE, bytes)) };
        replace_file(path, |file| encode(&pixels, colours, shape, file))
            .map_err(|cause| Error::Io { path: path.into(), cause })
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

/// Three bytes for each of the numbers of `ty` in `bytes`.
fn viridis(ty: Type, bytes: &[u8]) -> Vec<u8> {
    let numbers = || bytes.chunks_exact(ty.size()).map(|cell| Value::load(ty, cell, 0).as_f64());
    let finite = numbers().filter(|x| x.is_finite());
    let (least, greatest) = finite.fold((f64::MAX, f64::MIN), |(low, high), x| (low.min(x), high.max(x)));
    // Halved, so that the difference of any two finite numbers is finite.
    let span = (greatest / 2.0 - least / 2.0).max(f64::MIN_POSITIVE);
    let colour = |x: f64| match x.is_nan() {
        true => [0; 3],
        false => colorous::VIRIDIS.eval_continuous(((x / 2.0 - least / 2.0) / span).clamp(0.0, 1.0)).into_array(),
    };
    numbers().flat_map(colour).collect()
}

fn encode(pixels: &[u8], colours: ColorType, [height, width]: [usize; 2], file: &mut dyn Write) -> io::Result<()> {
    let mut encoder = png::Encoder::new(file, width as u32, height as u32);
    encoder.set_color(colours);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(pixels)?;
    Ok(writer.finish()?)
}
