//! What involves the whole process: limits, `fork`, signals, threads, descriptors and memory.

#![cfg(not(loom))]

mod support;

use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Instant;
use std::{env, mem, ptr, thread};

use corepool::*;
use support::resources::*;
use support::*;

#[global_allocator]
static ALLOCATOR: Metered = Metered;

/// Runs the calling test again in a process of its own, and gives what that wrote to stderr.
/// In that process it runs `body`, and exits.
fn alone<F: FnOnce()>(body: F) -> String {
    const MARK: &str = "COREPOOL_TEST_IS_ALONE";
    if env::var_os(MARK).is_some() {
        body();
        println!("{MARK}");
        std::process::exit(0);
    }
    let test = std::any::type_name::<F>().split("::").nth(1).unwrap();
    let mut command = Command::new(env::current_exe().unwrap());
    let output = command.args(["--exact", test, "--nocapture"]).env(MARK, "1").output().unwrap();
    let stderr = String::from_utf8_lossy(&output.stderr).into_owned();
    let ran = String::from_utf8_lossy(&output.stdout).contains(MARK);
    assert!(output.status.success() && ran, "{}\n{stderr}", output.status);
    stderr
}

/// Runs `body` in a forked child, and says whether that went well.
fn in_fork(body: impl FnOnce()) -> bool {
    // SAFETY: the child has only this thread, and leaves by `_exit`, or by the alarm if it hangs.
    unsafe {
        let child = libc::fork();
        if child == 0 {
            libc::alarm(PATIENCE.as_secs() as u32);
            let failed = std::panic::catch_unwind(std::panic::AssertUnwindSafe(body)).is_err();
            libc::_exit(failed.into());
        }
        exited_well(child)
    }
}

fn exited_well(child: libc::pid_t) -> bool {
    let mut status = -1;
    // SAFETY: the pointer is to an integer.
    child > 0 && unsafe { libc::waitpid(child, &mut status, 0) } == child && status == 0
}

fn is_blocked(signal: i32) -> bool {
    // SAFETY: all zeros is a valid set, and with no new mask the call only reads.
    unsafe {
        let mut mask = mem::zeroed();
        libc::pthread_sigmask(libc::SIG_BLOCK, ptr::null(), &mut mask);
        libc::sigismember(&mask, signal) == 1
    }
}

/// Runs `body` while another thread calls `noise` again and again.
fn amid(noise: impl Fn() + Sync, body: impl FnOnce()) {
    let over = AtomicBool::new(false);
    thread::scope(|scope| {
        let _stop = OnDrop(|| over.store(true, Ordering::Relaxed));
        scope.spawn(|| {
            while !over.load(Ordering::Relaxed) {
                noise();
            }
        });
        body();
    });
}

/// Goes through each kind of wait, and checks that none ends early or is lost.
fn wait_in_every_way(pool: &ThreadPool) {
    let start = Instant::now();
    let timer = pool.schedule(ms(10), move || start.elapsed() >= ms(10)).unwrap();
    let sleeper = pool.submit(move || sleep(ms(10)).is_ok() && start.elapsed() >= ms(10)).unwrap();
    assert_eq!(pool.await_termination(ms(5)), Err(WaitError::TimedOut));
    assert!(start.elapsed() >= ms(5));
    (0..100).for_each(|_| pool.execute(|| ()).unwrap());
    assert!(timer.get().unwrap() && sleeper.get().unwrap());
    pool.wait_idle(None).unwrap();
}

#[test]
fn when_the_os_refuses_threads_a_task_runs_on_an_existing_worker_or_is_refused() {
    alone(|| {
        const STACK: usize = 1 << 30;
        let [pool, starved] = [(); 2].map(|()| build(sized(8, 8, 3).stack_size(STACK)));
        let gate = occupy(&pool, 2);
        // Unlike the limit on threads, the one on address space binds root too.
        let limit_to = |bytes| {
            let limit = libc::rlimit { rlim_cur: bytes, rlim_max: libc::RLIM_INFINITY };
            // SAFETY: the pointer is to a whole `rlimit`.
            assert_eq!(unsafe { libc::setrlimit(libc::RLIMIT_AS, &limit) }, 0);
        };
        limit_to((own_status("VmSize:") as usize * 1024 + STACK * 3 / 4) as _);

        let queued = [(); 3].map(|()| pool.submit(|| ()).unwrap());
        let refusals: [Refusal; 4] = [
            pool.execute(|| ()).unwrap_err().into(),
            pool.schedule(ZERO, || ()).unwrap_err().into(),
            starved.execute(|| ()).unwrap_err().into(),
            starved.options().run_timeout(HOUR).execute(|| ()).unwrap_err().into(),
        ];
        assert!(refusals.iter().all(|r| matches!(r, Refusal::NoWorker(_))), "{refusals:?}");
        gate.open();
        assert_eq!(queued.each_ref().map(outcome), [Outcome::Succeeded; 3]);
        assert_eq!((pool.stats().largest, starved.stats().workers), (2, 0));

        limit_to(libc::RLIM_INFINITY);
        starved.schedule(ZERO, || ()).unwrap().get().unwrap();
        [pool, starved].iter().for_each(finish);
    });
}

