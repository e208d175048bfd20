#include "debugger_stop/inspect/symbols/statements.hpp"

#include <algorithm>
#include <filesystem>
#include <map>
#include <ranges>

#include "debugger_stop/base/text.hpp"

namespace debugger_stop {
namespace {

/// A row of a unit's line table.
struct Row {
    Address address = 0;
    std::string_view file;
    int line = 0;
    int column = 0;
    bool is_statement = false;
    bool ends_prologue = false;
    bool is_past_the_end = false;  ///< Of the code before it.
};

/// By address.
auto rows_of(Dwarf_Die unit) {
    Dwarf_Lines* lines = nullptr;
    std::size_t count = 0;
    if (dwarf_getsrclines(&unit, &lines, &count) != 0) count = 0;
    return std::views::iota(std::size_t{0}, count) | std::views::transform([lines](std::size_t index) {
               Dwarf_Line* line = dwarf_onesrcline(lines, index);
               Row row;
               dwarf_lineaddr(line, &row.address);
               dwarf_lineno(line, &row.line);
               dwarf_linecol(line, &row.column);
               dwarf_linebeginstatement(line, &row.is_statement);
               dwarf_lineprologueend(line, &row.ends_prologue);
               dwarf_lineendsequence(line, &row.is_past_the_end);
               const char* file = dwarf_linesrc(line, nullptr, nullptr);
               row.file = file != nullptr ? file : "";
               row.is_statement &= !row.is_past_the_end && row.line > 0;
               return row;
           });
}

std::vector<Row> rows_in(Dwarf_Die unit, AddressRange range) {
    const auto rows = rows_of(unit);
    const auto at = [&](Address address) {
        return std::ranges::lower_bound(rows, address, {}, &Row::address);
    };
    return std::vector<Row>(std::from_range, std::ranges::subrange(at(range.start), at(range.end)));
}

std::vector<Row> statements_in(Dwarf_Die unit, AddressRange range) {
    std::vector<Row> rows = rows_in(unit, range);
    std::erase_if(rows, [](const Row& row) { return !row.is_statement; });
    return rows;
}

/// Which of the calls at its address a row belongs to: the one whose function begins last before its line.
std::uint32_t depth_of(const Row& row, const SourcePlace& place) {
    std::size_t depth = place.calls.size() - 1;
    int latest = 0;
    for (std::size_t i = 0; place.calls.size() > 1 && i < place.calls.size(); ++i) {
        const Dwarf_Die function = place.calls[i].entry();
        const int first_line = static_cast<int>(constant_of(function, DW_AT_decl_line).value_or(0));
        if (first_line > row.line || first_line < latest || file_of(function, DW_AT_decl_file) != row.file)
            continue;
        depth = i;
        // gfortran adds a `main` of its own round the main program, and gives it a later line.
        latest = text_of(function) == "main" && is_fortran(function) ? 0 : first_line;
    }
    return static_cast<std::uint32_t>(depth);
}

std::string absolute_path(Dwarf_Die unit, std::string_view file) {
    return (std::filesystem::path(text_of(unit, DW_AT_comp_dir)) / file).lexically_normal();
}

bool is_file_meant(Dwarf_Die unit, std::string_view path, std::string_view wanted) {
    if (file_name(path) != file_name(wanted)) return false;
    const std::string whole = absolute_path(unit, path);
    return wanted.starts_with('/') ? whole == wanted : ("/" + whole).ends_with("/" + std::string(wanted));
}

int line_of_call(const SourceCall& call) {
    return static_cast<int>(constant_of(call.entry(), DW_AT_call_line).value_or(0));
}

const SourcePlace* function_place_at(SourceIndex& source, Address address) {
    const SourcePlace* place = source.place_at(address);
    return place != nullptr && !place->calls.empty() ? place : nullptr;
}

bool are_in_one_call(SourceIndex& source, Address one, Address other) {
    const auto call_at = [&](Address address) {
        const SourcePlace* place = function_place_at(source, address);
        return place != nullptr ? place->calls.back().entry().addr : nullptr;
    };
    return call_at(one) == call_at(other);
}

/// A line has several rows: for its parts, such as the three of a `for`, and for each copy that the optimiser
/// has made. It begins at each copy of its leftmost part.
void add_beginnings(SourceIndex& source, const std::vector<Row>& rows, std::vector<StopPoint>& points) {
    std::map<const void*, std::vector<std::pair<int, StopPoint>>> by_call;
    for (const Row& row : rows) {
        const SourcePlace* place = function_place_at(source, row.address);
        if (place == nullptr) continue;
        const std::uint32_t depth = depth_of(row, *place);
        StopPoint point{row.address, {depth, row.line}};
        if (const Address later = depth == 0 ? after_prologue(source, row.address) : row.address;
            later != row.address)
            point = {later};
        by_call[place->calls[depth].entry().addr].emplace_back(row.column, point);
    }
    for (const auto& parts : by_call | std::views::values) {
        const int leftmost = std::ranges::min(parts | std::views::keys);
        for (const auto& [column, point] : parts) {
            if (column == leftmost) points.push_back(point);
        }
    }
}

bool is_system_header(std::string_view file) {
    return file.contains("/bits/") || file.contains("/include/c++/");
}

/// An inlined call may leave its rows, and no code. They then seem to be lines of its caller.
bool is_of_a_vanished_call(const Row& row, const SourceCall& call) {
    return (is_system_header(row.file) || file_name(row.file).contains(".h")) &&
           row.file != file_of(call.entry(), DW_AT_decl_file);
}

/// An optimiser may leave a line with code, and with no row that is marked as a statement.
std::vector<Row> unmarked_rows(Dwarf_Die unit, std::string_view file, int line) {
    std::vector<Row> found;
    for (const auto [row, next] : rows_of(unit) | std::views::pairwise) {
        if (row.line == line && !row.is_past_the_end && next.address != row.address &&
            is_file_meant(unit, row.file, file))
            found.push_back(row);
    }
    return found;
}

}  // namespace

/// clang marks the place. gcc begins a second row there, which in optimised code is at the entry itself.
/// gfortran goes on to set up the bounds of its arrays, before any statement.
Address after_prologue(SourceIndex& source, Address entry) {
    const SourcePlace* place = function_place_at(source, entry);
    if (place == nullptr) return entry;
    const Dwarf_Die function = place->calls.front().entry();
    const std::vector<AddressRange> ranges = ranges_of(function);
    if (ranges.front().start != entry) return entry;

    const std::vector<Row> rows = statements_in(place->unit, ranges.front());
    if (rows.size() < 2) return entry;
    if (const auto marked = std::ranges::find_if(rows, &Row::ends_prologue); marked != rows.end())
        return marked->address;
    if (std::ranges::count(rows_in(place->unit, {entry, entry + 1}), false, &Row::is_past_the_end) > 1)
        return entry;
    auto body = rows | std::views::filter([&](const Row& row) { return row.line > rows.front().line; });
    return is_fortran(function) && !body.empty() ? std::ranges::min(body, {}, &Row::line).address
                                                 : rows[1].address;
}

std::vector<Address> inlined_copies(SourceIndex& source, Address entry) {
    std::vector<Address> starts;
    const SourcePlace* place = function_place_at(source, entry);
    auto origin =
        place != nullptr ? referent_of(place->calls.front().entry(), DW_AT_abstract_origin) : std::nullopt;
    const auto add = [](Dwarf_Die* copy, void* all) -> int {
        // The entry may lie in a range that is empty, and so seem to be in the caller.
        Address start = 0;
        std::vector<AddressRange> ranges = ranges_of(*copy);
        std::erase_if(ranges, [](AddressRange range) { return range.start == range.end; });
        const bool has_entry = dwarf_entrypc(copy, &start) == 0 && dwarf_haspc(copy, start) == 1;
        if (!ranges.empty())
            static_cast<std::vector<Address>*>(all)->push_back(has_entry ? start : ranges.front().start);
        return DWARF_CB_OK;
    };
    if (origin) dwarf_func_inline_instances(&*origin, add, &starts);
    return starts;
}

std::optional<Frame> find_inlined_function(SourceIndex& source, std::string_view name) {
    std::pair<std::string_view, std::optional<Frame>> search(name, std::nullopt);
    const auto test = [](Dwarf_Die* function, void* state) -> int {
        auto& [wanted, found] = *static_cast<decltype(search)*>(state);
        if (dwarf_func_inline(function) != 1 || text_of(*function) != wanted) return DWARF_CB_OK;
        found = {std::string(wanted), std::string(file_of(*function, DW_AT_decl_file)),
                 static_cast<int>(constant_of(*function, DW_AT_decl_line).value_or(0))};
        return DWARF_CB_ABORT;
    };
    for (const Dwarf_Die& unit : source.units()) {
        Dwarf_Die contents = source.contents_of(unit);
        if (!search.second) dwarf_getfuncs(&contents, test, &search, 0);
    }
    return search.second;
}

LineSearch find_line(SourceIndex& source, std::string_view file, int line) {
    LineSearch found;
    std::vector<Dwarf_Die> units = source.units();
    const auto is_another = [&](Dwarf_Die unit) {
        return !is_file_meant(unit, text_of(source.contents_of(unit)), file);
    };
    found.is_main_file = !std::ranges::all_of(units, is_another);
    // With link-time optimisation, the code is in units that have no file of their own.
    if (found.is_main_file)
        std::erase_if(units,
                      [&](Dwarf_Die unit) { return is_another(unit) && text_of(unit) != "<artificial>"; });

    for (const Dwarf_Die& unit : units) {
        std::map<const char*, bool> is_meant;
        std::vector<Row> first_rows;
        bool was_in_the_line = false;
        for (const Row& row : rows_of(unit)) {
            if (!row.is_statement) continue;
            const auto [known, is_new] = is_meant.try_emplace(row.file.data());
            if (is_new) known->second = is_file_meant(unit, row.file, file);
            const bool is_in_the_line = known->second && row.line == line;
            const bool goes_on = std::exchange(was_in_the_line, is_in_the_line) && is_in_the_line &&
                                 are_in_one_call(source, first_rows.back().address, row.address);
            if (is_in_the_line && !goes_on) first_rows.push_back(row);
            // Of two that are as near, the later one runs next.
            const auto distance = [&](int other) { return std::pair(std::abs(other - line), other < line); };
            if (known->second && row.line != line &&
                (found.nearest_line == 0 || distance(row.line) < distance(found.nearest_line)))
                found.nearest_line = row.line;
        }
        add_beginnings(source, first_rows, found.points);
    }
    for (const Dwarf_Die& unit :
         found.points.empty() && found.nearest_line > 0 ? units : std::vector<Dwarf_Die>())
        add_beginnings(source, unmarked_rows(unit, file, line), found.points);
    return found;
}

std::vector<StopPoint> other_statements(SourceIndex& source, StopPoint from) {
    const SourcePlace* start = function_place_at(source, from.address);
    if (start == nullptr) return {};
    std::vector<Frame> lines = source.frames_at(from.address, {"-"});
    lines.resize(std::min<std::size_t>(from.spot.depth + 1, lines.size()));
    if (from.spot.line > 0) lines.back().line = from.spot.line;

    std::map<Address, SourceSpot> found;
    for (const AddressRange range : ranges_of(start->calls.front().entry())) {
        for (const Row& row : statements_in(start->unit, range)) {
            const SourcePlace* place = function_place_at(source, row.address);
            if (place == nullptr) continue;
            // Seen from the innermost call that it shares with the start, it is its own line or that of an
            // inlined call.
            const std::uint32_t own_depth = depth_of(row, *place);
            std::uint32_t depth = 0;
            while (depth < own_depth && depth + 1 < lines.size() &&
                   place->calls[depth + 1].entry().addr == start->calls[depth + 1].entry().addr)
                ++depth;
            if (depth == own_depth && is_of_a_vanished_call(row, place->calls[depth])) continue;
            const int line = depth == own_depth ? row.line : line_of_call(place->calls[depth + 1]);
            if (line != lines[depth].line && line > 0) found[row.address] = {depth, line};
        }
    }
    std::vector<StopPoint> points;
    for (const auto& [address, spot] : found) points.push_back({address, spot});
    return points;
}

Frame frame_at(Binary& binary, StopPoint point) {
    SourceIndex& source = binary.source();
    std::vector<Frame> frames =
        source.frames_at(point.address, {binary.function_at(point.address), "", 0, binary.name()});
    Frame frame = std::move(frames[std::min<std::size_t>(point.spot.depth, frames.size() - 1)]);
    const SourcePlace* place = source.place_at(point.address);
    if (place == nullptr) return frame;
    if (point.spot.line > 0 && point.spot.line != frame.line) {
        frame.line = point.spot.line;
        for (const Row& row : statements_in(place->unit, {point.address, point.address + 1})) {
            if (row.line == frame.line) frame.file = row.file;
        }
    }
    if (!frame.file.empty()) frame.file = absolute_path(place->unit, frame.file);
    return frame;
}

SourceSpot spot_at(SourceIndex& source, Address address) {
    const SourcePlace* place = function_place_at(source, address);
    std::size_t depth = place != nullptr ? place->calls.size() - 1 : 0;
    while (depth > 0 && is_from_system_header(place->calls[depth].entry())) --depth;
    return {static_cast<std::uint32_t>(depth)};
}

bool is_from_system_header(Dwarf_Die function) {
    return is_system_header(file_of(function, DW_AT_decl_file));
}

}  // namespace debugger_stop
