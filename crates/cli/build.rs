//! Has the linker put the code that every run needs in one place.
//!
//! The kernel maps a program in pieces of 64 KB or more, so the fifth of the code that is used would otherwise bring most
//! of the rest into memory with it.

use std::env::var;

fn main() {
    println!("cargo::rerun-if-changed=hot-code.ld");
    let value = |name| var(name).unwrap_or_default();
    // Not every linker that a user may choose reads such a script.
    let has_own_linker = value("RUSTC_LINKER").is_empty() && !value("CARGO_ENCODED_RUSTFLAGS").contains("link");
    if value("PROFILE") == "release" && value("TARGET") == "x86_64-unknown-linux-gnu" && has_own_linker {
        println!("cargo::rustc-link-arg-bins=-T{}/hot-code.ld", value("CARGO_MANIFEST_DIR"));
    }
}
