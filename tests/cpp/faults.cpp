// Lost wake-ups, wrong idle counts and a hostile operating system.
#include "adversity.h"
#include "expect.hpp"

#include <thread>

using corepool::thread_pool;

namespace {

constexpr int crew = 8;

corepool::config lean(int workers, std::int64_t queue_capacity = corepool::unbounded) {
    return sized(workers, queue_capacity).stack_size(SMALL_STACK);
}

corepool::config elastic(int workers, std::chrono::nanoseconds keep_alive) {
    return lean(workers).core_workers(0).growth(corepool::growth::eager).keep_alive(keep_alive);
}

// Returns only if the pool runs all of the tasks at once.
void hold_meeting(
    const thread_pool &pool, void (*on_arrival)() = [] {}) {
    latch arrivals{};
    for (int i = 0; i < crew; i++) {
        pool.execute([&] {
            on_arrival();
            latch_raise(&arrivals);
            latch_await(&arrivals, crew);
        });
    }
    CHECK(pool.wait_idle() && latch_count(&arrivals) == crew);
}

// The child ends in `exec`, since a leak checker would report all that it has to abandon.
int status_of_child_that_inherits(thread_pool &pool) {
    const auto use = [](void *inherited) {
        {
            const thread_pool mine = std::move(*static_cast<thread_pool *>(inherited));
            THROWS(mine.submit([] {}), COREPOOL_FORKED);
            THROWS(mine.wait_idle(), COREPOOL_FORKED);
        }
        OK(execlp("true", "true", nullptr));
    };
    return status_of_child(use, &pool);
}

} // namespace

TEST(tasks_that_wait_for_each_other_get_a_thread_each) {
    for (int round = 0; round < 20; round++) {
        const thread_pool pool(elastic(crew, 1h));
        pool.submit([] {}).get(); // The one idle worker must not be promised to two tasks.
        hold_meeting(pool);
        EQ(pool.stats().largest, crew);
    }
}

TEST(a_burst_wakes_every_sleeping_worker) {
    thread_pool pool(lean(crew));
    EQ(pool.prestart_all_core_workers(), crew);
    for (int round = 0; round < 40; round++) {
        nap(round % 4 * MS); // From workers that still spin to ones that are fast asleep.
        hold_meeting(pool);
    }
}

TEST(many_idle_workers_shut_down) {
    std::atomic<int> stopped{0};
    EQ(thread_pool(lean(200).on_worker_stop([&] { ++stopped; })).prestart_all_core_workers(), 200);
    EQ(stopped, 200);
}

TEST(thousands_of_pools_are_made_and_destroyed) {
    const auto runs = std::make_shared<int>();
    for (int cycle = 1; cycle <= 2000; cycle++) {
        thread_pool(lean(1)).execute([runs] { ++*runs; });
        CHECK(*runs == cycle && runs.use_count() == 1);
    }
}

TEST(a_submit_that_races_a_retiring_worker_is_served) {
    const thread_pool pool(elastic(1, 100us));
    for (int i = 0; i < 500; i++) {
        EQ(pool.submit([i] { return i; }).get(), i);
        nap(i % 25 * MS / 100);
    }
    EVENTUALLY(pool.stats().workers == 0);
}

TEST(the_destructor_joins_the_threads_that_have_retired) {
    static std::atomic<int> departed{0};
    struct slow_to_depart {
        ~slow_to_depart() {
            nap(20 * MS);
            ++departed;
        }
    };
    {
        const thread_pool pool(elastic(crew, 0s));
        hold_meeting(pool, [] { thread_local const slow_to_depart guest; });
        EVENTUALLY(pool.stats().workers == 0);
    }
    EQ(departed, crew);
}

TEST(when_the_os_refuses_a_thread_submit_throws_and_the_pool_recovers) {
    const thread_pool pool(sized(4, 4).stack_size(HUGE_STACK));
    const auto runs = std::make_shared<int>();
    leave_no_room_for_a_huge_stack();
    THROWS(pool.submit([runs] { ++*runs; }), COREPOOL_NO_WORKER);
    CHECK(pool.stats().workers == 0 && runs.use_count() == 1);
    limit_address_space(RLIM_INFINITY);
    EQ(pool.submit([runs] { return ++*runs; }).get(), 1);
}

TEST(workers_block_asynchronous_signals_unless_told_not_to) {
    const auto is_blocked = [](int number) {
        sigset_t mask;
        OK(pthread_sigmask(SIG_BLOCK, nullptr, &mask));
        return sigismember(&mask, number) == 1;
    };
    const thread_pool deaf(1), open(lean(1).block_signals(false));
    CHECK(deaf.submit(is_blocked, SIGUSR1).get() && !deaf.submit(is_blocked, SIGSEGV).get());
    CHECK(!open.submit(is_blocked, SIGUSR1).get() && !is_blocked(SIGUSR1));
}

TEST(a_signal_storm_cuts_no_wait_short_and_loses_no_task) {
    const thread_pool pool(lean(1).block_signals(false));
    storm weather{};
    storm_start(&weather, pool.submit([] { return pthread_self(); }).get());
    for (int round = 0; round < 5 || latch_count(&weather.sent) < 300; round++) {
        const std::int64_t start = now_ns();
        CHECK(!pool.await_termination(5ms) && now_ns() - start >= 5 * MS);
        CHECK(pool.schedule(5ms, now_ns).get() - start >= 10 * MS);
    }
    storm_stop(&weather);
}

TEST(in_a_forked_child_the_old_pool_throws_and_can_be_destroyed) {
    thread_pool pool(1);
    const occupant busy(pool);
    EQ(status_of_child_that_inherits(pool), 0);
}

// The sanitizers' own allocators can be left locked in the child of a busy process.
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
TEST(a_fork_under_load_or_inside_a_task_harms_neither_side) {
    thread_pool pool(2);
    std::atomic<bool> enough{false};
    std::thread churner([&] {
        for (int i = 0; !enough; i++) {
            EQ(pool.submit([i] { return i; }).get(), i);
        }
    });
    for (int i = 0; i < 3; i++) {
        EQ(status_of_child_that_inherits(pool), 0);
        EQ(pool.submit([&] { return status_of_child_that_inherits(pool); }).get(), 0);
    }
    enough = true;
    churner.join();
}
#endif
