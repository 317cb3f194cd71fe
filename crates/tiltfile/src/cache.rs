//! What one load keeps for the next.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, Mutex, PoisonError};

use careen_starlark::Result;

/// Rendered charts and kustomizations, and which repositories have been fetched. Clones share their contents.
#[derive(Clone, Default)]
pub struct Cache(Arc<Mutex<HashMap<u64, Entry>>>);

struct Entry {
    inputs: u64,
    output: Arc<str>,
}

pub(crate) fn digest(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

impl Cache {
    /// What `make` gave for `job`, unless the `inputs` have changed since. Failures are not kept.
    pub(crate) fn get(
        &self,
        job: impl Hash,
        inputs: impl Hash,
        make: impl FnOnce() -> Result<String>,
    ) -> Result<Arc<str>> {
        let (job, inputs) = (digest(job), digest(inputs));
        let entries = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(entry) = entries().get(&job).filter(|entry| entry.inputs == inputs) {
            return Ok(entry.output.clone());
        }
        let output: Arc<str> = make()?.into();
        entries().insert(job, Entry { inputs, output: output.clone() });
        Ok(output)
    }
}
