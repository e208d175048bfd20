#include "spank/starter/tool_presence.hpp"

namespace debugger_stop {

bool ToolPresence::arrive(ToolInterface interface, ToolAttached order) {
    if (!present_.insert(interface).second) return false;
    awaited_ += broadcast_(order);
    // A helper may die, or have a thread that is in uninterruptible sleep.
    timeout_.after(launch_timeout, [this] {
        if (std::exchange(awaited_, 0) > 0) on_released_();
    });
    return true;
}

void ToolPresence::leave(ToolInterface interface) {
    if (present_.erase(interface) > 0 && present_.empty()) broadcast_(ToolDetached{});
}

void ToolPresence::handle_released() {
    if (awaited_ > 0 && --awaited_ == 0) on_released_();
}

}  // namespace debugger_stop
