// The pool, and what it hands back. Include <corepool.hpp>.
#ifndef COREPOOL_POOL_HPP
#define COREPOOL_POOL_HPP

#include "submit.hpp"

namespace corepool {

using stats = corepool_stats;

enum class state {
    running = COREPOOL_STATE_RUNNING,
    shutdown = COREPOOL_STATE_SHUTDOWN,
    stop = COREPOOL_STATE_STOP,
    tidying = COREPOOL_STATE_TIDYING,
    terminated = COREPOOL_STATE_TERMINATED,
};

/// A task that a worker is in.
struct running_task {
    /// Empty if it has none.
    std::string name;
    std::string worker;
    /// The worker's pthread_t.
    std::uint64_t thread;
    std::chrono::nanoseconds age;
};

namespace detail {

inline running_task copy_of(const corepool_running_task *task) {
    return {copy_of(task->name), task->worker, task->thread, std::chrono::nanoseconds(task->age)};
}

} // namespace detail

/// The tasks that a pool handed back, in queue order. Those that you do not run are destroyed with
/// the list. If you look at none, the loss is reported to the pool's error handler.
class [[nodiscard]] handed_back
    : public detail::owner<corepool_unstarted, corepool_unstarted_free> {
public:
    /// One task. It borrows the list.
    class entry {
    public:
        /// Its name, user data and kind.
        const task_info &info() const {
            const task_info *shown = corepool_unstarted_get(list_, index_);
            detail::check(shown ? COREPOOL_OK : COREPOOL_INVALID_ARGUMENT);
            return *shown;
        }

        /// Runs it, once, on this thread, and throws what it throws.
        void operator()() const {
            const status code = corepool_unstarted_run(list_, index_);
            if (code == COREPOOL_TASK_FAILED) {
                detail::rethrow_any_in(corepool_unstarted_failure(list_, index_));
            }
            detail::check(code);
        }

        // An entry is its own iterator, which is enough for a range-based for.
        const entry &operator*() const noexcept { return *this; }
        void operator++() noexcept { ++index_; }
        bool operator!=(const entry &other) const noexcept { return index_ != other.index_; }

    private:
        friend handed_back;

        entry(corepool_unstarted *list, std::size_t index) noexcept : list_(list), index_(index) {}

        corepool_unstarted *list_;
        std::size_t index_;
    };

    using owner::owner;

    std::size_t size() const noexcept { return corepool_unstarted_count(native_handle()); }
    bool empty() const noexcept { return size() == 0; }
    entry operator[](std::size_t index) const noexcept { return {native_handle(), index}; }
    entry begin() const noexcept { return (*this)[0]; }
    entry end() const noexcept { return (*this)[size()]; }
};

/// What came of thread_pool::close().
struct [[nodiscard]] closed {
    bool terminated;
    handed_back unstarted;
};

/// A pool of worker threads. Destroying it shuts it down, waits for its tasks and joins its
/// threads, with the exceptions that corepool_free() lists.
class thread_pool : public detail::owner<corepool_pool, corepool_free>,
                    public detail::submit_calls<thread_pool> {
public:
    /// Has the default settings, and so a bounded queue.
    thread_pool() : thread_pool(corepool::config()) {}

    explicit thread_pool(const corepool::config &settings)
        : owner(create(settings, corepool_new)) {}

    /// The same as fixed(workers).
    explicit thread_pool(std::int64_t workers) : thread_pool(fixed(workers)) {}

    /// Up to this many workers, which stay, and an unbounded queue. `settings` override a preset.
    static thread_pool fixed(std::int64_t workers, const corepool::config &settings = {}) {
        return adopt(create(settings, corepool_new_fixed, workers));
    }

    /// As fixed(), since any pool can schedule. With 0, one worker stays only while there are
    /// timers.
    static thread_pool scheduled(std::int64_t workers, const corepool::config &settings = {}) {
        return adopt(create(settings, corepool_new_scheduled, workers));
    }

    /// One worker and an unbounded queue, so that tasks run in order. It refuses to be resized.
    static thread_pool single(const corepool::config &settings = {}) {
        return adopt(create(settings, corepool_new_single));
    }

    static thread_pool single_scheduled(const corepool::config &settings = {}) {
        return adopt(create(settings, corepool_new_single_scheduled));
    }

    /// No queue, and workers that come and go with the load.
    static thread_pool cached(const corepool::config &settings = {}) {
        return adopt(create(settings, corepool_new_cached));
    }

    /// Takes over a pool that was made in C.
    static thread_pool adopt(corepool_pool *made) noexcept { return thread_pool(owner(made)); }

    /// Starts a submission with per-task settings.
    [[nodiscard]] submitter options() const noexcept { return submitter(native_handle()); }

    std::string name() const {
        const char *text = corepool_name(native_handle());
        return text ? text : "";
    }

    /// The live settings that are in force.
    corepool_config config() const { return snapshot<corepool_config>(corepool_get_config); }

    /// Changes any number of settings in one step, or throws and changes none.
    void reconfigure(const corepool::config &changes) {
        changes.apply([&](auto *raw) { return corepool_reconfigure(native_handle(), raw); });
    }

    corepool::stats stats() const { return snapshot<corepool::stats>(corepool_get_stats); }

    /// The tasks that workers are in now, oldest first.
    std::vector<running_task> running_tasks() const {
        detail::copies<corepool_running_task, running_task, detail::copy_of> shown;
        detail::check(corepool_running_tasks(native_handle(), shown.visit, &shown));
        return shown.take();
    }

    bool prestart_core_worker() { return ask<bool>(corepool_prestart_core_worker); }

    std::size_t prestart_all_core_workers() {
        return ask<std::size_t>(corepool_prestart_all_core_workers);
    }

    void pause() { detail::check(corepool_pause(native_handle())); }
    void resume() { detail::check(corepool_resume(native_handle())); }

    /// Cancels every task that is waiting for a worker, a key or its time, and says how many.
    std::size_t cancel_waiting() { return ask<std::size_t>(corepool_cancel_waiting); }

    /// Waits until no task is queued or running. False if `limit` runs out first.
    bool wait_idle(duration limit = forever) const { return await(corepool_wait_idle, limit); }

    /// Refuses new tasks, and lets the accepted ones finish. Does not wait.
    void shutdown() { detail::check(corepool_shutdown(native_handle())); }

    /// Refuses new tasks, interrupts the running ones, and hands back the rest. Does not wait.
    handed_back shutdown_now() {
        return handed_back(ask<corepool_unstarted *>(corepool_shutdown_now));
    }

    /// Waits until the pool has terminated. False if `limit` runs out first.
    bool await_termination(duration limit = forever) const {
        return await(corepool_await_termination, limit);
    }

    /// Shuts down and waits. If `limit` runs out, does shutdown_now() and returns. The destructor
    /// then does not wait, so a task that is still running must not use this object.
    closed close(duration limit = forever) {
        corepool_unstarted *list = nullptr;
        const status code = corepool_close(native_handle(), limit.limit(), &list);
        return {detail::succeeded(code, COREPOOL_TIMEOUT), handed_back(list)};
    }

    corepool::state state() const {
        return static_cast<corepool::state>(ask<corepool_state>(corepool_get_state));
    }

    bool is_shutdown() const noexcept { return corepool_is_shutdown(native_handle()); }
    bool is_terminating() const noexcept { return corepool_is_terminating(native_handle()); }
    bool is_terminated() const noexcept { return corepool_is_terminated(native_handle()); }

private:
    friend submit_calls;

    static constexpr bool has_options = false;

    explicit thread_pool(owner &&made) noexcept : owner(std::move(made)) {}

    const corepool_pool *target() const noexcept { return native_handle(); }
    static const corepool_options &native_options() noexcept { return detail::default_options(); }

    template <class Make, class... Size>
    static corepool_pool *create(const corepool::config &settings, Make make, Size... workers) {
        corepool_pool *made = nullptr;
        settings.apply([&](auto *raw) { return make(workers..., raw, &made); });
        return made;
    }

    template <class T, class Call> T ask(Call question) const {
        T answer{};
        detail::check(question(native_handle(), &answer));
        return answer;
    }

    template <class T, class Call> T snapshot(Call fill) const {
        return ask<T>([&](auto *handle, T *out) { return fill(handle, out, sizeof *out); });
    }

    bool await(decltype(corepool_wait_idle) *wait, duration limit) const {
        return detail::succeeded(wait(native_handle(), limit.limit()), COREPOOL_TIMEOUT);
    }
};

} // namespace corepool

#endif
