#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "debugger_stop/model/stack_set.hpp"

namespace debugger_stop {

// What can be told about the frames of a Python program from their names.

/// Frame::module of a Python frame.
inline constexpr std::string_view python_module = "python";

inline bool is_python(const Frame& frame) { return frame.module == python_module; }

/// Its file's name, with the package for such as "mypackage/__init__.py".
std::string_view short_file_name(const Frame& frame);

/// "ValueError: shard 7 is corrupt", with only the start of the text.
std::string summary_of_exception(std::string_view type, std::string_view text);

/// By the name of a program or library.
bool is_python_interpreter(std::string_view path);

/// The interpreter, and the compiled modules of its standard library.
bool is_python_plumbing(std::string_view path);

/// PyTorch's compiled libraries.
bool is_pytorch_library(std::string_view path);

/// Who has written a Python frame's code.
enum class Author : std::uint8_t {
    framework,  ///< The standard library, PyTorch or mpi4py.
    package,    ///< Any other installed package.
    user,
};

Author author_of(const Frame& frame);

/// Whether it is the interpreter's own machinery for imports and for `python -m`.
bool is_import_machinery(const Frame& frame);
/// Whether it is in PyTorch's own code, Python's or native.
bool is_in_pytorch(const Frame& frame);

/// Whether it only passes a call of PyTorch's on, as a decorator does.
bool is_pytorch_wrapper(const Frame& frame);

/// Whether it is one of the functions of torch.distributed, such as all_reduce.
bool is_in_torch_distributed(const Frame& frame);

/// Whether it is the loop that a DataLoader's worker process runs.
bool is_data_loader_worker(const Frame& frame);

/// Whether it is where a DataLoader gets a batch from its workers.
bool awaits_data_loader_worker(const Frame& frame);

/// The place that a user would name in a stack, whose frames are outermost first: the innermost Python frame
/// of the user's, or else of a package's, or else of any. In a DataLoader's worker, the frames that it has
/// from its parent do not count.
std::optional<std::size_t> own_python_frame(std::span<const Frame> stack);

/// Whether the stack is that of a DataLoader's worker that waits to be asked for a batch.
bool is_idle_data_loader_worker(std::span<const Frame> stack);

}  // namespace debugger_stop
