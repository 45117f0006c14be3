// Futures, and the completion queue. Include <corepool.hpp>.
#ifndef COREPOOL_FUTURE_HPP
#define COREPOOL_FUTURE_HPP

#include <future>
#include <optional>

#include "callable.hpp"

namespace corepool {

enum class task_state {
    scheduled = COREPOOL_TASK_STATE_SCHEDULED,
    queued = COREPOOL_TASK_STATE_QUEUED,
    running = COREPOOL_TASK_STATE_RUNNING,
    done = COREPOOL_TASK_STATE_DONE,
};

/// All of a future but its value. Destroying it neither cancels nor waits, and it outlives its
/// pool. Its const members may be called from many threads.
class task_handle : public detail::owner<corepool_future, corepool_future_free> {
public:
    using owner::owner;

    /// False after a move, or once get() has given the outcome.
    bool valid() const noexcept { return native_handle() != nullptr; }

    /// Another handle to the task, say for a thread that may cancel it.
    task_handle handle() const noexcept {
        return task_handle(corepool_future_retain(native_handle()));
    }

    /// Waits for the outcome, and returns it. No wait counts as reading an exception.
    status wait() const {
        status outcome = COREPOOL_OK;
        detail::check(corepool_future_wait(native_handle(), COREPOOL_FOREVER, &outcome));
        return outcome;
    }

    [[nodiscard]] std::future_status wait_for(duration limit) const {
        const status code = corepool_future_wait(native_handle(), limit.limit(), nullptr);
        return detail::succeeded(code, COREPOOL_TIMEOUT) ? std::future_status::ready
                                                         : std::future_status::timeout;
    }

    template <class Clock, class Duration>
    [[nodiscard]] std::future_status
    wait_until(std::chrono::time_point<Clock, Duration> deadline) const {
        using exact = std::chrono::duration<long double, std::nano>;
        return wait_for(exact(deadline.time_since_epoch()) - Clock::now().time_since_epoch());
    }

    /// Waits until the body has left and the callable is destroyed, and says whether it is. An
    /// interrupted task has its outcome sooner, while it may still use what it captured.
    bool wait_left(duration limit = forever) const {
        const status code = corepool_future_wait_left(native_handle(), limit.limit(), nullptr);
        return detail::succeeded(code, COREPOOL_TIMEOUT);
    }

    /// Cancels a task that has not started, or ends a periodic one. With `interrupt`, cancels a
    /// running task too. Returns whether this call gave the task its outcome.
    bool cancel(bool interrupt = false) const noexcept {
        return corepool_future_cancel(native_handle(), interrupt);
    }

    task_state state() const {
        corepool_task_state now{};
        detail::check(corepool_future_state(native_handle(), &now));
        return static_cast<task_state>(now);
    }

    bool is_done() const noexcept { return corepool_future_is_done(native_handle()); }
    bool is_cancelled() const noexcept { return corepool_future_is_cancelled(native_handle()); }
    void *user_data() const noexcept { return corepool_future_user_data(native_handle()); }

    std::string name() const {
        std::string text(corepool_future_name(native_handle(), nullptr, 0), '\0');
        corepool_future_name(native_handle(), text.data(), text.size() + 1);
        return text;
    }

    /// How long until a timer is next due: negative once it is overdue.
    std::chrono::nanoseconds delay() const noexcept {
        return std::chrono::nanoseconds(corepool_future_delay(native_handle()));
    }

    /// Calls `callback(status)` once, on the thread that gives the task its outcome, or now.
    template <class F> void on_done(F &&callback) const {
        watch(corepool_future_on_done, std::forward<F>(callback));
    }

    /// As on_done(), but at the moment that wait_left() waits for.
    template <class F> void on_left(F &&callback) const {
        watch(corepool_future_on_left, std::forward<F>(callback));
    }

private:
    template <class F> void watch(decltype(corepool_future_on_done) *enlist, F &&callback) const {
        auto box = std::make_unique<std::decay_t<F>>(std::forward<F>(callback));
        const auto tell = [](void *context, corepool_future *, status outcome) noexcept {
            return detail::call_once<std::decay_t<F>>(context, outcome);
        };
        detail::hand_over(box, enlist(native_handle(), tell, box.get()));
    }
};

/// The result of a task. An exception that get() never showed goes to the pool's error handler.
template <class T> class future : public task_handle {
public:
    future() noexcept = default;

    /// Adopts the future of a task that this header submitted with a result of type `T`.
    explicit future(corepool_future *adopted) noexcept : task_handle(adopted) {}

    /// Waits, then gives the value, rethrows the task's own exception, or throws a corepool::error
    /// with the outcome. After any of these the future is no longer valid. If the wait itself
    /// fails, as with COREPOOL_TIMEOUT, it throws that and stays valid.
    T get(duration limit = forever) {
        if (!valid()) {
            throw error(COREPOOL_INVALID_ARGUMENT, "the future has been read or moved from");
        }
        constexpr auto read = detail::is_boxed<T>() ? corepool_future_take : corepool_future_get;
        void *result = nullptr;
        const status code = read(native_handle(), limit.limit(), &result);
        if (code != COREPOOL_OK) {
            raise(code);
        }
        corepool_future_free(release());
        return detail::consume<T>(result);
    }

private:
    [[noreturn]] void raise(status code) {
        const error failure(code);
        if (code == COREPOOL_TIMEOUT || code == COREPOOL_WOULD_DEADLOCK ||
            code == COREPOOL_FORKED) {
            throw failure;
        }
        const task_handle spent(release());
        detail::rethrow_any_in(corepool_future_failure(spent.native_handle()));
        throw failure;
    }
};

/// Yields futures in the order that their tasks end, each after its body has left.
template <class T>
class completion_queue : public detail::owner<corepool_completions, corepool_completions_free> {
public:
    /// It outlives `pool`, a thread_pool, and takes the futures of any other.
    template <class Pool, class = decltype(std::declval<const Pool &>().is_terminated())>
    explicit completion_queue(const Pool &pool) : owner(create(pool.native_handle())) {}

    void add(future<T> &&pending) const {
        detail::check(corepool_completions_add(native_handle(), pending.native_handle()));
        static_cast<void>(pending.release());
    }

    /// Waits for the next one.
    [[nodiscard]] future<T> take() const { return *poll(forever); }

    /// The next one, if there is one within `limit`.
    [[nodiscard]] std::optional<future<T>> poll(duration limit = std::chrono::seconds(0)) const {
        corepool_future *next = nullptr;
        const status code = corepool_completions_take(native_handle(), limit.limit(), &next);
        if (!detail::succeeded(code, COREPOOL_TIMEOUT)) {
            return std::nullopt;
        }
        return future<T>(next);
    }

    /// How many were added and are yet to be taken, ready or not.
    std::size_t outstanding() const noexcept {
        return corepool_completions_outstanding(native_handle());
    }

    /// Readable while a future is ready. Only poll it: the queue owns it.
    int fd() const {
        int descriptor = -1;
        detail::check(corepool_completions_fd(native_handle(), &descriptor));
        return descriptor;
    }

private:
    static corepool_completions *create(const corepool_pool *pool) {
        corepool_completions *queue = nullptr;
        detail::check(corepool_completions_new(pool, &queue));
        return queue;
    }
};

} // namespace corepool

#endif
