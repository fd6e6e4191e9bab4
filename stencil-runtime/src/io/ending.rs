//! The endings of file names. Other programs trust them, so a file is never saved under that of another format.

use super::{invalid, writing};
use crate::error::Result;
use std::path::Path;

/// Those of the formats that arrays and pictures are commonly kept in.
const KNOWN: &str = "avif bmp csv exr fits gif grib gz h5 hdf hdf5 heic jld2 jpeg jpg json mat mp4 nc nc4 nii npy npz \
                     parquet pdf pgm pickle pkl png ppm pt pvd safetensors segy sgy svg tga tif tiff tsv txt vti vtk \
                     vtp vtr vts vtu webp xdmf xlsx xml zarr zip";

/// Whether `path` has this ending, in either case.
pub(super) fn is(path: &Path, ending: &str) -> bool {
    path.extension().is_some_and(|own| own.eq_ignore_ascii_case(ending))
}

/// Refuses the ending of any format but one's `own`. A name such as `state.0001` promises none.
pub(super) fn allow(path: &Path, own: &str, format: &str) -> Result<()> {
    match KNOWN.split(' ').find(|&ending| ending != own && is(path, ending)) {
        Some(other) => refuse(path, format!("`.{other}` is the ending of another format; {format} ends in `.{own}`")),
        None => Ok(()),
    }
}

pub(super) fn refuse(path: &Path, problem: impl Into<String>) -> Result<()> {
    Err(writing(path)(invalid(problem)))
}
