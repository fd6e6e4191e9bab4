//! Numbers and the operations on them: the one definition of the language's arithmetic.

mod arithmetic;
pub mod divisor;
mod elementary;
pub mod estimate;
mod evaluate;
pub mod exact;
pub mod flush;
mod interval;
mod numbers;
mod op;
mod reducer;
mod routine;
pub mod substitute;
pub mod sum;
mod term;
mod value;

pub use arithmetic::{Arithmetic, Immediate};
pub use elementary::Definition;
pub use flush::Subnormals;
pub use interval::Interval;
pub use numbers::Numbers;
pub use op::{Function, Library, Op};
pub use reducer::{Accumulator, Reducer};
pub use routine::Routine;
pub use value::{Type, Value};
