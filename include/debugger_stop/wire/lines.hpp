// Messages on a step's standard input and output. srun mixes the nodes' output, keeping only lines of up to
// 1,024 bytes whole, and gives every node all of the input. So each line names its node: "@n3 <bytes>".
#pragma once

#include <functional>
#include <map>
#include <string>

#include "debugger_stop/os/frames.hpp"

namespace debugger_stop {

std::string to_lines(std::string_view node, std::string_view message);

class LineReader {
public:
    using OnMessage = std::function<void(const std::string& node, std::string_view message)>;

    /// Skips lines that are not ours, such as those of a site's task prolog.
    void feed(std::string_view bytes, const OnMessage& on_message);

private:
    std::string unfinished_line_;
    std::map<std::string, FrameReader, std::less<>> nodes_;
};

}  // namespace debugger_stop
