//! A small payments backend with a store and a provider, so that crashes can be shown with nothing installed.
//!
//! The store and the provider run in this process. The backend is a second process, since it is to be killed.

mod app;
mod provider;
mod store;

use std::net::{Ipv4Addr, SocketAddr, UdpSocket};
use std::sync::Mutex;

use tokio::net::{TcpListener, TcpSocket};
use tokio::runtime::Runtime;

pub use app::serve;
use provider::Payouts;

/// The variables from which the backend takes its dependencies' addresses.
pub const STORE_VARIABLE: &str = "STORE_URL";
pub const PROVIDER_VARIABLE: &str = "PAYOUTS_URL";

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Design {
    /// Stores the payment, then pays under a key derived from it; a replay finishes what is left
    Sound,
    /// Sound, but exits when the connection to its store is cut
    ExitsWhenCut,
    /// Gives the provider a new key on each attempt
    NewProviderKey,
    /// Gives the provider no key
    NoProviderKey,
    /// Looks for the key and then stores the payment, with nothing to stop a duplicate in between
    CheckThenInsert,
    /// Forgets its keys when it is restarted
    KeysInMemory,
    /// Takes a lock that never expires
    EndlessLock,
    /// Answers a replay with the stored payment, and never pays it
    NeverFinishes,
    /// Goes ahead when it cannot ask its store about the key
    IgnoresStoreErrors,
    /// Answers a replay with the first payment, and pays it again
    PaysOnReplay,
}

/// The store and the provider, on threads of their own. They stop when this is dropped.
pub struct Dependencies {
    pub store: SocketAddr,
    pub provider: SocketAddr,
    payouts: Payouts,
    _runtime: Runtime,
}

impl Dependencies {
    pub fn start() -> std::io::Result<Self> {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
        let listen = || runtime.block_on(TcpListener::bind((Ipv4Addr::LOCALHOST, 0)));
        let (for_store, for_provider) = (listen()?, listen()?);
        let (store, provider) = (for_store.local_addr()?, for_provider.local_addr()?);
        let payouts = Payouts::default();
        runtime.spawn(store::serve(for_store));
        runtime.spawn(provider::serve(for_provider, payouts.clone()));
        Ok(Self { store, provider, payouts, _runtime: runtime })
    }

    /// The reference of each payout that the provider has really made.
    pub fn payouts(&self) -> Vec<String> {
        self.payouts.references()
    }
}

/// A port that stays free across the backend's restarts: one below the range that the system gives to other sockets.
pub fn free_port() -> std::io::Result<u16> {
    // Holding the UDP port of the same number keeps other callers, in any process, from choosing it too.
    static CLAIMS: Mutex<Vec<UdpSocket>> = Mutex::new(Vec::new());
    let claim = |port: u16| {
        let address = SocketAddr::from((Ipv4Addr::LOCALHOST, port));
        // The probe does not listen, so that a copy of it in a child that is just starting blocks nobody.
        let (claim, probe) = (UdpSocket::bind(address).ok()?, TcpSocket::new_v4().ok()?);
        probe.set_reuseaddr(cfg!(unix)).and_then(|()| probe.bind(address)).ok()?;
        Some((port, claim))
    };
    let (port, claim) = (rand::random_range(20_000..30_000)..32_000)
        .find_map(claim)
        .ok_or_else(|| std::io::Error::other("no port from 20000 to 32000 is free for the demo backend"))?;
    CLAIMS.lock().expect("no panic holds this lock").push(claim);
    Ok(port)
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    #[test]
    fn no_port_is_chosen_twice() {
        let ports: HashSet<_> = (0..100).map(|_| super::free_port().unwrap()).collect();
        assert!(ports.len() == 100 && ports.iter().all(|port| *port < 32_768), "{ports:?}");
    }
}
