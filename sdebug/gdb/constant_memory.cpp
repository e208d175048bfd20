#include "sdebug/gdb/constant_memory.hpp"

#include <algorithm>
#include <utility>

#include "debugger_stop/base/text.hpp"

namespace debugger_stop {
namespace {

std::optional<std::pair<std::uint64_t, std::uint64_t>> two_numbers(std::string_view text, char separator) {
    const std::size_t at = text.find(separator);
    const auto first = parse_number<std::uint64_t>(text.substr(0, at), 16);
    const auto second = parse_number<std::uint64_t>(text.substr(at + 1), 16);
    if (at == std::string_view::npos || !first || !second) return std::nullopt;
    return std::pair(*first, *second);
}

}  // namespace

std::optional<Packet> ConstantMemory::answer(const Packet& request) {
    if (request.is("M") || request.is("X")) replies_.clear();
    if (request.is("D")) *this = {};
    if (const auto known = replies_.find(request.body); known != replies_.end())
        return Packet{.body = known->second};
    if ((request.is("m") || request.is("x")) && is_constant(request.body)) open_read_ = request.body;
    return std::nullopt;
}

/// A read is "mADDRESS,LENGTH", or from gdb 16 the same with "x".
bool ConstantMemory::is_constant(std::string_view read) const {
    const auto numbers = two_numbers(read.substr(1), ',');
    return numbers && std::ranges::any_of(ranges_, [&](const Range& range) {
               const auto [address, length] = *numbers;
               return address >= range.start && address < range.end && length <= range.end - address;
           });
}

void ConstantMemory::from_server(const Packet& packet) {
    if (const std::optional<std::string> stop = stop_in(packet)) {
        const auto ranges = stop_field(*stop, "library");
        if (!ranges) *this = {};
        ranges_.clear();
        for (const std::string_view range : split(ranges.value_or(""), ",")) {
            if (const auto numbers = two_numbers(range, '-'))
                ranges_.push_back({numbers->first, numbers->second});
        }
        // Every unloading has its own event, so no other library can have taken the place of one unseen.
        std::erase_if(replies_, [this](const auto& reply) { return !is_constant(reply.first); });
    } else if (packet.kind == Packet::Kind::message) {
        if (const auto read = std::exchange(open_read_, {}); read && !packet.is("E"))
            replies_[*read] = packet.body;
    }
}

}  // namespace debugger_stop
