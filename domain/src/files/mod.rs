//! Files as the record knows them.
