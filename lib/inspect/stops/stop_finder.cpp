#include "debugger_stop/inspect/stops/stop_finder.hpp"

#include "debugger_stop/base/text.hpp"
#include "debugger_stop/inspect/symbols/names.hpp"
#include "debugger_stop/inspect/values/native_frame.hpp"

namespace debugger_stop {

const LineSearch& StopFinder::in(Binary& binary, bool with_dwarf) {
    if (const auto known = found_.find(&binary); known != found_.end()) return known->second;
    with_dwarf &= has_users_code(binary.name());
    LineSearch search;
    if (!spec_.is_line()) {
        for (const Address entry : functions_.entries_in(binary)) {
            search.points.push_back({with_dwarf ? after_prologue(binary.source(), entry) : entry});
            for (const Address copy :
                 with_dwarf ? inlined_copies(binary.source(), entry) : std::vector<Address>())
                search.points.push_back({copy, spot_at(binary.source(), copy)});
        }
    } else if (with_dwarf) {
        search = find_line(binary.source(), spec_.name, spec_.line);
    }
    return found_[&binary] = std::move(search);
}

std::string StopFinder::no_code_remark(const LineSearch& search) const {
    return fmt::format("{} has no code; the nearest line that has is {}", spec_.location(),
                       search.nearest_line);
}

std::string StopFinder::why_not_found(AddressSpace& space) {
    const auto [known, is_new] = reasons_.try_emplace(space.image().program());
    if (!is_new) return known->second;

    const std::string_view last_word = std::string_view(spec_.name).substr(spec_.name.find_last_of(":/") + 1);
    std::vector<std::string> names;
    for (const LoadedBinary& file : space.binaries_where(has_users_code)) {
        if (const LineSearch& search = in(*file.binary); search.nearest_line > 0)
            return known->second = no_code_remark(search);
        if (spec_.is_line()) {
            SourceIndex& source = file.binary->source();
            for (const Dwarf_Die& unit : source.units())
                names.emplace_back(file_name(text_of(source.contents_of(unit))));
            continue;
        }
        if (const auto inlined = find_inlined_function(file.binary->source(), last_word)) {
            return known->second = fmt::format(
                       "{} has been inlined everywhere; name one of its lines, which begin at {}:{}",
                       spec_.name, file_name(inlined->file), inlined->line);
        }
        for (const Binary::Symbol& symbol : file.binary->symbols()) {
            const std::string name = source_name(symbol.name, 200);
            names.push_back(name.substr(name.rfind(':') + 1));
        }
    }
    if (spec_.is_line() && names.empty())
        return known->second = "the program has no lines; compile it with -g";

    const std::string guess = suggestion(last_word, names);
    return known->second = fmt::format("neither the program nor its libraries have {} {}{}",
                                       spec_.is_line() ? "code from a file" : "a function", spec_.name,
                                       guess.empty() ? "; if it is loaded later, add --pending"
                                                     : guess + " If it is loaded later, add --pending");
}

}  // namespace debugger_stop
