//! Mistakes in a program, gathered so that independent ones are reported together.

use crate::marks;
use proc_macro2::{Span, TokenStream};
use quote::ToTokens;
use std::collections::HashSet;
use std::fmt::Display;

/// The user's tokens that an error points at.
pub type Source<'a> = &'a dyn ToTokens;

/// Says that a mistake is already among the [`Errors`], so what depends on it stays silent.
#[derive(Clone, Copy, Debug)]
pub struct Reported;

pub type Fallible<T> = Result<T, Reported>;

#[derive(Default)]
pub struct Errors(Vec<syn::Error>);

impl Errors {
    /// A mistake that a parser found, with its way out.
    pub fn push(&mut self, error: impl Into<syn::Error>, help: impl Display) -> Reported {
        let advised = |error: syn::Error| syn::Error::new(error.span(), format!("{error}\nhelp: {help}"));
        self.0.extend(error.into().into_iter().map(advised));
        Reported
    }

    /// Stable Rust gives macros no help channel, so the way out is a line of the message.
    pub fn advise(&mut self, at: Source, message: impl Display, help: impl Display) -> Reported {
        self.0.push(syn::Error::new_spanned(at, format!("{message}\nhelp: {help}")));
        Reported
    }

    /// Fails with this mistake.
    pub fn refuse<T>(&mut self, at: Source, message: impl Display, help: impl Display) -> Fallible<T> {
        Err(self.advise(at, message, help))
    }

    /// The line and the message of the first mistake, without its way out.
    pub fn first(&self) -> Option<(u32, String)> {
        let error = self.0.first()?;
        Some((line_of(error.span()), error.to_string().lines().next()?.to_owned()))
    }

    pub fn append(&mut self, others: Errors) {
        self.0.extend(others.0);
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    /// Each mistake once, though inlining may have met it many times.
    pub fn into_compile_errors(self) -> TokenStream {
        let mut seen = HashSet::new();
        let distinct = self.0.into_iter().filter(|error| seen.insert(format!("{:?} {error}", error.span())));
        distinct.map(syn::Error::into_compile_error).collect()
    }
}

/// Like `collect`, but goes on after a failure, so that the later items are looked at too.
pub fn all<T>(results: impl IntoIterator<Item = Fallible<T>>) -> Fallible<Vec<T>> {
    results.into_iter().collect::<Vec<_>>().into_iter().collect()
}

/// Like [`all`], for checks that give nothing.
pub fn each(results: impl IntoIterator<Item = Fallible<()>>) -> Fallible<()> {
    all(results).map(drop)
}

/// The user's tokens, for a message.
pub fn text(source: Source) -> String {
    let tight = [(" . ", "."), (" :: ", "::"), (" (", "("), (" [", "[")];
    tight
        .iter()
        .fold(marks::removed(source.to_token_stream()).to_string(), |text, (spaced, tight)| text.replace(spaced, tight))
}

/// The one of the `known` names that `name` is most likely a misspelling of.
pub fn nearest<'k>(name: &str, known: impl Iterator<Item = &'k str>) -> Option<&'k str> {
    let most_edits = name.chars().count() / 3;
    let edits = |other: &str| strsim::osa_distance(&name.to_lowercase(), &other.to_lowercase());
    let near =
        known.map(|other| (edits(other), other)).filter(|&(edits, other)| edits <= most_edits.max(1) && other != name);
    near.min_by_key(|&(edits, _)| edits).map(|(_, other)| other)
}

/// "1 axis", "2 axes".
pub fn counted(count: usize, one: &str, many: &str) -> String {
    format!("{count} {}", if count == 1 { one } else { many })
}

/// The line on which the user's tokens begin.
pub fn line(source: Source) -> u32 {
    source.to_token_stream().into_iter().next().map_or(0, |first| line_of(first.span()))
}

/// Only rustc knows lines, so in this crate's own tests each is 0.
fn line_of(span: Span) -> u32 {
    if proc_macro::is_available() { span.unwrap().line() as u32 } else { 0 }
}
