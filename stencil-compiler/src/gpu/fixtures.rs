//! Stages over several grids, and a device to plan them for.

use super::cost::Machine;
use super::kernel::{Capabilities, Dialect, Limits, Processor};
use crate::builder::Builder;
use crate::transform::reuse;
use stencil_ir::{Call, Element, Frozen, GridId, Layout, Op, Rule, Span, Subscript, Target, Type, Value};

const SIDE: usize = 256;

pub fn gpu() -> Machine {
    let limits = Limits {
        dialect: Dialect::Cuda,
        is_gpu: true,
        processors: 132,
        max_block_size: 1024,
        shared_bytes: 227 << 10,
        parameter_bytes: 32_764,
        processor: Processor { registers: 65_536, threads: 2048, shared_bytes: 228 << 10 },
        capabilities: Capabilities::ALL,
    };
    Machine::new(limits, None)
}

/// Builds one stage over cubes of `f64`.
pub struct Formula {
    builder: Builder,
    inputs: Vec<GridId>,
    weights: usize,
}

impl Formula {
    pub fn new(inputs: usize) -> Formula {
        let mut builder = Builder::new("fixture", Default::default());
        let inputs = (0..inputs).map(|_| builder.grid("u", Type::F64, vec![[Rule::None; 2]; 3])).collect();
        Formula { builder, inputs, weights: 0 }
    }

    pub fn at(&mut self, input: usize, offset: [i32; 3]) -> Element {
        let subscripts = [0, 1, 2].map(|axis| Subscript::Along { axis, offset: offset[axis] });
        self.builder.read(self.inputs[input], &subscripts)
    }

    /// An operation in parentheses.
    pub fn apply(&mut self, op: Op, operands: &[Element]) -> Element {
        let value = self.builder.nodes().apply(op, operands);
        self.builder.nodes().apply(Op::Group, &[value])
    }

    /// The sum of an input's cells at `offsets`, each with a weight of its own.
    pub fn stencil(&mut self, input: usize, offsets: impl IntoIterator<Item = [i32; 3]>) -> Element {
        let mut sum = None;
        for offset in offsets {
            let factors = [self.builder.nodes().host(self.weights, Type::F64), self.at(input, offset)];
            self.weights += 1;
            let term = self.builder.nodes().apply(Op::Mul, &factors);
            sum = Some(sum.map_or(term, |sum| self.builder.nodes().apply(Op::Add, &[sum, term])));
        }
        self.builder.nodes().apply(Op::Group, &[sum.expect("a stencil has a cell")])
    }

    /// The stage that assigns each of `values` to a grid of its own, and a call of it.
    pub fn finish(mut self, values: &[Element]) -> (Frozen, Call) {
        let [zero, start, end] = [0, 4, SIDE as i64 - 4].map(|n| self.builder.nodes().constant(Value::I64(n)).node);
        let target = [0, 1, 2].map(|axis| Target::Along { axis, scale: 1, offset: zero });
        for &value in values {
            let output = self.builder.grid("v", Type::F64, vec![[Rule::None; 2]; 3]);
            self.builder.assign(&[Span { start, end }; 3], output, &target, value);
        }
        let graph = reuse::freeze(&self.builder.finish().0);
        let layouts = vec![Layout::new(Type::F64, &[SIDE; 3]).expect("it is small"); graph.grids.len()];
        (graph, Call { layouts, hosts: vec![Value::F64(0.5); self.weights], steps: 0..1 })
    }
}

/// The offsets along the axes, up to a radius for each.
pub fn star(radii: [i32; 3]) -> Vec<[i32; 3]> {
    cuboid(radii).into_iter().filter(|offset| offset.iter().filter(|&&d| d != 0).count() <= 1).collect()
}

pub fn cuboid([z, y, x]: [i32; 3]) -> Vec<[i32; 3]> {
    (-z..=z).flat_map(|k| (-y..=y).flat_map(move |j| (-x..=x).map(move |i| [k, j, i]))).collect()
}
