// Errors, durations, and the running task's token. Include <corepool.hpp>.
#ifndef COREPOOL_BASICS_HPP
#define COREPOOL_BASICS_HPP

#include <chrono>
#include <cstdint>
#include <exception>
#include <new>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "../corepool.h"

namespace corepool {

/// How a call or a task ended.
using status = corepool_status;

/// A call failed, or a task ended with neither a value nor an exception of its own.
class error : public std::runtime_error {
public:
    /// The message defaults to this thread's last.
    explicit error(corepool::status code, const std::string &message = corepool_last_error())
        : std::runtime_error(message), status_(code) {}

    corepool::status status() const noexcept { return status_; }

private:
    corepool::status status_;
};

/// Any std::chrono duration. It is rounded up to nanoseconds, and saturates to `forever`.
class duration {
public:
    template <class Rep, class Period>
    constexpr duration(std::chrono::duration<Rep, Period> span) : nanoseconds_(convert(span)) {}

    constexpr std::int64_t nanoseconds() const noexcept { return nanoseconds_; }

    /// As the limit of a wait: one that is already past only checks, as in the standard library.
    constexpr std::int64_t limit() const noexcept { return nanoseconds_ < 0 ? 0 : nanoseconds_; }

private:
    static constexpr std::int64_t convert(std::chrono::duration<long double, std::nano> span) {
        const long double exact = span.count();
        const auto most = static_cast<long double>(INT64_MAX);
        if (exact >= most || exact <= -most) {
            return exact > 0 ? INT64_MAX : -INT64_MAX;
        }
        if (!(exact < most)) {
            throw error(COREPOOL_INVALID_ARGUMENT, "invalid duration NaN: it must be a number");
        }
        const auto whole = static_cast<std::int64_t>(exact);
        return static_cast<long double>(whole) < exact ? whole + 1 : whole;
    }

    std::int64_t nanoseconds_;
};

/// No time limit.
inline constexpr duration forever = std::chrono::nanoseconds::max();

namespace detail {

inline void check(status code) {
    if (code != COREPOOL_OK) {
        throw error(code);
    }
}

/// False for `expected`, and throws for any other failure.
inline bool succeeded(status code, status expected) {
    if (code != expected) {
        check(code);
    }
    return code == COREPOOL_OK;
}

/// Owns a C handle. Unlike std::unique_ptr, it stays readable while it is being freed, which the
/// tasks that a pool's destructor waits for rely on.
template <class T, void (*Free)(T *)> class owner {
public:
    explicit owner(T *handle = nullptr) noexcept : handle_(handle) {}
    owner(owner &&other) noexcept : handle_(other.release()) {}

    owner &operator=(owner &&other) noexcept {
        if (this != &other) {
            destroy();
            handle_ = other.release();
        }
        return *this;
    }

    ~owner() { destroy(); }

    /// The C handle, still owned by this object. Null after a move.
    T *native_handle() const noexcept { return handle_; }

    /// The C handle, which becomes yours to free.
    [[nodiscard]] T *release() noexcept { return std::exchange(handle_, nullptr); }

private:
    void destroy() noexcept {
        if (handle_) {
            Free(handle_);
        }
    }

    T *handle_;
};

template <class T> void destroy(void *object) noexcept {
    static_assert(std::is_nothrow_destructible_v<T>,
                  "the pool cannot run a destructor that throws");
    delete static_cast<T *>(object);
}

inline int fail_with_current_exception(const char *message) noexcept {
    auto *thrown = new (std::nothrow) std::exception_ptr(std::current_exception());
    return corepool_fail_with(COREPOOL_EXCEPTION_CODE, message, thrown,
                              destroy<std::exception_ptr>);
}

/// Runs user code for the library, and turns its exception into a failure.
template <class Code> int guarded(Code &&code) noexcept {
    try {
        std::forward<Code>(code)();
        return 0;
    } catch (const std::exception &thrown) {
        return fail_with_current_exception(thrown.what());
    } catch (...) {
        return fail_with_current_exception("an exception that is no std::exception");
    }
}

/// Null if the failure is absent, or came from C.
inline std::exception_ptr exception_in(const corepool_failure *failure) noexcept {
    const bool is_ours = failure && failure->code == COREPOOL_EXCEPTION_CODE && failure->detail;
    return is_ours ? *static_cast<const std::exception_ptr *>(failure->detail) : nullptr;
}

inline void rethrow_any_in(const corepool_failure *failure) {
    if (const auto thrown = exception_in(failure)) {
        std::rethrow_exception(thrown);
    }
}

inline std::string copy_of(const char *text) { return text ? text : ""; }

/// Copies each view that the library shows to visit().
template <class View, class Copy, Copy (*copy)(const View *)> class copies {
public:
    static void visit(void *self, const View *view) noexcept {
        auto &into = *static_cast<copies *>(self);
        try {
            into.all_.push_back(copy(view));
        } catch (...) {
            into.failure_ = std::current_exception();
        }
    }

    auto take() {
        if (failure_) {
            std::rethrow_exception(failure_);
        }
        return std::move(all_);
    }

private:
    std::vector<Copy> all_;
    std::exception_ptr failure_;
};

} // namespace detail

/// Whether the running task has been asked to stop. False outside a task.
inline bool interrupted() noexcept { return corepool_interrupted(); }

/// Sleeps, and returns true; or returns false as soon as the running task is interrupted.
[[nodiscard]] inline bool sleep_for(duration span) {
    return detail::succeeded(corepool_sleep(span.limit()), COREPOOL_INTERRUPTED);
}

} // namespace corepool

#endif
