//! Alone in its process, so that every `corepool-` thread is this supervisor's.

#[allow(dead_code)]
#[path = "ops/support.rs"]
mod support;

use std::fs;

use support::{Peer, eventually, pool, watching};

/// Each of the supervisor's threads' set of blocked signals.
fn masks() -> Vec<u64> {
    let tasks = fs::read_dir("/proc/self/task").unwrap();
    let statuses = tasks.filter_map(|it| fs::read_to_string(it.ok()?.path().join("status")).ok());
    let ours = statuses.filter(|status| status.starts_with("Name:\tcorepool-"));
    let mask = |status: String| {
        let mask = status.lines().find_map(|line| line.strip_prefix("SigBlk:\t"));
        u64::from_str_radix(mask.unwrap(), 16).unwrap()
    };
    ours.map(mask).collect()
}

#[test]
fn its_threads_take_no_signal_and_end_with_it() {
    let (directory, hook, pool) = (tempfile::tempdir().unwrap(), Peer::new(), pool("p"));
    let file = directory.path().join("pools.toml");
    fs::write(&file, "[defaults]").unwrap();
    let builder = watching(&pool).0.config(file).listen("0").webhook(hook.url("", "/"));
    let supervisor = builder.start().unwrap();
    for mask in eventually(|| Some(masks()).filter(|masks| masks.len() == 5)) {
        let is_blocked = |signal: i32| mask & 1 << (signal - 1) != 0;
        assert!(
            is_blocked(libc::SIGINT) && is_blocked(libc::SIGUSR1) && !is_blocked(libc::SIGSEGV)
        );
    }
    assert!(supervisor.close());
    // The kernel lists a thread for a moment after it can be joined.
    eventually(|| masks().is_empty().then_some(()));
}
