use std::io::Write;

use crate::support::{connect, pool, request, watching};

#[test]
fn it_is_read_only_and_refuses_a_foreign_host() {
    let pool = pool("a\"b\\");
    let supervisor = watching(&pool).0.listen("0").start().unwrap();
    assert!(supervisor.url().unwrap().starts_with("http://127.0.0.1:"));
    pool.submit(|| ()).unwrap().get().unwrap();
    pool.wait_idle(None).unwrap();
    for (line, host, expected) in [
        ("GET /metrics", "localhost:1", r#"executor_completed_tasks_total{name="a\"b\\"} 1"#),
        ("GET /metrics", "[::1]", r#"executor_seconds_bucket{name="a\"b\\",le="+Inf"} 1"#),
        ("GET /status.json", "127.0.0.1", r#""succeeded":1"#),
        ("GET /", "localhost", "<!doctype html>"),
        ("GET /", "localhost.example.com", "403 Forbidden"),
        ("POST /", "localhost", "405 Method"),
        ("GET /other", "localhost", "404 Not Found"),
        ("?", "localhost", "400 Bad Request"),
    ] {
        let response = request(&supervisor, line, host);
        assert!(response.contains(expected), "{response}");
    }
}

#[test]
fn stalled_clients_starve_nobody() {
    let supervisor = watching(&pool("p")).0.listen("0").start().unwrap();
    let mut stalled: Vec<_> = (0..200).map(|_| connect(&supervisor)).collect();
    stalled[199].write_all(b"GET / HT").unwrap();
    assert!(request(&supervisor, "GET /metrics", "localhost").contains("200 OK"));
    // It was served while that one was still waiting, not after it was thrown out.
    stalled[199].write_all(b"TP/1.1\r\n\r\n").unwrap();
    assert_eq!(stalled[199].peek(&mut [0]).unwrap(), 1);
}

#[test]
fn a_taken_port_is_an_error_but_a_range_moves_on() {
    let first = watching(&pool("p")).0.listen("0").start().unwrap();
    let port = connect(&first).peer_addr().unwrap().port();
    let error = watching(&pool("p")).0.listen(port.to_string()).start().unwrap_err();
    assert!(error.to_string().contains("range of ports"), "{error}");
    let second = watching(&pool("p")).0.listen(format!("{port}-{}", port + 50)).start().unwrap();
    assert!(connect(&second).peer_addr().unwrap().port() > port);
}
