use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::{MetadataExt, chown};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use annals_cluster::outside;
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair, date_time_ymd,
};
use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

use crate::backup::STORE;
use crate::home::*;

const PASSWORD: &str = "p@ss/w:rd?&é";
const ENCODED_PASSWORD: &str = "p%40ss%2Fw%3Ard%3F%26%C3%A9";

type Authority = CertifiedIssuer<'static, KeyPair>;

/// A certificate and its key, as PEM.
struct Identity(String, String);

fn named(name: &str) -> CertificateParams {
    let mut params = CertificateParams::new([name.to_owned()]).unwrap();
    params.distinguished_name.push(DnType::CommonName, name);
    params
}

fn authority(mut params: CertificateParams) -> Authority {
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap()
}

fn issue(authority: &Authority, name: &str) -> Identity {
    let key = KeyPair::generate().unwrap();
    Identity(named(name).signed_by(&key, authority).unwrap().pem(), key.serialize_pem())
}

/// A server on loopback that asks for passwords, as one that a team runs would.
struct Server {
    process: Child,
    port: u16,
    dir: TempDir,
}

impl Server {
    /// With `tls`, it presents that identity, and the user `bot` needs a certificate from the
    /// authority given as PEM.
    fn start(tls: Option<(&Identity, &str)>) -> Self {
        let home = Home::new();
        home.sql(&format!("ALTER USER annals PASSWORD '{PASSWORD}'; CREATE USER bot; {STORE}"));
        home.cluster.stop().unwrap();
        let dir = scratch_dir(0o755);
        let data = dir.path().join("data");
        fs::rename(home.data(), &data).unwrap();
        let owner = fs::metadata(&data).unwrap();
        let write = |name: &str, contents: &str| {
            fs::write(data.join(name), contents).unwrap();
            chown(data.join(name), Some(owner.uid()), Some(owner.gid())).unwrap();
            set_mode(&data.join(name), 0o600);
        };

        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let mut settings =
            format!("port={port}\nlisten_addresses='127.0.0.1'\nunix_socket_directories=''\n");
        let mut access = String::from("host all annals 127.0.0.1/32 scram-sha-256\n");
        if let Some((Identity(certificate, key), client_authority)) = tls {
            write("server.crt", certificate);
            write("server.key", key);
            write("clients.crt", client_authority);
            settings += "ssl=on\nssl_ca_file='clients.crt'\n";
            access += "hostssl all bot 127.0.0.1/32 cert\n";
        }
        write("postgresql.conf", &settings);
        write("pg_hba.conf", &access);

        let mut postgres = Command::new(postgres().join("postgres"));
        postgres.arg("-D").arg(&data).uid(owner.uid()).gid(owner.gid()).current_dir("/");
        let process = postgres.env_clear().stdout(Stdio::null()).stderr(Stdio::null()).spawn();
        let server = Self { process: process.unwrap(), port, dir };
        eventually("the server is up", || server.ask("localhost", "sslmode=disable").is_ok());
        server
    }

    /// Saves a file for a client, and returns its path as a URL has it.
    fn save(&self, name: &str, contents: &str) -> String {
        let path = self.dir.path().join(name);
        fs::write(&path, contents).unwrap();
        path.to_str().unwrap().replace(' ', "%20")
    }

    /// The address is fixed, so `host` is only the name that is verified.
    fn url(&self, host: &str, query: &str) -> String {
        let address = format!("{host}:{}/postgres?hostaddr=127.0.0.1", self.port);
        format!("postgresql://annals:{ENCODED_PASSWORD}@{address}&{query}")
    }

    /// Whether the connection is encrypted, or why there is none.
    fn ask(&self, host: &str, query: &str) -> Result<bool, String> {
        let endpoint = outside::parse(&self.url(host, query)).unwrap();
        let client = postgres::Config::from(endpoint.config).connect(endpoint.tls);
        let mut client = client.map_err(|error| format!("{error:?}"))?;
        Ok(value(&mut client, "SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()") == "t")
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = kill_process(Pid::from_child(&self.process), Signal::INT);
        let _ = self.process.wait();
    }
}

