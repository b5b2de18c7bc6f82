//! Converts between our plain messages and the `http` crate's, within the limits on an answer's size.

use std::io::Read;
use std::pin::pin;

use anyhow::{Context, ensure};
use bytes::Bytes;
use futures::{Stream, TryStreamExt};

use crate::model::{Answer, Outcome, Request};

/// The most that one answer may hold, before or after decompression. A page of a list is far smaller.
pub const MAX_BODY: usize = 4 << 20;

pub fn to_http(request: &Request) -> anyhow::Result<http::Request<()>> {
    let builder = http::Request::builder().method(request.method.as_str()).uri(&request.url);
    let builder = request.headers.iter().fold(builder, |builder, (name, value)| builder.header(name, value));
    builder.body(()).context("the request is not valid HTTP")
}

/// HTTP/2 has the host in the request's address, and forbids headers about the connection.
pub fn to_http2(request: &Request) -> anyhow::Result<http::Request<()>> {
    let mut head = to_http(request)?;
    for name in ["connection", "keep-alive", "proxy-connection", "te", "transfer-encoding", "upgrade"] {
        head.headers_mut().remove(name);
    }
    if let Some(host) = head.headers_mut().remove(http::header::HOST) {
        let mut address = head.uri().clone().into_parts();
        address.authority = Some(host.as_bytes().try_into().context("the Host header is not a host")?);
        *head.uri_mut() = address.try_into()?;
    }
    Ok(head)
}

pub async fn collect<E>(
    head: http::response::Parts,
    chunks: impl Stream<Item = Result<Bytes, E>>,
) -> anyhow::Result<Outcome>
where
    E: std::error::Error + Send + Sync + 'static,
{
    let mut chunks = pin!(chunks);
    let mut body = Vec::new();
    while let Some(chunk) = chunks.try_next().await? {
        body.extend_from_slice(&chunk);
        within_limit(&body)?;
    }
    if let Some(encoding) = head.headers.get(http::header::CONTENT_ENCODING).filter(|_| !body.is_empty()) {
        body = decompress(&encoding.as_bytes().to_ascii_lowercase(), &body)?;
    }
    let headers = head.headers.iter();
    let headers =
        headers.map(|(name, value)| (name.as_str().into(), String::from_utf8_lossy(value.as_bytes()).into()));
    let body = String::from_utf8_lossy(&body).into_owned();
    Ok(Outcome::Answered(Answer { status: head.status.as_u16(), headers: headers.collect(), body }))
}

/// Done here rather than by reqwest, because bursts read their answers without it.
fn decompress(encoding: &[u8], packed: &[u8]) -> anyhow::Result<Vec<u8>> {
    let reader: Box<dyn Read> = match encoding {
        b"gzip" => Box::new(flate2::read::MultiGzDecoder::new(packed)),
        b"deflate" => Box::new(flate2::read::ZlibDecoder::new(packed)),
        b"br" => Box::new(brotli_decompressor::Decompressor::new(packed, 4096)),
        b"identity" => Box::new(packed),
        other => {
            anyhow::bail!("the answer's encoding, {}, is none of gzip, deflate and br", other.escape_ascii())
        }
    };
    let mut body = Vec::new();
    reader.take(MAX_BODY as u64 + 1).read_to_end(&mut body).context("cannot decompress the answer")?;
    within_limit(&body)?;
    Ok(body)
}

fn within_limit(body: &[u8]) -> anyhow::Result<()> {
    ensure!(body.len() <= MAX_BODY, "the answer is larger than the limit of {} MiB", MAX_BODY >> 20);
    Ok(())
}
