use std::collections::BTreeSet;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex};
use std::{env, fs, thread};

use annals_cluster::Cluster;
use flate2::Compression;
use flate2::write::GzEncoder;
use ring::digest::{SHA256, digest};

use crate::home::*;

#[derive(Clone, Copy, PartialEq)]
enum Serves {
    Good,
    Untrusted,
    CutShort,
    NotFound,
    BrokenProgram,
    WrongVersion,
}

/// A home that sees no installed PostgreSQL, only a mirror on loopback.
struct Mirrored {
    home: Home,
    requests: Arc<Mutex<Vec<String>>>,
}

/// The one version that the mirror can really serve.
static MAJOR: LazyLock<u32> = LazyLock::new(|| {
    let version = Home::new().cluster.status().unwrap().binaries_version.unwrap();
    version.split(|c: char| !c.is_ascii_digit()).next().unwrap().parse().unwrap()
});

/// The path that Annals asks for, which depends on the machine and on the release that it pins.
fn archive_path(major: u32) -> String {
    let Mirrored { home, requests } = serving(Vec::new(), Serves::NotFound);
    pretend_data(&home, major);
    home.cluster.programs().unwrap_err();
    requests.lock().unwrap().remove(0)
}

fn pretend_data(home: &Home, major: u32) {
    fs::create_dir_all(home.data()).unwrap();
    fs::write(home.data().join("PG_VERSION"), major.to_string()).unwrap();
}

fn mirrored(serves: Serves, major: u32) -> Mirrored {
    let path = archive_path(major);
    serving(archive(path.rsplit('/').next().unwrap().trim_end_matches(".tar.gz"), serves), serves)
}

fn serving(archive: Vec<u8>, serves: Serves) -> Mirrored {
    let hashed = if serves == Serves::Untrusted { &b"other"[..] } else { &archive };
    let sum =
        String::from_iter(digest(&SHA256, hashed).as_ref().iter().map(|b| format!("{b:02X}")));
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/mirror/", listener.local_addr().unwrap());
    let requests = Arc::new(Mutex::new(Vec::new()));
    let seen = Arc::clone(&requests);
    thread::spawn(move || {
        for stream in listener.incoming() {
            let mut stream = stream.unwrap();
            let lines = BufReader::new(&stream).lines().map(Result::unwrap);
            let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            seen.lock().unwrap().push(head[0].split(' ').nth(1).unwrap().to_owned());
            let _ = stream.write_all(&response(&archive, serves));
        }
    });
    let mirror =
        |it: Cluster| it.use_installed(false).offline(false).mirror(url).trust_archive(sum);
    Mirrored { home: Home::searching().with(mirror), requests }
}

fn response(archive: &[u8], serves: Serves) -> Vec<u8> {
    let status = if serves == Serves::NotFound { "404 Not Found" } else { "200 OK" };
    let length = archive.len();
    let head =
        format!("HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {length}\r\n\r\n");
    let sent = if serves == Serves::CutShort { length / 2 } else { length };
    [head.as_bytes(), &archive[..sent]].concat()
}

fn archive(name: &str, serves: Serves) -> Vec<u8> {
    let mut tar = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::none()));
    if serves == Serves::Good {
        pack_installed(&mut tar, Path::new(name));
    } else {
        let script: &[u8] = match serves {
            Serves::BrokenProgram => b"#!/bin/sh\necho 'libxml2.so.2: cannot open' >&2; exit 127",
            _ => b"#!/bin/sh\necho 'postgres (PostgreSQL) 98.1'",
        };
        let mut header = tar::Header::new_gnu();
        header.set_size(script.len() as u64);
        header.set_mode(0o755);
        for program in ["postgres", "initdb"] {
            tar.append_data(&mut header, format!("{name}/bin/{program}"), script).unwrap();
        }
    }
    tar.into_inner().unwrap().finish().unwrap()
}

