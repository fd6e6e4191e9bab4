//! Imports run one way. Among the files and folders of one folder, no circle of imports has a folder in it; and at the top of a crate there is no circle at all. Unit tests may import anything.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use syn::visit::{self, Visit};

/// The names that lead to a module from the top of its crate.
type Module = Vec<String>;

/// The paths that a file names.
#[derive(Default)]
struct Paths {
    found: Vec<Module>,
    prefix: Module,
}

fn is_for_tests(attributes: &[syn::Attribute]) -> bool {
    let conditions = attributes
        .iter()
        .filter_map(|attribute| attribute.meta.require_list().ok())
        .filter(|list| list.path.is_ident("cfg"));
    conditions
        .map(|list| list.tokens.to_string())
        .any(|condition| condition == "test" || condition.starts_with("all (test"))
}

impl Visit<'_> for Paths {
    fn visit_item_mod(&mut self, module: &syn::ItemMod) {
        if !is_for_tests(&module.attrs) {
            visit::visit_item_mod(self, module);
        }
    }

    fn visit_visibility(&mut self, _: &syn::Visibility) {}

    fn visit_use_tree(&mut self, tree: &syn::UseTree) {
        match tree {
            syn::UseTree::Path(path) => {
                self.prefix.push(path.ident.to_string());
                self.visit_use_tree(&path.tree);
                self.prefix.pop();
            }
            syn::UseTree::Name(syn::UseName { ident }) | syn::UseTree::Rename(syn::UseRename { ident, .. }) => {
                self.found.push([&self.prefix[..], &[ident.to_string()]].concat())
            }
            syn::UseTree::Glob(_) => self.found.push(self.prefix.clone()),
            syn::UseTree::Group(group) => visit::visit_use_group(self, group),
        }
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.found.extend(
            (path.segments.len() > 1).then(|| path.segments.iter().map(|segment| segment.ident.to_string()).collect()),
        );
        visit::visit_path(self, path);
    }
}

/// The sources of the modules in `folder` and below.
fn read(folder: &Path, module: &Module, sources: &mut BTreeMap<Module, String>) {
    for path in folder.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        let name = path.file_stem().unwrap().to_str().unwrap();
        let inner =
            if ["mod", "lib"].contains(&name) { module.clone() } else { [&module[..], &[name.to_owned()]].concat() };
        match path.extension() {
            _ if ["tests", "fixtures"].contains(&name) => {}
            None => read(&path, &inner, sources),
            Some(ending) if ending == "rs" => _ = sources.insert(inner, std::fs::read_to_string(&path).unwrap()),
            Some(_) => {}
        }
    }
}

/// Each import that is part of a forbidden circle.
fn circles(sources: &BTreeMap<Module, String>) -> Vec<String> {
    // Between two members of one folder. The folder's own name stands for its `mod.rs`.
    let mut imports: BTreeMap<[Module; 2], String> = BTreeMap::new();
    for (from, source) in sources {
        let mut paths = Paths::default();
        paths.visit_file(&syn::parse_file(source).unwrap());
        for path in paths.found {
            let mut to = from.clone();
            for name in &path {
                match name.as_str() {
                    "crate" => to.clear(),
                    "super" => _ = to.pop(),
                    "self" => {}
                    _ if sources.contains_key(&[&to[..], std::slice::from_ref(name)].concat()) => to.push(name.clone()),
                    _ => break,
                }
            }
            let shared = from.iter().zip(&to).take_while(|(a, b)| a == b).count();
            let members = [from, &to].map(|module| module[..module.len().min(shared + 1)].to_vec());
            if to != *from {
                imports.insert(members, format!("{} uses {}", from.join("/"), path.join("::")));
            }
        }
    }
    let is_folder =
        |module: &Module| sources.keys().any(|other| other.len() > module.len() && other.starts_with(module));
    let folder = |[a, b]: &[Module; 2]| if a.len() < b.len() { a.clone() } else { a[..a.len() - 1].to_vec() };
    let is_forbidden = |import @ [from, to]: &[Module; 2]| {
        let (own, mut reached) = (folder(import), BTreeSet::from([to]));
        while let Some([_, next]) =
            imports.keys().find(|it| folder(it) == own && reached.contains(&it[0]) && !reached.contains(&it[1]))
        {
            reached.insert(next);
        }
        reached.contains(from) && (own.is_empty() || import.iter().any(|member| *member != own && is_folder(member)))
    };
    imports.iter().filter(|(import, _)| is_forbidden(import)).map(|(_, text)| text.clone()).collect()
}

#[test]
fn no_folder_imports_one_that_imports_it_back() {
    let of_crate = |name: &str| {
        let mut sources = BTreeMap::new();
        read(&Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(name).join("src"), &Module::new(), &mut sources);
        assert!(sources.values().all(|source| !source.contains("#![allow(dead_code")), "{name} allows dead code");
        Vec::from_iter(circles(&sources).into_iter().map(|import| format!("{name}: {import}")))
    };
    let found = ["stencil-ir", "stencil-compiler", "stencil-macros", "stencil-runtime"].map(of_crate).concat();
    assert!(found.is_empty(), "these imports form circles:\n{}", found.join("\n"));
}

#[test]
fn a_circle_is_found_however_it_is_spelled() {
    let with = |last: &str| {
        let files = [("a", "mod x;"), ("a/x", "use crate::b::{y::Y, Z};"), ("b", "mod y;"), ("b/y", last)];
        circles(&files.map(|(name, source)| (name.split('/').map(str::to_owned).collect(), source.to_owned())).into())
            .len()
    };
    assert_eq!(["use super::Z;", "#[cfg(test)] mod tests { use crate::a; }"].map(with), [0, 0]);
    assert_eq!(["use crate::a;", "fn f() { super::super::a::x::g() }"].map(with), [2, 2]);
}
