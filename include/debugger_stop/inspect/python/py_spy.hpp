#pragma once

#include "debugger_stop/inspect/unwind/stack_collector.hpp"

namespace debugger_stop {

/// Gets the frames of Python programs from py-spy, which does not pause them.
class PySpy {
public:
    PySpy(StackCollector& collector, bool with_lines, bool keeps_interpreter)
        : collector_(collector), with_lines_(with_lines), keeps_interpreter_(keeps_interpreter) {}

    /// If the process runs Python, its frames replace the interpreter's. What the innermost of them has
    /// called, such as MPI, stays.
    void add_frames(const ProcessImage& image, ProcessStacks& stacks);

    /// Whether py-spy is not installed, or has failed on some process.
    bool has_missed_frames() const { return has_missed_frames_; }

private:
    StackCollector& collector_;
    bool with_lines_;
    bool keeps_interpreter_;
    bool is_absent_ = false;
    bool has_missed_frames_ = false;
};

}  // namespace debugger_stop
