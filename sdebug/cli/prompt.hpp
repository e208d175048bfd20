#pragma once

#include <functional>
#include <optional>

#include "sdebug/commands/words.hpp"

namespace debugger_stop {

/// Reads lines at a terminal through libedit, with completion and a history that is kept in the user's home.
/// There can be only one at a time.
class Prompt {
public:
    /// Takes the line up to the word that is being typed, and that word's start. It may give words that do
    /// not fit.
    using Complete = std::function<Words(std::string_view before, std::string_view start)>;

    explicit Prompt(Complete complete);
    Prompt(const Prompt&) = delete;

    /// Nothing at the end of input. Ctrl-C gives an empty line.
    std::optional<std::string> read(const std::string& text) const;

private:
    std::string history_file_;
};

}  // namespace debugger_stop
