//! Which updates run when.

use careen_engine::Change;
use careen_engine::api::*;

use crate::scenario::{Sim, scenario};

async fn hold(sim: &Sim, name: &str) -> String {
    let waiting = sim.get::<UIResourceSpec>(name).await.status.waiting.clone().unwrap_or_default();
    format!("{} {}", waiting.reason, waiting.on.iter().map(|on| on.name.as_str()).collect::<Vec<_>>().join(","))
}

#[test]
fn slots_fill_at_once_and_each_wait_has_a_reason() {
    let tiltfile = "[local_resource(n, 'sleep 10', allow_parallel=True) for n in ['a', 'b', 'c', 'd']]
local_resource('alone', 'sleep 10')
local_resource('after', 'true', resource_deps=['d'], allow_parallel=True)";
    scenario(tiltfile, async |sim| {
        sim.pass(5.0).await;
        assert_eq!(sim.world.running().len(), 3);
        assert_eq!([hold(sim, "d").await, hold(sim, "after").await], ["waiting-for-slot a,b,c", "waiting-for-dep d"]);
        sim.pass(10.0).await;
        assert_eq!(hold(sim, "alone").await, "is-unparallelizable-local d");
        sim.pass(10.0).await;
        assert_eq!(hold(sim, "after").await, "waiting-for-local alone");
        sim.ready().await;
        assert_eq!(sim.world.elapsed().as_secs(), 30);
    });
}

#[test]
fn a_watch_sees_each_dependency_leave_the_list_of_those_awaited() {
    let tiltfile = "[local_resource('t%d' % n, 'sleep %d' % n, allow_parallel=True) for n in [2, 4, 6]]
local_resource('after', 'true', resource_deps=['t6', 't2', 't4'])";
    scenario(tiltfile, async |sim| {
        sim.pass(1.0).await;
        let (mut watch, mut seen) = (sim.engine.watch::<UIResourceSpec>().await.unwrap(), Vec::new());
        while seen.last() != Some(&0) {
            if let Change::Modified(AnyObject::UIResource(it)) = watch.next().await.unwrap()
                && it.name() == "after"
            {
                seen.push(it.status.waiting.as_ref().map_or(0, |waiting| waiting.on.len()));
            }
        }
        assert_eq!(seen, [2, 1, 0]);
    });
}

#[test]
fn triggers_go_before_changes_and_changes_in_their_order() {
    let tiltfile = "local_resource('slow', 'sleep 10', deps=['slow'])
[local_resource(n, 'echo ' + n, deps=[n]) for n in ['a', 'b']]
local_resource('manual', 'echo manual', deps=['a'], trigger_mode=TRIGGER_MODE_MANUAL)";
    scenario(tiltfile, async |sim| {
        sim.ready().await;
        for file in ["slow", "b", "a"] {
            sim.world.write(format!("/app/{file}"), "");
            sim.pass(1.0).await;
        }
        assert!(sim.get::<UIResourceSpec>("manual").await.status.has_pending_changes);
        sim.engine.trigger("manual").await.unwrap();
        sim.ready().await;
        assert_eq!(sim.events(&[": echo"])[3..], ["start 6: echo manual", "start 7: echo b", "start 8: echo a"]);
    });
}

#[test]
fn the_old_server_runs_until_an_update_succeeds_and_a_change_meanwhile_updates_again() {
    scenario(
        "local_resource('a', 'sleep 5; test -f ok', serve_cmd='linger 2; listen 80; sleep 9999', deps=['ok'])",
        async |sim| {
            sim.world.write("/app/ok", "");
            sim.ready().await;
            sim.world.remove("/app/ok");
            sim.pass(10.0).await;
            let status = sim.get::<UIResourceSpec>("a").await.status.clone();
            assert_eq!((status.update_status, status.runtime_status), (UpdateStatus::Error, RuntimeStatus::Ok));
            assert!(sim.engine.wait_until_ready(&["a"]).await.unwrap_err().to_string().starts_with("a: Command "));

            for _ in 0..2 {
                sim.world.write("/app/ok", "");
                sim.pass(1.0).await;
            }
            sim.pass(20.0).await;
            sim.ready().await;
            assert_eq!(
                (sim.count("Running cmd: linger"), sim.count("Server exited"), sim.world.ports()),
                (3, 0, vec![80])
            );
        },
    );
}

#[test]
fn the_stop_button_cancels_an_update() {
    scenario("local_resource('a', 'sleep 9999')\nlocal_resource('b', 'true')", async |sim| {
        sim.pass(1.0).await;
        sim.engine.click("a-stopbuild", Vec::new()).await.unwrap();
        sim.engine.wait_until_ready(&["b"]).await.unwrap();
        assert_eq!(sim.get::<UIResourceSpec>("a").await.status.build_history[0].error, "build canceled");
        assert_eq!(sim.events(&["start", "end"])[1..3], ["end 1: signal: terminated", "start 2: true"]);
    });
}

#[test]
fn a_disabled_resource_stops_stays_off_through_a_reload_and_starts_anew() {
    let tiltfile = "local_resource('a', 'true', serve_cmd='sleep 9999', deps=['f'])";
    scenario(tiltfile, async |sim| {
        sim.ready().await;
        sim.engine.click("toggle-a-disable", Vec::new()).await.unwrap();
        sim.pass(1.0).await;
        sim.world.write("/app/f", "");
        sim.world.write("/app/Tiltfile", format!("{tiltfile}\nprint('again')"));
        sim.pass(1.0).await;
        assert_eq!((sim.world.running().len(), sim.count("Resource \"a\" disabled."), sim.count("again")), (0, 1, 1));
        assert!(sim.engine.trigger("a").await.is_err());

        sim.engine.set_enabled("a", true).await.unwrap();
        sim.ready().await;
        assert_eq!((sim.world.running().len(), sim.count("a │ Initial Build")), (1, 2));
    });
}

#[test]
fn a_dependency_that_has_been_ready_holds_nobody_while_it_is_off_but_does_when_it_starts_anew() {
    scenario(
        "local_resource('z', 'sleep 5', allow_parallel=True)\nlocal_resource('a', 'echo ran', resource_deps=['z'], allow_parallel=True)",
        async |sim| {
            let both = ["a", "z"].map(String::from);
            sim.ready().await;
            sim.engine.set_all_enabled(&both, false).await.unwrap();
            sim.engine.set_enabled("a", true).await.unwrap();
            sim.pass(1.0).await;
            assert_eq!(sim.count("│ ran"), 2);

            sim.engine.set_enabled("a", false).await.unwrap();
            sim.engine.set_all_enabled(&both, true).await.unwrap();
            for (wait, runs) in [(4.0, 2), (2.0, 3)] {
                sim.pass(wait).await;
                assert_eq!(sim.count("│ ran"), runs);
            }
        },
    );
}
