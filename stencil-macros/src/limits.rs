//! Bounds that keep the macro quick, and its stack small, on any input.

/// Brackets within brackets, and expressions within expressions.
pub const NESTING: usize = 128;

/// Expressions within expressions, once point functions are inlined.
pub const INLINED_NESTING: usize = 512;

/// Expressions in a segment, once loops are unrolled and point functions inlined.
pub const EXPRESSIONS: usize = 250_000;

/// What an assignment to one component of a grid counts as among those.
pub const EXPRESSIONS_IN_A_WRITE: usize = 20;

/// Arms of a `match`, and combinations of the alternatives in one pattern.
pub const ARMS: usize = 256;

/// Structs within the fields of a struct, at any depth.
pub const NESTED_STRUCTS: usize = 1024;

/// Numbers in one array or tuple.
pub const COMPONENTS: usize = 16_384;

/// Cells between a point and what it reads or writes, along one axis.
pub const REACH: i64 = 65_536;

/// Copies that inner loops make of a grid statement within one time step.
pub const COPIES_IN_A_STEP: u64 = 32;

/// Copies of a grid statement where a loop must be unrolled, as its counter has to be a constant.
pub const COPIES_IN_A_SEGMENT: u64 = 256;

/// Numbers in one cell of a grid.
pub const CELL_COMPONENTS: usize = 1024;

/// The order of a finite difference. Up to this, the fractions of its weights fit a `u128`.
pub const ORDER: usize = 64;

/// Parameters `T: Real` in scope. Each that a segment uses doubles its code.
pub const GENERICS: usize = 4;

/// Choices of a program's constant parameters. Each has code of its own.
pub const INSTANCES: usize = 32;

/// Segments in a row that are tried as one script.
pub const JOINED_SEGMENTS: usize = 32;

/// Segments that inlining may put into one script. Each is compiled again there.
pub const INLINED_SEGMENTS: usize = 64;

/// Numbers in a variable of a script.
pub const SCRIPT_COMPONENTS: usize = 1024;
