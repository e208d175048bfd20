// Messages on a step's standard input and output. srun mixes the nodes' output, keeping only lines of up to
// 1,024 bytes whole, and gives every node all of the input. So each line names its node, after a byte that
// the rest of the line never has.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "debugger_stop/os/frames.hpp"

namespace debugger_stop {

/// In place of a node: for all of them.
inline constexpr std::string_view every_node = "*";

std::string to_lines(std::string_view node, std::string_view message);

class LineReader {
public:
    using OnMessage = std::function<void(const std::string& node, std::string_view message)>;

    /// All that the node sends after this is skipped.
    using OnDamage = std::function<void(const std::string& node, const std::string& problem)>;

    /// Skips what is not ours, such as the output of a site's task prolog. A message that is too long, or on
    /// which `on_message` throws, counts as damage.
    void feed(std::string_view bytes, const OnMessage& on_message, const OnDamage& on_damage);

private:
    std::string unfinished_line_;
    std::map<std::string, std::optional<FrameReader>, std::less<>> nodes_;  ///< Nothing after damage.
};

}  // namespace debugger_stop
