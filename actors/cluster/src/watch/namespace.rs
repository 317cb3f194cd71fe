//! What the watches have seen of one namespace.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::rc::Rc;
use std::time::Duration;

use careen_api::PodOwner;
use careen_effects::kubernetes::Watched;
use careen_formats::kubernetes::Object;
use tokio::time::Instant;

use super::owners::Owners;
use super::{Bell, Cord};

/// How long an event or a deleted Job is kept for a resource whose deploy has yet to say that it is theirs.
const KEPT_FOR: Duration = Duration::from_hours(1);
const MOST_EVENTS: usize = 256;

/// What a bell can be left on.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Topic {
    /// The object with this uid, and all that it owns.
    Family(String),
    /// The pod of this name.
    Pod(String),
    AnyPod,
    /// A watch has listed its kind, or was refused.
    Listing,
}

pub(crate) struct SeenPod {
    pub object: Object,
    /// Its own uid, and then those of all its owners.
    pub lineage: Vec<String>,
    pub owner: Option<PodOwner>,
    pub revision: Option<String>,
}

/// How far a Job has come, by its controller's word.
#[derive(Clone, PartialEq)]
pub(crate) enum JobState {
    Unfinished,
    Complete,
    Failed(String),
}

impl JobState {
    pub fn of(job: &Object) -> Self {
        let failure = job.condition("Failed").or(job.condition("FailureTarget"));
        match failure.map(|failure| failure["message"].as_str().unwrap_or_default()) {
            Some(message) => Self::Failed(format!("Job {} failed: {message}", job.name())),
            None if job.condition("Complete").is_some() => Self::Complete,
            None => Self::Unfinished,
        }
    }
}

/// An event that is worth a line in the log.
pub(crate) struct SeenEvent {
    /// Later events have higher numbers.
    pub number: u64,
    pub lineage: Vec<String>,
    pub text: String,
    seen: Instant,
}

/// Clones share their contents.
#[derive(Clone)]
pub(crate) struct Namespace(Rc<Shared>);

struct Shared {
    name: String,
    contents: RefCell<Contents>,
    bells: RefCell<BTreeMap<Topic, Vec<Cord>>>,
    owners: Owners,
}

#[derive(Default)]
struct Contents {
    listings: BTreeMap<Watched, Result<(), String>>,
    pods: BTreeMap<String, Rc<SeenPod>>,
    /// Pairs of a uid in a pod's lineage and the pod's name.
    families: BTreeSet<(String, String)>,
    /// By uid. One that is deleted stays, since its result still counts.
    jobs: BTreeMap<String, JobState>,
    /// When those went, or were last seen to be followed.
    deleted_jobs: BTreeMap<String, Instant>,
    events: VecDeque<Rc<SeenEvent>>,
    last_event: u64,
    /// The version of each event that has been taken in, for as long as the cluster has it.
    noted: BTreeMap<String, String>,
}

impl Contents {
    fn family(&self, uid: &str) -> impl Iterator<Item = &Rc<SeenPod>> {
        let members = self.families.range((uid.to_owned(), String::new())..).take_while(move |(other, _)| other == uid);
        members.filter_map(|(_, name)| self.pods.get(name))
    }
}

impl PartialEq for Namespace {
    fn eq(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.0, &other.0)
    }
}

impl Namespace {
    pub(super) fn new(name: &str) -> Self {
        Self(Rc::new(Shared {
            name: name.to_owned(),
            contents: RefCell::default(),
            bells: RefCell::default(),
            owners: Owners::default(),
        }))
    }

    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// Rings `bell` once, at the next news of `topic`.
    pub fn listen(&self, topic: Topic, bell: &Bell) {
        bell.attach(self.0.bells.borrow_mut().entry(topic).or_default());
    }

    /// Whether a kind has been listed, or why that was refused. Until it has been listed, `bell` is rung on news.
    pub fn listing(&self, kind: Watched, bell: &Bell) -> Option<Result<(), String>> {
        let listing = self.0.contents.borrow().listings.get(&kind).cloned();
        if listing != Some(Ok(())) {
            self.listen(Topic::Listing, bell);
        }
        listing
    }

    pub fn pod(&self, name: &str) -> Option<Rc<SeenPod>> {
        self.0.contents.borrow().pods.get(name).cloned()
    }

    pub fn pods(&self) -> Vec<Rc<SeenPod>> {
        self.0.contents.borrow().pods.values().cloned().collect()
    }

    /// The pods that have this uid, or descend from the object that does.
    pub fn family(&self, uid: &str) -> Vec<Rc<SeenPod>> {
        self.0.contents.borrow().family(uid).cloned().collect()
    }

    pub fn job(&self, uid: &str) -> Option<JobState> {
        self.0.contents.borrow().jobs.get(uid).cloned()
    }

