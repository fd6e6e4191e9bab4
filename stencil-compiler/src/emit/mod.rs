//! Printers of source code.

pub mod rust;
