#pragma once

#include <optional>
#include <string_view>

#include "debugger_stop/os/processor.hpp"

namespace debugger_stop {

/// Where one release of CPython keeps what we read, in bytes from the start of each structure. The offsets
/// are those of its C headers on a 64-bit processor.
struct PythonLayout {
    static constexpr int oldest = 8;
    static constexpr int newest = 15;

    int minor = 0;
    /// The size of PyObject. Fields of objects are given as if that were 16, as it is where there is a GIL.
    Address header = 16;

    Address runtime_interpreters = 0;
    Address interpreter_next = 0;
    Address interpreter_threads = 0;
    Address interpreter_sys = 0;

    /// Up to 3.11 these two are in the runtime. Then they are in the interpreter, in 3.12 behind a pointer.
    Address gil_holder = 0;
    Address gil_locked = 0;
    Address interpreter_gil = 0;

    Address thread_next = 8;
    Address thread_frame = 0;  ///< In 3.11 and 3.12 it leads to a _PyCFrame.
    Address thread_pthread = 0;
    Address thread_native_id = 0;  ///< From 3.11.
    Address thread_handled = 0;    ///< It leads to the exception that the thread is handling.
    Address cframe_frame = 0;
    Address cframe_previous = 0;

    /// Up to 3.10 these are PyFrameObject's, and then _PyInterpreterFrame's.
    Address frame_previous = 0;
    Address frame_code = 0;
    Address frame_globals = 0;
    Address frame_instruction = 0;
    Address frame_owner = 0;
    Address frame_locals = 0;

    Address code_first_line = 0;
    Address code_local_names = 0;
    Address code_file = 0;
    Address code_name = 0;
    Address code_lines = 0;
    Address code_instructions = 0;  ///< From 3.11.

    /// From 3.14 without a GIL, threads run copies of the instructions.
    Address frame_copy_index = 0;
    Address code_copies = 0;

    Address tuple_items = 24;
    Address ascii_size = 0;
    Address unicode_size = 0;
    Address type_cached_keys = 880;
    Address exception_traceback = 40;

    bool is_free_threaded() const { return header != 16; }

    /// From 3.13 `runtime` is needed: the first bytes of _PyRuntime, which list some of the offsets.
    /// Throws if the release is not known.
    static PythonLayout of(int major, int minor, std::string_view runtime);
};

}  // namespace debugger_stop
