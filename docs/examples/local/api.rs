//! Gives each boat on the roster a berth.

mod http;

use std::{fs, io};

/// Change this and save: only this server is rebuilt and restarted.
const PIER: &str = "A";

fn main() -> io::Result<()> {
    http::serve(&http::address("API_PORT")?, "text/plain", berths)
}

fn berths() -> io::Result<String> {
    let roster = fs::read_to_string("build/roster.txt")?;
    Ok(roster.lines().zip(1..).map(|(boat, berth)| format!("{PIER}{berth}: {boat}\n")).collect())
}
