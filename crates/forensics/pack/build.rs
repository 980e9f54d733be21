//! Rebuilds the crate when a folder that it embeds changes.

fn main() {
    for folder in ["data", "../../../protocol-sift", "../../../scorers"] {
        println!("cargo::rerun-if-changed={folder}");
    }
}
