//! The variables that an expansion has for itself.

use proc_macro2::Span;
use quote::format_ident;
use syn::Ident;

/// A variable that the user's code can neither see nor shadow.
pub fn hidden(name: &str) -> Ident {
    format_ident!("__stencil_{name}", span = Span::mixed_site())
}

/// The variable that holds the number of a boundary rule.
pub fn saved_number(serial: usize) -> Ident {
    hidden(&format!("boundary_{serial}"))
}

/// The host values that give a time loop's counter: its first value, and what each step adds.
pub fn progression() -> [Ident; 2] {
    ["first", "stride"].map(hidden)
}
