// The calls that submit tasks, and per-task settings. Include <corepool.hpp>.
#ifndef COREPOOL_SUBMIT_HPP
#define COREPOOL_SUBMIT_HPP

#include <string_view>
#include <vector>

#include "batch.hpp"
#include "config.hpp"
#include "future.hpp"

namespace corepool {

enum class missed_runs {
    catch_up = COREPOOL_MISSED_RUNS_CATCH_UP,
    skip = COREPOOL_MISSED_RUNS_SKIP,
    rebase = COREPOOL_MISSED_RUNS_REBASE,
};

enum class on_failure {
    stop = COREPOOL_ON_FAILURE_STOP,
    keep_going = COREPOOL_ON_FAILURE_KEEP_GOING,
};

/// The pool did not accept a task, and will not run it.
class rejected : public error {
public:
    rejected(const error &reason, std::function<void()> refused)
        : error(reason), task(std::move(refused)) {}

    /// The task, with its arguments: still yours, to run once or to submit again.
    std::function<void()> task;
};

/// No task of invoke_any() succeeded.
class all_failed : public error {
public:
    all_failed(const error &reason, std::vector<std::exception_ptr> each)
        : error(reason), errors(std::move(each)) {}

    /// What get() would have thrown for each task, in input order.
    std::vector<std::exception_ptr> errors;
};

namespace detail {

/// The calls that a pool and a submitter share. `Self` gives the pool and the options.
///
/// Callables and arguments are copied or moved in, as for std::thread, and are destroyed as soon as
/// the task ends. In execute() and submit() they cost no allocation if together they are trivially
/// copyable and fit in two pointers. A call that takes one task throws corepool::rejected if the
/// pool refuses it.
template <class Self> class submit_calls {
public:
    /// Runs `function(args...)`, with no future. An exception goes to the pool's error handler.
    template <class F, class... Args> void execute(F &&function, Args &&...args) const {
        start<void, true>(detail::bind_all(std::forward<F>(function), std::forward<Args>(args)...),
                          corepool_execute_inline, corepool_execute_call);
    }

    /// As execute(), but returns a refusal, for callers to whom overload is ordinary. The copy of a
    /// refused task is destroyed.
    template <class F, class... Args>
    [[nodiscard]] status try_execute(F &&function, Args &&...args) const {
        return start<void, false>(
            detail::bind_all(std::forward<F>(function), std::forward<Args>(args)...),
            corepool_execute_inline, corepool_execute_call);
    }

    /// Runs `function(args...)`, and gives a future for its value or exception.
    template <class F, class... Args>
    [[nodiscard]] future<result_of<F, Args...>> submit(F &&function, Args &&...args) const {
        using T = result_of<F, Args...>;
        corepool_future *handle = nullptr;
        start<T, true>(detail::bind_all(std::forward<F>(function), std::forward<Args>(args)...),
                       corepool_submit_inline, corepool_submit_with, &handle);
        return future<T>(handle);
    }

    /// As submit(), once `delay` has passed, and never before.
    template <class F, class... Args>
    future<result_of<F, Args...>> schedule(duration delay, F &&function, Args &&...args) const {
        auto task = detail::bind_all(std::forward<F>(function), std::forward<Args>(args)...);
        return timer<result_of<F, Args...>, decltype(task) &&>(task, corepool_schedule, delay);
    }

    /// Runs the task after `initial_delay`, and then once every `period`. Its arguments are passed
    /// as lvalues. The future never succeeds: it shows how the series ended.
    template <class F, class... Args>
    future<void> schedule_at_fixed_rate(duration initial_delay, duration period, F &&function,
                                        Args &&...args) const {
        auto task = detail::bind_all(std::forward<F>(function), std::forward<Args>(args)...);
        return timer<void, decltype(task) &>(task, corepool_schedule_at_fixed_rate, initial_delay,
                                             period);
    }

    /// As schedule_at_fixed_rate(), but each run is due `delay` after the last one ended.
    template <class F, class... Args>
    future<void> schedule_with_fixed_delay(duration initial_delay, duration delay, F &&function,
                                           Args &&...args) const {
        auto task = detail::bind_all(std::forward<F>(function), std::forward<Args>(args)...);
        return timer<void, decltype(task) &>(task, corepool_schedule_with_fixed_delay,
                                             initial_delay, delay);
    }

    /// execute() for a range of callables, in order, up to the first refusal. Here and below, they
    /// are moved out of an rvalue range, and copied out of any other.
    template <class Range, class F = element_of<Range>>
    batch<F, void> execute_all(Range &&range) const {
        task_list<F, void> list(std::forward<Range>(range));
        const corepool_options raw = raw_options<void>(shelf<F>::finalize);
        std::size_t accepted = 0;
        const status code =
            corepool_execute_all(pool(), list.tasks.data(), list.tasks.size(), &raw, &accepted);
        return std::move(list).split(code, accepted);
    }

    /// submit() for a range of callables, in order, up to the first refusal.
    template <class Range, class F = element_of<Range>, class T = result_of<F>>
    batch<F, T> submit_all(Range &&range) const {
        task_list<F, T> list(std::forward<Range>(range));
        const corepool_options raw = raw_options<T>(shelf<F>::finalize);
        std::size_t accepted = 0;
        const status code = corepool_submit_all(pool(), list.tasks.data(), list.tasks.size(), &raw,
                                                list.room_for_futures(), &accepted);
        return std::move(list).split(code, accepted);
    }

    /// Runs all the tasks, and gives their finished futures in input order. Those unfinished when
    /// `limit` runs out are cancelled with interrupt. Unless leave_running() is set, every body has
    /// left when this returns or throws, so the tasks may capture locals by reference.
    template <class Range, class F = element_of<Range>, class T = result_of<F>>
    std::vector<future<T>> invoke_all(Range &&range, duration limit = forever) const {
        task_list<F, T> list(std::forward<Range>(range));
        if (const auto failure = invoke<T>(list, limit, corepool_invoke_all)) {
            throw *failure;
        }
        return std::move(list.futures);
    }

    /// As invoke_all(), but gives the value of the first task to succeed, and cancels the rest with
    /// interrupt. Throws corepool::all_failed if none does, and COREPOOL_TIMEOUT if none does in
    /// time.
    template <class Range, class F = element_of<Range>, class T = result_of<F>>
    T invoke_any(Range &&range, duration limit = forever) const {
        task_list<F, T> list(std::forward<Range>(range));
        std::size_t winner = 0;
        const auto failure = invoke<T>(list, limit, corepool_invoke_any, &winner);
        if (!failure) {
            return list.futures[winner].get();
        }
        if (failure->status() != COREPOOL_TASK_FAILED) {
            throw *failure;
        }
        std::vector<std::exception_ptr> errors;
        for (auto &failed : list.futures) {
            try {
                failed.get();
            } catch (...) {
                errors.push_back(std::current_exception());
            }
        }
        throw all_failed(*failure, std::move(errors));
    }

    /// After COREPOOL_WOULD_BLOCK: calls `callback()` once, on any thread, when it is worth trying
    /// again.
    template <class F> void on_room(F &&callback) const {
        auto box = std::make_unique<std::decay_t<F>>(std::forward<F>(callback));
        const corepool_options raw = raw_options<void>(nullptr);
        hand_over(box, corepool_on_room(pool(), &raw, call_once<std::decay_t<F>>, box.get()));
    }

private:
    const corepool_pool *pool() const noexcept { return static_cast<const Self &>(*this).target(); }

    template <class T>
    corepool_options raw_options(corepool_finalizer_fn finalizer) const noexcept {
        corepool_options raw = static_cast<const Self &>(*this).native_options();
        raw.finalizer = finalizer;
        raw.destroy_result = destructor_of<T>();
        return raw;
    }

    template <class Ref, class F>
    [[noreturn]] static void refuse(status code, std::unique_ptr<F> box) {
        const error reason(code);
        const std::shared_ptr<F> task = std::move(box);
        throw rejected(reason, [task] { detail::produce<void>(static_cast<Ref>(*task)); });
    }

    template <class T, bool Throws, class F, class Inline, class Boxed, class... Out>
    status start(F task, [[maybe_unused]] Inline start_inline, [[maybe_unused]] Boxed start_boxed,
                 Out... out) const {
        if constexpr (fits_in<F, corepool_inline_arg>) {
            const auto arg = pack<corepool_inline_arg>(task);
            status code = COREPOOL_OK;
            if constexpr (Self::has_options || is_boxed<T>()) {
                const corepool_options raw = raw_options<T>(nullptr);
                code = start_inline(pool(), call<T, F &&>, arg, &raw, out...);
            } else {
                code = start_inline(pool(), call<T, F &&>, arg, nullptr, out...);
            }
            if (Throws && code != COREPOOL_OK) {
                refuse<F &&>(code, std::make_unique<F>(std::move(task)));
            }
            return code;
        } else {
            const corepool_options raw = raw_options<T>(finalize<F>);
            auto box = std::make_unique<F>(std::move(task));
            const status code = start_boxed(pool(), call<T, F &&>, box.get(), &raw, out...);
            if (code == COREPOOL_OK) {
                static_cast<void>(box.release());
            } else if (Throws) {
                refuse<F &&>(code, std::move(box));
            }
            return code;
        }
    }

    template <class T, class Ref, class F, class Start, class... Times>
    future<T> timer(F &task, Start start_timer, Times... times) const {
        auto box = std::make_unique<F>(std::move(task));
        const corepool_options raw = raw_options<T>(finalize<F>);
        corepool_future *handle = nullptr;
        const status code =
            start_timer(pool(), times.nanoseconds()..., call<T, Ref>, box.get(), &raw, &handle);
        if (code != COREPOOL_OK) {
            refuse<Ref>(code, std::move(box));
        }
        static_cast<void>(box.release());
        return future<T>(handle);
    }

    template <class T, class List, class Invoke, class... Out>
    std::optional<error> invoke(List &list, duration limit, Invoke run, Out... out) const {
        const corepool_options raw = raw_options<T>(nullptr);
        const status code = run(pool(), list.tasks.data(), list.tasks.size(), &raw, limit.limit(),
                                list.room_for_futures(), out...);
        list.destroy_once_left();
        return code == COREPOOL_OK ? std::nullopt : std::optional<error>(code);
    }
};

inline const corepool_options &default_options() noexcept {
    static const corepool_options defaults = [] {
        corepool_options raw;
        corepool_options_init(&raw, sizeof raw);
        return raw;
    }();
    return defaults;
}

} // namespace detail

/// A pool together with settings for the tasks submitted through it. It borrows the pool, and can
/// be kept and reused. corepool_options in corepool.h describes each setting.
///
///     pool.options().name("invoice").priority(5).key("account-7").execute(send_invoice, 7);
class submitter : public detail::submit_calls<submitter> {
public:
    explicit submitter(const corepool_pool *target) noexcept : pool_(target) {}

