//! The values that an operation can give, from those that its operands can have.

use super::{Op, Reducer, Subnormals, Type, Value};

/// Holds every value that a number can have, and perhaps more.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Interval {
    /// One value.
    Only(Value),
    /// The least and the greatest, of an integer or a `bool`.
    Integers([i128; 2]),
    /// The least and the greatest, of a float that is finite.
    Floats([f64; 2]),
    /// Any float, NaN too.
    AnyFloat,
}

impl Interval {
    /// Every value of a type.
    pub fn all(ty: Type) -> Interval {
        match ty {
            Type::Bool => Interval::Integers([0, 1]),
            Type::F32 | Type::F64 => Interval::AnyFloat,
            _ => Interval::Integers([Reducer::Max, Reducer::Min].map(|reducer| reducer.identity(ty).as_i64().into())),
        }
    }

    /// The integers of type `ty` between two ends. A result that may wrap can be anything.
    pub fn between(ty: Type, [low, high]: [i128; 2]) -> Interval {
        match Interval::all(ty).integers() {
            Some([least, greatest]) if low < least || high > greatest => Interval::all(ty),
            _ if low == high => Interval::Only(ty.of(low as i64)),
            _ => Interval::Integers([low, high]),
        }
    }

    /// The ends, if it is of integers or `bool`s.
    pub fn integers(self) -> Option<[i128; 2]> {
        match self {
            Interval::Only(value) if !value.ty().is_float() => Some([value.as_i64().into(); 2]),
            Interval::Integers(ends) => Some(ends),
            _ => None,
        }
    }

    fn floats(self) -> Option<[f64; 2]> {
        match self {
            Interval::Only(value) if value.ty().is_float() && value.as_f64().is_finite() => Some([value.as_f64(); 2]),
            Interval::Floats(ends) => Some(ends),
            _ => None,
        }
    }

    /// What `op` gives, which is of type `ty`.
    pub fn apply(subnormals: Subnormals, op: Op, ty: Type, operands: &[Interval]) -> Interval {
        let only = |operand: &Interval| if let Interval::Only(value) = *operand { Some(value) } else { None };
        if let Some(values) = operands.iter().map(only).collect::<Option<Vec<Value>>>() {
            return Interval::Only(subnormals.evaluate(op, &values));
        }
        let (op, operands) = match (op, operands) {
            (Op::Group, &[inner]) => return inner,
            (Op::Select, &[Interval::Only(condition), a, b]) => return if condition.is_true() { a } else { b },
            (Op::Select, _) => (op, &operands[1..]),
            _ => (op, operands),
        };
        let integers: Option<Vec<_>> = operands.iter().map(|operand| operand.integers()).collect();
        let floats = || operands.iter().map(|operand| operand.floats()).collect::<Option<Vec<_>>>();
        let bounded = match integers {
            Some(ends) if ty.is_float() => Some(Interval::Floats(ends[0].map(|end| ty.of(end as i64).as_f64()))),
            Some(ends) => on_integers(op, ty, &ends).map(|ends| Interval::between(ty, ends)),
            None if ty.is_float() => {
                floats().and_then(|ends| on_floats(subnormals, op, ty, &ends)).map(Interval::Floats)
            }
            None => floats().and_then(|ends| compared(op, &ends)).map(|ends| Interval::between(ty, ends)),
        };
        bounded.unwrap_or(Interval::all(ty))
    }
}

fn compared<T: PartialOrd + Copy>(op: Op, operands: &[[T; 2]]) -> Option<[i128; 2]> {
    let [a, b] = operands else { return None };
    let (are_equal, may_be_equal) = (a[0] == b[1] && a[1] == b[0], a[0] <= b[1] && b[0] <= a[1]);
    let always_and_ever = match op {
        Op::Lt => [a[1] < b[0], a[0] < b[1]],
        Op::Le => [a[1] <= b[0], a[0] <= b[1]],
        Op::Eq => [are_equal, may_be_equal],
        Op::Ne => [!may_be_equal, !are_equal],
        _ => return None,
    };
    Some(always_and_ever.map(i128::from))
}

/// The extremes of a function that has them at the ends of its operands.
fn at_corners<T: PartialOrd + Copy>(a: [T; 2], b: [T; 2], function: impl Fn(T, T) -> T) -> [T; 2] {
    let corners = [(0, 0), (0, 1), (1, 0), (1, 1)].map(|(x, y)| function(a[x], b[y]));
    let widened = |[low, high]: [T; 2], x: T| [if x < low { x } else { low }, if x > high { x } else { high }];
    corners.into_iter().fold([corners[0]; 2], widened)
}

