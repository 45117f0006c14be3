//! Alone in its process, so that no other test's thread holds one of std's locks at the fork.

#[allow(dead_code)]
#[path = "ops/support.rs"]
mod support;

use std::sync::mpsc;

use corepool_ops::{AlarmKind, Error, Supervisor};
use support::{connect, pool, watching, while_blocked};

#[test]
fn a_forked_child_lets_go_of_the_socket_and_starts_a_successor() {
    let parent = pool("p");
    let (builder, events) = watching(&parent);
    let supervisor = builder.listen("0").start().unwrap();
    supervisor.apply("pools.p.max_workers = 3", None).unwrap();
    let port = connect(&supervisor).peer_addr().unwrap().port();
    let is_listening = move || {
        let borrowed = |fd| {
            // SAFETY: only `getsockname` and `getsockopt` see it, and they fail on a closed one.
            let fd = unsafe { std::os::fd::BorrowedFd::borrow_raw(fd) };
            let socket = socket2::SockRef::from(&fd);
            let local = socket.local_addr().ok().and_then(|it| it.as_socket());
            local.is_some_and(|it| it.port() == port) && socket.peer_addr().is_err()
        };
        (3..1024).any(borrowed)
    };
    assert!(is_listening());
    // Every thread has started once each has done something.
    events.message("change");
    assert!(support::request(&supervisor, "GET /", "localhost").contains("200 OK"));
    while_blocked(&parent, "t", 15, || events.alarm(AlarmKind::Rejected));
    drop(parent);

    let in_child = |supervisor: Supervisor| {
        assert!(!is_listening() && supervisor.url().is_none() && supervisor.pools().is_empty());
        assert!(matches!(supervisor.apply("[defaults]", None), Err(Error::Forked)));
        let (fresh, (sender, alarms)) = (pool("p"), mpsc::channel());
        let builder = supervisor.successor().pool(&fresh).on_event(|_| {});
        drop(supervisor);
        let successor = builder.on_alarm(move |it| _ = sender.send(it.kind)).start().unwrap();
        assert!(fresh.config().max_workers == 3 && successor.url().is_some());
        while_blocked(&fresh, "t", 15, || alarms.iter().find(|&it| it == AlarmKind::Rejected));
    };
    let mut status = -1;
    // SAFETY: the child leaves by `_exit`, and dies of the alarm if it hangs.
    unsafe {
        let child = libc::fork();
        if child == 0 {
            libc::alarm(60);
            let run = std::panic::AssertUnwindSafe(|| in_child(supervisor));
            libc::_exit(std::panic::catch_unwind(run).is_err().into());
        }
        libc::waitpid(child, &mut status, 0);
    }
    assert_eq!(status, 0);
}
