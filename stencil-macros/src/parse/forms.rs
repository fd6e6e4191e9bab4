//! Recognises the language's forms in Rust syntax.

use syn::visit::Visit;
use syn::{
    Attribute, BinOp, Expr, ExprCall, ExprForLoop, ExprIndex, GenericArgument, Ident, Pat, PathArguments, PathSegment,
    RangeLimits, Stmt,
};

fn marker<'a>(attributes: &'a [Attribute], name: &str) -> Option<&'a Ident> {
    attributes.iter().filter_map(|attribute| attribute.path().get_ident()).find(|ident| *ident == name)
}

/// The `forall` or `sweep` that a loop begins with.
pub fn grid_loop_keyword(looped: &ExprForLoop) -> Option<&Ident> {
    marker(&looped.attrs, "forall").or_else(|| marker(&looped.attrs, "sweep"))
}

/// Whether a call stands for an `assert!` or the like in a body.
pub fn is_assertion(call: &ExprCall) -> bool {
    marker(&call.attrs, "assertion").is_some()
}

/// Whether a call stands for the value of a `let` in a body that has boundary rules.
pub fn is_bounded(call: &ExprCall) -> bool {
    marker(&call.attrs, "bounded").is_some()
}

/// Whether the brackets hold subscripts with commas between them, which Rust does not have.
pub fn has_subscript_list(index: &ExprIndex) -> bool {
    matches!(&*index.index, Expr::Tuple(tuple) if marker(&tuple.attrs, "subscripts").is_some())
}

pub fn subscripts(index: &ExprIndex) -> Vec<&Expr> {
    match &*index.index {
        Expr::Tuple(tuple) if has_subscript_list(index) => tuple.elems.iter().collect(),
        single => vec![single],
    }
}

/// `expr` without the parentheses around it, visible or from a `macro_rules!` fragment.
pub fn unwrapped(expr: &Expr) -> &Expr {
    match expr {
        Expr::Paren(syn::ExprParen { expr, .. }) | Expr::Group(syn::ExprGroup { expr, .. }) => unwrapped(expr),
        _ => expr,
    }
}

/// `expr` without the `*`s before it.
pub fn dereferenced(expr: &Expr) -> &Expr {
    match unwrapped(expr) {
        Expr::Unary(syn::ExprUnary { op: syn::UnOp::Deref(_), expr, .. }) => dereferenced(expr),
        other => other,
    }
}

/// The variable that `expr` is, or is a field of.
pub fn root(expr: &Expr) -> Option<&Ident> {
    if let Expr::Field(field) = unwrapped(expr) { root(dereferenced(&field.base)) } else { name(expr) }
}

/// The name that `expr` consists of.
pub fn name(expr: &Expr) -> Option<&Ident> {
    match unwrapped(expr) {
        Expr::Path(path) if path.qself.is_none() => path.path.get_ident(),
        _ => None,
    }
}

/// The name that is called, with what follows it in angle brackets.
pub fn callee(call: &ExprCall) -> Option<&PathSegment> {
    match unwrapped(&call.func) {
        Expr::Path(path) if path.qself.is_none() && path.path.segments.len() == 1 => path.path.segments.first(),
        _ => None,
    }
}

/// The end of the path that `expr` consists of.
pub fn last_segment(expr: &Expr) -> Option<&PathSegment> {
    if let Expr::Path(path) = unwrapped(expr) { path.path.segments.last() } else { None }
}

pub fn generic_arguments(segment: &PathSegment) -> Vec<&GenericArgument> {
    match &segment.arguments {
        PathArguments::AngleBracketed(list) => list.args.iter().collect(),
        _ => Vec::new(),
    }
}

/// The name that a pattern binds, if it does nothing else.
pub fn bound_name(pattern: &Pat) -> Option<&Ident> {
    match untyped(pattern) {
        Pat::Ident(binding) if binding.subpat.is_none() => Some(&binding.ident),
        _ => None,
    }
}

pub fn untyped(pattern: &Pat) -> &Pat {
    if let Pat::Type(typed) = pattern { &typed.pat } else { pattern }
}

/// The two operands of `swap(a, b)`, each with whether a `&mut` was taken off it.
pub fn swapped(call: &ExprCall) -> Option<[(&Expr, bool); 2]> {
    let operand = |position: usize| match unwrapped(&call.args[position]) {
        Expr::Reference(reference) => (&*reference.expr, true),
        plain => (plain, false),
    };
    (name(&call.func)? == "swap" && call.args.len() == 2).then(|| [operand(0), operand(1)])
}

/// The first call in a loop that may fail, as one of a program does: `step(u)?`.
pub fn first_tried_call(looped: &Expr) -> Option<&Expr> {
    struct Finder<'e>(Option<&'e Expr>);

    impl<'e> Visit<'e> for Finder<'e> {
        fn visit_expr_try(&mut self, attempt: &'e syn::ExprTry) {
            let call = Some(unwrapped(&attempt.expr)).filter(|it| matches!(it, Expr::Call(_) | Expr::MethodCall(_)));
            self.0 = self.0.or(call);
        }
    }

    let mut finder = Finder(None);
    finder.visit_expr(looped);
    finder.0
}

