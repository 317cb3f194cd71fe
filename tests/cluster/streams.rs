//! Logs and forwarded connections.

use std::io::{Read, Write};
use std::net::Shutdown;
use std::time::{Duration, Instant};

use crate::bed::{Bed, numbers};
use crate::support::{Running, Signal, eventually};

fn exchange(connection: &mut std::net::TcpStream, text: &[u8]) -> std::io::Result<()> {
    connection.write_all(text)?;
    let mut answer = vec![0; text.len()];
    connection.read_exact(&mut answer)?;
    assert_eq!(answer, text);
    Ok(())
}

#[test]
fn a_flood_and_a_long_line_arrive_whole() {
    let output = Bed::new(r"job('j', 'seq 100000; head -c 300000 /dev/zero | tr \\\\0 x')").ci();
    assert!(numbers(&output) == (1..=100_000).collect::<Vec<_>>(), "{} lines", numbers(&output).len());
    assert!(output.contains(&format!("│ {}\n", "x".repeat(300_000))));
}

#[test]
fn connections_are_independent_and_can_be_half_closed() {
    let bed = Bed::new(
        "deployment('echo', script='echo listening; exec nc -ll -p 7 -e sh -c \"sleep 0.2; cat\"')\nk8s_resource('echo', port_forwards='%d:7' % PORT)",
    );
    let mut up = bed.up();
    up.expect("echo │ listening");
    let mut lasting = eventually(|| bed.connect().ok(), || up.stdout());
    exchange(&mut lasting, b"first").unwrap();

    // One client reads nothing until all buffers are full, and then resets its connection.
    let mut stalled = bed.connect().unwrap();
    stalled.set_write_timeout(Some(Duration::from_secs(1))).unwrap();
    while stalled.write_all(&[0; 1 << 20]).is_ok() {}
    exchange(&mut lasting, b"second").unwrap();
    drop(stalled);

    for _ in 0..5 {
        let mut brief = bed.connect().unwrap();
        brief.write_all(b"hello ").unwrap();
        brief.shutdown(Shutdown::Write).unwrap();
        assert_eq!(std::io::read_to_string(brief).unwrap(), "hello ");
    }
    exchange(&mut lasting, &[7; 100_000]).unwrap();
}

#[test]
fn logs_watches_and_forwards_come_back_after_the_link_goes_silent() {
    let bed = Bed::new(
        "deployment('w', script='nc -ll -p 7 -e cat & for n in $(seq 60); do echo $n; sleep 0.1; done; wait')\nk8s_resource('w', port_forwards='%d:7' % PORT)",
    );
    let relay = bed.relay();
    let mut up = bed.up();
    up.expect("w │ 10\n");
    relay.silence();
    let silenced = Instant::now();
    up.expect("w │ 60\n");
    assert_eq!(numbers(&up.stdout()), (1..=60).collect::<Vec<_>>());
    exchange(&mut bed.connect().unwrap(), b"again").unwrap();
    bed.kubectl("delete pods --all --wait=false");
    up.expect("Tracking new pod rollout");
    assert!(silenced.elapsed() < Duration::from_secs(15), "{:?}", silenced.elapsed());
    assert_eq!(up.count("may be missing"), 0);
}

#[test]
fn a_container_that_ends_while_the_link_is_down_loses_no_line() {
    let bed = Bed::new("job('j', 'seq 1000; until test -e /go; do sleep 0.1; done; seq 1001 3000')");
    let relay = bed.relay();
    let mut ci = bed.careen("ci");
    ci.expect("j │ 1000\n");
    relay.silence();
    relay.refuse();
    bed.kubectl("exec job/j -- sh -c '(sleep 0.5; touch /go) > /dev/null 2>&1 &'");
    bed.kubectl("wait --for=condition=Complete job/j");
    relay.reset();
    relay.accept();
    assert_eq!(numbers(&ci.wait().success()), (1..=3000).collect::<Vec<_>>());
}

/// The kubelet looks every 10 s for a file of over 10 MiB.
const ROTATING: &str = "job('j', 'echo waiting; until test -e /go; do sleep 0.1; done; n=0; until test -e /done; do n=$((n + 1)); printf \"%-$((n < 200 ? 60000 : 0))s\\n\" $n; sleep 0.01; done; echo $n in all')";

/// Waits until `ROTATING` has printed into its second file, and returns the newest number there.
fn rotate(bed: &Bed) -> u32 {
    bed.kubectl("exec job/j -- touch /go");
    bed.until("ls /var/log/pods/${NAME}_*/main | wc -l", "2");
    eventually(|| bed.kubectl("logs job/j --tail 1").trim().parse().ok(), || "no new line".into())
}

