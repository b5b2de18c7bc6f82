//! Turns a finished `Report` into what people and CI systems read. Nothing here sends or judges.

mod baseline;
pub mod closing;
mod compare;
mod console;
mod coverage;
mod curl;
mod difference;
mod effects;
mod evidence;
mod explain;
mod folder;
mod har;
mod html;
mod junit;
mod layout;
mod markdown;
mod merge;
mod overview;
mod own;
mod progress;
mod shorten;
pub mod stored;
mod text;
mod trials;
mod upgrade;

pub use baseline::Baseline;
pub use console::{Console, Verbosity};
pub use explain::{explain, explain_halt};
pub use folder::{CERTIFICATE, CERTIFICATE_PAGE, Extras, Folder, append_summary, original_beside};
pub use merge::merge;
pub use overview::Overview;
pub use own::{OwnFile, write_atomically};
pub use progress::Progress;
pub use shorten::shorten;
pub use text::{count, line, printable, some_of};
