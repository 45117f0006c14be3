// corepool's shared library, through the C API and through the C++ header.
#include <array>
#include <bit>
#include <corepool.hpp>
#include <cstring>
#include <malloc.h>
#include <utility>

#include "harness.hpp"

using bench::Request;
using bench::require;
using namespace std::chrono_literals;

namespace {

constexpr std::size_t keys = 64, priorities = 8;
// Successive multiples of this, in milliseconds, fall all over the hour.
constexpr std::size_t scatter = 2'224'921;

void ok(corepool_status status) {
    if (status != COREPOOL_OK)
        require(false, corepool_last_error());
}

corepool::thread_pool make_pool(const Request &request) {
    const std::map<std::string, corepool::rejection> policies = {
        {"block", corepool::rejection::block},
        {"hand-off", corepool::rejection::block},
        {"abort", corepool::rejection::abort},
        {"caller-runs", corepool::rejection::caller_runs},
        {"discard", corepool::rejection::discard},
        {"discard-oldest", corepool::rejection::discard_oldest}};
    corepool::config config;
    if (const auto policy = policies.find(request.workload); policy != policies.end()) {
        config.rejection(policy->second);
        config.queue_capacity(request.workload == "hand-off" ? 0 : bench::bounded_capacity);
    }
    if (request.workload == "queue-timeout")
        config.queue_timeout(1h);
    if (request.workload == "run-timeout")
        config.run_timeout(1h);
    auto pool = corepool::thread_pool::fixed(request.workers, config);
    pool.prestart_all_core_workers();
    return pool;
}

// The pool is made through C++, which is not timed. Every timed call is the C API's.
struct ThroughC {
    struct Future {
        std::size_t get() const {
            void *result = nullptr;
            ok(corepool_future_get(handle, COREPOOL_FOREVER, &result));
            corepool_future_free(handle);
            return reinterpret_cast<std::size_t>(result);
        }

        bool cancel() const {
            const bool cancelled = corepool_future_cancel(handle, false);
            corepool_future_free(handle);
            return cancelled;
        }

        corepool_future *handle = nullptr;
    };

    explicit ThroughC(const Request &request) : pool(make_pool(request)) {}

    template <class F> void execute(F task) {
        static_assert(sizeof task <= sizeof(void *));
        void *captures = nullptr;
        if (!std::is_empty_v<F>)
            std::memcpy(&captures, &task, sizeof task);
        const auto run = [](void *arg) {
            std::array<char, sizeof(F)> bytes;
            std::memcpy(bytes.data(), &arg, sizeof(F));
            std::bit_cast<F>(bytes)();
        };
        ok(corepool_execute(raw, run, captures));
    }

    Future submit(std::size_t value) {
        const auto call = [](void *arg, void **result) { return bench::task(), *result = arg, 0; };
        Future future;
        ok(corepool_submit(raw, call, reinterpret_cast<void *>(value), &future.handle));
        return future;
    }

    Future schedule(std::chrono::nanoseconds delay, corepool_call_fn call = nothing) {
        Future future;
        ok(corepool_schedule(raw, delay.count(), call, nullptr, nullptr, &future.handle));
        return future;
    }

    std::int64_t time_of_start(std::chrono::nanoseconds delay) {
        const auto call = [](void *, void **result) {
            return *result = reinterpret_cast<void *>(bench::nanos(CLOCK_MONOTONIC)), 0;
        };
        return schedule(delay, call).get();
    }

    bool try_execute() {
        return corepool_execute(
                   raw, [](void *) {}, nullptr) == COREPOOL_OK;
    }

    void execute_with(std::int32_t priority, const std::uint64_t *key) {
        corepool_options options;
        corepool_options_init(&options, sizeof options);
        options.priority = priority;
        if (key)
            options.key = key, options.key_size = sizeof *key;
        ok(corepool_execute_call(raw, nothing, nullptr, &options));
    }

    void submit_with_callback() {
        const Future future = submit(0);
        const auto callback = [](void *, corepool_future *, corepool_status) { return 0; };
        ok(corepool_future_on_done(future.handle, callback, nullptr));
        corepool_future_free(future.handle);
    }

