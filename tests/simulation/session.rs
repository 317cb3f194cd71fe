//! The Session's targets, and when a `ci` run is over.

use careen_engine::api::{SessionCISpec, SessionSpec};
use serde_json::json;

use crate::scenario::{scenario, scenario_with};

/// Checks how a run ends, and after how many whole seconds.
fn ends(tiltfile: &str, seconds: u64, expected: Result<(), &str>) {
    scenario_with(
        tiltfile,
        |builder, _| builder.ci(SessionCISpec::default()),
        async |sim| {
            sim.world.jump_clock("48h".parse().unwrap());
            let outcome = sim.engine.outcome().await.map_err(|error| error.to_string());
            assert_eq!((outcome, sim.world.elapsed().as_secs()), (expected.map_err(str::to_owned), seconds));
            let status = sim.get::<SessionSpec>("Tiltfile").await.status.clone();
            assert_eq!((status.done, status.error.as_str()), (true, expected.err().unwrap_or_default()));
        },
    );
}

#[test]
fn a_server_without_a_probe_has_to_stay_up_for_a_second() {
    ends("local_resource('a', serve_cmd='sleep 9999')", 1, Ok(()));
    ends("local_resource('a', serve_cmd='sleep 0.9; exit 0')", 0, Err("a: Process 1 exited with status 0"));
    ends(
        "local_resource('a', serve_cmd='listen 80; sleep 9', readiness_probe=probe(tcp_socket=tcp_socket_action(80)))",
        0,
        Ok(()),
    );
}

#[test]
fn the_limits_are_five_minutes_for_readiness_and_thirty_in_all() {
    let never_ready =
        "local_resource('a', serve_cmd='sleep 9999', readiness_probe=probe(tcp_socket=tcp_socket_action(80)))";
    ends(never_ready, 300, Err("Readiness timeout after 5m0s: target a:serve not ready"));
    ends("local_resource('a', 'sleep 9999')", 1800, Err("Timeout after 30m0s: 1 resources not ready (a:update)"));
    ends("ci_settings(timeout='0')\nlocal_resource('a', 'sleep 2000')", 2000, Ok(()));
}

#[test]
fn targets_tell_what_each_resource_waits_for() {
    let tiltfile = "local_resource('a', 'sleep 9999')
local_resource('b', 'true', serve_cmd='true', resource_deps=['a'])
local_resource('manual', 'true', auto_init=False)
local_resource('off', serve_cmd='true')
config.set_enabled_resources(['b', 'manual'])";
    scenario(tiltfile, async |sim| {
        sim.pass(1.0).await;
        let targets = sim.get::<SessionSpec>("Tiltfile").await.status.targets.clone();
        let states: Vec<_> = targets.iter().map(|target| (target.name.as_str(), json!(target.state))).collect();
        let waiting = json!({"waiting": {"waitReason": "waiting-for-dep"}});
        assert_eq!(states[1..3], [("b:serve", waiting.clone()), ("b:update", waiting)]);
        assert_eq!(states[3..5], [("manual:update", json!({})), ("off:serve", json!({"disabled": {}}))]);
        assert!(
            states[0].1["active"].is_object()
                && states[5].0 == "tiltfile:update"
                && states[5].1["terminated"].is_object()
        );
    });
}
