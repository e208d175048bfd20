#include "sdebug/gdb/rank_register.hpp"

#include <cstdint>

#include <fmt/format.h>

#include "debugger_stop/base/text.hpp"
#include "debugger_stop/os/memory.hpp"

namespace debugger_stop {
namespace {

/// Beyond those of any processor, so gdb finds it missing from the reply to `g` and asks for it alone.
constexpr unsigned register_number = 0x7000;

/// In hexadecimal digits, for an opcode of gdb's agent expressions.
std::size_t operand_size(std::string_view opcode) {
    if (is_one_of(opcode, "0d 16 22 2a 32")) return 2;  // trace_quick, ext, const8, zero_ext, pick
    // if_goto, goto, const16, reg, getv, setv, tracev, trace16
    if (is_one_of(opcode, "20 21 23 26 2c 2d 2e 30")) return 4;
    if (opcode == "24") return 8;                       // const32
    if (opcode == "25") return 16;                      // const64
    return opcode == "34" ? std::string::npos / 2 : 0;  // printf, which comes last
}

}  // namespace

void describe_rank_register(std::string& xml) {
    const std::size_t end = xml.rfind("</target>");
    if (end == std::string::npos || !xml.contains("<reg ")) return;
    xml.insert(end, fmt::format(R"(<feature name="sdebug"><reg name="_rank" bitsize="32" type="int32" )"
                                R"(regnum="{}" save-restore="no" group="system"/></feature>)",
                                register_number));
}

std::optional<Packet> access_rank_register(const Packet& request, Rank rank) {
    if (request.body == fmt::format("p{:x}", register_number))
        return Packet{.body = hexadecimal(bytes_of(static_cast<std::int32_t>(rank)))};
    if (request.is(fmt::format("P{:x}=", register_number))) return Packet{.body = "E01"};
    return std::nullopt;
}

void substitute_rank_register(Packet& insertion, Rank rank) {
    std::string& body = insertion.body;
    const std::string load = fmt::format("26{:04x}", register_number);
    const std::string constant = fmt::format("23{:04x}", rank);
    if (!body.contains(load) || !body.contains(';')) return;
    // A longer constant would move the targets of jumps. gdb checks the conditions itself in any case.
    if (constant.size() != load.size()) return body.resize(body.find(';'));

    // Each expression is "XLENGTH,BYTECODE".
    for (std::size_t start = body.find('X'); start != std::string::npos; start = body.find('X', start + 1)) {
        const std::size_t end = std::min(body.find_first_of("X;", start + 1), body.size());
        for (std::size_t at = std::min(body.find(',', start), end) + 1; at < end;
             at += 2 + operand_size(body.substr(at, 2))) {
            if (body.substr(at, load.size()) == load) body.replace(at, load.size(), constant);
        }
    }
}

}  // namespace debugger_stop
