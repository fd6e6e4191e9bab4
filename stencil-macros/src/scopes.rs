//! Names in nested scopes, told apart as Rust does.
//!
//! A variable that a `macro_rules!` macro declares is another than its caller's of the same spelling.

use crate::error::{Source, text};
use proc_macro2::{Span, TokenStream, TokenTree};
use std::collections::HashMap;
use std::fmt;
use syn::Ident;
use syn::ext::IdentExt;

/// The macro expansion that a token comes from.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Hygiene(String);

impl Hygiene {
    /// Stable Rust cannot compare spans. Moved to one place, they print alike if and only if they resolve alike.
    fn of(name: &Ident) -> Hygiene {
        Hygiene(format!("{:?}", Span::call_site().resolved_at(name.span())))
    }
}

/// Tokens of the user's. Two with one key have the same meaning in one scope.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Key {
    text: String,
    names: Vec<Hygiene>,
}

impl Key {
    pub fn of(source: Source) -> Key {
        let names = names_among(source.to_token_stream()).iter().map(Hygiene::of).collect();
        Key { text: text(source).replace("r#", ""), names }
    }

    /// The key of something that the user has no name for.
    pub fn made_up(text: String) -> Key {
        Key { text, names: Vec::new() }
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// The names among some tokens, but for those of fields and methods.
pub fn names_among(tokens: TokenStream) -> Vec<Ident> {
    let mut dots = 0;
    let names = tokens.into_iter().flat_map(|token| {
        let is_member = dots == 1;
        dots = if matches!(&token, TokenTree::Punct(punct) if punct.as_char() == '.') { dots + 1 } else { 0 };
        match token {
            TokenTree::Ident(name) if !is_member => vec![name],
            TokenTree::Group(group) => names_among(group.stream()),
            _ => Vec::new(),
        }
    });
    names.collect()
}

/// What each name stands for. A later declaration shadows an earlier one until its scope is left.
#[derive(Clone)]
pub struct Scopes<T> {
    /// An item has no hygiene: every token sees it.
    meanings: HashMap<String, Vec<(Option<Hygiene>, T)>>,
    declared: Vec<String>,
}

/// Where a scope began.
#[must_use]
pub struct Mark(usize);

impl<T> Default for Scopes<T> {
    fn default() -> Self {
        Scopes { meanings: HashMap::new(), declared: Vec::new() }
    }
}

impl<T> Scopes<T> {
    pub fn declare_variable(&mut self, name: &Ident, meaning: T) {
        self.declare(name, Some(Hygiene::of(name)), meaning);
    }

    pub fn declare_item(&mut self, name: &Ident, meaning: T) {
        self.declare(name, None, meaning);
    }

    fn declare(&mut self, name: &Ident, hygiene: Option<Hygiene>, meaning: T) {
        let name = name.unraw().to_string();
        self.meanings.entry(name.clone()).or_default().push((hygiene, meaning));
        self.declared.push(name);
    }

    pub fn get(&self, name: &Ident) -> Option<&T> {
        let mut latest_first = self.meanings.get(&name.unraw().to_string())?.iter().rev();
        let seen = latest_first.find(|(hygiene, _)| hygiene.as_ref().is_none_or(|own| *own == Hygiene::of(name)));
        seen.map(|(_, meaning)| meaning)
    }

    /// The names that are in scope, the latest first.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.declared.iter().rev().map(String::as_str)
    }

    pub fn enter(&self) -> Mark {
        Mark(self.declared.len())
    }

    pub fn leave(&mut self, mark: Mark) {
        for name in self.declared.drain(mark.0..) {
            self.meanings.get_mut(&name).and_then(Vec::pop);
        }
    }
}
