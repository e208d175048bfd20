#include "debugger_stop/inspect/python/layout.hpp"

#include <array>
#include <cstring>

#include "debugger_stop/base/error.hpp"

namespace debugger_stop {
namespace {

PythonLayout with_frame_objects(int minor) {
    return {.minor = minor,
            .runtime_interpreters = 32,
            .interpreter_threads = 8,
            .interpreter_sys = minor == 8 ? 72U : 872U,
            .gil_holder = minor == 8 ? 1160U : 360U,
            .gil_locked = minor == 8 ? 1168U : 368U,
            .thread_frame = 24,
            .thread_pthread = 176,
            .thread_handled = 144,
            .frame_previous = 24,
            .frame_code = 32,
            .frame_globals = 48,
            .frame_instruction = minor < 10 ? 104U : 96U,
            .frame_locals = minor < 10 ? 360U : 352U,
            .code_first_line = 40,
            .code_local_names = 72,
            .code_file = 104,
            .code_name = 112,
            .code_lines = 120,
            .ascii_size = 48,
            .unicode_size = 72,
            .exception_traceback = 32};
}

constexpr PythonLayout python_3_11{.minor = 11,
                                   .runtime_interpreters = 40,
                                   .interpreter_threads = 16,
                                   .interpreter_sys = 904,
                                   .gil_holder = 368,
                                   .gil_locked = 376,
                                   .thread_frame = 56,
                                   .thread_pthread = 152,
                                   .thread_native_id = 160,
                                   .thread_handled = 120,
                                   .cframe_frame = 8,
                                   .cframe_previous = 16,
                                   .frame_previous = 48,
                                   .frame_code = 32,
                                   .frame_globals = 8,
                                   .frame_instruction = 56,
                                   .frame_owner = 69,
                                   .frame_locals = 72,
                                   .code_first_line = 72,
                                   .code_local_names = 96,
                                   .code_file = 112,
                                   .code_name = 120,
                                   .code_lines = 136,
                                   .code_instructions = 184,
                                   .ascii_size = 48,
                                   .unicode_size = 72,
                                   .type_cached_keys = 872};

constexpr PythonLayout python_3_12{.minor = 12,
                                   .runtime_interpreters = 40,
                                   .interpreter_threads = 72,
                                   .interpreter_sys = 352,
                                   .gil_holder = 8,
                                   .gil_locked = 16,
                                   .interpreter_gil = 384,
                                   .thread_frame = 56,
                                   .thread_pthread = 136,
                                   .thread_native_id = 144,
                                   .thread_handled = 104,
                                   .frame_previous = 8,
                                   .frame_globals = 24,
                                   .frame_instruction = 56,
                                   .frame_owner = 70,
                                   .frame_locals = 72,
                                   .code_first_line = 68,
                                   .code_local_names = 96,
                                   .code_file = 112,
                                   .code_name = 120,
                                   .code_lines = 136,
                                   .code_instructions = 192,
                                   .ascii_size = 40,
                                   .unicode_size = 56};

/// A field of ours, and the word of _Py_DebugOffsets that has it in 3.13, 3.14 and 3.15.
struct ListedOffset {
    Address PythonLayout::* field;
    std::array<std::size_t, PythonLayout::newest - 12> words;
};

constexpr std::array listed_offsets{
    ListedOffset{&PythonLayout::runtime_interpreters, {5, 5, 5}},
    ListedOffset{&PythonLayout::interpreter_next, {8, 8, 8}},
    ListedOffset{&PythonLayout::interpreter_threads, {9, 9, 9}},
    ListedOffset{&PythonLayout::interpreter_sys, {12, 13, 13}},
    ListedOffset{&PythonLayout::gil_locked, {17, 18, 18}},
    ListedOffset{&PythonLayout::gil_holder, {18, 19, 19}},
    ListedOffset{&PythonLayout::thread_frame, {23, 26, 26}},
    ListedOffset{&PythonLayout::thread_pthread, {24, 27, 30}},
    ListedOffset{&PythonLayout::thread_native_id, {25, 28, 31}},
    ListedOffset{&PythonLayout::frame_locals, {32, 35, 43}},
    ListedOffset{&PythonLayout::frame_owner, {33, 36, 44}},
    ListedOffset{&PythonLayout::code_instructions, {43, 48, 56}},
};

PythonLayout from_debug_offsets(int minor, std::string_view runtime) {
    std::array<Address, 64> words{};
    if (!runtime.starts_with("xdebugpy") || runtime.size() < sizeof words)
        throw Error("the interpreter is still starting");
    std::memcpy(words.data(), runtime.data(), sizeof words);

    PythonLayout layout = python_3_12;
    layout.minor = minor;
    layout.header = words[2] != 0 ? 32 : 16;
    layout.interpreter_gil = 0;
    for (const auto& [field, places] : listed_offsets) layout.*field = words.at(places.at(minor - 13));
    layout.code_instructions -= layout.header - 16;
    layout.thread_handled = layout.thread_pthread - 32;
    if (minor >= 14) layout.tuple_items = 32;
    if (minor >= 15) layout.type_cached_keys = 888;
    if (minor >= 14 && layout.is_free_threaded()) {
        layout.frame_copy_index = 72;
        layout.code_copies = layout.code_instructions - 8;
    }
    return layout;
}

}  // namespace

PythonLayout PythonLayout::of(int major, int minor, std::string_view runtime) {
    if (major < 3 || (major == 3 && minor < oldest)) throw Error("its Python is older than 3.{}", oldest);
    if (major > 3 || minor > newest)
        throw Error("its Python is {}.{}, and this release knows 3.{} to 3.{}", major, minor, oldest, newest);
    if (minor <= 10) return with_frame_objects(minor);
    if (minor <= 12) return minor == 11 ? python_3_11 : python_3_12;
    return from_debug_offsets(minor, runtime);
}

}  // namespace debugger_stop
