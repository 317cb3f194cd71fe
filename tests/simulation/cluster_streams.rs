//! The PodLogStream and PortForward controllers.

use careen_engine::api::*;
use careen_sim::World;
use jiff::SignedDuration;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::cluster::{PRELUDE, on_cluster, with_cluster};
use crate::scenario::{Sim, scenario_with};

const FORWARDED: &str = "deployment('web')\nk8s_resource('web', port_forwards='8000:80')";

fn numbers(sim: &Sim) -> Vec<u32> {
    sim.log().lines().filter_map(|line| line.split_once("│ ")?.1.parse().ok()).collect()
}

/// Sends a request, closes its half, and returns the name of the pod that answered.
async fn ask(sim: &Sim, port: u16) -> String {
    let mut connection = sim.world.effects().sockets.connect("localhost", port).await.unwrap();
    connection.write_all(b"hello").await.unwrap();
    connection.shutdown().await.unwrap();
    let mut answer = String::new();
    connection.read_to_string(&mut answer).await.unwrap();
    answer.strip_suffix("\nhello").unwrap_or_else(|| panic!("the answer was {answer:?}")).to_owned()
}

#[test]
fn every_line_comes_once_through_resets_silence_and_a_skewed_clock() {
    let tiltfile = format!("{PRELUDE}job('j', 'seq 400; sleep 0.7; ' * 12 + 'true')");
    for skew in [-3600, 0, 3600] {
        let prepare = |builder, world: &World| {
            world.skew_cluster_clock(SignedDuration::from_secs(skew));
            with_cluster(builder, world)
        };
        scenario_with(&tiltfile, prepare, async |sim| {
            for _ in 0..20 {
                sim.pass(0.23).await;
                sim.world.reset_cluster_link();
            }
            // The container ends in the gap.
            sim.world.silence_cluster_link();
            sim.pass(15.0).await;
            assert!(numbers(sim) == (0..12).flat_map(|_| 1..=400).collect::<Vec<_>>(), "{} lines", numbers(sim).len());
            assert_eq!(sim.count("may be missing"), 0);
        });
    }
}

#[test]
fn a_container_is_followed_through_its_restarts_even_one_in_a_gap() {
    on_cluster("deployment('web', 'echo 1; sleep 10; echo 2; exit 1')", async |sim| {
        sim.pass(8.0).await;
        sim.world.silence_cluster_link();
        sim.pass(20.0).await;
        assert_eq!(numbers(sim), [1, 2, 1, 2, 1]);
        assert_eq!([sim.count("Detected container restart"), sim.count("may be missing")], [2, 0]);
    });
}

#[test]
fn runs_that_pass_while_the_cluster_is_out_of_reach_leave_one_mark() {
    for lead in [5.0, 13.0] {
        on_cluster("deployment('web', 'echo 1; sleep 10; echo 2; exit 1')", async |sim| {
            sim.pass(lead).await;
            sim.world.stop_cluster();
            sim.pass(50.0).await;
            sim.world.start_cluster();
            sim.pass(30.0).await;
            assert_eq!(sim.count("may be missing"), 1, "after {lead} s");
        });
    }
}

/// Rotates the log twice during an outage that lasts from `from` until `until`, by the seconds since the start.
async fn rotate_unseen(sim: &Sim, from: f64, until: f64) {
    sim.pass(from).await;
    sim.world.stop_cluster();
    for _ in 0..2 {
        sim.pass((until - from) / 2.0).await;
        sim.world.rotate_pod_logs();
    }
    sim.world.start_cluster();
    sim.pass(40.0).await;
}

