//! Objects as JSON.

use careen_api::{AnyObject, GoDuration};
use serde_json::{Value, json};

fn read(value: Value) -> AnyObject {
    serde_json::from_value(value).expect("a well-formed object")
}

#[test]
fn objects_keep_their_json() {
    let metadata = json!({"name": "a", "creationTimestamp": "2026-01-02T03:04:05Z"});
    let running = json!({"running": {"pid": 7, "startedAt": "2026-01-02T03:04:05.100000Z"}, "ready": true});
    for mut object in [
        json!({"kind": "ConfigMap", "data": {"isDisabled": "true"}}),
        json!({"kind": "Cmd", "spec": {"args": ["true"]}, "status": running}),
        json!({"kind": "Cmd", "spec": {}, "status": {}}),
    ] {
        (object["metadata"], object["apiVersion"]) = (metadata.clone(), json!("tilt.dev/v1alpha1"));
        assert_eq!(serde_json::to_value(read(object.clone())).unwrap(), object);
    }
}

#[test]
fn null_is_empty_and_a_wrong_field_is_named() {
    let watch = read(json!({"kind": "FileWatch", "metadata": {"name": "a"}, "spec": {"watchedPaths": null}}));
    assert_eq!(watch.validate().unwrap_err().to_string(), "spec.watchedPaths: cannot be empty");
}

#[test]
fn durations_are_written_as_go_writes_them() {
    for (given, written) in [("0", "0s"), ("90s", "1m30s"), ("30m", "30m0s"), ("1.5h", "1h30m0s"), ("0.25s", "250ms")] {
        assert_eq!(given.parse::<GoDuration>().unwrap().to_string(), written);
    }
    assert!("soon".parse::<GoDuration>().is_err() && "-1s".parse::<GoDuration>().is_err());
}
