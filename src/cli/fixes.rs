//! Prints the suite file that answers a server's refusals, and how to use it. `run` and `doctor` share this.

use std::path::Path;

use super::print;
use crate::suite::{Fixes, PLACEHOLDER, Suite};

/// Prints nothing if there is nothing to fix.
pub fn print_fixes(fixes: &Fixes, suite: &Suite) {
    if fixes.is_empty() {
        return;
    }
    let (name, lines) = (unused_file_name(), fixes.to_toml(suite));
    let mut text = format!("\nThe server refused a request body. Save these lines as {name}:\n\n");
    text += &format!("# ----- {name} -----\n{lines}# ----- end -----\n\n");
    if lines.contains(PLACEHOLDER) {
        text += &format!("Put a value that your server accepts in place of each {PLACEHOLDER}.\n");
    }
    for (variable, value) in fixes.variables() {
        if let Some(origin) = suite.origin_of_given(variable) {
            text += &format!("Your own `{variable}` overrides that file. Change it to {value} ({origin}).\n");
        }
    }
    print(&format!("{text}Then run with --suite {name}, or set suite = \"{name}\" in retrysafe.toml.\n"));
}

/// A run stops at a refused record, so it cannot know of the faults in those that need it.
pub fn print_fixes_after_run(fixes: &Fixes, suite: &Suite) {
    print_fixes(fixes, suite);
    if !fixes.is_empty() && suite.resources.len() > 1 {
        print(
            "More bodies may be refused after that. `retrysafe doctor --create` finds them all in one go.\n",
        );
    }
}

/// The new file may extend the user's, so it must not take that one's name.
fn unused_file_name() -> String {
    let numbered = (2..100).map(|number| format!("suite-{number}.toml"));
    let mut names = ["suite.toml".to_owned()].into_iter().chain(numbered);
    names.find(|name| !Path::new(name).exists()).unwrap_or_else(|| "new-suite.toml".to_owned())
}
