use crate::MicroTime;
use crate::shape::shape;

shape! {
    /// A Kubernetes cluster or a Docker engine to connect to.
    ClusterSpec {
        connection?: Option<ClusterConnection>,
        /// Where images are pushed, unless the cluster announces a local registry.
        default_registry?: Option<RegistryHosting>,
    }

    /// One of the two ways to connect.
    ClusterConnection { kubernetes?: Option<KubernetesClusterConnection>, docker?: Option<DockerClusterConnection> }

    /// What to use instead of the kubeconfig's current context and namespace.
    KubernetesClusterConnection { context?: String, namespace?: String }

    /// What to use instead of the environment's Docker host.
    DockerClusterConnection { host?: String }

    /// What is known of a cluster.
    ClusterStatus {
        arch?: String,
        /// Why it cannot be used now.
        error?: String,
        connected_at?: Option<MicroTime>,
        registry?: Option<RegistryHosting>,
        connection?: Option<ClusterConnectionStatus>,
        version?: String,
    }

    /// The connection in use.
    ClusterConnectionStatus { kubernetes?: Option<KubernetesClusterConnectionStatus> }

    /// The Kubernetes context in use.
    KubernetesClusterConnectionStatus {
        context: String,
        namespace: String,
        cluster: String,
        product?: String,
        /// A kubeconfig that is pinned to this context.
        config_path?: String,
    }

    /// An image registry, by the names that it has on this machine and in the cluster.
    RegistryHosting {
        host: String,
        host_from_cluster_network?: String,
        host_from_container_runtime?: String,
        help?: String,
        /// The one repository that all images go to, told apart by their tags.
        single_name?: String,
    }
}
