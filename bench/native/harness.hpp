// The workloads, for any pool that an adapter wraps. bench/README.md has the protocol.
#pragma once

#include <time.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <cstdlib>
#include <functional>
#include <future>
#include <iostream>
#include <map>
#include <string>
#include <thread>
#include <vector>

namespace bench {

constexpr std::size_t bounded_capacity = 1024;
constexpr std::size_t burst_length = 100;

struct Request {
    std::string workload;
    std::size_t workers = 0, submitters = 0, tasks = 0;
    std::int64_t body = 0; // Rounds of arithmetic or, if negative, microseconds of sleep.

    bool is_bounded() const { return workload == "block"; }
};

// Each thread counts its tasks on a cache line of its own.
struct alignas(128) Slot {
    std::atomic<std::uint64_t> count{0};
};
inline Slot slots[4096];
inline std::atomic<std::size_t> threads_seen{0};
inline std::int64_t body;

inline void task() {
    if (body > 0) {
        std::uint64_t state = 1;
        for (std::int64_t round = 0; round < body; ++round)
            state = (state ^ (state >> 7)) * 0x9E3779B97F4A7C15;
        asm volatile("" : : "r"(state));
    } else if (body < 0) {
        std::this_thread::sleep_for(std::chrono::microseconds(-body));
    }
    thread_local Slot *slot = nullptr;
    if (!slot)
        slot = &slots[threads_seen++ % std::size(slots)];
    slot->count.store(slot->count.load(std::memory_order_relaxed) + 1, std::memory_order_release);
}

inline std::uint64_t tasks_run() {
    std::uint64_t total = 0;
    for (std::size_t at = 0; at < std::min(threads_seen.load(), std::size(slots)); ++at)
        total += slots[at].count;
    return total;
}

inline void require(bool holds, const char *what) {
    if (holds)
        return;
    std::cerr << what << '\n';
    std::abort();
}

inline std::int64_t nanos(clockid_t clock) {
    timespec now{};
    clock_gettime(clock, &now);
    return now.tv_sec * 1'000'000'000 + now.tv_nsec;
}

// Runs `work`, and answers the request with its wall and CPU time.
template <class Work> void report(Work work) {
    const auto wall = nanos(CLOCK_MONOTONIC), cpu = nanos(CLOCK_PROCESS_CPUTIME_ID);
    work();
    std::cout << nanos(CLOCK_MONOTONIC) - wall << ' ' << nanos(CLOCK_PROCESS_CPUTIME_ID) - cpu
              << std::endl;
}

inline bool is_common(const std::string &workload) {
    const auto all = {"execute", "block",  "futures", "round-trip", "round-trip-spinning",
                      "bursts",  "trickle"};
    return std::find(all.begin(), all.end(), workload) != all.end();
}

// Gives a pool that has no future of its own the standard one.
template <class Pool> struct WithPromises {
    std::future<std::size_t> submit(std::size_t value) {
        auto *promise = new std::promise<std::size_t>;
        auto future = promise->get_future();
        static_cast<Pool *>(this)->execute([promise, value] {
            task();
            promise->set_value(value);
            delete promise;
        });
        return future;
    }
};

template <class Pool>
void submit_share(Pool &pool, const std::string &workload, std::size_t tasks) {
    if (workload == "execute" || workload == "block") {
        for (std::size_t n = 0; n < tasks; ++n)
            pool.execute([] { task(); });
    } else if (workload == "futures") {
        std::vector<decltype(pool.submit(0))> futures;
        futures.reserve(tasks);
        for (std::size_t n = 0; n < tasks; ++n)
            futures.push_back(pool.submit(n));
        for (std::size_t n = 0; n < tasks; ++n)
            require(std::move(futures[n]).get() == n, "wrong result");
    } else if (workload == "round-trip") {
        for (std::size_t n = 0; n < tasks; ++n)
            require(pool.submit(n).get() == n, "wrong result");
    } else if (workload == "round-trip-spinning") {
        for (std::size_t n = 0; n < tasks; ++n) {
            std::atomic<bool> done{false};
            pool.execute([flag = &done] {
                task();
                *flag = true;
            });
            while (!done) {
            }
        }
    } else {
        const std::size_t length = workload == "bursts" ? burst_length : 1;
        for (std::size_t n = 1; n <= tasks; ++n) {
            pool.execute([] { task(); });
            if (n % length == 0)
                std::this_thread::sleep_for(std::chrono::milliseconds(1));
        }
    }
}

template <class Pool> void run(Pool &pool, const Request &request, std::size_t share) {
    const std::uint64_t expected = tasks_run() + share * request.submitters;
    std::vector<std::thread> others;
    for (std::size_t n = 1; n < request.submitters; ++n) {
        others.emplace_back([&] { submit_share(pool, request.workload, share); });
    }
    submit_share(pool, request.workload, share);
    for (auto &other : others)
        other.join();
    // Looking less often as time passes keeps this thread off the workers' CPUs.
    const auto submitted = nanos(CLOCK_MONOTONIC);
    while (tasks_run() < expected) {
        const auto waited = nanos(CLOCK_MONOTONIC) - submitted;
        std::this_thread::sleep_for(std::chrono::nanoseconds(20'000 + waited / 64));
    }
    require(tasks_run() == expected, "a task ran twice");
}

template <class Pool> void measure(const Request &request) {
    body = request.body;
    Pool pool(request);
    const std::size_t share = request.tasks / request.submitters;
    run(pool, request, share / 4 + 1);
    report([&] { run(pool, request, share); });
}

inline int serve(const std::map<std::string, std::function<void(const Request &)>> &pools) {
    std::string pool;
    Request request;
    while (std::cin >> pool >> request.workload >> request.workers >> request.submitters >>
           request.tasks >> request.body) {
        pools.at(pool)(request);
    }
    return 0;
}

} // namespace bench
