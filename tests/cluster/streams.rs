//! Logs and forwarded connections.

use std::io::{Read, Write};
use std::net::Shutdown;

use crate::bed::Bed;
use crate::support::eventually;

fn numbers(output: &str) -> Vec<u32> {
    output.lines().filter_map(|line| line.split_once("│ ")?.1.parse().ok()).collect()
}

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
    stalled.set_write_timeout(Some(std::time::Duration::from_secs(1))).unwrap();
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
    up.expect("w │ 60\n");
    assert_eq!(numbers(&up.stdout()), (1..=60).collect::<Vec<_>>());
    exchange(&mut bed.connect().unwrap(), b"again").unwrap();
    bed.sh(&format!("kubectl --namespace {} delete pods --all --wait=false", bed.name));
    up.expect("Tracking new pod rollout");
}
