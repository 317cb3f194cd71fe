//! Shows the berths that the API gives out as a web page.

mod http;

use std::io::{self, Write};
use std::net::TcpStream;

/// Change this and save: only this server is rebuilt and restarted.
const TITLE: &str = "In the harbour today";

const STYLE: &str = "body { font: 1.2rem/1.8 system-ui; max-width: 30rem; margin: 4rem auto; color: #14405c }";

fn main() -> io::Result<()> {
    http::serve(&http::address("WEB_PORT")?, "text/html", page)
}

fn page() -> io::Result<String> {
    let items: String = berths()?.lines().map(|berth| format!("<li>{}</li>", escape(berth))).collect();
    let title = escape(TITLE);
    Ok(format!("<!doctype html><title>{title}</title><style>{STYLE}</style><h1>⛵ {title}</h1><ul>{items}</ul>\n"))
}

fn berths() -> io::Result<String> {
    let mut api = TcpStream::connect(http::address("API_PORT")?)?;
    api.write_all(b"GET / HTTP/1.0\r\n\r\n")?;
    match io::read_to_string(api)?.split_once("\r\n\r\n") {
        Some((head, body)) if head.starts_with("HTTP/1.0 200") => Ok(body.to_owned()),
        _ => Err(io::Error::other("the API failed; see its log")),
    }
}

fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;")
}
