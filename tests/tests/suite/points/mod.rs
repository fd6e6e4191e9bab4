//! Scattered points under boundary rules and in crowds, against plain loops.

mod crowds;
mod plain;
mod rules;
