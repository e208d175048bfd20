#include "sdebug/commands/words.hpp"

#include <utility>

#include "debugger_stop/base/error.hpp"
#include "debugger_stop/base/text.hpp"
#include "debugger_stop/model/expression.hpp"

namespace debugger_stop {
namespace {

bool is_quote(char c) { return c == '"' || c == '\''; }

/// Follows the brackets and strings of some text.
class Nesting {
public:
    void take(char c) {
        if (std::exchange(is_escaped_, false)) return;
        if (quote_ != 0) {
            is_escaped_ = c == '\\';
            if (c == quote_) quote_ = 0;
        } else if (is_quote(c)) {
            quote_ = c;
        } else {
            depth_ += c == '(' || c == '[' ? 1 : c == ')' || c == ']' ? -1 : 0;
        }
    }

    bool is_in_string() const { return quote_ != 0; }
    bool is_open() const { return is_in_string() || depth_ > 0; }

private:
    char quote_ = 0;
    bool is_escaped_ = false;
    int depth_ = 0;
};

bool is_operator(std::string_view word) { return is_infix_operator(word) || word == "="; }

bool is_unfinished(std::string_view text) {
    Nesting nesting;
    for (const char c : text) nesting.take(c);
    const std::string_view last = text.substr(text.rfind(' ') + 1);
    return nesting.is_open() || is_operator(last) || is_one_of(lower_case(last), "! not .not.");
}

template <typename BelongsToTheLast>
Words joined_where(Words arguments, std::string_view separator, BelongsToTheLast belongs) {
    Words joined;
    for (std::string& argument : arguments) {
        if (!joined.empty() && belongs(joined.back(), argument)) {
            joined.back().append(separator).append(argument);
        } else {
            joined.push_back(std::move(argument));
        }
    }
    return joined;
}

}  // namespace

Words split_line(std::string_view line) {
    Words words;
    while (!(line = trim(line)).empty() && !line.starts_with('#')) {
        Nesting nesting;
        std::size_t size = 0;
        while (size < line.size() && (nesting.is_in_string() || (line[size] != ' ' && line[size] != '\t')))
            nesting.take(line[size++]);
        if (nesting.is_in_string()) throw Error("a closing quote is missing");
        const std::string_view word = line.substr(0, size);
        line.remove_prefix(size);

        const bool is_operand = (!words.empty() && is_unfinished(words.back())) ||
                                is_operator(trim(line).substr(0, trim(line).find(' ')));
        const std::size_t start = word.starts_with("--") ? word.find('=') + 1 : 0;
        const bool is_quoted = start < word.size() && is_quote(word[start]) &&
                               word.find(word[start], start + 1) == word.size() - 1;
        words.emplace_back(
            is_quoted && !is_operand
                ? std::string(word.substr(0, start)).append(word.substr(start + 1, word.size() - start - 2))
                : std::string(word));
    }
    return words;
}

Words with_lists_joined(Words arguments) {
    return joined_where(std::move(arguments), "", [](const std::string& last, const std::string& next) {
        return last.ends_with(',') && !next.starts_with('-');
    });
}

Words with_expressions_joined(Words arguments) {
    return joined_where(std::move(arguments), " ", [](const std::string& last, const std::string& next) {
        const bool follows_a_keyword =
            last == "print" || last == "p" || (last.starts_with("--") && !last.contains('='));
        return !follows_a_keyword && !next.starts_with("--") && (is_unfinished(last) || is_operator(next));
    });
}

Words split_expressions(std::string_view list) {
    Words expressions(1);
    Nesting nesting;
    for (const char c : list) {
        c == ',' && !nesting.is_open() ? void(expressions.emplace_back()) : expressions.back().push_back(c);
        nesting.take(c);
    }
    return expressions;
}

}  // namespace debugger_stop
