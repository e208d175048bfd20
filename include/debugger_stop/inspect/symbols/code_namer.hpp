#pragma once

#include <functional>
#include <future>
#include <map>

#include "debugger_stop/base/duration.hpp"
#include "debugger_stop/inspect/symbols/binary_cache.hpp"
#include "debugger_stop/model/naming.hpp"

namespace debugger_stop {

class DebugInformation;

/// Turns addresses in files into functions, lines and inlined calls. This alone reads DWARF for them.
///
/// It remembers the names, and keeps no file open. Each file is read on a thread of its own, so one that is
/// slow or hangs costs only its own names.
class CodeNamer {
public:
    CodeNamer();
    ~CodeNamer();

    /// The processes of this node that may have a file mapped.
    using Processes = std::function<std::vector<pid_t>()>;

    /// A file is taken from `binaries` if it is open there, else from one of the processes, and else by its
    /// path.
    std::vector<FileNames> name(const std::vector<FileAddresses>& files, bool with_lines, Duration timeout,
                                BinaryCache& binaries, const Processes& processes);

    /// Starts to read this host's libc, in which nearly every stack ends, and keeps it for the next name().
    void prefetch_libc(bool with_lines);

    /// Whether a thread has outlasted its timeout, and may hold a file open for good.
    bool has_abandoned_a_read() const { return has_abandoned_a_read_; }

private:
    std::map<std::tuple<std::string, bool, Address>, std::vector<Frame>>
        known_;  ///< By identity and `with_lines`.
    std::map<std::pair<std::string, bool>, std::future<std::unique_ptr<DebugInformation>>> prefetched_;
    bool has_abandoned_a_read_ = false;
};

}  // namespace debugger_stop
