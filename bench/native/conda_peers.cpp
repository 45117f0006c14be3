// folly and Taskflow.
#include <folly/executors/CPUThreadPoolExecutor.h>
#include <folly/executors/task_queue/LifoSemMPMCQueue.h>
#include <folly/futures/Future.h>
#include <folly/init/Init.h>

#include <taskflow/taskflow.hpp>

#include "harness.hpp"

using bench::Request;

// Equal least and most threads keep them all running, which spares it a check for each task.
struct Folly {
    using Executor = folly::CPUThreadPoolExecutor;
    using Bounded = folly::LifoSemMPMCQueue<Executor::CPUTask, folly::QueueBehaviorIfFull::BLOCK>;

    explicit Folly(const Request &request)
        : pool({request.workers, request.workers},
               request.is_bounded() ? std::make_unique<Bounded>(bench::bounded_capacity)
                                    : Executor::makeDefaultQueue()) {}

    template <class F> void execute(F task) { pool.add(task); }

    folly::Future<std::size_t> submit(std::size_t value) {
        return folly::via(&pool, [value] { return bench::task(), value; });
    }

    Executor pool;
};

struct Taskflow {
    explicit Taskflow(const Request &request) : pool(request.workers) {}

    template <class F> void execute(F task) { pool.silent_async(task); }

    std::future<std::size_t> submit(std::size_t value) {
        return pool.async([value] { return bench::task(), value; });
    }

    tf::Executor pool;
};

int main(int argc, char **argv) {
    folly::Init init(&argc, &argv);
    return bench::serve({{"folly", bench::measure<Folly>}, {"Taskflow", bench::measure<Taskflow>}});
}
