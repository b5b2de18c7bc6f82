//! HTTP/1.1 by hand, so that the test client can have the quirks of real libraries.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use serde_json::Value;

#[derive(Default)]
pub struct Wire {
    pub address: String,
    pub headers: String,
    pub timeout: Option<Duration>,
    /// Send bodies in chunks, after `Expect: 100-continue`.
    pub streams: bool,
    /// Kept alive between requests.
    pub connection: Option<BufReader<TcpStream>>,
}

impl Wire {
    pub fn send(&mut self, method: &str, path: &str, extra: &str, body: &str) -> io::Result<(u16, Value)> {
        let mut connection = match self.connection.take() {
            Some(kept) => kept,
            None => BufReader::new(TcpStream::connect(&self.address)?),
        };
        connection.get_ref().set_read_timeout(self.timeout)?;
        let head = format!("{method} {path} HTTP/1.1\r\nHost: {}\r\n{}{extra}", self.address, self.headers);
        let rest = if self.streams && !body.is_empty() {
            let head = format!("{head}Transfer-Encoding: chunked\r\nExpect: 100-continue\r\n\r\n");
            connection.get_mut().write_all(head.as_bytes())?;
            assert_eq!(read_answer(&mut connection)?.0, 100);
            let (one, other) = body.split_at(body.len() / 2);
            format!("{:x}\r\n{one}\r\n{:x}\r\n{other}\r\n0\r\n\r\n", one.len(), other.len())
        } else {
            format!("{head}Content-Length: {}\r\n\r\n{body}", body.len())
        };
        connection.get_mut().write_all(rest.as_bytes())?;
        let answer = read_answer(&mut connection)?;
        self.connection = Some(connection);
        Ok(answer)
    }
}

fn read_answer(connection: &mut BufReader<TcpStream>) -> io::Result<(u16, Value)> {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        if connection.read_line(&mut head)? == 0 {
            return Err(io::ErrorKind::ConnectionReset.into());
        }
    }
    head.make_ascii_lowercase();
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: "));
    let mut body = vec![0; length.map_or(0, |length| length.parse().unwrap())];
    connection.read_exact(&mut body)?;
    Ok((head[9..12].parse().unwrap(), serde_json::from_slice(&body).unwrap_or_default()))
}
