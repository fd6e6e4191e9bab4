//! Mistakes in a program, gathered so that independent ones are reported together.

use proc_macro2::TokenStream;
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
    pub fn push(&mut self, error: impl Into<syn::Error>) -> Reported {
        self.0.extend(error.into());
        Reported
    }

    pub fn report(&mut self, at: Source, message: impl Display) -> Reported {
        self.push(syn::Error::new_spanned(at, message))
    }

    /// Stable Rust gives macros no help channel, so the way out is a line of the message.
    pub fn advise(&mut self, at: Source, message: impl Display, help: impl Display) -> Reported {
        self.report(at, format!("{message}\nhelp: {help}"))
    }

    /// Refuses a part of the language that is not built; `what` is in the plural.
    pub fn unsupported(&mut self, at: Source, what: impl Display) -> Reported {
        self.report(at, format!("{what} are not supported yet"))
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

/// The user's tokens, for a message.
pub fn text(source: Source) -> String {
    let tight = [(" . ", "."), (" :: ", "::"), (" (", "("), (" [", "[")];
    tight.iter().fold(source.to_token_stream().to_string(), |text, (spaced, tight)| text.replace(spaced, tight))
}

/// "1 axis", "2 axes".
pub fn counted(count: usize, one: &str, many: &str) -> String {
    format!("{count} {}", if count == 1 { one } else { many })
}
