//! Just enough of a mail server, on loopback.

use std::{
    io::{self, BufRead, BufReader, Write},
    net::{Ipv4Addr, TcpListener, TcpStream},
    sync::{Arc, Mutex},
    thread,
};

use crate::support::eventually;

pub struct Smtp {
    port: u16,
    mails: Arc<Mutex<Vec<String>>>,
}

impl Smtp {
    pub fn start() -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let smtp = Self { port: listener.local_addr().unwrap().port(), mails: Arc::default() };
        let mails = Arc::clone(&smtp.mails);
        thread::spawn(move || {
            listener.incoming().flatten().for_each(|client| drop(talk(client, &mails)))
        });
        smtp
    }

    pub fn url(&self) -> String {
        format!("smtp://127.0.0.1:{}", self.port)
    }

    /// Waits for a mail to `address` with a link of this kind, and takes it out of the box.
    #[track_caller]
    pub fn link_for(&self, address: &str, kind: &str) -> String {
        let mut link = None;
        eventually(&format!("{address} gets mail"), || {
            let mut mails = self.mails.lock().unwrap();
            let to = format!("To: {}", address.trim().to_lowercase());
            let mail = mails
                .iter()
                .position(|mail| mail.contains(&to) && mail.contains(kind))
                .map(|at| mails.remove(at));
            link = mail
                .and_then(|mail| mail.lines().find(|line| line.contains(kind)).map(String::from));
            link.is_some()
        });
        link.unwrap()
    }

    pub fn has_mail_for(&self, address: &str) -> bool {
        self.mails.lock().unwrap().iter().any(|mail| mail.contains(&format!("To: {address}")))
    }
}

fn talk(mut client: TcpStream, mails: &Mutex<Vec<String>>) -> io::Result<()> {
    let mut lines = BufReader::new(client.try_clone()?).lines().map_while(Result::ok);
    client.write_all(b"220 ready\r\n")?;
    while let Some(command) = lines.next() {
        if command == "DATA" {
            client.write_all(b"354 go on\r\n")?;
            let mail = String::from_iter(
                (&mut lines).take_while(|line| line != ".").map(|line| line + "\n"),
            );
            mails.lock().unwrap().push(mail.replace("=\n", "").replace("=3D", "="));
        }
        client.write_all(if command == "QUIT" { b"221 bye\r\n" } else { b"250 ok\r\n" })?;
    }
    Ok(())
}
