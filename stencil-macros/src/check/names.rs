//! What the names in a body stand for.

use super::classes::{Class, Origin};
use super::ir::{Grid, HostNumber, Kind, Points};
use super::types::Ty;
use super::{Checked, Checker};
use crate::error::{Fallible, Reported, Source, nearest, text};
use crate::host::{Binding, HostType, Known, Number, Place, RuleNumber, constants};
use crate::parse::forms;
use crate::scopes::Key;
use crate::tree::Tree;
use proc_macro2::TokenStream;
use quote::ToTokens;
use stencil_ir::Value;
use syn::{Expr, ExprPath};

const KNOWN_LENGTH: &str =
    "use an array whose length is a constant of this block, or a grid, or read the number before the loop";
const TYPED_LET: &str =
    "give it a typed `let` before the loop, as in `let x: f64 = ..;` or `let g: &Grid<f64, 2> = ..;`";

impl<'a> Checker<'a, '_> {
    pub(super) fn path(&mut self, expr: &'a Expr, path: &'a ExprPath) -> Checked<'a> {
        if let Some((value, number)) = constants::of_standard_library(&path.path) {
            return Ok((Kind::Constant(Tree::Leaf(value)), self.types.number(number.into())));
        }
        if let Some((ty, discriminant)) = self.scope.variant(expr) {
            return Ok((Kind::Constant(Tree::Leaf(Value::I32(discriminant))), self.types.import(&ty).ok_or(Reported)?));
        }
        let Some(name) = forms::name(expr) else { return self.outsider(path) };
        if let Some(local) = self.locals.get(name) {
            let ty = local.ty.clone()?;
            // Like the host's, a `usize` counter loses its sign only in the expressions that wrap.
            let is_size =
                matches!(ty, Ty::Number(ty) if Some(ty) == self.counter && self.types.origin(ty) == Origin::Size);
            return Ok((Kind::Local(local.id), if is_size { self.types.number(Number::Size.into()) } else { ty }));
        }
        match self.scope.values.get(name) {
            Some(Binding::Constant(ty, value)) => {
                Ok((Kind::Constant(value.clone()), self.types.import(ty).ok_or(Reported)?))
            }
            Some(Binding::Variable(ty) | Binding::Bounded(ty, _)) => self.value_at(expr, Place::of(name), ty),
            Some(Binding::Point(_)) => {
                let help = format!("write `{name}(..)`");
                self.errors.refuse(name, format!("`{name}` is a function, and must be called"), help)
            }
            Some(Binding::Broken) => Err(Reported),
            Some(Binding::Foreign) => Ok(self.imported(path)),
            None => self.outsider(path),
        }
    }

    /// The value of `expr`, which is a `place` of the host.
    pub(super) fn value_at(&mut self, expr: &'a Expr, place: Place, ty: &HostType) -> Checked<'a> {
        if self.is_grid(expr) {
            return self.read(expr);
        }
        let captured = self.capture(&place, ty);
        self.reads.push(place);
        captured.map(|(numbers, ty)| (Kind::Host(numbers), ty))
    }

    /// A name that the macro has not met, which only a constant or a static from outside the block can have.
    fn outsider(&mut self, path: &'a ExprPath) -> Checked<'a> {
        let last = path.path.segments.last().map(|last| last.ident.to_string()).unwrap_or_default();
        if last.chars().any(char::is_lowercase) {
            return Err(self.refuse_unknown(path, "value"));
        }
        Ok(self.imported(path))
    }

    /// Rust supplies it, and verifies its type.
    fn imported(&mut self, path: &'a ExprPath) -> (Kind<'a>, Ty) {
        let ty = self.types.fresh(Class::ANY);
        self.outsiders.push((path, ty));
        self.mention(path);
        let number = HostNumber { tokens: path.to_token_stream(), key: Key::of(path), ty, is_converted: false };
        (Kind::Host(Tree::Leaf(number)), Ty::Number(ty))
    }

    /// Says that no `what` has this name, and suggests the nearest that is known.
    pub(super) fn refuse_unknown(&mut self, name: Source, what: &str) -> Reported {
        let spelling = text(name);
        let help = match nearest(&spelling, self.locals.names().chain(self.scope.values.names())) {
            Some(known) => format!("did you mean `{known}`?"),
            None => "declare it as a parameter, or with a `let` before its use".to_owned(),
        };
        self.errors.advise(name, format!("cannot find {what} `{spelling}` in this scope"), help)
    }

    /// The numbers of a host variable.
    pub(super) fn capture(&mut self, name: &Place, host: &HostType) -> Fallible<(Tree<HostNumber>, Ty)> {
        let key = Key::of(name);
        if let Some(captured) = self.captures.get(&key) {
            return Ok(captured.clone());
        }
        let ty = self.types.import(host).ok_or_else(|| self.refuse_host(name, host))?;
        let ty = self.bounded(ty, name)?;
        let captured = (numbers_in(&host.places(&name.to_token_stream()).ok_or(Reported)?, &ty), ty);
        self.mention(name);
        // Each use of a `usize` has a type of its own, so that one which wraps takes the sign from no other.
        if !matches!(host.referent().innermost(), HostType::Number(Number::Size)) {
            self.captures.insert(key, captured.clone());
        }
        Ok(captured)
    }

    fn mention(&mut self, name: Source) {
        self.mentions.insert(Key::of(name), name.to_token_stream());
    }

    /// Says why a body cannot use a value of the host.
    pub(super) fn refuse_host(&mut self, value: Source, ty: &HostType) -> Reported {
        let name = text(value);
        let (message, help) = match ty.unusable_part().unwrap_or(ty) {
            _ if matches!(ty.referent(), HostType::Struct(_)) => {
                (format!("`{name}` holds more than numbers, so it is not a value"), "name one of its fields".into())
            }
            HostType::Points(_) => (
                format!("`{name}` holds scattered points, which are not values"),
                format!("use one as the subscript of a grid, as in `u[{name}[s]]`"),
            ),
            HostType::Unsupported(why) | HostType::UnsupportedGrid(why) => (why.message.clone(), why.help.into()),
            HostType::Grid(_) => (
                format!("`{name}` holds grids, and a body knows a grid only by a name of its own"),
                format!("name it before the loop, as in `let g = &mut {name}[0];`"),
            ),
            HostType::Array(..) => (format!("cannot tell the length of `{name}`"), KNOWN_LENGTH.into()),
            _ => (format!("cannot tell the type of `{name}`"), TYPED_LET.into()),
        };
        self.errors.advise(value, message, help)
    }

    /// Whether `expr` is a name that the body declares, or a field of one.
    pub(super) fn is_local(&self, expr: &Expr) -> bool {
        forms::root(expr).is_some_and(|name| self.locals.get(name).is_some())
    }

    /// The place of the host that `expr` is.
    pub(super) fn place(&self, expr: &Expr) -> Option<Known> {
        self.scope.place(expr).filter(|_| !self.is_local(expr))
    }

    pub(super) fn is_grid(&self, expr: &Expr) -> bool {
        !self.is_local(expr) && self.scope.names_grid(expr)
    }

    pub(super) fn grid(&mut self, expr: &'a Expr) -> Fallible<Grid> {
        let name = forms::name(expr).filter(|_| !self.is_local(expr));
        let (host, known) = (self.scope.type_of(expr), self.place(expr));
        match (host.referent(), known, name) {
            (_, Some(Known { rules: Some(Err(reported)), .. }), _) => Err(reported),
            (HostType::Grid(ty), Some(Known { place, rules, .. }), _) => {
                let rules = rules.transpose()?;
                for rule in rules.iter().flat_map(|rules| rules.as_flattened()).flatten() {
                    rule.clone().map(|number| {
                        self.reads.extend(if let RuleNumber::Host(place, _) = number { Some(place) } else { None });
                    });
                }
                self.mention(&place);
                Ok(Grid { place, ty: ty.clone(), rules, indirections: host.references().count() })
            }
            (_, None, None) => {
                let help = "name a grid before the loop, as in `let g: &mut Grid<f64, 2> = &mut levels[0];`";
                self.errors.refuse(expr, "expected the name of a grid, or a field of a struct of this block", help)
            }
            (_, _, Some(name)) if self.scope.values.get(name).is_none() => Err(self.refuse_unknown(name, "grid")),
            (other @ (HostType::Unknown | HostType::Unsupported(_) | HostType::UnsupportedGrid(_)), ..) => {
                Err(self.refuse_host(expr, other))
            }
            _ => {
                let help = "name a `Grid` here; a region may also be a range, such as `0..n`";
                self.errors.refuse(expr, format!("`{}` is not a grid", text(expr)), help)
            }
        }
    }

    /// The scattered points that `expr` names, if it does.
    pub(super) fn points(&mut self, expr: &'a Expr) -> Option<Points> {
        let Known { place, ty, .. } = self.place(expr)?;
        let &HostType::Points(rank) = ty.referent() else { return None };
        self.mention(&place);
        Some(Points { place, rank, indirections: ty.references().count() })
    }

    pub(super) fn require_writable(&mut self, place: &Expr) -> Fallible<()> {
        if self.place(place).is_none_or(|known| known.is_writable) {
            return Ok(());
        }
        let message = format!("cannot write to `{}`, which is behind a `&` reference", text(place));
        self.errors.refuse(place, message, "take it as `&mut`")
    }
}

/// The numbers at these `places`, which have the type `ty` in a body.
fn numbers_in(places: &Tree<(TokenStream, Number)>, ty: &Ty) -> Tree<HostNumber> {
    let part = |(position, item)| numbers_in(item, ty.component(position));
    match (places, ty) {
        (Tree::Leaf((tokens, number)), &(Ty::Number(ty) | Ty::Enum(_, ty))) => Tree::Leaf(HostNumber {
            key: Key::of(tokens),
            tokens: tokens.clone(),
            ty,
            is_converted: number.is_converted(),
        }),
        _ => Tree::list(places.items().iter().enumerate().map(part).collect()),
    }
}