#[test]
fn a_child_forked_under_load_is_refused_by_the_old_pool_and_served_by_a_new_one() {
    alone(|| {
        let pool = build(sized(2, 2, 8).rejection(Policy::Block(None)));
        let pending = pool.schedule(HOUR, || ()).unwrap();
        let done = CompletionQueue::<()>::new(&pool);
        let load = || {
            pool.options().key(1).run_timeout(HOUR).execute(|| ()).unwrap();
            pool.submit(|| ()).unwrap().get().unwrap();
        };
        let child = || {
            assert!(matches!(pool.execute(|| ()).unwrap_err().reason, Refusal::Forked));
            assert!(matches!(pending.wait(None), Err(TaskError::Wait(WaitError::Forked))));
            assert_eq!([pool.wait_idle(None), done.take(None)], [Err(WaitError::Forked); 2]);
            assert!(pool.reconfigure(Settings::new()).is_err() && !pending.cancel());
            assert!(pool.shutdown_now().is_empty() && pool.stats().state == State::Terminated);
            // SAFETY: the child exits without touching the original again.
            drop(unsafe { ptr::read(&pool) });
            let fresh = ThreadPool::fixed(2).unwrap();
            assert_eq!(fresh.schedule(ZERO, || 7).unwrap().get().unwrap(), 7);
        };
        // Threads that are still starting hold locks of the standard library's own.
        pool.prestart_all_core_workers().unwrap();
        wait_in_every_way(&pool);
        amid(load, || {
            eventually(|| pool.stats().succeeded > 200);
            (0..100).for_each(|_| assert!(in_fork(child)));
        });
        assert!(pending.cancel());
        finish(&pool);
    });
}

#[test]
fn the_child_of_a_task_that_forks_runs_no_other_task_and_exits_well() {
    let stderr = alone(|| {
        let (pool, gate) = (fixed(1), Gate::new());
        // SAFETY: the child only returns from the task, which ends its one thread.
        let child = pool.submit(gate.then(|| unsafe { libc::fork() })).unwrap();
        pool.execute(|| eprintln!("the next task")).unwrap();
        gate.open();
        assert!(exited_well(child.get().unwrap()));
        finish(&pool);
    });
    assert_eq!(stderr.matches("the next task").count(), 1);
}

#[test]
fn workers_block_asynchronous_signals_unless_told_not_to() {
    use libc::{SIGINT, SIGPROF, SIGSEGV, SIGTERM, SIGUSR1};
    let mask = || [SIGINT, SIGTERM, SIGUSR1, SIGSEGV, SIGPROF].map(is_blocked);
    let of = |builder| build(builder).submit(mask).unwrap().get().unwrap();
    let own = mask();
    for builder in [Builder::single(), Builder::single().thread_factory(start_thread)] {
        assert_eq!(of(builder), [true, true, true, false, false]);
    }
    assert_eq!([of(Builder::single().block_signals(false)), mask()], [own; 2]);
}

#[test]
fn a_storm_of_signals_ends_no_wait_early() {
    alone(|| {
        static CAUGHT: AtomicUsize = AtomicUsize::new(0);
        extern "C" fn count(_: i32) {
            CAUGHT.fetch_add(1, Ordering::Relaxed);
        }
        // SAFETY: the handler is async-signal-safe. With no `SA_RESTART`, calls fail with `EINTR`.
        unsafe {
            let mut action: libc::sigaction = mem::zeroed();
            action.sa_sigaction = count as *const () as usize;
            libc::sigaction(libc::SIGUSR1, &action, ptr::null_mut());
        }
        let pool = build(sized(2, 2, 4).block_signals(false).rejection(Policy::Block(None)));
        let signal_every_thread = || {
            for status in threads_named("") {
                let thread = number_in(&status, "Pid:") as libc::pid_t;
                // SAFETY: this takes only integers, and reaches only threads of this process.
                unsafe { libc::syscall(libc::SYS_tgkill, libc::getpid(), thread, libc::SIGUSR1) };
            }
        };
        amid(signal_every_thread, || {
            while CAUGHT.load(Ordering::Relaxed) < 2000 {
                wait_in_every_way(&pool);
            }
            finish(&pool);
        });
    });
}

#[test]
fn stopping_and_continuing_the_process_loses_nothing() {
    alone(|| {
        let pool = build(sized(2, 2, 4).rejection(Policy::Block(None)));
        let script = "for i in 1 2 3 4 5; do
            sleep 0.01; kill -STOP $PPID || exit; sleep 0.02; kill -CONT $PPID
        done";
        let mut shell =
            Command::new("sh").args(["-c", script]).stdin(Stdio::null()).spawn().unwrap();
        while shell.try_wait().unwrap().is_none() {
            wait_in_every_way(&pool);
        }
        assert!(shell.wait().unwrap().success());
        finish(&pool);
    });
}

