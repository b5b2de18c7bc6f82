//! Hangs up on a request: in mid-body, or a set time after its last byte.

use std::time::Duration;

use super::dial::Link;
use super::traffic::Traffic;
use super::wire::{Http2, hold_http1};
use super::{Sent, Transport, not_sent, unknown};
use crate::model::{CutPoint, Outcome, Request};

impl Transport {
    /// Sends part or all of a request on a connection of its own, and after `linger` closes that.
    /// An answer that comes first is returned.
    pub async fn cut(&self, request: &Request, at: CutPoint, linger: Duration) -> Sent {
        self.timed(async {
            let link = self.dialer.open(&request.url).await.map_err(not_sent)?;
            cut(link, request, at, linger, &self.traffic).await.map_err(unknown)
        })
        .await
    }
}

async fn cut(
    link: Link,
    request: &Request,
    at: CutPoint,
    linger: Duration,
    traffic: &Traffic,
) -> anyhow::Result<Outcome> {
    #[cfg(target_os = "linux")]
    let handle = std::os::fd::AsFd::as_fd(link.socket.tcp()).try_clone_to_owned()?;
    let keep = request.body.len().div_ceil(2).max(1);
    let (mut held, mut pending) = if link.http2 {
        Http2::handshake(link).await?.hold(request, keep)?
    } else {
        hold_http1(link, request, keep, None).await?
    };
    // Takes in the server's greeting: closing a socket with unread bytes resets it, and can lose what we sent.
    if let Ok(early) = tokio::time::timeout(super::burst::HOLD, &mut pending).await {
        return early;
    }
    if at == CutPoint::AfterLastByte {
        traffic.wait_until_idle().await;
        // The last bytes then leave in the packet that closes, so that not even a quick server answers in between.
        #[cfg(target_os = "linux")]
        rustix::net::sockopt::set_tcp_cork(&handle, linger.is_zero())?;
        held.finish().await?;
        held.flush();
    }
    // Even a sleep of zero lasts until the timer's next tick, by which a quick server has answered.
    if !linger.is_zero()
        && let Ok(answered) = tokio::time::timeout(linger, pending).await
    {
        return answered;
    }
    Ok(Outcome::Cut { at })
}
