//! Times corepool and the other Rust pools. `bench/README.md` has the protocol.

mod features;
mod pools;
mod workloads;

use std::time::Instant;

use cpu_time::ProcessTime;
use workloads::measure;

pub struct Request {
    pub workload: String,
    pub workers: usize,
    pub submitters: usize,
    pub tasks: usize,
    /// Rounds of arithmetic or, if negative, microseconds of sleep.
    pub body: i64,
}

/// Runs `work`, and answers the request with its wall and CPU time.
pub fn report<R>(work: impl FnOnce() -> R) -> R {
    let (wall, cpu) = (Instant::now(), ProcessTime::now());
    let result = work();
    println!("{} {}", wall.elapsed().as_nanos(), cpu.elapsed().as_nanos());
    result
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    for line in std::io::stdin().lines() {
        let line = line?;
        let words: Vec<_> = line.split_whitespace().collect();
        let [pool, workload, workers, submitters, tasks, body] = words[..] else {
            return Err(format!("not a request: {line}").into());
        };
        let request = Request {
            workload: workload.into(),
            workers: workers.parse()?,
            submitters: submitters.parse()?,
            tasks: tasks.parse()?,
            body: body.parse()?,
        };
        match pool {
            "corepool-Rust" if features::measure(&request) => {}
            "corepool-Rust" => measure::<corepool::ThreadPool>(&request),
            "rayon" => measure::<rayon::ThreadPool>(&request),
            "threadpool" => measure::<threadpool::ThreadPool>(&request),
            "rusty_pool" => measure::<rusty_pool::ThreadPool>(&request),
            "tokio" => measure::<tokio::runtime::Runtime>(&request),
            "crossbeam-bounded" => measure::<pools::Channel>(&request),
            "plain-threads" => workloads::measure_plain_threads(&request),
            _ => return Err(format!("no such pool: {pool}").into()),
        }
    }
    Ok(())
}
