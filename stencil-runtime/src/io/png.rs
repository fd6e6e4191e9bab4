//! Grids as pictures.

use super::{draft, ending, invalid, reading, shares, writing};
use crate::device::{Device, part};
use crate::error::Result;
use crate::grid::{CellType, Element, Grid, cell_type};
use png::{BitDepth, ColorType, DecodingError, Transformations};
use std::borrow::Cow;
use std::fs::File;
use std::io::{self, BufReader, BufWriter, ErrorKind, Write};
use std::path::Path;
use stencil_ir::{Cells, Type, Value};

/// The most rows or columns that the format allows.
const LONGEST_SIDE: usize = i32::MAX as usize;

impl<T: Element> Grid<T, 2> {
    /// Reads a PNG file of any kind, with a cell for each pixel and row 0 at the top.
    ///
    /// The type of the cells chooses what is kept. A number is grey, to which colours are weighted as in
    /// ITU-R BT.601; `[_; 2]` is grey with alpha, `[_; 3]` RGB and `[_; 4]` RGBA. White is 255 in `u8`,
    /// 65,535 in `u16`, and 1 in `f32` and `f64`. No gamma or colour profile is applied.
    pub fn load_png(device: &Device, path: impl AsRef<Path>) -> Result<Self> {
        let (path, cell) = (path.as_ref(), cell_type::<T>());
        if device.ranks().is_some() {
            return shares::load_whole(device, &|host| Self::load_png(host, path));
        }
        let white = white(&cell).map_err(reading(path))?;
        let picture = Picture::decode(path).map_err(reading(path))?;
        let mut grid = Self::zeros(device, picture.shape)?;
        let (mut first, mut cells) = (0, Vec::new());
        for chunk in Cells::whole(&picture.shape).chunks(part::CHUNK_BYTES / size_of::<T>()) {
            cells.resize(chunk.count() * size_of::<T>(), 0);
            picture.convert(first, (T::TYPE, T::COMPONENTS, white), &mut cells);
            part::write(&mut grid.components, &chunk, &cells)?;
            first += chunk.count();
        }
        Ok(grid)
    }

    /// Writes a PNG file with a pixel for each cell, row 0 at the top.
    ///
    /// `u8` and `u16` are written as they are: one is grey, two are grey with alpha, three RGB and four RGBA.
    /// Arrays of floats are the same in 16 bits, clamped to between 0 and 1. Other single numbers are coloured with
    /// viridis, from the least finite cell to the greatest. A NaN is black. Other arrays are an error, and so is
    /// the ending of another format. The file is replaced whole, or not at all.
    pub fn save_png(&self, path: impl AsRef<Path>) -> Result<()> {
        let (path, shape) = (path.as_ref(), self.shape());
        if self.device().ranks().is_some() {
            return shares::save_whole(self, path, &|whole| whole.save_png(path));
        }
        ending::allow(path, "png", "a PNG picture")?;
        let colours = colours(&cell_type::<T>(), shape).map_err(writing(path))?;
        save(path, T::TYPE, bytemuck::cast_slice(&self.to_vec()?), colours, shape)
    }
}

/// The number that stands for full brightness in such cells.
fn white(cell: &CellType) -> io::Result<f64> {
    match (cell.number, cell.lengths.iter().product()) {
        (Type::U8, ..=4_usize) => Ok(u8::MAX.into()),
        (Type::U16, ..=4) => Ok(u16::MAX.into()),
        (Type::F32 | Type::F64, ..=4) => Ok(1.0),
        _ => Err(invalid(format!("a pixel is one to four `u8`, `u16`, `f32` or `f64`, not `{}`", cell.name))),
    }
}

/// A decoded file, with no palette and at least 8 bits to a sample.
struct Picture {
    shape: [usize; 2],
    channels: usize,
    has_16_bits: bool,
    samples: Vec<u8>,
}

impl Picture {
    fn decode(path: &Path) -> io::Result<Picture> {
        let explain = |error| match error {
            DecodingError::IoError(error) if error.kind() == ErrorKind::UnexpectedEof => {
                invalid("it is cut short, or is no PNG file")
            }
            DecodingError::IoError(error) => error,
            other => invalid(format!("it is damaged, or is no PNG file: {other}")),
        };
        let mut decoder = png::Decoder::new(BufReader::new(File::open(path)?));
        decoder.set_transformations(Transformations::EXPAND);
        let mut reader = decoder.read_info().map_err(explain)?;
        let (width, height) = reader.info().size();
        let samples = reader.output_buffer_size().and_then(|bytes| bytemuck::try_zeroed_vec(bytes).ok());
        let mut samples =
            samples.ok_or_else(|| invalid(format!("its {width} x {height} pixels do not fit in memory")))?;
        let frame = reader.next_frame(&mut samples).map_err(explain)?;
        Ok(Picture {
            shape: [frame.height as usize, frame.width as usize],
            channels: frame.color_type.samples(),
            has_16_bits: frame.bit_depth == BitDepth::Sixteen,
            samples,
        })
    }

