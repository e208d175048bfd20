#pragma once

#include <cerrno>
#include <stdexcept>
#include <system_error>

#include <fmt/format.h>

namespace debugger_stop {

/// A failure whose text is fit to show to the user.
class Error : public std::runtime_error {
public:
    template <typename... Args>
    explicit Error(fmt::format_string<Args...> format, Args&&... args)
        : std::runtime_error(fmt::format(format, std::forward<Args>(args)...)) {}
};

/// Throws "<what>: <errno's text>".
template <typename... Args>
[[noreturn]] void throw_errno(fmt::format_string<Args...> what, Args&&... args) {
    const int cause = errno;
    throw std::system_error(cause, std::generic_category(), fmt::format(what, std::forward<Args>(args)...));
}

/// Passes on the result of a system call, or throws like throw_errno if it is negative.
template <typename Result, typename... Args>
Result check(Result result, fmt::format_string<Args...> what, Args&&... args) {
    if (result < 0) throw_errno(what, std::forward<Args>(args)...);
    return result;
}

}  // namespace debugger_stop
