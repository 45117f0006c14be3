use std::fs;
use std::os::unix::fs::symlink;
use std::time::Duration;

use corepool_ops::Source;

use crate::support::{Peer, eventually, pool, watching};

fn document(max_workers: usize) -> String {
    format!("[pools.p]\nmax_workers = {max_workers}\n")
}

#[test]
fn a_file_survives_writes_renames_link_swaps_and_deletion() {
    let (directory, pool) = (tempfile::tempdir().unwrap(), pool("p"));
    let path = |name: &str| directory.path().join(name);
    let publish = |version: &str, max_workers| {
        fs::create_dir(path(version)).unwrap();
        fs::write(path(version).join("pools.toml"), document(max_workers)).unwrap();
        symlink(version, path("..next")).unwrap();
        fs::rename(path("..next"), path("..data")).unwrap();
    };
    let becomes = |max| eventually(|| (pool.config().max_workers == max).then_some(()));
    assert!(watching(&pool).0.config(path("pools.toml")).start().is_err());
    publish("v1", 5);
    symlink("..data/pools.toml", path("pools.toml")).unwrap();
    let (builder, events) = watching(&pool);
    let supervisor = builder.config(path("pools.toml")).start().unwrap();
    assert_eq!(pool.config().max_workers, 5);

    publish("v2", 6);
    becomes(6);
    fs::write(path("pools.toml"), "[pools.p]\nmax_workers =").unwrap();
    assert!(events.message("refused").contains("line 2"));
    assert!(watching(&pool).0.config(path("pools.toml")).start().is_err());
    fs::remove_file(path("pools.toml")).unwrap();
    assert!(events.message("refused").contains("cannot read it"));
    assert_eq!(pool.config().max_workers, 6);
    assert!(supervisor.prometheus().contains("corepool_config_stale 1"));
    fs::write(path("saved"), document(7)).unwrap();
    fs::rename(path("saved"), path("pools.toml")).unwrap();
    becomes(7);
}

#[test]
fn a_url_is_polled_with_credentials_that_show_nowhere() {
    let (peer, pool) = (Peer::new(), pool("p"));
    let source = Source::new(peer.url("me:secret@", "/secret?dataId=pools.toml&token=secret"));
    let source = source.header("X-Token", "secret").pointer("/data");
    let (builder, events) = watching(&pool);
    let builder = builder.config(source.interval(Duration::from_millis(10)));
    assert!(!format!("{builder:?}").contains("secret"));
    let supervisor = builder.start().unwrap();

    let reply = |max| serde_json::json!({ "data": document(max) }).to_string();
    let (head, _) = peer.answer(200, &reply(9));
    assert!(head.contains("x-token: secret") && head.contains("Basic bWU6c2VjcmV0"), "{head}");
    assert!(events.message("change").contains("4 -> 9"));
    peer.answer(503, &reply(3));
    assert!(events.message("refused").contains("503"));
    peer.answer(200, &reply(8));
    assert!(events.message("change").contains("9 -> 8"));
    assert!(!supervisor.json().contains("secret"));
}
