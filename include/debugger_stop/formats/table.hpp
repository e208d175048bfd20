#pragma once

#include <functional>

#include "debugger_stop/model/process_table.hpp"
#include "debugger_stop/model/snapshot.hpp"

namespace debugger_stop {

/// Writes the table's JSON in pieces, so that no copy of a large one is ever in memory. It fills in the
/// items by itself, which is several times faster than building each: srun waits for it.
class TableJson {
public:
    using Write = std::function<void(std::string_view)>;

    TableJson(std::string_view step, std::string_view starter_host, pid_t starter_pid, Write write);

    /// A pid of 0 is not known.
    void add(Member member, std::string_view node, pid_t pid, std::string_view executable,
             ProcessState state);
    void finish(const Missing* missing = nullptr);

private:
    /// Neighbouring ranks mostly share their names.
    struct Escaper {
        const std::string& operator()(std::string_view name);
        std::string plain;
        std::string escaped = R"("")";
    };

    Write write_;
    std::string text_;
    std::string_view separator_ = "\n ";
    Escaper node_;
    Escaper executable_;
};

/// What `sdebug ranks` prints.
std::string ranks_text(const Snapshot& snapshot);
void write_ranks_json(const Snapshot& snapshot, TableJson::Write write);

}  // namespace debugger_stop
