use std::time::Duration;

use corepool::{Capacity, Policy};
use corepool_ops::Format::{Json, Toml, Yaml};
use corepool_ops::{Error, MAX_DOCUMENT_BYTES};

use crate::support::{pool, watching};

#[test]
fn every_format_says_the_same_and_a_removed_key_returns() {
    let pool = pool("订单");
    let supervisor = watching(&pool).0.start().unwrap();
    let toml = "\u{feff}[defaults]\r\nkeep_alive = \"2 min\"\r\nmax_workers = 5\r\n\
                [pools.\"订单\"]\r\nmax_workers = 1_6\r\nrejection = \"CallerRunsPolicy\"\r\n";
    let yaml = "defaults: &base\n  keep_alive:\u{a0}120\npools:\n  订单:\n    <<: *base\n    \
                max_workers: '16'\n    rejection: caller-runs\n";
    let json = r#"{"pools": {"\u8ba2单": {"keep_alive": "2M", "max_workers": 16.0,
                   "rejection": "CALLER_RUNS"}}}"#;
    for (text, format) in [(toml, Toml), (yaml, Yaml), (json, Json)] {
        assert_eq!(
            supervisor.apply(text, format).unwrap().to_string(),
            "applied apply(): 订单.max_workers 4 -> 16, 订单.keep_alive 1m -> 2m, \
             订单.rejection abort -> caller_runs"
        );
        assert_eq!(pool.config().keep_alive, Duration::from_secs(120));
        supervisor.apply("[defaults]", None).unwrap();
        assert_eq!(pool.config().max_workers, 4);
    }
}

#[test]
fn every_live_setting_is_covered() {
    let pool = pool("p");
    let supervisor = watching(&pool).0.start().unwrap();
    let text = "pools: {p: {core_workers: 1, max_workers: 3, keep_alive: 1.5, growth: eager,
        allow_core_timeout: yes, queue_capacity: unbounded, rejection: block, block_timeout: 2s,
        queue_timeout: 3s, run_timeout: 4s, max_timers: 5, run_delayed_after_shutdown: false,
        continue_periodic_after_shutdown: true, alarms: {busy: off, queue: {threshold: 50%}}}}";
    assert_eq!(supervisor.apply(text, Yaml).unwrap().settings.len(), 15);
    assert_eq!(pool.config().queue_capacity, Capacity::Unbounded);
    assert_eq!(pool.config().rejection.policy(), Some(Policy::Block(Some(Duration::from_secs(2)))));
}

#[test]
fn a_bad_document_changes_nothing_and_says_where_and_why() {
    let (first, second) = (pool("a"), pool("b"));
    let supervisor = watching(&first).0.pool(&second).start().unwrap();
    let after = |line: &str| format!("[pools.a]\nmax_workers = 9\n[pools.b]\n{line}");
    let deep = |open: &str, close: &str| format!("{}1{}", open.repeat(9999), close.repeat(9999));
    let link = |at: usize| format!("a{at}: &a{at} {{k: *a{}}}\n", at - 1);
    let chain = format!("a0: &a0 {{}}\n{}", (1..30_000).map(link).collect::<String>());
    for (text, format, expected) in [
        (chain, Yaml, "line 8, a7.k: tables nest more than 8"),
        (after("max_worker = 8"), Toml, "line 4, pools.b.max_worker: unknown key; did you mean"),
        (after("core_workers = 5"), Toml, "line 4, pools.b.core_workers: for pool \"b\", invalid"),
        (after("max_workers = 1"), Toml, "line 4, pools.b.max_workers: for pool"),
        (after("max_workers = -1"), Toml, "line 4, pools.b.max_workers: invalid \"-1\""),
        (after("keep_alive = nan"), Toml, "line 4, pools.b.keep_alive: invalid"),
        (after("rejection = \"ab"), Toml, "line 4, rejection: this is not valid TOML"),
        (after("block_timeout = 1"), Toml, "line 4, pools.b.block_timeout"),
        (after("block_timeout = 'none'"), Toml, "line 4, pools.b.block_timeout"),
        (after("alarms.busy.threshold = 80"), Toml, "such as 0.8"),
        (after("alarms.busy.count = 9999"), Toml, "never reached"),
        (after(&"#".repeat(MAX_DOCUMENT_BYTES)), Toml, "larger than 1 MiB"),
        (after(&format!("x = {}", deep("{x=", "}"))), Toml, "line 4"),
        ("# soon".into(), Toml, "empty"),
        ("".into(), Json, "empty"),
        ("pools:\n  a:\n    max_workers:".into(), Yaml, "line 3, pools.a.max_workers: invalid"),
        ("pools:\n  a: {}\n  a: {}".into(), Yaml, "line 3, pools.a: duplicate"),
        ("{\"pools\":\n{\"a\":\n{\"growth\": 1}}}".into(), Json, "line 3, pools.a.growth"),
        ("{\"pools\":\n{\"a\":".into(), Json, "line 2: this is not valid JSON"),
        (deep("{\"x\":", "}"), Json, "nest more than 8"),
        (deep("{x: ", "}"), Yaml, "line 1"),
    ] {
        let error = supervisor.apply(text, format).unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
        assert_eq!((first.config().max_workers, second.config().max_workers), (4, 4));
    }
}

#[test]
fn a_pool_added_later_picks_up_its_section() {
    let (first, late) = (pool("first"), pool("late"));
    let (builder, events) = watching(&first);
    let supervisor = builder.start().unwrap();
    supervisor.apply("[pools.late]\nmax_workers = 7", None).unwrap();
    assert!(events.message("warning").contains("line 1, pools.late: there is no such pool yet"));
    supervisor.add_pool(&late).unwrap();
    assert_eq!(late.config().max_workers, 7);
    assert!(matches!(supervisor.add_pool(&pool("late")), Err(Error::Invalid(_))));
    assert!(supervisor.remove_pool("late"));
    supervisor.apply("[defaults]\nmax_workers = 3", None).unwrap();
    assert_eq!((first.config().max_workers, late.config().max_workers), (3, 7));
}
