//! Git and the working tree.