    void execute_all(std::size_t count) {
        const std::vector<corepool_task> tasks(count, {nothing, nullptr});
        ok(corepool_execute_all(raw, tasks.data(), count, nullptr, &count));
    }

    void invoke_all(std::size_t count) {
        const std::vector<corepool_task> tasks(count, {nothing, nullptr});
        ok(corepool_invoke_all(raw, tasks.data(), count, nullptr, COREPOOL_FOREVER, nullptr));
    }

    void collect(std::size_t count) {
        corepool_completions *done = nullptr;
        ok(corepool_completions_new(raw, &done));
        for (std::size_t n = 0; n < count; ++n)
            ok(corepool_completions_add(done, submit(n).handle));
        for (Future future; count-- > 0; future.get()) {
            ok(corepool_completions_take(done, COREPOOL_FOREVER, &future.handle));
        }
        corepool_completions_free(done);
    }

    void set_capacity(std::int64_t capacity) {
        corepool_config changes;
        corepool_config_init(&changes, sizeof changes);
        changes.queue_capacity = capacity;
        ok(corepool_reconfigure(raw, &changes));
    }

    std::size_t workers() {
        corepool_stats stats;
        ok(corepool_get_stats(raw, &stats, sizeof stats));
        return stats.workers;
    }

    static void use_once(std::size_t workers) {
        corepool_pool *made = nullptr;
        ok(corepool_new_fixed(workers, nullptr, &made));
        ok(corepool_execute(
            made, [](void *) {}, nullptr));
        corepool_free(made);
    }

    static bool scrape_shows(const corepool::supervisor &supervisor, const char *text) {
        char *page = nullptr;
        ok(corepool_supervisor_prometheus(supervisor.native_handle(), &page));
        const bool shows = std::strstr(page, text);
        corepool_supervisor_text_free(page);
        return shows;
    }

    static int nothing(void *, void **) { return 0; }

    corepool::thread_pool pool;
    corepool_pool *raw = pool.native_handle();
};

struct ThroughCpp {
    static constexpr auto nothing = [] {};
    using Nothings = std::vector<std::remove_const_t<decltype(nothing)>>;

    explicit ThroughCpp(const Request &request) : pool(make_pool(request)) {}

    template <class F> void execute(F task) { pool.execute(task); }

    auto submit(std::size_t value) {
        return pool.submit([value] { return bench::task(), value; });
    }

    auto schedule(std::chrono::nanoseconds delay) { return pool.schedule(delay, nothing); }

    std::int64_t time_of_start(std::chrono::nanoseconds delay) {
        return pool.schedule(delay, [] { return bench::nanos(CLOCK_MONOTONIC); }).get();
    }

    bool try_execute() { return pool.try_execute(nothing) == COREPOOL_OK; }

    void execute_with(std::int32_t priority, const std::uint64_t *key) {
        auto options = pool.options();
        (key ? options.key(*key) : options).priority(priority).execute(nothing);
    }

    void submit_with_callback() {
        submit(0).on_done([](auto &&...) {});
    }
    void execute_all(std::size_t count) { static_cast<void>(pool.execute_all(Nothings(count))); }
    void invoke_all(std::size_t count) { pool.invoke_all(Nothings(count)); }

    void collect(std::size_t count) {
        corepool::completion_queue<std::size_t> done(pool);
        for (std::size_t n = 0; n < count; ++n)
            done.add(submit(n));
        while (count-- > 0)
            done.take().get();
    }

    void set_capacity(std::int64_t capacity) {
        pool.reconfigure(corepool::config().queue_capacity(capacity));
    }
    std::size_t workers() { return pool.stats().workers; }
    static void use_once(std::size_t workers) { corepool::thread_pool(workers).execute(nothing); }
    static bool scrape_shows(const corepool::supervisor &supervisor, const char *text) {
        return supervisor.prometheus().find(text) != std::string::npos;
    }