#[test]
fn lines_that_are_rotated_away_during_an_outage_come_once() {
    // The container goes on talking, has fallen silent, has ended, or was never heard before.
    for (from, until, end) in
        [(5.0, 12.0, "sleep 999"), (5.0, 30.0, "sleep 999"), (5.0, 22.0, "true"), (0.3, 9.0, "true")]
    {
        on_cluster(&format!("job('j', 'seq 50; sleep 1; ' * 20 + '{end}')"), async |sim| {
            rotate_unseen(sim, from, until).await;
            assert_eq!(numbers(sim), (0..20).flat_map(|_| 1..=50).collect::<Vec<_>>(), "{from} to {until}");
            assert_eq!(sim.count("may be missing"), 0);
        });
    }
}

#[test]
fn a_node_that_does_not_serve_its_rotated_files_leaves_a_mark_at_the_gap() {
    for (status, end, expected) in [(403, "echo 3", &[1, 3][..]), (503, "echo 3", &[1, 3]), (403, "true", &[1])] {
        on_cluster(&format!("job('j', 'echo 1; sleep 7; echo 2; sleep 19; {end}')"), async |sim| {
            sim.world.refuse_rotated_pod_logs(Some(status));
            rotate_unseen(sim, 5.0, 12.0).await;
            assert_eq!((&numbers(sim)[..], sim.count("may be missing")), (expected, 1), "{status}");
        });
    }
}

#[test]
fn lines_that_have_come_are_kept_while_the_rotated_files_are_asked_for_again() {
    on_cluster("job('j', 'sleep 5; echo 1; sleep 999')", async |sim| {
        sim.pass(4.5).await;
        sim.world.refuse_rotated_pod_logs(Some(503));
        sim.world.refuse_pod_logs(Some(500));
        sim.pass(10.0).await;
        assert_eq!(numbers(sim), [1]);
    });
}

#[test]
fn a_node_that_has_lost_the_log_of_an_ended_run_leaves_a_mark() {
    on_cluster("job('j', 'echo 1; sleep 7; echo 2')", async |sim| {
        sim.pass(5.0).await;
        sim.world.stop_cluster();
        sim.world.refuse_pod_logs(Some(200));
        sim.pass(7.0).await;
        sim.world.start_cluster();
        sim.pass(40.0).await;
        assert_eq!((&numbers(sim)[..], sim.count("may be missing")), (&[1][..], 1));
    });
}

#[test]
fn a_reset_after_a_quiet_rotation_leaves_no_mark() {
    on_cluster("job('j', 'echo 1; sleep 15; echo 2')", async |sim| {
        rotate_unseen(sim, 5.0, 6.0).await;
        assert_eq!((numbers(sim), sim.count("may be missing")), (vec![1, 2], 0));
    });
}

#[test]
fn several_containers_get_prefixes_and_sidecars_are_left_out() {
    let pod = "declare('v1', 'Pod', 'p', {'containers': [
        {'name': name, 'image': 'busybox', 'command': ['sh', '-c', 'echo hi; sleep 9999']} for name in ['a', 'b', 'istio-proxy']]})";
    on_cluster(pod, async |sim| {
        sim.pass(5.0).await;
        assert_eq!([sim.count("│ [a] hi"), sim.count("│ [b] hi"), sim.count("hi\n")], [1, 1, 2]);
        let statuses = sim.get::<PodLogStreamSpec>("p-default-p").await.status.container_statuses.clone();
        assert_eq!(statuses.iter().map(|it| (&*it.name, it.active)).collect::<Vec<_>>(), [("a", true), ("b", true)]);
    });
}

#[test]
fn the_listener_stays_bound_and_a_client_is_held_for_the_next_pod() {
    on_cluster(FORWARDED, async |sim| {
        sim.ready().await;
        for _ in 0..3 {
            let pod = sim.world.cluster_objects("Pod").remove(0);
            assert_eq!(ask(sim, 8000).await, pod.name());
            sim.world.delete_from_cluster(&(&pod).into());
            assert_ne!(ask(sim, 8000).await, pod.name());
        }
        assert_eq!(sim.events(&["listen on", "close 8000"]), ["listen on 8000"]);
    });
}

