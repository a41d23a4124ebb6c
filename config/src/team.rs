//! The team server that this device is signed in to.
