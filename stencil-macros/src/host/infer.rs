//! The types of the host expressions that show them plainly.

use super::{HostType, Number, Scope, constants};
use crate::method::Method;
use crate::parse::forms;
use crate::parse::forms::Bounds;
use std::rc::Rc;
use stencil_ir::Type;
use syn::{BinOp, Block, Expr, ExprMethodCall, Lit, Member, Stmt, UnOp};

const BOOL: HostType = HostType::Number(Number::Exact(Type::Bool));
const SIZE: HostType = HostType::Number(Number::Size);

impl Scope {
    pub fn type_of(&self, expr: &Expr) -> HostType {
        match forms::unwrapped(expr) {
            Expr::Lit(literal) => literal_type(&literal.lit),
            Expr::Path(path) => match (path.path.get_ident(), constants::of_standard_library(&path.path)) {
                (Some(name), _) => self.type_of_name(name),
                (_, Some((_, number))) => HostType::Number(number),
                _ => self.variant(expr).map_or(HostType::Unknown, |(ty, _)| ty),
            },
            Expr::Struct(value) => {
                self.record_in(&value.path, value.path.segments.len()).map_or(HostType::Unknown, HostType::if_complete)
            }
            Expr::Cast(cast) => self.read_type(&cast.ty),
            Expr::Reference(to) => self.type_of(&to.expr).behind_reference(to.mutability.is_some()),
            Expr::Unary(unary) if matches!(unary.op, UnOp::Deref(_)) => self.type_of(&unary.expr).dereferenced(),
            Expr::Unary(unary) => self.operand_type(&unary.expr),
            Expr::Binary(binary) => match binary.op {
                BinOp::Eq(_) | BinOp::Ne(_) | BinOp::Lt(_) | BinOp::Le(_) | BinOp::Gt(_) | BinOp::Ge(_) => BOOL,
                BinOp::And(_) | BinOp::Or(_) => BOOL,
                BinOp::Shl(_) | BinOp::Shr(_) => self.operand_type(&binary.left),
                _ => match [&binary.left, &binary.right].map(|operand| self.operand_type(operand)) {
                    [complex @ HostType::Struct(_), _] | [_, complex @ HostType::Struct(_)] => complex,
                    [left, right] => left.or(right),
                },
            },
            Expr::Array(array) => {
                let element = array.elems.iter().map(|item| self.type_of(item)).fold(HostType::Unknown, HostType::or);
                HostType::Array(Rc::new(element), Some(array.elems.len()))
            }
            Expr::Repeat(array) => {
                HostType::Array(Rc::new(self.type_of(&array.expr)), constants::length(self, &array.len))
            }
            Expr::Tuple(tuple) => HostType::Tuple(tuple.elems.iter().map(|item| self.type_of(item)).collect()),
            Expr::Index(index) if !matches!(*index.index, Expr::Range(_)) => self.type_of(&index.expr).component(0),
            Expr::Field(syn::ExprField { base, member, .. }) => match (self.type_of(base).referent(), member) {
                (HostType::Struct(record), _) => record.field(member).map_or(HostType::Unknown, |it| it.1.ty.clone()),
                (whole, Member::Unnamed(member)) => whole.component(member.index as usize),
                _ => HostType::Unknown,
            },
            Expr::If(choice) if !matches!(*choice.cond, Expr::Let(_)) => {
                let otherwise = choice.else_branch.as_ref().map_or(HostType::Unknown, |(_, expr)| self.type_of(expr));
                self.block_type(&choice.then_branch).or(otherwise)
            }
            Expr::Block(block) => self.block_type(&block.block),
            Expr::MethodCall(call) => self.method_type(call),
            Expr::Call(call) => {
                self.converted_type(call).or_else(|| self.complex_type(call)).unwrap_or(HostType::Unknown)
            }
            Expr::Range(_) => match (forms::bounds(expr), self.item_type(expr)) {
                (Some(Bounds { inclusive, .. }), HostType::Number(item)) if item.is_integer() => {
                    HostType::Range { item, inclusive }
                }
                _ => HostType::Unknown,
            },
            Expr::Try(attempt) => self.success_type(&attempt.expr),
            _ => HostType::Unknown,
        }
    }

