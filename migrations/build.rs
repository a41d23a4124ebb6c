//! Finds the newest migration. Cargo would not otherwise notice a new one.

fn main() -> std::io::Result<()> {
    println!("cargo::rerun-if-changed=sql");
    let names =
        std::fs::read_dir("sql")?.filter_map(|file| file.ok()?.file_name().into_string().ok());
    let version = |name: String| name.strip_prefix('V')?.split_once("__")?.0.parse::<i32>().ok();
    println!("cargo::rustc-env=NEWEST={}", names.filter_map(version).max().unwrap_or_default());
    Ok(())
}
