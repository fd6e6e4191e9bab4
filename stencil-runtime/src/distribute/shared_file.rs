//! A file that all ranks write at once, through MPI-IO.
//!
//! A network file system caches whole pages, so plain writes from two machines to one page can undo each other. MPI-IO
//! knows each file system's way around that, such as locks on NFS.

use mpi::ffi;
use mpi::raw::AsRaw;
use mpi::topology::SimpleCommunicator;
use std::ffi::{CString, c_int};
use std::fs::File;
use std::io::{self, ErrorKind};
use std::mem::MaybeUninit;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

pub(super) struct SharedFile(ffi::MPI_File);

impl SharedFile {
    /// Has `write` fill the file at `path`, which this rank has opened as `file`. All `ranks` call this together.
    pub fn write<R>(
        ranks: &SimpleCommunicator,
        (path, file): (&Path, &File),
        write: impl FnOnce(&SharedFile) -> R,
    ) -> io::Result<R> {
        // MPI takes what stands before a colon for the name of a file system.
        let name = match path.as_os_str().as_bytes() {
            name if name.contains(&b':') => CString::new(format!("/proc/self/fd/{}", file.as_raw_fd()))?,
            name => CString::new(name)?,
        };
        let mode = ffi::MPI_MODE_WRONLY as c_int;
        // SAFETY: the name is a C string, and the handle is used only once it is open and until it is closed.
        unsafe {
            let mut shared = SharedFile(ffi::RSMPI_FILE_NULL);
            check(ffi::MPI_File_open(ranks.as_raw(), name.as_ptr(), mode, ffi::RSMPI_INFO_NULL, &mut shared.0))?;
            let written = write(&shared);
            let codes = [ffi::MPI_File_sync(shared.0), ffi::MPI_File_close(&mut shared.0)];
            codes.into_iter().try_for_each(check).map(|()| written)
        }
    }

    pub fn write_at(&self, position: u64, bytes: &[u8]) -> io::Result<()> {
        let (position, length) = (position as ffi::MPI_Offset, c_int::try_from(bytes.len()).map_err(io::Error::other)?);
        let (mut status, mut written) = (MaybeUninit::zeroed(), 0);
        // SAFETY: the file is open, `bytes` has that length, and the status is read only after a write has set it.
        unsafe {
            let (from, ty) = (bytes.as_ptr().cast(), ffi::RSMPI_UINT8_T);
            check(ffi::MPI_File_write_at(self.0, position, from, length, ty, status.as_mut_ptr()))?;
            check(ffi::MPI_Get_count(status.as_ptr(), ty, &mut written))?;
        }
        if written == length { Ok(()) } else { Err(ErrorKind::WriteZero.into()) }
    }
}

/// The error that a function's `code` stands for, if any.
fn check(code: c_int) -> io::Result<()> {
    if code == ffi::MPI_SUCCESS as c_int {
        return Ok(());
    }
    let (mut class, mut text, mut length) = (0, [0_u8; ffi::MPI_MAX_ERROR_STRING as usize], 0);
    // SAFETY: `text` has room for the longest message.
    unsafe {
        ffi::MPI_Error_class(code, &mut class);
        ffi::MPI_Error_string(code, text.as_mut_ptr().cast(), &mut length);
    }
    let kinds = [
        (ffi::MPI_ERR_NO_SPACE as c_int, ErrorKind::StorageFull),
        (ffi::MPI_ERR_QUOTA as c_int, ErrorKind::QuotaExceeded),
        (ffi::MPI_ERR_ACCESS as c_int, ErrorKind::PermissionDenied),
        (ffi::MPI_ERR_READ_ONLY as c_int, ErrorKind::ReadOnlyFilesystem),
        (ffi::MPI_ERR_NO_SUCH_FILE as c_int, ErrorKind::NotFound),
    ];
    let kind = kinds.into_iter().find(|&(known, _)| known == class).map_or(ErrorKind::Other, |(_, kind)| kind);
    Err(io::Error::new(kind, String::from_utf8_lossy(&text[..length as usize])))
}
