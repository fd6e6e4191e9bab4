//! An error as bytes, for the other ranks.

use crate::error::Error;
use std::ffi::OsStr;
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// The errors that are a message and nothing else.
const PLAIN_ERRORS: [fn(String) -> Error; 9] = [
    Error::Device,
    Error::Shape,
    Error::OutOfBounds,
    Error::ZeroDivisor,
    Error::Assertion,
    Error::Argument,
    Error::MixedDevices,
    Error::OutOfMemory,
    Error::Distribution,
];

/// The variant, the path or the name in it, the position of its cause in [`kinds`], and the message.
type Told = (usize, Vec<u8>, usize, String);

/// Every kind of a file's error. Some cannot be named, but the system's codes lead to them.
fn kinds() -> impl Iterator<Item = ErrorKind> {
    let own = [ErrorKind::Other, ErrorKind::InvalidData, ErrorKind::UnexpectedEof, ErrorKind::WriteZero];
    own.into_iter().chain((1..256).map(|code| io::Error::from_raw_os_error(code).kind()))
}

pub(super) fn encode(error: &Error) -> Vec<u8> {
    let is_alike =
        |make: &fn(String) -> Error| std::mem::discriminant(&make(String::new())) == std::mem::discriminant(error);
    let of_file = |variant: usize, path: &Path, cause: &io::Error| {
        let kind = kinds().position(|kind| kind == cause.kind()).unwrap_or(0);
        (PLAIN_ERRORS.len() + variant, path.as_os_str().as_bytes().to_vec(), kind, cause.to_string())
    };
    let told: Told = match error {
        Error::Read { path, cause } => of_file(0, path, cause),
        Error::Write { path, cause } => of_file(1, path, cause),
        Error::NoDevice { name, reason } => (PLAIN_ERRORS.len() + 2, name.clone().into(), 0, reason.clone()),
        _ => (PLAIN_ERRORS.iter().position(is_alike).unwrap_or(0), Vec::new(), 0, error.to_string()),
    };
    postcard::to_stdvec(&told).expect("it is plain data")
}

pub(super) fn decode(bytes: &[u8], rank: usize) -> Error {
    let (variant, name, kind, message): Told = postcard::from_bytes(bytes).expect("the ranks run one program");
    let (name, message) = (OsStr::from_bytes(&name), format!("on rank {rank}: {message}"));
    let cause = |message| io::Error::new(kinds().nth(kind).unwrap_or(ErrorKind::Other), message);
    match variant.checked_sub(PLAIN_ERRORS.len()) {
        None => PLAIN_ERRORS[variant](message),
        Some(0) => Error::Read { path: name.into(), cause: cause(message) },
        Some(1) => Error::Write { path: name.into(), cause: cause(message) },
        Some(_) => Error::NoDevice { name: name.to_string_lossy().into(), reason: message },
    }
}
