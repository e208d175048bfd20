#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "sdebug/gdb/remote_packets.hpp"

namespace debugger_stop {

/// Whenever one rank loads a library, gdb reads that rank's program headers and the start of every rank's
/// longjmp again, in about 35 requests. This keeps the replies for the read-only memory that the agent names
/// in its `library` events. It forgets all at any other stop, so what the user looks at is always read anew.
class ConstantMemory {
public:
    /// The reply to `request`, if it is known.
    std::optional<Packet> answer(const Packet& request);
    void from_server(const Packet& packet);

private:
    struct Range {
        std::uint64_t start = 0;
        std::uint64_t end = 0;
    };

    bool is_constant(std::string_view read) const;

    std::vector<Range> ranges_;
    std::map<std::string, std::string> replies_;
    std::optional<std::string> open_read_;
};

}  // namespace debugger_stop
