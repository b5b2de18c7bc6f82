//! A client of one keyed endpoint, which prints each error that it gets.

use serde_json::Value;

use crate::client::{fail, new_key, setting};
use crate::wire::Wire;

pub fn act(habits: &[String]) {
    let has = |habit: &str| habits.iter().any(|own| own == habit);
    let [url, path, body] = ["BASE_URL", "PATH", "BODY"].map(|name| setting(name).unwrap());
    let body = if has("pays-900") { r#"{"amount":900}"#.to_owned() } else { body };
    let own_key = "sk_own_9f8e7d6c5b4a3210";
    println!("using {own_key}");
    let mut wire = Wire {
        address: url.trim_start_matches("http://").to_owned(),
        headers: format!("x-api-key: {own_key}\r\nContent-Type: application/json\r\n"),
        ..Wire::default()
    };
    let mut pay = || {
        let path = match setting("PARENT_PATH") {
            Some(parent_path) => {
                let made = wire.send("POST", &parent_path, "", &setting("PARENT_BODY").unwrap());
                path.replace("{id}", made.unwrap().1["id"].as_str().unwrap())
            }
            None => path.clone(),
        };
        let mut key = new_key();
        for _ in 0..3 {
            let (path, header) = match path.contains("{key}") {
                true => (path.replace("{key}", &key), String::new()),
                false => (path.clone(), format!("Idempotency-Key: {key}\r\n")),
            };
            match wire.send(&setting("METHOD").unwrap_or("POST".to_owned()), &path, &header, &body) {
                Ok((..300, payment)) => return read(&mut wire, habits, &payment),
                Ok((409, refusal)) if path.ends_with("/capture") => fail(refusal),
                other => println!("{other:?}"),
            }
            if has("new-key") {
                key = new_key();
            }
        }
        fail("out of attempts")
    };
    (0..2).for_each(|_| pay());
}

fn read(wire: &mut Wire, habits: &[String], payment: &Value) {
    let id = payment["id"].as_str().unwrap_or_default();
    let sent = match habits.first().map(String::as_str) {
        Some("reads-by-query") => wire.send("GET", &format!("/payments?id={id}"), "", ""),
        Some("reads-by-post") => wire.send("POST", "/payments", "", &format!(r#"{{"lookup":"{id}"}}"#)),
        _ => return,
    };
    assert_eq!(sent.unwrap().0, 200);
}
