//! Fits a kernel's parameters into the space that a device has for them.
//!
//! Numbers go to tables, so `x` becomes `table[3]`. OpenCL 1.2 has no pointers in memory, so buffers cannot. They are
//! copied end to end into a *pack* instead, and `u[i]` becomes `pack[start_of_u + i]`.

use super::{Address, Expression, Kernel, Memory, Operand, Parameter, ParameterKind, Statement};
use std::collections::{BTreeMap, HashMap};
use stencil_ir::{Op, Type};

/// The positions that a parameter of a fitted kernel had before.
pub(crate) enum Origin {
    Kept(usize),
    /// It is a buffer of the numbers that did not fit.
    Table(Vec<usize>),
}

impl Kernel {
    /// Adds a parameter for each pack. The buffers at the positions beside it become numbers: their first cells in it.
    pub(crate) fn pack_buffers(&mut self, packs: &[(Parameter, Vec<usize>)]) {
        let mut pack_of = HashMap::new();
        for (pack, members) in packs {
            for &member in members {
                self.parameters[member] = Parameter { kind: ParameterKind::Number, ty: Type::I64 };
                pack_of.insert(Memory::Global(member), (self.parameters.len(), member));
            }
            self.parameters.push(*pack);
        }
        self.rewrite(|kernel, mut statement, out| {
            if let Some(address) = statement.global_address_mut()
                && let Some(&(pack, start)) = pack_of.get(&address.memory)
            {
                let index = kernel.define(out, Type::I64, Expression::Apply(Op::Cast(Type::I64), vec![address.index]));
                let sum = Expression::Index(Op::Add, [Operand::Parameter(start), index]);
                (address.memory, address.index) = (Memory::Global(pack), kernel.define(out, Type::I64, sum));
            }
            out.push(statement);
        });
    }

    /// Moves the numbers past the first `limit` parameters into one buffer for each type.
    pub(super) fn limit_parameters(&mut self, limit: usize) -> Vec<Origin> {
        let all = std::mem::take(&mut self.parameters);
        let mut numbers = (0..all.len()).filter(|&old| all[old].kind == ParameterKind::Number);
        let buffers = all.len() - numbers.clone().count();
        let first_moved = numbers.nth(limit.saturating_sub(buffers)).unwrap_or(all.len());
        let (mut origins, mut positions, mut tables) =
            (Vec::new(), HashMap::new(), BTreeMap::<Type, Vec<usize>>::new());
        for (old, parameter) in all.into_iter().enumerate() {
            if parameter.kind == ParameterKind::Number && old >= first_moved {
                tables.entry(parameter.ty).or_default().push(old);
                continue;
            }
            positions.insert(old, origins.len());
            origins.push(Origin::Kept(old));
            self.parameters.push(parameter);
        }
        if tables.is_empty() {
            return origins;
        }
        let mut places: HashMap<usize, (Type, Address)> = HashMap::new();
        for (ty, table) in tables {
            let place = |offset| (ty, Address { memory: Memory::Global(origins.len()), index: 0.into(), offset });
            places.extend(table.iter().copied().zip((0..).map(place)));
            origins.push(Origin::Table(table));
            self.parameters.push(Parameter { kind: ParameterKind::Constant, ty });
        }
        self.rewrite(|kernel, mut statement, out| {
            if let Some(Address { memory: Memory::Global(position), .. }) = statement.global_address_mut() {
                *position = positions[position];
            }
            for operand in statement.operands_mut() {
                let Operand::Parameter(old) = *operand else { continue };
                *operand = match places.get(&old) {
                    Some(&(ty, from)) => {
                        let variable = kernel.variable(ty);
                        out.push(Statement::Load { into: vec![variable], from, when: true.into() });
                        Operand::Variable(variable)
                    }
                    None => Operand::Parameter(positions[&old]),
                };
            }
            out.push(statement);
        });
        origins
    }
}