#[test]
fn a_dropped_pool_leaves_no_thread_descriptor_or_memory() {
    alone(|| {
        let cycle = || {
            let pool = sized(1, 4, 1).keep_alive(ZERO).name("p").build().unwrap();
            let done = CompletionQueue::new(&pool);
            done.fd().unwrap();
            pool.pause();
            done.add(pool.options().queue_timeout(ms(1)).submit(|| ()).unwrap());
            done.take(PATIENCE).unwrap().get().unwrap_err();
            pool.resume();
            pool.schedule(ZERO, || ()).unwrap().get().unwrap();
            assert!(!threads_named("p-").is_empty());
        };
        arm_watchdog();
        (0..5).for_each(|_| cycle());
        let before = (descriptors(), heap_bytes());
        (0..100).for_each(|_| cycle());
        // The kernel lists a thread for a moment after it has been joined.
        eventually(|| threads_named("p-").is_empty());
        assert_eq!(descriptors(), before.0);
        assert!(heap_bytes() < before.1 + 1000, "{} to {}", before.1, heap_bytes());
    });
}

#[test]
fn an_idle_pool_never_wakes_and_has_a_timer_thread_only_while_it_has_timers() {
    alone(|| {
        let pool = build(Builder::fixed(2).thread_name_prefix("p-"));
        let switches = || -> u64 {
            let of = |status: &String| number_in(status, "voluntary_ctxt_switches:");
            threads_named("p-").iter().map(of).sum()
        };
        let falls_silent = || {
            eventually(|| {
                let before = (switches(), pool.monitor().cpu_time());
                thread::sleep(ms(300));
                (switches(), pool.monitor().cpu_time()) == before
            });
        };
        drop(occupy(&pool, 2));
        falls_silent();
        assert_eq!(threads_named("p-").len(), 2);
        let timer = pool.schedule(HOUR, || ()).unwrap();
        eventually(|| threads_named("p-timer").len() == 1);
        falls_silent();
        timer.cancel();
        eventually(|| threads_named("p-").len() == 2);
    });
}

#[test]
fn what_a_burst_took_is_given_back() {
    alone(|| {
        type Burst = fn(&ThreadPool, u64);
        let bursts: [Burst; 6] = [
            |pool, _| pool.execute(|| ()).unwrap(),
            |pool, _| assert!(pool.submit(|| ()).unwrap().cancel()),
            |pool, n| pool.options().priority(n as i32 % 100).execute(|| ()).unwrap(),
            |pool, n| pool.options().key(n / 2).execute(|| ()).unwrap(),
            |pool, _| pool.options().queue_timeout(HOUR).execute(|| ()).unwrap(),
            |pool, _| drop(pool.schedule(ZERO, || ()).unwrap()),
        ];
        let pool = fixed(1);
        let before = heap_bytes();
        for burst in bursts {
            arm_watchdog();
            let gate = occupy(&pool, 1);
            (0..50_000).for_each(|n| burst(&pool, n));
            gate.open();
            eventually(|| pool.stats().ended() == pool.stats().accepted);
            eventually(|| heap_bytes() < before + (256 << 10));
        }
        let timers: Vec<_> = (0..50_000).map(|_| pool.schedule(HOUR, || ()).unwrap()).collect();
        assert!(timers.into_iter().all(|timer| timer.cancel()));
        assert!(heap_bytes() < before + (256 << 10));
    });
}

#[test]
fn waits_that_time_out_leave_nothing_behind() {
    alone(|| {
        let instant = std::time::Duration::from_micros(60);
        let pool = build(sized(1, 1, 1).rejection(Policy::Block(Some(instant))));
        let _gate = occupy(&pool, 1);
        let (future, done) = (pool.submit(|| ()).unwrap(), CompletionQueue::<()>::new(&pool));
        let before = heap_bytes();
        for _ in 0..500 {
            assert!(future.wait(instant).is_err() && done.take(instant).is_err());
            assert!(pool.wait_idle(instant).is_err() && pool.execute(|| ()).is_err());
        }
        assert!(heap_bytes() < before + 4000, "{before} to {}", heap_bytes());
    });
}

#[test]
fn with_no_handler_an_unread_failure_goes_to_stderr() {
    let stderr = alone(|| build(Builder::single().name("orders")).execute(boom).unwrap());
    assert_eq!(stderr, "corepool: pool \"orders\": the task failed: panicked with: boom\n");
}

#[test]
fn threads_end_as_fast_as_they_start() {
    alone(|| {
        let pool = build(sized(0, 200, 0).keep_alive(ZERO).stack_size(1 << 16));
        let (is_over, mut most) = (AtomicBool::new(false), 0);
        let churn = || {
            while !is_over.load(Ordering::Relaxed) {
                let _ = pool.execute(|| thread::sleep(ms(1) / 10));
            }
        };
        thread::scope(|scope| {
            (0..8).for_each(|_| drop(scope.spawn(churn)));
            while pool.stats().accepted < 10_000 {
                most = most.max(own_status("Threads:"));
                thread::sleep(ms(2));
            }
            is_over.store(true, Ordering::Relaxed);
        });
        assert!(most < 2000, "{most}");
    });
}
