// Live configuration, metrics, alarms, a dashboard and advice. Include <corepool.hpp>. Absent with
// COREPOOL_NO_OPS, which a library that was built without them defines.
#ifndef COREPOOL_SUPERVISOR_HPP
#define COREPOOL_SUPERVISOR_HPP

#include <cstdio>
#include <string_view>

#include "events.hpp"
#include "pool.hpp"

namespace corepool {

namespace detail {

/// As without_nul(), for text that may hold credentials.
inline std::string secret(const char *setting, std::string text) {
    if (text.find('\0') != std::string::npos) {
        throw error(COREPOOL_INVALID_ARGUMENT,
                    std::string("invalid ") + setting + " (not shown): it must not contain NUL");
    }
    return text;
}

class headers {
public:
    void add(std::string name, std::string value) {
        all_.emplace_back(without_nul("header name", std::move(name)),
                          secret("header value", std::move(value)));
    }

    /// It borrows the strings.
    std::vector<corepool_header> native() const {
        std::vector<corepool_header> raw;
        raw.reserve(all_.size());
        for (const auto &[name, value] : all_) {
            raw.push_back({name.c_str(), value.c_str()});
        }
        return raw;
    }

private:
    std::vector<std::pair<std::string, std::string>> all_;
};

} // namespace detail

/// Where to post alarms. corepool_webhook in corepool.h describes each part.
class webhook {
public:
    explicit webhook(std::string url) : url_(detail::secret("webhook url", std::move(url))) {}

    webhook &body_template(std::string text) {
        template_ = detail::secret("body_template", std::move(text));
        return *this;
    }

    webhook &header(std::string name, std::string value) {
        headers_.add(std::move(name), std::move(value));
        return *this;
    }

private:
    friend class supervisor_config;

    std::string url_;
    std::optional<std::string> template_;
    detail::headers headers_;
};

/// What a supervisor is to do. corepool_supervisor_config in corepool.h describes each setting.
///
/// Callbacks run one at a time on a thread of the supervisor's, perhaps before its constructor
/// returns. An exception from one is logged as an error, and costs nothing else.
class supervisor_config {
public:
    using self = supervisor_config;

    supervisor_config() noexcept { corepool_supervisor_config_init(&raw_, sizeof raw_); }

    self &listen(std::string address) { return set("listen", listen_, std::move(address)); }
    self &sample_interval(duration span) { return set(raw_.sample_interval, span.nanoseconds()); }

    /// A file's path, an http(s):// URL or an etcd(s):// key.
    self &source(std::string location) { return set("source", source_, std::move(location)); }
    self &format(std::string name) { return set("format", format_, std::move(name)); }
    self &poll_interval(duration span) { return set(raw_.poll_interval, span.nanoseconds()); }
    self &json_pointer(std::string path) { return set("json_pointer", pointer_, std::move(path)); }
    self &ca_file(std::string path) { return set("ca_file", ca_file_, std::move(path)); }

    self &client_certificate(std::string certificate, std::string key) {
        set("client_certificate", certificate_, std::move(certificate));
        return set("client_key", key_, std::move(key));
    }

    /// Adds a header to each request to the source.
    self &header(std::string name, std::string value) {
        headers_.add(std::move(name), std::move(value));
        return *this;
    }

    /// Adds a place to post alarms to.
    self &webhook(corepool::webhook receiver) {
        webhooks_.push_back(std::move(receiver));
        return *this;
    }

    /// Takes alarms, in place of the log.
    self &on_alarm(std::function<void(const alarm &)> callback) {
        return set(callbacks_.on_alarm, std::move(callback));
    }

    /// Sees every event, alarms included, after it is logged.
    self &on_event(std::function<void(const event &)> callback) {
        return set(callbacks_.on_event, std::move(callback));
    }

    /// Takes the lines of the log, in place of stderr. If it throws, the line goes there after all.
    self &log(std::function<void(level, std::string_view)> sink) {
        return set(callbacks_.log, std::move(sink));
    }

private:
    friend class supervisor;

    struct callbacks {
        std::function<void(const alarm &)> on_alarm;
        std::function<void(const event &)> on_event;
        std::function<void(level, std::string_view)> log;
    };

    template <class Field> self &set(Field &field, Field value) {
        field = std::move(value);
        return *this;
    }

    self &set(const char *setting, std::optional<std::string> &field, std::string text) {
        field = detail::secret(setting, std::move(text));
        return *this;
    }

    static void write_log(void *all, corepool_level weight, const char *line) noexcept {
        try {
            static_cast<callbacks *>(all)->log(static_cast<level>(weight), line);
        } catch (...) {
            // Calling an empty sink throws too.
            std::fprintf(stderr, "corepool: %s\n", line);
        }
    }

    static void report(void *all, const char *thrown) noexcept {
        char line[512];
        std::snprintf(line, sizeof line, "a supervisor's callback threw: %s", thrown);
        write_log(all, COREPOOL_LEVEL_ERROR, line);
    }

    template <auto Callback, class View> static void call(void *all, const View *view) noexcept {
        try {
            (static_cast<callbacks *>(all)->*Callback)(detail::copy_of(view));
        } catch (const std::exception &thrown) {
            report(all, thrown.what());
        } catch (...) {
            report(all, "an exception that is no std::exception");
        }
    }

