//! Makes two types agree, or says how to turn the one into the other.

use super::Checker;
use super::classes::Class;
use super::types::{Inference, Ty};
use crate::error::{Fallible, Source};

impl Checker<'_, '_> {
    pub(super) fn expect(&mut self, found: &Ty, expected: &Ty, at: Source) -> Fallible<()> {
        self.types.unify(found, expected).map_err(|_| {
            let [expected_text, found_text] = [expected, found].map(|ty| self.types.describe(ty));
            let message = format!("mismatched types: expected {expected_text}, found {found_text}");
            let help = self.conversion(found, expected).unwrap_or_else(|| reshaping(found, expected).to_owned());
            self.errors.advise(at, message, help)
        })
    }

    /// How to make a value of one type from one of another, where that is plain.
    fn conversion(&mut self, found: &Ty, expected: &Ty) -> Option<String> {
        let (&Ty::Number(found), &Ty::Number(expected)) = (found, expected) else { return None };
        let types = &mut self.types;
        if types.is_within(expected, Class::BOOL) {
            return Some("compare it with a number".to_owned());
        }
        if types.is_within(found, Class::BOOL) {
            return Some("choose a number with `if`, or convert with `as i32`".to_owned());
        }
        if types.name(expected).is_none()
            && types.is_within(found, Class::UNSIGNED)
            && types.is_within(expected, Class::SIGNED)
        {
            return Some("convert to a type with a sign, as in `x as i32`".to_owned());
        }
        let is_mixed = |types: &mut Inference, float, integer| {
            let is_open_integer = types.is_within(integer, Class::INTEGER) && types.name(integer).is_none();
            is_open_integer && types.is_within(float, Class::FLOAT)
        };
        if types.class(expected).is_wide && types.name(expected).is_none() {
            return Some("convert with `as i64`".to_owned());
        }
        if is_mixed(types, found, expected) || is_mixed(types, expected, found) {
            return Some("write a float with a point, as in `2.0`, or convert with `as`".to_owned());
        }
        let any_float = types.is_within(expected, Class::FLOAT).then(|| "f64".to_owned());
        let name = types.name(expected).or(any_float)?;
        Some(format!("convert with `as {name}`"))
    }

    pub(super) fn require(&mut self, found: &Ty, class: Class, at: Source) -> Fallible<()> {
        let expected = self.types.number(class);
        self.expect(found, &expected, at)
    }
}

/// How to make a value of one type from one of another, where no cast does.
fn reshaping(found: &Ty, expected: &Ty) -> &'static str {
    match (found, expected) {
        (_, Ty::Tuple(members)) if members.is_empty() => "assign the value, or end the statement with `;`",
        (Ty::Tuple(members), _) if members.is_empty() => "end the block with a value, and give an `if` an `else`",
        (Ty::Number(_), Ty::Number(_)) => "convert with `as`",
        (_, Ty::Number(_)) => "take one component, as in `x[0]` or `x.0`",
        _ => "list the components that are expected, as in `[x, y]` or `(x, y)`, and convert each with `as`",
    }
}
