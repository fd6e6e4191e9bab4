//! Kernels, as the back ends see them.

mod limits;

pub use limits::{Dialect, Limits};

use serde::{Deserialize, Serialize};

/// Kernels that are compiled together.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Module {
    /// CUDA C or OpenCL C, complete in itself.
    pub source: String,
    /// The kernels in it.
    pub entries: Vec<Entry>,
}

/// One kernel of a [`Module`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Entry {
    /// Its name in the source.
    pub name: String,
    /// The local memory of a group. CUDA takes this size at launch; OpenCL C declares it.
    pub local_bytes: usize,
}
