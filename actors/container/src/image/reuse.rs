//! Recognising a build that was done before.
//!
//! An image gets a second tag that is a hash of all that went into it. So the engine's own store is the cache:
//! removing an image costs a rebuild, and nothing can refer to an image that is gone.

use std::time::Duration;

use careen_effects::docker::{Build, Engine};
use careen_formats::image::Reference;
use sha2::{Digest, Sha256};

/// A registry that is slower than this to name a base image costs a rebuild instead.
const LOOKUP: Duration = Duration::from_secs(3);

/// All of a build's inputs but its files. `None` if some cannot be known, so that it must always run.
pub(super) async fn inputs(engine: &dyn Engine, build: &Build, bases: &[Reference]) -> Option<String> {
    if build.pull
        || !build.secrets.is_empty()
        || !build.ssh.is_empty()
        || careen_formats::dockerfile::fetches(&build.dockerfile)
    {
        return None;
    }
    // BuildKit prefers an image that the engine has, and otherwise asks the registry each time.
    let identify = async |base: &Reference| match (base.digest(), engine.image_id(&base.to_string()).await.ok()?) {
        (Some(digest), _) => Some(digest.to_owned()),
        (None, Some(id)) => Some(id),
        (None, None) => engine.registry_digest(base).await.ok(),
    };
    let ids = tokio::time::timeout(LOOKUP, futures::future::join_all(bases.iter().map(identify))).await.ok()?;
    let ids: Vec<_> = ids.into_iter().collect::<Option<_>>()?;
    let Build { dockerfile, args, target, platform, network, cache_from, extra_hosts, labels, .. } = build;
    Some(format!("{:?}", (dockerfile, args, target, platform, network, cache_from, extra_hosts, labels, ids)))
}

pub(super) fn tag(inputs: &str, fingerprint: &str) -> String {
    format!("inputs-{:.32x}", Sha256::digest(format!("{fingerprint} {inputs}")))
}
