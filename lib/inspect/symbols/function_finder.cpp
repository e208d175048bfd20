#include "debugger_stop/inspect/symbols/function_finder.hpp"

#include <algorithm>
#include <cctype>

#include "debugger_stop/base/text.hpp"
#include "debugger_stop/inspect/symbols/names.hpp"

namespace debugger_stop {
namespace {

/// The function's own name comes last, after all its class's template arguments.
constexpr std::size_t longest_name_to_search = 1 << 16;

std::string without_template_arguments(std::string_view name) {
    const std::size_t operator_at = std::min(name.find("operator"), name.size());
    std::string plain;
    int depth = 0;
    for (const char c : name.substr(0, operator_at)) {
        depth += c == '<' ? 1 : 0;
        if (depth == 0) plain += c;
        depth -= c == '>' ? 1 : 0;
    }
    return plain.append(name.substr(operator_at));
}

bool ends_in_name(std::string_view qualified, std::string_view name) {
    return qualified.ends_with(name) &&
           (qualified.size() == name.size() || qualified[qualified.size() - name.size() - 1] == ':');
}

/// "void tick (int) const" is tick.
std::string_view bare_name(std::string_view name) {
    if (name.ends_with(" const")) name.remove_suffix(std::string_view(" const").size());
    std::size_t end = name.size();
    for (int depth = 0; name.ends_with(')') && !name.ends_with("operator()") && end > 0;) {
        --end;
        depth += name[end] == ')' ? 1 : name[end] == '(' ? -1 : 0;
        if (depth == 0) break;
    }
    name = trim(name.substr(0, end));

    std::size_t start = 0;
    int depth = 0;
    for (std::size_t at = 0; at < std::min(name.size(), name.find("operator")); ++at) {
        depth += name[at] == '<' || name[at] == '(' ? 1 : name[at] == '>' || name[at] == ')' ? -1 : 0;
        if (depth == 0 && (name[at] == ' ' || name[at] == '*' || name[at] == '&')) start = at + 1;
    }
    name.remove_prefix(start);
    return name.starts_with("::") ? name.substr(2) : name;
}

/// A word that any symbol of the function has in it, which spares demangling the others.
std::string last_identifier(std::string_view name) {
    const std::string plain = without_template_arguments(bare_name(name));
    const std::string last = plain.substr(plain.find_last_of(":~") + 1);
    return last.starts_with("operator") ? "" : last;
}

}  // namespace

bool is_name_of(std::string_view function, std::string_view name) {
    return ends_in_name(function, bare_name(name)) ||
           ends_in_name(without_template_arguments(function), bare_name(name));
}

bool is_symbol_of(std::string_view symbol, std::string_view name) {
    if (symbol == name) return true;
    // These pieces of a function are jumped to, or run after it has been called.
    if (symbol.contains(".cold") || symbol.contains("._omp_fn")) return false;
    name = bare_name(name);
    const std::string written = source_name(symbol, longest_name_to_search);
    if (is_name_of(written, name)) return true;
    const bool is_in_fortran_module = symbol.contains("_MOD_");
    return is_in_fortran_module ? ends_in_name(written, lower_case(name)) : written == lower_case(name) + "_";
}

const std::vector<Address>& FunctionFinder::entries_in(Binary& binary) {
    const auto [known, is_new] = entries_.try_emplace(&binary);
    std::vector<Address>& entries = known->second;
    if (!is_new) return entries;

    const std::string word = last_identifier(name_);
    const std::string lower_word = lower_case(word);
    for (const Binary::Symbol& symbol : binary.symbols()) {
        const std::string_view text = symbol.name;
        if (!text.contains(word) && !text.contains(lower_word)) continue;
        // An indirect function's symbol is the code that chooses it, which the loader runs.
        if (!symbol.is_indirect && is_symbol_of(text, name_)) entries.push_back(symbol.start);
    }
    return entries;
}

}  // namespace debugger_stop
