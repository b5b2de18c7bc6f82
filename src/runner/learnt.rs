//! What a run has measured of its server so far, so that later cases need not assume it or find it out again.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::OnceCell;

use crate::transport::Release;

#[derive(Default)]
pub struct Learnt {
    /// For each resource, which of its `read` paths the server has.
    pub read_routes: RefCell<HashMap<Arc<str>, usize>>,
    /// Lets one case at a time wait to learn that a resource has none of them.
    pub route_searches: RefCell<HashMap<Arc<str>, Rc<OnceCell<()>>>>,
    /// For each resource, which of its list's paths has shown a record of ours.
    pub list_routes: RefCell<HashMap<Arc<str>, usize>>,
    /// For each resource, the text that stands before the id in a refusal that names a record.
    pub id_leads: RefCell<HashMap<Arc<str>, String>>,
    /// For each resource, the quickest and the slowest answer that made a record.
    create_times: RefCell<HashMap<Arc<str>, (Duration, Duration)>>,
    /// The longest that an effect has taken to show.
    pub lag: Cell<Duration>,
    /// How bursts are best held back.
    pub release: Cell<Release>,
}

impl Learnt {
    pub fn time_create(&self, resource: &Arc<str>, took: Duration) {
        let mut times = self.create_times.borrow_mut();
        let (quickest, slowest) = times.entry(resource.clone()).or_insert((took, took));
        (*quickest, *slowest) = (took.min(*quickest), took.max(*slowest));
    }

    pub fn quickest_create(&self, resource: &str) -> Duration {
        self.create_times.borrow().get(resource).map(|times| times.0).unwrap_or_default()
    }

    pub fn slowest_create(&self, resource: &str) -> Duration {
        self.create_times.borrow().get(resource).map(|times| times.1).unwrap_or_default()
    }
}
