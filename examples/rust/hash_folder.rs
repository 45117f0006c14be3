//! Hashes every file under a folder, showing growth, back-pressure and a graceful shutdown.
//!
//!     cargo run --example hash_folder -- FOLDER

use std::error::Error;
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hasher};
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use corepool::{Policy, Rejection, ThreadPool};

const SHOWN: usize = 5;

fn main() -> Result<(), Box<dyn Error>> {
    let folder = PathBuf::from(std::env::args_os().nth(1).unwrap_or_else(|| ".".into()));
    let mut files = Vec::new();
    list_files(&folder, &mut files).map_err(|error| format!("{}: {error}", folder.display()))?;
    files.sort();

    // A full queue first adds workers, up to four, and then makes the submitter wait.
    let waits = Arc::new(AtomicUsize::new(0));
    let counted = waits.clone();
    let pool = ThreadPool::builder()
        .name("hash")
        .core_workers(1)
        .max_workers(4)
        .queue_capacity(4)
        .rejection(Rejection::callback(move |_task, _cause| {
            counted.fetch_add(1, Ordering::Relaxed);
            Policy::Block(None)
        }))
        .on_worker_start(|| println!("{} started", std::thread::current().name().unwrap_or("")))
        .build()?;

    let mut hashes = Vec::new();
    for file in &files {
        let file = file.clone();
        hashes.push(pool.submit(move || hash(&file))?);
    }

    // Lets what is queued finish. Whatever has not started by the deadline comes back.
    let closed = pool.close(Duration::from_secs(60))?;
    for (index, (file, hash)) in files.iter().zip(hashes).enumerate() {
        match hash.get()? {
            Ok(hash) if index < SHOWN => println!("{hash:016x}  {}", file.display()),
            Ok(_) => {}
            Err(error) => eprintln!("{}: {error}", file.display()),
        }
    }
    let stats = pool.stats();
    println!("tasks:         {} of {} files", stats.succeeded, files.len());
    println!("growth:        {} of at most 4 workers", stats.largest);
    println!("back-pressure: the submitter found no room {} times", waits.load(Ordering::Relaxed));
    println!("shutdown:      {:?}, {} tasks handed back", stats.state, closed.unstarted.len());
    Ok(())
}

/// Leaves out hidden entries, links and build output.
fn list_files(folder: &Path, files: &mut Vec<PathBuf>) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let (name, kind) = (entry.file_name(), entry.file_type()?);
        if name.as_encoded_bytes().starts_with(b".") || name == "target" || name == "build" {
            continue;
        }
        if kind.is_dir() {
            list_files(&entry.path(), files)?;
        } else if kind.is_file() {
            files.push(entry.path());
        }
    }
    Ok(())
}

fn hash(file: &Path) -> io::Result<u64> {
    let (mut reader, mut hasher) = (BufReader::new(File::open(file)?), DefaultHasher::new());
    loop {
        let chunk = reader.fill_buf()?;
        if chunk.is_empty() {
            return Ok(hasher.finish());
        }
        hasher.write(chunk);
        let length = chunk.len();
        reader.consume(length);
    }
}
