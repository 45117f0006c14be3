// A pool's settings and hooks. Include <corepool.hpp>.
#ifndef COREPOOL_CONFIG_HPP
#define COREPOOL_CONFIG_HPP

#include <atomic>
#include <optional>

#include "callable.hpp"

namespace corepool {

enum class rejection {
    abort = COREPOOL_REJECTION_ABORT,
    caller_runs = COREPOOL_REJECTION_CALLER_RUNS,
    discard = COREPOOL_REJECTION_DISCARD,
    discard_oldest = COREPOOL_REJECTION_DISCARD_OLDEST,
    block = COREPOOL_REJECTION_BLOCK,
};

enum class growth {
    queue_first = COREPOOL_GROWTH_QUEUE_FIRST,
    eager = COREPOOL_GROWTH_EAGER,
};

enum class cause {
    saturated = COREPOOL_CAUSE_SATURATED,
    shutdown = COREPOOL_CAUSE_SHUTDOWN,
    no_worker = COREPOOL_CAUSE_NO_WORKER,
};

/// As a queue_capacity: as many tasks as memory holds.
inline constexpr std::int64_t unbounded = COREPOOL_UNBOUNDED;

using task_info = corepool_task_info;

/// Something that went wrong, and that nobody else was told about. Its strings are borrowed.
struct incident : corepool_incident {
    /// What the task or the callback threw, or null.
    std::exception_ptr exception;
};

/// A worker that is waiting for a thread. Copies share it. Letting it go unrun counts as failing to
/// start its thread.
class worker {
public:
    const std::string &name() const noexcept { return shared_->name; }
    std::uint64_t number() const noexcept { return shared_->number; }
    std::size_t stack_size() const noexcept { return shared_->stack_size; }

    /// Works on this thread until the worker retires. Any later call returns at once.
    void operator()() const noexcept {
        if (corepool_worker *body = shared_->body.exchange(nullptr)) {
            corepool_worker_run(body);
        }
    }

private:
    friend class config;

    struct shared {
        explicit shared(corepool_worker *given)
            : name(corepool_worker_name(given)), number(corepool_worker_number(given)),
              stack_size(corepool_worker_stack_size(given)), body(given) {}
        ~shared() { corepool_worker_free(body); }

        const std::string name;
        const std::uint64_t number;
        const std::size_t stack_size;
        std::atomic<corepool_worker *> body;
    };

    worker() noexcept = default;

    std::shared_ptr<shared> shared_;
};

namespace detail {

inline std::string without_nul(const char *setting, std::string text) {
    if (text.find('\0') != std::string::npos) {
        throw error(COREPOOL_INVALID_ARGUMENT, std::string("invalid ") + setting + " \"" +
                                                   text.c_str() +
                                                   "\\0...\": it must not contain NUL");
    }
    return text;
}

inline const char *c_string(const std::optional<std::string> &text) noexcept {
    return text ? text->c_str() : nullptr;
}

} // namespace detail

/// Settings for a new pool, or changes to a running one. What is left out has its default, or stays
/// as it is. corepool_config in corepool.h describes each.
///
/// Hooks may run on many threads at once, and may call back into the pool. An exception from one
/// goes to the error handler; from before_task, it fails the task.
class config {
public:
    config() noexcept { corepool_config_init(&raw_, sizeof raw_); }

    config &core_workers(std::int64_t count) { return set(raw_.core_workers, count); }
    config &max_workers(std::int64_t count) { return set(raw_.max_workers, count); }
    config &queue_capacity(std::int64_t tasks) { return set(raw_.queue_capacity, tasks); }
    config &growth(corepool::growth order) { return set(raw_.growth, order); }
    config &block_timeout(duration limit) { return set(raw_.block_timeout, limit.nanoseconds()); }
    config &keep_alive(duration idle) { return set(raw_.keep_alive, idle.nanoseconds()); }
    config &allow_core_timeout(bool on) { return set(raw_.allow_core_timeout, on); }
    config &queue_timeout(duration limit) { return set(raw_.queue_timeout, limit.nanoseconds()); }
    config &run_timeout(duration limit) { return set(raw_.run_timeout, limit.nanoseconds()); }
    config &max_timers(std::int64_t count) { return set(raw_.max_timers, count); }
    config &run_delayed_after_shutdown(bool on) { return set(raw_.run_delayed_after_shutdown, on); }

    config &continue_periodic_after_shutdown(bool on) {
        return set(raw_.continue_periodic_after_shutdown, on);
    }

    config &rejection(corepool::rejection policy) {
        raw_.rejection_callback = nullptr;
        return set(raw_.rejection, policy);
    }

