#pragma once

#include <chrono>
#include <string_view>

namespace debugger_stop {

/// One line on a terminal, rewritten in place, that appears only when a wait gets long.
class Progress {
public:
    Progress() = default;
    Progress(const Progress&) = delete;
    ~Progress() { clear(); }

    void show(std::string_view activity);
    void clear();

private:
    std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
    bool is_shown_ = false;
};

}  // namespace debugger_stop
