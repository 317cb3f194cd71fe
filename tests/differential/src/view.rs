//! What each tool makes of a Tiltfile, in one shape.

use std::net::TcpListener;
use std::path::Path;
use std::process::ExitCode;

use careen_engine::{Engine, block_on};
use serde_json::{Map, Value, json};

use crate::Result;
use crate::sandbox::{Sandbox, wait_for};

/// Makes this program [`evaluate`] one Tiltfile.
pub const EVALUATE: &str = "--evaluate";

/// Includes the Tiltfile and enables nothing, so that `tilt up` makes the objects and builds none of them.
const WRAPPER: &str = "Tiltfile.differential";

/// The kinds that a Tiltfile owns. Clusters are left out: Careen makes them only where they are needed.
const KINDS: &str = "cmd,cmdimage,configmap,dockercomposeservice,dockerimage,extension,extensionrepo,filewatch,imagemap,\
                     kubernetesapply,kubernetesdiscovery,liveupdate,togglebutton,uibutton";

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

pub fn of_tilt(sandbox: &Sandbox, tiltfile: &Path) -> Result<Value> {
    let result = sandbox.json("tilt", &["alpha", "tiltfile-result"], tiltfile)?;
    wrap(tiltfile)?;
    let port = TcpListener::bind("127.0.0.1:0")?.local_addr()?.port().to_string();
    let up = sandbox.start("tilt", &["up", "--stream", "--port", &port, "--file", WRAPPER], tiltfile)?;
    let get = |kinds| sandbox.json("tilt", &["get", kinds, "--port", &port, "--output", "json"], tiltfile);
    wait_for(|| {
        let log = up.read("out")?;
        Ok((log.contains("Successfully loaded Tiltfile") || log.contains("ERROR")).then_some(()))
    })?;
    // Extensions that run on their own are Tiltfiles too.
    let tiltfiles = wait_for(|| {
        let all = get("tiltfile,extension")?;
        let is_loaded = |object: &&Value| object["metadata"]["annotations"]["tilt.dev/managed-by"].is_string();
        let waiting = items(&all["items"]).filter(|it| it["status"]["path"].is_string() && !is_loaded(it)).count();
        let ended = items(&all["items"]).filter(|it| it["status"]["terminated"].is_object()).count();
        Ok((ended > waiting).then_some(all))
    })?;
    if let Some(error) = items(&tiltfiles["items"]).find_map(|it| it["status"]["terminated"]["error"].as_str()) {
        return Err(error.into());
    }
    let mut objects = get(KINDS)?["items"].take();
    if let Some(objects) = objects.as_array_mut() {
        let is_owned = |object: &Value| object["metadata"]["ownerReferences"][0]["kind"] == "Tiltfile";
        objects.retain(|object| is_owned(object) && !object["metadata"]["name"].to_string().starts_with("\"configs:"));
    }
    Ok(view(&result, &objects))
}

pub fn of_careen(sandbox: &Sandbox, tiltfile: &Path) -> Result<Value> {
    let load = |subcommand, file| sandbox.json(std::env::current_exe()?, &[EVALUATE, subcommand, file], tiltfile);
    let result = load("alpha tiltfile-result", "Tiltfile")?;
    wrap(tiltfile)?;
    Ok(view(&result, &load("up", WRAPPER)?["Objects"]))
}

/// Prints what the engine makes of a Tiltfile. It runs in a process of its own, to have the sandbox's environment.
pub fn evaluate(subcommand: &str, tiltfile: &str) -> Result<ExitCode> {
    let engine = Engine::builder().subcommand(subcommand).start()?;
    let evaluation = block_on(engine.evaluate(tiltfile, &[]))?;
    let Ok(project) = evaluation.result.inspect_err(|error| eprintln!("{error}")) else { return Ok(ExitCode::FAILURE) };
    let manifests = project.resources.iter().map(|it| {
        json!({"Name": it.name, "TriggerMode": it.trigger_mode.code(), "ResourceDependencies": it.dependencies, "Labels": it.labels})
    });
    let result = json!({
        "Manifests": manifests.collect::<Value>(),
        "EnabledManifests": project.enabled,
        "ConfigFiles": evaluation.files.paths,
        "Objects": project.objects,
    });
    println!("{result}");
    Ok(ExitCode::SUCCESS)
}

fn wrap(tiltfile: &Path) -> Result<()> {
    // `up` refuses a Tiltfile without resources.
    let text = "local_resource('differential', 'true')\ninclude('Tiltfile')\nconfig.clear_enabled_resources()\n";
    Ok(std::fs::write(tiltfile.with_file_name(WRAPPER), text)?)
}

fn view(result: &Value, objects: &Value) -> Value {
    let mut view = Map::new();
    let names = |list: &Value, key| items(list).map(|it| it.get(key).unwrap_or(it).clone()).collect::<Vec<_>>();
    let mut order = names(&result["Manifests"], "Name");
    // Tilt's order of Compose services changes from run to run.
    if items(objects).any(|object| object["kind"] == "DockerComposeService") {
        order.sort_by_key(Value::to_string);
    }
    view.insert("order".into(), order.into());
    let mut enabled = names(&result["EnabledManifests"], "Name");
    enabled.sort_by_key(Value::to_string);
    view.insert("enabled".into(), enabled.into());
    view.insert("configFiles".into(), result["ConfigFiles"].clone());
    for manifest in items(&result["Manifests"]) {
        let fields = ["TriggerMode", "ResourceDependencies", "Labels"].map(|key| (key, manifest[key].clone()));
        view.insert(format!("resource {}", manifest["Name"]), fields.into_iter().collect());
    }
    for object in items(objects).filter(|object| object["kind"] != "Cluster") {
        let (metadata, spec) = (&object["metadata"], object.get("spec").unwrap_or(&object["data"]));
        let entry =
            json!({"exists": true, "labels": metadata["labels"], "annotations": metadata["annotations"], "spec": spec});
        view.insert(format!("{} {}", object["kind"].as_str().unwrap_or_default(), metadata["name"]), entry);
    }
    view.into()
}
