//! Prints loop IR as Rust. It expects the name `rt` to stand for the runtime's `__private` module.
//!
//! The loop along a row stands in an inner function that takes each row that it writes as a `&mut` slice. LLVM then
//! knows that no store changes what is loaded, and vectorises with no tests for overlap. The inner function is called
//! through a pointer, because rustc's own inlining would lose that knowledge and LLVM's keeps it.

use super::loops::{Expression, Function, Line, Statement, Variable};
use super::operation::{literal, operation};
use super::schedule::Nest;
use stencil_ir::{MAX_RANK, Type};

/// Prints something for an input or an output, given its number.
type Print<'a> = &'a dyn Fn(usize, &Line) -> String;

/// The lines of the source of a function that has one form, or the two of one that flushes.
pub(super) fn function(name: &str, forms: &[Function]) -> Vec<String> {
    let inner = forms.iter().zip(["cells", "cells_without_mode"]).map(|(function, inner)| form(function, name, inner));
    let (items, works): (Vec<_>, Vec<_>) = inner.unzip();
    let call = match &works[..] {
        [only] => enclosed("at.with_simd(", only.clone(), ");"),
        both => {
            nested("at.with_flushing_simd(", both.iter().flat_map(|it| enclosed("", it.clone(), ",")).collect(), ");")
        }
    };
    let (coldness, suffix, first) = match forms[0].is_general {
        true => ("#[cold] #[inline(never)] ", "_general", ", first: usize"),
        false => ("", "", ""),
    };
    let signature = match forms[0].nest {
        Nest::Row { .. } => format!("{coldness}unsafe fn {name}{suffix}(at: &rt::Row<'_>) {{"),
        Nest::Lines => format!("{coldness}fn {name}{suffix}<const LANES: usize>(at: &rt::Run<'_>{first}) {{"),
    };
    nested(&signature, [items.concat(), call].concat(), "}")
}

/// The function called `cells` that it needs, if any, and the closure that does its work.
fn form(function: &Function, name: &str, cells: &str) -> (Vec<String>, Vec<String>) {
    let has_shortcuts = function.has_shortcuts();
    let with_shortcuts = |line: String| Vec::from_iter(has_shortcuts.then_some(line));

    let statements = |all: &[Statement]| Vec::from_iter(all.iter().map(|it| statement(function, it)));
    let gathers = Vec::from_iter(function.gathers.iter().map(|n| format!("let gather_{n} = at.gather({n});")));
    let flag = with_shortcuts("let mut is_right = true;".to_owned());
    let (before, body) = ([flag, gathers, statements(&function.before)].concat(), statements(&function.body));
    let inputs = |print: Print| Vec::from_iter((0..).zip(&function.inputs).map(|(n, line)| print(n, line)));
    let outputs = |print: Print| Vec::from_iter((0..).zip(&function.outputs).map(|(n, line)| print(n, line)));
    match function.nest {
        Nest::Row { lanes, .. } => {
            let opening = outputs(&|n, _| format!("let output_{n} = rt::Line::of(output_{n});"));
            let lines = inputs(&|n, Line { array, offset, ty }| {
                format!("let input_{n} = at.line::<{ty}>({array}, {offset:?});")
            });
            let mut run = nested("for column in run.columns() {", body, "}");
            if function.revises {
                let saves =
                    outputs(&|n, Line { ty, .. }| format!("let saved_{n} = run.save::<{ty}, {lanes}>(output_{n});"));
                run = [saves, run, outputs(&|n, _| format!("run.restore(output_{n}, saved_{n});"))].concat();
            }
            let (runs, verdict) = (nested("for run in at.runs() {", run, "}"), with_shortcuts("is_right".to_owned()));
            let inner = nested("unsafe {", [opening, lines, before, runs, verdict].concat(), "}");
            let result = if has_shortcuts { " -> bool" } else { "" };
            let parameters = outputs(&|n, Line { ty, .. }| format!(", output_{n}: &mut [{ty}]")).concat();
            let types = outputs(&|_, Line { ty, .. }| format!(", &mut [{ty}]")).concat();
            let arguments =
                outputs(&|_, Line { array, offset, .. }| format!(", at.output({array}, {offset:?})")).concat();
            let call = format!("({cells} as unsafe fn(&rt::Row<'_>{types}){result})(at{arguments})");
            let call = if has_shortcuts { format!("if !{call} {{ {name}_general(at) }}") } else { call };
            let outer = [
                vec!["#[allow(clippy::too_many_arguments)]".to_owned()],
                nested(
                    &format!("#[inline(always)] unsafe fn {cells}(at: &rt::Row<'_>{parameters}){result} {{"),
                    inner,
                    "}",
                ),
            ];
            (outer.concat(), vec![format!("#[inline(always)] || unsafe {{ {call} }}")])
        }
        Nest::Lines => {
            let reads = inputs(&|n, Line { array, ty, .. }| format!("let read_{n} = at.read::<{ty}, LANES>({array});"));
            let writes =
                outputs(&|n, Line { array, ty, .. }| format!("let write_{n} = at.write::<{ty}, LANES>({array});"));
            let iteration = [
                inputs(&|n, _| format!("let input_{n} = read_{n}.load(iteration);")),
                outputs(&|n, Line { ty, .. }| format!("let mut output_{n} = [0_{ty}; LANES];")),
                nested("for lane in 0..LANES {", body, "}"),
                with_shortcuts(format!("if !is_right {{ return {name}_general::<LANES>(at, iteration); }}")),
                outputs(&|n, _| format!("write_{n}.store(iteration, output_{n});")),
            ];
            let first = if function.is_general { "first" } else { "0" };
            let iterations = nested(&format!("for iteration in {first}..at.iterations() {{"), iteration.concat(), "}");
            let all = [reads, writes, before, iterations];
            (Vec::new(), nested("#[inline(always)] || {", all.concat(), "}"))
        }
    }
}