#[test]
fn a_forward_is_back_within_fifteen_seconds_of_the_link_going_silent() {
    on_cluster(FORWARDED, async |sim| {
        sim.ready().await;
        sim.world.silence_cluster_link();
        sim.pass(14.0).await;
        let asked = sim.world.elapsed();
        assert_eq!([ask(sim, 8000).await], *sim.names("Pod"));
        assert!((sim.world.elapsed() - asked).as_secs() < 1);
    });
}

#[test]
fn a_taken_port_is_told_once_and_forwarded_when_it_is_free() {
    on_cluster(
        &format!(
            "{FORWARDED}\nlocal_resource('rival', serve_cmd='listen 8000; sleep 100')\nk8s_resource('web', resource_deps=['rival'])"
        ),
        async |sim| {
            let has_error = |forward: &PortForward, error: &str| {
                forward.status.forward_statuses.iter().any(|it| it.error.split(';').next() == Some(error))
            };
            sim.until::<PortForwardSpec>("web", |it| has_error(it, "port 8000 is in use by another program")).await;
            sim.until::<PortForwardSpec>("web", |it| has_error(it, "")).await;
            assert_eq!([ask(sim, 8000).await], *sim.names("Pod"));
            assert_eq!(sim.count("in use by another program"), 1);
        },
    );
}

#[test]
fn port_zero_gets_a_free_port() {
    on_cluster("deployment('web')\nk8s_resource('web', port_forwards=port_forward(0, 80))", async |sim| {
        sim.ready().await;
        let status = sim.get::<PortForwardSpec>("web").await.status.forward_statuses[0].clone();
        assert_eq!((status.container_port, status.addresses), (80, vec!["127.0.0.1".to_owned()]));
        assert_eq!([ask(sim, status.local_port as u16).await], *sim.names("Pod"));
    });
}

/// Runs `ci` with a Job that prints 1, and 2 after five seconds.
fn job_in_ci(end: &str, body: impl AsyncFn(&Sim)) {
    let tiltfile = format!("{PRELUDE}job('j', 'echo 1; sleep 5; echo 2; {end}')");
    scenario_with(&tiltfile, |builder, world| with_cluster(builder.ci(SessionCISpec::default()), world), body);
}

#[test]
fn ci_waits_for_the_last_lines_of_a_log_that_is_broken_for_a_while() {
    job_in_ci("true", async |sim| {
        sim.pass(3.0).await;
        sim.world.refuse_pod_logs(Some(500));
        sim.world.reset_cluster_link();
        sim.pass(15.0).await;
        sim.world.refuse_pod_logs(None);
        sim.engine.outcome().await.unwrap();
        assert_eq!(numbers(sim), [1, 2]);
    });
}

#[test]
fn ci_waits_for_the_pod_of_a_job_that_is_seen_to_end_first() {
    for (end, pod_is_seen_for) in [("true", 0.0), ("true", 3.0), ("exit 1", 0.0), ("exit 1", 3.0)] {
        job_in_ci(end, async |sim| {
            sim.pass(pod_is_seen_for).await;
            sim.world.stall_pod_watches(true);
            sim.world.refuse_pod_logs(Some(500));
            sim.world.reset_cluster_link();
            sim.pass(15.0).await;
            sim.world.refuse_pod_logs(None);
            sim.world.stall_pod_watches(false);
            assert_eq!(sim.engine.outcome().await.is_ok(), end == "true");
            assert_eq!(numbers(sim), [1, 2]);
        });
    }
}

#[test]
fn ci_ends_without_lines_that_cannot_be_had_and_says_so() {
    for (status, warning, within) in
        [(403, "Cannot read the logs of j", 15), (500, "Error streaming the logs of j", 40)]
    {
        job_in_ci("true", async |sim| {
            sim.world.refuse_pod_logs(Some(status));
            sim.engine.outcome().await.unwrap();
            assert_eq!(sim.count(warning), 1);
            assert!(sim.world.elapsed().as_secs() < within);
        });
    }
}