/// Packs as much of the installed PostgreSQL as a first start needs. What lies outside its
/// prefix, as Debian's shared files do, is still found in its usual place.
fn pack_installed(tar: &mut tar::Builder<impl Write>, name: &Path) {
    let home = Home::new();
    let [bin, modules, shared] = ["BINDIR", "PKGLIBDIR", "SHAREDIR"].map(|dir| {
        PathBuf::from(home.sql(&format!("SELECT setting FROM pg_config WHERE name = '{dir}'")))
    });
    let prefix = bin.parent().unwrap();
    let matching = |dir: &Path, wanted: &dyn Fn(&str) -> bool| {
        Vec::from_iter(names_in(dir).iter().filter(|it| wanted(it)).map(|it| dir.join(it)))
    };
    let mut paths = BTreeSet::from([bin.join("postgres"), bin.join("initdb"), shared]);
    paths.extend(matching(&modules, &|it| {
        it.starts_with("plpgsql.") || it.starts_with("dict_snowball.")
    }));
    // A downloaded one has libraries of its own.
    if prefix != Path::new("/usr") && prefix.join("lib").exists() {
        let is_shared = |it: &str| it.contains(".so") || it.ends_with(".dylib");
        paths.extend(matching(&prefix.join("lib"), &|it| is_shared(it) && !it.contains("LLVM")));
    }
    tar.follow_symlinks(false);
    for path in paths {
        let Ok(inside) = path.strip_prefix(prefix) else { continue };
        if path.is_dir() {
            tar.append_dir_all(name.join(inside), &path).unwrap();
        } else {
            tar.append_path_with_name(&path, name.join(inside)).unwrap();
        }
    }
}

#[test]
fn the_version_that_data_needs_is_downloaded_with_progress_runs_and_is_kept() {
    let Mirrored { home, requests } = mirrored(Serves::Good, *MAJOR);
    let (notices, progress) = (Arc::new(Mutex::new(String::new())), Arc::new(Mutex::new(vec![])));
    let (sink, steps) = (Arc::clone(&notices), Arc::clone(&progress));
    let home = home.with(|c| c.on_notice(move |notice| sink.lock().unwrap().push_str(notice)));
    let home = home.with(|cluster| {
        cluster.on_download(move || {
            let steps = Arc::clone(&steps);
            Box::new(move |bytes, total| steps.lock().unwrap().push((bytes, total.unwrap())))
        })
    });
    let installed = home.cluster.clone().binaries(postgres());
    value(&mut connect(&installed.start().unwrap()), "CREATE TABLE kept AS SELECT 7");
    installed.stop().unwrap();

    assert_eq!(home.sql("TABLE kept"), "7");
    assert_mentions(&*notices.lock().unwrap(), &[&format!("Downloading PostgreSQL {}", *MAJOR)]);
    let progress = progress.lock().unwrap().clone();
    let total = progress[0].1;
    assert!(progress.is_sorted() && progress.len() > 2);
    assert_eq!((progress[0].0, progress.last()), (0, Some(&(total, total))));
    let programs = home.cluster.status().unwrap().binaries.unwrap();
    assert!(programs.starts_with(&home.path));
    assert_eq!(mode(&home.path), 0o700);

    // They also create a database, in any home that shares them.
    let other = Home::searching().with(|it| it.use_installed(false).share_downloads(&home.path));
    assert_eq!(other.sql("SELECT 2"), "2");
    assert_eq!(other.cluster.status().unwrap().binaries, Some(programs));
    home.cluster.stop().unwrap();
    assert_eq!(home.sql("SELECT 2"), "2");
    assert_eq!(requests.lock().unwrap().len(), 1);
}

#[test]
fn each_major_version_has_a_release() {
    for major in 15..=18 {
        let path = archive_path(major);
        let release = path.split('/').nth(2).unwrap();
        assert!(release.starts_with(&format!("{major}.")) && !release.ends_with(".0"), "{path}");
        let expected = format!("/mirror/{release}/postgresql-{release}-{}-", env::consts::ARCH);
        assert!(path.starts_with(&expected) && path.ends_with(".tar.gz"), "{path}");
    }
}

#[test]
fn a_failed_download_leaves_nothing_and_names_the_install_command() {
    for (serves, reason) in [
        (Serves::Untrusted, "checksum"),
        (Serves::CutShort, "end of file"),
        (Serves::NotFound, "404"),
        (Serves::BrokenProgram, "does not run"),
        (Serves::WrongVersion, "holds version 98.1"),
    ] {
        let Mirrored { home, requests } = mirrored(serves, 17);
        assert_mentions(&home.cluster.start().unwrap_err(), &[reason, "Install it with `"]);
        assert!(names_in(&home.path.join("postgres/programs")).is_empty());
        assert_eq!(*requests.lock().unwrap(), [archive_path(17)]);
        assert_eq!(mode(&home.path), 0o700);
    }
}

#[test]
fn offline_mode_makes_no_request() {
    let Mirrored { home, requests } = serving(Vec::new(), Serves::Good);
    let home = home.with(|cluster| cluster.offline(true));
    assert_mentions(&home.cluster.start().unwrap_err(), &["offline", "Install it with `"]);
    assert!(requests.lock().unwrap().is_empty());
}
