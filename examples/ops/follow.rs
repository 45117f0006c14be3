//! Follows a file, a URL or an etcd key with one pool, and logs what happens to it.
//!
//! Usage: `follow POOL SOURCE [JSON_POINTER]`. Each line of input starts a task of that name, which
//! runs until the input ends. For mutual TLS, `TLS_DIR` holds `ca.pem`, `cert.pem` and `key.pem`.

use std::error::Error;
use std::io;
use std::path::PathBuf;
use std::time::Duration;

use corepool::ThreadPool;
use corepool_ops::{Source, Supervisor};

fn main() -> Result<(), Box<dyn Error>> {
    let mut arguments = std::env::args().skip(1);
    let (name, source) =
        arguments.next().zip(arguments.next()).ok_or("usage: follow POOL SOURCE")?;
    let mut source = Source::new(source);
    if let Some(pointer) = arguments.next() {
        source = source.pointer(pointer);
    }
    if let Some(folder) = std::env::var_os("TLS_DIR").map(PathBuf::from) {
        source = source.ca_file(folder.join("ca.pem"));
        source = source.client_certificate(folder.join("cert.pem"), folder.join("key.pem"));
    }
    let pool = ThreadPool::builder().name(name).max_workers(2).build()?;
    let supervisor = Supervisor::builder().pool(&pool).config(source).listen("0").start();
    let supervisor = supervisor.map_err(|error| error.to_string())?;
    println!("{}", supervisor.url().ok_or("no port is free")?);
    for line in io::stdin().lines() {
        pool.options().name(line?).execute(|| _ = corepool::sleep(Duration::from_secs(3600)))?;
    }
    drop(pool.shutdown_now());
    Ok(())
}