    /// Picks a policy for each task that finds no room. If it throws, the task is refused.
    config &rejection(std::function<corepool::rejection(const task_info &, cause)> judge) {
        raw_.rejection = COREPOOL_REJECTION_CALLBACK;
        raw_.rejection_callback = [](void *all, const task_info *task,
                                     corepool_cause why) noexcept {
            corepool::rejection verdict{};
            const int code =
                detail::guarded([&] { verdict = in(all).judge(*task, static_cast<cause>(why)); });
            return code != 0 ? code : static_cast<int>(verdict);
        };
        return set(hooks_.judge, std::move(judge));
    }

    /// Starts a thread that calls the worker, or throws. Joining it is up to you.
    config &thread_factory(std::function<void(worker)> start) {
        raw_.thread_factory = start_worker;
        return set(hooks_.start, std::move(start));
    }

    // The rest are fixed once the pool is made.

    config &name(std::string text) {
        return set(name_, detail::without_nul("name", std::move(text)));
    }

    config &thread_name_prefix(std::string text) {
        return set(prefix_, detail::without_nul("thread_name_prefix", std::move(text)));
    }

    config &stack_size(std::int64_t bytes) { return set(raw_.stack_size, bytes); }
    config &block_signals(bool on) { return set(raw_.block_signals, on); }

    config &on_worker_start(std::function<void()> hook) {
        raw_.on_worker_start = call<&hooks::worker_start>;
        return set(hooks_.worker_start, std::move(hook));
    }

    config &on_worker_stop(std::function<void()> hook) {
        raw_.on_worker_stop = call<&hooks::worker_stop>;
        return set(hooks_.worker_stop, std::move(hook));
    }

    config &on_terminated(std::function<void()> hook) {
        raw_.on_terminated = call<&hooks::terminated>;
        return set(hooks_.terminated, std::move(hook));
    }

    config &before_task(std::function<void(const task_info &)> hook) {
        raw_.before_task = [](void *all, const task_info *task) noexcept {
            return detail::guarded([&] { in(all).before(*task); });
        };
        return set(hooks_.before, std::move(hook));
    }

    /// Is given the task's outcome, and what it threw or null.
    config &after_task(std::function<void(const task_info &, status, std::exception_ptr)> hook) {
        raw_.after_task = [](void *all, const task_info *task, status outcome,
                             const corepool_failure *failure) noexcept {
            return detail::guarded(
                [&] { in(all).after(*task, outcome, detail::exception_in(failure)); });
        };
        return set(hooks_.after, std::move(hook));
    }

    /// Is told of failures that nobody read, in place of stderr.
    config &on_error(std::function<void(const incident &)> handler) {
        raw_.on_error = [](void *all, const corepool_incident *what) noexcept {
            return detail::guarded([&] {
                in(all).error({*what, detail::exception_in(what->failure)});
            });
        };
        return set(hooks_.error, std::move(handler));
    }

private:
    friend class thread_pool;

    struct hooks {
        std::function<corepool::rejection(const task_info &, cause)> judge;
        std::function<void(worker)> start;
        std::function<void()> worker_start, worker_stop, terminated;
        std::function<void(const task_info &)> before;
        std::function<void(const task_info &, status, std::exception_ptr)> after;
        std::function<void(const incident &)> error;
    };

    template <class Field, class Value> config &set(Field &field, Value value) {
        field = static_cast<Field>(std::move(value));
        return *this;
    }

    static const hooks &in(void *context) noexcept { return *static_cast<const hooks *>(context); }

    template <std::function<void()> hooks::*Hook> static int call(void *all) noexcept {
        return detail::guarded(in(all).*Hook);
    }

    static int start_worker(void *all, corepool_worker *body) noexcept {
        worker it;
        const int code = detail::guarded([&] {
            it.shared_ = std::make_shared<worker::shared>(body);
            in(all).start(it);
        });
        // A failure gives the worker back to the library, which is too late if it has started.
        return code != 0 && (!it.shared_ || it.shared_->body.exchange(nullptr)) ? code : 0;
    }

    /// Calls `use` with the C config, whose context is a copy of the hooks.
    template <class Use> void apply(Use use) const {
        auto context = std::make_unique<hooks>(hooks_);
        corepool_config raw = raw_;
        raw.context = context.get();
        raw.destroy_context = detail::destroy<hooks>;
        raw.name = detail::c_string(name_);
        raw.thread_name_prefix = detail::c_string(prefix_);
        detail::hand_over(context, use(&raw));
    }

    corepool_config raw_;
    hooks hooks_;
    std::optional<std::string> name_, prefix_;
};

} // namespace corepool

#endif
