//! Undoes the parser's marks, so that messages quote what the user wrote.

use proc_macro2::{Group, TokenStream, TokenTree};

/// `tokens` with `[a, b]` for each `[#[subscripts] (a, b)]`.
pub fn removed(tokens: TokenStream) -> TokenStream {
    let tokens: Vec<TokenTree> = tokens.into_iter().collect();
    if let [TokenTree::Punct(_), TokenTree::Group(mark), TokenTree::Group(list)] = &tokens[..]
        && tokens[0].to_string() == "#"
        && mark.stream().to_string() == "subscripts"
    {
        return removed(list.stream());
    }
    let within = |token| match token {
        TokenTree::Group(group) => Group::new(group.delimiter(), removed(group.stream())).into(),
        other => other,
    };
    tokens.into_iter().map(within).collect()
}
