//! The paths whose changes do not count.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use careen_api::IgnoreDef;
use careen_effects::watch::Filter;
use careen_formats::ignore::{Error, Rules};

/// What editors and compilers leave beside the files that they work on.
static SCRATCH: LazyLock<Rules> = LazyLock::new(|| {
    let names = "*~ 4913 .*.sw[nopx] .*.kate-swp .#* #*# flymake_*.* *___jb_old___ *___jb_tmp___ .idea *-go-tmp-umask";
    let patterns: Vec<_> = names.split(' ').map(|name| format!("**/{name}")).collect();
    Rules::new(Path::new("/"), &patterns).expect("the patterns are well formed")
});

pub struct Ignores {
    rules: Vec<Rules>,
    trees: Vec<PathBuf>,
}

impl Ignores {
    pub fn new(definitions: &[IgnoreDef], dir: &Path) -> Result<Self, Error> {
        let mut ignores = Self { rules: Vec::new(), trees: Vec::new() };
        for IgnoreDef { base_path, patterns } in definitions {
            if patterns.is_empty() {
                ignores.trees.push(dir.join(base_path));
            } else {
                ignores.rules.push(Rules::new(&dir.join(base_path), patterns)?);
            }
        }
        Ok(ignores)
    }

    fn is_in_tree(&self, path: &Path) -> bool {
        self.trees.iter().any(|tree| path.starts_with(tree))
    }
}

impl Filter for Ignores {
    fn ignores(&self, path: &Path) -> bool {
        self.is_in_tree(path) || self.rules.iter().chain([&*SCRATCH]).any(|rules| rules.matches(path))
    }

    fn ignores_tree(&self, dir: &Path) -> bool {
        self.is_in_tree(dir) || self.rules.iter().any(|rules| rules.matches_entire_dir(dir))
    }
}
