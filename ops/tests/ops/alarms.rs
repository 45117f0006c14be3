use std::time::Duration;

use corepool_ops::AlarmKind::{self, Busy, Queue, Rejected, SlowQueue, SlowTask};
use corepool_ops::{TaskDetail, Webhook};
use serde_json::{Value, json};

use crate::support::{PATIENCE, Peer, eventually, pool, watching, while_blocked};

const RULES: &str = "[defaults.alarms]
    busy = { window = 0.2 }
    queue = { window = 0.2 }
    rejected = { window = 0.2 }
    slow_task = { window = 0.2, threshold = 0.05 }
    slow_queue = { window = 0.2, threshold = 0.05 }";

#[test]
fn each_kind_fires_with_its_figures_and_resolves() {
    for (kind, figures) in [
        (Busy, "of 4 workers busy"),
        (Queue, "of 10 queue slots"),
        (Rejected, "1 task turned away"),
        (SlowTask, "task \"stuck\" has been running"),
        (SlowQueue, "task \"stuck\" has been waiting"),
    ] {
        let pool = pool("p");
        let (builder, events) = watching(&pool);
        let supervisor = builder.start().unwrap();
        supervisor.apply(RULES, None).unwrap();
        let alarm = while_blocked(&pool, "stuck", 15, || events.alarm(kind));
        assert!(!alarm.resolved && alarm.pool == "p" && alarm.message.contains(figures), "{alarm}");
        assert!(events.alarm(kind).resolved);
    }
}

#[test]
fn a_spike_between_samples_is_not_missed() {
    let pool = pool("p");
    let builder = watching(&pool).0;
    let supervisor = builder.sample_interval(Duration::from_secs(1)).start().unwrap();
    supervisor.apply("defaults.alarms.busy.count = 1", None).unwrap();
    while_blocked(&pool, "spike", 14, || ());
    for kind in [Busy, Queue] {
        let alarm = eventually(|| supervisor.alarms().into_iter().find(|it| it.kind == kind));
        assert!(alarm.value >= alarm.threshold, "{alarm}");
    }
}

#[test]
fn a_dropped_pools_timers_were_not_turned_away() {
    let pool = pool("p");
    let (builder, events) = watching(&pool);
    let supervisor = builder.start().unwrap();
    supervisor.apply("defaults.alarms.rejected.threshold = 3", None).unwrap();
    (0..3).for_each(|_| drop(pool.schedule(PATIENCE, || ()).unwrap()));
    corepool::host::release(&pool);
    (0..3).for_each(|_| assert!(pool.execute(|| ()).is_err()));
    let alarm = events.alarm(Rejected);
    assert!(alarm.message.contains("(3 refused)"), "{alarm}");
}

#[test]
fn a_window_may_span_any_number_of_samples() {
    let (pool, interval) = (pool("p"), Duration::from_millis(10));
    let (builder, events) = watching(&pool);
    let supervisor = builder.sample_interval(interval).start().unwrap();
    supervisor.apply("defaults.alarms.rejected = {threshold = 2, window = 600}", None).unwrap();
    pool.shutdown();
    assert!(pool.execute(|| ()).is_err());
    std::thread::sleep(interval * 400);
    assert!(pool.execute(|| ()).is_err());
    assert_eq!(events.alarm(Rejected).value, 2.0);
}

#[test]
fn the_host_names_a_stuck_task_and_gives_its_stack() {
    let (pool, (release, gate)) = (pool("p"), std::sync::mpsc::channel::<()>());
    let (builder, events) = watching(&pool);
    let [name, stack, worker] = ["f", "in f", "w"].map(|text| Some(text.to_owned()));
    let detail = TaskDetail { name, stack, worker };
    let describe = move |threads: &[u64]| threads.iter().map(|&it| (it, detail.clone())).collect();
    let supervisor = builder.describe_tasks(describe).start().unwrap();
    supervisor.apply("defaults.alarms.slow_task = {threshold = 0.01, silence = 0}", None).unwrap();
    pool.execute(move || assert!(gate.recv().is_err())).unwrap();
    let mut alarms = (0..100).map(|_| events.alarm(AlarmKind::SlowTask));
    let alarm = alarms.find(|alarm| alarm.stack.is_some()).unwrap();
    assert_eq!((alarm.task.as_deref(), alarm.stack.as_deref()), (Some("f"), Some("in f")));
    assert!(alarm.message.ends_with(" on w"), "{alarm}");
    drop(release);
}

#[test]
fn names_stay_text_in_every_webhook_body() {
    let name = "a\"\\<!here>{{kind}}";
    for (template, pointer, expected) in [
        (r#"{"to": ["{{pool}}"]}"#, "/to/0", name),
        ("slack", "/text", "&lt;!here&gt;{{kind}}"),
        ("dingtalk", "/text/content", "‹!here›"),
        ("wecom", "/text/content", "‹!here›"),
        ("lark", "/content/text", "‹!here›"),
    ] {
        let (peer, pool) = (Peer::new(), pool(name));
        let webhook = Webhook::new(peer.url("", "/hook")).template(template);
        let _supervisor = watching(&pool).0.webhook(webhook).start().unwrap();
        let (_, body) = while_blocked(&pool, "t", 15, || peer.answer(200, "ok"));
        let body: Value = serde_json::from_slice(&body).unwrap();
        assert!(body.pointer(pointer).unwrap().as_str().unwrap().contains(expected), "{body}");
    }
}

#[test]
fn a_refused_webhook_is_tried_again() {
    let (peer, pool) = (Peer::new(), pool("p"));
    let _supervisor = watching(&pool).0.webhook(peer.url("", "/")).start().unwrap();
    let refusal = json!({ "errcode": 45009 }).to_string();
    let first = while_blocked(&pool, "t", 15, || peer.answer(200, &refusal));
    assert_eq!(peer.answer(200, "").1, first.1);
}
