//! Buffers in the host's memory, for the engines that run there.

use super::{Allocation, Engine, Grids};
use crate::backend::{Failure, Rows};
use crate::error::Result;
use crate::memory::Buffer;
use crate::report::Execution;
use crate::segment::Segment;
use bytemuck::Pod;
use std::cell::{Cell, UnsafeCell};
use std::slice;
use stencil_compiler::call::Call;
use stencil_compiler::sweep::Steering;

const CACHE_LINE: usize = 64;

/// Bytes that start on a cache line, and of which several threads may each write a part.
pub(super) struct HostMemory {
    // The allocator zeroes plain bytes lazily, page by page, but an over-aligned type all at once.
    allocation: Box<[UnsafeCell<u8>]>,
    start: usize,
    size: usize,
}

// SAFETY: whoever writes through `cells_to_write` or `address` has ruled out races.
unsafe impl Sync for HostMemory {}

impl HostMemory {
    pub fn zeros(size: usize) -> Option<HostMemory> {
        let allocation: Box<[UnsafeCell<u8>]> = bytemuck::try_zeroed_slice_box(size + CACHE_LINE).ok()?;
        Some(HostMemory { start: allocation.as_ptr().addr().wrapping_neg() % CACHE_LINE, size, allocation })
    }

    /// The address of cell `first`, once `count` cells from there are known to be inside.
    #[inline(always)]
    pub fn address<T: Pod>(&self, first: usize, count: usize) -> *mut T {
        const { assert!(align_of::<T>() <= CACHE_LINE) };
        let capacity = self.size / size_of::<T>();
        assert!(first <= capacity && count <= capacity - first, "cells outside a buffer");
        UnsafeCell::raw_get(self.allocation.as_ptr()).wrapping_add(self.start).cast::<T>().wrapping_add(first)
    }

    #[inline(always)]
    pub fn cells<T: Pod>(&self, first: usize, count: usize) -> &[T] {
        // SAFETY: they are inside and aligned, and any bits are a `T`. Whoever writes through a shared
        // reference has promised to stay clear of readers.
        unsafe { slice::from_raw_parts(self.address(first, count), count) }
    }

    /// # Safety
    /// While the result lives, no other thread uses these cells, and no result of
    /// [`HostMemory::cells`] holds one of them.
    #[inline(always)]
    pub unsafe fn cells_to_write<T: Pod>(&self, first: usize, count: usize) -> &[Cell<T>] {
        // SAFETY: as in `cells`; the bytes are in `UnsafeCell`s, and a `Cell<T>` is laid out as a `T`.
        unsafe { slice::from_raw_parts(self.address::<T>(first, count).cast(), count) }
    }

    pub fn bytes(&self) -> &[u8] {
        self.cells(0, self.size)
    }

    fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: they are inside, and `self` is borrowed exclusively.
        unsafe { slice::from_raw_parts_mut(self.address(0, self.size), self.size) }
    }
}

impl Buffer {
    /// The contents of a buffer of a [`HostEngine`].
    pub(super) fn bytes(&self) -> &[u8] {
        self.get::<HostMemory>().bytes()
    }

    /// Like [`Buffer::bytes`].
    pub(super) fn bytes_mut(&mut self) -> &mut [u8] {
        self.get_mut::<HostMemory>().bytes_mut()
    }
}

/// An engine whose buffers are in the host's memory, and which compiles nothing.
pub(super) trait HostEngine: Send + Sync {
    /// Whether it runs the functions that the macro generated, and so needs the graph that they were made from.
    const RUNS_ROW_FUNCTIONS: bool = true;

    fn name(&self) -> &str;

    /// Like [`Engine::steer_sweeps`].
    fn steer_sweeps(&self, _steering: Steering) {}

    /// Like [`Engine::run`].
    fn run(&self, segment: &Segment, call: &Call, grids: &mut Grids<'_>) -> Result<Execution>;
}

impl<H: HostEngine> Engine for H {
    fn name(&self) -> &str {
        HostEngine::name(self)
    }

    fn allocate(&self, size: usize) -> Result<Allocation, Failure> {
        Ok(Box::new(HostMemory::zeros(size).ok_or(Failure::OutOfMemory)?))
    }

    fn upload(&self, from: &[u8], to: &mut Buffer, rows: Rows) -> Result<(), Failure> {
        rows.scatter(from, to.bytes_mut());
        Ok(())
    }

    fn download(&self, from: &Buffer, rows: Rows, to: &mut [u8]) -> Result<(), Failure> {
        rows.gather(from.bytes(), to);
        Ok(())
    }

    fn copy(&self, from: &Buffer, to: &mut Buffer) -> Result<(), Failure> {
        to.bytes_mut().copy_from_slice(from.bytes());
        Ok(())
    }

    #[cfg(feature = "mpi")]
    fn copy_box(&self, from: &Buffer, to: &mut Buffer, copy: &super::BoxCopy<'_>) -> Result<(), Failure> {
        copy.on_host(from.bytes(), to.bytes_mut());
        Ok(())
    }

    fn steer_sweeps(&self, steering: Steering) {
        HostEngine::steer_sweeps(self, steering);
    }

    fn run(&self, segment: &'static Segment, call: &Call, grids: &mut Grids<'_>) -> Result<Execution> {
        match H::RUNS_ROW_FUNCTIONS.then(|| segment.for_row_functions(call)).flatten() {
            Some((segment, call)) => HostEngine::run(self, segment, &call, grids),
            None => HostEngine::run(self, segment, call, grids),
        }
    }
}