    /// The type of the counter of a `for` over `iterated`.
    pub fn item_type(&self, iterated: &Expr) -> HostType {
        if let Expr::Range(syn::ExprRange { start: Some(start), end, .. }) = forms::unwrapped(iterated) {
            let [start, end] = [start, end.as_ref().unwrap_or(start)].map(|bound| match self.type_of(bound) {
                HostType::Number(Number::Integer) => HostType::Number(Number::Counter),
                number @ HostType::Number(_) => number,
                _ => HostType::Number(Number::AnyInteger),
            });
            return start.or(end);
        }
        if let HostType::Range { item, .. } = self.type_of(iterated) {
            return HostType::Number(item);
        }
        match forms::unwrapped(iterated) {
            Expr::MethodCall(call) => match call.method.to_string().as_str() {
                "rev" | "step_by" | "skip" | "take" | "into_iter" => self.item_type(&call.receiver),
                "iter" => self.type_of(&call.receiver).component(0).behind_reference(false),
                "iter_mut" => self.type_of(&call.receiver).component(0).behind_reference(true),
                "copied" | "cloned" => self.item_type(&call.receiver).dereferenced(),
                "enumerate" => HostType::Tuple([SIZE, self.item_type(&call.receiver)].into()),
                _ => HostType::Unknown,
            },
            collection => self.type_of(collection).destructured(0),
        }
    }

    /// The `T` of `T::of(x)`.
    pub fn converted_type(&self, call: &syn::ExprCall) -> Option<HostType> {
        let Expr::Path(callee) = &*call.func else { return None };
        let [owner, function] = callee.path.segments.iter().collect::<Vec<_>>()[..] else { return None };
        let ty = self.aliases.get(&owner.ident).cloned().or_else(|| HostType::primitive(&owner.ident.to_string()));
        ty.filter(|ty| function.ident == "of" && ty.serial().is_none())
    }

    /// That of `Complex::new(re, im)` and the like, if the arguments tell it.
    fn complex_type(&self, call: &syn::ExprCall) -> Option<HostType> {
        let (ty, function) = self.owner(&call.func)?;
        let HostType::Struct(record) = &ty else { return None };
        (record.is_complex && ["new", "from_polar", "cis", "i"].iter().any(|name| function == name)).then_some(())?;
        let real = || call.args.iter().find_map(|argument| self.type_of(argument).scalar().filter(|it| it.is_float()));
        if record.parameters.is_empty() { Some(ty) } else { Some(ty.with(&[real()?])) }
    }

    fn operand_type(&self, operand: &Expr) -> HostType {
        match self.type_of(operand).referent() {
            number @ (HostType::Number(_) | HostType::Unsupported(_)) => number.clone(),
            complex @ HostType::Struct(record) if record.is_complex => complex.clone(),
            _ => HostType::Unknown,
        }
    }

    fn block_type(&self, block: &Block) -> HostType {
        match &block.stmts[..] {
            [Stmt::Expr(value, None)] => self.type_of(value),
            _ => HostType::Unknown,
        }
    }

    fn method_type(&self, call: &ExprMethodCall) -> HostType {
        let name = call.method.to_string();
        if matches!(name.as_str(), "unwrap" | "expect") {
            return self.success_type(&call.receiver);
        }
        match (self.type_of(&call.receiver).referent(), name.as_str(), Method::named(&name)) {
            (HostType::Grid(grid), "shape", _) => HostType::Array(Rc::new(SIZE), Some(grid.rank)),
            (_, "len", _) => SIZE,
            (range @ HostType::Range { .. }, "clone", _) => range.clone(),
            (HostType::Number(_), _, Some(signature)) if signature.method.is_test() => BOOL,
            (number @ HostType::Number(_), "sin_cos", _) => HostType::Tuple([number.clone(), number.clone()].into()),
            (number @ HostType::Number(_), _, Some(_)) => number.clone(),
            _ => HostType::Unknown,
        }
    }

    /// The `T` of an expression that gives a `Result<T>`.
    fn success_type(&self, expr: &Expr) -> HostType {
        match forms::unwrapped(expr) {
            Expr::MethodCall(call) => match self.type_of(&call.receiver).referent() {
                HostType::Grid(grid) if call.method == "try_clone" || call.method == "zeros_like" => {
                    HostType::Grid(grid.clone())
                }
                HostType::Grid(grid) if call.method == "get" => HostType::clone(&grid.cell),
                _ => HostType::Unknown,
            },
            // `Grid::<f32, 2>::zeros(..)`
            Expr::Call(call) => {
                let Expr::Path(callee) = forms::unwrapped(&call.func) else { return HostType::Unknown };
                let owner =
                    callee.path.segments.iter().nth_back(1).filter(|it| it.ident == "Grid" || it.ident == "Points");
                owner.map(|owner| self.named_type(owner)).or_else(|| self.result_of(call)).unwrap_or(HostType::Unknown)
            }
            _ => HostType::Unknown,
        }
    }
}

fn literal_type(literal: &Lit) -> HostType {
    match literal {
        Lit::Bool(_) => BOOL,
        Lit::Int(int) => HostType::primitive(int.suffix()).unwrap_or(HostType::Number(Number::Integer)),
        Lit::Float(float) => HostType::primitive(float.suffix()).unwrap_or(HostType::Number(Number::Float)),
        _ => HostType::Unknown,
    }
}