#[test]
fn each_ssl_mode_checks_what_libpq_checks() {
    let ours = authority(named("ours"));
    let server = Server::start(Some((&issue(&ours, "db.test"), &ours.pem())));
    let good = server.save("good ca.pem", &ours.pem());
    let wrong = server.save("wrong.pem", &authority(named("theirs")).pem());

    for (host, mode, roots, expected) in [
        ("db.test", "disable", &good, Ok(false)),
        ("db.test", "allow", &wrong, Ok(true)),
        ("db.test", "prefer", &wrong, Ok(true)),
        ("other.test", "require", &good, Ok(true)),
        ("db.test", "require", &wrong, Err("UnknownIssuer")),
        ("other.test", "verify-ca", &good, Ok(true)),
        ("db.test", "verify-ca", &wrong, Err("UnknownIssuer")),
        ("db.test", "verify-full", &good, Ok(true)),
        ("db.test", "verify-full", &wrong, Err("UnknownIssuer")),
        ("other.test", "verify-full", &good, Err("NotValidForName")),
    ] {
        match (server.ask(host, &format!("sslmode={mode}&sslrootcert={roots}")), expected) {
            (Err(error), Err(reason)) => assert_mentions(&error, &[reason]),
            (actual, expected) => assert_eq!(actual.ok(), expected.ok(), "{host} {mode} {roots}"),
        }
    }
    assert_eq!(server.ask("db.test", "channel_binding=require"), Ok(true));

    let Identity(certificate, key) = issue(&ours, "bot");
    let (certificate, key) = (server.save("bot.crt", &certificate), server.save("bot.key", &key));
    server.ask("db.test", "user=bot").unwrap_err();
    let query = format!("user=bot&sslcert={certificate}&sslkey={key}");
    assert_eq!(server.ask("db.test", &query), Ok(true));
}

#[test]
fn a_self_signed_server_is_trusted_through_its_own_certificate_until_that_expires() {
    for (expiry, valid) in [(4000, true), (2001, false)] {
        let mut params = named("db.test");
        params.not_after = date_time_ymd(expiry, 1, 1);
        let own = authority(params);
        let identity = Identity(own.pem(), own.key().serialize_pem());
        let server = Server::start(Some((&identity, &own.pem())));
        let trusting =
            |pem: &str| format!("sslmode=verify-full&sslrootcert={}", server.save("r", pem));

        assert_eq!(server.ask("db.test", &trusting(&own.pem())).is_ok(), valid);
        server.ask("other.test", &trusting(&own.pem())).unwrap_err();
        server.ask("db.test", &trusting(&authority(named("db.test")).pem())).unwrap_err();
    }
}

#[test]
fn a_server_without_tls_is_refused_when_tls_is_required() {
    let server = Server::start(None);
    assert_eq!(server.ask("localhost", "sslmode=prefer"), Ok(false));
    let error = server.ask("localhost", "sslmode=require").unwrap_err();
    assert_mentions(&error, &["does not support TLS"]);
}

#[test]
fn an_outside_database_can_be_backed_up_and_brought_home() {
    let server = Server::start(None);
    let home = Home::new();
    let file = home.outer.path().join("dump");

    let refused = home.cluster.backup_outside(&server.url("localhost", "password=hunter2"), &file);
    let refused = refused.unwrap_err();
    assert_mentions(&refused, &["authentication failed"]);
    assert!(!refused.to_string().contains("hunter2") && !file.exists());

    home.cluster.backup_outside(&server.url("localhost", ""), &file).unwrap();
    assert_eq!(home.cluster.restore(&file, false).unwrap().events, 5000);
}

#[test]
fn urls_are_decoded_and_displayed_without_their_password() {
    for (url, shown) in [
        ("postgres://a%20b:s%40cret@localhost/d%2Fb", "postgresql://a%20b@localhost:5432/d%2Fb"),
        ("postgresql://u:s@cret@[::1]:6,localhost:7/d", "postgresql://u@[::1]:6,localhost:7/d"),
        (
            "postgresql://localhost/d?user=u@x&password=s@cret",
            "postgresql://u%40x@localhost:5432/d",
        ),
        ("postgresql://u:s%40cret@/d?host=/run/pg", "postgresql://u@%2Frun%2Fpg/d"),
    ] {
        let endpoint = outside::parse(url).unwrap();
        assert_eq!(endpoint.config.get_password(), Some(&b"s@cret"[..]), "{url}");
        assert_eq!(endpoint.to_string(), shown);
        assert!(!format!("{endpoint:?}").contains("cret"));
    }
}

#[test]
fn a_bad_url_is_explained_without_its_password() {
    for (url, reason) in [
        ("mysql://u:hunter2@localhost/d", "does not start"),
        ("postgresql://u:hunter2@/d", "no host"),
        ("postgresql://u:hunter2@localhost:port/d", "port"),
        ("postgresql://u:hunter2/d", "port"),
        ("postgresql://u:1?hunter2@localhost/d", "no value"),
        ("postgresql://localhost/d?password=a&hunter2=b", "unknown"),
        ("postgresql://u:hunter2@localhost/d?sslmode=yes", "verify-full"),
        ("postgresql://u:hunter2@localhost/d?sslmode=require&sslrootcert=system", "verify-full"),
        ("postgresql://u:hunter2@localhost/d?sslmode=verify-ca&sslrootcert=/nonexistent", "read"),
        ("postgresql://u:hunter2@localhost/d?sslmode=verify-ca&sslrootcert=/dev/null", "no usable"),
        ("postgresql://u:hunter2@localhost/d?sslcert=/dev/null", "together"),
    ] {
        let error = outside::parse(url).unwrap_err();
        assert_mentions(&error, &[reason, "ANNALS_DATABASE_URL"]);
        assert!(!format!("{error} {error:?}").contains("hunter2"), "{error}");
    }
}
