#include "expect.hpp"

#include <thread>

using corepool::config;
using corepool::thread_pool;

TEST(every_setting_reaches_the_pool) {
    thread_pool pool(config().name("orders").thread_name_prefix("o-").stack_size(1 << 21));
    pool.reconfigure(sized(5, corepool::unbounded)
                         .core_workers(2)
                         .growth(corepool::growth::eager)
                         .rejection(corepool::rejection::block)
                         .block_timeout(1s)
                         .keep_alive(2s)
                         .queue_timeout(3min)
                         .run_timeout(4min)
                         .max_timers(6)
                         .allow_core_timeout(true)
                         .run_delayed_after_shutdown(false)
                         .continue_periodic_after_shutdown(true));
    const corepool_config got = pool.config();
    CHECK(got.max_workers == 5 && got.core_workers == 2 &&
          got.queue_capacity == COREPOOL_UNBOUNDED);
    CHECK(got.growth == COREPOOL_GROWTH_EAGER && got.rejection == COREPOOL_REJECTION_BLOCK);
    CHECK(got.block_timeout == 1000 * MS && got.keep_alive == 2000 * MS && got.max_timers == 6);
    CHECK(got.queue_timeout == 180000 * MS && got.run_timeout == 240000 * MS);
    CHECK(got.allow_core_timeout && got.continue_periodic_after_shutdown);
    CHECK(!got.run_delayed_after_shutdown && pool.name() == "orders");

    const auto running =
        pool.options().name("look").submit([&] { return pool.running_tasks(); }).get();
    CHECK(running.size() == 1 && running[0].name == "look" && running[0].worker == "o-1");
}

TEST(a_bad_setting_throws_with_its_name) {
    const auto bad = thrown_by<corepool::error>([] { thread_pool(config().keep_alive(-1ns)); });
    CONTAINS(bad.what(), "keep_alive -1");
    THROWS(thread_pool(0), COREPOOL_INVALID_ARGUMENT);
    THROWS(config().name(std::string("a\0b", 3)), COREPOOL_INVALID_ARGUMENT);
    THROWS(thread_pool().reconfigure(config().block_signals(false)), COREPOOL_INVALID_ARGUMENT);
    THROWS(thread_pool::single_scheduled().reconfigure(sized(2, 1)), COREPOOL_INVALID_ARGUMENT);
}

TEST(presets_and_prestart) {
    EQ(thread_pool::cached().config().queue_capacity, 0);
    EQ(thread_pool::scheduled(0).config().core_workers, 0);
    auto pool = thread_pool::fixed(3, config().queue_capacity(9));
    CHECK(pool.prestart_core_worker() && pool.prestart_all_core_workers() == 2);
    CHECK(pool.stats().workers == 3 && pool.stats().queue_capacity == 9);
}

TEST(the_destructor_waits_and_tasks_may_use_the_pool_meanwhile) {
    bool was_refused = false;
    {
        thread_pool first(1), pool(1);
        pool = std::move(first);
        // NOLINTNEXTLINE(bugprone-use-after-move): that is what is tested.
        THROWS(first.execute([] {}), COREPOOL_INVALID_ARGUMENT);
        pool.execute([&] {
            EVENTUALLY(pool.is_shutdown());
            was_refused = pool.try_execute([] {}) == COREPOOL_SHUT_DOWN;
        });
    }
    CHECK(was_refused);
}

TEST(a_task_may_hold_the_last_reference_to_its_pool) {
    static latch gone;
    static gate stuck;
    {
        const std::shared_ptr<latch> notifier(&gone, latch_raise);
        auto pool = std::make_shared<thread_pool>(sized(1, 4).on_terminated([notifier] {}));
        pool->execute([pool] { gate_pass(&stuck); });
    }
    gate_open(&stuck);
    latch_await(&gone, 1);
}

