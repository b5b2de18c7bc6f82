//! What a template can see: variables, generated data, and the records made so far.

use std::sync::Arc;

use minijinja::value::Object;
use serde_json::Value;

use super::{Fake, Vars};

/// A record that exists on the server.
#[derive(Debug, Default)]
pub struct Record {
    pub id: String,
    /// The body that made it; for a given record, what a read returned.
    pub fields: Value,
    pub answer: Value,
}

#[derive(Clone, Debug, Default)]
pub struct Scope {
    vars: Arc<Vars>,
    fake: Option<Arc<Fake>>,
    id: Option<Arc<str>>,
    records: Vec<(Arc<str>, Arc<Record>)>,
}

impl Scope {
    pub(super) fn new(vars: Arc<Vars>) -> Self {
        Self { vars, ..Self::default() }
    }

    pub fn with_fake(self, fake: Fake) -> Self {
        Self { fake: Some(Arc::new(fake)), ..self }
    }

    /// The generated data that must be new if a request is made again.
    pub fn unique_values(&self) -> Vec<crate::model::Generated> {
        self.fake.as_ref().map(Fake::unique_values).unwrap_or_default()
    }

    /// The scope of the paths that address one record.
    pub fn with_id(&self, id: &str) -> Self {
        Self { id: Some(id.into()), ..self.clone() }
    }

    pub fn set(&mut self, resource: &Arc<str>, record: Arc<Record>) {
        self.records.retain(|(name, _)| name != resource);
        self.records.push((resource.clone(), record));
    }

    pub fn record(&self, resource: &str) -> Option<&Arc<Record>> {
        self.records.iter().find(|(name, _)| **name == *resource).map(|(_, record)| record)
    }

    pub(super) fn context(&self) -> minijinja::Value {
        minijinja::Value::from_object(self.clone())
    }
}

impl Object for Scope {
    fn get_value(self: &Arc<Self>, key: &minijinja::Value) -> Option<minijinja::Value> {
        match key.as_str()? {
            "fake" => self.fake.clone().map(minijinja::Value::from_dyn_object),
            "id" => self.id.clone().map(Into::into),
            name => match self.record(name) {
                Some(record) => Some(minijinja::Value::from_dyn_object(record.clone())),
                None => self.vars.get(name).map(Into::into),
            },
        }
    }
}

impl Object for Record {
    fn get_value(self: &Arc<Self>, key: &minijinja::Value) -> Option<minijinja::Value> {
        match key.as_str()? {
            "id" => Some(self.id.as_str().into()),
            "answer" => Some(minijinja::Value::from_serialize(&self.answer)),
            name => self.fields.get(name).map(minijinja::Value::from_serialize),
        }
    }
}
