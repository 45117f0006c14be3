use std::sync::{Arc, OnceLock, mpsc};

use corepool_ops::{Error, Supervisor};

use crate::support::{PATIENCE, Peer, pool, watching, while_blocked};

#[test]
fn close_cuts_off_silent_peers() {
    let (hook, centre, pool) = (Peer::new(), Peer::new(), pool("p"));
    let builder = watching(&pool).0.webhook(hook.url("", "/")).config(centre.url("", "/p.json"));
    let supervisor = builder.start().unwrap();
    let _silent = while_blocked(&pool, "t", 15, || (hook.accept(), centre.accept()));
    assert!(supervisor.close());
    let status = supervisor.json();
    assert!(status.contains("the supervisor is closed"), "{status}");
    assert!(matches!(supervisor.apply("[defaults]", None), Err(Error::Closed)));
}

#[test]
fn a_callback_may_panic_and_may_close_its_supervisor() {
    let (pool, slot) = (pool("p"), Arc::new(OnceLock::<Supervisor>::new()));
    let ((sender, closed), own) = (mpsc::channel(), Arc::downgrade(&slot));
    let builder = watching(&pool).0.log(|_, _| panic!("in the log")).on_event(move |_| {
        let has_joined = own.upgrade().unwrap().wait().close();
        sender.send((has_joined, std::thread::current().name().map(String::from))).unwrap();
    });
    slot.get_or_init(|| builder.start().unwrap()).apply("[defaults]", None).unwrap();
    assert_eq!(closed.recv_timeout(PATIENCE), Ok((false, Some("corepool-events".into()))));
}

#[test]
fn close_gives_up_on_a_stuck_callback() {
    let (pool, barrier) = (pool("p"), Arc::new(std::sync::Barrier::new(2)));
    let theirs = barrier.clone();
    let stick = move |_: &_| (0..2).for_each(|_| _ = theirs.wait());
    let supervisor = watching(&pool).0.on_event(stick).start().unwrap();
    supervisor.apply("[defaults]", None).unwrap();
    barrier.wait();
    assert!(!supervisor.close());
    barrier.wait();
    crate::support::eventually(|| supervisor.close().then_some(()));
}

#[test]
fn a_callback_that_a_document_sets_off_may_call_the_supervisor() {
    let (pool, (sender, answers)) = (pool("p"), mpsc::channel());
    let supervisor = Arc::new(watching(&pool).0.start().unwrap());
    let inner = supervisor.clone();
    pool.schedule(PATIENCE, || ()).unwrap().on_done(move |_| {
        let refusal = inner.apply("[defaults]", None).unwrap_err();
        sender.send((refusal.to_string(), inner.remove_pool("p"))).unwrap();
    });
    pool.shutdown();
    supervisor.apply("defaults.run_delayed_after_shutdown = false", None).unwrap();
    let (refusal, is_removed) = answers.recv_timeout(PATIENCE).unwrap();
    assert!(refusal.contains("is retuning") && is_removed, "{refusal}");
}
