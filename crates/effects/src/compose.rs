//! The Compose command line.

use std::collections::BTreeMap;

use careen_api::DockerComposeProject;

use crate::process::Command;

/// The command that runs `args` on a project. `TILT_DOCKER_COMPOSE_CMD` in `env` names another program for it.
pub fn command(project: &DockerComposeProject, env: &BTreeMap<String, String>, args: &[&str]) -> Command {
    let program = env.get("TILT_DOCKER_COMPOSE_CMD").filter(|program| !program.is_empty());
    let mut argv = program.map_or_else(|| vec!["docker".into(), "compose".into()], |program| vec![program.clone()]);
    let inline = (!project.yaml.is_empty()).then(|| "-".to_owned());
    let single = [
        ("project-name", &project.name),
        ("project-directory", &project.project_path),
        ("env-file", &project.env_file),
    ];
    let files = inline.iter().chain(&project.config_paths).map(|path| ("file", path));
    let options = single.into_iter().chain(files).chain(project.profiles.iter().map(|profile| ("profile", profile)));
    argv.extend(
        options.filter(|(_, value)| !value.is_empty()).flat_map(|(name, value)| [format!("--{name}"), value.clone()]),
    );
    argv.extend(args.iter().map(|&arg| arg.to_owned()));
    Command { argv, stdin: inline.map(|_| project.yaml.clone().into()), ..Command::default() }
}
