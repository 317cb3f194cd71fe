//! Scripts stand in for helm and kustomize here. `tests/differential` runs the real ones.

use crate::folder::{Folder, deployment};

#[test]
fn helm_runs_again_only_when_an_input_has_changed() {
    let folder = Folder::new();
    let test = deployment("probe", "x").replace("---\n", "---\n# Source: chart/templates/tests/probe.yaml\n");
    folder.program("helm", "cat output").file("output", deployment("web", "nginx") + &test).file("dev.yaml", "");
    folder.file("chart/Chart.yaml", "dependencies: [{repository: 'file://../shared'}]").file("shared/templates/a", "");
    let loaded = folder.load("k8s_yaml(helm('chart', 'rel', 'ns', values='dev.yaml', set=['a=b']))");
    assert_eq!(
        loaded.printed(),
        "Running: helm template rel \"~/chart\" --namespace ns --include-crds --values dev.yaml --set a=b"
    );
    assert_eq!(loaded.names(), ["web"]);
    assert!(loaded.spec("KubernetesApply/web")["yaml"].to_string().contains("namespace: ns"));
    assert_eq!(loaded.watched(), [".tiltignore", "Tiltfile", "chart", "dev.yaml", "shared"]);

    let again = folder.reload();
    assert_eq!((again.printed(), again.project()), ("", loaded.project()));
    for input in ["dev.yaml", "chart/templates/new", "shared/templates/a"] {
        assert_eq!(folder.file(input, "changed").reload().printed(), loaded.printed(), "{input}");
    }
}

#[test]
fn kustomize_depends_on_every_file_that_it_is_told_of() {
    let folder = Folder::new();
    folder
        .program("kustomize", "echo 'kind: x'")
        .file("base/kustomization.yml", "resources: [web.yaml, '../dev', 'https://x/y']");
    folder.file(
        "dev/kustomization.yaml",
        "resources: [../base]\npatches: [{path: p.yaml}]\nsecretGenerator: [{envs: [e], files: [k=f]}]",
    );
    let loaded = folder.load("kustomize('dev', flags=['--enable-helm'])");
    assert_eq!(loaded.printed(), "Running: kustomize build --enable-helm dev");
    let files = ["base/kustomization.yml", "base/web.yaml", "dev/e", "dev/f", "dev/kustomization.yaml", "dev/p.yaml"];
    assert_eq!(loaded.watched()[2..], files);
    assert_eq!(folder.reload().printed(), "");
    assert_eq!(folder.file("dev/e", "A=1").reload().printed(), loaded.printed());
}

#[test]
fn a_missing_program_is_named() {
    let mut folder = Folder::new();
    folder.request.env.insert("PATH".into(), folder.root.clone());
    folder.load("helm('.')").fails_with("Make sure `helm` is on your $PATH");
    folder.load("kustomize('.')").fails_with("Make sure `kustomize` or `kubectl` is on your $PATH");
}
