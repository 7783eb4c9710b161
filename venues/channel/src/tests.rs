//! The rules of channels, on a fake clock.