    submitter &name(std::string text) {
        return set(name_, detail::without_nul("name", std::move(text)));
    }
    submitter &user_data(void *tag) { return set(raw_.user_data, tag); }
    submitter &priority(std::int32_t urgency) { return set(raw_.priority, urgency); }
    submitter &rejection(corepool::rejection policy) { return set(raw_.rejection, policy); }
    submitter &block_timeout(duration limit) {
        return set(raw_.block_timeout, limit.nanoseconds());
    }
    submitter &non_blocking(bool on = true) { return set(raw_.non_blocking, on); }
    submitter &queue_timeout(duration limit) {
        return set(raw_.queue_timeout, limit.nanoseconds());
    }
    submitter &run_timeout(duration limit) { return set(raw_.run_timeout, limit.nanoseconds()); }
    submitter &leave_running(bool on = true) { return set(raw_.leave_running, on); }
    submitter &missed_runs(corepool::missed_runs policy) { return set(raw_.missed_runs, policy); }
    submitter &on_failure(corepool::on_failure policy) { return set(raw_.on_failure, policy); }

    submitter &key(std::string_view bytes) { return set(key_, std::string(bytes)); }

    /// The key whose bytes are those of `id`.
    submitter &key(std::uint64_t id) {
        return key({reinterpret_cast<const char *>(&id), sizeof id});
    }

private:
    friend submit_calls;

    static constexpr bool has_options = true;

    template <class Field, class Value> submitter &set(Field &field, Value value) {
        field = static_cast<Field>(std::move(value));
        return *this;
    }

    const corepool_pool *target() const noexcept { return pool_; }

    corepool_options native_options() const noexcept {
        corepool_options raw = raw_;
        raw.name = detail::c_string(name_);
        if (key_) {
            raw.key = key_->data();
            raw.key_size = static_cast<std::int64_t>(key_->size());
        }
        return raw;
    }

    const corepool_pool *pool_;
    corepool_options raw_ = detail::default_options();
    std::optional<std::string> name_, key_;
};

} // namespace corepool

#endif
