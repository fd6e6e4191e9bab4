//! Results of other programs: PolyBench/C 4.2.1, Rodinia 2.0.1 and SciPy 1.17.
//!
//! The data is not in the repository. `STENCIL_REFERENCE` names a folder with a folder of `.npy` files for each case.

use std::env;
use std::fs::File;
use std::io::BufReader;
use std::path::PathBuf;

use stencil_runtime::{Device, Grid, Result, stencil};
use stencil_tests::on_every_device;

/// The files of one case, and the device that it runs on.
struct Case<'a> {
    folder: PathBuf,
    device: &'a Device,
}

impl<'a> Case<'a> {
    fn open(name: &str, device: &'a Device) -> Case<'a> {
        let root = env::var_os("STENCIL_REFERENCE").expect("STENCIL_REFERENCE must name the folder of reference data");
        Case { folder: PathBuf::from(root).join(name), device }
    }

    fn read<const RANK: usize>(&self, name: &str) -> ([usize; RANK], Vec<f64>) {
        let path = self.folder.join(name).with_extension("npy");
        let file = File::open(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
        let array = npyz::NpyFile::new(BufReader::new(file)).unwrap();
        assert_eq!(array.order(), npyz::Order::C);
        let shape: [u64; RANK] = array.shape().try_into().unwrap();
        (shape.map(|length| length as usize), array.into_vec().unwrap())
    }

    fn input<const RANK: usize>(&self, name: &str) -> Result<Grid<f64, RANK>> {
        let (shape, values) = self.read(&format!("in_{name}"));
        Grid::from_vec(self.device, shape, values)
    }

    /// Every cell must be within the absolute `tolerance`.
    fn compare<const RANK: usize>(&self, name: &str, grid: &Grid<f64, RANK>, tolerance: f64) -> Result<()> {
        let (shape, expected) = self.read(&format!("out_{name}"));
        assert_eq!(grid.shape(), shape);
        for (cell, (got, wanted)) in grid.to_vec()?.into_iter().zip(expected).enumerate() {
            assert!((got - wanted).abs() <= tolerance, "cell {cell} of {name} is {got}, not {wanted}");
        }
        Ok(())
    }
}

stencil! {
    fn jacobi_1d(a: &mut Grid<f64, 1>, b: &mut Grid<f64, 1>, steps: usize) -> Result<()> {
        for _ in 0..steps {
            forall i in a.interior(1) {
                b = 0.33333 * (a[i - 1] + a + a[i + 1]);
                a = 0.33333 * (b[i - 1] + b + b[i + 1]);
            }
        }
        Ok(())
    }

    fn jacobi_2d(a: &mut Grid<f64, 2>, b: &mut Grid<f64, 2>, steps: usize) -> Result<()> {
        for _ in 0..steps {
            forall (i, j) in a.interior(1) {
                b = 0.2 * (a + a[i, j - 1] + a[i, j + 1] + a[i + 1, j] + a[i - 1, j]);
                a = 0.2 * (b + b[i, j - 1] + b[i, j + 1] + b[i + 1, j] + b[i - 1, j]);
            }
        }
        Ok(())
    }

    #[point]
    fn curvature(behind: f64, here: f64, ahead: f64) -> f64 {
        ahead - 2.0 * here + behind
    }

    fn heat_3d(a: &mut Grid<f64, 3>, b: &mut Grid<f64, 3>, steps: usize) -> Result<()> {
        for _ in 0..steps {
            forall (i, j, k) in a.interior(1) {
                b = 0.125 * curvature(a[i - 1, j, k], a, a[i + 1, j, k])
                    + 0.125 * curvature(a[i, j - 1, k], a, a[i, j + 1, k])
                    + 0.125 * curvature(a[i, j, k - 1], a, a[i, j, k + 1])
                    + a;
                a = 0.125 * curvature(b[i - 1, j, k], b, b[i + 1, j, k])
                    + 0.125 * curvature(b[i, j - 1, k], b, b[i, j + 1, k])
                    + 0.125 * curvature(b[i, j, k - 1], b, b[i, j, k + 1])
                    + b;
            }
        }
        Ok(())
    }

    fn fdtd_2d(
        ex: &mut Grid<f64, 2>,
        ey: &mut Grid<f64, 2>,
        hz: &mut Grid<f64, 2>,
        source: &Grid<f64, 1>,
    ) -> Result<()> {
        let [n, m] = hz.shape();
        let [steps] = source.shape();
        for t in 0..steps {
            forall j in 0..m { ey[0, j] = source[t]; }
            forall (i, j) in (1..n, 0..m) { ey -= 0.5 * (hz - hz[i - 1, j]); }
            forall (i, j) in (0..n, 1..m) { ex -= 0.5 * (hz - hz[i, j - 1]); }
            forall (i, j) in (0..n - 1, 0..m - 1) { hz -= 0.7 * (ex[i, j + 1] - ex + ey[i + 1, j] - ey); }
        }
        Ok(())
    }

    const THICKNESS: f64 = 0.0005;
    const CONDUCTIVITY: f64 = 100.0;
    const HEAT_CAPACITY: f64 = 0.5 * 1.75e6 * THICKNESS;
    const AMBIENT: f64 = 80.0;

    fn hotspot(#[boundary(clamp)] t: &mut Grid<f64, 2>, power: &Grid<f64, 2>, steps: usize) -> Result<()> {
        let [height, width] = t.shape().map(|cells| 0.016 / cells as f64);
        let r0: f64 = height / (2.0 * CONDUCTIVITY * THICKNESS * width);
        let r1: f64 = width / (2.0 * CONDUCTIVITY * THICKNESS * height);
        let rz: f64 = THICKNESS / (CONDUCTIVITY * height * width);
        let rate: f64 = 0.001 / (3e6 / HEAT_CAPACITY) / (HEAT_CAPACITY * height * width);
        for _ in 0..steps {
            forall (i, j) in t {
                let vertical = curvature(t[i - 1, j], t, t[i + 1, j]) / r0;
                let horizontal = curvature(t[i, j - 1], t, t[i, j + 1]) / r1;
                t += rate * (power + vertical + horizontal + (AMBIENT - t) / rz);
            }
        }
        Ok(())
    }
}

fn polybench_jacobi_1d(device: &Device) -> Result<()> {
    let case = Case::open("polybench-jacobi-1d", device);
    let (mut a, mut b) = (case.input("A")?, case.input("B")?);
    jacobi_1d(&mut a, &mut b, 10)?;
    case.compare("A", &a, 1e-13)?;
    case.compare("B", &b, 1e-13)
}

fn polybench_jacobi_2d(device: &Device) -> Result<()> {
    let case = Case::open("polybench-jacobi-2d", device);
    let (mut a, mut b) = (case.input("A")?, case.input("B")?);
    jacobi_2d(&mut a, &mut b, 5)?;
    case.compare("A", &a, 1e-13)?;
    case.compare("B", &b, 1e-13)
}

fn polybench_heat_3d(device: &Device) -> Result<()> {
    let case = Case::open("polybench-heat-3d", device);
    let mut a = case.input("A")?;
    let mut b = a.try_clone()?;
    heat_3d(&mut a, &mut b, 4)?;
    case.compare("A", &a, 1e-13)?;
    case.compare("B", &b, 1e-13)
}

fn polybench_fdtd_2d(device: &Device) -> Result<()> {
    let case = Case::open("polybench-fdtd-2d", device);
    let (mut ex, mut ey, mut hz) = (case.input("ex")?, case.input("ey")?, case.input("hz")?);
    fdtd_2d(&mut ex, &mut ey, &mut hz, &case.input("s")?)?;
    case.compare("ex", &ex, 1e-12)?;
    case.compare("ey", &ey, 1e-12)?;
    case.compare("hz", &hz, 1e-12)
}

fn rodinia_hotspot(device: &Device) -> Result<()> {
    let case = Case::open("rodinia-hotspot", device);
    let mut temperature = case.input("T")?;
    hotspot(&mut temperature, &case.input("P")?, 60)?;
    case.compare("T", &temperature, 1e-11)
}

/// A case of `scipy.ndimage.correlate`: its mode, and the rule that means the same.
macro_rules! correlation {
    ($name:ident, $mode:literal, $($rule:tt)+) => {
        fn $name(device: &Device) -> Result<()> {
            stencil! {
                fn correlate(
                    #[boundary($($rule)+)] x: &Grid<f64, 2>,
                    w: [[f64; 5]; 5],
                    y: &mut Grid<f64, 2>,
                ) -> Result<()> {
                    forall (i, j) in y {
                        let mut sum = 0.0;
                        for di in -2..=2 {
                            for dj in -2..=2 {
                                sum += w[di + 2][dj + 2] * x[i + di, j + dj];
                            }
                        }
                        y = sum;
                    }
                    Ok(())
                }
            }
            let case = Case::open(concat!("scipy-correlate-", $mode), device);
            let (x, (_, weights)) = (case.input("X")?, case.read::<2>("in_W"));
            let mut y = Grid::zeros(device, x.shape())?;
            correlate(&x, weights.as_chunks().0.try_into().unwrap(), &mut y)?;
            case.compare("Y", &y, 1e-13)
        }
    };
}

correlation!(scipy_correlate_constant, "constant", constant(0.75));
correlation!(scipy_correlate_mirror, "mirror", mirror);
correlation!(scipy_correlate_nearest, "nearest", clamp);
correlation!(scipy_correlate_reflect, "reflect", reflect);
correlation!(scipy_correlate_wrap, "wrap", periodic);

macro_rules! tests {
    ($($case:ident),* $(,)?) => {
        mod agrees_with {$(
            #[test]
            #[ignore = "needs STENCIL_REFERENCE"]
            fn $case() {
                super::on_every_device(super::$case);
            }
        )*}
    };
}

tests!(
    polybench_jacobi_1d,
    polybench_jacobi_2d,
    polybench_heat_3d,
    polybench_fdtd_2d,
    rodinia_hotspot,
    scipy_correlate_constant,
    scipy_correlate_mirror,
    scipy_correlate_nearest,
    scipy_correlate_reflect,
    scipy_correlate_wrap,
);
