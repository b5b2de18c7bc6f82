//! A key-value store that speaks a little of Redis's protocol, and a client for it.

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

type Stream = BufReader<TcpStream>;

/// Each value, with the time at which it expires.
type Values = HashMap<String, (String, Option<Instant>)>;

pub async fn serve(listener: TcpListener) -> io::Result<()> {
    let values = Arc::<Mutex<Values>>::default();
    loop {
        let (stream, _) = listener.accept().await?;
        tokio::spawn(converse(BufReader::new(stream), values.clone()));
    }
}

async fn converse(mut stream: Stream, values: Arc<Mutex<Values>>) -> io::Result<()> {
    loop {
        let count =
            read_line(&mut stream).await?.trim_start_matches('*').parse().map_err(io::Error::other)?;
        let mut words = Vec::new();
        for _ in 0_usize..count {
            words.extend(read_text(&mut stream).await?);
        }
        let reply = run(&words, &mut values.lock().expect("no panic holds this lock"));
        stream.write_all(reply.as_deref().map_or("$-1\r\n".to_owned(), encode).as_bytes()).await?;
    }
}

fn run(words: &[String], values: &mut Values) -> Option<String> {
    values.retain(|_, (_, expiry)| expiry.is_none_or(|expiry| expiry > Instant::now()));
    match Vec::from_iter(words.iter().map(String::as_str))[..] {
        ["GET", key] => values.get(key).map(|(value, _)| value.clone()),
        ["DEL", key] => values.remove(key).map(|(value, _)| value),
        ["SET", key, _, "NX", ..] if values.contains_key(key) => None,
        ["SET", key, value, ref options @ ..] => {
            let lifetime = options.last().and_then(|millis| millis.parse().ok()).map(Duration::from_millis);
            values.insert(
                key.to_owned(),
                (value.to_owned(), lifetime.map(|lifetime| Instant::now() + lifetime)),
            );
            Some("OK".to_owned())
        }
        _ => None,
    }
}

fn encode(text: &str) -> String {
    format!("${}\r\n{text}\r\n", text.len())
}

/// No value of ours holds a line break.
async fn read_text(stream: &mut Stream) -> io::Result<Option<String>> {
    match read_line(stream).await?.as_str() {
        "$-1" => Ok(None),
        _ => read_line(stream).await.map(Some),
    }
}

async fn read_line(stream: &mut Stream) -> io::Result<String> {
    stream.lines().next_line().await?.ok_or(io::ErrorKind::UnexpectedEof.into())
}

/// One connection for all requests, opened again after an error.
pub struct Client {
    address: String,
    connection: tokio::sync::Mutex<Option<Stream>>,
}

impl Client {
    pub fn new(address: &str) -> Self {
        Self { address: address.to_owned(), connection: None.into() }
    }

    pub async fn run(&self, words: &[&str]) -> io::Result<Option<String>> {
        let mut connection = self.connection.lock().await;
        let mut stream = match connection.take() {
            Some(stream) => stream,
            None => BufReader::new(TcpStream::connect(&self.address).await?),
        };
        let command =
            words.iter().fold(format!("*{}\r\n", words.len()), |command, word| command + &encode(word));
        stream.write_all(command.as_bytes()).await?;
        let reply = read_text(&mut stream).await?;
        *connection = Some(stream);
        Ok(reply)
    }
}
