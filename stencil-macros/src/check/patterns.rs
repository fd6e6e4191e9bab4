//! Patterns: the names that they bind, and the values that they take.

use super::classes::Class;
use super::ir::{Bound, LocalId, Pattern};
use super::types::Ty;
use super::{Checker, Local};
use crate::error::{Fallible, Reported, Source, all, text};
use crate::host::{Binding, HostType, Number, constants};
use crate::limits;
use crate::tree::Tree;
use quote::ToTokens;
use stencil_ir::Type;
use syn::{Expr, Pat, PatIdent, RangeLimits};

/// A value fits a pattern if its numbers are within all the bounds of one of these.
pub(super) type Cases = Vec<Vec<Bound>>;

fn anything() -> Cases {
    vec![Vec::new()]
}

impl Checker<'_, '_> {
    /// Declares the names of a pattern that every value fits.
    pub(super) fn bind(&mut self, pattern: &Pat, ty: Fallible<Ty>) -> Fallible<Pattern> {
        let (names, cases) = self.pattern(pattern, ty, 0)?;
        match self.cover(&Vec::from_iter(cases.iter().map(Vec::as_slice)), &mut { limits::EXPRESSIONS }) {
            true => Ok(names),
            false => self.errors.refuse(pattern, "not every value fits this pattern", "use `match`, or a new name"),
        }
    }

    /// Declares a pattern's names; also after a mistake, so that their uses raise no other. The `first` number of its
    /// value has that position in the whole.
    pub(super) fn pattern(&mut self, pattern: &Pat, ty: Fallible<Ty>, first: usize) -> Fallible<(Pattern, Cases)> {
        match pattern {
            Pat::Wild(_) => Ok((Tree::Leaf(None), anything())),
            Pat::Paren(inner) => self.pattern(&inner.pat, ty, first),
            Pat::Ident(name @ PatIdent { by_ref: None, subpat, .. }) if !self.names_constant(name) => {
                let cases = subpat.as_ref().map(|(_, inner)| self.nameless(inner, ty.clone(), first));
                Ok((self.declare(name, ty, None), cases.unwrap_or(Ok(anything()))?))
            }
            Pat::Tuple(syn::PatTuple { elems, .. }) | Pat::Slice(syn::PatSlice { elems, .. }) => {
                let types = ty.and_then(|ty| self.parts(&ty, elems.len(), pattern));
                self.components(&Vec::from_iter(elems.iter().map(Some)), types, first, pattern)
            }
            Pat::Struct(syn::PatStruct { path, fields, rest, .. }) => {
                let record = self.struct_named(path)?;
                let mut parts = vec![None; record.members.len()];
                for field in fields {
                    if parts[self.field_position(&record.declared, &field.member)?].replace(&*field.pat).is_some() {
                        return self.errors.refuse(&field.member, "this field is named twice", "remove one");
                    }
                }
                let mut ty = ty.and_then(|ty| self.expect(&Ty::Struct(record.clone()), &ty, path).map(|()| ty));
                if rest.is_none() && parts.contains(&None) {
                    ty = self.errors.refuse(path, "this pattern leaves fields out", "end it with `..`");
                }
                let types = ty.map(|ty| (0..parts.len()).map(|position| ty.component(position).clone()).collect());
                self.components(&parts, types, first, pattern)
            }
            Pat::TupleStruct(syn::PatTupleStruct { path, elems, .. }) => {
                let record = self.struct_named(path)?;
                let types = ty.and_then(|ty| {
                    self.expect(&Ty::Struct(record.clone()), &ty, path)?;
                    self.parts(&Ty::Tuple(record.members[..].into()), elems.len(), pattern)
                });
                self.components(&Vec::from_iter(elems.iter().map(Some)), types, first, pattern)
            }
            Pat::Reference(inner) => self.pattern(&inner.pat, ty, first),
            Pat::Or(or) => {
                let cases = all(or.cases.iter().map(|case| self.nameless(case, ty.clone(), first)))?;
                Ok((Tree::Leaf(None), cases.concat()))
            }
            Pat::Lit(_) | Pat::Path(_) | Pat::Range(_) | Pat::Ident(PatIdent { by_ref: None, .. }) => {
                Ok((Tree::Leaf(None), vec![vec![self.bound(pattern, &ty?, first)?]]))
            }
            _ => {
                let message =
                    "a body's patterns are names, `_`, integers, ranges, variants, tuples, arrays and structs";
                self.errors.refuse(pattern, message, "bind the whole value to a name")
            }
        }
    }

    /// Those of a value with components of these `types`, of which `None` leaves one out.
    fn components(
        &mut self,
        parts: &[Option<&Pat>],
        types: Fallible<Vec<Ty>>,
        mut first: usize,
        at: Source,
    ) -> Fallible<(Pattern, Cases)> {
        let parts = all(parts.iter().enumerate().map(|(position, part)| {
            let (ty, own) = (types.as_ref().map(|types| types[position].clone()).map_err(|_| Reported), first);
            first += ty.as_ref().map_or(0, Ty::numbers);
            part.map_or(Ok((Tree::Leaf(None), anything())), |part| self.pattern(part, ty, own))
        }));
        let (names, parts): (_, Vec<Cases>) = types.and(parts)?.into_iter().unzip();
        if parts.iter().map(Vec::len).fold(1, usize::saturating_mul) > limits::ARMS {
            let message = format!("a pattern may have at most {} combinations", limits::ARMS);
            return self.errors.refuse(at, message, "use ranges, or a guard with `if`");
        }
        let both = |left: Cases, right: Cases| {
            left.iter().flat_map(|left| right.iter().map(|right| [&left[..], right].concat())).collect()
        };
        Ok((Tree::list(names), parts.into_iter().fold(anything(), both)))
    }

