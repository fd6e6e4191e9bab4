//! Cuts a module into smaller ones, which can be compiled at the same time.

use crate::gpu::kernel::{Entry, Module};

impl Module {
    /// Modules that together have its kernels, each with the positions of its entries among this one's. Functions
    /// of under `least_bytes` share one until it has that many. Each numbers its functions anew, so that a large kernel
    /// has the same source in every plan and graph.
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
            let is_short = |first: usize, end: usize| starts[end] - starts[first] < least_bytes;
            if end < functions.len() && is_short(first, end) && is_short(end, end + 1) {
                continue;
            }
            let (mut module, mut own) = (
                Module { source: self.source[..starts[0]].to_owned(), entries: Vec::new(), kernels: Vec::new() },
                Vec::new(),
            );
            for function in first..end {
                let old = functions[function];
                let name = format!("{}{}", old.trim_end_matches(char::is_numeric), function - first);
                module.source += &self.source[starts[function]..starts[function + 1]].replacen(old, &name, 1);
                for (position, entry) in self.entries.iter().enumerate().filter(|(_, entry)| entry.name == old) {
                    module.entries.push(Entry { name: name.clone(), ..entry.clone() });
                    module.kernels.extend(self.kernels.get(position).cloned());
                    own.push(position);
                }
            }
            parts.push((module, own));
            first = end;
        }
        parts
    }
}

#[cfg(test)]
mod tests {
    use crate::gpu::Generated;
    use crate::gpu::fixtures::{Formula, star};
    use crate::gpu::kernel::{Dialect, Target};
    use crate::gpu::schedule::{Cut, Plan, TimeTile};

    #[test]
    fn each_kernel_is_in_one_part_with_all_that_kernels_share() {
        let mut formula = Formula::new(3);
        let outputs = [0, 1, 2].map(|input| formula.stencil(input, star([1 + input as i32; 3])));
        let (graph, call) = formula.finish(&outputs);
        let plan = Plan {
            depth: 2,
            cuts: vec![Cut { pieces: Vec::new(), outputs: Some(1), stored: None }],
            ..Plan::baseline()
        };
        let time_tile = TimeTile::new(&graph, &call, &plan).unwrap();
        let target = Target::unbounded(Dialect::Cuda);
        let generate = |passes| Generated::of_passes(&time_tile.graph, passes, &call.layouts, target).module;
        let whole = generate(&time_tile.passes);

        let parts = whole.parts(0);
        let mut positions = Vec::from_iter(parts.iter().flat_map(|(_, own)| own.clone()));
        positions.sort();
        assert!(parts.len() >= 3 && positions.into_iter().eq(0..6));
        for (part, own) in parts {
            assert!(own.iter().all(|&pass| part.source == generate(&time_tile.passes[pass..=pass]).source));
            assert!(part.entries.iter().all(|entry| entry.name == "plain0") && part.kernels.len() == own.len());
        }
        assert_eq!(whole.parts(usize::MAX).len(), 1);
    }
}
