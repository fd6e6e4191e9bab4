//! The buffers through which the blocks of a launch merge their totals.

use super::resources::Resources;
use super::workspace::Workspace;
use crate::backend::Backend;
use crate::error::Failure;
use std::collections::BTreeMap;
use stencil_compiler::gpu::schedule::{KernelArgument, Store};

/// Those that some kernels take, with their bytes: the ones that may hold anything, and the ones that hold zeros.
pub(super) struct StoreSizes([(Vec<Store>, Vec<usize>); 2]);

impl StoreSizes {
    pub fn new(mut bytes: BTreeMap<Store, usize>, entries: &[Vec<KernelArgument>]) -> StoreSizes {
        let taken = Vec::from_iter(entries.iter().flatten().flat_map(|argument| argument.kind.stores()));
        bytes.retain(|store, _| taken.contains(store));
        StoreSizes([false, true].map(|zeros| bytes.iter().filter(|(store, _)| store.holds_zeros() == zeros).unzip()))
    }

    fn place(&self, store: Store) -> (usize, usize) {
        let kind = usize::from(store.holds_zeros());
        (kind, self.0[kind].0.binary_search(&store).expect("a kernel takes it"))
    }

    pub fn bytes(&self, store: Store) -> usize {
        let (kind, position) = self.place(store);
        self.0[kind].1[position]
    }

    pub fn borrow<'a, B: Backend>(&'a self, resources: &'a Resources<B>) -> Result<Stores<'a, B>, Failure> {
        let (Resources { backend, pool, zeros, .. }, [(_, any), (_, cleared)]) = (resources, &self.0);
        Ok(Stores { sizes: self, workspaces: [pool.borrow(backend, any)?, zeros.borrow(backend, cleared)?] })
    }
}

pub(super) struct Stores<'a, B: Backend> {
    sizes: &'a StoreSizes,
    workspaces: [Workspace<'a, B>; 2],
}

impl<B: Backend> Stores<'_, B> {
    /// Ends their use after a time tile has failed. A kernel may have left sums in them for one that never ran.
    pub fn discard(&mut self) {
        self.workspaces.iter_mut().for_each(Workspace::discard);
    }

    /// The buffer, and its bytes.
    pub fn get(&self, store: Store) -> (&B::Buffer, usize) {
        let (kind, position) = self.sizes.place(store);
        (self.workspaces[kind].get(position), self.workspaces[kind].bytes(position))
    }
}
