//! `certify`, `keygen`, `--sign` and `verify`, through the real binary.
//!
//! Started as `certify --client HABIT…`, this program is instead the client under certification.

mod certificates;
mod client;
mod matrix;
mod processes;
mod tool;
mod upstream;
mod wire;

use libtest_mimic::{Arguments, Trial};

fn main() {
    let words: Vec<_> = std::env::args().skip(1).collect();
    if words.first().is_some_and(|word| word == "--client") {
        return client::act(&words[1..]);
    }
    let trials = [matrix::trials(), processes::trials(), upstream::trials(), certificates::trials()];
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
