//! The committed header is what cbindgen makes of this crate.

use std::path::Path;
use std::{env, fs};

#[test]
fn header_is_current() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let mut config = cbindgen::Config::from_file(root.join("cbindgen.toml")).unwrap();
    config.after_includes.as_mut().unwrap().push_str(&version_macros());
    let builder = cbindgen::Builder::new().with_config(config).with_src(root.join("src/lib.rs"));
    let mut header = Vec::new();
    builder.generate().unwrap().write(&mut header);

    let path = root.join("../include/corepool.h");
    if env::var_os("COREPOOL_WRITE_HEADER").is_some() {
        fs::write(&path, &header).unwrap();
    }
    assert!(fs::read(path).unwrap() == header, "include/corepool.h is stale: run `make header`");
}

fn version_macros() -> String {
    format!(
        "

// The version of this header. corepool_version() gives the library's.
#define COREPOOL_VERSION_MAJOR {}
#define COREPOOL_VERSION_MINOR {}
#define COREPOOL_VERSION_PATCH {}
#define COREPOOL_VERSION_STRING {:?}
#define COREPOOL_VERSION \\
    (COREPOOL_VERSION_MAJOR * 1000000 + COREPOOL_VERSION_MINOR * 1000 + COREPOOL_VERSION_PATCH)",
        env!("CARGO_PKG_VERSION_MAJOR"),
        env!("CARGO_PKG_VERSION_MINOR"),
        env!("CARGO_PKG_VERSION_PATCH"),
        env!("CARGO_PKG_VERSION"),
    )
}
