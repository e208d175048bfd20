#pragma once

#include "debugger_stop/inspect/image/process_image.hpp"

namespace debugger_stop::testing {

/// A process with no files and no threads. A derived class gives it memory.
class BareMemory : public ProcessImage {
public:
    std::string resolve(std::string_view /*path*/) const override { return ""; }
    bool is_trusted() const override { return false; }
    pid_t main_thread() const override { return 1; }
    std::vector<pid_t> threads() const override { return {}; }
    std::string with_registers(pid_t /*thread*/, const UseRegisters& /*use*/) const override {
        return "none";
    }
};

}  // namespace debugger_stop::testing
