#include "debugger_stop/os/descriptor.hpp"

#include <fcntl.h>
#include <linux/major.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <fmt/format.h>

#include "debugger_stop/base/text.hpp"
#include "debugger_stop/os/file.hpp"
#include "debugger_stop/os/kernel_calls.hpp"
#include "debugger_stop/os/process.hpp"

namespace debugger_stop {
namespace {

using Kind = Descriptor::Kind;

template <typename Value>
Value socket_option(const Fd& socket, int name) {
    Value value{};
    socklen_t size = sizeof value;
    getsockopt(socket.get(), SOL_SOCKET, name, &value, &size);
    return value;
}

std::optional<std::chrono::nanoseconds> socket_timeout(const Fd& socket, int name) {
    const auto [seconds, microseconds] = socket_option<timeval>(socket, name);
    if (seconds == 0 && microseconds == 0) return std::nullopt;
    return std::chrono::seconds(std::min<time_t>(seconds, INT32_MAX)) +
           std::chrono::microseconds(microseconds);
}

Descriptor describe_socket(pid_t thread, int number) {
    const Process process(ProcessStatus::of(thread).process);
    const Fd socket(descriptor_through(process.pidfd(), number));
    if (!socket) return {};
    return {socket_option<int>(socket, SO_TYPE) == SOCK_STREAM ? Kind::stream_socket : Kind::message_socket,
            socket_timeout(socket, SO_RCVTIMEO), socket_timeout(socket, SO_SNDTIMEO)};
}

Kind kind_of_device(unsigned major) {
    if (major == MEM_MAJOR) return Kind::memory_device;  // /dev/zero and /dev/urandom
    const bool is_pseudo_terminal = major - UNIX98_PTY_SLAVE_MAJOR < UNIX98_PTY_MAJOR_COUNT;
    return is_pseudo_terminal || major == TTY_MAJOR || major == TTYAUX_MAJOR ? Kind::terminal : Kind::other;
}

}  // namespace

bool Descriptor::is_blocking(pid_t thread, int number) {
    const std::string text = read_file(fmt::format("/proc/{}/fdinfo/{}", thread, number)).value_or("");
    const auto words = split(text, "\t\n");  // "pos:", the offset, "flags:", the flags in octal
    return words.size() > 3 && (parse_number<int>(words[3], 8).value_or(0) & O_NONBLOCK) == 0;
}

Descriptor Descriptor::of(pid_t thread, int number) try {
    struct statx file{};
    const std::string path = fmt::format("/proc/{}/fd/{}", thread, number);
    if (statx(AT_FDCWD, path.c_str(), AT_STATX_DONT_SYNC, STATX_TYPE, &file) != 0) return {};
    if (S_ISSOCK(file.stx_mode)) return describe_socket(thread, number);
    if (S_ISCHR(file.stx_mode)) return {kind_of_device(file.stx_rdev_major)};
    return {S_ISFIFO(file.stx_mode) ? Kind::pipe : Kind::other};
} catch (const std::system_error&) {  // The process has just gone.
    return {};
}

}  // namespace debugger_stop