/// Ends `ROTATING`, checks that no line after the first that came is missing, and returns the output.
fn finish(bed: &Bed, ci: Running) -> String {
    bed.kubectl("exec job/j -- sh -c '(sleep 1; touch /done) > /dev/null 2>&1 &'");
    let output = ci.wait().success();
    let numbers = numbers(&output);
    let gaps: Vec<_> = numbers.array_windows().filter(|[a, b]| a + 1 != *b).collect();
    assert!(gaps.is_empty(), "{gaps:?}; marked: {}", output.contains("may be missing"));
    let end = format!("│ {} in all\n", numbers.last().unwrap());
    assert!(output.contains(&end), "{:?}", output.lines().rev().take(5).collect::<Vec<_>>());
    output
}

#[test]
fn a_log_is_followed_through_its_rotation_and_a_reset_after_that() {
    let bed = Bed::new(ROTATING);
    let relay = bed.relay();
    let mut ci = bed.careen("ci");
    ci.expect("j │ waiting\n");
    let newest = rotate(&bed);
    eventually(|| numbers(&ci.stdout()).contains(&(newest + 50)).then_some(()), || "no more lines".into());
    relay.reset();
    let output = finish(&bed, ci);
    assert_eq!((numbers(&output)[0], output.contains("may be missing")), (1, false));
}

#[test]
fn lines_that_are_rotated_away_while_the_link_is_down_come_once() {
    // Enough for two rotations, the second of which compresses the first file.
    let bed = Bed::new(
        "job('j', 'echo waiting; for n in 0 1; do until test -e /$n; do sleep 0.1; done; printf \"%-60000s\\n\" $(seq $((n * 200 + 1)) $((n * 200 + 200))); done; until test -e /done; do sleep 0.1; done; echo 401')",
    );
    let relay = bed.relay();
    let mut ci = bed.careen("ci");
    ci.expect("j │ waiting\n");
    ci.signal(Signal::SIGSTOP);
    relay.reset();
    for (step, files) in [(0, "2"), (1, "3")] {
        bed.kubectl(&format!("exec job/j -- touch /{step}"));
        bed.until("ls /var/log/pods/${NAME}_*/main | grep -vc tmp", files);
    }
    bed.until("ls /var/log/pods/${NAME}_*/main | grep -c gz$", "1");
    ci.signal(Signal::SIGCONT);
    eventually(|| numbers(&ci.stdout()).contains(&400).then_some(()), || "the rotated lines do not come".into());
    bed.kubectl("exec job/j -- sh -c '(sleep 1; touch /done) > /dev/null 2>&1 &'");
    let output = ci.wait().success();
    assert_eq!(numbers(&output), (1..=401).collect::<Vec<_>>());
    assert_eq!([output.matches("│ waiting").count(), output.matches("may be missing").count()], [1, 0]);
}

#[test]
fn a_port_that_is_taken_is_reported_once_and_bound_when_it_is_free() {
    let bed =
        Bed::new("deployment('w', script='exec nc -ll -p 7 -e cat')\nk8s_resource('w', port_forwards='%d:7' % PORT)");
    let squatter = std::net::TcpListener::bind(("127.0.0.1", bed.forwarded)).unwrap();
    let mut up = bed.up();
    up.expect("is in use by another program");
    let status = || bed.careen("get portforward -o jsonpath={..error}").wait().success();
    eventually(|| status().contains("is in use").then_some(()), status);
    bed.careen("wait --for=condition=Ready uiresource/w").wait().success();
    drop(squatter);
    // Until then the squatter may still answer, in a child that another test has forked and not yet replaced.
    up.expect("Forwarding port");
    exchange(&mut bed.connect().unwrap(), b"mine now").unwrap();
    eventually(|| status().is_empty().then_some(()), status);
    assert_eq!(up.count("is in use"), 1);
}

#[test]
fn a_new_pod_with_a_probe_gets_no_connection_until_it_is_ready() {
    let tiltfile = |word: &str, check: &str| {
        format!(
            "deployment('w', script='echo -n {word} > index.html; httpd -p 80; echo {word} listens; sleep 999',
    readinessProbe={{'periodSeconds': 1, 'exec': {{'command': ['{check}']}}}})
k8s_resource('w', port_forwards='%d:80' % PORT)"
        )
    };
    let bed = Bed::new(&tiltfile("old", "true"));
    let mut up = bed.up();
    up.expect("old listens");
    bed.careen("wait --for=condition=Ready uiresource/w").wait().success();
    bed.tiltfile(&tiltfile("new", "false"));
    while !up.stdout().contains("│ new listens") {
        assert_eq!(bed.fetch("").unwrap(), "old");
    }
    assert_eq!(bed.fetch("").unwrap(), "old");
}
