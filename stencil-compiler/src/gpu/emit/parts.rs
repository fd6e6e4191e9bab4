//! Cuts a module into smaller ones, which can be compiled at the same time.

use crate::gpu::kernel::Module;

impl Module {
    /// Modules that together have its kernels, each with the positions of its entries among this one's. All but the
    /// last have at least `least_bytes` of functions.
    pub fn parts(&self, least_bytes: usize) -> Vec<(Module, Vec<usize>)> {
        // The printer puts all that kernels share first, and then each function where an entry first names it.
        let (mut starts, mut functions) = (Vec::<usize>::new(), Vec::<&str>::new());
        for name in self.entries.iter().map(|entry| entry.name.as_str()) {
            if !functions.contains(&name) {
                let from = starts.last().copied().unwrap_or(0);
                let found = self.source[from..].find(&format!(" {name}(\n")).expect("each entry has a function");
                starts.push(self.source[..from + found].rfind('\n').unwrap_or(0));
                functions.push(name);
            }
        }
        starts.push(self.source.len());

        let (mut parts, mut first) = (Vec::new(), 0);
        for end in 1..starts.len() {
            if starts[end] - starts[first] < least_bytes && end < functions.len() {
                continue;
            }
            let is_own = |&entry: &usize| functions[first..end].contains(&self.entries[entry].name.as_str());
            let own: Vec<usize> = (0..self.entries.len()).filter(is_own).collect();
            let module = Module {
                source: [&self.source[..starts[0]], &self.source[starts[first]..starts[end]]].concat(),
                entries: own.iter().map(|&entry| self.entries[entry].clone()).collect(),
                kernels: own.iter().filter_map(|&entry| self.kernels.get(entry).cloned()).collect(),
            };
            parts.push((module, own));
            first = end;
        }
        parts
    }
}
