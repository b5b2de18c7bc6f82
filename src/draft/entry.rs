//! One resource of a draft, and its text.

use anyhow::ensure;
use serde_json::{Value, json};

use super::fields::has_fresh;
use super::table::Table;
use crate::suite::KeyIn;

#[derive(Clone)]
pub struct Key {
    pub place: KeyIn,
    pub name: String,
    pub quoted: bool,
    /// The server takes no hyphens in it.
    pub hex: bool,
    pub is_required: bool,
    /// Why this is a guess.
    pub doubt: Option<&'static str>,
}

impl Key {
    pub fn new(place: KeyIn, name: &str) -> Self {
        Self { place, name: name.to_owned(), quoted: false, hex: false, is_required: false, doubt: None }
    }

    pub fn header(name: &str) -> anyhow::Result<Self> {
        ensure!(http::HeaderName::try_from(name).is_ok(), "the key's name is not valid for a header");
        Ok(Self::new(KeyIn::Header, name))
    }

    fn write(&self, table: &mut Table) {
        if let Some(doubt) = self.doubt {
            table.confirm(doubt);
        }
        let mut spec = match self.place {
            KeyIn::Header => json!({ "in": "header", "name": self.name }),
            KeyIn::Body => json!({ "in": "body", "name": self.name }),
            KeyIn::Form => json!({ "in": "form", "name": self.name }),
            KeyIn::Query => json!({ "in": "query", "name": self.name }),
            KeyIn::Path => json!({ "in": "path" }),
        };
        if self.quoted {
            spec["quoted"] = true.into();
        }
        if self.hex {
            spec["hex"] = true.into();
        }
        table.set("key", spec);
    }
}

#[derive(Clone, Default)]
pub struct Entry {
    pub name: String,
    pub method: String,
    pub path: String,
    pub key: Option<Key>,
    pub body: Value,
    /// It acts on a record. Without a key, it may happen once for each.
    pub is_action: bool,
    pub single_use: bool,
    /// It is made only for another resource to act on, and is not checked itself.
    pub is_spare: bool,
    /// The further keys that it takes to make one, and to undo that.
    pub making: Table,
    /// The further keys that only its own checks need.
    pub checks: Table,
}

impl Entry {
    pub fn write(&self, file: &mut Table) {
        file.heading(&format!("resources.{}", self.name));
        if self.method != "POST" {
            file.set("method", self.method.as_str());
        }
        file.set("path", self.path.as_str());
        if let Some(key) = &self.key {
            key.write(file);
        }
        if !self.is_spare {
            self.write_promises(file);
        }
        if self.single_use {
            file.set("single_use", true);
        }
        file.0 += &self.making.0;
        file.0 += &self.checks.0;
        match &self.body {
            Value::Object(members) => file.members(&format!("resources.{}.body", self.name), members),
            other => {
                file.set("body", other.clone());
            }
        }
    }

    fn write_promises(&self, file: &mut Table) {
        let Some(key) = &self.key else {
            if self.is_action {
                file.confirm("this takes no key, and may happen only once for each record.");
                file.set("like", "once").set("once", true);
            }
            return;
        };
        let shape = match key.place {
            KeyIn::Header => "header_key",
            KeyIn::Path => "path_key",
            _ => "field_key",
        };
        file.set("like", shape);
        // A second action without a key may well be refused, and a path cannot do without its key.
        if !self.is_action && key.place != KeyIn::Path {
            file.set("clauses.keyless", "key.missing");
            if !key.is_required && key.place == KeyIn::Header {
                file.set("status.missing_key", json!([200, 201, 202, 400]));
            }
        }
        if has_fresh(&self.body) {
            file.set("unique_data", true);
        }
    }
}
