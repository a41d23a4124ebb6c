//! Off Unix there is no guard, so nothing is started.

use std::{collections::HashMap, ffi::OsString, io, path::Path};

use tokio::sync::mpsc;

use super::{Abandoned, Launch, NEEDS_UNIX};
use crate::run::Input;

pub(crate) enum Socket {}

pub(crate) enum Child {}

pub(crate) enum Standby {}

fn refuse<T>() -> io::Result<T> {
    Err(io::Error::new(io::ErrorKind::Unsupported, NEEDS_UNIX))
}

/// Fails, since a guard needs Unix.
pub async fn guard(_: &Path, _: &Path, _: &Path, _: &[OsString]) -> io::Result<Abandoned> {
    refuse()
}

/// Fails, since a hook needs Unix.
pub fn hook(_: &Path) -> io::Result<String> {
    refuse()
}

impl Socket {
    pub fn open() -> io::Result<Self> {
        refuse()
    }

    pub fn hook_command(&self, _: &Path) -> String {
        match *self {}
    }
}

impl Child {
    pub async fn start(
        _: &Path,
        socket: Socket,
        _: Launch<'_>,
        _: &mpsc::Sender<Input>,
    ) -> io::Result<Self> {
        match socket {}
    }

    pub fn write(&self, _: String) {
        match *self {}
    }

    pub fn close_input(&mut self) {
        match *self {}
    }

    pub async fn stop(&mut self) {
        match *self {}
    }
}

impl Standby {
    pub fn spawn(_: &Path, _: Launch<'_>) -> io::Result<Self> {
        refuse()
    }

    pub fn suits(&mut self, _: &HashMap<String, OsString>) -> bool {
        match *self {}
    }

    pub async fn start(self, _: &str, _: &mpsc::Sender<Input>) -> io::Result<Child> {
        match self {}
    }
}