TEST(close_hands_back_tasks_that_can_still_run) {
    thread_pool pool(1);
    std::string trail;
    const auto token = std::make_shared<int>();
    {
        const occupant busy(pool);
        pool.options().name("first").execute([&] { trail += 'a'; });
        auto second = pool.submit([&](const std::string &text) { return trail += text; }, "b");
        pool.schedule(1h, [token] {});
        CHECK(!pool.wait_idle(1ms) && pool.state() == corepool::state::running);

        const corepool::closed closed = pool.close(1ms);
        const auto &unstarted = closed.unstarted;
        CHECK(!closed.terminated && unstarted.size() == 3 && pool.is_terminating());
        CHECK(pool.state() == corepool::state::stop && !pool.await_termination(0s));
        THROWS(second.get(), COREPOOL_HANDED_BACK);
        CONTAINS(unstarted[0].info().name, "first");
        for (const auto &task : unstarted) {
            if (task.info().kind == COREPOOL_KIND_IMMEDIATE) {
                task();
            }
        }
        THROWS(unstarted[0](), COREPOOL_TAKEN);
        THROWS(unstarted[3].info(), COREPOOL_INVALID_ARGUMENT);
        CHECK(trail == "ab" && token.use_count() == 2 && pool.shutdown_now().empty());
    }
    CHECK(pool.await_termination() && pool.is_terminated() && token.use_count() == 1);
}

TEST(a_handed_back_task_throws_its_own_exception) {
    thread_pool pool(1);
    pool.pause();
    pool.execute([] { throw out_of_stock{6}; });
    const auto unstarted = pool.shutdown_now();
    EQ(thrown_by<out_of_stock>(unstarted[0]).item, 6);
}

TEST(hooks_see_exceptions_and_may_throw_their_own) {
    std::string trail;
    const auto mark = [&](char letter) { return [&trail, letter] { trail += letter; }; };
    const auto before = [](const corepool::task_info &task) {
        if (task.name) {
            throw out_of_stock{1};
        }
    };
    const auto after = [&](const auto &, corepool::status outcome, const auto &thrown) {
        trail += outcome == COREPOOL_TASK_FAILED && thrown ? '!' : ',';
    };
    {
        const thread_pool pool(sized(1, 4)
                                   .on_worker_start(mark('['))
                                   .on_worker_stop(mark(']'))
                                   .on_terminated(mark('.'))
                                   .before_task(before)
                                   .after_task(after));
        pool.execute(mark('a'));
        auto vetoed = pool.options().name("vetoed").submit(mark('b'));
        EQ(thrown_by<out_of_stock>([&] { vetoed.get(); }).item, 1);
    }
    CHECK(trail == "[a,!].");
}

TEST(a_rejection_callback_gives_a_verdict_or_throws) {
    thread_pool pool(
        sized(1, 0).rejection([](const corepool::task_info &task, corepool::cause why) {
            CHECK(why == corepool::cause::saturated);
            return task.name ? throw std::logic_error(task.name) : corepool::rejection::discard;
        }));
    const occupant busy(pool);
    EQ(pool.try_execute([] {}), COREPOOL_DISCARDED);
    THROWS(pool.options().name("undecided").execute([] {}), COREPOOL_CALLBACK_FAILED);
    CONTAINS(corepool_last_error(), "undecided");
}

TEST(a_thread_factory_starts_std_threads_or_throws) {
    std::thread thread;
    {
        const thread_pool pool(sized(1, 4).name("own").thread_factory([&](corepool::worker worker) {
            if (worker.number() == 1) {
                throw std::runtime_error("over quota");
            }
            CHECK(worker.name() == "own-thread-2" && worker.stack_size() == 8 << 20);
            thread = std::thread(worker);
        }));
        EQ(pool.try_execute([] {}), COREPOOL_NO_WORKER);
        CONTAINS(corepool_last_error(), "over quota");
        const auto id = pool.submit([] { return std::this_thread::get_id(); }).get();
        CHECK(id == thread.get_id());
    }
    thread.join();
}