    /// The events whose number is higher, oldest first.
    pub fn events_after(&self, number: u64) -> Vec<Rc<SeenEvent>> {
        let events = &self.0.contents.borrow().events;
        events.range(events.partition_point(|event| event.number <= number)..).cloned().collect()
    }

    pub(super) fn owners(&self) -> &Owners {
        &self.0.owners
    }

    pub(super) fn set_listing(&self, kind: Watched, listing: Result<(), String>) {
        self.0.contents.borrow_mut().listings.insert(kind, listing);
        self.ring([Topic::Listing]);
    }

    pub(super) fn set_pod(&self, name: &str, pod: Option<SeenPod>) {
        let contents = &mut *self.0.contents.borrow_mut();
        self.ring([Topic::Pod(name.to_owned()), Topic::AnyPod]);
        for uid in contents.pods.remove(name).iter().flat_map(|old| &old.lineage) {
            contents.families.remove(&(uid.clone(), name.to_owned()));
            self.ring([Topic::Family(uid.clone())]);
        }
        let Some(pod) = pod else { return };
        contents.families.extend(pod.lineage.iter().map(|uid| (uid.clone(), name.to_owned())));
        self.ring(pod.lineage.iter().cloned().map(Topic::Family));
        contents.pods.insert(name.to_owned(), Rc::new(pod));
    }

    pub(super) fn set_job(&self, job: &Object) {
        self.0.contents.borrow_mut().jobs.insert(job.uid().to_owned(), JobState::of(job));
        self.ring([Topic::Family(job.uid().to_owned())]);
    }

    pub(super) fn bury_job(&self, uid: &str) {
        self.0.contents.borrow_mut().deleted_jobs.entry(uid.to_owned()).or_insert_with(Instant::now);
    }

    /// Takes in that no object of a kind exists but those `listed`.
    pub(super) fn keep_only(&self, kind: Watched, listed: &[Object]) {
        let key = if kind == Watched::Pods { Object::name } else { Object::uid };
        let listed: BTreeSet<_> = listed.iter().map(key).collect();
        let is_gone = |key: &&String| !listed.contains(key.as_str());
        let gone: Vec<_> = match (kind, &*self.0.contents.borrow()) {
            (Watched::Pods, contents) => contents.pods.keys().filter(is_gone).cloned().collect(),
            (Watched::Events, contents) => contents.noted.keys().filter(is_gone).cloned().collect(),
            (Watched::Jobs, contents) => contents.jobs.keys().filter(is_gone).cloned().collect(),
        };
        gone.iter().for_each(|key| match kind {
            Watched::Pods => self.set_pod(key, None),
            Watched::Events => self.note_event(key, None),
            Watched::Jobs => self.bury_job(key),
        });
    }

    /// Drops what no resource and no pod needs any more.
    pub(super) fn tidy(&self) {
        let (contents, bells) = (&mut *self.0.contents.borrow_mut(), &mut *self.0.bells.borrow_mut());
        bells.retain(|_, cords| {
            cords.retain(Cord::is_current);
            !cords.is_empty()
        });
        let is_stale = |uid: &String, went: &mut Instant| {
            if bells.contains_key(&Topic::Family(uid.clone())) {
                *went = Instant::now();
            }
            went.elapsed() > KEPT_FOR
        };
        for (uid, _) in contents.deleted_jobs.extract_if(.., is_stale) {
            contents.jobs.remove(&uid);
        }
        contents.events.retain(|event| event.seen.elapsed() <= KEPT_FOR);
        self.0.owners.retain(|uid| contents.family(uid).next().is_some());
    }

    /// Whether this version of an event was taken in before, as it was if a new watch lists it again.
    pub(super) fn has_noted(&self, uid: &str, version: &str) -> bool {
        self.0.contents.borrow().noted.get(uid).is_some_and(|noted| noted == version)
    }

    pub(super) fn note_event(&self, uid: &str, version: Option<&str>) {
        let noted = &mut self.0.contents.borrow_mut().noted;
        match version {
            Some(version) => noted.insert(uid.to_owned(), version.to_owned()),
            None => noted.remove(uid),
        };
    }

    pub(super) fn add_event(&self, lineage: Vec<String>, text: String) {
        let Contents { events, last_event, .. } = &mut *self.0.contents.borrow_mut();
        *last_event += 1;
        self.ring(lineage.iter().cloned().map(Topic::Family));
        events.push_back(Rc::new(SeenEvent { number: *last_event, lineage, text, seen: Instant::now() }));
        events.drain(..events.len().saturating_sub(MOST_EVENTS));
    }

    fn ring(&self, topics: impl IntoIterator<Item = Topic>) {
        let mut bells = self.0.bells.borrow_mut();
        topics.into_iter().filter_map(|topic| bells.remove(&topic)).flatten().for_each(|cord| cord.ring());
    }
}
