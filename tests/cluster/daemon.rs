//! A Docker daemon that goes away and comes back.

use std::net::Shutdown;
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::{Arc, Mutex};

use crate::bed::Bed;

/// The connections that are relayed, or `None` while new ones are hung up on.
type Open = Arc<Mutex<Option<Vec<UnixStream>>>>;

fn relay(listener: UnixListener) -> Open {
    let daemon = std::env::var("DOCKER_HOST").unwrap().replace("unix://", "");
    let open = Arc::new(Mutex::new(Some(Vec::new())));
    let shared = Arc::clone(&open);
    std::thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let Some(open) = &mut *shared.lock().unwrap() else { continue };
            let server = UnixStream::connect(&daemon).unwrap();
            for (from, to) in [(&client, &server), (&server, &client)] {
                let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
                std::thread::spawn(move || {
                    std::io::copy(&mut from, &mut to).ok();
                    to.shutdown(Shutdown::Write).ok();
                });
            }
            open.extend([client, server]);
        }
    });
    open
}

#[test]
fn a_daemon_that_goes_away_fails_the_build_and_the_next_one_works() {
    let bed = Bed::new(
        "docker_build(NAME, 'app', dockerfile_contents='FROM busybox\\nCOPY step /\\nRUN . /step')
job('j', 'echo deployed', NAME)",
    );
    bed.write("app/step", "echo building; sleep 60");
    let socket = bed.dir.join("../docker.sock");
    let open = relay(UnixListener::bind(&socket).unwrap());
    let mut command = bed.command(&["up", "--stream"]);
    command.env("DOCKER_HOST", format!("unix://{}", socket.display()));
    let mut up = bed.spawn(command);
    up.expect("building\n");
    for connection in open.lock().unwrap().take().unwrap() {
        connection.shutdown(Shutdown::Both).ok();
    }
    up.expect("Build Failed").expect("cannot reach Docker");
    *open.lock().unwrap() = Some(Vec::new());
    bed.write("app/step", "true");
    up.expect("j │ deployed");
}
