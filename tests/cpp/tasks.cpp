#include "expect.hpp"

#include <array>
#include <limits>

static_assert(!std::is_copy_constructible_v<corepool::thread_pool>);
static_assert(!std::is_copy_constructible_v<corepool::future<int>>);
static_assert(!std::is_copy_constructible_v<corepool::completion_queue<int>>);
static_assert(std::is_nothrow_move_assignable_v<corepool::thread_pool>);
static_assert(sizeof(corepool::future<std::string>) == sizeof(void *));

namespace {

struct account {
    int balance;
    int deposit(int amount) { return balance += amount; }
};

struct no_default {
    explicit no_default(short given) : value(given) {}
    const short value;
};

int subtract(int a, int b) { return a - b; }

} // namespace

TEST(results_of_every_kind_come_back_typed) {
    corepool::thread_pool pool(4);
    int local = 0;
    EQ(pool.submit([] { return 42; }).get(), 42);
    EQ(pool.submit([] { return 0; }).get(), 0);
    CHECK(pool.submit([] { return 2.5; }).get() == 2.5);
    EQ(pool.submit([] { return no_default(7); }).get().value, 7);
    CHECK(pool.submit([] { return std::string(100, 'x'); }).get() == std::string(100, 'x'));
    EQ(*pool.submit([] { return std::make_unique<int>(9); }).get(), 9);
    CHECK(&pool.submit([&]() -> const int & { return local; }).get() == &local);
    pool.submit([&] { local = 5; }).get();
    EQ(local, 5);
}

TEST(any_callable_takes_any_arguments) {
    corepool::thread_pool pool(2);
    account savings{10};
    EQ(pool.submit(subtract, 5, 3).get(), 2);
    EQ(pool.submit(&account::deposit, &savings, 5).get(), 15);
    pool.submit([](account &it) { it.balance = 1; }, std::ref(savings)).get();
    EQ(savings.balance, 1);
    EQ(pool.submit([n = 1]() mutable { return ++n; }).get(), 2);
    EQ(pool.submit([big = std::array<int, 64>{3}] { return big[0]; }).get(), 3);
    EQ(pool.submit(std::function<int()>([] { return 8; })).get(), 8);

    auto add = [owned = std::make_unique<int>(1)](std::unique_ptr<int> other,
                                                  const std::string &text) {
        return *owned + *other + std::stoi(text);
    };
    EQ(pool.submit(std::move(add), std::make_unique<int>(2), "3").get(), 6);
    std::packaged_task<int()> packaged([] { return 4; });
    auto standard = packaged.get_future();
    pool.execute(std::move(packaged));
    EQ(standard.get(), 4);
}

TEST(an_exception_comes_out_of_get_with_its_own_type) {
    corepool::thread_pool pool(1);
    auto failed = pool.submit([]() -> std::string { throw out_of_stock{7}; });
    EQ(thrown_by<out_of_stock>([&] { failed.get(); }).item, 7);
    CHECK(!failed.valid());
    THROWS(failed.get(), COREPOOL_INVALID_ARGUMENT);
    EQ(pool.stats().failed, 1);
    EQ(pool.submit([] { return 1; }).get(), 1);
}

TEST(an_exception_that_nobody_reads_reaches_the_error_handler) {
    std::vector<std::string> messages;
    std::exception_ptr last;
    auto pool =
        corepool::thread_pool::single(corepool::config().on_error([&](const auto &incident) {
            messages.push_back(incident.message);
            last = incident.exception;
        }));
    pool.execute([] { throw std::range_error("too far"); });
    auto unread = pool.submit([] { throw out_of_stock{3}; });
    CHECK(unread.wait_for(1h) == std::future_status::ready);
    EQ(unread.wait(), COREPOOL_TASK_FAILED);
    EQ(messages.size(), 1);
    CONTAINS(messages[0].c_str(), "too far");
    unread = {};
    EQ(thrown_by<out_of_stock>([&] { std::rethrow_exception(last); }).item, 3);
    pool.submit([] {}).on_done([](corepool::status) { throw out_of_stock{4}; });
    CHECK(pool.close().terminated);
    EQ(thrown_by<out_of_stock>([&] { std::rethrow_exception(last); }).item, 4);
}

