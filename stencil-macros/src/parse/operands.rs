//! Keeps each `$e:expr` of a `macro_rules!` macro one operand.
//!
//! Rust marks one with invisible brackets, and ignores those in what a procedural macro returns. In host code,
//! `$e * 2` with `1 + 2` for `$e` would then be 5.

use super::tokens::is_punct;
use crate::limits;
use proc_macro2::{Delimiter, Group, Spacing, Span, TokenStream, TokenTree};
use syn::Expr;

/// `input`, which lies within `depth` brackets, with parentheses for the invisible brackets that group an operand.
pub fn parenthesise(depth: usize, input: TokenStream) -> TokenStream {
    let tokens: Vec<TokenTree> = input.into_iter().collect();
    let rewritten = tokens.iter().enumerate().map(|(position, token)| match token {
        TokenTree::Group(group) if depth < limits::NESTING => {
            let (before, after) = (tokens[..position].last(), tokens.get(position + 1));
            // Lints see that the parentheses are a macro's.
            let (delimiter, span) = match group.delimiter() == Delimiter::None && may_come_apart(group, before, after) {
                true => (Delimiter::Parenthesis, Span::call_site().located_at(group.span())),
                false => (group.delimiter(), group.span()),
            };
            let mut rewritten = Group::new(delimiter, parenthesise(depth + 1, group.stream()));
            rewritten.set_span(span);
            rewritten.into()
        }
        other => other.clone(),
    });
    rewritten.collect()
}

fn may_come_apart(operand: &Group, before: Option<&TokenTree>, after: Option<&TokenTree>) -> bool {
    let is_separator = |token: Option<&TokenTree>| token.is_none_or(|it| is_punct(it, ',') || is_punct(it, ';'));
    let is_postfix = match after {
        Some(TokenTree::Punct(punct)) => {
            punct.as_char() == '?' || (punct.as_char(), punct.spacing()) == ('.', Spacing::Alone)
        }
        Some(TokenTree::Group(group)) => matches!(group.delimiter(), Delimiter::Bracket | Delimiter::Parenthesis),
        _ => false,
    };
    match syn::parse2(operand.stream()) {
        Ok(Expr::Binary(_) | Expr::Cast(_) | Expr::Range(_) | Expr::Closure(_)) => {
            !(is_separator(before) && is_separator(after))
        }
        Ok(Expr::Unary(_) | Expr::Reference(_) | Expr::Lit(_)) => is_postfix,
        _ => false,
    }
}
