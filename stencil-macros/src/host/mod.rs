//! What the macro knows about the names of host code.
//!
//! It only reads annotations and a few plain expressions. The expansion states each belief as a
//! type, so a wrong one is an error from rustc and never a wrong result.

mod annotations;
pub mod constants;
mod generics;
mod infer;
mod items;
mod places;
mod programs;
mod records;
mod types;

pub use places::{Known, Place};
pub use programs::{ProgramSignature, error_spelling};
pub use records::{Enum, Field, Methods, Struct};
pub use types::{GridType, HostType, Number, Scalar};

use crate::parse::forms;
use crate::scopes::{Mark, Scopes};
use crate::tree::Tree;
use std::rc::Rc;
use stencil_ir::{Rule, Type, Value};
use syn::visit::Visit;
use syn::{Expr, ExprCall, Ident, Member, Pat};

/// What a name stands for.
#[derive(Clone)]
pub enum Binding {
    /// A value that only Rust has. A grid without boundary rules is one.
    Variable(HostType),
    /// A grid with `#[boundary]`.
    Bounded(HostType, Rules),
    /// A constant that the macro has evaluated.
    Constant(HostType, Tree<Value>),
    Point(Rc<PointSignature>),
    /// An import or a function, of which the macro knows only the name.
    Foreign,
    /// Its declaration has a mistake, which is reported.
    Broken,
}

/// For the two sides of each axis: the rule of all components, or that of each.
pub type Rules = Rc<[[Vec<Rule<RuleNumber>>; 2]]>;

/// The rules of an axis, with their numbers held another way.
pub fn with_numbers<N, M>(sides: [Vec<Rule<N>>; 2], convert: &mut impl FnMut(N) -> M) -> [Vec<Rule<M>>; 2] {
    sides.map(|side| side.into_iter().map(|rule| rule.map(&mut *convert)).collect())
}

/// The number in a boundary rule.
#[derive(Clone, Debug)]
pub enum RuleNumber {
    /// What it is where a `T: Real` is `f32`, and where that is `f64`: one number, or one for each component of a cell.
    Constant([Tree<Value>; 2]),
    /// A place of the host, and whether that holds a whole cell.
    Host(Place, bool),
    /// Likewise another field of the struct that the grid is in.
    Sibling(Member, bool),
}

pub struct PointSignature {
    /// The function's position among the point functions that its block defines or imports.
    pub position: usize,
    /// How many parameters `T: Real` it has.
    pub generics: usize,
    /// How many of those, which come first, are its `impl`'s.
    pub outer_generics: usize,
    pub parameters: Vec<HostType>,
    pub result: HostType,
    /// The type of its `impl`.
    pub owner: Option<HostType>,
    pub has_receiver: bool,
}

/// The value of an expression of some type, if the macro can compute it. A `T: Real` stands for the last argument.
type Evaluate = fn(&Scope, &Expr, &HostType, Type) -> Option<Tree<Value>>;

#[derive(Clone)]
pub struct Scope {
    /// Checks and lowers a constant. It is passed in, as those phases import this module.
    pub evaluate: Evaluate,
    pub values: Scopes<Binding>,
    pub aliases: Scopes<HostType>,
    /// The programs of the block, and those that it imports. Any of the `values` shadows one.
    pub programs: Scopes<Rc<ProgramSignature>>,
    pub methods: Methods,
    /// Structs with a lower serial number are imported.
    pub first_own_serial: usize,
    /// The struct `Complex`, if the block has word of it.
    pub complex: Option<HostType>,
    /// Whether a variable was declared without a value.
    pub unset: Scopes<bool>,
    /// The parameters `T: Real`, outermost first.
    pub generics: Vec<Ident>,
    /// The constant parameters that have values here. To Rust they are still generic.
    pub instantiated: Vec<Ident>,
    /// Only there do `Field` and `Axis` name the language's types, and not the user's.
    pub is_in_point_function: bool,
    /// Whether these are the names of another block, around which the host's names mean something else.
    pub is_imported: bool,
    pub is_in_function: bool,
    /// Whether a `use ..::*` or a macro in a function may have given constants and aliases another meaning.
    pub may_be_shadowed: bool,
}

/// Where a scope began.
#[must_use]
pub struct Marks {
    values: Mark,
    aliases: Mark,
    unset: Mark,
    generics: usize,
    instantiated: usize,
    is_in_function: bool,
    may_be_shadowed: bool,
}

