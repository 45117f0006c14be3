#include "expect.hpp"

#include <poll.h>

using corepool::thread_pool;
using int_tasks = std::vector<std::function<int()>>;

namespace {

int sleep_until_interrupted() { return corepool::sleep_for(1h); }

int fibonacci(const thread_pool *pool, int n) {
    if (n < 2) {
        return n;
    }
    auto first = pool->submit(fibonacci, pool, n - 1),
         second = pool->submit(fibonacci, pool, n - 2);
    return first.get() + second.get();
}

} // namespace

TEST(a_timer_is_never_early_and_can_be_cancelled) {
    thread_pool pool(1);
    const std::int64_t start = now_ns();
    CHECK(pool.schedule(20ms, now_ns).get() - start >= 20 * MS);
    auto far = pool.schedule(1h, [] {});
    CHECK(far.state() == corepool::task_state::scheduled && far.delay() > 30min);
    CHECK(pool.cancel_waiting() == 1 && far.is_cancelled());
}

TEST(a_periodic_task_keeps_its_arguments_and_stops_on_an_exception_or_not) {
    latch reported{};
    thread_pool pool(sized(2, 4).on_error([&](const auto &) { latch_raise(&reported); }));
    const auto count = [](std::unique_ptr<int> &runs) {
        if (++*runs >= 3) {
            throw out_of_stock{*runs};
        }
    };
    auto stops = pool.schedule_at_fixed_rate(0s, 1ms, count, std::make_unique<int>(0));
    EQ(thrown_by<out_of_stock>([&] { stops.get(); }).item, 3);

    auto goes_on = pool.options()
                       .on_failure(corepool::on_failure::keep_going)
                       .schedule_with_fixed_delay(0s, 1ms, count, std::make_unique<int>(0));
    latch_await(&reported, 4);
    CHECK(goes_on.cancel());
}

TEST(skipping_leaves_out_the_runs_that_catching_up_makes) {
    for (const auto policy : {corepool::missed_runs::catch_up, corepool::missed_runs::skip}) {
        thread_pool pool(sized(1, 4).on_error([](const auto &) {}));
        const auto overrun = [runs = 0]() mutable {
            CHECK(runs++ == 0 ? corepool::sleep_for(20ms) : throw out_of_stock{});
        };
        pool.options().missed_runs(policy).schedule_at_fixed_rate(0s, 1ms, overrun).wait();
        EQ(pool.stats().missed_runs >= 20, policy == corepool::missed_runs::skip);
    }
}

TEST(deadlines_fail_the_future_with_their_own_status) {
    thread_pool pool(1);
    THROWS(pool.options().run_timeout(2ms).submit(sleep_until_interrupted).get(),
           COREPOOL_RUN_TIMEOUT);
    const occupant busy(pool);
    THROWS(pool.options().queue_timeout(2ms).submit([] {}).get(), COREPOOL_EXPIRED);
}

TEST(priority_goes_first_and_a_key_keeps_its_order) {
    std::string trail;
    const auto append = [&](char letter) { trail += letter; };
    thread_pool one(1);
    one.pause();
    one.execute(append, 'b');
    one.options().priority(1).execute(append, 'a');
    one.resume();
    CHECK(one.wait_idle() && trail == "ab");

    thread_pool many(4);
    gate stuck{};
    const auto account = many.options().key(7);
    account.execute(gate_pass, &stuck);
    for (const char letter : std::string("defgh")) {
        account.execute(append, letter);
    }
    many.options().key("another").submit(append, 'c').get();
    gate_open(&stuck);
    CHECK(many.wait_idle() && trail == "abcdefgh");
}

TEST(recursive_fibonacci_returns) {
    for (const int workers : {1, 3}) {
        const thread_pool pool(workers);
        EQ(pool.submit(fibonacci, &pool, 10).get(), 55);
    }
}

TEST(a_batch_gives_back_the_tasks_that_were_refused) {
    const auto make = [](int n) { return [owned = std::make_unique<int>(n)] { return *owned; }; };
    std::vector<decltype(make(0))> tasks;
    tasks.reserve(5);
    for (int n = 0; n < 5; ++n) {
        tasks.push_back(make(n));
    }
    thread_pool pool(sized(1, 3));
    pool.pause();
    auto first = pool.submit_all(std::move(tasks));
    CHECK(first.accepted == 3 && first.status == COREPOOL_REJECTED && first.futures.size() == 3);
    CHECK(first.refused.size() == 2 && first.refused[0]() == 3);
    pool.resume();
    EQ(first.futures[2].get(), 2);
    const auto second = pool.execute_all(std::move(first.refused));
    CHECK(second.accepted == 2 && second.status == COREPOOL_OK && second.refused.empty());
    CHECK(pool.wait_idle() && pool.stats().succeeded == 5);
}

TEST(invoke_all_gives_finished_futures_in_order) {
    thread_pool pool(2);
    const auto token = std::make_shared<int>(1);
    const int_tasks tasks{[token] { return *token; }, []() -> int { throw out_of_stock{2}; }};
    auto futures = pool.invoke_all(tasks);
    CHECK(futures[0].is_done() && futures[0].get() == 1 && token.use_count() == 2);
    EQ(thrown_by<out_of_stock>([&] { futures[1].get(); }).item, 2);
    CHECK(pool.invoke_all(int_tasks{sleep_until_interrupted}, 2ms)[0].is_cancelled());
    pool.shutdown();
    THROWS(pool.invoke_all(tasks), COREPOOL_SHUT_DOWN);
}

TEST(invoke_any_gives_the_first_success_or_every_error) {
    const thread_pool pool(2);
    EQ(pool.invoke_any(int_tasks{sleep_until_interrupted, [] { return 5; }}), 5);
    THROWS(pool.invoke_any(int_tasks{sleep_until_interrupted}, 2ms), COREPOOL_TIMEOUT);

    const auto fail = [](int item) { return [item]() -> int { throw out_of_stock{item}; }; };
    const auto all = thrown_by<corepool::all_failed>([&] {
        pool.invoke_any(int_tasks{fail(1), fail(2)});
    });
    EQ(all.errors.size(), 2);
    EQ(thrown_by<out_of_stock>([&] { std::rethrow_exception(all.errors[1]); }).item, 2);
}

TEST(a_loser_that_is_left_running_keeps_its_captures) {
    gate stuck{};
    const auto token = std::make_shared<int>(1);
    {
        const thread_pool pool(2);
        const auto loser = [&stuck, token] { return gate_pass(&stuck), *token; };
        const auto winner = [&] { return latch_await(&stuck.arrived, 1), 2; };
        EQ(pool.options().leave_running().invoke_any(int_tasks{loser, winner}), 2);
        EQ(token.use_count(), 3);
        gate_open(&stuck);
    }
    EQ(token.use_count(), 1);
}

TEST(a_completion_queue_yields_in_finishing_order) {
    const thread_pool pool(2);
    const corepool::completion_queue<std::string> done(pool);
    gate stuck{};
    done.add(pool.submit([&] { return gate_pass(&stuck), std::string("slow"); }));
    CHECK(!done.poll());
    done.add(pool.submit([] { return std::string("quick"); }));
    pollfd request{done.fd(), POLLIN, 0};
    CHECK(poll(&request, 1, -1) == 1 && done.outstanding() == 2);
    CHECK(done.poll()->get() == "quick");
    gate_open(&stuck);
    CHECK(done.take().get() == "slow" && done.outstanding() == 0);
}
