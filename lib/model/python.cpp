#include "debugger_stop/model/python.hpp"

#include <algorithm>
#include <ranges>

#include <fmt/format.h>

#include "debugger_stop/base/text.hpp"

namespace debugger_stop {
namespace {

bool is_function_of(const Frame& frame, std::string_view file, std::string_view functions) {
    return is_python(frame) && frame.file.ends_with(file) && is_one_of(frame.function, functions);
}

}  // namespace

std::string_view short_file_name(const Frame& frame) {
    const std::string_view file = frame.file;
    const std::string_view name = file_name(file);
    if (!is_python(frame) || name.size() == file.size() || !(name.starts_with("__") || name == "_base.py"))
        return name;
    return file.substr(file.size() - name.size() - 1 -
                       file_name(file.substr(0, file.size() - name.size() - 1)).size());
}

std::string summary_of_exception(std::string_view type, std::string_view text) {
    return text.empty() ? std::string(type)
                        : fmt::format("{}: {}", type, shortened(text.substr(0, text.find('\n')), 120));
}

bool is_python_interpreter(std::string_view path) {
    std::string_view name = file_name(path);
    if (name.starts_with("lib")) name.remove_prefix(3);
    if (name.starts_with("platform-")) name.remove_prefix(9);
    return name == "python" || starts_with_one_of(name, "python2 python3");
}

bool is_python_plumbing(std::string_view path) {
    return is_python_interpreter(path) || path.contains("/lib-dynload/") ||
           file_name(path).starts_with("libffi");
}

bool is_pytorch_library(std::string_view path) {
    return starts_with_one_of(file_name(path), "libtorch libc10");
}

Author author_of(const Frame& frame) {
    const std::string_view file = frame.file;
    constexpr std::string_view packages = "-packages/";
    if (const std::size_t at = file.rfind(packages); at != std::string_view::npos)
        return starts_with_one_of(file.substr(at + packages.size()), "torch/ mpi4py/") ? Author::framework
                                                                                       : Author::package;
    if (file.starts_with("<frozen ") || file.contains("/lib/python3.") || file.contains("/lib64/python3."))
        return Author::framework;
    // Cython names its files so.
    if (starts_with_one_of(file, "mpi4py/ src/mpi4py/")) return Author::framework;
    // An installer has written the script that starts a package's command.
    return folder_of(file).ends_with("/bin/") && !file.ends_with(".py") ? Author::package : Author::user;
}

bool is_import_machinery(const Frame& frame) {
    return is_python(frame) && author_of(frame) == Author::framework &&
           (frame.file.starts_with("<frozen importlib") || frame.file == "<frozen runpy>" ||
            frame.file.ends_with("/runpy.py"));
}

bool is_in_pytorch(const Frame& frame) {
    return is_python(frame) ? frame.file.contains("/torch/") && author_of(frame) == Author::framework
                            : is_pytorch_library(frame.module);
}

bool is_pytorch_wrapper(const Frame& frame) {
    return is_python(frame) && is_in_pytorch(frame) &&
           is_one_of(frame.function, "wrapper decorate_context _wrapped_call_impl _call_impl inner _fn");
}

bool is_in_torch_distributed(const Frame& frame) {
    return is_python(frame) && frame.file.ends_with("/torch/distributed/distributed_c10d.py");
}

bool is_data_loader_worker(const Frame& frame) {
    return is_function_of(frame, "/torch/utils/data/_utils/worker.py", "_worker_loop");
}

bool awaits_data_loader_worker(const Frame& frame) {
    return is_function_of(frame, "/torch/utils/data/dataloader.py", "_try_get_data");
}

std::optional<std::size_t> own_python_frame(std::span<const Frame> stack) {
    std::optional<std::size_t> own;
    Author best = Author::framework;
    for (std::size_t frame = 0; frame < stack.size(); ++frame) {
        if (!is_python(stack[frame])) continue;
        const Author author = author_of(stack[frame]);
        if (author >= best || is_data_loader_worker(stack[frame]))
            std::tie(own, best) = std::pair(frame, author);
    }
    return own;
}

bool is_idle_data_loader_worker(std::span<const Frame> stack) {
    const auto loop = std::ranges::find_if(stack, is_data_loader_worker);
    return stack.end() - loop > 1 && is_function_of(loop[1], "/multiprocessing/queues.py", "get");
}

}  // namespace debugger_stop
