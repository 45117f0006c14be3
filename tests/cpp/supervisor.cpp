#include "expect.hpp"
#include "peers.h"

#include <unistd.h>

using corepool::supervisor;
using corepool::supervisor_config;
using corepool::thread_pool;

static supervisor_config quiet() {
    return supervisor_config().sample_interval(10ms).log([](auto, auto) {});
}

TEST(supervisor_applies_a_document_or_throws_its_fault) {
    const thread_pool orders(sized(2, 8).name("orders")), mail(sized(2, 8).name("mail"));
    supervisor watcher({orders}, quiet().listen("0"));
    const auto change =
        watcher.apply("pools: {orders: {max_workers: 7}, mail: {max_workers: 3}}", "yaml");
    CHECK(change.kind == corepool::event_kind::change && change.warnings.size() == 1);
    const auto &last = change.changes.back();
    CHECK(last.pool == "orders" && last.key == "max_workers");
    CHECK(last.old_value == "2" && last.new_value == "7");
    watcher.add_pool(mail);
    EQ(mail.config().max_workers, 3);

    const auto bad = thrown_by<corepool::bad_document>([&] { watcher.apply("\ndefaults.x = 1"); });
    CHECK(bad.refusal().line == 2 && bad.refusal().key == "defaults.x");
    CONTAINS(bad.what(), bad.refusal().cause.c_str());
    THROWS(watcher.apply("", "ini"), COREPOOL_INVALID_ARGUMENT);

    CONTAINS(watcher.prometheus().c_str(), "executor_pool_max_threads{name=\"orders\"} 7");
    CONTAINS(watcher.json().c_str(), "\"name\":\"mail\"");
    CONTAINS(http_get(watcher.url().c_str(), "/metrics"), "executor_pool_max_threads");
    CHECK(watcher.remove_pool("orders") && !watcher.remove_pool("orders"));
    CHECK(watcher.pools() == std::vector<std::string>{"mail"});

    EVENTUALLY(watcher.close());
    CHECK(watcher.url().empty());
    THROWS(watcher.add_pool(orders), COREPOOL_SHUT_DOWN);
    const thread_pool next(sized(1, 8).name("orders"));
    EQ(watcher.successor({next, mail}).pools().size(), 2);
    EQ(next.config().max_workers, 7);
}

TEST(supervisor_follows_a_file_or_a_url) {
    const thread_pool pool(sized(2, 8));
    const document file = document_new("defaults: {max_workers: 5}");
    EQ(supervisor({pool}, quiet().source(file.path).format("yaml")).pools().size(), 1);
    EQ(pool.config().max_workers, 5);
    unlink(file.path);
    THROWS(supervisor({}, quiet().source(file.path).format("yaml")), COREPOOL_BAD_DOCUMENT);
    THROWS(quiet().source(std::string("a\0b", 3)), COREPOOL_INVALID_ARGUMENT);

    static peer server;
    peer_start(&server, R"({"data": "defaults.max_workers = 6"})");
    const std::string place = std::string(server.address) + "/pools.toml";
    const auto refusal = [&](supervisor_config &settings) {
        settings.source("https://" + place);
        return thrown_by<corepool::error>([&] { supervisor({}, settings); });
    };
    CONTAINS(refusal(quiet().ca_file("no-ca.pem")).what(), "no-ca.pem");
    CONTAINS(refusal(quiet().client_certificate("no-me.pem", "k")).what(), "no-me.pem");
    CONTAINS(refusal(quiet().poll_interval(1ns)).what(), "interval");
    const supervisor polling(
        {pool}, quiet().source("http://" + place).json_pointer("/data").header("x-token", "abc"));
    CONTAINS(peer_request(&server), "x-token: abc");
    EVENTUALLY(pool.config().max_workers == 6);
}

TEST(supervisor_delivers_alarms_and_logs_what_a_callback_throws) {
    static peer receiver;
    peer_start(&receiver, "");
    const auto hook = corepool::webhook(std::string("http://") + receiver.address)
                          .body_template("slack")
                          .header("x-token", "abc");
    static latch alarms, events, errors;
    const auto captured = std::make_shared<int>();
    const thread_pool pool(sized(2, 8).name("orders"));
    auto settings = quiet().webhook(hook);
    settings.on_alarm([captured](const corepool::alarm &it) {
        CHECK(it.pool == "orders" && it.kind == corepool::alarm_kind::slow_task);
        CHECK(std::chrono::abs(std::chrono::system_clock::now() - it.since) < 1h);
        latch_raise(&alarms);
        throw std::runtime_error("pager is down");
    });
    settings.on_event([](const corepool::event &it) {
        if (it.alarm) {
            latch_raise(&events);
            throw out_of_stock{1};
        }
    });
    settings.log([](corepool::level weight, std::string_view line) {
        if (weight == corepool::level::error) {
            CONTAINS(std::string(line).c_str(),
                     latch_raise(&errors) % 2 ? "pager is down" : "no std::exception");
        }
    });
    {
        supervisor watcher({pool}, std::exchange(settings, {}));
        watcher.apply("defaults.alarms.slow_task.threshold = 0.02");
        const occupant stuck(pool);
        latch_await(&errors, 2);
        CHECK(latch_count(&alarms) > 0 && latch_count(&events) > 0);
        CHECK(watcher.alarms().at(0).threshold == 0.02);
        CONTAINS(peer_request(&receiver), "\"mrkdwn\":false");
        CONTAINS(receiver.request, "x-token: abc");
    }
    EVENTUALLY(captured.use_count() == 1);
}

TEST(supervisor_gives_advice_that_a_pool_can_take) {
    gate stuck{};
    thread_pool pool(sized(4, 1000).core_workers(1));
    const supervisor watcher({pool}, quiet());
    for (int task = 0; task < 20; task++) {
        pool.execute(gate_pass, &stuck);
    }
    std::vector<corepool::advice> all;
    EVENTUALLY(!(all = watcher.advice()).empty() &&
               all[0].diagnosis == corepool::diagnosis::never_grows);
    pool.reconfigure(all[0].suggested);
    latch_await(&stuck.arrived, 4);
    gate_open(&stuck);
}

TEST(sizing_gives_configs_to_add_to) {
    namespace sizing = corepool::sizing;
    const auto cpus = thread_pool().config().max_workers;
    EQ(thread_pool(sizing::cpu_bound().name("hash")).config().max_workers, cpus + 1);
    EQ(thread_pool(sizing::io_bound()).config().core_workers, 2 * cpus);
    auto load = sizing::load(100, 100ms).peak(1000, 1s);
    const corepool_config got = thread_pool(load.size()).config();
    CHECK(got.core_workers == 10 && got.queue_capacity == 200 && got.max_workers == 80);
    EQ(thread_pool(load.downstream_limit(30).size()).config().max_workers, 30);
    THROWS(sizing::load(-1, 1s).size(), COREPOOL_INVALID_ARGUMENT);
}
