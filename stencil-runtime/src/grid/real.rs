//! The float types, for programs that are generic over them.

use super::Element;
use num_traits::{Float, FloatConst, NumAssignOps};
use std::fmt::{Debug, Display, LowerExp};
use std::iter::{Product, Sum};
use stencil_ir::{Type, Value};

/// `f32` or `f64`. Host code has their operators, formats and methods, and `.into()` gives an `f64`.
///
/// ```
/// use stencil_runtime::Real;
///
/// fn stable_step<T: Real>(spacing: T, speed: T) -> T {
///     T::of(0.5) * spacing / speed.abs()
/// }
/// assert_eq!(stable_step(1.0_f32, -4.0), 0.125);
/// ```
pub trait Real:
    Element + Float + FloatConst + NumAssignOps + Sum + Product + Default + Into<f64> + Debug + Display + LowerExp
{
    /// The number of this type that is nearest to `x`.
    fn of(x: f64) -> Self;
}

impl Real for f32 {
    fn of(x: f64) -> f32 {
        x as f32
    }
}

impl Real for f64 {
    fn of(x: f64) -> f64 {
        x
    }
}

/// Tells a generic program which of its two compiled forms to run.
pub fn is_f32<T: Real>() -> bool {
    T::TYPE == Type::F32
}

/// A generic float as a host value.
pub fn real<T: Real>(x: T) -> Value {
    Value::load(T::TYPE, bytemuck::bytes_of(&x), 0)
}

/// The reverse.
pub fn of_real<T: Real>(_witness: std::marker::PhantomData<T>, value: Value) -> T {
    T::of(value.as_f64())
}
