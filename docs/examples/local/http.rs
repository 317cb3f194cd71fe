//! Just enough HTTP for the two servers. Saving this file restarts both.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::{env, thread};

/// Makes the body of the one page that a server has.
type Page = fn() -> io::Result<String>;

/// The loopback address with the port that an environment variable names.
pub fn address(variable: &str) -> io::Result<String> {
    let port = env::var(variable).map_err(|_| io::Error::other(format!("set {variable} to a port")))?;
    Ok(format!("127.0.0.1:{port}"))
}

/// Serves `page` at `/`, and answers readiness probes at `/health`.
pub fn serve(address: &str, content_type: &'static str, page: Page) -> io::Result<()> {
    let listener = TcpListener::bind(address)?;
    println!("Listening on http://{address}/");
    loop {
        let (stream, _) = listener.accept()?;
        thread::spawn(move || answer(&stream, content_type, page).inspect_err(|error| eprintln!("{error}")));
    }
}

fn answer(mut stream: &TcpStream, content_type: &str, page: Page) -> io::Result<()> {
    let head: Vec<_> = BufReader::new(stream).lines().map_while(Result::ok).take_while(|l| !l.is_empty()).collect();
    let Some(path) = head.first().and_then(|line| line.split(' ').nth(1)) else { return Ok(()) };
    let (status, body) = match path {
        "/" => match page() {
            Ok(body) => ("200 OK", body),
            Err(error) => ("500 Internal Server Error", format!("{error}\n")),
        },
        "/health" => ("200 OK", String::new()),
        _ => ("404 Not Found", String::new()),
    };
    if path != "/health" {
        println!("{path} {status}");
    }
    let headers = format!("Content-Type: {content_type}; charset=utf-8\r\nContent-Length: {}", body.len());
    stream.write_all(format!("HTTP/1.0 {status}\r\n{headers}\r\n\r\n{body}").as_bytes())
}
