//! The reports, through the real binary: from stored runs that are written here, and from live ones.

mod baseline;
mod files;
mod formats;
mod hostile;
mod live;
mod merging;
mod stored;
mod workspace;
