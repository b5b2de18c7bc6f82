//! The reports, through the real binary: from stored runs that are written here, and from live ones.

mod baseline;
mod curl;
mod current;
mod files;
mod folder;
mod formats;
mod headlines;
mod hostile;
mod known_breaches;
mod libtest;
mod live;
mod merging;
mod stored;
mod summary;
mod workspace;
