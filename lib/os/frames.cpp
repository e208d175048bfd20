#include "debugger_stop/os/frames.hpp"

#include <arpa/inet.h>
#include <poll.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <cstring>
#include <utility>

#include "debugger_stop/base/error.hpp"

namespace debugger_stop {

std::string frame(std::string_view payload) {
    const std::uint32_t length = htonl(static_cast<std::uint32_t>(payload.size()));
    return std::string(reinterpret_cast<const char*>(&length), sizeof length).append(payload);
}

std::optional<std::string> FrameReader::next() {
    const std::string_view rest = std::string_view(buffer_).substr(taken_);
    std::uint32_t length = 0;
    if (rest.size() >= sizeof length) {
        std::memcpy(&length, rest.data(), sizeof length);
        length = ntohl(length);
        if (length > max_payload)
            throw Error("a message of {} bytes is over the limit of {}", length, max_payload);
        if (rest.size() >= sizeof length + length) {
            taken_ += sizeof length + length;
            return std::string(rest.substr(sizeof length, length));
        }
    }
    if (std::exchange(taken_, 0) > 0) std::string(rest).swap(buffer_);
    return std::nullopt;
}

std::optional<std::string> FrameReader::await_next(int fd, std::chrono::steady_clock::time_point deadline) {
    std::array<char, 65536> buffer;
    while (true) {
        if (auto payload = next()) return payload;

        const auto left =
            std::chrono::ceil<std::chrono::milliseconds>(deadline - std::chrono::steady_clock::now());
        pollfd input{fd, POLLIN, 0};
        const int timeout = left.count() > INT_MAX ? -1 : static_cast<int>(left.count());
        if (left.count() <= 0 || poll(&input, 1, timeout) <= 0) return std::nullopt;
        const ssize_t size = read(fd, buffer.data(), buffer.size());
        if (size <= 0) return std::nullopt;
        feed({buffer.data(), static_cast<std::size_t>(size)});
    }
}

}  // namespace debugger_stop
