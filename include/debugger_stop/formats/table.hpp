#pragma once

#include <functional>

#include "debugger_stop/model/process_table.hpp"

namespace debugger_stop {

/// Writes the table's JSON in pieces, so that no copy of a large one is ever in memory.
class TableJson {
public:
    using Write = std::function<void(std::string_view)>;

    TableJson(StepId step, std::string_view starter_host, pid_t starter_pid, Write write);

    /// A pid of 0 is not known.
    void add(Member member, std::string_view node, pid_t pid, std::string_view executable,
             ProcessState state);
    /// `more` is further keys of the outer object, each after a comma.
    void finish(std::string_view more = "");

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

}  // namespace debugger_stop