fn on_integers(op: Op, ty: Type, operands: &[[i128; 2]]) -> Option<[i128; 2]> {
    Some(match (op, operands) {
        (Op::Cast(_), &[a]) => a,
        (Op::Not, [a]) if ty == Type::Bool => [1 - a[1], 1 - a[0]],
        (Op::Neg, [a]) => [-a[1], -a[0]],
        (Op::Abs, [a]) => [a[0].max(-a[1]).max(0), a[1].max(-a[0])],
        (Op::Select, [a, b]) => [a[0].min(b[0]), a[1].max(b[1])],
        (Op::And, &[a, b]) if ty == Type::Bool => at_corners(a, b, i128::min),
        (Op::Or, &[a, b]) if ty == Type::Bool => at_corners(a, b, i128::max),
        (Op::Min, &[a, b]) => at_corners(a, b, i128::min),
        (Op::Max, &[a, b]) => at_corners(a, b, i128::max),
        (Op::Add, &[a, b]) => at_corners(a, b, |a, b| a + b),
        (Op::Sub, &[a, b]) => at_corners(a, b, |a, b| a - b),
        (Op::Mul, &[a, b]) => at_corners(a, b, |a, b| a * b),
        (Op::Div, &[a, b @ [(1..), _]]) => at_corners(a, b, |a, b| a / b),
        (Op::DivEuclid, &[a, b @ [(1..), _]]) => at_corners(a, b, i128::div_euclid),
        (Op::Shr, &[a, b @ [(0..), most]]) if most < 8 * ty.size() as i128 => at_corners(a, b, |a, b| a >> b),
        (Op::RemEuclid, [_, [(1..), most]]) | (Op::Rem, [[(0..), _], [(1..), most]]) => [0, most - 1],
        (Op::And, both) => both.iter().filter(|side| side[0] >= 0).map(|side| [0, side[1]]).min()?,
        _ => compared(op, operands)?,
    })
}

/// Rounding and flushing keep the order of results, so the ends are rounded as any other.
fn on_floats(subnormals: Subnormals, op: Op, ty: Type, operands: &[[f64; 2]]) -> Option<[f64; 2]> {
    let number = |x: f64| Value::F64(x).cast(ty);
    let ends = match (op, operands) {
        (Op::Cast(_), [a]) => a.map(|end| subnormals.evaluate(op, &[Value::F64(end)]).as_f64()),
        (Op::Neg, [a]) => [-a[1], -a[0]],
        (Op::Abs, [a]) => [a[0].max(-a[1]).max(0.0), a[1].max(-a[0])],
        (Op::Sqrt, [a]) if a[0] >= 0.0 => a.map(|end| op.evaluate(&[number(end)]).as_f64()),
        (Op::Select, [a, b]) => [a[0].min(b[0]), a[1].max(b[1])],
        (Op::Div, [_, b]) if b[0] <= 0.0 && b[1] >= 0.0 => return None,
        (Op::Add | Op::Sub | Op::Mul | Op::Div | Op::Min | Op::Max, &[a, b]) => {
            at_corners(a, b, |a, b| subnormals.evaluate(op, &[number(a), number(b)]).as_f64())
        }
        _ => return None,
    };
    ends.iter().all(|end| end.is_finite()).then_some(ends)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_result_lies_in_its_interval() {
        use Op::*;
        let mut random = fastrand::Rng::with_seed(1);
        let ops = [
            Neg, Not, Abs, Sqrt, Add, Sub, Mul, Div, Rem, DivEuclid, RemEuclid, Min, Max, And, Or, Shr, Eq, Ne, Lt, Le,
        ];
        let casts = [Type::U8, Type::I64, Type::F32].map(Cast);
        for _ in 0..100_000 {
            let op = random.choice([&ops[..], &casts].concat()).unwrap();
            let ty = random.choice([Type::Bool, Type::U8, Type::I32, Type::F32]).unwrap();
            let Some((count, result)) = [1, 2].into_iter().find_map(|n| Some((n, op.result(&[ty; 2][..n])?))) else {
                continue;
            };
            let mut operand = || {
                let size = random.choice([2, 20, 1 << 20]).unwrap();
                let mut drawn = [(); 3].map(|()| ty.of(random.i64(-size..size)));
                drawn.sort_by_key(|value| value.as_i64());
                let ends = [drawn[0], drawn[2]];
                let interval = match ty.is_float() {
                    true => Interval::Floats(ends.map(Value::as_f64)),
                    false => Interval::between(ty, ends.map(|end| end.as_i64().into())),
                };
                (drawn[1], interval)
            };
            let (values, intervals): (Vec<_>, Vec<_>) = (0..count).map(|_| operand()).unzip();
            let (value, interval) = (op.evaluate(&values), Interval::apply(Subnormals::Keep, op, result, &intervals));
            let holds = match interval {
                Interval::Only(only) => only == value,
                Interval::Integers([low, high]) => (low..=high).contains(&value.as_i64().into()),
                Interval::Floats([low, high]) => (low..=high).contains(&value.as_f64()),
                Interval::AnyFloat => result.is_float(),
            };
            assert!(holds, "{op:?} of {values:?} in {intervals:?} is {value:?}, not in {interval:?}");
        }
    }
}
