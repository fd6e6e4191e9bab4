//! Lends a grid's memory to the user's own CUDA kernels.

use super::{Element, Grid};
use crate::backend::cuda::Buffer;
use crate::device::AnyGrid;
use crate::error::{Error, Result};

/// Where the cells of a grid on a CUDA device are, from [`Grid::cuda_cells`].
///
/// The addresses hold while this lives, and no longer: a program may move a grid to another buffer. Dropping it
/// waits for all work in the device's primary context, so that later calls see what your kernels wrote.
pub struct CudaCells<'a> {
    buffers: Vec<&'a Buffer>,
    pitch: usize,
}

impl<T: Element, const RANK: usize> Grid<T, RANK> {
    /// The grid's memory, for your own kernels. It belongs to the device's primary context, which is the one
    /// that `cust::context::Context::new` gives, and which this call makes current on this thread.
    ///
    /// ```no_run
    /// # use stencil_runtime::{Device, Grid};
    /// let mut u: Grid<f32, 2> = Grid::zeros(&Device::open("cuda")?, [480, 640])?;
    /// let cells = u.cuda_cells()?;
    /// let first = cust::memory::DevicePointer::<f32>::from_raw(cells.address(0));
    /// // Launch with `first` and `cells.pitch()`: cell `[i, j]` is `first[i * pitch + j]`.
    /// # Ok::<(), stencil_runtime::Error>(())
    /// ```
    pub fn cuda_cells(&mut self) -> Result<CudaCells<'_>> {
        self.components.iter_mut().for_each(AnyGrid::mark_written);
        CudaCells::of(&self.components)
    }
}

impl<'a> CudaCells<'a> {
    fn of(components: &'a [AnyGrid]) -> Result<CudaCells<'a>> {
        let (device, pitch) = (components[0].device(), components[0].layout().pitch());
        let buffers: Option<Vec<&Buffer>> =
            components.iter().map(|grid| Ok(grid.buffer()?.allocation().downcast_ref())).collect::<Result<_>>()?;
        let buffers = buffers
            .ok_or_else(|| Error::Argument(format!("the grid is on {}, which is not a CUDA device", device.name())))?;
        let settled = device.engine().finish().and_then(|()| buffers[0].settle());
        settled.map_err(|failure| device.executor().error("a grid could not be lent", failure))?;
        Ok(CudaCells { buffers, pitch })
    }

    /// The device address of the first cell. Each component of an array has a buffer of its own, numbered in
    /// row-major order; a grid of numbers has only component 0.
    ///
    /// # Panics
    /// If there is no such component.
    pub fn address(&self, component: usize) -> u64 {
        self.buffers[component].address(0)
    }

    /// The numbers, not bytes, from the start of one row to the start of the next. No other axis is padded.
    pub fn pitch(&self) -> usize {
        self.pitch
    }
}

impl Drop for CudaCells<'_> {
    fn drop(&mut self) {
        // A kernel's fault stays with the context, so the next call reports it.
        let _ = self.buffers[0].settle();
    }
}

#[cfg(test)]
mod tests {
    use crate::{Device, Error, Grid};

    #[test]
    fn a_grid_on_the_cpu_has_no_cuda_address() {
        let mut grid: Grid<f32, 1> = Grid::zeros(&Device::open("cpu").unwrap(), [4]).unwrap();
        assert!(matches!(grid.cuda_cells(), Err(Error::Argument(text)) if text.contains("not a CUDA device")));
    }

    mod cuda_device {
        use super::*;
        use cust::prelude::{Module, Stream, StreamFlags, launch};

        #[test]
        #[ignore = "needs an NVIDIA GPU"]
        fn a_users_kernel_reads_and_writes_a_grid() -> Result<(), Box<dyn std::error::Error>> {
            use cust::device::DeviceAttribute::{ComputeCapabilityMajor, ComputeCapabilityMinor};
            const SOURCE: &str = r#"extern "C" __global__ void add(int* to, const int* from, size_t pitch) {
                to[blockIdx.x * pitch + threadIdx.x] += from[blockIdx.x * pitch + threadIdx.x];
            }"#;
            let _context = cust::quick_init()?;
            let gpu = cust::device::Device::get_device(0)?;
            let architecture =
                10 * gpu.get_attribute(ComputeCapabilityMajor)? + gpu.get_attribute(ComputeCapabilityMinor)?;
            let module =
                Module::from_cubin(crate::backend::cuda::compile_cuda(SOURCE, architecture as u32)?.image, &[])?;
            let stream = Stream::new(StreamFlags::DEFAULT, None)?;

            let mut grid = Grid::from_fn(&Device::open("cuda")?, [2, 3], |[i, j]| [10 * i as i32, j as i32])?;
            let cells = grid.cuda_cells()?;
            // SAFETY: the arguments are the kernel's, and it stays inside two rows of three cells.
            unsafe { launch!(module.add<<<2, 3, 0, stream>>>(cells.address(0), cells.address(1), cells.pitch())) }?;
            drop(cells);
            assert_eq!(grid.to_vec()?, [[0, 0], [1, 1], [2, 2], [10, 0], [11, 1], [12, 2]]);
            Ok(())
        }
    }
}
