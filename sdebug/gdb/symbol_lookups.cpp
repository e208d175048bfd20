#include "sdebug/gdb/symbol_lookups.hpp"

#include <utility>

namespace debugger_stop {
namespace {

/// Followed by a name, it says that gdb does not know that symbol.
constexpr std::string_view offer = "qSymbol::";

}  // namespace

std::optional<Packet> SymbolLookups::answer(const Packet& request, const SendPacket& open_lookup) {
    const Stage stage = std::exchange(stage_, Stage::idle);
    if (request.body == offer) {
        stage_ = is_only_question_ ? Stage::asked_by_us : Stage::offered;
        if (is_only_question_) return Packet{.body = first_question_};
    } else if (stage == Stage::asked_by_us) {
        if (request.is(offer)) return Packet{.body = "OK"};
        is_only_question_ = false;
        open_lookup({.body = std::string(offer)});
    } else if (stage == Stage::asked_once && request.is(offer)) {
        stage_ = Stage::answered_unknown;
    }
    return std::nullopt;
}

void SymbolLookups::from_server(const Packet& packet) {
    if (const std::optional<std::string> stop = stop_in(packet)) {
        if (stop_field(*stop, "exec")) is_only_question_ = false;
        return;
    }
    if (packet.kind != Packet::Kind::message) return;
    const Stage stage = std::exchange(stage_, Stage::idle);
    if (stage == Stage::offered && packet.is("qSymbol:")) {
        first_question_ = packet.body;
        stage_ = Stage::asked_once;
    }
    if (stage == Stage::answered_unknown) is_only_question_ = packet.is("OK");
}

}  // namespace debugger_stop