    /// Fills `cells` from pixel `first` on. A cell is so many numbers of a type, with that white.
    fn convert(&self, first: usize, (ty, count, white): (Type, usize, f64), cells: &mut [u8]) {
        let full = if self.has_16_bits { u16::MAX.into() } else { u8::MAX.into() };
        for (pixel, cell) in (first..).zip(cells.chunks_exact_mut(count * ty.size())) {
            let sample = |channel: usize| match (self.has_16_bits, pixel * self.channels + channel) {
                (true, at) => f64::from(u16::from_be_bytes([self.samples[2 * at], self.samples[2 * at + 1]])),
                (false, at) => f64::from(self.samples[at]),
            };
            let [red, green, blue] = if self.channels < 3 { [sample(0); 3] } else { [0, 1, 2].map(sample) };
            let alpha = if self.channels.is_multiple_of(2) { sample(self.channels - 1) } else { full };
            // In whole numbers, so that grey stays what it is.
            let grey = (299.0 * red + 587.0 * green + 114.0 * blue) / 1000.0;
            let channels = if count < 3 { [grey, alpha, 0.0, 0.0] } else { [red, green, blue, alpha] };
            for (position, channel) in channels[..count].iter().enumerate() {
                let scaled = channel * white / full;
                Value::F64(if ty.is_float() { scaled } else { scaled.round() }).cast(ty).store(cell, position);
            }
        }
    }
}

/// How cells become pixels.
#[derive(Clone, Copy)]
enum Colours {
    /// Each of a cell's numbers is a channel, in which this number is white.
    Own(ColorType, f64),
    Viridis,
}

fn colours(cell: &CellType, shape: [usize; 2]) -> io::Result<Colours> {
    if shape.iter().any(|side| !(1..=LONGEST_SIDE).contains(side)) {
        return Err(invalid(format!("a picture has 1 to {LONGEST_SIDE} rows and columns, and the grid has {shape:?}")));
    }
    let kinds = [ColorType::Grayscale, ColorType::GrayscaleAlpha, ColorType::Rgb, ColorType::Rgba];
    match cell.lengths.iter().product::<usize>() {
        1 if !matches!(cell.number, Type::U8 | Type::U16) => Ok(Colours::Viridis),
        channels => white(cell).map(|white| Colours::Own(kinds[channels - 1], white)),
    }
}

fn save(path: &Path, ty: Type, cells: &[u8], colours: Colours, shape: [usize; 2]) -> Result<()> {
    let (samples, format) = match colours {
        Colours::Viridis => (Cow::Owned(viridis(ty, cells)), (ColorType::Rgb, BitDepth::Eight)),
        Colours::Own(kind, _) if ty == Type::U8 => (Cow::Borrowed(cells), (kind, BitDepth::Eight)),
        Colours::Own(kind, white) => {
            // The cast clamps, and makes 0 of a NaN.
            let sample = |x: f64| ((x * (f64::from(u16::MAX) / white)).round() as u16).to_be_bytes();
            (numbers(ty, cells).flat_map(sample).collect(), (kind, BitDepth::Sixteen))
        }
    };
    draft::replace(path, |file| encode(&samples, format, shape, file).map_err(writing(path)))
}

fn numbers(ty: Type, bytes: &[u8]) -> impl Iterator<Item = f64> {
    bytes.chunks_exact(ty.size()).map(move |number| Value::load(ty, number, 0).as_f64())
}

/// Three bytes for each of the numbers of `ty` in `bytes`.
fn viridis(ty: Type, bytes: &[u8]) -> Vec<u8> {
    let finite = numbers(ty, bytes).filter(|x| x.is_finite());
    let (least, greatest) = finite.fold((f64::MAX, f64::MIN), |(low, high), x| (low.min(x), high.max(x)));
    // Halved, so that the difference of any two finite numbers is finite.
    let span = (greatest / 2.0 - least / 2.0).max(f64::MIN_POSITIVE);
    let colour = |x: f64| match x.is_nan() {
        true => [0; 3],
        false => colorous::VIRIDIS.eval_continuous(((x / 2.0 - least / 2.0) / span).clamp(0.0, 1.0)).into_array(),
    };
    numbers(ty, bytes).flat_map(colour).collect()
}

fn encode(
    samples: &[u8],
    (kind, depth): (ColorType, BitDepth),
    [height, width]: [usize; 2],
    file: &File,
) -> io::Result<()> {
    let mut file = BufWriter::new(file);
    let mut encoder = png::Encoder::new(&mut file, width as u32, height as u32);
    encoder.set_color(kind);
    encoder.set_depth(depth);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(samples)?;
    writer.finish()?;
    file.flush()
}
