//! A team server, a relay in front of it, and machines.
//!
//! With `ANNALS_TEST_POOLED_URL` and `ANNALS_TEST_DIRECT_URL`, which `.ci/stages/pooler` sets, the
//! server is two processes behind that pooler.

mod relay;
mod smtp;

use std::{cell::RefCell, env, fs, io::Write};

use postgres::{Client, NoTls};
pub use relay::{Fault, Relay};
use serde_json::{Value, json};
use smtp::Smtp;
use uuid::Uuid;

use crate::support::{Home, Request, Response, Running, history::History};

/// The pair in RFC 7636, appendix B.
pub const VERIFIER: &str = "dBjftJeZ4CVP-mB92K27uhbUJU1p1r_wW1gFWFOEjXk";
pub const CHALLENGE: &str = "E9Melhoa2OwvFrEMTJguCHaoeK1t8URWbuGJSstw-cM";

pub struct Team {
    processes: RefCell<Vec<Running>>,
    pub relay: Relay,
    pub smtp: Option<Smtp>,
    /// The first owner's invite to Acme.
    pub first_link: String,
    pub host: Home,
    /// Lends its PostgreSQL to the machines.
    farm: Home,
    direct_url: Option<String>,
}

/// Lets `home` call servers. It still cannot download PostgreSQL.
pub fn online(mut home: Home) -> Home {
    home.write(".annals/settings.jsonc", r#"{"database.idleMinutes": 5}"#);
    home.set("ANNALS_PG_MIRROR", "http://127.0.0.1:9");
    home
}

pub fn secret_of(link: &str) -> &str {
    link.trim().rsplit('=').next().unwrap()
}

impl Team {
    pub fn new() -> Self {
        Self::start(None)
    }

    pub fn with_mail() -> Self {
        Self::start(Some(Smtp::start()))
    }

    fn start(smtp: Option<Smtp>) -> Self {
        let (mut host, relay) = (Home::new(), Relay::start());
        host.set("ANNALS_SERVER_URL", relay.url()).set("ANNALS_SERVER_ORGANISATION", "Acme");
        host.set("ANNALS_SERVER_RATE_LIMIT", "1000000")
            .set("ANNALS_SERVER_SIGN_IN_LIMIT", "1000000");
        if let Some(smtp) = &smtp {
            host.set("ANNALS_SERVER_SMTP_URL", smtp.url())
                .set("ANNALS_SERVER_MAIL_FROM", "annals@example.test");
        }
        let mut direct_url = None;
        if let (Ok(pooled), Ok(direct)) =
            (env::var("ANNALS_TEST_POOLED_URL"), env::var("ANNALS_TEST_DIRECT_URL"))
        {
            let name = format!("team_{}", Uuid::new_v4().simple());
            Client::connect(&format!("{direct}/postgres"), NoTls)
                .unwrap()
                .batch_execute(&format!("create database {name}"))
                .unwrap();
            host.set("ANNALS_DATABASE_URL", format!("{pooled}/{name}"));
            host.set(
                "ANNALS_SERVER_SERVING_URL",
                format!("{}/{name}", pooled.replace("postgres@", "annals_serving@")),
            );
            direct_url = Some(format!("{direct}/{name}"));
        }
        let mut team = Self {
            processes: RefCell::default(),
            relay,
            smtp,
            first_link: String::new(),
            host,
            farm: Home::new(),
            direct_url,
        };
        team.first_link = team.add_process()["link"].as_str().unwrap().into();
        if team.is_pooled() {
            team.add_process();
        }
        team
    }

    /// Whether two server processes share a pooler.
    pub fn is_pooled(&self) -> bool {
        self.direct_url.is_some()
    }

    /// Starts one more process of the server, and returns what it printed.
    pub fn add_process(&self) -> Value {
        let mut process = self.host.start("server --listen 127.0.0.1:0 --json");
        process.await_output(r#""message":"serving""#);
        let printed = process.so_far().json();
        self.relay.add(printed["listen"].as_str().unwrap().parse().unwrap());
        self.processes.borrow_mut().push(process);
        printed
    }

    /// Ends the oldest process with `kill -9`, and starts another if that was the only one.
    pub fn kill_a_process(&self) {
        self.relay.remove_oldest();
        self.processes.borrow_mut().remove(0).kill();
        if self.processes.borrow().is_empty() {
            self.add_process();
        }
    }

    /// What the server's processes have logged.
    pub fn log(&self) -> String {
        self.processes.borrow_mut().iter_mut().map(|process| process.so_far().stderr).collect()
    }

    /// The server's database, as its superuser.
    pub fn sql(&self) -> Client {
        Client::connect(&self.direct_url(), NoTls).unwrap()
    }

    pub fn direct_url(&self) -> String {
        self.direct_url
            .clone()
            .unwrap_or_else(|| self.host.ok("server db url").stdout.trim().into())
    }

    pub fn machine(&self) -> Home {
        online(self.farm.neighbour())
    }

    /// A machine on which `email` has used `invite`.
    pub fn joined(&self, invite: &str, email: &str) -> Home {
        let machine = self.machine();
        self.sign_in(&machine, &[invite.trim(), "--email", email]);
        machine
    }

    /// Runs `annals login`, and pastes the link if it waits for one by mail.
    pub fn sign_in(&self, machine: &Home, arguments: &[&str]) {
        let (reader, mut keyboard) = std::io::pipe().unwrap();
        let command = machine.command([&["login"], arguments].concat());
        let mut login = Running::redirected(command, |command| _ = command.stdin(reader));
        crate::support::eventually("login ends or waits", || {
            login.has_ended() || login.so_far().stderr.contains("Paste")
        });
        if !login.has_ended() {
            writeln!(keyboard, "{}", self.smtp.as_ref().unwrap().link_for(arguments[2], "#link="))
                .unwrap();
        }
        login.finish().exits(0).prints("Signed in");
    }

    /// Another machine of whoever is signed in on `first`.
    pub fn another_machine(&self, first: &Home, name: &str) -> Home {
        let machine = self.machine();
        machine.ok(["login", first.ok("devices link").stdout.trim(), "--device-name", name]);
        machine
    }

    /// The token of someone who uses `invite` without a machine. The server must send no mail.
    pub fn enrol(&self, invite: &str, email: &str) -> String {
        let start = json!({"email": email, "invite": secret_of(invite), "challenge": CHALLENGE, "callback": "shown"});
        let next = self.request("POST", "/auth/v1/start").body(start).send().is(200).json();
        let machine = json!({"installation": Uuid::new_v4(), "public_key": ""});
        let exchange = json!({"code": secret_of(next["location"].as_str().unwrap()), "verifier": VERIFIER, "name": "x", "machine": machine});
        self.request("POST", "/auth/v1/token").body(exchange).send().is(200).json()["token"]
            .as_str()
            .unwrap()
            .into()
    }

    pub fn request(&self, method: &str, target: &str) -> Request {
        Request::new(self.relay.a_backend().port(), method, target)
    }

    pub fn ask(&self, token: &str, method: &str, target: &str) -> Request {
        self.request(method, target).with("authorization", format!("Bearer {token}"))
    }

    #[track_caller]
    pub fn get(&self, token: &str, target: &str) -> Value {
        self.ask(token, "GET", target).send().is(200).json()
    }

    pub fn act(&self, token: &str, action: Value) -> Response {
        self.ask(token, "POST", "/team/v1/actions").body(action).send()
    }
}

impl Drop for Team {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let log = self.log();
            log.lines()
                .filter(|line| !line.contains(r#""INFO""#))
                .for_each(|line| eprintln!("server: {line}"));
        }
        self.processes.take();
        self.host.run("server db stop");
    }
}

impl Home {
    pub fn token(&self) -> String {
        self.account("token")
    }

    pub fn account(&self, field: &str) -> String {
        let account: Value =
            serde_json::from_slice(&fs::read(self.path(".annals/team.json")).unwrap()).unwrap();
        account[field].as_str().unwrap().into()
    }

    pub fn record(&self, history: &impl History) {
        self.add(history);
        self.import();
    }

    pub fn invite(&self, options: &str) -> String {
        self.ok(format!("members invite {options}")).stdout.trim().into()
    }
}