TEST(captures_and_unread_results_are_destroyed_as_the_task_ends) {
    corepool::thread_pool pool(1);
    auto token = std::make_shared<int>();
    auto done = pool.submit([token] { return token; });
    done.wait();
    EQ(token.use_count(), 2);
    done = {};
    EQ(token.use_count(), 1);

    const occupant busy(pool);
    auto cancelled = pool.options().name("idle").user_data(&pool).submit([token] {});
    CHECK(cancelled.state() == corepool::task_state::queued && token.use_count() == 2);
    CHECK(cancelled.name() == "idle" && cancelled.user_data() == &pool);
    CHECK(cancelled.handle().cancel() && cancelled.is_cancelled() && token.use_count() == 1);
    THROWS(cancelled.get(), COREPOOL_CANCELLED);
}

TEST(a_wait_that_runs_out_leaves_the_future_valid) {
    corepool::thread_pool pool(1);
    pool.pause();
    auto later = pool.submit([] { return 3; });
    CHECK(later.wait_for(1ms) == std::future_status::timeout && !later.is_done());
    CHECK(later.wait_for(-1s) == std::future_status::timeout && !later.wait_left(0s));
    CHECK(later.wait_until(std::chrono::steady_clock::now() + 1ms) == std::future_status::timeout);
    THROWS(later.get(0.001s), COREPOOL_TIMEOUT);
    pool.resume();
    CHECK(later.wait_until(std::chrono::system_clock::time_point::max()) ==
          std::future_status::ready);
    EQ(later.get(), 3);
}

TEST(durations_round_up_and_saturate) {
    using corepool::duration;
    EQ(duration(1500us).nanoseconds(), 1500000);
    EQ(duration(std::chrono::duration<int, std::pico>(1)).nanoseconds(), 1);
    EQ(duration(std::chrono::hours::max()).nanoseconds(), COREPOOL_FOREVER);
    CHECK(duration(std::chrono::hours::min()).nanoseconds() < 0);
    const std::chrono::duration<double> nan(std::numeric_limits<double>::quiet_NaN());
    THROWS(duration(nan), COREPOOL_INVALID_ARGUMENT);
}

TEST(cancel_with_interrupt_wakes_the_tasks_sleep) {
    corepool::thread_pool pool(1);
    latch started{}, left{};
    auto sleeper = pool.submit([&] {
        latch_raise(&started);
        CHECK(!corepool::sleep_for(1h) && corepool::interrupted());
    });
    sleeper.on_left([&left, wanted = std::make_unique<int>(COREPOOL_CANCELLED)](auto outcome) {
        EQ(outcome, *wanted);
        latch_raise(&left);
    });
    latch_await(&started, 1);
    CHECK(!sleeper.cancel() && sleeper.cancel(true));
    latch_await(&left, 1);
    CHECK(corepool::sleep_for(1us));
}

TEST(a_refused_task_comes_back_in_the_exception) {
    corepool::thread_pool pool(sized(1, 0));
    const occupant busy(pool);
    int sum = 0;
    const auto add = [&](std::unique_ptr<int> amount) { sum += *amount; };
    auto refusal =
        thrown_by<corepool::rejected>([&] { pool.execute(add, std::make_unique<int>(4)); });
    CHECK(refusal.status() == COREPOOL_REJECTED && sum == 0);
    CONTAINS(refusal.what(), "saturated");
    refusal.task();
    thrown_by<corepool::rejected>([&] {
        static_cast<void>(pool.submit([&] { sum += 1; }));
    }).task();
    EQ(sum, 5);

    EQ(pool.try_execute(add, std::make_unique<int>(1)), COREPOOL_REJECTED);
    OK(pool.options().rejection(corepool::rejection::caller_runs).try_execute([&] { sum = 9; }));
    EQ(sum, 9);
    pool.shutdown();
    THROWS(pool.schedule(1s, add, std::make_unique<int>(1)), COREPOOL_SHUT_DOWN);
}

TEST(a_non_blocking_submitter_is_told_when_there_is_room) {
    corepool::thread_pool pool(sized(1, 0).rejection(corepool::rejection::block));
    latch room{};
    {
        const occupant busy(pool);
        auto impatient = pool.options().rejection(corepool::rejection::block).block_timeout(1ms);
        EQ(impatient.try_execute([] {}), COREPOOL_REJECTED);
        EQ(pool.options().non_blocking().try_execute([] {}), COREPOOL_WOULD_BLOCK);
        pool.on_room([&] { latch_raise(&room); });
        EQ(latch_count(&room), 0);
    }
    latch_await(&room, 1);
}