    corepool::thread_pool pool;
};

// Answers with the median and the 99th percentile in place of the two times.
template <class Api> void lateness(const Request &request) {
    Api api(request);
    std::vector<std::int64_t> all(request.tasks);
    for (auto &late : all) {
        const auto due = bench::nanos(CLOCK_MONOTONIC) + 1'000'000;
        late = api.time_of_start(1ms) - due;
    }
    std::sort(all.begin(), all.end());
    std::cout << all[all.size() / 2] << ' ' << all[all.size() * 99 / 100] << std::endl;
}

// One scrape of so many pools, each of which has run a task.
template <class Api> void scrape(std::size_t count) {
    std::vector<corepool::thread_pool> pools;
    std::string name;
    while (pools.size() < count) {
        name = "pool-" + std::to_string(pools.size());
        pools.push_back(corepool::thread_pool::fixed(1, corepool::config().name(name)));
        pools.back().submit([] {}).get();
    }
    const corepool::supervisor supervisor({pools.begin(), pools.end()});
    bench::report([&] { require(Api::scrape_shows(supervisor, name.c_str()), "one is missing"); });
}

// Answers with the heap bytes that queued tasks take, and those still taken once they have run.
void memory(const Request &request) {
    const auto heap = [] {
        const auto usage = mallinfo2();
        return static_cast<std::int64_t>(usage.uordblks + usage.hblkhd);
    };
    ThroughC api(request);
    const auto before = heap();
    api.pool.pause();
    for (std::size_t n = 0; n < request.tasks; ++n) {
        if (request.workload == "memory-execute") {
            api.try_execute();
        } else {
            corepool_future_free(api.submit(n).handle);
        }
    }
    const auto queued = heap() - before;
    api.pool.resume();
    api.pool.wait_idle();
    std::cout << queued << ' ' << heap() - before << std::endl;
}

// The same workloads as in bench/rust/src/features.rs.
template <class Api> void measure(const Request &request) {
    if (bench::is_common(request.workload))
        return bench::measure<Api>(request);
    if (request.workload.starts_with("memory"))
        return memory(request);
    if (request.workload == "lateness")
        return lateness<Api>(request);
    if (request.workload == "scrape")
        return scrape<Api>(request.tasks);

    Api api(request);
    const std::size_t count = request.tasks;
    const auto each = [count](auto operation) {
        return [=] {
            for (std::uint64_t n = 0; n < count; ++n)
                operation(n);
        };
    };
    std::vector<decltype(api.schedule(1h))> timers;
    std::vector<decltype(api.submit(0))> queued;
    const auto cancel_all = [](auto &futures) {
        for (auto &future : futures)
            require(std::exchange(future, {}).cancel(), "not cancelled");
    };
    const auto schedule_and_cancel = [&](std::size_t step) {
        timers.reserve(count);
        for (std::size_t n = 0; n < count; ++n)
            timers.push_back(api.schedule(1h + std::chrono::milliseconds(n * step) % 1h));
        cancel_all(timers);
    };
    const std::map<std::string, std::function<void()>> features = {
        {"timers", [&] { schedule_and_cancel(0); }},
        {"scattered-timers", [&] { schedule_and_cancel(scatter); }},
        {"cancel", [&] { cancel_all(queued); }},
        {"priority", each([&](auto n) { api.execute_with(n % priorities, nullptr); })},
        {"key", each([&](auto n) { api.execute_with(0, &(n %= keys)); })},
        {"callback", each([&](auto) { api.submit_with_callback(); })},
        {"batch", [&] { api.execute_all(count); }},
        {"invoke-all", [&] { api.invoke_all(count); }},
        {"completion-queue", [&] { api.collect(count); }},
        {"reconfigure", each([&](auto n) { api.set_capacity(n + 1); })},
        {"stats", each([&](auto) { require(api.workers() == request.workers, "wrong count"); })},
        {"create-close", each([&](auto) { Api::use_once(request.workers); })},
    };
    // The rest differ only in the pool's settings.
    const auto feature = features.find(request.workload);
    const auto work =
        feature != features.end() ? feature->second : each([&](auto) { api.try_execute(); });

    if (request.workload == "cancel") {
        api.pool.pause();
        while (queued.size() < count)
            queued.push_back(api.submit(0));
    }
    bench::report([&] {
        work();
        api.pool.wait_idle();
    });
    const auto stats = api.pool.stats();
    const auto offered = stats.accepted + stats.rejected_saturated;
    require(offered == count || offered == 0, "tasks are missing");
}

} // namespace

int main() {
    return bench::serve({{"corepool-C", measure<ThroughC>}, {"corepool-C++", measure<ThroughCpp>}});
}
