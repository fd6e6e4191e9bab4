//! VTK image files, which ParaView opens.

use super::{draft, ending, for_each_chunk, invalid, shares, writing};
use crate::device::AnyGrid;
use crate::error::Result;
use crate::grid::{Element, Grid};
use std::io::Write;
use std::path::Path;
use stencil_ir::Type;

impl<T: Element, const RANK: usize> Grid<T, RANK> {
    /// Writes a VTK image, for ParaView: in the XML format if `path` ends in `.vti`, and in the legacy one if it ends
    /// in `.vtk`. Another ending is an error.
    ///
    /// Each cell is a point of the array `values`, with a spacing of 1. The grid's last axis is x, and it has
    /// at most three. The file is replaced whole, or not at all.
    pub fn save_vtk(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        if self.device().ranks().is_some() {
            return shares::save_whole(self, path, &|whole| save(&whole.components, path));
        }
        save(&self.components, path)
    }
}

struct Image {
    /// The points along x, y and z.
    lengths: [usize; 3],
    number: Type,
    components: usize,
}

fn save(components: &[AnyGrid], path: &Path) -> Result<()> {
    let is_legacy = ending::is(path, "vtk");
    if !is_legacy && !ending::is(path, "vti") {
        return ending::refuse(path, "a VTK image ends in `.vti`, or in `.vtk` for the legacy format");
    }
    let (shape, number) = (components[0].layout().shape(), components[0].layout().ty());
    if shape.len() > 3 || shape.iter().any(|length| !(1..=i32::MAX as usize).contains(length)) {
        let problem = format!("a VTK image has up to 3 axes of 1 to {} points, and the grid has {shape:?}", i32::MAX);
        return Err(writing(path)(invalid(problem)));
    }
    let lengths = std::array::from_fn(|axis| shape.iter().rev().nth(axis).copied().unwrap_or(1));
    let image = Image { lengths, number, components: components.len() };
    let (head, tail) = if is_legacy { image.legacy() } else { image.xml() };
    draft::replace(path, |mut file| {
        file.write_all(&head).map_err(writing(path))?;
        for_each_chunk(components, |_, cells| {
            if is_legacy {
                // That format is always big-endian.
                cells.chunks_exact_mut(number.size()).for_each(<[u8]>::reverse);
            }
            file.write_all(cells).map_err(writing(path))
        })?;
        file.write_all(tail.as_bytes()).map_err(writing(path))
    })
}

impl Image {
    fn points(&self) -> usize {
        self.lengths.iter().product()
    }

    /// The type's name in the XML format, and in the legacy one.
    fn type_names(&self) -> (&'static str, &'static str) {
        match self.number {
            Type::Bool | Type::U8 => ("UInt8", "unsigned_char"),
            Type::U16 => ("UInt16", "unsigned_short"),
            Type::U32 => ("UInt32", "unsigned_int"),
            Type::I32 => ("Int32", "int"),
            Type::I64 => ("Int64", "vtktypeint64"),
            Type::F32 => ("Float32", "float"),
            Type::F64 => ("Float64", "double"),
        }
    }

    /// What stands before the numbers, and what after.
    fn xml(&self) -> (Vec<u8>, &'static str) {
        let ([x, y, z], (ty, _), components) =
            (self.lengths.map(|length| length - 1), self.type_names(), self.components);
        let text = format!(
            r#"<?xml version="1.0"?>
<VTKFile type="ImageData" version="1.0" byte_order="LittleEndian" header_type="UInt64">
  <ImageData WholeExtent="0 {x} 0 {y} 0 {z}" Origin="0 0 0" Spacing="1 1 1">
    <Piece Extent="0 {x} 0 {y} 0 {z}">
      <PointData Scalars="values">
        <DataArray type="{ty}" Name="values" NumberOfComponents="{components}" format="appended" offset="0"/>
      </PointData>
    </Piece>
  </ImageData>
  <AppendedData encoding="raw">
_"#
        );
        let bytes = (self.points() * components * self.number.size()) as u64;
        ([text.as_bytes(), &bytes.to_le_bytes()].concat(), "\n  </AppendedData>\n</VTKFile>\n")
    }

    /// Like [`Image::xml`].
    fn legacy(&self) -> (Vec<u8>, &'static str) {
        let ([x, y, z], (_, ty), points) = (self.lengths, self.type_names(), self.points());
        let text = format!(
            "# vtk DataFile Version 3.0\nstencil!\nBINARY\nDATASET STRUCTURED_POINTS\nDIMENSIONS {x} {y} {z}\n\
             ORIGIN 0 0 0\nSPACING 1 1 1\nPOINT_DATA {points}\nFIELD FieldData 1\nvalues {} {points} {ty}\n",
            self.components
        );
        (text.into_bytes(), "\n")
    }
}
