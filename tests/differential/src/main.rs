//! Loads every Tiltfile below a folder with Tilt and with Careen, and prints what differs. See `README.md`.

mod compare;
mod sandbox;
mod view;

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{env, fs};

use sandbox::Sandbox;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// How many differences are shown for one Tiltfile.
const SHOWN: usize = 12;

fn main() -> Result<ExitCode> {
    let args: Vec<String> = env::args().skip(1).collect();
    match &args[..] {
        [flag, subcommand, tiltfile] if flag == view::EVALUATE => view::evaluate(subcommand, tiltfile),
        [folder, filters @ ..] => check(folder.as_ref(), filters),
        [] => Err("usage: careen-differential FOLDER [PART_OF_PATH...]".into()),
    }
}

fn check(folder: &Path, filters: &[String]) -> Result<ExitCode> {
    let sandbox = Sandbox::new(folder)?;
    let mut tiltfiles = Vec::new();
    find(&sandbox.copy, &mut tiltfiles)?;
    tiltfiles.sort();

    let (mut same, mut different, mut refused) = (0, 0, 0);
    for tiltfile in tiltfiles {
        let name = tiltfile.strip_prefix(&sandbox.copy)?.to_string_lossy();
        if !filters.is_empty() && !filters.iter().any(|part| name.contains(part)) {
            continue;
        }
        let theirs = view::of_tilt(&sandbox, &tiltfile);
        let differences = match (theirs, view::of_careen(&sandbox, &tiltfile)) {
            (Ok(theirs), Ok(ours)) => compare::differences(theirs, ours),
            (Ok(_), Err(error)) => vec![format!("only Careen fails: {error}")],
            (Err(error), ours) => {
                refused += 1;
                let verdict = if ours.is_ok() { "only Tilt fails" } else { "both fail" };
                println!("{verdict}  {name}: {}", error.to_string().lines().last().unwrap_or_default());
                continue;
            }
        };
        *if differences.is_empty() { &mut same } else { &mut different } += 1;
        println!("{}  {name}", if differences.is_empty() { "same" } else { "DIFFERENT" });
        differences.iter().take(SHOWN).for_each(|line| println!("    {line}"));
    }
    println!("{same} same, {different} different, {refused} that Tilt does not load");
    Ok(if different == 0 && same > 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn find(dir: &Path, found: &mut Vec<PathBuf>) -> Result<()> {
    for entry in fs::read_dir(dir)? {
        let entry = entry?;
        match entry.file_name().to_str() {
            Some(".git" | "node_modules" | "tilt_modules") => {}
            _ if entry.file_type()?.is_dir() => find(&entry.path(), found)?,
            Some("Tiltfile") => found.push(entry.path()),
            _ => {}
        }
    }
    Ok(())
}
