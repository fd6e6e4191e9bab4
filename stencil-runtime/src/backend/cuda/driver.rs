//! What cust leaves to its user: the current context, and the results of raw calls.

use std::ffi::CStr;
use std::ops::Deref;
use std::ptr;
use std::sync::Arc;

use cust::context::{Context, CurrentContext};
use cust::error::CudaError;
use cust::sys::{self, CUresult};

use crate::error::Failure;

impl From<CudaError> for Failure {
    fn from(error: CudaError) -> Failure {
        match error {
            CudaError::OutOfMemory => Failure::OutOfMemory,
            // Its `Display` asks the driver, and panics in `format!` if that fails.
            other => Failure::Other(format!("CUDA reports {other:?}")),
        }
    }
}

/// The result of a call in [`sys`].
pub(super) fn check(call: &str, result: CUresult) -> Result<(), Failure> {
    match result {
        CUresult::CUDA_SUCCESS => Ok(()),
        CUresult::CUDA_ERROR_OUT_OF_MEMORY => Err(Failure::OutOfMemory),
        CUresult::CUDA_ERROR_STUB_LIBRARY => {
            Err(Failure::Other("there is no NVIDIA driver: the libcuda on the library path is only a stub".into()))
        }
        _ => Err(Failure::Other(format!("{call} failed: {}", describe(result)))),
    }
}

/// Asks the driver, which knows codes that are newer than cust.
fn describe(result: CUresult) -> String {
    let mut text = ptr::null();
    // SAFETY: the driver leaves `text` null or points it to a static C string.
    let words = unsafe {
        sys::cuGetErrorString(result, &mut text);
        (!text.is_null()).then(|| CStr::from_ptr(text))
    };
    format!("{} (error {})", words.unwrap_or(c"unknown").to_string_lossy(), result as u32)
}

/// A resource that keeps its context alive, and may be dropped on any thread.
pub(super) struct InContext<T> {
    // Dropped before the context.
    resource: T,
    context: Arc<Context>,
}

impl<T> InContext<T> {
    pub fn new(resource: T, context: &Arc<Context>) -> Self {
        InContext { resource, context: Arc::clone(context) }
    }

    /// Makes the context current on this thread.
    pub fn make_current(&self) -> Result<(), Failure> {
        Ok(CurrentContext::set_current(&*self.context)?)
    }

    /// The same, and waits for the work of all its streams.
    pub fn settle(&self) -> Result<(), Failure> {
        self.make_current()?;
        Ok(CurrentContext::synchronize()?)
    }
}

impl<T> Deref for InContext<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.resource
    }
}

impl<T> Drop for InContext<T> {
    fn drop(&mut self) {
        // Queued work may still use the resource.
        let _ = self.settle();
    }
}
