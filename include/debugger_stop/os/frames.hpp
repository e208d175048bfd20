#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

namespace debugger_stop {

/// `payload` behind its length, as four bytes, most significant first.
std::string frame(std::string_view payload);

/// Cuts a stream of bytes back into payloads.
class FrameReader {
public:
    static constexpr std::size_t max_payload = std::size_t{64} << 20;

    void feed(std::string_view bytes) { buffer_.append(bytes); }
    /// The next complete payload. Throws as soon as a length above max_payload is seen.
    std::optional<std::string> next();

    /// The same, reading `fd` as needed. Nothing if that ends, or the deadline passes, first.
    std::optional<std::string> await_next(int fd, std::chrono::steady_clock::time_point deadline);

private:
    std::string buffer_;
    std::size_t taken_ = 0;
};

}  // namespace debugger_stop
