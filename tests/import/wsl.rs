//! WSL is scripted here: folders stand for the drive, and shell scripts for Windows' programs.

use std::{fs, os::unix::fs::PermissionsExt};

use serde_json::json;

use crate::support::{
    Home,
    history::{Claude, Codex, FEW, History},
};

const PROFILE: &str = "mnt/c/Users/Zoë & Co";
const SYSTEM: &str = "mnt/c/Windows/System32";

fn script(home: &Home, path: &str, text: &str) {
    home.write(path, format!("#!/bin/sh\n{text}\n"));
    fs::set_permissions(home.path(path), fs::Permissions::from_mode(0o755)).unwrap();
}

/// A machine with two Windows users, and with Windows' folders off `PATH`.
fn wsl() -> Home {
    let mut home = Home::new();
    home.set("WSL_DISTRO_NAME", "Ubuntu");
    script(&home, "bin/wslpath", r#"printf '%s/mnt/c%s\n' "$HOME" "${2#C:}" | tr '\\' /"#);
    let answer = "USERPROFILE=C:\\Users\\Zoë & Co\r\n".encode_utf16().flat_map(u16::to_le_bytes);
    home.write("answer", Vec::from_iter(answer));
    script(
        &home,
        &format!("{SYSTEM}/cmd.exe"),
        r#"echo "$*" >> "$HOME/asked"; cat "$HOME/answer""#,
    );
    add(&home, PROFILE, &claude("windows"));
    add(&home, "mnt/c/Users/Bob", &claude("of-another-user"));
    home.add(&claude("linux"));
    home
}

fn claude(id: &str) -> Claude {
    Claude::new(id).prompt("Hello").reply("Hi", FEW)
}

fn add(home: &Home, folder: &str, history: &impl History) {
    history.files().iter().for_each(|it| home.write(&format!("{folder}/{}", it.path), &it.bytes));
}

fn imported(home: &Home) -> Vec<String> {
    home.import();
    let mut ids = Vec::from_iter(home.listed("").iter().map(|id| id.as_str().unwrap().to_owned()));
    ids.sort();
    ids
}

fn asked(home: &Home) -> String {
    fs::read_to_string(home.path("asked")).unwrap_or_default()
}

#[test]
fn the_users_own_windows_history_is_found_and_windows_is_asked_once() {
    let mut home = wsl();
    home.unset("WSL_DISTRO_NAME");
    assert_eq!(imported(&home), ["linux"]);
    assert_eq!(asked(&home), "");

    home.set("WSL_DISTRO_NAME", "Ubuntu");
    for _ in 0..2 {
        assert_eq!(imported(&home), ["linux", "windows"]);
    }
    home.run("doctor").prints(&format!("{PROFILE}/.claude/projects")).never_mentions("Bob");
    assert_eq!(asked(&home), "/d /u /c set USERPROFILE\n");
}

#[test]
fn if_windows_does_not_answer_no_profile_is_guessed_until_it_is_asked_again() {
    let home = wsl();
    fs::rename(home.path("answer"), home.path("later")).unwrap();
    for _ in 0..2 {
        assert_eq!(imported(&home), ["linux"]);
    }
    assert_eq!(asked(&home).lines().count(), 1);

    fs::rename(home.path("later"), home.path("answer")).unwrap();
    let old = json!({"folder": null, "asked_at": "2020-01-01T00:00:00Z"});
    fs::write(home.path(".annals/windows-profile.json"), old.to_string()).unwrap();
    assert_eq!(imported(&home), ["linux", "windows"]);
}

#[test]
fn a_service_without_wsls_variables_records_what_windows_goes_on_to_write() {
    let mut home = wsl();
    home.import();
    home.unset("WSL_DISTRO_NAME");
    let server = home.serve();
    for word in ["walrus", "narwhal"] {
        add(&home, PROFILE, &Codex::new(word).prompt(word).reply("Hi", FEW));
        server.await_word(word);
    }
    assert_eq!(asked(&home).lines().count(), 1);
}

#[test]
#[cfg(target_os = "linux")]
fn the_browser_of_windows_opens() {
    let home = wsl();
    let shell = format!("{SYSTEM}/WindowsPowerShell/v1.0/powershell.exe");
    script(&home, &shell, r#"echo "$WSLENV $4 $ANNALS_URL" > "$HOME/opened""#);
    let server = home.serve_with("serve --port 0");
    let expected =
        format!("ANNALS_URL Start-Process $env:ANNALS_URL http://127.0.0.1:{}/", server.port);
    assert!(home.opened().starts_with(&expected), "{}", home.opened());
}
