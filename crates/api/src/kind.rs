//! The list of kinds, and what is derived from it.

use std::fmt::{self, Debug};
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::kinds::*;
use crate::{FieldError, Metadata, Object, Validate, wire};

/// A kind of object. Implemented by the kind's spec.
pub trait Kind:
    Validate + Clone + Debug + Default + PartialEq + Serialize + DeserializeOwned + JsonSchema + Send + Sync + 'static
{
    /// The kind as a value.
    const NAME: KindName;
    /// The kind's status.
    type Status: Clone + Debug + Default + PartialEq + Serialize + DeserializeOwned + JsonSchema + Send + Sync + 'static;

    /// Forgets the kind.
    fn erase(object: Arc<Object<Self>>) -> AnyObject;
    /// The object, if it is of this kind.
    fn cast(object: &AnyObject) -> Option<&Arc<Object<Self>>>;
    /// Forgets the kind of a status.
    fn erase_status(status: Self::Status) -> AnyStatus;
}

/// A kind and a name: the address of an object.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key {
    /// The object's kind.
    pub kind: KindName,
    /// The object's name.
    pub name: Arc<str>,
}

impl Key {
    /// The key of the object of kind `S` called `name`.
    pub fn of<S: Kind>(name: &str) -> Self {
        Self { kind: S::NAME, name: name.into() }
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.kind.as_str(), self.name)
    }
}

impl<S: Kind> From<Object<S>> for AnyObject {
    fn from(object: Object<S>) -> Self {
        S::erase(Arc::new(object))
    }
}

impl AnyObject {
    /// The object's kind and name.
    pub fn key(&self) -> Key {
        Key { kind: self.kind(), name: self.metadata().name.as_str().into() }
    }
}

macro_rules! kinds {
    ($($kind:ident($spec:ty, $status:ty),)*) => {
        $(
            #[doc = concat!("An object whose spec is a [`", stringify!($spec), "`].")]
            pub type $kind = Object<$spec>;

            impl Kind for $spec {
                const NAME: KindName = KindName::$kind;
                type Status = $status;

                fn erase(object: Arc<$kind>) -> AnyObject {
                    AnyObject::$kind(object)
                }

                fn cast(object: &AnyObject) -> Option<&Arc<$kind>> {
                    if let AnyObject::$kind(object) = object { Some(object) } else { None }
                }

                fn erase_status(status: $status) -> AnyStatus {
                    AnyStatus::$kind(Box::new(status))
                }
            }
        )*

        /// The name of a kind.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum KindName {
            $(#[doc = concat!("See [`", stringify!($spec), "`].")] $kind,)*
        }

        impl KindName {
            /// Every kind.
            pub const ALL: &[Self] = &[$(Self::$kind),*];

            /// The name as the API spells it.
            pub fn as_str(self) -> &'static str {
                match self { $(Self::$kind => stringify!($kind),)* }
            }

            /// Reads an object of this kind, and adds the paths of the fields that the kind does not have to `unknown`.
            pub fn read(self, json: &Value, unknown: &mut Vec<String>) -> Result<AnyObject, FieldError> {
                match self { $(Self::$kind => wire::read::<$spec>(json, unknown).map(AnyObject::from),)* }
            }

            /// The OpenAPI schema of its objects.
            pub fn schema(self) -> Value {
                match self { $(Self::$kind => wire::schema::<$spec>(),)* }
            }
        }

        /// An object of any kind. Cloning it is cheap.
        #[derive(Clone, Debug, PartialEq, Serialize)]
        #[serde(tag = "kind")]
        pub enum AnyObject {
            $(#[doc = concat!("See [`", stringify!($spec), "`].")] $kind(Arc<$kind>),)*
        }

        /// The status of an object of any kind.
        #[derive(Clone, Debug, PartialEq)]
        pub enum AnyStatus {
            $(#[doc = concat!("The status of a [`", stringify!($kind), "`].")] $kind(Box<$status>),)*
        }

        impl AnyObject {
            /// The object's kind.
            pub fn kind(&self) -> KindName {
                match self { $(Self::$kind(_) => KindName::$kind,)* }
            }

            /// The object's metadata.
            pub fn metadata(&self) -> &Metadata {
                match self { $(Self::$kind(object) => &object.metadata,)* }
            }

            /// The object's metadata, to change.
            pub fn metadata_mut(&mut self) -> &mut Metadata {
                match self { $(Self::$kind(object) => &mut Arc::make_mut(object).metadata,)* }
            }

            /// Checks the name and the spec.
            pub fn validate(&self) -> Result<(), FieldError> {
                crate::validation::name(&self.metadata().name)?;
                match self { $(Self::$kind(object) => object.spec.validate(),)* }
            }

            /// Whether `other` is of the same kind and asks for the same.
            pub fn same_spec(&self, other: &Self) -> bool {
                match (self, other) {
                    $((Self::$kind(ours), Self::$kind(theirs)) => ours.spec == theirs.spec,)*
                    _ => false,
                }
            }

            /// Takes the spec of `other`, if it is of the same kind.
            pub fn set_spec(&mut self, other: &Self) {
                match (self, other) {
                    $((Self::$kind(ours), Self::$kind(theirs)) => Arc::make_mut(ours).spec.clone_from(&theirs.spec),)*
                    _ => {}
                }
            }

            /// A copy of the status.
            pub fn status(&self) -> AnyStatus {
                match self { $(Self::$kind(object) => <$spec>::erase_status(object.status.clone()),)* }
            }

            /// Replaces the status with one of the same kind, and tells whether that changed it.
            pub fn set_status(&mut self, status: AnyStatus) -> bool {
                match (self, status) {
                    $((Self::$kind(object), AnyStatus::$kind(status)) if object.status != *status => {
                        Arc::make_mut(object).status = *status;
                        true
                    })*
                    _ => false,
                }
            }
        }
    };
}

kinds! {
    Cluster(ClusterSpec, ClusterStatus),
    Cmd(CmdSpec, CmdStatus),
    CmdImage(CmdImageSpec, CmdImageStatus),
    ConfigMap(ConfigMapSpec, NoStatus),
    DockerComposeLogStream(DockerComposeLogStreamSpec, DockerComposeLogStreamStatus),
    DockerComposeService(DockerComposeServiceSpec, DockerComposeServiceStatus),
    DockerImage(DockerImageSpec, DockerImageStatus),
    Extension(ExtensionSpec, ExtensionStatus),
    ExtensionRepo(ExtensionRepoSpec, ExtensionRepoStatus),
    FileWatch(FileWatchSpec, FileWatchStatus),
    ImageMap(ImageMapSpec, ImageMapStatus),
    KubernetesApply(KubernetesApplySpec, KubernetesApplyStatus),
    KubernetesDiscovery(KubernetesDiscoverySpec, KubernetesDiscoveryStatus),
    LiveUpdate(LiveUpdateSpec, LiveUpdateStatus),
    PodLogStream(PodLogStreamSpec, PodLogStreamStatus),
    PortForward(PortForwardSpec, PortForwardStatus),
    Session(SessionSpec, SessionStatus),
    Tiltfile(TiltfileSpec, TiltfileStatus),
    ToggleButton(ToggleButtonSpec, ToggleButtonStatus),
    UIButton(UIButtonSpec, UIButtonStatus),
    UIResource(UIResourceSpec, UIResourceStatus),
    UISession(UISessionSpec, UISessionStatus),
}
