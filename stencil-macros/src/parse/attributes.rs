//! The language's attributes. Each is taken off its item, as Rust does not know them.

use super::forms;
use crate::error::{Errors, Fallible, all};
use darling::FromMeta;
use darling::util::{Flag, PathList};
use quote::ToTokens;
use stencil_ir::Rule;
use syn::punctuated::Punctuated;
use syn::{Attribute, Expr, Ident, Token};

/// Whether one of `attributes` is called `name`.
pub fn has(attributes: &[Attribute], name: &str) -> bool {
    attributes.iter().any(|attribute| attribute.path().is_ident(name))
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
    attribute
        .parse_args_with(Punctuated::parse_terminated)
        .map_err(|error| errors.push(error, "list the rules in parentheses, as in `#[boundary(periodic, clamp)]`"))
}

/// The rules of the low and the high side of an axis.
pub fn axis_rules<'a>(axis: &'a Expr, errors: &mut Errors) -> Fallible<[Rule<&'a Expr>; 2]> {
    let Expr::Tuple(sides) = axis else { return Ok([rule(axis, errors)?; 2]) };
    match all(sides.elems.iter().map(|side| rule(side, errors)))?[..] {
        [low, high] if matches!(low, Rule::Periodic) == matches!(high, Rule::Periodic) => Ok([low, high]),
        [_, _] => Err(errors.advise(
            axis,
            "an axis is `periodic` on both sides or on neither",
            "write `periodic` once, for the whole axis",
        )),
        _ => Err(errors.advise(axis, "an axis has two sides", "write `(low, high)`, or one rule for both")),
    }
}

#[derive(FromMeta)]
#[darling(rename_all = "snake_case")]
enum RuleName {
    None,
    Periodic,
    Clamp,
    Reflect,
    Mirror,
    Constant,
    OddReflect,
    OddMirror,
}

fn rule<'a>(expr: &'a Expr, errors: &mut Errors) -> Fallible<Rule<&'a Expr>> {
    let (name, numbers) = match forms::unwrapped(expr) {
        Expr::Call(call) => (forms::name(&call.func), call.args.iter().collect()),
        plain => (forms::name(plain), Vec::new()),
    };
    let Some((name, known)) = name.and_then(|name| Some((name, RuleName::from_string(&name.to_string()).ok()?))) else {
        let rules = "the rules are `periodic`, `clamp`, `reflect`, `mirror`, `constant(x)`, `odd_reflect(x)`, \
                     `odd_mirror(x)` and `none`";
        return Err(errors.advise(expr, "unknown boundary rule", rules));
    };
    match (known, &numbers[..]) {
        (RuleName::None, []) => Ok(Rule::None),
        (RuleName::Periodic, []) => Ok(Rule::Periodic),
        (RuleName::Clamp, []) => Ok(Rule::Clamp),
        (RuleName::Reflect, []) => Ok(Rule::Reflect),
        (RuleName::Mirror, []) => Ok(Rule::Mirror),
        (RuleName::Constant, &[x]) => Ok(Rule::Constant(x)),
        (RuleName::OddReflect, &[x]) => Ok(Rule::OddReflect(x)),
        (RuleName::OddMirror, &[x]) => Ok(Rule::OddMirror(x)),
        (RuleName::Constant | RuleName::OddReflect | RuleName::OddMirror, _) => {
            Err(errors.advise(expr, format!("`{name}` takes one number"), format!("write it as in `{name}(0.0)`")))
        }
        _ => Err(errors.advise(expr, format!("`{name}` takes no number"), format!("write just `{name}`"))),
    }
}
