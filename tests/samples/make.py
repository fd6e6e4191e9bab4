"""Writes the sample files beside it with NumPy, Pillow and PyPNG, and reads back the two that `save_vtk` wrote.

pip install numpy pillow pypng vtk && python tests/samples/make.py
"""

import os

import numpy as np
import png
from PIL import Image
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkIOLegacy import vtkStructuredPointsReader
from vtkmodules.vtkIOXML import vtkXMLImageDataReader

os.chdir(os.path.dirname(os.path.abspath(__file__)))


def write_arrays() -> None:
    count = np.arange(24).reshape(2, 3, 4)
    values = count - 5.0
    arrays = {name: values.astype(name) for name in ["f8", "f4", "f2", "i1", "i4"]} | {
        "fortran": np.asfortranarray(values),
        "big_endian": values.astype(">f8"),
        "fortran_big_i2": np.asfortranarray(values.astype(">i2")),
        "u1": (11 * count).astype("u1"),
        "bool": count % 2 == 1,
        "i8": np.array([-(2**62), 7], "i8"),
        "f2_extremes": np.array([65504, 2.0**-24, 1 / 3, -np.inf], "f2"),
        "empty": np.zeros((0, 5)),
        "complex": np.array([1j]),
        "records": np.zeros(1, [("größe", "f8")]),
    }
    for name, array in arrays.items():
        np.save(name, array)
    for major in [2, 3]:
        with open(f"format_{major}.npy", "wb") as file:
            np.lib.format.write_array(file, values, version=(major, 0))
    np.savez("archive", np.zeros(1))


def write_pictures() -> None:
    n = np.arange(45).reshape(5, 9)
    rgba = np.stack([5 * n, 255 - n, n % 2 * 200, 3 * n], axis=-1)
    for name, channels in {"grey": 0, "grey_alpha": [0, 3], "rgb": [0, 1, 2], "rgba": [0, 1, 2, 3]}.items():
        Image.fromarray(rgba[..., channels].astype("u1")).save(f"{name}.png")
    # Pillow writes few of these.
    for name, samples, options in [
        ("grey_2_bits", n % 4, {"greyscale": True, "bitdepth": 2}),
        ("grey_16_bits", 1001 * n, {"greyscale": True, "bitdepth": 16}),
        ("rgba_16_bits", 257 * rgba, {"greyscale": False, "alpha": True, "bitdepth": 16}),
        ("interlaced", rgba[..., :3], {"greyscale": False, "interlace": True}),
        ("palette", n, {"palette": rgba.reshape(-1, 4)[:, :3].tolist()}),
        ("palette_alpha", n, {"palette": rgba.reshape(-1, 4).tolist()}),
    ]:
        with open(f"{name}.png", "wb") as file:
            png.Writer(9, 5, **options).write(file, samples.reshape(5, -1).tolist())


def check_images() -> None:
    for name, reader in [("image.vti", vtkXMLImageDataReader()), ("image.vtk", vtkStructuredPointsReader())]:
        reader.SetFileName(name)
        reader.Update()
        image = reader.GetOutput()
        values = vtk_to_numpy(image.GetPointData().GetArray("values"))
        assert image.GetDimensions() == (4, 3, 2), name
        assert values.dtype == np.float32 and values.tolist() == [[n, -0.5] for n in range(24)], name


write_arrays()
write_pictures()
check_images()
