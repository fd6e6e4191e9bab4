//! Turns a scheduled loop into loop IR.
//!
//! ```text
//! v = u[i - 1, j] * w[i]   ->   before:  value_0 = load input 0
//!                               body:    value_1 = load input 1 at 0; value_2 = value_0 * value_1; store value_2
//! ```

use super::loops::{Expression, Function, Line, Statement, Variable};
use super::schedule::{Loop, Nest, Output, varies_in_row};
use indexmap::IndexSet;
use stencil_ir::cpu::UnrollAndJam;
use stencil_ir::{Element, Gather, MAX_RANK, Node, NodeId, Nodes, Offset};

pub(super) fn function(nodes: &Nodes, rank: usize, looped: &Loop) -> Function {
    let UnrollAndJam { axis, rows } = looped.jam;
    let revises = looped.outputs.iter().any(|output| output.revised.is_some());
    let (inputs, outputs, gathers, before, body) = Default::default();
    let function = Function { nest: looped.nest, inputs, outputs, revises, is_general: false, gathers, before, body };
    let mut lowering = Lowering { nodes, rank, looped, values: IndexSet::new(), function };

    let mut waiting: Vec<(usize, Output)> = Vec::new();
    for shift in (0..rows as i32).map(|row| Offset::along(axis, row)) {
        for &output in &looped.outputs {
            waiting.push((waiting.len(), Output { value: nodes.shifted(output.value, shift), ..output }));
            let line = Line { array: output.place, offset: lowering.row_offset(shift), ty: output.ty };
            lowering.function.outputs.push(line);
        }
    }
    for &value in &looped.computed {
        lowering.variable(value);
        // A cell that is revised may yet be read, so those are stored last.
        waiting.extract_if(.., |(_, it)| it.value == value && it.revised.is_none()).for_each(|it| lowering.store(it));
    }
    waiting.iter().for_each(|(_, output)| _ = lowering.variable(output.value));
    waiting.into_iter().for_each(|output| lowering.store(output));
    lowering.function
}

struct Lowering<'a> {
    nodes: &'a Nodes,
    rank: usize,
    looped: &'a Loop,
    /// By the numbers of their variables.
    values: IndexSet<Element>,
    function: Function,
}

impl Lowering<'_> {
    /// Whether a value differs from point to point. The others are defined before the loop.
    fn is_per_point(&self, node: NodeId) -> bool {
        match self.looped.nest {
            Nest::Row { spans_rows, .. } => varies_in_row(self.nodes, node, self.rank, spans_rows),
            Nest::Lines => !self.nodes.is_uniform(node),
        }
    }

    fn store(&mut self, (number, Output { value, .. }): (usize, Output)) {
        let store = Statement::Store(number, self.variable(value), self.nodes.ty(value.node));
        self.function.body.push(store);
    }

    /// A value is defined where it is first used.
    fn variable(&mut self, value: Element) -> Variable {
        if let Some(known) = self.values.get_index_of(&value) {
            return Variable(known);
        }
        // Without recursion, as sums can be long.
        for value in if self.is_per_point(value.node) { [value].into() } else { self.nodes.elements([value]) } {
            if !self.values.contains(&value) {
                let expression = self.expression(value);
                let variable = Variable(self.values.insert_full(value).0);
                let is_per_point = self.is_per_point(value.node);
                let statements = if is_per_point { &mut self.function.body } else { &mut self.function.before };
                statements.push(Statement::Define(variable, self.nodes.ty(value.node), expression));
            }
        }
        Variable(self.values.len() - 1)
    }

    fn expression(&mut self, value @ Element { node, shift }: Element) -> Expression {
        let (nodes, Loop { nest, jam: UnrollAndJam { axis, rows }, loaded, outputs, inputs, .. }) =
            (self.nodes, self.looped);
        // A jam reads nothing that one of its rows would not read alone.
        if let Some(&(array, anchor)) =
            (0..*rows as i32).find_map(|row| loaded.get(&nodes.shifted(value, Offset::along(*axis, -row))))
        {
            let line = Line { array, offset: self.row_offset(shift - anchor), ty: nodes.ty(node) };
            let input = self.function.inputs.insert_full(line).0;
            return match nodes[node] {
                Node::Index(axis) => Expression::LoadIndex(input, shift[axis]),
                _ => Expression::Load(input, self.is_per_point(node).then_some((shift - anchor)[self.rank - 1])),
            };
        }
        match &nodes[node] {
            Node::Const(number) => Expression::Constant(*number),
            _ if nodes.is_uniform(node) => {
                Expression::Uniform(inputs.uniforms.get_index_of(&node).expect("it is scheduled"))
            }
            Node::Read(read) => {
                let own = outputs.iter().position(|output| output.revised == Some(read.version));
                Expression::Previous(shift[*axis] as usize * outputs.len() + own.expect("other reads are loaded"))
            }
            &Node::Index(axis) if *nest == Nest::Lines => Expression::Index(axis, shift[axis]),
            &Node::Index(axis) => Expression::Index(axis + MAX_RANK - self.rank, shift[axis]),
            &Node::Gather(Gather { version, grid, .. }, _) => {
                let source = inputs.gathers.get_index_of(&(version, grid)).expect("it is scheduled");
                self.function.gathers.insert(source);
                Expression::Gather(source, self.operands(value))
            }
            Node::Apply(op, operands) => Expression::Apply(*op, nodes.ty(operands[0].node), self.operands(value)),
            other => unreachable!("{other:?} is uniform, or has been expanded"),
        }
    }

    fn operands(&mut self, value: Element) -> Vec<Variable> {
        self.nodes.operands(value).into_iter().map(|operand| self.variable(operand)).collect()
    }

    fn row_offset(&self, shift: Offset) -> [i32; MAX_RANK - 1] {
        let mut offset = [0; MAX_RANK - 1];
        offset[MAX_RANK - self.rank..].copy_from_slice(&shift.0[..self.rank - 1]);
        offset
    }
}
