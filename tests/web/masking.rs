//! Secrets in a replay are masked unless they are asked for.

use serde_json::json;

use crate::support::{
    Home,
    history::{Claude, FEW},
};

const BODY: &str = "Zq8Lm3Vt7Rb2Kc9Wd4Hx6Np1Fs5Gy0JuAeTi";

#[test]
fn no_step_shows_a_secret_until_asked() {
    let key = format!("ghp_{BODY}");
    // Wherever its preview ends, that is in a key or right after one.
    let long = format!("{key} ").repeat(2000);
    let session = Claude::new("s").prompt(&format!("Use {key}"));
    let home =
        Home::with(&session.bash(&format!("login {key}"), &key, FEW).bash("keys", &long, FEW));
    let server = home.serve();
    let rows = format!("/ui/sessions/{}/steps", home.session("s")["id"].as_str().unwrap());
    for address in [
        "/sessions/s?step=1",
        &format!("{rows}?page=0"),
        &format!("{rows}/2?whole=false"),
        &format!("{rows}/4?whole=false"),
        &format!("{rows}/4?whole=true"),
        "/search?q=login",
        "/api/v1/search?q=login",
        "/api/v1/sessions/s/steps?limit=9",
        "/api/v1/sessions/s/steps/5?",
    ] {
        let masked = server.get(address).is(200).text();
        assert!(masked.contains("ghp_••••") && !masked.contains("ghp_Z"), "{address}");
        let revealed = server.get(&format!("{address}&reveal=true")).is(200).text();
        assert!(revealed.contains(&key), "{address}");
    }
    assert_eq!(server.json("/sessions/s/steps/1")["masked"], true);

    home.ok("show s").never_mentions("ghp_Z").says("--reveal");
    home.ok("show s --json").never_mentions("ghp_Z");
    home.ok("show s --reveal").prints(&key);
    home.ok("show s --reveal --json").prints(&key);
}

#[test]
fn a_secret_in_a_file_name_is_masked_and_the_file_still_opens() {
    let write = json!({"file_path": "/home/ada/shop/Winter2024x.txt", "content": "inside\n"});
    let session = Claude::new("s").project("/home/ada/shop").prompt("MYSQL_PASSWORD=Winter2024x");
    let details = json!({"type": "create", "filePath": write["file_path"], "content": "inside\n"});
    let home = Home::with(&session.call("Write", write, FEW).result("Created", details));
    home.ok("diff s").prints("••••••••.txt").never_mentions("Winter");
    home.ok("diff s --reveal").prints("Winter2024x.txt");
    let server = home.serve();
    assert!(!server.get("/sessions/s/diff").is(200).text().contains("Winter"));
    assert_eq!(server.json("/sessions/s/files")[0]["path"], "/home/ada/shop/••••••••.txt");
    home.ok("cat s /home/ada/shop/••••••••.txt").prints("inside").never_mentions("Winter");
}
