//! Takes a connection URL apart just far enough to remove the password and the parameters that
//! the driver does not know. A general URL parser would refuse libpq's lists of hosts.

use percent_encoding::percent_decode_str;

use crate::{Error, endpoint::encode};

/// The parts of a URL. The borrowed ones are still percent-encoded.
pub(crate) struct Url<'a> {
    user: &'a str,
    password: Option<Vec<u8>>,
    hosts_and_database: &'a str,
    parameters: Vec<(&'a str, Vec<u8>)>,
}

impl<'a> Url<'a> {
    pub(crate) fn split(url: &'a str) -> Result<Self, Error> {
        let rest = ["postgresql://", "postgres://"]
            .iter()
            .find_map(|scheme| url.trim().strip_prefix(scheme))
            .ok_or_else(|| invalid("it does not start with postgresql://"))?;
        let (address, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (credentials, hosts_and_database) = address.rsplit_once('@').unwrap_or(("", address));
        let (user, password) = match credentials.split_once(':') {
            Some((user, password)) => (user, Some(decode(password))),
            None => (credentials, None),
        };
        let parameters = query
            .split('&')
            .filter(|pair| !pair.is_empty())
            .map(|pair| pair.split_once('=').map(|(name, value)| (name, decode(value))))
            .collect::<Option<_>>()
            .ok_or_else(|| invalid("a parameter has no value"))?;

        let mut url = Self { user, password, hosts_and_database, parameters };
        if let Some(password) = url.take("password") {
            url.password = Some(password);
        }
        Ok(url)
    }

    /// Removes a parameter. If it was given more than once, the last value counts.
    pub(crate) fn take(&mut self, name: &str) -> Option<Vec<u8>> {
        let given = self.parameters.extract_if(.., |(key, _)| *key == name);
        given.last().map(|(_, value)| value)
    }

    pub(crate) fn password(&self) -> Option<&[u8]> {
        self.password.as_deref()
    }

    /// The URL for another role.
    pub(crate) fn for_role(self, role: &str, password: Option<&str>) -> String {
        let mut url = Self { user: "", ..self };
        url.take("user");
        let password = password.map(|it| format!(":{}", encode(it.as_bytes()))).unwrap_or_default();
        url.without_password().replacen(
            "://",
            &format!("://{}{password}@", encode(role.as_bytes())),
            1,
        )
    }

    /// The URL without its password, escaped so that the driver and libpq read it the same way.
    pub(crate) fn without_password(&self) -> String {
        let mut url = String::from("postgresql://");
        if !self.user.is_empty() {
            url += &format!("{}@", encode(&decode(self.user)));
        }
        url += self.hosts_and_database;
        for (index, (name, value)) in self.parameters.iter().enumerate() {
            let separator = if index == 0 { '?' } else { '&' };
            url += &format!("{separator}{}={}", encode(name.as_bytes()), encode(value));
        }
        url
    }
}

fn decode(component: &str) -> Vec<u8> {
    percent_decode_str(component).collect()
}

pub(super) fn invalid(reason: &str) -> Error {
    Error::InvalidUrl { reason: reason.to_owned() }
}
