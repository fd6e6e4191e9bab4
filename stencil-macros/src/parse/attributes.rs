//! The language's attributes. Each is taken off its item, as Rust does not know them.

use super::forms;
use crate::error::{Errors, Fallible, all, counted};
use darling::FromMeta;
use darling::util::{Flag, PathList};
use quote::ToTokens;
use stencil_ir::{Rule, Subnormals};
use syn::punctuated::Punctuated;
use syn::{Attribute, Expr, Ident, Token};

/// Whether one of `attributes` is called `name`.
pub fn has(attributes: &[Attribute], name: &str) -> bool {
    attributes.iter().any(|attribute| attribute.path().is_ident(name))
}

/// Whether they derive the trait called `name`.
pub fn derives(attributes: &[Attribute], name: &str) -> bool {
    let lists =
        attributes.iter().filter(|it| it.path().is_ident("derive")).flat_map(|it| PathList::from_meta(&it.meta));
    lists.into_iter().any(|paths| paths.iter().filter_map(|path| path.segments.last()).any(|last| last.ident == name))
}

/// Removes the attribute called `name`.
pub fn take(attributes: &mut Vec<Attribute>, name: &str, errors: &mut Errors) -> Option<Attribute> {
    let mut taken = attributes.extract_if(.., |attribute| attribute.path().is_ident(name));
    let first = taken.next();
    for repeated in taken {
        errors.advise(&repeated, format!("`#[{name}]` is given twice"), "remove one");
    }
    first
}

/// Whether an attribute changes nothing that code does, and so may be dropped with it.
pub fn is_inert(attribute: &Attribute) -> bool {
    ["allow", "expect", "doc", "inline", "must_use"].iter().any(|name| attribute.path().is_ident(name))
}

/// Removes an attribute that takes no arguments, and says whether it was there.
pub fn take_flag(attributes: &mut Vec<Attribute>, name: &str, errors: &mut Errors) -> bool {
    let Some(attribute) = take(attributes, name, errors) else { return false };
    if let Err(error) = Flag::from_meta(&attribute.meta) {
        errors.push(error, format!("write just `#[{name}]`"));
    }
    true
}

/// Removes `#[reuse(off)]`, and says whether it was there.
pub fn take_reuse_off(attributes: &mut Vec<Attribute>, errors: &mut Errors) -> bool {
    let Some(attribute) = take(attributes, "reuse", errors) else { return false };
    if !attribute.parse_args::<Ident>().is_ok_and(|setting| setting == "off") {
        errors.advise(&attribute, "expected `#[reuse(off)]`", "reuse is on without the attribute");
    }
    true
}

/// Removes `#[subnormals(flush)]`, and gives the mode with or without it.
pub fn take_subnormals(attributes: &mut Vec<Attribute>, errors: &mut Errors) -> Subnormals {
    let Some(attribute) = take(attributes, "subnormals", errors) else { return Subnormals::Keep };
    if !attribute.parse_args::<Ident>().is_ok_and(|setting| setting == "flush") {
        let help = "without the attribute, subnormal numbers are kept as IEEE 754 says";
        errors.advise(&attribute, "expected `#[subnormals(flush)]`", help);
    }
    Subnormals::Flush
}

/// Removes `#[kernels(NAME)]`, and gives the name.
pub fn take_kernels(attributes: &mut Vec<Attribute>, errors: &mut Errors) -> Option<Ident> {
    let attribute = take(attributes, "kernels", errors)?;
    let name = PathList::from_meta(&attribute.meta).ok().and_then(|paths| match &paths[..] {
        // Parsed again, because a path in an attribute may be a keyword.
        [path] => syn::parse2(path.to_token_stream()).ok(),
        _ => None,
    });
    if name.is_none() {
        errors.advise(&attribute, "expected the name of one static", "write it as in `#[kernels(HEAT)]`");
    }
    name
}

/// The arguments of `#[boundary(..)]`: one for each axis, or one for all.
pub fn boundary_arguments(attribute: &Attribute, errors: &mut Errors) -> Fallible<Punctuated<Expr, Token![,]>> {
    let help = "list the rules in parentheses, as in `#[boundary(periodic, clamp)]`";
    attribute.parse_args_with(Punctuated::parse_terminated).map_err(|error| errors.push(error, help))
}

/// The rules of the low and the high side of an axis. Each side has one, or one for each of so many `components`.
pub fn axis_rules<'a>(axis: &'a Expr, components: usize, errors: &mut Errors) -> Fallible<[Vec<Rule<&'a Expr>>; 2]> {
    let Expr::Tuple(sides) = axis else { return side(axis, components, errors).map(|both| [both.clone(), both]) };
    match <[_; 2]>::try_from(all(sides.elems.iter().map(|it| side(it, components, errors)))?) {
        Ok([low, high]) if matches!(low[0], Rule::Periodic) == matches!(high[0], Rule::Periodic) => Ok([low, high]),
        Ok(_) => {
            let help = "write `periodic` once, for the whole axis";
            errors.refuse(axis, "an axis is `periodic` on both sides or on neither", help)
        }
        _ => errors.refuse(axis, "an axis has two sides", "write `(low, high)`, or one rule for both"),
    }
}

fn side<'a>(side: &'a Expr, components: usize, errors: &mut Errors) -> Fallible<Vec<Rule<&'a Expr>>> {
    let Expr::Array(list) = side else { return Ok(vec![rule(side, errors)?]) };
    if list.elems.len() != components {
        let (has, given) = (counted(components, "component", "components"), list.elems.len());
        let help = "give one rule for all components, or a list with one for each";
        return errors.refuse(side, format!("a cell has {has}, but there are rules for {given}"), help);
    }
    all(list.elems.iter().map(|written| match rule(written, errors)? {
        Rule::None | Rule::Periodic => {
            errors.refuse(written, "this rule holds for all components or for none", "write it in place of the list")
        }
        own => Ok(own),
    }))
}

fn rule<'a>(expr: &'a Expr, errors: &mut Errors) -> Fallible<Rule<&'a Expr>> {
    let (name, numbers) = match forms::unwrapped(expr) {
        Expr::Call(call) => (forms::name(&call.func), call.args.iter().collect()),
        plain => (forms::name(plain), Vec::new()),
    };
    let name = name.map(Ident::to_string).unwrap_or_default();
    let rules = "the rules are `periodic`, `clamp`, `reflect`, `mirror`, `constant(x)`, `odd_reflect(x)`, \
                 `odd_mirror(x)` and `none`";
    match (name.as_str(), &numbers[..]) {
        ("none", []) => Ok(Rule::None),
        ("periodic", []) => Ok(Rule::Periodic),
        ("clamp", []) => Ok(Rule::Clamp),
        ("reflect", []) => Ok(Rule::Reflect),
        ("mirror", []) => Ok(Rule::Mirror),
        ("constant", &[x]) => Ok(Rule::Constant(x)),
        ("odd_reflect", &[x]) => Ok(Rule::OddReflect(x)),
        ("odd_mirror", &[x]) => Ok(Rule::OddMirror(x)),
        ("constant" | "odd_reflect" | "odd_mirror", _) => {
            errors.refuse(expr, format!("`{name}` takes one number"), format!("write it as in `{name}(0.0)`"))
        }
        ("none" | "periodic" | "clamp" | "reflect" | "mirror", _) => {
            errors.refuse(expr, format!("`{name}` takes no number"), format!("write just `{name}`"))
        }
        _ => errors.refuse(expr, "unknown boundary rule", rules),
    }
}
