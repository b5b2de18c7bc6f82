//! `certify`, `keygen`, `--sign` and `verify`, through the real binary.
//!
//! Started as `certify --client HABIT…` or `certify --plain-client HABIT…`, this program is instead the client under certification.

mod any_api;
mod certificates;
mod client;
mod matrix;
mod plain_client;
mod processes;
mod tool;
mod upstream;
mod weakened;
mod wire;

use libtest_mimic::{Arguments, Trial};

fn main() {
    let words: Vec<_> = std::env::args().skip(1).collect();
    if words.first().is_some_and(|word| word == "--client") {
        return client::act(&words[1..]);
    }
    if words.first().is_some_and(|word| word == "--plain-client") {
        return plain_client::act(&words[1..]);
    }
    let trials = [
        matrix::trials(),
        processes::trials(),
        upstream::trials(),
        any_api::trials(),
        certificates::trials(),
        weakened::trials(),
    ];
    libtest_mimic::run(&Arguments::from_args(), trials.into_iter().flatten().collect()).exit();
}

fn trial(name: impl Into<String>, test: impl FnOnce() + Send + 'static) -> Trial {
    Trial::test(name, || {
        test();
        Ok(())
    })
}

/// One trial for each function, named after it.
#[macro_export]
macro_rules! trials {
    ($($test:ident),* $(,)?) => {
        pub fn trials() -> Vec<libtest_mimic::Trial> {
            vec![$($crate::trial(stringify!($test), $test)),*]
        }
    };
}
