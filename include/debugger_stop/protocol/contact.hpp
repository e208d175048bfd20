#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace debugger_stop {

/// How a step's helpers find their starter, and how each knows the other. It travels as the value of one
/// environment variable. Every field has a fixed width, so nobody has to parse it with privileges.
struct Contact {
    using Token = std::array<char, 32>;

    static constexpr const char* variable = "SLURM_DEBUGGER_CONTACT";

    std::array<char, 4> port;   ///< In hexadecimal.
    Token helper_token;         ///< The first bytes that a helper sends.
    Token starter_token;        ///< The starter's answer.
    char if_we_fail = 'k';      ///< 'k' to kill the tasks, or 'r' to let them run.
    char may_stop_ranks = 'y';  ///< 'n' if no rank will ever wait for a user.
    char records_mpi = 'n';     ///< 'y' to preload the recorder.
    char terminator = '\0';

    /// The options only report, and a failure to do so must not change how the job ends.
    bool is_best_effort() const { return if_we_fail == 'r'; }

    const char* text() const { return reinterpret_cast<const char*>(this); }
};

template <std::size_t size>
constexpr std::string_view view(const std::array<char, size>& field) {
    return {field.data(), size};
}

/// Compares in a time that does not tell how much of a guess was right.
inline bool matches(const Contact::Token& token, std::string_view guess) {
    if (guess.size() != token.size()) return false;
    int difference = 0;
    for (std::size_t i = 0; i < token.size(); ++i) difference |= token[i] ^ guess[i];
    return difference == 0;
}

}  // namespace debugger_stop
