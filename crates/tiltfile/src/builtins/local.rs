//! Commands on this machine: while loading, and as resources.

use careen_starlark::{Args, Result, Value, bail};

use super::{Call, DONE, Functions, resource};
use crate::argument::{Loose, bytes_of, check_name};
use crate::plan::Local;
use crate::wrapped::{self, blob};

pub const FUNCTIONS: Functions = &[
    ("local", local),
    ("local_resource", |call, args| local_resource(call, args, false)),
    ("test", |call, args| {
        call.warn("test() is deprecated. Change this call to `local_resource(..., allow_parallel=True)`");
        local_resource(call, args, true)
    }),
];

fn local(call: &mut Call<'_, '_>, args: Args) -> Result<Value> {
    let [command, quiet, command_bat, echo_off, env, dir, stdin] =
        args.bind(1, ["command", "quiet", "command_bat", "echo_off", "env", "dir", "stdin"])?;
    let spec = call.required_command([&command, &command_bat, &dir, &env])?;
    let (shows_output, shows_command) = (!quiet.or(false)?, !echo_off.or(false)?);
    if let Some(context) = call.forbidden_context(&call.plan().settings.allowed_contexts) {
        bail!(
            "Refusing to run 'local' because {context} might be a production kube context.\n\
             If you're sure you want to continue add:\n\tallow_k8s_contexts('{context}')\n\
             before this function call in your Tiltfile. Otherwise, switch k8s contexts and restart."
        );
    }
    if shows_command {
        call.info(&format!("local: {}", spec.display()));
    }
    let output = call.execute(&spec, stdin.maybe(bytes_of)?.map(|input| input.to_vec()), shows_output)?;
    if shows_command && shows_output && output.stdout.is_empty() && output.stderr.is_empty() {
        call.info(" → [no output]");
    }
    Ok(blob(output.stdout, format!("local: {}", spec.display())))
}

fn local_resource(call: &mut Call<'_, '_>, args: Args, is_parallel: bool) -> Result<Value> {
    #[rustfmt::skip]
    let [
        name, cmd, deps, trigger_mode, resource_deps, ignore, auto_init, serve_cmd, cmd_bat, serve_cmd_bat,
        allow_parallel, links, labels, env, serve_env, readiness_probe, dir, serve_dir,
    ] = args.bind(1, [
        "name", "cmd", "deps", "trigger_mode", "resource_deps", "ignore", "auto_init", "serve_cmd", "cmd_bat",
        "serve_cmd_bat", "allow_parallel", "links", "labels", "env", "serve_env", "readiness_probe", "dir", "serve_dir",
    ])?;
    let name = name.text()?;
    check_name(&name)?;
    let update = call.command([&cmd, &cmd_bat, &dir, &env])?;
    let mut serve = call.command([&serve_cmd, &serve_cmd_bat, &serve_dir, &serve_env])?;
    match (&update, &serve) {
        (None, None) => bail!("local_resource must have a cmd and/or a serve_cmd, but both were empty"),
        (None, _) if dir.is_set() => bail!("'dir' only affects 'cmd', not 'serve_cmd'. Did you mean 'serve_dir'?"),
        (_, None) if serve_dir.is_set() => bail!("'serve_dir' specified but 'serve_cmd' is empty"),
        _ => {}
    }
    match (&mut serve, wrapped::argument(&readiness_probe, "Probe")?) {
        (Some(serve), probe) => serve.readiness_probe = probe,
        (None, Some(_)) => {
            call.warn(&format!("Ignoring readiness probe for local resource {name:?} (no serve_cmd was defined)"))
        }
        (None, None) => {}
    }
    let local = Local {
        allow_parallel: allow_parallel.or(is_parallel)? || update.is_none(),
        update,
        serve,
        deps: call.paths(&deps)?,
        ignore: ignore.patterns()?,
        dir: call.dir(),
        options: resource::options([trigger_mode, auto_init, resource_deps, links, labels])?,
    };
    let mut plan = call.plan();
    plan.check_name_is_free(&name)?;
    plan.locals.insert(name, local);
    DONE
}
