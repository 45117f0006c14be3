// oneTBB, Boost.Asio and GLib.
#include <glib.h>
#include <oneapi/tbb/concurrent_queue.h>
#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/task_arena.h>

#include <utility>
// After <utility>, which this version of Asio forgets.
#include <boost/asio/post.hpp>
#include <boost/asio/thread_pool.hpp>

#include "harness.hpp"

using bench::Request;

// An arena with no slot kept for the submitter, under a limit that lets it have all its workers.
struct Tbb : bench::WithPromises<Tbb> {
    explicit Tbb(const Request &request)
        : limit(tbb::global_control::max_allowed_parallelism, request.workers + 1),
          arena(static_cast<int>(request.workers), 0) {}

    template <class F> void execute(F task) { arena.enqueue(task); }

    tbb::global_control limit;
    tbb::task_arena arena;
};

// An arena's queue has no bound, so this is what a oneTBB user builds for back-pressure.
struct TbbBounded : bench::WithPromises<TbbBounded> {
    explicit TbbBounded(const Request &request) {
        queue.set_capacity(bench::bounded_capacity);
        for (std::size_t n = 0; n < request.workers; ++n) {
            threads.emplace_back([this] {
                for (std::function<void()> task; queue.pop(task), task;)
                    task();
            });
        }
    }

    ~TbbBounded() {
        for (std::size_t n = 0; n < threads.size(); ++n)
            queue.push(nullptr);
        for (auto &thread : threads)
            thread.join();
    }

    void execute(std::function<void()> task) { queue.push(std::move(task)); }

    tbb::concurrent_bounded_queue<std::function<void()>> queue;
    std::vector<std::thread> threads;
};

struct Asio : bench::WithPromises<Asio> {
    explicit Asio(const Request &request) : pool(request.workers) {}
    ~Asio() { pool.join(); }

    template <class F> void execute(F task) { boost::asio::post(pool, task); }

    boost::asio::thread_pool pool;
};

// With exclusive threads, all started at once.
struct GLib : bench::WithPromises<GLib> {
    using Boxed = std::function<void()>;

    explicit GLib(const Request &request)
        : pool(g_thread_pool_new(run, nullptr, static_cast<int>(request.workers), true, nullptr)) {}
    ~GLib() { g_thread_pool_free(pool, false, true); }

    // A task with no captures needs no allocation of ours: any pointer will do.
    template <class F> void execute(F task) {
        void *data = std::is_empty_v<F> ? static_cast<void *>(&bench::body) : new Boxed(task);
        bench::require(g_thread_pool_push(pool, data, nullptr), "rejected");
    }

    static void run(void *data, void *) {
        if (data == &bench::body)
            return bench::task();
        (*std::unique_ptr<Boxed>(static_cast<Boxed *>(data)))();
    }

    GThreadPool *pool;
};

int main() {
    using bench::measure;
    return bench::serve({{"oneTBB", measure<Tbb>},
                         {"oneTBB-bounded", measure<TbbBounded>},
                         {"Boost.Asio", measure<Asio>},
                         {"GLib", measure<GLib>}});
}
