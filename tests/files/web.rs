use std::os::unix::fs::symlink;

use super::repository::{Tools, Tree, home};

#[test]
fn the_server_masks_secrets_and_keeps_to_recorded_projects() {
    let home = home();
    let shop = Tree::init(&home, "shop");
    let password = "Zx81qLm2Vw7Rt4";
    let text = format!("url = 'postgres://app:{password}@db/shop'\n<script>alert(1)</script>\n");
    home.add(&shop.session("s", "2026-03-02T10:00:00Z", "Connect").writes(&shop, "db.py", &text));
    // An agent that ran in the home folder does not open all of it.
    home.add(&Tree(home.path("")).session("at-home", "2026-03-02T11:00:00Z", "Hello"));
    home.import();
    home.write("private.txt", "private");
    symlink(home.path("private.txt"), shop.path("link.txt")).unwrap();
    let server = home.serve();

    let blame = format!("/blame?path={}", shop.path("db.py"));
    for address in ["/sessions/s/file?path=db.py", "/sessions/s/diff?step=4", &blame] {
        for address in [format!("/api/v1{address}"), address.into()] {
            let masked = server.get(&address).is(200).text();
            assert!(masked.contains("postgres://app:") && !masked.contains(password), "{address}");
            assert!(
                server.get(&format!("{address}&reveal=true")).text().contains(password),
                "{address}"
            );
        }
        assert!(server.get(address).text().contains("&lt;script&gt;alert"), "{address}");
    }
    home.ok("cat s db.py").never_mentions(password).says("--reveal");
    assert_eq!(home.ok("cat s db.py --reveal").stdout, text);
    assert_eq!(server.json("/sessions/s/files")[0]["name"], "db.py");

    for outside in ["../private.txt", "link.txt", ".git/config", "missing.txt"] {
        let address = format!("/api/v1/blame?path={}", shop.path(outside));
        server.get(&address).fails(404, "in a recorded project");
    }
    server.get("/api/v1/blame").fails(400, "path");
    server.get("/api/v1/sessions/s/file?path=db.py&step=-1").fails(404, "no step");
}