/// Whether a block has a `forall` or a `sweep`.
pub fn has_grid_loop(block: &syn::Block) -> bool {
    struct Finder(bool);

    impl Visit<'_> for Finder {
        fn visit_expr_for_loop(&mut self, looped: &ExprForLoop) {
            self.0 |= grid_loop_keyword(looped).is_some();
            self.visit_block(&looped.body);
        }
    }

    let mut finder = Finder(false);
    finder.visit_block(block);
    finder.0
}

/// Whether a parameter is a grid, or a reference to one, whose rank is called `name`.
pub fn has_rank(parameter: &syn::FnArg, name: &Ident) -> bool {
    let syn::FnArg::Typed(syn::PatType { ty, .. }) = parameter else { return false };
    let syn::Type::Path(ty) = (if let syn::Type::Reference(to) = &**ty { &*to.elem } else { &**ty }) else {
        return false;
    };
    let grid = ty.path.segments.last().filter(|last| last.ident == "Grid");
    grid.and_then(|grid| generic_arguments(grid).pop()).and_then(argument_name) == Some(name)
}

/// The name that a generic argument consists of.
pub fn argument_name(argument: &GenericArgument) -> Option<&Ident> {
    if let GenericArgument::Type(syn::Type::Path(ty)) = argument { ty.path.get_ident() } else { None }
}

pub fn is_compound_assignment(operator: &BinOp) -> bool {
    use BinOp::*;
    matches!(operator, AddAssign(_) | SubAssign(_) | MulAssign(_) | DivAssign(_) | RemAssign(_))
        || matches!(operator, BitAndAssign(_) | BitOrAssign(_) | BitXorAssign(_) | ShlAssign(_) | ShrAssign(_))
}

/// A range with both of its ends.
#[derive(Clone, Copy)]
pub struct Bounds<'a> {
    pub start: &'a Expr,
    pub end: &'a Expr,
    pub inclusive: bool,
}

pub fn bounds(expr: &Expr) -> Option<Bounds<'_>> {
    let Expr::Range(range) = unwrapped(expr) else { return None };
    let inclusive = matches!(range.limits, RangeLimits::Closed(_));
    Some(Bounds { start: range.start.as_deref()?, end: range.end.as_deref()?, inclusive })
}

/// The attributes that the user wrote before a statement. The parser hangs them on its first operand.
pub fn statement_attributes(expr: &Expr) -> &[Attribute] {
    match expr {
        Expr::ForLoop(looped) if grid_loop_keyword(looped).is_some() => &looped.attrs[..looped.attrs.len() - 1],
        Expr::Call(call) if is_assertion(call) || is_bounded(call) => &[],
        Expr::ForLoop(ExprForLoop { attrs, .. })
        | Expr::Match(syn::ExprMatch { attrs, .. })
        | Expr::Return(syn::ExprReturn { attrs, .. })
        | Expr::If(syn::ExprIf { attrs, .. })
        | Expr::Block(syn::ExprBlock { attrs, .. })
        | Expr::Call(ExprCall { attrs, .. })
        | Expr::Index(ExprIndex { attrs, .. })
        | Expr::Field(syn::ExprField { attrs, .. })
        | Expr::Tuple(syn::ExprTuple { attrs, .. })
        | Expr::Array(syn::ExprArray { attrs, .. })
        | Expr::Path(syn::ExprPath { attrs, .. }) => attrs,
        _ => &[],
    }
}

/// What is done to a range before a loop goes over it.
#[derive(Clone, Copy)]
pub enum Adapter<E> {
    Rev,
    StepBy(E),
}

impl<E> Adapter<E> {
    pub fn try_map<U, F>(self, convert: impl FnOnce(E) -> Result<U, F>) -> Result<Adapter<U>, F> {
        match self {
            Adapter::Rev => Ok(Adapter::Rev),
            Adapter::StepBy(stride) => convert(stride).map(Adapter::StepBy),
        }
    }
}

/// `iterated` without the calls of `rev` and `step_by` on it, and those in order.
pub fn adapted(iterated: &Expr) -> (&Expr, Vec<Adapter<&Expr>>) {
    let (inner, adapter) = match unwrapped(iterated) {
        Expr::MethodCall(call) if call.method == "rev" && call.args.is_empty() => (&call.receiver, Adapter::Rev),
        Expr::MethodCall(call) if call.method == "step_by" && call.args.len() == 1 => {
            (&call.receiver, Adapter::StepBy(&call.args[0]))
        }
        _ => return (iterated, Vec::new()),
    };
    let (range, mut adapters) = adapted(inner);
    adapters.push(adapter);
    (range, adapters)
}

/// Whether a statement is a macro that might declare items. Those that print or assert do not.
pub fn may_declare(statement: &Stmt) -> bool {
    const HARMLESS: [&str; 9] =
        ["print", "eprint", "write", "assert", "debug_assert", "dbg", "panic", "unreachable", "todo"];
    let Stmt::Macro(call) = statement else { return false };
    let name = call.mac.path.get_ident().map(Ident::to_string).unwrap_or_default();
    !HARMLESS.contains(&["ln", "_eq", "_ne"].iter().find_map(|end| name.strip_suffix(end)).unwrap_or(&name))
}
