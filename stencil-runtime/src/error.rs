//! What can go wrong.

use std::path::PathBuf;
use std::{fmt, io};
use stencil_ir::{Mistake, Violation};

/// The result of a program, or of an operation on a grid or a device.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed. The message names the program, the grid and the numbers involved.
///
/// A segment that fails leaves the grids as it found them, unless the error is [`Error::Device`] or [`Error::Stopped`],
/// or its message says that they may be partly updated.
#[derive(thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A grid's shape does not suit its use, or is too large to address.
    #[error("{0}")]
    Shape(String),
    /// A write is outside a grid, or a read is and no boundary rule covers it.
    #[error("{0}")]
    OutOfBounds(String),
    /// An integer divisor is zero.
    #[error("{0}")]
    ZeroDivisor(String),
    /// An `assert!` in a body does not hold at some cell.
    #[error("{0}")]
    Assertion(String),
    /// A host value is one that the program cannot take.
    #[error("{0}")]
    Argument(String),
    /// The grids of one segment are on different devices.
    #[error("{0}")]
    MixedDevices(String),
    /// The device or the host has too little memory, or a limit on all buffers or on one would be passed.
    #[error("{0}")]
    OutOfMemory(String),
    /// The device that was asked for is missing.
    #[error("cannot open the device `{name}`: {reason}")]
    NoDevice {
        /// The name that was asked for.
        name: String,
        /// Why there is no such device.
        reason: String,
    },
    /// A device's driver or compiler failed.
    #[error("{0}")]
    Device(String),
    /// A program cannot be divided among the ranks of a distributed device, or they are not making the same call.
    #[error("{0}")]
    Distribution(String),
    /// A time loop was stopped by the callback of [`Progress::watch`](crate::Progress::watch). Its grids are as these
    /// `steps` left them, and nothing after it has run.
    #[error("`{program}` was stopped after {steps} steps")]
    Stopped {
        /// The name of the program that the loop is in.
        program: String,
        /// Those that this run of the loop had made.
        steps: u64,
    },
    /// A file could not be read, or does not hold what was asked for.
    #[error("cannot read `{}`: {cause}", path.display())]
    Read {
        /// The file.
        path: PathBuf,
        /// The system's error, or one of the kind `InvalidData` that says what is wrong with the contents.
        cause: io::Error,
    },
    /// A file could not be written. What had its name before is as it was.
    #[error("cannot write `{}`: {cause}", path.display())]
    Write {
        /// The file.
        path: PathBuf,
        /// The system's error, or one of the kind `InvalidData` that says why the format cannot hold the grid.
        cause: io::Error,
    },
}

/// The same as `Display`, because this is what `main` and `unwrap` print.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Error {
    pub(crate) fn refusal(Violation { mistake, message }: Violation) -> Error {
        match mistake {
            Mistake::Shape => Error::Shape(message),
            Mistake::OutOfBounds => Error::OutOfBounds(message),
            Mistake::ZeroDivisor => Error::ZeroDivisor(message),
            Mistake::Assertion => Error::Assertion(message),
            Mistake::Argument => Error::Argument(message),
        }
    }
}

/// Why a device could not do what it was asked.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Failure {
    #[error("out of memory")]
    OutOfMemory,
    /// The device has the memory, but gives one buffer at most so many bytes.
    #[error("the driver allows at most {0} bytes in one buffer (CL_DEVICE_MAX_MEM_ALLOC_SIZE)")]
    #[cfg(feature = "opencl")]
    BufferTooLarge(u64),
    /// The driver's or the compiler's own words.
    #[error("{0}")]
    #[cfg(feature = "gpu")]
    Other(String),
}

impl Failure {
    /// The same, of work that may be half done. It is then no lack of memory, after which the grids are as they were.
    pub fn late(self) -> Failure {
        #[cfg(feature = "gpu")]
        return Failure::Other(self.to_string());
        #[cfg(not(feature = "gpu"))]
        self
    }
}
