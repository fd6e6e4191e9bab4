//! What is known of the programs that host code calls.

use super::{HostType, Scalar, Scope};
use crate::error::text;
use crate::parse::forms;
use crate::scopes::names_among;
use quote::ToTokens;
use std::rc::Rc;
use syn::{ExprCall, FnArg, GenericArgument, PathSegment, ReturnType, Signature};

pub struct ProgramSignature {
    /// Its position among the programs that its block defines or imports.
    pub position: usize,
    /// How many parameters `T: Real` it has.
    generics: usize,
    parameters: Vec<HostType>,
    /// The `T` of its `Result<T>`.
    result: HostType,
    pub error: String,
}

fn result_type(signature: &Signature) -> Option<(&syn::Path, &PathSegment)> {
    let ReturnType::Type(_, ty) = &signature.output else { return None };
    let syn::Type::Path(syn::TypePath { path, .. }) = &**ty else { return None };
    Some((path, path.segments.last().filter(|last| last.ident == "Result")?))
}

/// How a function spells its `Result`, but for the type of a success. Two that agree have the same errors.
pub fn error_spelling(signature: &Signature) -> Option<String> {
    let (path, last) = result_type(signature)?;
    let modules = path.segments.iter().map(|segment| text(&segment.ident)).filter(|name| name != "stencil_runtime");
    Some(Vec::from_iter(modules.chain(forms::generic_arguments(last).iter().skip(1).map(|it| text(it)))).join(" "))
}

impl Scope {
    /// Lets calls of a function with this `signature` find the program at `position`.
    pub fn program(&mut self, signature: &Signature, position: usize) -> Option<Rc<ProgramSignature>> {
        let GenericArgument::Type(success) = *forms::generic_arguments(result_type(signature)?.1).first()? else {
            return None;
        };
        let (marks, error) = (self.enter(), error_spelling(signature)?);
        self.declare_generics(&signature.generics);
        let constants = Vec::from_iter(signature.generics.const_params().map(|parameter| &parameter.ident));
        let result = match names_among(success.to_token_stream()).iter().any(|name| constants.contains(&name)) {
            true => HostType::Unknown,
            false => self.read_type(success),
        };
        // Any value will do to find the parameters `T: Real`.
        constants.iter().for_each(|name| self.instantiate(name, 1));
        let parameter =
            |input: &FnArg| if let FnArg::Typed(it) = input { self.read_type(&it.ty) } else { HostType::Unknown };
        let parameters = signature.inputs.iter().map(parameter).collect();
        let generics = self.generics.len();
        self.leave(marks);
        Some(Rc::new(ProgramSignature { position, generics, parameters, result, error }))
    }

    /// The program that `call` certainly calls.
    pub fn called(&self, call: &ExprCall) -> Option<&Rc<ProgramSignature>> {
        let name = &forms::callee(call)?.ident;
        self.programs.get(name).filter(|_| self.values.get(name).is_none() && !self.may_be_shadowed)
    }

    /// What the parameters `T: Real` of that program stand for, if its arguments tell.
    pub fn reals_of(&self, call: &ExprCall) -> Option<Vec<Scalar>> {
        let program = self.called(call)?;
        let scalar = |ty: &HostType| match ty.referent().innermost() {
            HostType::Grid(grid) => Some(grid.scalar),
            HostType::Struct(record) => record.reals.first().copied(),
            number => number.scalar(),
        };
        let real = |position| {
            let mut given = program.parameters.iter().zip(&call.args);
            given.find_map(|(ty, argument)| {
                scalar(&self.type_of(argument)).filter(|_| scalar(ty) == Some(Scalar::Generic(position)))
            })
        };
        (0..program.generics).map(real).collect()
    }

    /// The type of its success.
    pub(super) fn result_of(&self, call: &ExprCall) -> Option<HostType> {
        Some(self.called(call)?.result.with(&self.reals_of(call)?))
    }
}
