#include "debugger_stop/inspect/threads/pytorch_call.hpp"

#include <algorithm>

#include "debugger_stop/base/text.hpp"
#include "debugger_stop/model/libraries.hpp"
#include "debugger_stop/model/python.hpp"

namespace debugger_stop {
namespace {

/// By the native frames beneath the interpreter. Nothing if none of them is c10d's.
std::optional<PyTorchCall::Kind> kind_of_wait(const ThreadStack& stack, StackCollector& collector) {
    std::optional<PyTorchCall::Kind> kind;
    for (const Backtrace::Call& call : stack.backtrace.calls) {
        if (call.location.binary == nullptr) continue;
        const std::string_view file = call.location.binary->name();
        if (is_python_interpreter(file)) break;
        if (!starts_with_one_of(file_name(file), "libtorch_cpu libtorch_cuda libtorch_hip")) continue;
        const std::string& function = collector.function_at(call.location);
        if (!function.starts_with("c10d::")) continue;
        if (function.contains("RecvWork")) return PyTorchCall::Kind::receive;
        if (function.contains("SendWork")) return PyTorchCall::Kind::send;
        if (function.contains("Store")) return PyTorchCall::Kind::other;
        if (function.contains("::wait") || function.contains("Reducer")) kind = PyTorchCall::Kind::collective;
        if (!kind) kind = PyTorchCall::Kind::other;
    }
    return kind;
}

}  // namespace

std::optional<PyTorchCall> PyTorchCall::of(const ThreadStack& stack, StackCollector& collector) {
    const std::vector<Frame>& frames = stack.python.frames;
    if (frames.empty()) return std::nullopt;
    PyTorchCall call{"wait"};
    for (std::size_t frame = frames.size(); frame-- > 0 && author_of(frames[frame]) == Author::framework;) {
        const bool is_distributed = is_in_torch_distributed(frames[frame]);
        if (is_distributed && !call.distributed_frame) call.distributed_frame = frame;
        if (is_distributed || (!call.distributed_frame && !is_pytorch_wrapper(frames[frame])))
            call.name = frames[frame].function;
    }
    if (!stack.asleep && !call.distributed_frame) return std::nullopt;

    const auto kind = kind_of_wait(stack, collector);
    if (!kind && !(stack.asleep && call.distributed_frame)) return std::nullopt;
    call.kind = kind.value_or(Kind::other);
    if (call.name == "wait" && call.kind == Kind::receive) call.name = "irecv";
    if (call.name == "wait" && call.kind == Kind::send) call.name = "isend";
    return call;
}

bool computes_in_a_library(const ThreadStack& stack, StackCollector& collector) {
    bool is_in_a_library = false;
    for (const Backtrace::Call& call : stack.backtrace.calls) {
        if (call.location.binary == nullptr) continue;
        const std::string_view file = file_name(call.location.binary->name());
        if (is_python_interpreter(file)) break;
        if (is_gpu_library(file) ||
            (is_pytorch_library(file) && collector.function_at(call.location).starts_with("c10d::")))
            return false;
        is_in_a_library |= !starts_with_one_of(file, "libtorch_python libc.so libstdc++ ld-linux [vdso]") &&
                           !is_python_plumbing(call.location.binary->name());
    }
    return is_in_a_library;
}

bool serves_process_group(const ThreadStack& stack, StackCollector& collector) {
    return stack.python.frames.empty() &&
           std::ranges::any_of(stack.backtrace.calls, [&](const Backtrace::Call& call) {
               return call.location.binary != nullptr && is_pytorch_library(call.location.binary->name()) &&
                      starts_with_one_of(collector.function_at(call.location), "gloo:: c10d::");
           });
}

}  // namespace debugger_stop
