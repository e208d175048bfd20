#pragma once

#include <exception>
#include <memory>

#include "debugger_stop/os/event_loop.hpp"
#include "debugger_stop/os/frames.hpp"
#include "debugger_stop/wire/message.hpp"

namespace debugger_stop {

/// Typed messages over a socket. A callback may destroy the channel.
template <typename Incoming, typename Outgoing>
class Channel {
public:
    using OnMessage = std::function<void(Incoming)>;
    /// `problem` is empty when the other end closed, and else says what was wrong with its data.
    using OnClose = std::function<void(const std::string& problem)>;

    Channel(EventLoop& loop, Fd socket, OnMessage on_message, OnClose on_close)
        : receiver_(std::make_shared<Receiver>(Receiver{{}, std::move(on_message), std::move(on_close)})),
          stream_(
              loop, std::move(socket), [receiver = receiver_](auto bytes) { receiver->receive(bytes); },
              [receiver = receiver_] { receiver->close({}); }) {}
    Channel(const Channel&) = delete;
    ~Channel() { receiver_->open = false; }

    void send(const Outgoing& message) { stream_.write(frame(encode(message))); }
    bool peer_is_open() const { return stream_.peer_is_open(); }

private:
    struct Receiver {
        FrameReader frames;
        OnMessage on_message;
        OnClose on_close;
        bool open = true;

        void receive(std::string_view bytes) {
            if (open) frames.feed(bytes);
            while (auto message = next()) on_message(std::move(*message));
        }
        std::optional<Incoming> next() {
            try {
                if (const auto payload = open ? frames.next() : std::nullopt)
                    return decode<Incoming>(*payload);
            } catch (const std::exception& error) {
                close(error.what());
            }
            return std::nullopt;
        }
        void close(const std::string& problem) {
            if (std::exchange(open, false)) on_close(problem);
        }
    };

    std::shared_ptr<Receiver> receiver_;
    Stream stream_;
};

}  // namespace debugger_stop
