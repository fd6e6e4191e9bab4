//! The host's buffers, laid out for its caches and its pages.

use super::threads;
use bytemuck::Pod;
use memmap2::{MmapMut, MmapRaw};
use std::cell::{Cell, UnsafeCell};
use std::slice;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

pub(crate) const CACHE_LINE: usize = 64;
const PAGE: usize = 4 << 10;
const HUGE_PAGE: usize = 2 << 20;

/// Buffers that start at the same place in a page compete for the same sets of the cache, and loads from one wait for
/// stores to another. So each starts this many lines after the one before: near the golden section of a page.
const STAGGER: usize = 25;

/// Bytes that start on a cache line, and of which several threads may each write a part.
pub(crate) struct HostMemory {
    pages: Pages,
    start: *mut u8,
    size: usize,
    /// Whether [`HostMemory::prepare_for`] has touched every page.
    is_placed: bool,
}

/// Both kinds are zeroed lazily, page by page.
enum Pages {
    Heap { _owner: Vec<UnsafeCell<u8>> },
    Mapped { _owner: MmapRaw },
}

// SAFETY: `start` points into `pages`, which it owns.
unsafe impl Send for HostMemory {}
// SAFETY: whoever writes through `cells_to_write` or `address` has ruled out races.
unsafe impl Sync for HostMemory {}

impl HostMemory {
    pub fn zeros(size: usize) -> Option<HostMemory> {
        static MADE: AtomicUsize = AtomicUsize::new(0);
        let period = if size < PAGE { CACHE_LINE } else { PAGE };
        let (first, pages) = if size < 2 * HUGE_PAGE {
            let bytes: Vec<UnsafeCell<u8>> = bytemuck::try_zeroed_vec(size + period).ok()?;
            (UnsafeCell::raw_get(bytes.as_ptr()), Pages::Heap { _owner: bytes })
        } else {
            let map = MmapRaw::from(MmapMut::map_anon(size.checked_add(period)?).ok()?);
            // Only advice: without huge pages the buffer is merely slower.
            #[cfg(target_os = "linux")]
            let _ = map.advise(memmap2::Advice::HugePage);
            (map.as_mut_ptr(), Pages::Mapped { _owner: map })
        };
        let place = MADE.fetch_add(1, Relaxed).wrapping_mul(STAGGER * CACHE_LINE);
        let start = first.wrapping_add(place.wrapping_sub(first.addr()) % period);
        Some(HostMemory { pages, start, size, is_placed: false })
    }

    /// Comes before one thread writes this many bytes. A page lies in the memory that is nearest to the thread that
    /// first writes to it, so before a large write each thread touches the share that it will compute.
    pub fn prepare_for(&mut self, bytes: usize) {
        if self.is_placed || matches!(self.pages, Pages::Heap { .. }) || bytes < HUGE_PAGE / 2 {
            return;
        }
        threads::share_out(self.size.div_ceil(HUGE_PAGE), |share| {
            for byte in (share * HUGE_PAGE..self.size.min((share + 1) * HUGE_PAGE)).step_by(PAGE) {
                let byte = self.address::<u8>(byte, 1);
                // SAFETY: the buffer is borrowed exclusively, and the shares are apart.
                unsafe { byte.write_volatile(byte.read()) };
            }
        });
        self.is_placed = true;
    }

    pub fn clear(&mut self) {
        threads::share_out(self.size.div_ceil(HUGE_PAGE), |share| {
            let count = HUGE_PAGE.min(self.size - share * HUGE_PAGE);
            // SAFETY: the buffer is borrowed exclusively, and the shares are apart.
            unsafe { self.address::<u8>(share * HUGE_PAGE, count).write_bytes(0, count) };
        });
    }

    pub fn size(&self) -> usize {
        self.size
    }

    /// The address of cell `first`, once `count` cells from there are known to be inside.
    #[inline(always)]
    pub fn address<T: Pod>(&self, first: usize, count: usize) -> *mut T {
        const { assert!(align_of::<T>() <= CACHE_LINE) };
        let capacity = self.size / size_of::<T>();
        assert!(first <= capacity && count <= capacity - first, "cells outside a buffer");
        self.start.cast::<T>().wrapping_add(first)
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
        // SAFETY: as in `cells`; the bytes may be written through `start`, and a `Cell<T>` is laid out as a `T`.
        unsafe { slice::from_raw_parts(self.address::<T>(first, count).cast(), count) }
    }

    pub fn bytes(&self) -> &[u8] {
        self.cells(0, self.size)
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: they are inside, and `self` is borrowed exclusively.
        unsafe { slice::from_raw_parts_mut(self.address(0, self.size), self.size) }
    }
}
