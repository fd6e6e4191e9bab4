//! The grids of the random scripts, which hold Rust's own floats.

/// A script cannot fail.
pub type Result<T> = std::result::Result<T, std::convert::Infallible>;

/// A grid of two axes.
#[derive(Clone, Debug)]
pub struct Plane {
    /// Its rows and columns.
    pub shape: [i64; 2],
    /// In row-major order.
    pub cells: Vec<f64>,
}

impl Plane {
    pub(crate) fn points(&self) -> impl Iterator<Item = (i64, i64)> + use<> {
        let [rows, columns] = self.shape;
        (0..rows).flat_map(move |i| (0..columns).map(move |j| (i, j)))
    }

    pub(crate) fn like(&self, cell: impl Fn(i64, i64) -> f64) -> Plane {
        Plane { shape: self.shape, cells: self.points().map(|(i, j)| cell(i, j)).collect() }
    }

    pub(crate) fn at(&self, i: i64, j: i64) -> f64 {
        self.cells[(i * self.shape[1] + j) as usize]
    }

    pub(crate) fn set(&mut self, i: i64, j: i64, value: f64) {
        self.cells[(i * self.shape[1] + j) as usize] = value;
    }

    pub(crate) fn wrapped(&self, i: i64, j: i64) -> f64 {
        self.at(i.rem_euclid(self.shape[0]), j.rem_euclid(self.shape[1]))
    }

    pub(crate) fn clamped(&self, i: i64, j: i64) -> f64 {
        self.at(i.clamp(0, self.shape[0] - 1), j.clamp(0, self.shape[1] - 1))
    }
}
