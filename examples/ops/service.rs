//! A service under changing load, with live configuration, metrics, alarms and the dashboard.
//!
//! Usage: `service CONFIG [LISTEN]`

use std::error::Error;
use std::thread::sleep;
use std::time::{Duration, Instant};

use corepool::ThreadPool;
use corepool_ops::Supervisor;

const TICK: Duration = Duration::from_millis(50);
const TICKS_IN_CYCLE: u64 = 1200;

fn main() -> Result<(), Box<dyn Error>> {
    let mut arguments = std::env::args().skip(1);
    let config = arguments.next().ok_or("usage: service CONFIG [LISTEN]")?;
    let pool = |name| ThreadPool::builder().name(name).max_workers(4).queue_capacity(50).build();
    let (orders, reports, mail) = (pool("orders")?, pool("reports")?, pool("mail")?);
    let supervisor = Supervisor::builder()
        .pool(&orders)
        .pool(&reports)
        .pool(&mail)
        .config(config.as_str())
        .listen(arguments.next().unwrap_or("127.0.0.1:9100".into()))
        .start()
        .map_err(|error| error.to_string())?;
    println!("{}", supervisor.url().ok_or("no port is free")?);
    println!("Each minute brings a rush of orders and a stuck report. Edit {config} meanwhile.");

    // A refusal is part of the show: the supervisor counts it and raises the alarm.
    let offer = |pool: &ThreadPool, name: String, millis: u64| {
        let _ = pool.options().name(name).execute(move || sleep(Duration::from_millis(millis)));
    };
    let mut due = Instant::now();
    for tick in 0.. {
        let (phase, jitter) = (tick % TICKS_IN_CYCLE, tick * 7919 % 41);
        let is_rush = (200..700).contains(&phase);
        for item in 0..if is_rush { 5 + jitter / 12 } else { 1 + jitter / 30 } {
            offer(&orders, format!("charge order {}", 1000 + 10 * tick + item), 70 + jitter);
        }
        if phase == 300 {
            offer(&reports, "export ledger".into(), 25_000);
        } else if tick % 8 == 0 {
            offer(&reports, "daily summary".into(), 300 + 5 * jitter);
        }
        if jitter < 30 {
            offer(&mail, "send receipt".into(), 60 + 2 * jitter);
        }
        due += TICK;
        sleep(due.saturating_duration_since(Instant::now()));
    }
    Ok(())
}
