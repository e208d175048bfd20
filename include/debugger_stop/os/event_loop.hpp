// The little of Asio that we use, behind an interface that is quick to compile.
// Destroying a Timer, Watch or Stream cancels its callbacks, also from within one of them.
#pragma once

#include <functional>
#include <memory>
#include <string_view>

#include "debugger_stop/base/duration.hpp"
#include "debugger_stop/os/fd.hpp"

namespace asio {
class io_context;
}

namespace debugger_stop {

using Callback = std::function<void()>;

class EventLoop {
public:
    EventLoop();
    ~EventLoop();

    /// Runs callbacks until stop(). An exception from one passes through; run() may then be called again.
    void run();
    /// These two may be called from any thread.
    void stop();
    void post(Callback callback);

    asio::io_context& context() { return *context_; }

private:
    std::unique_ptr<asio::io_context> context_;
};

class Timer {
public:
    explicit Timer(EventLoop& loop) : loop_(&loop) {}

    /// Each of these replaces what was set before.
    void after(Duration delay, Callback callback) { start(delay, std::move(callback), false); }
    void every(Duration period, Callback callback) { start(period, std::move(callback), true); }
    void cancel() { state_.reset(); }
    bool is_set() const;

private:
    struct State;
    void start(Duration delay, Callback callback, bool repeats);

    EventLoop* loop_;
    std::shared_ptr<State> state_;
};

/// Calls back whenever a descriptor, which it does not own, is readable.
class Watch {
public:
    Watch(EventLoop& loop, int fd, Callback on_readable);
    Watch(Watch&&) = default;
    ~Watch();

private:
    struct State;
    std::shared_ptr<State> state_;
};

/// A socket or pipe that never blocks. The program must block or ignore SIGPIPE.
class Stream {
public:
    using OnData = std::function<void(std::string_view)>;

    /// `on_close` is called once, when the other end has closed or failed.
    Stream(EventLoop& loop, Fd fd, OnData on_data, Callback on_close);
    /// A stream that is only written to.
    Stream(EventLoop& loop, Fd fd);
    Stream(Stream&&) = default;
    ~Stream();

    /// Queues what cannot be sent at once. A failure is left for the reading side to notice.
    void write(std::string_view bytes);
    /// Whether the other end of a socket is still open, whatever data is waiting to be read.
    bool peer_is_open() const;

private:
    struct State;
    std::shared_ptr<State> state_;
};

}  // namespace debugger_stop