    fn nameless(&mut self, pattern: &Pat, ty: Fallible<Ty>, first: usize) -> Fallible<Cases> {
        let (names, cases) = self.pattern(pattern, ty, first)?;
        if names.leaves().iter().any(|name| name.is_some()) {
            let message = "a pattern beside a `|` or after a `@` cannot bind a name";
            return self.errors.refuse(pattern, message, "give it an arm of its own");
        }
        Ok(cases)
    }

    /// Of a constant from outside the block, only its capitals tell. Taken for a new name, it would fit every value.
    fn names_constant(&self, name: &PatIdent) -> bool {
        let is_plain = name.mutability.is_none() && name.subpat.is_none();
        self.is_in_arm
            && is_plain
            && (name.ident.to_string().starts_with(char::is_uppercase)
                || matches!(self.scope.values.get(&name.ident), Some(Binding::Constant(..))))
    }

    /// That of a literal, a constant or a range.
    fn bound(&mut self, pattern: &Pat, ty: &Ty, position: usize) -> Fallible<Bound> {
        let ends = match pattern {
            Pat::Range(range) => {
                self.require(ty, Class::INTEGER, pattern)?;
                let [start, end] = [&range.start, &range.end].map(|end| end.as_ref().map(|end| self.known(end, ty)));
                let excluded = i64::from(matches!(range.limits, RangeLimits::HalfOpen(_)));
                let last = end.transpose()?.map_or(Some(i64::MAX), |end| end.checked_sub(excluded));
                let first = start.transpose()?.unwrap_or(i64::MIN);
                let last = last.filter(|&last| first <= last);
                [
                    first,
                    last.ok_or_else(|| self.errors.advise(pattern, "this range is empty", "begin with its low end"))?,
                ]
            }
            _ => [self.known(&Expr::Verbatim(pattern.to_token_stream()), ty)?; 2],
        };
        let &(Ty::Number(number) | Ty::Enum(_, number)) = ty else { return Err(Reported) };
        if let Ty::Enum(declared, _) = ty {
            self.variants.insert(number, declared.variants.iter().map(|&(_, value)| value.into()).collect());
        }
        Ok(Bound { position, ty: number, ends })
    }

    /// The value of a constant that one of type `ty` is compared with.
    fn known(&mut self, written: &Expr, ty: &Ty) -> Fallible<i64> {
        let expr: Expr = syn::parse2(written.to_token_stream()).unwrap_or_else(|_| written.clone());
        let host = self.scope.type_of(&expr);
        if let HostType::Enum(_) = host
            && let Some(Tree::Leaf(value)) = (self.scope.evaluate)(self.scope, &expr, &host, Type::F64)
        {
            let found = self.types.import(&host).ok_or(Reported)?;
            return self.expect(&found, ty, written).map(|()| value.as_i64());
        }
        let number = match host {
            HostType::Number(number @ Number::Exact(Type::Bool)) => Some(number),
            HostType::Number(number) if number.is_integer() && number != Number::WrappedSize => Some(number),
            _ => None,
        };
        let exact = number.map(|number| if number.is_open() { Number::Exact(Type::I64) } else { number });
        let Some((number, value)) = number.zip(exact.and_then(|ty| constants::number(self.scope, &expr, ty))) else {
            let message = format!("`{}` is no integer, `bool` or variant that this block knows", text(written));
            return self.errors.refuse(written, message, "compare in a guard, as in `x if x == LIMIT`");
        };
        let found = self.types.number(if number.is_open() { Class::INTEGER } else { number.into() });
        self.expect(&found, ty, written).map(|()| value.as_i64())
    }

    pub(super) fn fresh_local(&mut self) -> LocalId {
        self.local_count += 1;
        LocalId(self.local_count - 1)
    }

    pub(super) fn declare(&mut self, name: &PatIdent, ty: Fallible<Ty>, axis: Option<usize>) -> Pattern {
        let (id, mutable) = (self.fresh_local(), name.mutability.is_some() && axis.is_none());
        self.locals.declare_variable(&name.ident, Local { id, ty, mutable, axis, in_forall: self.rank.is_some() });
        Tree::Leaf(Some(id))
    }

    /// The types of the `count` parts that a value is taken apart into.
    pub(super) fn parts(&mut self, ty: &Ty, count: usize, at: Source) -> Fallible<Vec<Ty>> {
        match ty {
            Ty::Tuple(members) if members.len() == count => Ok(members.to_vec()),
            Ty::Array(element, length) if *length == count => Ok(vec![(**element).clone(); count]),
            _ => {
                let message = format!("cannot take {} apart into {count}", self.types.describe(ty));
                self.errors.refuse(at, message, "give the pattern one name or `_` for each component")
            }
        }
    }
}
