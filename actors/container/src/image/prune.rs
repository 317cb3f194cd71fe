//! Removing our own old builds of an image. Nothing else in the engine is touched.

use std::cmp::Reverse;

use careen_api::DockerPrune;
use careen_effects::docker::{Engine, Error};
use careen_formats::image::Reference;
use jiff::Timestamp;
use tokio::time::Instant;

use super::options::BUILT_BY_US;

/// When an image was last pruned.
#[derive(Default)]
pub(super) struct Schedule {
    last: Option<Instant>,
    builds: u32,
}

impl Schedule {
    /// Counts a build, and tells whether to prune after it. The first is always followed by a prune.
    pub fn is_due(&mut self, settings: &DockerPrune) -> bool {
        self.builds += 1;
        let is_time = |last: Instant| {
            if settings.builds > 0 { self.builds >= settings.builds } else { last.elapsed() >= settings.interval }
        };
        let is_due = settings.enabled && self.last.is_none_or(is_time);
        if is_due {
            *self = Self { last: Some(Instant::now()), builds: 0 };
        }
        is_due
    }
}

/// What the builds of one image have in common. In a repository that images share, what comes before the last two
/// words of a tag tells them apart.
pub(crate) fn family(name: &Reference) -> Option<(String, Option<String>)> {
    Some((name.untagged().to_string(), name.tag()?.rsplitn(3, '-').nth(2).map(str::to_owned)))
}

/// Takes our tags off the old builds of the repository of `current`, and returns how many there were. An image goes
/// with its last tag, so one that the user has tagged too, or that a container runs, stays.
pub(crate) async fn prune(
    engine: &dyn Engine,
    current: &Reference,
    settings: DockerPrune,
    now: Timestamp,
) -> Result<usize, Error> {
    let is_ours = |name: &Reference| {
        family(name) == family(current)
            && name.tag().is_some_and(|tag| matches!(tag.rsplit('-').nth(1), Some("tilt" | "inputs")))
    };
    let mut images = engine.images(BUILT_BY_US).await?;
    images.retain(|image| image.names.iter().any(is_ours));
    images.sort_by_key(|image| Reverse(image.created));
    let is_old = |created: Timestamp| now.duration_since(created).as_secs() >= settings.max_age.as_secs() as i64;
    let mut count = 0;
    for image in images
        .iter()
        .skip(settings.keep_recent as usize)
        .filter(|image| is_old(image.created) && !image.names.contains(current))
    {
        let mut is_gone = true;
        for name in image.names.iter().filter(|name| is_ours(name)) {
            is_gone &= engine.untag(name).await.is_ok();
        }
        count += usize::from(is_gone);
    }
    Ok(count)
}
