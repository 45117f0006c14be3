// How callables and their results cross the C API. Include <corepool.hpp>.
#ifndef COREPOOL_CALLABLE_HPP
#define COREPOOL_CALLABLE_HPP

#include <cstring>
#include <functional>
#include <memory>

#include "basics.hpp"

namespace corepool::detail {

/// A callable with its first argument. Unlike a std::tuple, it is trivial if its members are.
template <class F, class Arg> struct bound {
    F function;
    Arg arg;

    /// A task that runs once gives up its arguments.
    template <class... Rest> decltype(auto) operator()(Rest &&...rest) && {
        return std::invoke(std::move(function), std::move(arg), std::forward<Rest>(rest)...);
    }

    /// A periodic task keeps them.
    template <class... Rest> decltype(auto) operator()(Rest &&...rest) & {
        return std::invoke(function, arg, std::forward<Rest>(rest)...);
    }
};

template <class F> std::decay_t<F> bind_all(F &&function) { return std::forward<F>(function); }

template <class F, class Arg, class... Rest>
auto bind_all(F &&function, Arg &&arg, Rest &&...rest) {
    using first = bound<std::decay_t<F>, std::decay_t<Arg>>;
    return detail::bind_all(first{std::forward<F>(function), std::forward<Arg>(arg)},
                            std::forward<Rest>(rest)...);
}

/// What a future holds for a task that is called as `F(Args...)`. An rvalue reference would dangle.
template <class F, class... Args>
using returned = std::invoke_result_t<std::decay_t<F>, std::decay_t<Args>...>;
template <class F, class... Args>
using result_of = std::conditional_t<std::is_lvalue_reference_v<returned<F, Args...>>,
                                     returned<F, Args...>, std::decay_t<returned<F, Args...>>>;

template <class T, class Storage>
inline constexpr bool fits_in = std::is_trivially_copyable_v<T> && sizeof(T) <= sizeof(Storage) &&
                                alignof(T) <= alignof(Storage);

template <class Storage, class T> Storage pack(const T &value) noexcept {
    Storage storage{};
    if constexpr (!std::is_empty_v<T>) {
        std::memcpy(&storage, static_cast<const void *>(std::addressof(value)), sizeof value);
    }
    return storage;
}

/// A result travels in the pointer itself if it can, and otherwise on the heap.
template <class T> constexpr bool is_boxed() {
    if constexpr (std::is_void_v<T> || std::is_reference_v<T>) {
        return false;
    } else {
        return !fits_in<T, void *>;
    }
}

template <class T> constexpr corepool_destroy_fn destructor_of() {
    if constexpr (is_boxed<T>()) {
        return destroy<T>;
    } else {
        return nullptr;
    }
}

template <class T, class F> void *produce(F &&task) {
    if constexpr (std::is_void_v<T>) {
        static_cast<void>(std::forward<F>(task)());
        return nullptr;
    } else if constexpr (std::is_reference_v<T>) {
        return pack<void *>(std::addressof(std::forward<F>(task)()));
    } else if constexpr (is_boxed<T>()) {
        return new T(std::forward<F>(task)());
    } else {
        return pack<void *, T>(std::forward<F>(task)());
    }
}

/// Undoes `produce`.
template <class T> T consume([[maybe_unused]] void *result) {
    if constexpr (std::is_reference_v<T>) {
        return *static_cast<std::remove_reference_t<T> *>(result);
    } else if constexpr (is_boxed<T>()) {
        return std::move(*std::unique_ptr<T>(static_cast<T *>(result)));
    } else if constexpr (!std::is_void_v<T>) {
        alignas(T) unsigned char bytes[sizeof(T)];
        std::memcpy(bytes, &result, sizeof(T));
        return std::move(*std::launder(reinterpret_cast<T *>(bytes)));
    }
}

/// The body of a task that gives a `T`. `Ref` is `F &&`, or `F &` for one that runs again.
template <class T, class Ref> int call(void *arg, void **result) noexcept {
    auto &task = *static_cast<std::remove_reference_t<Ref> *>(arg);
    return guarded([&] { *result = detail::produce<T>(static_cast<Ref>(task)); });
}

template <class F> void finalize(void *arg, status) noexcept { destroy<F>(arg); }

/// The C callback for a boxed `F` that is called once, with `args`.
template <class F, class... Args> int call_once(void *box, Args... args) noexcept {
    const std::unique_ptr<F> callback(static_cast<F *>(box));
    return guarded([&] { std::invoke(std::move(*callback), args...); });
}

/// Lets the library own `box` if `code` says that it does.
template <class F> void hand_over(std::unique_ptr<F> &box, status code) {
    check(code);
    static_cast<void>(box.release());
}

} // namespace corepool::detail

#endif
