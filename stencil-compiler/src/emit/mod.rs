//! Printers of source code.

pub mod c;
pub mod rust;