pub(super) fn nested(opening: &str, lines: Vec<String>, closing: &str) -> Vec<String> {
    let indented = lines.into_iter().map(|line| format!("    {line}"));
    [opening.to_owned()].into_iter().chain(indented).chain([closing.to_owned()]).collect()
}

/// `lines`, with text before the first and after the last.
fn enclosed(before: &str, mut lines: Vec<String>, after: &str) -> Vec<String> {
    lines[0].insert_str(0, before);
    lines.last_mut().expect("there is a first").push_str(after);
    lines
}

fn name(variable: &Variable) -> String {
    format!("value_{}", variable.0)
}

fn statement(function: &Function, statement: &Statement) -> String {
    match (statement, function.nest) {
        (Statement::Define(variable, ty, value), nest) => {
            format!("let {}: {ty} = {};", name(variable), expression(nest, value, *ty))
        }
        (Statement::Expect(condition), _) => format!("is_right &= {};", name(condition)),
        (Statement::Store(n, value, _), Nest::Lines) => format!("output_{n}[lane] = {};", name(value)),
        (&Statement::Store(n, ref value, ty), _) if ty != function.outputs[n].ty => {
            format!("output_{n}.set(column, {} as {});", name(value), function.outputs[n].ty)
        }
        (Statement::Store(n, value, _), _) => format!("output_{n}.set(column, {});", name(value)),
    }
}

fn expression(nest: Nest, expression: &Expression, ty: Type) -> String {
    let names = |variables: &[Variable]| Vec::from_iter(variables.iter().map(name));
    match (expression, nest) {
        (Expression::Constant(value), _) => literal(*value),
        (Expression::Opaque(value), _) => {
            format!("{ty}::from_bits(rt::opaque({:#x}) as _) /* {value:?} */", value.bits())
        }
        (Expression::Uniform(n), _) if ty == Type::Bool => format!("at.uniform::<u8>({n}) != 0"),
        (Expression::Uniform(n), _) => format!("at.uniform({n})"),
        (Expression::Apply(op, first, operands), _) => operation(*op, *first, &names(operands)),
        (Expression::Gather(n, indices), Nest::Lines) => {
            format!("unsafe {{ gather_{n}.cell(&[{}]) }}", names(indices).join(", "))
        }
        (Expression::Gather(n, indices), _) => format!("gather_{n}.cell(&[{}])", names(indices).join(", ")),
        (Expression::Index(axis, shift), Nest::Lines) => format!("at.index({axis}, iteration, lane) + {shift}"),
        (Expression::Index(axis, shift), _) if *axis == MAX_RANK - 1 => format!("at.index_along(column, {shift})"),
        (Expression::Index(axis, shift), _) => format!("at.index({axis}, {shift})"),
        (Expression::LoadIndex(n, shift), _) => format!("input_{n}.get(column, 0).wrapping_add({shift})"),
        (Expression::Load(n, _), Nest::Lines) => format!("input_{n}[lane]"),
        (Expression::Load(n, Some(shift)), _) => format!("input_{n}.get(column, {shift})"),
        (Expression::Load(n, None), _) => format!("input_{n}.get(0, 0)"),
        (Expression::Previous(n), _) => format!("output_{n}.get(column, 0)"),
    }
}
