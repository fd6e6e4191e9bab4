//! Multiplies a graph out, with no rounding. Two graphs that come out alike are equal for all inputs.

use num_rational::BigRational;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use stencil_ir::{Element, Graph, Node, Nodes, Op, Type, Value};

/// What cannot be multiplied out.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Atom {
    Input(Element),
    Extreme(Op, BTreeSet<Polynomial>),
    Other(Op, Vec<Polynomial>),
}

/// The coefficient of each product of atoms.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Polynomial(BTreeMap<Vec<Atom>, BigRational>);

fn whole(n: i64) -> BigRational {
    BigRational::from_integer(n.into())
}

impl Polynomial {
    fn add(&mut self, atoms: Vec<Atom>, coefficient: BigRational) {
        let sum = self.0.remove(&atoms).map_or(coefficient.clone(), |known| known + coefficient);
        if sum != whole(0) {
            self.0.insert(atoms, sum);
        }
    }

    fn term(atoms: Vec<Atom>, coefficient: BigRational) -> Polynomial {
        let mut term = Polynomial::default();
        term.add(atoms, coefficient);
        term
    }

    fn plus(mut self, other: Polynomial) -> Polynomial {
        other.0.into_iter().for_each(|(atoms, coefficient)| self.add(atoms, coefficient));
        self
    }

    fn negated(self) -> Polynomial {
        Polynomial(self.0.into_iter().map(|(atoms, coefficient)| (atoms, -coefficient)).collect())
    }

    fn times(&self, other: &Polynomial) -> Polynomial {
        let mut product = Polynomial::default();
        for ((a, x), (b, y)) in self.0.iter().flat_map(|a| other.0.iter().map(move |b| (a, b))) {
            let mut atoms = [&a[..], &b[..]].concat();
            atoms.sort();
            product.add(atoms, x * y);
        }
        product
    }

    /// The operands of which it is the least or the greatest.
    fn members(self, op: Op) -> BTreeSet<Polynomial> {
        match self.0.first_key_value().map(|(atoms, coefficient)| (&atoms[..], coefficient)) {
            Some(([Atom::Extreme(own, members)], one)) if *own == op && self.0.len() == 1 && *one == whole(1) => {
                members.clone()
            }
            _ => BTreeSet::from([self]),
        }
    }

    /// With the coefficients of an integer type taken modulo its size.
    fn wrapped(self, ty: Type) -> Polynomial {
        if ty.is_float() {
            return self;
        }
        let modulus = whole(256).pow(ty.size() as i32);
        let residue = |(atoms, n): (_, BigRational)| Polynomial::term(atoms, (n % &modulus + &modulus) % &modulus);
        self.0.into_iter().map(residue).fold(Polynomial::default(), Polynomial::plus)
    }
}

fn constant(value: Value) -> Polynomial {
    let exact = BigRational::from_float(value.as_f64()).filter(|_| value.ty().is_float());
    Polynomial::term(Vec::new(), exact.unwrap_or_else(|| whole(value.as_i64())))
}

fn expanded(nodes: &Nodes, element: Element, known: &mut HashMap<Element, Polynomial>) -> Polynomial {
    if let Some(polynomial) = known.get(&element) {
        return polynomial.clone();
    }
    let ty = nodes.ty(element.node);
    let mut parts: Vec<Polynomial> = nodes.operands(element).into_iter().map(|e| expanded(nodes, e, known)).collect();
    let atom = |atom: Atom| Polynomial::term(vec![atom], whole(1));
    let polynomial = match nodes[element.node] {
        Node::Const(value) => constant(value),
        Node::Apply(Op::Group, _) => parts.remove(0),
        Node::Apply(Op::Neg, _) => parts.remove(0).negated(),
        Node::Apply(Op::Add, _) => parts.remove(0).plus(parts.remove(0)),
        Node::Apply(Op::Sub, _) => parts.remove(0).plus(parts.remove(0).negated()),
        Node::Apply(Op::Mul, _) => parts[0].times(&parts[1]),
        Node::Apply(Op::Fma, _) => parts.remove(2).plus(parts[0].times(&parts[1])),
        Node::Apply(op @ (Op::Min | Op::Max), _) => {
            let members: BTreeSet<Polynomial> =
                parts.into_iter().flat_map(|part| part.wrapped(ty).members(op)).collect();
            if members.len() == 1 { members.into_iter().next().unwrap() } else { atom(Atom::Extreme(op, members)) }
        }
        Node::Apply(op, _) => atom(Atom::Other(op, parts.into_iter().map(|part| part.wrapped(ty)).collect())),
        _ => atom(Atom::Input(element)),
    };
    // A running sum is used once, and remembering each would take quadratic time.
    if polynomial.0.len() < 16 {
        known.insert(element, polynomial.clone());
    }
    polynomial
}

/// The value of each update.
pub fn values(graph: &Graph) -> Vec<Polynomial> {
    let (nodes, mut known) = (&graph.nodes, HashMap::new());
    let values = graph.stages.iter().flat_map(|stage| stage.values());
    values.map(|value| expanded(nodes, value, &mut known).wrapped(nodes.ty(value.node))).collect()
}