impl Scope {
    pub fn new(evaluate: Evaluate) -> Scope {
        Scope {
            evaluate,
            values: Scopes::default(),
            aliases: Scopes::default(),
            programs: Scopes::default(),
            methods: Methods::default(),
            first_own_serial: 0,
            complex: None,
            unset: Scopes::default(),
            generics: Vec::new(),
            instantiated: Vec::new(),
            is_in_point_function: false,
            is_imported: false,
            is_in_function: false,
            may_be_shadowed: false,
        }
    }

    pub fn enter(&self) -> Marks {
        let (values, aliases, generics) = (self.values.enter(), self.aliases.enter(), self.generics.len());
        Marks {
            values,
            aliases,
            unset: self.unset.enter(),
            generics,
            instantiated: self.instantiated.len(),
            is_in_function: self.is_in_function,
            may_be_shadowed: self.may_be_shadowed,
        }
    }

    pub fn leave(&mut self, marks: Marks) {
        self.values.leave(marks.values);
        self.aliases.leave(marks.aliases);
        self.unset.leave(marks.unset);
        self.generics.truncate(marks.generics);
        self.instantiated.truncate(marks.instantiated);
        (self.is_in_function, self.may_be_shadowed) = (marks.is_in_function, marks.may_be_shadowed);
    }

    pub fn type_of_name(&self, name: &Ident) -> HostType {
        match self.values.get(name) {
            Some(Binding::Variable(ty) | Binding::Bounded(ty, _) | Binding::Constant(ty, _)) => ty.clone(),
            _ => HostType::Unknown,
        }
    }

    /// The operands of a call of the language's `swap`. The user's own function is none, nor is one that exchanges
    /// references or borrowed fields.
    pub fn swapped<'e>(&self, call: &'e ExprCall) -> Option<[&'e Expr; 2]> {
        let operands = forms::swapped(call)
            .filter(|_| forms::name(&call.func).and_then(|name| self.values.get(name)).is_none())?;
        let is_reference = |&(operand, is_borrowed): &(&Expr, bool)| {
            let ty = self.type_of(operand);
            (is_borrowed && forms::name(operand).is_none() && self.names_grid(operand))
                || matches!(if is_borrowed { ty } else { ty.dereferenced() }, HostType::Reference { .. })
        };
        (!operands.iter().any(is_reference)).then_some(operands.map(|(operand, _)| operand))
    }

    /// Declares the names in a pattern that matches a value of type `ty`.
    pub fn declare(&mut self, pattern: &Pat, ty: HostType) {
        let has_rest = |parts: &syn::punctuated::Punctuated<Pat, _>| {
            parts.iter().any(|part| matches!(part, Pat::Rest(_) | Pat::Ident(syn::PatIdent { subpat: Some(_), .. })))
        };
        match pattern {
            Pat::Ident(binding) if binding.subpat.is_none() => {
                let mutable = binding.mutability.is_some();
                let ty = if binding.by_ref.is_some() { ty.behind_reference(mutable) } else { ty };
                self.declare_variable(&binding.ident, ty);
            }
            Pat::Type(typed) => self.declare(&typed.pat, self.read_type(&typed.ty).or(ty)),
            Pat::Paren(inner) => self.declare(&inner.pat, ty),
            Pat::Guard(guarded) => self.declare(&guarded.pat, ty),
            Pat::Reference(inner) => self.declare(&inner.pat, ty.dereferenced()),
            Pat::Tuple(syn::PatTuple { elems, .. }) | Pat::Slice(syn::PatSlice { elems, .. }) if !has_rest(elems) => {
                for (position, part) in elems.iter().enumerate() {
                    self.declare(part, ty.destructured(position));
                }
            }
            Pat::Struct(syn::PatStruct { fields, .. }) if let HostType::Struct(record) = ty.referent() => {
                for field in fields {
                    let position = record.field(&field.member).map(|(position, _)| position);
                    self.declare(&field.pat, position.map_or(HostType::Unknown, |position| ty.destructured(position)));
                }
            }
            _ => UnknownNames(self).visit_pat(pattern),
        }
    }

    pub fn declare_variable(&mut self, name: &Ident, ty: HostType) {
        // In a pattern, a constant's name is compared with, and binds nothing.
        if !matches!(self.values.get(name), Some(Binding::Constant(..))) {
            self.values.declare_variable(name, Binding::Variable(ty));
            self.unset.declare_variable(name, false);
        }
    }
}

struct UnknownNames<'s>(&'s mut Scope);

impl Visit<'_> for UnknownNames<'_> {
    fn visit_pat_ident(&mut self, binding: &syn::PatIdent) {
        self.0.declare_variable(&binding.ident, HostType::Unknown);
        syn::visit::visit_pat_ident(self, binding);
    }

    fn visit_expr(&mut self, _: &Expr) {}
}
