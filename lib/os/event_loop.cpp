#include "debugger_stop/os/event_loop.hpp"

#include <poll.h>

#include <array>
#include <string>

#include <asio/executor_work_guard.hpp>
#include <asio/io_context.hpp>
#include <asio/posix/stream_descriptor.hpp>
#include <asio/post.hpp>
#include <asio/steady_timer.hpp>
#include <asio/write.hpp>

namespace debugger_stop {
namespace {

using AsioDescriptor = asio::posix::stream_descriptor;

/// An Asio handler that calls a member of `state` only if that still exists, and keeps it alive meanwhile.
template <typename State>
auto unless_gone(State& state, void (State::*member)()) {
    return [weak = state.weak_from_this(), member](const asio::error_code& error) {
        const auto alive = weak.lock();
        if (alive && error != asio::error::operation_aborted) (*alive.*member)();
    };
}

}  // namespace

EventLoop::EventLoop() : context_(std::make_unique<asio::io_context>(1)) {}
EventLoop::~EventLoop() = default;

void EventLoop::run() {
    const auto keep_running = asio::make_work_guard(*context_);
    context_->run();
    context_->restart();
}

void EventLoop::stop() { context_->stop(); }
void EventLoop::post(Callback callback) { asio::post(*context_, std::move(callback)); }

struct Timer::State : std::enable_shared_from_this<State> {
    explicit State(EventLoop& loop) : timer(loop.context()) {}

    void arm() {
        timer.expires_after(delay);
        timer.async_wait(unless_gone(*this, &State::fire));
    }
    void fire() {
        if (repeats) arm();
        done = !repeats;
        callback();
    }

    asio::steady_timer timer;
    Duration delay{};
    Callback callback;
    bool repeats = false;
    bool done = false;
};

void Timer::start(Duration delay, Callback callback, bool repeats) {
    state_ = std::make_shared<State>(*loop_);
    state_->delay = delay;
    state_->callback = std::move(callback);
    state_->repeats = repeats;
    state_->arm();
}

bool Timer::is_set() const { return state_ && !state_->done; }

struct Watch::State : std::enable_shared_from_this<State> {
    State(EventLoop& loop, int fd, Callback on_readable)
        : descriptor(loop.context(), fd), callback(std::move(on_readable)) {}

    void arm() { descriptor.async_wait(AsioDescriptor::wait_read, unless_gone(*this, &State::fire)); }
    void fire() {
        callback();
        if (descriptor.is_open()) arm();
    }

    AsioDescriptor descriptor;
    Callback callback;
};

Watch::Watch(EventLoop& loop, int fd, Callback on_readable)
    : state_(std::make_shared<State>(loop, fd, std::move(on_readable))) {
    state_->arm();
}

Watch::~Watch() {
    if (state_) state_->descriptor.release();
}

struct Stream::State : std::enable_shared_from_this<State> {
    State(EventLoop& loop, Fd fd) : descriptor(loop.context(), fd.release()) {
        descriptor.non_blocking(true);
    }

    // Waiting first and reading afterwards spares each of thousands of idle streams a buffer.
    void await_data() { descriptor.async_wait(AsioDescriptor::wait_read, unless_gone(*this, &State::read)); }
    void read() {
        std::array<char, 65536> buffer;
        asio::error_code error;
        const std::size_t size = descriptor.read_some(asio::buffer(buffer), error);
        if (error && error != asio::error::would_block) return on_close();
        if (size > 0) on_data({buffer.data(), size});
        if (descriptor.is_open()) await_data();
    }
    void flush() {
        asio::error_code error;
        unsent.erase(0, asio::write(descriptor, asio::buffer(unsent), error));
        if (error == asio::error::would_block) {
            descriptor.async_wait(AsioDescriptor::wait_write, unless_gone(*this, &State::flush));
        } else {
            std::string().swap(unsent);
        }
    }

    AsioDescriptor descriptor;
    OnData on_data;
    Callback on_close;
    std::string unsent;
};

Stream::Stream(EventLoop& loop, Fd fd) : state_(std::make_shared<State>(loop, std::move(fd))) {}

Stream::Stream(EventLoop& loop, Fd fd, OnData on_data, Callback on_close) : Stream(loop, std::move(fd)) {
    state_->on_data = std::move(on_data);
    state_->on_close = std::move(on_close);
    state_->await_data();
}

Stream::~Stream() {
    asio::error_code ignored;
    if (state_) std::ignore = state_->descriptor.close(ignored);
}

void Stream::write(std::string_view bytes) {
    const bool was_idle = state_->unsent.empty();
    state_->unsent.append(bytes);
    if (was_idle) state_->flush();
}

bool Stream::peer_is_open() const {
    pollfd hangup{state_->descriptor.native_handle(), POLLRDHUP, 0};
    return poll(&hangup, 1, 0) == 0;
}

}  // namespace debugger_stop
