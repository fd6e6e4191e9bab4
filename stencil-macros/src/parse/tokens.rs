//! Rewrites what `syn` would reject, keeping every span.
//!
//! `forall PAT in` becomes `#[forall] for PAT in`, likewise `sweep`, and a postfix `[a, b]` becomes
//! `[#[subscripts] (a, b)]`. The arguments of macros are left alone.

use crate::error::Errors;
use crate::limits;
use proc_macro2::{Delimiter, Group, Ident, TokenStream, TokenTree};
use quote::{ToTokens, quote_spanned};

pub fn rewrite(input: TokenStream, errors: &mut Errors) -> TokenStream {
    rewrite_at(0, input, errors)
}

fn rewrite_at(depth: usize, input: TokenStream, errors: &mut Errors) -> TokenStream {
    let tokens: Vec<TokenTree> = input.into_iter().collect();
    let mut output = Vec::with_capacity(tokens.len());
    for (position, token) in tokens.iter().enumerate() {
        let (before, after) = (&tokens[..position], &tokens[position + 1..]);
        match token {
            TokenTree::Ident(word) if begins_loop(before, word, after) => {
                output.extend(quote_spanned!(word.span()=> #[#word] for));
            }
            TokenTree::Group(group) if !ends_in_macro_name(before) => {
                let mut inner = if depth < limits::NESTING {
                    rewrite_at(depth + 1, group.stream(), errors)
                } else {
                    let message = format!("brackets are nested more than {} deep", limits::NESTING);
                    errors.push(syn::Error::new(group.span_open(), message), "name a part with `let`");
                    quote_spanned!(group.span()=> ::core::unreachable!())
                };
                if is_subscript_list(group) && ends_in_operand(before) {
                    inner = quote_spanned!(group.span()=> #[subscripts] (#inner));
                }
                let mut rewritten = Group::new(group.delimiter(), inner);
                rewritten.set_span(group.span());
                output.push(rewritten.into());
            }
            _ => output.push(token.clone()),
        }
    }
    output.into_iter().collect()
}

fn begins_loop(before: &[TokenTree], word: &Ident, after: &[TokenTree]) -> bool {
    let is_word = |token: &TokenTree, word: &str| matches!(token, TokenTree::Ident(ident) if ident == word);
    (word == "forall" || word == "sweep")
        && after.get(1).is_some_and(|token| is_word(token, "in"))
        && !before.last().is_some_and(|token| is_word(token, "for"))
}

pub(super) fn is_punct(token: &TokenTree, character: char) -> bool {
    matches!(token, TokenTree::Punct(punct) if punct.as_char() == character)
}

fn is_name(token: &TokenTree) -> bool {
    matches!(token, TokenTree::Ident(word) if syn::parse2::<Ident>(word.to_token_stream()).is_ok())
}

pub(super) fn ends_in_macro_name(tokens: &[TokenTree]) -> bool {
    match tokens {
        [.., name, bang] if is_punct(bang, '!') => is_name(name),
        [.., TokenTree::Ident(word), bang, _] => word == "macro_rules" && is_punct(bang, '!'),
        _ => false,
    }
}

fn ends_in_operand(tokens: &[TokenTree]) -> bool {
    match tokens {
        // A lifetime, or an attribute.
        [.., sigil, _] if is_punct(sigil, '\'') || is_punct(sigil, '#') => false,
        [.., TokenTree::Group(group)] => group.delimiter() != Delimiter::Brace,
        [.., last] => is_name(last),
        [] => false,
    }
}

fn is_subscript_list(group: &Group) -> bool {
    let has = |character| group.stream().into_iter().any(|token| is_punct(&token, character));
    group.delimiter() == Delimiter::Bracket && has(',') && !has(';')
}

#[cfg(test)]
mod tests {
    use super::*;
    use quote::quote;

    fn rewritten(input: TokenStream) -> String {
        rewrite(input, &mut Errors::default()).to_string()
    }

    #[test]
    fn loops_and_subscripts_are_marked() {
        let marked = quote!(
            #[forall]
            for (i, j) in u {
                u[#[subscripts]
                (i, j)] = w[0][1];
            }
        );
        assert_eq!(rewritten(quote!(forall (i, j) in u { u[i, j] = w[0][1]; })), marked.to_string());
    }

    #[test]
    fn plain_rust_is_left_alone() {
        let rust = quote! {
            fn f<'a>(grids: &'a [Grid<f64, 2>], more: &mut [Grid<f64, 2>]) {
                let [forall, sweep] = [1, 2];
                for x in [forall, sweep] { other!(u[i, j]); }
                return #[cfg(all())] [3, 4];
            }
        };
        assert_eq!(rewritten(rust.clone()), rust.to_string());
    }
}
