//! The store as a whole: listing it, backing it up, and moving it.

mod spaces;