    corepool_supervisor *start(const std::vector<corepool_pool *> &pools) const {
        const auto headers = headers_.native();
        std::vector<std::vector<corepool_header>> hook_headers;
        std::vector<corepool_webhook> hooks;
        for (const auto &hook : webhooks_) {
            const auto &its = hook_headers.emplace_back(hook.headers_.native());
            hooks.push_back(
                {hook.url_.c_str(), detail::c_string(hook.template_), its.data(), its.size()});
        }
        auto context = std::make_unique<callbacks>(callbacks_);
        corepool_supervisor_config raw = raw_;
        raw.listen = detail::c_string(listen_);
        raw.source = detail::c_string(source_);
        raw.format = detail::c_string(format_);
        raw.json_pointer = detail::c_string(pointer_);
        raw.ca_file = detail::c_string(ca_file_);
        raw.client_certificate = detail::c_string(certificate_);
        raw.client_key = detail::c_string(key_);
        raw.headers = headers.data();
        raw.header_count = headers.size();
        raw.webhooks = hooks.data();
        raw.webhook_count = hooks.size();
        raw.context = context.get();
        raw.destroy_context = detail::destroy<callbacks>;
        raw.on_alarm = context->on_alarm ? call<&callbacks::on_alarm, corepool_alarm> : nullptr;
        raw.on_event = context->on_event ? call<&callbacks::on_event, corepool_event> : nullptr;
        raw.log = context->log ? write_log : nullptr;
        corepool_supervisor *made = nullptr;
        detail::hand_over(context,
                          corepool_supervisor_new(&raw, pools.data(), pools.size(), &made));
        return made;
    }

    corepool_supervisor_config raw_;
    std::optional<std::string> listen_, source_, format_, pointer_, ca_file_, certificate_, key_;
    detail::headers headers_;
    std::vector<corepool::webhook> webhooks_;
    callbacks callbacks_;
};

/// Watches and retunes any number of pools, by their names. It keeps none of them open. Destroying
/// it closes it.
class supervisor : public detail::owner<corepool_supervisor, corepool_supervisor_free> {
public:
    /// Written as {orders, mail}.
    using pool_list = std::vector<std::reference_wrapper<const thread_pool>>;

    /// Starts at once, and applies the source's document.
    explicit supervisor(const pool_list &watched, const supervisor_config &settings = {})
        : owner(settings.start(handles_of(watched))) {}

    /// Starts an equal one, with the last applied document. It is meant for a forked child, where
    /// every other call on this one throws COREPOOL_FORKED.
    [[nodiscard]] supervisor successor(const pool_list &watched) const {
        const auto handles = handles_of(watched);
        corepool_supervisor *made = nullptr;
        detail::check(
            corepool_supervisor_successor(native_handle(), handles.data(), handles.size(), &made));
        return supervisor(made);
    }

    /// Adds a pool, and applies its section.
    void add_pool(const thread_pool &pool) {
        detail::check(corepool_supervisor_add_pool(native_handle(), pool.native_handle()));
    }

    /// Stops watching a pool, which keeps its settings. Says whether there was one of that name.
    bool remove_pool(const std::string &name) {
        const std::string checked = detail::without_nul("name", name);
        bool removed = false;
        detail::check(corepool_supervisor_remove_pool(native_handle(), checked.c_str(), &removed));
        return removed;
    }

    /// The pools' names.
    std::vector<std::string> pools() const { return list<char>(corepool_supervisor_pools); }

    /// Applies a whole document and gives the change, or throws bad_document. `format` is "toml",
    /// "yaml" or "json"; by default the source's, or else TOML.
    event apply(std::string_view document, const char *format = nullptr) {
        detail::copies<corepool_event, event, detail::copy_of> shown;
        const status code = corepool_supervisor_apply(native_handle(), document.data(),
                                                      document.size(), format, shown.visit, &shown);
        if (!detail::succeeded(code, COREPOOL_BAD_DOCUMENT)) {
            throw bad_document(shown.take().at(0));
        }
        return shown.take().at(0);
    }

    /// The dashboard's address, such as "http://127.0.0.1:9100". Empty while it is not listening.
    std::string url() const { return text(corepool_supervisor_url); }

    std::string prometheus() const { return text(corepool_supervisor_prometheus); }
    std::string json() const { return text(corepool_supervisor_json); }

    /// The alarms that are not yet resolved, silenced ones included.
    std::vector<alarm> alarms() const { return list<corepool_alarm>(corepool_supervisor_alarms); }

    /// A diagnosis for each pool whose recent samples show a sizing problem. It changes nothing.
    std::vector<corepool::advice> advice() const {
        return list<corepool_advice>(corepool_supervisor_advice);
    }

    /// Stops listening, following and sampling. False if a callback has yet to return.
    bool close() {
        return detail::succeeded(corepool_supervisor_close(native_handle()), COREPOOL_TIMEOUT);
    }

private:
    // A template, so that an empty pool_list in braces cannot be taken for a handle.
    template <class Handle> explicit supervisor(Handle *made) noexcept : owner(made) {}

    static std::vector<corepool_pool *> handles_of(const pool_list &watched) {
        std::vector<corepool_pool *> handles;
        handles.reserve(watched.size());
        for (const thread_pool &pool : watched) {
            handles.push_back(pool.native_handle());
        }
        return handles;
    }

    std::string text(decltype(corepool_supervisor_json) *ask) const {
        char *given = nullptr;
        detail::check(ask(native_handle(), &given));
        const detail::owner<char, corepool_supervisor_text_free> freed(given);
        return detail::copy_of(given);
    }

    template <class View, class Call>
    auto list(Call walk) const -> std::vector<decltype(detail::copy_of(std::declval<View *>()))> {
        detail::copies<View, decltype(detail::copy_of(std::declval<const View *>())),
                       detail::copy_of>
            shown;
        detail::check(walk(native_handle(), shown.visit, &shown));
        return shown.take();
    }
};

} // namespace corepool

#endif
